import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import analysis
import simulate
from tests.support import run


def test_a_measured_exponent_scatters_by_its_error_about_the_theorys():
    sweep = {"examples": [250, 500, 1000, 2000, 4000], "training_sets": 1500}
    small = {"student.units": 40, "student.kernel": "matern32", "inputs.nodes": 2**14}
    small |= {"student.centres": "pivoted", "prior.kind": "kernel", "sweep.methods": "exact"}
    spec = simulate.load_spec("smoothness", small | {"sweep": sweep})
    samples = run(spec)
    summary = analysis.summarise(spec, samples)
    (whole,) = analysis.exponents(spec, samples, summary).itertuples()
    assert (whole.P_from, whole.P_to, whole.limit) == (1000, 4000, 0.75)
    assert whole.exponent == pytest.approx(
        -np.polyfit(*np.log([summary["P"], summary["excess"]])[:, 2:], 1)[0]
    )
    assert abs(whole.exponent - whole.cavity) < 4 * whole.exponent_se < abs(whole.exponent - 1)

    means = samples.groupby([samples["set"] // 15, "P"])["excess"].mean().unstack()
    by_batch = -np.polyfit(np.log([1000, 2000, 4000]), np.log(means.iloc[:, 2:].T), 1)[0]
    low, high = (stats.chi2.ppf([1e-4, 1 - 1e-4], 99) / 99) ** 0.5
    assert low < stats.sem(by_batch) / whole.exponent_se < high
    unpaired = np.hypot(*(summary["excess_se"] / summary["excess"])[[2, 4]]) / np.log(4)
    assert stats.sem(by_batch) / unpaired < 1


def test_there_is_none_without_two_error_bars_or_along_fixed_alpha_beta():
    for sweep in {"examples": [4, 64], "temperature": 0.01}, {"alpha": [8, 16], "alpha_beta": 10}:
        spec = simulate.load_spec("realizable", {"sweep": sweep | {"methods": "exact"}})
        samples = run(spec)
        summary = analysis.summarise(spec, samples).query("P > 4")
        assert analysis.exponents(spec, samples, summary).empty


def test_the_mean_predictors_exponent_is_the_slope_of_its_own_excess():
    sweep = {"examples": [1000, 4000, 16_000], "temperature": 0.1, "methods": "exact"}
    spec = simulate.load_spec("realizable", {"sweep": sweep})
    samples = run(spec)
    (found,) = analysis.exponents(spec, samples, analysis.summarise(spec, samples)).itertuples()
    # With no noise only the prior's bias is left, which falls as 1/P² where ε_g falls as 1/P.
    assert found.bayes_exponent == pytest.approx(2, abs=0.05) != found.exponent
    assert 0 < found.bayes_exponent_se < 0.05


KERNEL = {
    "inputs": {"covariance": np.ones((3, 3)), "nodes": 2**13},
    "student": {"inputs": 3, "units": 40, "centres": "pivoted", "kernel": "laplace", "widths": 4},
    "target": {"formula": "x1", "noise": 0.3},
    "prior": {"kind": "kernel", "weights": 1},
    "sweep": {"examples": [8, 16, 32], "temperature": [0.01, 1], "methods": "exact"},
}


@pytest.mark.slow
def test_only_a_curve_that_the_units_do_not_cut_short_is_the_kernels(tmp_path):
    spec = simulate.load_spec(KERNEL)
    samples = run(spec, tmp_path)
    summary, verdict = analysis.write_report(tmp_path)
    cold, warm = analysis.exponents(spec, samples, summary).itertuples()
    assert (cold.is_the_kernels, warm.is_the_kernels) == (False, True)
    assert np.isnan(cold.limit) and warm.limit == 0.5  # as the inputs lie on a line

    centres = np.array(spec.student.centres)
    inputs = np.random.default_rng(0).normal(size=(20_000, 1)) * np.ones(3)
    to_units, among = (np.exp(-cdist(rows, centres) / 4) for rows in (inputs, centres))
    left = 1 - np.vecdot(to_units, np.linalg.solve(among, to_units.T).T)
    assert abs(warm.kernel_left_out - left.mean()) < 4 * stats.sem(left)
    assert any("of their kernel's variance" in paragraph for paragraph in verdict)
    (table,) = (paragraph for paragraph in verdict if "measured" in paragraph.split("\n")[0][:30])
    assert len(table.splitlines()) == 2
