"""The exact thermal averages of one training set, at one temperature and at several sizes.

With A = (K + λ)⁻¹ and λ = T/σ_α², the output at x has the mean k'Ay and the variance
σ_α² (1 - k'Ak). An example has the residual λ(Ay)_i and the leverage 1 - λA_ii. See Rasmussen and
Williams (2006), sections 2.2 and 5.4.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.models.endless.fits import Fit, FitToLabels, FitToProcess
from simulate.models.endless.kernels import among, between
from theory.arrays import Array, in_pieces
from theory.basis import Basis
from theory.cholesky import Cholesky, leading_sums, multiply
from theory.populations.population import MOST_ROUNDING, ROUNDING
from theory.students.endless import TargetProcess


class Test(NamedTuple):
    """ε is half the weighted sum of the squared misses at these inputs.

    Attributes:
        weights: Over (repeat, input of that repeat). Repeats are independent, and follow each other
            in `inputs`. A single one is exact.
    """

    inputs: Array
    labels: Array
    weights: Array


class Averages(NamedTuple):
    """Arrays over sizes. They are NaN at a size that float64 cannot resolve."""

    eps: Array
    eps_se: Array  # from the test inputs
    eps_bayes: Array
    eps_bayes_se: Array
    energy: Array
    energy_bayes: Array  # that of the mean predictor
    log_z: Array
    eps_loo: Array
    eps_waic: Array


class _Examples(NamedTuple):
    """Those with the same inputs may be merged. All but the inputs have a row for each size.

    Attributes:
        counts: How many examples each input stands for, which is 0 if it comes later.
        labels: The mean of theirs. One row serves for all sizes, if none are merged.
        scatter: The sum of their squares about that.
    """

    inputs: Array
    counts: Array
    labels: Array
    scatter: Array | float


class Student(NamedTuple):
    """A process with the covariance prior² × the kernel of `unit`, and any that labels its sets."""

    unit: Basis
    prior: float
    target: TargetProcess | None

    def averages(
        self, inputs: Array, labels: Array, sizes: Array, temperature: float, test: Test
    ) -> Averages:
        """On the first examples of one set, for each of some increasing sizes."""
        examples = (_apart if temperature else _merged)(inputs, labels, sizes)
        units = self.unit.at(examples.inputs)
        factor = Cholesky(among(units, diagonal=temperature / self.prior**2))
        distinct = np.count_nonzero(examples.counts, axis=1)
        solved = distinct <= factor.rank
        # A size that is out of reach takes the rows that are not, and its results are then dropped.
        distinct = np.minimum(distinct, factor.rank)
        with np.errstate(all="ignore"):
            fit = (
                FitToProcess(factor, distinct, examples.inputs, self.target)
                if self.target
                else FitToLabels(factor, distinct, examples.labels)
            )
            misses, variances = self._on_the_test(fit, examples.inputs, distinct, test)
            precisions = fit.root.precisions(distinct)
            found = Averages(
                *_with_error(misses + variances, test),
                *_with_error(misses, test),
                **self._on_the_set(fit, examples, precisions, temperature),
                log_z=np.full(len(sizes), -math.inf),
            )
            if temperature:
                of_ridge = sizes / 2 * math.log(temperature / self.prior**2)
                volume = of_ridge - np.cumsum(factor.log_pivots)[distinct - 1]
                found.log_z[:] = volume - fit.misfit / (2 * self.prior**2)
            solved &= ROUNDING * precisions.sum(axis=1) < MOST_ROUNDING
            solved &= fit.rounding(2 * found.eps_bayes) <= MOST_ROUNDING * 2 * found.eps_bayes
            solved &= ROUNDING * temperature <= MOST_ROUNDING * found.energy / sizes
        return Averages(*np.where(solved, found, math.nan))

    def _on_the_test(self, fit: Fit, inputs: Array, sizes: Array, test: Test) -> Array:
        """The mean's squared miss and the thermal variance, over (size, test input)."""
        units = self.unit.at(inputs[: len(fit.root.lower)])
        parts = []
        for some, labels in in_pieces(test.inputs, test.labels):
            whitened = multiply(fit.root.lower, between(units, some))
            variances = self.prior**2 * (1 - leading_sums(whitened, whitened, sizes))
            parts.append([fit.squared_misses(some, labels, whitened), variances])
        return np.concatenate(parts, axis=2)

    def _on_the_set(
        self, fit: Fit, examples: _Examples, precisions: Array, temperature: float
    ) -> dict[str, Array]:
        ridge, rank = temperature / self.prior**2, precisions.shape[1]
        counts = examples.counts[:, :rank]
        scatter = np.broadcast_to(examples.scatter, examples.counts.shape)[:, :rank]
        residuals = scatter + ridge**2 * fit.squared_weights
        leverages = 1 - ridge * precisions
        alone = fit.squared_weights / precisions**2 + self.prior**2 * (1 / precisions - ridge)
        left_out = np.where(counts > 1, scatter * (counts / (counts - 1)) ** 2, alone)
        penalties = leverages * (residuals / counts + temperature * leverages / 2)

        def total(values: Array) -> Array:
            return np.sum(values, axis=1, where=counts > 0)

        energy = total(residuals + temperature * leverages) / 2
        return {
            "energy": energy,
            "energy_bayes": total(residuals) / 2,
            "eps_loo": total(left_out) / total(2 * counts),
            "eps_waic": (energy + total(penalties)) / total(counts),
        }


def _apart(inputs: Array, labels: Array, sizes: Array) -> _Examples:
    return _Examples(inputs, 1 * (np.arange(len(labels)) < sizes[:, None]), labels[None], 0.0)


def _merged(inputs: Array, labels: Array, sizes: Array) -> _Examples:
    """At T = 0 a repeated input would make K singular. The limit fits the mean of its labels."""
    _, firsts, kinds = np.unique(inputs, axis=0, return_index=True, return_inverse=True)
    if len(firsts) == len(labels):
        return _apart(inputs, labels, sizes)
    kinds = np.argsort(np.argsort(firsts))[kinds]  # now in the order in which they first come

    def totals(values: Array, size: int) -> Array:
        return np.bincount(kinds[:size], values[:size], len(firsts))

    counts = np.array([totals(np.ones(size), size) for size in sizes])
    means = np.array([totals(labels, size) for size in sizes]) / np.maximum(counts, 1)
    deviations = labels - means[:, kinds]
    scatter = np.array([totals(own**2, size) for own, size in zip(deviations, sizes, strict=True)])
    return _Examples(inputs[np.sort(firsts)], counts, means, scatter)


def _with_error(squares: Array, test: Test) -> tuple[Array, Array]:
    """ε at each size, and its standard error from the scatter of the test's repeats."""
    sums = np.vecdot(squares.reshape(-1, *test.weights.shape), test.weights) / 2
    repeats = len(test.weights)
    spread = np.var(sums / test.weights.sum(axis=1), axis=1) / max(repeats - 1, 1)
    return sums.sum(axis=1), np.sqrt(spread)
