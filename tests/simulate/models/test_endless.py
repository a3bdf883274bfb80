import math

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import analysis
import simulate
from simulate.models.endless import averages
from simulate.tables.selection import select
from tests.support import REFERENCE, case, draw_set, run, summary_of
from theory.basis import Basis
from theory.inputs import GaussianInputs
from theory.students.endless import TargetProcess

ENDLESS = pd.read_csv(REFERENCE / "endless.csv")
LENGTHS = np.array([0.8, 2.0])
PEERS = {
    "gaussian": kernels.RBF(LENGTHS / 2**0.5),
    "laplace": kernels.Matern(LENGTHS, nu=0.5),
    "matern32": kernels.Matern(LENGTHS, nu=1.5),
    "matern52": kernels.Matern(LENGTHS, nu=2.5),
}


def unit_of(kernel):
    return Basis([[0, 0]], 2.0, kernel=kernel, scales=LENGTHS / 2)


def equally_weighted(inputs, labels):
    return averages.Test(inputs, labels, np.full((1, len(labels)), 1 / len(labels)))


def table_spec(table, **tables):
    student = {"units": math.inf, "kernel": "matern32", "widths": 1.5}
    written = {"data": {"table": table, "label": "y"}, "student": student, "prior": {"weights": 2}}
    return simulate.load_spec(written | tables)


def some_rows(count, seed=0):
    x = np.random.default_rng(seed).normal(size=(3, count))
    return pd.DataFrame({"a": x[0], "b": x[1], "y": np.sin(2 * x[0]) + x[1] + 0.2 * x[2]})


@pytest.mark.parametrize("name", ENDLESS["case"].unique())
def test_the_reference_curves_are_matched(name):
    spec = case(name, sweep={"training_sets": 150})
    by_size = run(spec).groupby("P")
    for row in ENDLESS[ENDLESS["case"] == name].itertuples():
        own = by_size.get_group(row.P)[row.column]
        error = math.hypot(own.sem(), row.se)
        assert abs(own.mean() - row.value) < 4 * error
    assert abs(own.mean() - 1.1 * row.value) > 4 * error


@pytest.mark.parametrize("kernel", PEERS)
def test_one_set_is_scikit_learns_process_at_every_size(kernel):
    random = np.random.default_rng(0)
    (inputs, tests), (labels, truths) = random.normal(size=(2, 30, 2)), random.normal(size=(2, 30))
    prior, temperature, sizes = 1.7, 0.05, np.array([1, 2, 11, 30])
    student = averages.Student(unit_of(kernel), prior, None)
    found = student.averages(inputs, labels, sizes, temperature, equally_weighted(tests, truths))

    def fitted(rows):
        peer = GaussianProcessRegressor(prior**2 * PEERS[kernel], alpha=temperature, optimizer=None)
        return peer.fit(inputs[rows], labels[rows]) if len(rows) else peer

    for place, size in enumerate(sizes):
        rows = np.arange(size)
        peer = fitted(rows)
        mean, sd = peer.predict(tests, return_std=True)
        own, spread = peer.predict(inputs[rows], return_std=True)
        residuals = own - labels[rows]
        without = (fitted(np.delete(rows, n)).predict(inputs[[n]], return_std=True) for n in rows)
        left_out, its_sd = np.transpose([np.hstack(each) for each in without])
        energy = np.sum(residuals**2 + spread**2) / 2
        penalty = np.mean(residuals**2 * spread**2 + spread**4 / 2) / temperature
        expected = {
            "eps": np.mean((mean - truths) ** 2 + sd**2) / 2,
            "eps_bayes": np.mean((mean - truths) ** 2) / 2,
            "energy": energy,
            "energy_bayes": np.sum(residuals**2) / 2,
            "log_z": peer.log_marginal_likelihood() + size / 2 * np.log(2 * np.pi * temperature),
            "eps_loo": np.mean((left_out - labels[rows]) ** 2 + its_sd**2) / 2,
            "eps_waic": energy / size + penalty,
        }
        assert {name: getattr(found, name)[place] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("temperature", [0, 0.1])
def test_the_average_over_a_process_is_that_over_its_modes(temperature):
    """Errors are quadratic in the labels, so the columns of a root of their covariance add up."""
    inputs, sizes = np.random.default_rng(1).normal(size=(20, 2)), np.array([3, 12])
    process = TargetProcess(unit_of("laplace"), variance=2.0, noise=0.3)
    covariance = 2 * PEERS["laplace"](inputs) + np.diag(0.09 * (np.arange(20) < 12))

    def solved(labels, target=None):
        student = averages.Student(unit_of("matern52"), 1.3, target)
        test = equally_weighted(inputs[12:], labels[12:])
        return np.array(student.averages(inputs[:12], labels[:12], sizes, temperature, test))

    thermal = solved(np.zeros(20))
    with np.errstate(invalid="ignore"):  # ln Z is -inf at T = 0
        of_modes = sum(solved(column) - thermal for column in np.linalg.cholesky(covariance).T)
    expected = np.where(np.isfinite(thermal), thermal + of_modes, thermal)
    assert_allclose(solved(np.zeros(20), process), expected, rtol=1e-8)


@settings(max_examples=10)
@given(st.sampled_from(list(PEERS)), st.floats(0.01, 3), st.floats(0.1, 10))
def test_a_matched_process_has_twice_its_mean_predictors_error_on_every_set(kernel, noise, prior):
    sweep = {"examples": [1, 9], "temperature": noise**2, "training_sets": 2, "criteria": True}
    changes = {"student.kernel": kernel, "target.noise": noise, "prior.weights": prior}
    samples = run(case("matched-process", sweep=sweep, **changes, **{"target.follow": True}))
    assert_allclose(samples["eps_g"], 2 * samples["eps_bayes"], rtol=1e-8)
    assert_allclose(samples["eps_t"], noise**2 / 2, rtol=1e-8)


def test_finite_networks_approach_the_endless_one_on_the_same_sets():
    sweep = {"examples": 32, "training_sets": 40, "criteria": True}
    vary = {"student.units": [6, 24, 96, math.inf]}
    changes = {"student.centres": "pivoted", "prior.kind": "kernel", "inputs.nodes": 2**14}
    study = case("endless-tanh", sweep=sweep, vary=vary, **changes)
    samples = run(study)
    for name in "eps_g", "eps_bayes", "eps_t", "log_z", "eps_loo", "eps_waic":
        by_units = samples.pivot(index="set", columns="student.units", values=name)
        gaps = (by_units.div(by_units[math.inf], axis=0) - 1).abs().mean().to_numpy()
        assert gaps[0] > gaps[1] > gaps[2] and gaps[2] < 0.02 < gaps[0]
    summary = analysis.summarise(study, samples).set_index("student.units")
    assert summary["high_t"].isna().tolist() == [False, False, False, True]


def test_a_hundred_inputs_give_plain_kernel_ridge_regressions_curve():
    written = {
        "student": {"inputs": 100, "units": math.inf, "widths": 23.33452},
        "target": {"units": 200, "centres": "inputs", "noise": 0.028292},
        "prior": {"weights": 1.0},
        "sweep": {"examples": [107, 259, 625], "temperature": 1e-8, "training_sets": 40},
    }
    errors = 2 * run(simulate.load_spec(written)).pivot(
        index="set", columns="P", values="eps_bayes"
    )
    expected = np.array([0.00072, 0.00042, 0.00024])  # to 1.5%
    assert (abs(errors.mean() - expected) < 4 * np.hypot(errors.sem(), 0.015 * expected)).all()


def test_a_size_does_not_depend_on_the_others_nor_a_set_on_its_block(tmp_path):
    sweep = {"examples": [5, 20], "temperature": [0, 0.1], "training_sets": 3}
    run(case("endless-matern", sweep=sweep), tmp_path)
    grown = run(case("endless-matern", sweep=sweep | {"training_sets": 7}), tmp_path)
    alone = run(case("endless-matern", sweep=sweep | {"examples": 5, "training_sets": 7}))
    assert_frame_equal(grown[grown["P"] == 5].reset_index(drop=True), alone, rtol=1e-9)
    assert_frame_equal(simulate.load_run(tmp_path)[1], grown)


def test_a_set_is_either_flagged_or_right_to_three_digits():
    sizes = np.arange(2, 26)
    inputs, tests = np.random.default_rng(3).normal(size=(2, 25, 1))
    student = averages.Student(Basis([[0]], 2.0), 1.0, None)
    test = equally_weighted(tests, np.sin(tests[:, 0]))
    found = student.averages(inputs, np.sin(inputs[:, 0]), sizes, 0.0, test)
    assert np.isfinite(found.eps[:5]).all() and np.isnan(found.eps[-5:]).all()

    def kernel(left, right):
        return mpmath.matrix(
            [[mpmath.exp(-((mpmath.mpf(a) - b) ** 2) / 4) for b in right] for a in left]
        )

    with mpmath.workdps(60):
        for size in sizes[np.isfinite(found.eps)]:
            x = inputs[:size, 0]
            weights = mpmath.lu_solve(kernel(x, x), mpmath.matrix(np.sin(x)))
            misses = kernel(tests[:, 0], x) * weights - mpmath.matrix(test.labels)
            assert found.eps_bayes[size - 2] == pytest.approx(
                float(mpmath.norm(misses)) ** 2 / 50, 1e-3
            )


@pytest.mark.slow
def test_what_float64_cannot_resolve_is_flagged_and_what_diverges_has_no_bar():
    sweep = {"examples": [4, 400], "temperature": 0, "training_sets": 30}
    summary = summary_of(case("endless-tanh", sweep=sweep))
    assert summary["status"].tolist() == ["heavy_tail", "ill_conditioned"]
    assert summary["eps_g_se"].isna().all() and (summary["cavity"] == math.inf).all()
    assert "rougher kernel" in summary["advice"][1]


def test_fresh_nodes_are_unbiased_where_plain_weighted_means_are_not():
    inputs, random = GaussianInputs(6), np.random.default_rng(0)
    fresh, plain = [], []
    for _ in range(4000):
        rows, weights = inputs.fresh_nodes(32, 4, random)
        assert weights.sum() == pytest.approx(1)
        squares = np.sum(rows**2, axis=1).reshape(4, -1)
        fresh.append(np.sum(weights * squares))
        plain.append(np.mean(np.sum(weights * squares, axis=1) / weights.sum(axis=1)))
    assert abs(stats.ttest_1samp(fresh, 6).statistic) < 4 < stats.ttest_1samp(plain, 6).statistic


def test_a_sets_own_error_is_that_of_its_test_inputs_and_can_withhold_quantiles():
    """With next to no prior nothing is learnt, so the tests make all of the scatter."""
    target = {"formula": "1e-3 * x1 * x2 * x3"}
    changes = {"student.inputs": 30, "student.widths": 0.5, "prior.weights": 1e-9}
    spec = case("endless-tanh", target=target, sweep={"examples": 1}, **changes)
    samples = run(spec)
    assert 0.6 < (samples["eps_g_se"] ** 2).mean() / samples["eps_g"].var() < 1.6
    (row,) = analysis.summarise(spec, samples).itertuples()
    assert abs(row.eps_g - 0.5e-6) < 4 * row.eps_g_se
    assert math.isnan(row.eps_g_q95) and row.eps_g_median > 0
    assert summary_of(case("endless-tanh", sweep={"examples": 16}))["eps_g_q95"].notna().all()


def test_splitting_agrees_with_plain_sets():
    sweep = {"examples": 4, "training_sets": 30, "methods": ["exact", "splitting"]}
    split = summary_of(case("endless-tanh", sweep=sweep)).set_index("method").loc["splitting"]
    plain = run(case("endless-tanh", sweep={"examples": 4, "training_sets": 1000}, seed=1))["eps_g"]
    assert abs(split["eps_g"] - plain.mean()) < 4 * math.hypot(split["eps_g_se"], plain.sem())


@pytest.mark.parametrize("ensemble", ["quenched", "held_out"])
def test_a_table_is_tested_on_its_own_rows(ensemble):
    sweep = {"examples": 25, "temperature": 0.1, "training_sets": 1, "ensembles": ensemble}
    spec = table_spec(some_rows(40), sweep=sweep)
    inputs, labels = draw_set(spec, 0, 25, ensemble)
    table = select(spec.data)
    peer = GaussianProcessRegressor(4 * kernels.Matern(1.5, nu=1.5), alpha=0.1, optimizer=None)
    mean, sd = peer.fit(inputs, labels).predict(table.inputs, return_std=True)
    is_tested = ~np.isin(table.labels, labels) | (ensemble == "quenched")
    (row,) = run(spec).itertuples()
    assert row.eps_bayes == pytest.approx(np.mean((mean - table.labels)[is_tested] ** 2) / 2)
    assert row.eps_g - row.eps_bayes == pytest.approx(np.mean(sd[is_tested] ** 2) / 2)


def test_repeated_rows_at_zero_temperature_are_the_limit_of_a_small_one():
    table = some_rows(12)
    table = pd.concat([table, table[:5].assign(y=table["y"][:5] + 0.5)])
    sweep = {"examples": [6, 17], "temperature": [0, 1e-8], "training_sets": 5, "criteria": True}
    spec = table_spec(table, sweep=sweep | {"ensembles": "quenched"})
    samples = run(spec)
    cold, warm = (samples[samples["T"] == each] for each in (0, 1e-8))
    columns = ["eps_g", "eps_bayes", "eps_t", "eps_loo", "eps_waic"]
    assert_allclose(cold[columns], warm[columns], rtol=1e-4, atol=1e-7)
    floor = 10 * (0.25 / select(spec.data).label_unit) ** 2 / 17 / 2
    assert_allclose(samples["eps_g"] - samples["excess"], floor)


def test_groups_are_held_out_whole_and_the_network_predicts():
    table = some_rows(60).assign(group=np.arange(60) // 3)
    sweep = {
        "examples": [57, 60],
        "temperature": 0.1,
        "training_sets": 300,
        "ensembles": "held_out",
    }
    spec = table_spec(table, sweep=sweep, data={"table": table, "label": "y", "groups": "group"})
    samples = run(spec)
    theory = analysis.theory_table(spec).set_index("P")["held_out_eps_bayes"][60]
    assert abs(samples["eps_bayes"].mean() - theory) < 4 * samples["eps_bayes"].sem()
    assert samples["eps_bayes"].round(10).nunique() == 20

    rows = select(spec.data)
    peer = GaussianProcessRegressor(4 * kernels.Matern(1.5, nu=1.5), alpha=0.1, optimizer=None)
    expected = rows.in_own_units(peer.fit(rows.inputs, rows.labels).predict(rows.inputs))
    assert_allclose(simulate.fit(spec).predict(table), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"sweep.methods": "hmc"}, "sweep.methods"),
        ({"student.adapt": "centres"}, "student.adapt"),
        ({"dynamics.times": [1]}, "dynamics.times"),
        ({"sweep.ensembles": "high_t"}, "sweep.ensembles"),
        ({"sweep.alpha": [2]}, "sweep.alpha"),
        ({"prior.weights": math.inf}, "prior.weights"),
        ({"prior.kind": "independent"}, "prior.kind"),
        ({"student.centres": [[0, 0]]}, "student.centres"),
        ({"student.widths": [1, 2]}, "student.widths"),
        ({"target.kind": "rbf"}, "target.units"),
        ({"target.kind": "process", "student.units": 5}, "target.kind"),
        ({"student.units": -math.inf}, "student.units"),
    ],
)
def test_what_does_not_apply_is_refused_once_by_its_key(changes, key):
    with pytest.raises(simulate.SpecError) as refusal:
        case("endless-tanh", **changes)
    (problem,) = refusal.value.problems
    assert problem.startswith(key)


def test_a_matrix_that_cannot_fit_and_draws_of_weights_are_refused():
    with pytest.raises(simulate.SpecError, match=r"GB.*sweep\.examples"):
        run(case("endless-tanh", sweep={"examples": 10**6}))
    with pytest.raises(simulate.SpecError, match="no weights"):
        simulate.train(case("endless-tanh"), 8, 0.1, "exact")


def test_a_process_may_not_follow_a_varied_prior_unasked():
    with pytest.raises(simulate.SpecError, match=r"target\.amplitude would change"):
        case("matched-process", vary={"prior.weights": [1, 2]})
