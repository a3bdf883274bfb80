"""Errors on new groups and on later times, against scikit-learn, brute force and the truth."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import analysis
import simulate
from simulate.tables.selection import lines_of, select
from simulate.tasks.ensembles import ENSEMBLES
from tests.support import draw_set, features_of, pooled, run, summary_of, z_against

TEMPERATURE, RIDGE = 0.1, 0.1 / 10**2


def patients(sizes, seed=0):
    """Each has inputs of their own, and an offset that the inputs do not explain."""
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(len(sizes)), sizes)
    x = random.uniform(-2, 2, len(sizes))[who] + 0.02 * random.normal(size=len(who))
    y = np.sin(x) + random.normal(size=len(sizes))[who] + 0.2 * random.normal(size=len(who))
    return pd.DataFrame({"who": who, "x": x, "y": y}).sample(frac=1, random_state=seed)


def drifting(rows, seed=0):
    """Its slope turns steadily, so that the past says little of the future."""
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, rows)
    y = np.linspace(-2, 2, rows) * x + 0.1 * random.normal(size=rows)
    return pd.DataFrame({"t": np.arange(rows), "x": x, "y": y})


def spec_of(table, data, examples, **changes):
    written = {
        "data": {"table": table, "label": "y", "inputs": "x", "standardise": False} | data,
        "student": {"centres": np.linspace(-2, 2, 6)[:, None]},
        "sweep": {"examples": examples, "temperature": TEMPERATURE, "methods": "exact"},
    }
    ensemble = "forward" if "time" in data else "held_out"
    return simulate.load_spec(simulate.load_spec(written, {"sweep.ensembles": ensemble}), changes)


UNEVEN = spec_of(patients([1, 2, 3, 9, 4, 4, 7, 1, 5, 6, 2, 8]), {"groups": "who"}, [3, 20, 43])
SERIES = spec_of(drifting(60).sample(frac=1, random_state=0), {"time": "t"}, [3, 20, 55])


def split(spec, row):
    """The rows that a set has, known by their labels, and those that should then measure it."""
    table = select(spec.data)
    labels = draw_set(spec, row.set, row.P, row.ensemble)[1]
    trained = pd.Index(table.labels).get_indexer(labels)
    assert len(set(trained)) == row.P
    who = spec.data.table.frame.loc[lines_of(spec.data), spec.data.groups or "t"].to_numpy()
    if row.ensemble == "held_out":
        return trained, ~np.isin(who, who[trained])
    assert (np.diff(who[trained]) == 1).all()
    return trained, (who > who[trained[-1]]) & (who <= who[trained[-1]] + len(who) // 5)


@pytest.mark.parametrize("spec", [UNEVEN, SERIES], ids=["groups", "forward"])
def test_each_set_is_ridge_regression_measured_on_rows_that_are_new_to_it(spec):
    changes = {"sweep.temperature": [0, TEMPERATURE], "sweep.training_sets": 6}
    spec = simulate.load_spec(spec, changes | {"dynamics": {"times": 1e14, "methods": "exact"}})
    (features, labels), samples = features_of(spec), run(spec).query("status == 'ok'")
    assert len(samples) > 30
    for row in samples.itertuples():
        trained, tested = split(spec, row)
        design = np.vstack([features[trained], np.sqrt(row.T) / 10 * np.eye(6)])
        weights = np.linalg.lstsq(design, np.r_[labels[trained], np.zeros(6)])[0]
        misses = np.mean((features @ weights - labels)[tested] ** 2) / 2
        assert row.eps_bayes == pytest.approx(misses, rel=1e-6)
        if row.T:
            spread = features[tested] @ np.linalg.solve(design.T @ design, features[tested].T)
            assert row.eps_g == pytest.approx(misses + row.T * spread.diagonal().mean() / 2)
    late = simulate.run_dynamics(spec, progress=False).query("T > 0")
    np.testing.assert_allclose(late["eps_g"], samples.query("T > 0")["eps_g"], rtol=1e-6)


@pytest.mark.parametrize("spec", [UNEVEN, SERIES], ids=["groups", "forward"])
def test_a_sampler_measures_the_same_rows(spec):
    sweep = {"methods": ["exact", "langevin"], "examples": 20, "training_sets": 30}
    exact, sampled = (
        rows for _, rows in run(simulate.load_spec(spec, {"sweep": sweep})).groupby("method")
    )
    z = z_against(sampled, exact["eps_g"])
    assert abs(pooled(z)) < 4 and np.abs(z).max() < 5
    assert np.abs(z_against(sampled, exact["eps_g"][::-1])).max() > 5


@pytest.mark.slow
@pytest.mark.parametrize("spec", [UNEVEN, SERIES], ids=["groups", "forward"])
def test_an_adaptive_network_held_still_measures_the_same_rows(spec):
    sweep = {"examples": 20, "training_sets": 4}
    exact = run(simulate.load_spec(spec, {"sweep": sweep}))
    still = {"student.adapt": "widths", "prior.log_widths": 1e-6}
    sampled = run(simulate.load_spec(spec, still | {"sweep": sweep | {"methods": "hmc"}}))
    assert np.abs(z_against(sampled, exact["eps_g"])).max() < 4
    assert np.abs(z_against(sampled, exact["eps_g"][::-1])).max() > 4


def left_out(spec):
    """By scikit-learn, half of each row's squared error when its group is left out."""
    (features, labels), groups = features_of(spec), select(spec.data).groups
    ridge = Ridge(RIDGE, fit_intercept=False)
    found = cross_val_predict(ridge, features, labels, groups=groups, cv=LeaveOneGroupOut())
    return pd.Series((found - labels) ** 2 / 2).groupby(groups)


def test_the_theory_is_scikit_learns_leave_one_group_out_and_forecasts_nothing():
    spec = simulate.load_spec(UNEVEN, {"sweep.examples": [20, 52, 520]})
    few, whole, many = analysis.theory_table(spec).itertuples()
    assert whole.held_out_eps_bayes == pytest.approx(left_out(spec).sum().sum() / 52, rel=1e-8)
    for row in few, many:
        assert math.isnan(row.held_out) and "not independent" in row.theory_note
    plan = analysis.examples_needed(spec, 0.7).set_index("theory").loc["held_out"]
    assert math.isnan(plan["examples"])


def test_with_equal_groups_the_simulation_is_scikit_learns_too_and_the_error_bar_is_wider():
    spec = spec_of(patients([5] * 12), {"groups": "who"}, [55, 60])
    by_group, samples = left_out(spec).mean(), run(spec)
    assert set(samples["P"]) == {55}
    np.testing.assert_allclose(
        np.unique(samples["eps_bayes"].round(9)), np.sort(by_group), atol=1e-8
    )
    theory = analysis.theory_table(spec).iloc[-1]
    assert theory["held_out_eps_bayes_se"] > by_group.sem()
    assert theory["held_out"] == pytest.approx(samples["eps_g"].round(9).unique().mean())


@pytest.mark.slow
def test_the_reported_error_is_that_of_truly_new_groups_and_its_bar_is_honest():
    fresh = features_of(spec_of(patients([2] * 20_000, seed=999), {"groups": "who"}, 5))
    reported, by_rows, truths = [], [], []
    for seed in range(40):
        spec = spec_of(patients([8] * 50, seed), {"groups": "who"}, [8, 400])
        fit = Ridge(RIDGE, fit_intercept=False).fit(*features_of(spec))
        truths.append(np.mean((fit.predict(fresh[0]) - fresh[1]) ** 2) / 2)
        reported.append(analysis.theory_table(spec).iloc[-1])
        by_rows.append(
            analysis.theory_table(spec_of(patients([8] * 50, seed), {}, [8, 400])).iloc[-1]
        )

    def misses(rows):
        table = pd.DataFrame(rows)
        return table["held_out_eps_bayes"] - truths, table["held_out_eps_bayes_se"]

    miss, error = misses(reported)
    assert abs(miss.mean()) < 4 * miss.sem()
    assert abs(math.log(miss.std() / np.sqrt(np.mean(error**2)))) < 4 / math.sqrt(2 * 40)
    miss, error = misses(by_rows)
    assert miss.mean() < -4 * miss.sem() and miss.std() > 2 * error.mean()


def test_forward_is_the_mean_over_every_moment_beside_the_last_value():
    spec = spec_of(drifting(200), {"time": "t"}, 40, sweep={"training_sets": 400})
    (features, labels), errors, repeated = features_of(spec), [], []
    for moment in range(40, 161):
        past, future = slice(moment - 40, moment), slice(moment, moment + 40)
        fit = Ridge(RIDGE, fit_intercept=False).fit(features[past], labels[past])
        errors.append(np.mean((fit.predict(features[future]) - labels[future]) ** 2) / 2)
        repeated.append(np.mean((labels - np.roll(labels, 1))[future] ** 2))
    found = summary_of(spec).iloc[0]
    assert abs(found["eps_bayes"] - np.mean(errors)) < 4 * found["eps_bayes_se"]
    assert found["eps_bayes_se"] == pytest.approx(np.std(errors) / math.sqrt(400), rel=0.25)
    assert found["last_value_rmse"] == pytest.approx(math.sqrt(np.mean(repeated)))
    assert "held_out" not in found


def test_on_a_drifting_series_forward_is_the_error_of_times_beyond_the_table():
    reported, truths, held_out = [], [], []
    for seed in range(8):
        series = drifting(600, seed)
        spec = spec_of(
            series[:500],
            {"time": "t"},
            300,
            sweep={"ensembles": ["held_out", "forward"], "training_sets": 20},
        )
        means = run(spec).groupby("ensemble")["eps_bayes"].mean()
        features, labels = features_of(spec_of(series, {"time": "t"}, 300))
        fit = Ridge(RIDGE, fit_intercept=False).fit(features[200:500], labels[200:500])
        truths.append(np.mean((fit.predict(features[500:]) - labels[500:]) ** 2) / 2)
        reported.append(means["forward"])
        held_out.append(means["held_out"])
    assert abs(stats.ttest_rel(reported, truths).statistic) < 4
    assert stats.ttest_rel(held_out, truths).statistic < -4


def test_rows_of_one_time_are_never_split():
    table = drifting(60).assign(t=np.arange(60) // 7)
    spec = spec_of(table, {"time": "t"}, 10)
    ordered = spec.held_out(ENSEMBLES["forward"])
    assert ordered.moments(10).tolist() == [14, 21, 28, 35, 42]
    assert (ordered.moments(50).tolist(), ordered.most_examples) == ([56], 56)


@pytest.mark.slow
def test_the_report_of_a_series_leads_with_its_future(tmp_path):
    walk = np.random.default_rng(0).normal(0.3, 1, 300).cumsum()
    table = pd.DataFrame({"day": pd.bdate_range("2024-01-01", periods=300), "y": walk})
    spec = {
        "data": {"table": table, "label": "y", "time": "day", "lags": [1, 2]},
        "student": {"units": 8},
        "sweep": {"examples": [100, 260, 3000], "temperature": 0.01, "methods": "exact"},
    }
    run(spec, tmp_path)
    summary, (first, *_) = analysis.write_report(tmp_path)
    assert first.startswith("Trained on 100 consecutive examples") and "on the next 60," in first
    assert "Repeating the last value gives" in first and "moment of splitting" in first
    assert "held_out" not in {*summary, *summary["ensemble"]}
    assert (
        "the same split"
        in summary.query("ensemble == 'forward' and P == 260")["theory_note"].item()
    )
    assert (tmp_path / "figures" / "forward.png").exists()
    assert simulate.load_run(tmp_path)[0] == simulate.load_spec(tmp_path / "spec.toml")
