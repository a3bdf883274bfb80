import numpy as np
import pytest
from scipy import stats

import analysis
import simulate
from tests.support import run


def test_a_measured_exponent_scatters_by_its_error_about_the_theorys():
    sweep = {"examples": [250, 500, 1000, 2000, 4000], "training_sets": 1500}
    small = {"student.units": 40, "student.kernel": "matern32", "inputs.nodes": 2**14}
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
