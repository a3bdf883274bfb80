"""The evidence of a Gaussian process, and left-out errors, against scikit-learn and brute force."""

import math

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from simulate.tuning.process import Process, Sample, _evidence, best_process, left_out_variance
from theory.ridge import Ridges

RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.normal(size=(60, 3))
LABELS = np.sin(2 * INPUTS[:, 0]) + INPUTS[:, 1] / 2 + 0.2 * RANDOM.normal(size=60)
LENGTHS = np.array([0.7, 2.0, 5.0])


@pytest.mark.parametrize(("kernel", "smoothness"), [("matern32", 1.5), ("matern52", 2.5)])
def test_the_evidence_and_its_slopes_are_scikit_learns(kernel, smoothness):
    found, slopes = _evidence(Sample(INPUTS, LABELS), Process(kernel, LENGTHS, ridge=0.05))
    shape = kernels.Matern(LENGTHS, nu=smoothness) + kernels.WhiteKernel(0.05)
    peer = GaussianProcessRegressor(found.amplitude**2 * shape, alpha=0, optimizer=None)
    peer.fit(INPUTS, LABELS)
    value, (of_amplitude, *others) = peer.log_marginal_likelihood(peer.kernel_.theta, True)
    assert found.log_evidence - 30 * math.log(2 * math.pi * math.e) == pytest.approx(value)
    assert of_amplitude == pytest.approx(0, abs=1e-8)
    np.testing.assert_allclose(slopes[:-1], others, rtol=1e-4)


def test_the_slope_in_what_blocks_share_is_its_finite_difference():
    def evidence(shared):
        sample = Sample(INPUTS, LABELS, np.arange(60) // 5)
        return _evidence(sample, Process("matern32", LENGTHS, 0.05, shared))

    rise = evidence(0.2 * math.exp(1e-5))[0].log_evidence - evidence(0.2)[0].log_evidence
    assert evidence(0.2)[1][-1] == pytest.approx(rise / 1e-5, rel=1e-3)


def test_an_input_that_does_not_matter_gets_the_longest_length_unless_it_is_tied():
    start = [Process("matern52", np.ones(3))]
    assert np.diff(best_process(Sample(INPUTS, LABELS), start, np.arange(3)).lengths).min() > 1
    _, second, third = best_process(Sample(INPUTS, LABELS), start, np.array([0, 1, 1])).lengths
    assert second == third


def test_the_variance_of_a_label_given_the_others():
    shape = kernels.Matern(LENGTHS, nu=1.5) + kernels.WhiteKernel(0.05)
    variances = []
    for row in range(60):
        peer = GaussianProcessRegressor(shape, optimizer=None)
        peer.fit(np.delete(INPUTS, row, axis=0), np.zeros(59))
        variances.append(peer.predict(INPUTS[[row]], return_std=True)[1] ** 2)
    found = left_out_variance(INPUTS, Process("matern32", LENGTHS, 0.05))
    assert found == pytest.approx(np.mean(variances))


@pytest.mark.parametrize("groups", [None, np.minimum(np.arange(60) // 2, 20)])
@pytest.mark.parametrize("judged", [60, 30])
def test_leaving_out_is_training_again(groups, judged):
    whole = (INPUTS.T @ INPUTS, LABELS @ INPUTS) if judged < 60 else None
    own_groups = None if groups is None else groups[:judged]
    found = Ridges(INPUTS[:judged], LABELS[:judged], own_groups, whole).left_out(0.3)
    for row in range(judged):
        rest = np.arange(60) != row if groups is None else groups != groups[row]
        response = np.linalg.solve(INPUTS[rest].T @ INPUTS[rest] + 0.3 * np.eye(3), INPUTS[row])
        miss = LABELS[row] - response @ INPUTS[rest].T @ LABELS[rest]
        expected = miss, response @ INPUTS[row]
        assert (found.residuals[row], found.leverages[row]) == pytest.approx(expected)
