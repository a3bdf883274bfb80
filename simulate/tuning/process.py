"""The Gaussian process that a network under the kernel prior tends to, fitted by its evidence.

The labels have the covariance  amplitude² (K + ridge + shared × [same block]),  where K is that of
units at the rows themselves. See Rasmussen and Williams (2006), chapter 5.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy  # whose slow parts then load when they are first used
from scipy.linalg import cho_solve, lapack

from theory.arrays import Array
from theory.basis import kernel_formula

MOST_ROWS = 1000  # that the evidence is taken on
_FIRST_ROWS = 400  # on which each kernel is tuned, before they are compared
_SPREAD = 1.5  # the prior's sd of each ln length about their mean
_LOG_RIDGES, _LOG_LENGTHS = (math.log(1e-7), math.log(1e3)), (-7.0, 9.0)
_STEP = 1e-6  # relative, to find the slope of any kernel
_SETTLED = 0.05  # in the log evidence


class Process(NamedTuple):
    """Its kernel is a function of r = |(x - x') / lengths|."""

    kernel: str
    lengths: Array
    ridge: float = 0.1
    shared: float = 0.1
    amplitude: float = 1.0
    log_evidence: float = -math.inf


class Sample(NamedTuple):
    """Rows in a random order, so that the first few stand for all.

    Attributes:
        blocks: A number for each row, if the rows of a block share an offset.
    """

    inputs: Array
    labels: Array
    blocks: Array | None = None

    def without_copies(self) -> "Sample":
        """Its first rows. To the evidence, a row's copy would prove that there is no noise."""
        first = self.at(slice(4 * MOST_ROWS))
        table = np.column_stack([first.inputs, first.labels])
        return first.at(np.sort(np.unique(table, axis=0, return_index=True)[1]))

    def at(self, rows: Array | slice) -> "Sample":
        return Sample(*(None if each is None else each[rows] for each in self))  # type: ignore[arg-type]


def best_process(sample: Sample, starts: Iterable[Process], ties: Array) -> Process:
    """That of most evidence, by a descent for each kernel on a few rows, and for the best on more.

    Args:
        ties: For each input, a number from 0. Those with one number keep their lengths' ratio.

    Raises:
        ArithmeticError: No descent ended at a finite evidence.
    """
    few = sample.at(slice(_FIRST_ROWS))
    found = [descend(few, each, ties) for each in starts]
    if len(sample.labels) <= _FIRST_ROWS:
        return max(found, key=lambda each: each.log_evidence)
    many = sample.at(slice(MOST_ROWS))
    return descend(many, max(found, key=lambda each: _evidence(many, each)[0].log_evidence), ties)


def descend(sample: Sample, start: Process, ties: Array) -> Process:
    """The nearest peak of the evidence times the lengths' prior, by L-BFGS."""
    sample = sample.at(slice(MOST_ROWS))
    spreads = np.log(sample.inputs.std(axis=0) + (np.ptp(sample.inputs, axis=0) == 0))
    counts = np.bincount(ties)
    found = []

    def cost(logs: Array) -> tuple[float, Array]:
        ridge, shared = np.exp(logs[-2:])
        lengths = start.lengths * np.exp(logs[ties])
        process, slopes = _evidence(sample, Process(start.kernel, lengths, ridge, shared))
        relative = np.bincount(ties, np.log(lengths) - spreads) / counts
        offsets = (relative - relative.mean()) / _SPREAD
        found.append(process._replace(log_evidence=process.log_evidence - offsets @ offsets / 2))
        by_tie = np.bincount(ties, slopes[:-2]) - offsets / _SPREAD
        return -found[-1].log_evidence, -np.append(by_tie, slopes[-2:])

    def stop_if_settled(_: Array) -> None:
        if len(found) > 3 and np.ptp([each.log_evidence for each in found[-3:]]) < _SETTLED:
            raise StopIteration

    first = np.append(np.zeros(len(counts)), np.log([start.ridge, start.shared]))
    bounds = [_LOG_LENGTHS] * len(counts) + [_LOG_RIDGES] * 2
    scipy.optimize.minimize(
        cost, first, jac=True, bounds=bounds, callback=stop_if_settled, options={"maxfun": 150}
    )
    return max(found, key=lambda each: each.log_evidence)


def left_out_variance(inputs: Array, process: Process) -> float:
    """The mean of 1 / [(K + ridge)⁻¹]_ii, which is the variance of a label given the others."""
    _, values = _pairs(inputs / process.lengths, process.kernel)
    return float(np.mean(1 / _inverse(_factor(values, process.ridge)).diagonal()))


def left_out_error(sample: Sample, process: Process) -> float:
    """The mean squared residual of its mean, with each row left out in turn."""
    _, values = _pairs(sample.inputs / process.lengths, process.kernel)
    lower = _factor(values, process.ridge)
    pulls = cho_solve((lower, True), sample.labels, check_finite=False)
    return float(np.mean((pulls / _inverse(lower).diagonal()) ** 2))


def _evidence(sample: Sample, process: Process) -> tuple[Process, Array]:
    """With the best amplitude, and the slopes in each ln length, in ln ridge and in ln shared."""
    inputs, labels, blocks = sample
    scaled = (inputs - inputs.mean(axis=0)) / process.lengths
    radii, values = _pairs(scaled, process.kernel)
    same = (
        0.0 if blocks is None else scipy.spatial.distance.pdist(blocks[:, None], "cityblock") == 0
    )
    shared = 0.0 if blocks is None else process.shared
    lower = _factor(values + shared * same, process.ridge + shared)
    pulls = cho_solve((lower, True), labels, check_finite=False)
    variance = labels @ pulls / len(labels)
    if not 0 < variance < math.inf:
        raise ArithmeticError("the evidence is not finite")
    log_evidence = -len(labels) * math.log(variance) / 2 - np.log(lower.diagonal()).sum()

    # The slope in any parameter is tr(surprise × the covariance's slope) / 2.
    surprise = np.outer(pulls / variance, pulls) - _inverse(lower).T
    of_pairs = scipy.spatial.distance.squareform(surprise, checks=False)
    falls = (values - kernel_formula(process.kernel)({"r": radii * (1 + _STEP)})) / _STEP
    weights = scipy.spatial.distance.squareform(of_pairs * falls / (radii**2 + 1e-300))
    by_length = weights.sum(axis=1) @ scaled**2 - np.vecdot(scaled.T, (weights @ scaled).T)
    own = surprise.trace() / 2
    slopes = np.append(by_length, [process.ridge * own, shared * (own + np.sum(of_pairs * same))])
    return process._replace(amplitude=variance**0.5, log_evidence=log_evidence), slopes


def _pairs(scaled: Array, kernel: str) -> tuple[Array, Array]:
    """r and the kernel, for each pair of rows once."""
    radii = scipy.spatial.distance.pdist(scaled)
    return radii, kernel_formula(kernel)({"r": radii})


def _factor(values: Array, ridge: float) -> Array:
    covariance = scipy.spatial.distance.squareform(values)
    np.fill_diagonal(covariance, 1 + ridge)
    lower, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        raise ArithmeticError("the covariance of the rows is not positive definite")
    return lower


def _inverse(lower: Array) -> Array:
    """Its lower triangle."""
    return lapack.dpotri(lower, lower=True)[0]
