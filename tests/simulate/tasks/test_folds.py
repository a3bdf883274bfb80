"""No row that is tested on has any part in making a network, tuned or with placed centres."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import analysis
import simulate
from simulate import load_spec
from simulate.models.problem import problem_of
from simulate.tables.selection import select
from simulate.tasks.ensembles import ENSEMBLES
from tests.support import AWKWARD_TABLES, GO_ON, run, summary_of

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RANDOM.lognormal(size=50), "b": RANDOM.normal(size=50)})
TABLE["y"] = np.exp(np.sin(TABLE["b"]) + 0.2 * RANDOM.normal(size=50)) * TABLE["a"]
KINDS = {
    "rows": (TABLE, {}),
    "copies": (pd.concat([TABLE[:25], TABLE[:25].round(3)], ignore_index=True), {}),
    "groups": (TABLE.assign(who=np.arange(50) % 13), {"groups": "who"}),
    "a series": (TABLE.assign(t=np.arange(50) // 2), {"time": "t"}),
}
PLACED = {"student.units": 6, "sweep.temperature": 0.1, "sweep.methods": "exact"}


def spec_of(table, data, changes):
    return load_spec({"data": {"table": table, "label": "y"} | data}, changes)


def spoilt(table, rows):
    """Those rows are all moved far off. Copies among them stay copies."""
    table = table.copy()
    table.loc[rows, ["a", "b", "y"]] = table.loc[rows, ["a", "b", "y"]] * 1.5 + 1
    return table


@pytest.mark.parametrize("kind", KINDS)
def test_a_tuned_networks_prediction_for_a_row_owes_nothing_to_the_rows_tested_with_it(kind):
    table, data = KINDS[kind]
    sweep = {"sweep.training_sets": 1, "sweep.examples": 20}
    before = run(spec_of(table, data, sweep)).set_index(["P", "row"])["prediction"]
    tested = before.index.unique("row")
    kept = [row for row in tested if row % 25 == tested[0] % 25]
    after = run(spec_of(spoilt(table, tested.drop(kept)), data, sweep)).set_index(["P", "row"])
    assert list(after["prediction"].loc[:, kept]) == list(before.loc[:, kept])

    others = run(spec_of(spoilt(table, table.index.drop(tested)), data, sweep))
    assert not np.isin(others["prediction"], before).any()


@pytest.mark.parametrize("kind", ["rows", "copies", "groups"])
def test_the_folds_test_every_row_once_and_keep_copies_and_groups_together(kind):
    table, data = KINDS[kind]
    samples = run(spec_of(table, data, {"sweep.examples": 50})).set_index("row").sort_index()
    assert list(samples.index) == list(range(50))
    together = {"rows": 50, "copies": 25, "groups": 13}[kind]
    assert (samples["set"].groupby(samples.index % together).nunique() == 1).all()
    assert (samples["trained_on"] + samples.groupby("set")["P"].transform("size") == 50).all()


def test_a_tuned_series_is_tested_only_on_what_comes_later():
    samples = run(spec_of(*KINDS["a series"], {"sweep.examples": 50}))
    assert set(samples["ensemble"]) == {"forward"}
    starts = samples.groupby("set")[["row", "trained_on"]].min()
    assert (starts["row"] == starts["trained_on"]).all() and not (starts["row"] % 2).any()


def sets_of(spec, size):
    """For each of five sets: its problem, and the rows that it trains on and is tested on."""
    ensemble = ENSEMBLES[spec.sweep.ensembles[-1]]
    for number in range(5):
        ((own, _),) = problem_of(spec).batches(ensemble, range(number, number + 1), GO_ON)
        task = own.task(ensemble)
        trained, measure = task.split(task.sets(spec.seed, range(number, number + 1)), size)
        tested = task.population.rows_of(measure.rows.normals)[0, : measure.counts[0]]
        yield own, task.population.rows_of(trained.normals)[0], tested


@pytest.mark.parametrize("layout", ["kmeans", "rows", "pivoted"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_placed_network_is_ridge_regression_with_units_that_no_tested_row_placed(kind, layout):
    table, data = KINDS[kind]
    changes = PLACED | {"student.centres": layout, "sweep.examples": 22, "sweep.training_sets": 5}
    spec = spec_of(table, data, changes)
    rows, samples = select(spec.data), run(spec).query("ensemble != 'quenched'")
    known = [fold.known for fold in spec.folds(ENSEMBLES[spec.sweep.ensembles[-1]])]
    for (own, trained, tested), row in zip(sets_of(spec, 22), samples.itertuples(), strict=True):
        basis = own.model.scenario.basis
        (its,) = (each for each in known if np.allclose(rows.inputs[each].std(0), basis.scales))
        assert not its[tested].any() and not np.isin(tested, trained).any()
        if layout != "kmeans":
            gaps = np.abs(basis.centres[:, None] - rows.inputs[its]).max(axis=2)
            assert gaps.min(axis=1).max() < 1e-12
        if kind == "copies":
            assert not np.isin(tested % 25, trained % 25).any()

        features, labels = basis.features(rows.inputs), rows.labels - rows.labels[its].mean()
        gram = features[trained].T @ features[trained] + 0.1 / 10**2 * np.eye(6)
        misses = features @ np.linalg.solve(gram, labels[trained] @ features[trained]) - labels
        assert row.eps_bayes == pytest.approx(np.mean(misses[tested] ** 2) / 2, rel=1e-7)


def test_a_trajectory_on_held_out_rows_predicts_with_the_network_that_it_trained():
    spec = spec_of(TABLE, {}, PLACED | {"sweep.examples": 22})
    trajectory = simulate.train(spec, 22, 1e-12, method="exact", ensemble="held_out")
    _, _, tested = next(sets_of(spec, 22))
    misses = (trajectory.predict(TABLE) - TABLE["y"].to_numpy())[..., tested]
    expected = np.mean(misses**2) / 2 / TABLE["y"].var(ddof=0)
    assert trajectory.averages["eps_g"] == pytest.approx(expected, rel=1e-4)


def test_listed_centres_are_not_placed_again():
    spec = spec_of(TABLE, {}, PLACED | {"sweep.examples": 22})
    listed = load_spec(spec, {"student.centres": spec.student.centres})
    assert (spec.student.layout, listed.student.layout) == ("kmeans", None)
    assert not listed.folds(ENSEMBLES["held_out"])


def test_every_row_twice_is_the_table_itself_with_half_the_ridge():
    table = pd.read_csv(AWKWARD_TABLES / "every-row-twice.csv")
    once = table.drop_duplicates()
    listed = PLACED | {"student.centres": stats.zscore(once.iloc[:6, :5].to_numpy())}
    twice = spec_of(table, {}, listed | {"sweep.examples": [120, 240], "sweep.temperature": 0.2})
    expected = analysis.theory_table(spec_of(once, {}, listed | {"sweep.examples": [60, 120]}))
    columns = ["held_out", "held_out_rmse", "held_out_rmse_se"]
    pd.testing.assert_frame_equal(analysis.theory_table(twice)[columns], expected[columns])
    found = summary_of(twice).query("ensemble == 'held_out'").iloc[0]
    assert abs(found["rmse"] - expected["held_out_rmse"][0]) < 4 * found["rmse_se"]


@pytest.mark.slow
def test_with_k_means_neither_the_simulation_nor_the_theory_nor_the_sd_is_too_low():
    inputs = [stats.uniform(-2, 4)] * 6
    population = simulate.make_table(lambda x: np.sin(x).sum(axis=1), inputs, 6000, noise=0.3)
    sweep = {"examples": [64, 80], "temperature": 0.1, "methods": "exact", "training_sets": 5}
    fresh, found = population[3200:], []
    for first in range(0, 3200, 80):
        data = {"table": population[first : first + 80], "label": "y"}
        spec = load_spec({"data": data, "student": {"units": 20, "widths": 1.5}, "sweep": sweep})
        truth = np.mean((simulate.fit(spec).predict(fresh) - fresh["y"]) ** 2)
        for each in spec, load_spec(spec, {"student.centres": spec.student.centres}):
            summary = summary_of(each).set_index(["ensemble", "P"])
            simulated = summary.loc[("held_out", 64), "rmse"] ** 2
            theory = summary.loc[("quenched", 80), "held_out_rmse"] ** 2
            sd = simulate.fit(each).predict(fresh, return_std=True)[1]
            found.append(np.array([simulated, theory, np.mean(sd**2)]) - truth)
    placed, leaking = stats.ttest_1samp(np.reshape(found, (-1, 2, 3)), 0).statistic
    assert placed.min() > -4 and placed[1:].max() < 4
    assert leaking[1:].max() < -4


def test_first_weights_are_refused_for_centres_that_each_fold_places_anew():
    changes = PLACED | {"sweep.examples": 20, "dynamics": {"times": 0, "start": [1, 2, 3, 4, 5, 6]}}
    with pytest.raises(simulate.SpecError, match=r"dynamics\.start"):
        spec_of(TABLE, {}, changes)
    assert spec_of(TABLE, {}, changes | {"sweep.ensembles": "quenched"}).dynamics.start[-1] == 6
