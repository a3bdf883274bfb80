"""The Gaussian process that a tuned network stands for, fitted by its evidence.

On standardised inputs x, the labels have the covariance

    amplitude² (K + linear × x·x'/p + 1 + ridge × [same row] + shared × [same group]),

where K is that of units at the rows themselves. See Rasmussen and Williams (2006), chapter 5.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, block_diag
from scipy.spatial import distance

from theory.arrays import Array
from theory.basis import kernel_formula
from theory.cholesky import Cholesky

MOST_ROWS = 1000  # that the evidence is taken on
_SPREAD_OF_LENGTHS = 1.0  # the prior's sd of each ln length about their mean
_SPREAD_OF_VARIANCES = 4.0  # and that of ln ridge, ln linear and ln shared, about 0
# The range of ln ridge, ln linear and ln shared, in which the covariance stays positive definite.
_LEAST, _MOST = math.log(1e-7), math.log(1e4)
_STEP = 1e-6  # relative, to find the slope of any kernel
_SETTLED = 0.2  # twice the gain in the log evidence that a further step promises
_MOST_STEPS, _LONGEST_STEP = 40, 2.0  # the second in the logarithm of any parameter
_FIRST_DAMPING = 1.0


class Process(NamedTuple):
    """Its kernel is a function of r = |(x - x') / lengths|.

    Attributes:
        score: The log evidence of the rows that it was fitted to, plus the log of its prior.
    """

    kernel: str
    lengths: Array
    ridge: float = 0.1
    linear: float = 0.3
    shared: float = 0.3
    score: float = -math.inf


class Sample(NamedTuple):
    """Rows in a random order, so that the first few stand for all.

    Attributes:
        groups: A number for each row, if the rows of a group share an offset.
    """

    inputs: Array
    labels: Array
    groups: Array | None = None

    def at(self, rows: Array | slice) -> "Sample":
        groups = None if self.groups is None else self.groups[rows]
        return Sample(self.inputs[rows], self.labels[rows], groups)


def linear_features(inputs: Array, process: Process) -> Array:
    """Those whose products make the linear part of the covariance, and its constant."""
    slopes = inputs * math.sqrt(process.linear / inputs.shape[1])
    return np.column_stack([slopes, np.ones(len(inputs))])


def climb(sample: Sample, start: Process, ties: Array | None) -> Process:
    """The nearest peak of the evidence times the prior.

    Newton's steps are taken with the average information of Gilmour, Thompson and Cullis (1995),
    which costs almost nothing beside the slopes. They are damped as Levenberg and Marquardt's are.

    Args:
        ties: For each input, a number from 0. Those with one number keep their lengths' ratio.
            With none, the lengths are held.
    """
    count = len(start.lengths)
    of_lengths = np.zeros((count, 0)) if ties is None else np.eye(ties.max() + 1)[ties]
    free = block_diag(of_lengths, np.eye(3))  # the ways in which the logs may move
    precision = _prior_precision(of_lengths)

    def at(logs: Array) -> tuple[Process, _Factored]:
        process = Process(start.kernel, np.exp(logs[:count]), *np.exp(logs[count:]).tolist())
        factored = _Factored(sample, process)
        return process._replace(score=factored.log_evidence - logs @ precision @ logs / 2), factored

    logs = np.log([*start.lengths, start.ridge, start.linear, start.shared])
    best, factored = at(logs)
    damping = _FIRST_DAMPING
    for _ in range(_MOST_STEPS):
        slopes, information = factored.slopes()
        slopes = (slopes - precision @ logs) @ free
        curvature = free.T @ (information + precision) @ free
        is_held = np.zeros(len(slopes), bool)
        is_held[-3:] = np.where(slopes[-3:] < 0, logs[-3:] <= _LEAST, logs[-3:] >= _MOST)
        slopes[is_held] = curvature[is_held] = curvature[:, is_held] = 0.0
        while True:
            step = np.linalg.solve(curvature + damping * np.eye(len(slopes)), slopes)
            if not step @ slopes > _SETTLED:
                return best
            trial = logs + free @ step / max(np.abs(step).max() / _LONGEST_STEP, 1.0)
            trial[-3:] = trial[-3:].clip(_LEAST, _MOST)
            with contextlib.suppress(np.linalg.LinAlgError):  # as after a step too far
                found, its_factor = at(trial)
                if found.score > best.score:
                    break
            damping = max(8 * damping, _FIRST_DAMPING)
        is_as_promised = found.score - best.score > step @ slopes / 4
        damping = damping / 3 if is_as_promised else max(4 * damping, _FIRST_DAMPING)
        logs, best, factored = trial, found, its_factor
    return best


def _prior_precision(of_lengths: Array) -> Array:
    """That of the logarithms. Each set of tied lengths counts once, and their mean is left free."""
    means = of_lengths / of_lengths.sum(axis=0)
    offsets = means - means.sum(axis=1, keepdims=True) / max(means.shape[1], 1)
    of_variances = np.eye(3) / _SPREAD_OF_VARIANCES**2
    return block_diag(offsets @ offsets.T / _SPREAD_OF_LENGTHS**2, of_variances)


def log_evidence(sample: Sample, process: Process) -> float:
    """With the best amplitude, and less a term that depends only on the number of rows."""
    return _Factored(sample, process).log_evidence


def left_out(sample: Sample, process: Process) -> tuple[Array, Array]:
    """Each label's miss when it is predicted from the others, and its variance over amplitude²."""
    factored = _Factored(sample, process)
    (variances,) = 1 / factored.factor.inverted().precisions([len(sample.labels)])
    return factored.pulls * variances, variances


class _Factored:
    """The covariance C of some rows by its Cholesky factor, with the amplitude that suits them.

    Attributes:
        pulls: a = C⁻¹y.
    """

    def __init__(self, sample: Sample, process: Process) -> None:
        self._sample, self._process = sample, process
        inputs, labels, groups = sample
        self._radii = distance.pdist(inputs / process.lengths)  # of each pair of rows once
        self._values = kernel_formula(process.kernel)({"r": self._radii})
        covariance = distance.squareform(self._values).T
        np.fill_diagonal(covariance, 1 + process.ridge)
        if groups is not None:
            covariance += process.shared * (groups[:, None] == groups)
        features = linear_features(inputs, process)
        blas.dsyrk(1.0, features, 1.0, covariance, overwrite_c=True)

        self.factor = Cholesky.of_all(covariance.T)
        self.pulls = self.factor.solve(labels)
        # Labels that are all 0, as a fold's may be, have no amplitude at all.
        self._variance = max(labels @ self.pulls / len(labels), 1e-100)
        self.log_evidence = float(
            -len(labels) * math.log(self._variance) / 2 - self.factor.log_pivots.sum()
        )

    def slopes(self) -> tuple[Array, Array]:
        """The log evidence's slopes, and the average information.

        They are in each ln length, and in ln ridge, ln linear and ln shared. With D the slope of C
        in one of those and u = Da, the evidence has the slope (a'u/amplitude² - tr C⁻¹D) / 2.
        The information is u'C⁻¹u / 2 amplitude², less the part that a new amplitude would absorb.
        """
        inverse, pulls = self.factor.inverted().inverse().T, self.pulls
        parts: list[tuple[Array, Any]] = [self._of_lengths(inverse), *self._of_variances(inverse)]
        moves = np.column_stack([move for move, _ in parts])
        traces = np.hstack([trace for _, trace in parts])
        gains = pulls @ moves / self._variance
        information = moves.T @ blas.dsymm(1 / self._variance, inverse, moves)
        return (gains - traces) / 2, (information - np.outer(gains, gains) / len(pulls)) / 2

    def _of_lengths(self, inverse: Array) -> tuple[Array, Array]:
        """Da and tr C⁻¹D for each input s, in lengths. D_ij is (s_i - s_j)² times -K'(r)/r."""
        scaled, pulls = self._sample.inputs / self._process.lengths, self.pulls[:, None]
        further = kernel_formula(self._process.kernel)({"r": self._radii * (1 + _STEP)})
        falls = distance.squareform((self._values - further) / (_STEP * self._radii**2 + 1e-300))
        plain, first, second = (falls @ (pulls * each) for each in (1, scaled, scaled**2))
        falls *= inverse.T
        sums = falls.sum(axis=0) + falls.sum(axis=1)
        traces = 2 * sums @ scaled**2 - 4 * np.vecdot(scaled.T, (falls @ scaled).T)
        return scaled**2 * plain - 2 * scaled * first + second, traces

    def _of_variances(self, inverse: Array) -> Iterator[tuple[Array, float]]:
        """Likewise for the ridge, the linear part and what a group shares."""
        (inputs, _, groups), process, pulls = self._sample, self._process, self.pulls
        yield process.ridge * pulls, process.ridge * inverse.trace()
        line = linear_features(inputs, process)[:, :-1]
        yield line @ (pulls @ line), np.sum(line * blas.dsymm(1.0, inverse, line))
        if groups is None:
            yield 0 * pulls, 0.0
        else:
            within = 2 * inverse.T.sum(where=groups[:, None] == groups) - inverse.trace()
            yield process.shared * np.bincount(groups, pulls)[groups], process.shared * within
