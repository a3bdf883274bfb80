"""What one set shows of itself, against brute force and reference values."""

import dataclasses
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

import analysis
import simulate
from tests.support import REFERENCE, case, draw_set, run, summary_of

EXPECTED = pd.read_csv(REFERENCE / "one-set.csv")
ONE_SET = ["eps_loo", "eps_waic", "specific_heat"]


def reference_misses(name, summary):
    """In combined standard errors."""
    rows = EXPECTED[EXPECTED["case"] == name].merge(summary, on=["ensemble", "P", "T"])
    assert len(rows) == (EXPECTED["case"] == name).sum()
    misses = [
        (row[row["column"]] - row["value"]) / math.hypot(row["se"], row[f"{row['column']}_se"])
        for _, row in rows.iterrows()
        if row["column"] != "eps_bayes" or row["eps_bayes_se"] > 0  # 40 sets may not give it one
    ]
    return np.abs(misses)


def brute_force(features, labels, temperature, prior):
    """Each from its definition, with a Gaussian of its own for every example that is left out."""

    def gaussian(rows):
        precision = (
            features[rows].T @ features[rows] / temperature + np.eye(len(features.T)) / prior**2
        )
        covariance = np.linalg.inv(precision)
        return covariance @ (labels[rows] @ features[rows]) / temperature, covariance

    left_out = []
    for n, own in enumerate(features):
        mean, covariance = gaussian(np.arange(len(labels)) != n)
        left_out.append(((own @ mean - labels[n]) ** 2 + own @ covariance @ own) / 2)
    mean, covariance = gaussian(slice(None))
    misses, spread = features @ mean - labels, features @ covariance @ features.T
    of_errors = np.outer(misses, misses) * spread + spread**2 / 2  # Cov(e_i, e_j)
    eps_t = np.mean(misses**2 + spread.diagonal()) / 2
    waic = eps_t + of_errors.diagonal().mean() / temperature
    return np.mean(left_out), waic, of_errors.sum() / temperature**2


@pytest.mark.parametrize("name", ["correlated-tanh", "two-clusters", "uniform-matern"])
def test_the_reference_values_of_a_fixed_basis(name):
    summary = summary_of(case(name, sweep={"criteria": True, "methods": "exact"}))
    assert summary[["eps_loo_se", "eps_waic_se"]].notna().all(axis=None)
    assert reference_misses(name, summary).max() < 4


@given(
    name=st.sampled_from(["noisy", "unrealizable", "uniform-matern"]),
    sizes=st.sets(st.sampled_from([1, 5, 17, 256, 270]), min_size=1, max_size=2).map(sorted),
    temperature=st.sampled_from([1e-3, 0.3]),
)
def test_a_fixed_basis_matches_brute_force(name, sizes, temperature):
    sweep = {"examples": sizes, "temperature": [temperature, 2], "training_sets": 2}
    spec = case(name, sweep=sweep | {"criteria": True, "methods": "exact", "ensembles": "quenched"})
    row = run(spec).query("set == 1 and T == @temperature").iloc[-1]
    inputs, labels = draw_set(spec, 1, sizes[-1])
    expected = brute_force(
        spec.scenario.basis.features(inputs), labels, temperature, spec.prior.weights
    )
    assert row[ONE_SET].tolist() == pytest.approx(expected, rel=1e-6)


def grouped_table(**changes):
    frame = simulate.make_table(lambda x: np.sin(2 * x[:, 0]), [stats.norm()], 60, noise=0.3)
    data = {"table": frame.assign(site=np.arange(60) % 6), "label": "y", "groups": "site"}
    sweep = {"examples": 25, "temperature": 0.2, "training_sets": 3, "criteria": True}
    spec = {"data": data, "student": {"units": 3}, "prior": {"weights": 2}, "sweep": sweep}
    return simulate.load_spec(spec, changes)


def test_every_method_and_ensemble_of_a_table_has_the_exact_values():
    spec = grouped_table(student={"centres": [[-1.0], [0.0], [1.0]]})
    for _, row in run(spec).query("set == 2").iterrows():
        inputs, labels = draw_set(spec, 2, 25, row["ensemble"])
        expected = brute_force(spec.scenario.basis.features(inputs), labels, 0.2, 2)
        assert row[ONE_SET].tolist() == pytest.approx(expected, rel=1e-8)


def test_least_squares_has_them_until_it_interpolates():
    sweep = {
        "examples": [6, 8, 40],
        "temperature": [0, 1e-12],
        "criteria": True,
        "methods": "exact",
    }
    spec = case("noisy", sweep=sweep | {"training_sets": 5, "ensembles": "quenched"})
    rows = summary_of(spec).set_index(["T", "P"])
    assert rows.loc[0, 40][ONE_SET].tolist() == pytest.approx(
        rows.loc[1e-12, 40][ONE_SET], rel=1e-5
    )
    assert rows.loc[0, "specific_heat"].tolist() == pytest.approx([3, 4, 4])
    assert rows.loc[0, "eps_loo"].isna().tolist() == [True, True, False]
    assert "cannot be left out" in rows.loc[0, 8]["eps_loo_note"]


def test_splitting_has_the_means_of_exact():
    sweep = {"examples": 64, "temperature": 0.1, "criteria": True, "ensembles": "quenched"}
    spec = case("noisy", sweep=sweep | {"methods": ["exact", "splitting"], "training_sets": 60})
    exact, splitting = (row for _, row in summary_of(spec).iterrows())
    for name in *ONE_SET, "rlct":
        assert abs(exact[name] - splitting[name]) < 4 * exact[f"{name}_se"] < 0.15 * exact[name]


def test_without_the_key_there_is_only_the_specific_heat():
    rows = summary_of(case("noisy", sweep={"methods": "exact", "training_sets": 5}))
    assert rows["specific_heat"].notna().all()
    assert not {"eps_loo", "eps_loo_note", "eps_waic"} & {*rows}
    with pytest.raises(simulate.SpecError, match="no examples to leave out"):
        case("noisy", sweep={"criteria": True, "ensembles": "high_t"})


@pytest.mark.slow
@pytest.mark.parametrize("precondition", [True, False])
def test_a_basis_that_a_narrow_prior_holds_matches_exact(precondition):
    fixed = grouped_table(**{"sweep.methods": "exact", "sweep.training_sets": 8})
    changes = {"student.adapt": "widths", "prior.log_widths": 1e-3 if precondition else 0.01}
    changes |= {"sampler": {"tempering": False, "precondition": precondition}}
    exact, held = run(fixed), run(simulate.load_spec(fixed, changes))
    assert held["eps_loo"].to_numpy() == pytest.approx(exact["eps_loo"].to_numpy(), rel=3e-3)
    for name in "eps_waic", "specific_heat":
        ratios = held[name] / exact[name]
        assert abs(ratios.mean() - 1) < 4 * ratios.sem() < 0.15


def one_unit(size, **changes):
    sweep = {"examples": size, "temperature": 0.05, "training_sets": 4, "criteria": True}
    student = {"centres": [[0.0]], "widths": 1.0, "adapt": ["centres"]}
    spec = {"student": student, "target": {"weights": [1.5], "centres": [[0.3]], "noise": 0.3}}
    return simulate.load_spec(
        spec | {"prior": {"weights": 2, "centres": 0.5}, "sweep": sweep}, changes
    )


def test_an_adaptive_network_agrees_with_training_again_without_each_example():
    """Training is by quadrature over its one weight and one centre."""
    spec = one_unit(10, **{"sweep.training_sets": 30})
    weights, centres = np.meshgrid(np.linspace(-3, 7, 300), np.linspace(-3, 3, 300))
    found = []
    for _, row in run(spec).iterrows():
        inputs, labels = draw_set(spec, row["set"], 10)
        outputs = weights.reshape(-1, 1) * np.exp(-((centres.reshape(-1, 1) - inputs.T) ** 2))
        errors = (outputs - labels) ** 2 / 2
        logs = -errors.sum(axis=1) / 0.05 - (weights**2 / 8 + centres**2 / 0.5).ravel()
        without = logs[:, None] + errors / 0.05
        left_out = np.sum(np.exp(without - logsumexp(without, axis=0)) * errors) / 10
        chances = np.exp(logs - logsumexp(logs))
        means = chances @ errors
        waic = np.mean(means + (chances @ errors**2 - means**2) / 0.05)
        found.append([row["eps_loo"] / left_out, row["eps_waic"] / waic, row["eps_t"] / left_out])
    left_out, waic, trained = np.transpose(found)
    for ratios in pd.Series(left_out).dropna(), pd.Series(waic):
        assert len(ratios) > 20 and abs(ratios.mean() - 1) < 4 * ratios.sem() < 0.03
    assert trained.mean() < 0.85


def test_unreliable_reweighting_leaves_no_leave_one_out_and_says_why():
    spec = one_unit(10, **{"sweep.temperature": 0.002})
    samples = run(spec)
    (row,) = analysis.summarise(spec, samples).itertuples()
    assert (samples["eps_loo"].isna() == (samples["pareto_k"] > 0.7)).all()
    assert math.isnan(row.eps_loo) and "Pareto" in row.eps_loo_note and row.eps_waic > 0


def test_memory_does_not_grow_with_the_examples_times_the_draws():
    def peak(size):
        spec = one_unit(
            size, sampler={"tempering": False, "steps": 256}, **{"sweep.training_sets": 1}
        )
        tracemalloc.start()
        run(spec, workers=1)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(300)
    assert peak(5000)[0] - peak(500)[0] < 4500 * 1024 * 8 / 20


@pytest.mark.parametrize("adapt", ["weights", "centres"])
def test_a_trajectory_has_its_log_likelihood_and_predicts(adapt):
    spec = one_unit(30, **{"student.adapt": adapt})
    trajectory = simulate.train(spec, 30, 0.05)
    logs = trajectory.log_likelihood["y"]
    assert logs.shape == (4, 512, 30)
    energies = -0.05 * (logs + math.log(2 * math.pi * 0.05) / 2).sum(axis=2)
    assert energies == pytest.approx(trajectory.posterior["energy"], rel=1e-9)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    misses = trajectory.predict(nodes[:, None]) - spec.target.rule(nodes[:, None])
    errors = misses**2 @ weights / (2 * weights.sum())
    assert errors == pytest.approx(trajectory.posterior["eps"], rel=1e-3)
    thinned = {name: draws[:, ::8] for name, draws in trajectory.posterior.items()}
    assert dataclasses.replace(trajectory, posterior=thinned).log_likelihood["y"] == pytest.approx(
        logs[:, ::8]
    )
    assert trajectory.averages["eps_loo"] > 0


def test_a_tables_trajectory_predicts_in_the_tables_own_units():
    spec = grouped_table()
    frame = spec.data.table.frame
    outputs = simulate.train(spec, 25, 0.2).predict(frame)
    trajectory = simulate.train(spec, 25, 0.2)
    errors = np.mean((outputs - frame["y"].to_numpy()) ** 2, axis=2) / (2 * frame["y"].var(ddof=0))
    assert errors == pytest.approx(trajectory.posterior["eps"], rel=1e-9)
    with pytest.raises(ValueError, match="no examples"):
        _ = simulate.train(spec, 25, 0.2, ensemble="high_t").log_likelihood


@pytest.mark.slow
def test_the_reference_values_of_one_spare_unit():
    spec = case("one-spare-unit", sweep={"criteria": True})
    samples = simulate.run(spec)
    summary = analysis.summarise(spec, samples)
    assert "specific_heat" in summary["heavy_tails"].item()  # 40 sets understate its error
    summary["specific_heat_se"] = samples["specific_heat"].sem()
    assert reference_misses("one-spare-unit", summary).max() < 4
    assert summary["rlct"].item() == pytest.approx(5 / 4, rel=0.05)
