"""The evidence of a Gaussian process, and left-out errors, against scikit-learn and brute force."""

import math

import numpy as np
import pytest
from scipy import optimize
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from simulate.tuning.process import Process, Sample, _Factored, climb, left_out, log_evidence
from theory.ridge import Ridges

RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.normal(size=(60, 3))
LABELS = np.sin(2 * INPUTS[:, 0]) + INPUTS[:, 1] / 2 + 0.2 * RANDOM.normal(size=60)
LENGTHS = np.array([0.7, 2.0, 5.0])
ROWS = Sample(INPUTS, LABELS)


def peer_of(process, smoothness, amplitude=1.0):
    line = process.linear / 3 * kernels.DotProduct(0.0) + 1
    shape = kernels.Matern(process.lengths, nu=smoothness) + line
    noisy = shape + kernels.WhiteKernel(process.ridge)
    return GaussianProcessRegressor(amplitude**2 * noisy, alpha=0, optimizer=None)


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(("kernel", "smoothness"), [("matern32", 1.5), ("matern52", 2.5)])
def test_the_evidence_is_scikit_learns_at_the_best_amplitude(kernel, smoothness):
    process = Process(kernel, LENGTHS, ridge=0.05, linear=0.6)

    def cost(amplitude):
        peer = peer_of(process, smoothness, amplitude).fit(INPUTS, LABELS)
        return -peer.log_marginal_likelihood_value_

    best = -optimize.minimize_scalar(cost, bounds=(0.1, 10)).fun
    found = log_evidence(ROWS, process) - 30 * math.log(2 * math.pi * math.e)
    assert found == pytest.approx(best)


def at(logs, kernel):
    return Process(kernel, np.exp(logs[:3]), *np.exp(logs[3:]))


@pytest.mark.parametrize("kernel", ["gaussian", "laplace", "matern52"])
def test_every_slope_is_its_finite_difference(kernel):
    rows, logs = ROWS._replace(groups=np.arange(60) // 5), np.log([*LENGTHS, 0.05, 0.6, 0.2])
    expected = optimize.approx_fprime(logs, lambda logs: log_evidence(rows, at(logs, kernel)), 1e-6)
    slopes, information = _Factored(rows, at(logs, kernel)).slopes()
    np.testing.assert_allclose(slopes, expected, rtol=1e-3, atol=1e-4)
    assert np.linalg.eigvalsh(information).min() > 0


def test_the_climb_ends_at_the_peak_that_a_general_search_finds():
    def cost(logs):
        prior = np.sum((logs[:3] - logs[:3].mean()) ** 2) + np.sum(logs[3:] ** 2) / 4**2
        return prior / 2 - log_evidence(ROWS, at(logs, "matern52"))

    start = Process("matern52", np.ones(3))
    found = climb(ROWS, start, np.arange(3))
    best = -optimize.minimize(cost, np.zeros(6)).fun
    assert best - 0.2 < found.score <= best + 1e-6
    assert found.score == pytest.approx(-cost(np.log([*found.lengths, *found[2:5]])))


def test_tied_lengths_keep_their_ratio_and_held_ones_their_values():
    start = Process("matern52", np.array([1.0, 1.0, 3.0]))
    first, second, third = climb(ROWS, start, np.array([0, 1, 1])).lengths
    assert third == pytest.approx(3 * second) and first < second
    assert climb(ROWS, start, None).lengths == pytest.approx(start.lengths)


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_the_miss_and_the_variance_of_a_label_given_the_others():
    process = Process("matern32", LENGTHS, 0.05, 0.6)
    misses, variances = left_out(ROWS, process)
    for row in range(0, 60, 7):
        peer = peer_of(process, 1.5).fit(np.delete(INPUTS, row, axis=0), np.delete(LABELS, row))
        (mean,), (sd,) = peer.predict(INPUTS[[row]], return_std=True)
        assert (misses[row], variances[row]) == pytest.approx((LABELS[row] - mean, sd**2))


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
