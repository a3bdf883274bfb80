"""Training on a table's rows, against references, scikit-learn and brute force."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit, learning_curve

import simulate
from simulate.tables.selection import select
from tests.support import (
    SAMPLERS,
    case,
    draw_set,
    features_of,
    pooled,
    reference_z,
    run,
    summary_of,
    z_against,
)

CURVE = simulate.make_table(lambda x: np.exp(-((x[:, 0] - 0.5) ** 2)), stats.norm(), 30, noise=0.2)


def on_curve(**tables):
    written = {"data": {"table": CURVE, "label": "y"}, "student": {"units": 4}}
    written["sweep"] = {"examples": 12, "temperature": 0.1}
    spec = simulate.load_spec(written, tables)
    return simulate.load_spec(spec, {"student.centres": spec.student.centres})  # so that they stay


def rows_drawn(spec, ensemble, number, size):
    """The places in the table of a set's examples, known by their labels."""
    labels = draw_set(spec, number, size, ensemble)[1]
    return pd.Index(select(spec.data).labels).get_indexer(labels)


def split(spec, row):
    """The rows that a row of samples trained on, and those that it was measured on."""
    every = np.arange(len(select(spec.data).labels))
    if row.ensemble == "high_t":
        return every, every
    trained = rows_drawn(spec, row.ensemble, row.set, row.P)
    return trained, np.setdiff1d(every, trained) if row.ensemble == "held_out" else every


@pytest.mark.parametrize(("method", "sets"), [("exact", 2000), ("splitting", 20), ("langevin", 60)])
def test_the_reference_table(method, sets):
    samples = run(case("table", sweep={"methods": method, "training_sets": sets}))
    assert set(samples["status"]) == {"ok"}
    for column in "eps_g", "eps_t", "eps_bayes":
        assert reference_z("table", samples, column).abs().max() < 4


def test_the_reference_tells_the_two_ways_of_drawing_apart():
    samples = run(case("table", sweep={"methods": "exact", "examples": 150}))
    swapped = samples.replace({"ensemble": {"quenched": "held_out", "held_out": "quenched"}})
    assert reference_z("table", swapped, "eps_g").abs().min() > 4


def test_every_sampler_agrees_with_exact_in_every_ensemble():
    ensembles = ["quenched", "held_out", "high_t"]
    sweep = {"methods": ["exact", *SAMPLERS], "ensembles": ensembles, "training_sets": 30}
    for _, samples in run(on_curve(sweep=sweep)).groupby("ensemble"):
        exact = samples.query("method == 'exact'")
        for _, own in samples.query("method != 'exact'").groupby("method"):
            assert abs(pooled(z_against(own, exact["eps_g"]))) < 4
            miss = own["eps_bayes"].to_numpy() - exact["eps_bayes"].to_numpy()
            assert abs(miss.mean()) < 4 * stats.sem(miss)


@pytest.mark.parametrize("temperature", [0, 0.1])
def test_exact_is_ridge_regression_on_the_rows_that_were_drawn(temperature):
    sweep = {"examples": [2, 12, 29, 45], "temperature": temperature, "training_sets": 5}
    spec = on_curve(sweep=sweep | {"methods": "exact"})
    (features, labels), samples = features_of(spec), run(spec)
    assert samples.query("ensemble == 'held_out'")["P"].max() == 29
    for row in samples.itertuples():
        trained, measured = split(spec, row)
        ridge = np.sqrt(temperature) / spec.prior.weights * np.eye(4)
        design, wanted = np.vstack([features[trained], ridge]), np.r_[labels[trained], np.zeros(4)]
        residuals = features @ np.linalg.lstsq(design, wanted)[0] - labels
        assert row.eps_bayes == pytest.approx(np.mean(residuals[measured] ** 2) / 2, rel=1e-7)


def test_held_out_sets_are_nested_and_hold_each_row_equally_often():
    spec = on_curve()
    sets = np.array([rows_drawn(spec, "held_out", number, 12) for number in range(600)])
    assert all(len(set(rows)) == 12 for rows in sets)
    assert rows_drawn(spec, "held_out", 7, 5).tolist() == sets[7, :5].tolist()
    for place in 0, 11:
        assert stats.chisquare(np.bincount(sets[:, place], minlength=30)).pvalue > 1e-4


def test_under_a_flat_prior_a_set_needs_as_many_distinct_rows_as_units():
    sweep = {"examples": 4, "methods": "exact", "training_sets": 40}
    spec = on_curve(prior={"weights": math.inf}, sweep=sweep)
    samples = run(spec)
    repeats = [len(set(split(spec, row)[0])) < 4 for row in samples.itertuples()]
    assert any(repeats)
    assert (samples["status"] == "improper").tolist() == repeats


def test_the_held_out_curve_is_scikit_learns_on_its_diabetes_data():
    sizes, temperature, sets = [40, 100, 350], 0.5, 200
    sweep = {"examples": sizes, "temperature": temperature, "training_sets": sets}
    spec = simulate.load_spec(
        {
            "data": {"table": load_diabetes(as_frame=True).frame, "label": "target"},
            "student": {"units": 30},
            "sweep": sweep | {"methods": "exact", "ensembles": "held_out"},
        }
    )
    ours = summary_of(spec)

    def z(ridge):
        _, _, scores = learning_curve(
            Ridge(ridge, fit_intercept=False),
            *features_of(spec),
            train_sizes=sizes,
            cv=ShuffleSplit(sets, test_size=442 - max(sizes), random_state=0),
            scoring="neg_mean_squared_error",
        )
        error = np.hypot(stats.sem(scores, axis=1) / 2, ours["eps_bayes_se"].to_numpy())
        return np.abs(ours["eps_bayes"].to_numpy() + scores.mean(axis=1) / 2) / error

    assert z(temperature / spec.prior.weights**2).max() < 4
    assert z(temperature).max() > 4
    in_own_units = np.sqrt(2 * ours["eps_bayes"]) * load_diabetes().target.std()
    np.testing.assert_allclose(ours["rmse"], in_own_units)


@pytest.mark.slow
def test_an_adaptive_unit_matches_a_quadrature_in_every_ensemble():
    sweep = {"ensembles": ["quenched", "held_out", "high_t"], "training_sets": 4}
    spec = on_curve(student={"units": 1, "adapt": ["centres"]}, sweep=sweep)
    table, (_, temperature) = select(spec.data), spec.grid[0]
    centres = np.linspace(-12, 12, 4001)
    outputs = np.exp(-((table.inputs.T - centres[:, None]) ** 2))

    def thermal_average(row, measured):
        trained = split(spec, row)[0]
        beta, phi = row.P / len(trained) / temperature, outputs[:, trained]
        variance = 1 / (beta * (phi**2).sum(axis=1) + spec.prior.weights**-2)
        mean = variance * beta * (phi @ table.labels[trained])
        log_mass = (mean**2 / variance + np.log(variance) - (centres / spec.prior.centres) ** 2) / 2
        squares = (mean[:, None] * outputs - table.labels) ** 2 + variance[:, None] * outputs**2
        eps = squares[:, measured].mean(axis=1) / 2
        return np.average(eps, weights=np.exp(log_mass - log_mass.max()))

    samples = run(spec)
    assert set(samples["status"]) == {"ok"}
    expected = [thermal_average(row, split(spec, row)[1]) for row in samples.itertuples()]
    assert np.abs(z_against(samples, expected)).max() < 4
    held = samples.query("ensemble == 'held_out'")
    on_all_rows = [thermal_average(row, slice(None)) for row in held.itertuples()]
    assert np.abs(z_against(held, on_all_rows)).max() > 4
