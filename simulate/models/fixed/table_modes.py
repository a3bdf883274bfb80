"""The exact averages of many units on a table, by the normal equations in the table's own modes.

The normal equations lose digits where the features are ill-conditioned, and the table says how they
are. In the eigenbasis of its Σ, a set's Ψ'Ψ + λ is nearly diagonal, so Cholesky's factor keeps
its digits. That needs half the arithmetic of reflections, and BLAS does it. A repeated row is
summed once, and the modes that the prior holds still are left out.
"""

import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cachetools
import numpy as np

from simulate.common.status import Status
from simulate.models.fixed.closed_form import MOST_ROUNDING
from simulate.models.fixed.statistics import GRAM_CONDITION
from simulate.models.model import Batch, ClosedForm, Moment, Posterior, Start
from simulate.spec.sampler import SamplerSettings
from simulate.spec.sweep import Point
from simulate.tasks.table import TableExamples
from simulate.tasks.task import ErrorWeights, Split
from theory.arrays import Array, in_pieces
from theory.cholesky import Cholesky, multiply
from theory.schedule import Schedule
from theory.students.fixed_basis import FixedBasis

_FEWEST_UNITS = 128  # under which the calls from Python cost more than they save
_MOST_FLOATS = 2**26  # rows × units, in all the tables' features that are kept
_UNLEARNT = 1e-6  # of a mode's way from the prior to the best student, over all that are left out


def suits(basis: FixedBasis, points: Sequence[Point]) -> bool:
    """Whether there are many units on a table that is not too long, and a ridge at every point."""
    floats = basis.population.size * basis.units
    has_ridge = not basis.flat and all(point.temperature for point in points)
    return has_ridge and basis.units >= _FEWEST_UNITS and floats <= _MOST_FLOATS / 2


@dataclass(kw_only=True)
class ModalBatch(Batch):
    """Sets as their averages. What needs their weights is left to the same sets `in_full`."""

    averages: ClosedForm
    in_full: Callable[[], Batch]

    def closed_form(self) -> ClosedForm:
        return self.averages

    def posteriors(self, settings: SamplerSettings) -> Iterator[tuple[Array, Posterior]]:
        return self.in_full().posteriors(settings)

    def plain_posteriors(self, temperature: float, most: int) -> Iterator[tuple[Array, Posterior]]:
        return self.in_full().plain_posteriors(temperature, most)

    def relaxation(
        self, start: Start, times: Sequence[float], schedule: Schedule
    ) -> Iterator[Moment]:
        return self.in_full().relaxation(start, times, schedule)

    def independent_draws(self, streams: Array, count: int) -> tuple[Array, Array, Array]:
        return self.in_full().independent_draws(streams, count)


class _Rows(NamedTuple):
    """For each set of one size, how often each row is in it, and any that it is tested on."""

    counts: Array
    tested: Array | None
    weights: ErrorWeights


class _Sums(NamedTuple):
    """Ψ'Ψ and Ψ'Y, over rows that are taken so many times each."""

    counts: Array
    gram: Array
    pulls: Array


class TableModes:
    """A table's features in the eigenbasis of its Σ, strongest first."""

    def __init__(self, basis: FixedBasis) -> None:
        table = basis.population
        assert isinstance(table, TableExamples)
        self._basis, self._size = basis, table.node_count
        self._scales, directions, self._goal = basis.spectrum
        self._norms = basis.norms @ np.abs(directions)
        in_modes = basis.along(directions)
        self._features = np.vstack([in_modes(rows) for (rows,) in in_pieces(table.nodes.inputs)])
        # The labels, and then the outputs of the best student, where that is known.
        best = self._goal / self._scales if basis.certain else 0 * self._goal
        self._labels = np.column_stack([table.nodes.labels, self._features @ best])

    def batches(
        self,
        splits: Sequence[Split],
        numbers: range,
        points: Sequence[Point],
        in_full: Callable[[Point], Batch],
        stop: Array,
    ) -> Iterator[Batch]:
        """Some sets at each point. Any that would lose digits here is solved `in_full`."""
        rows = {size: own for split in splits for size, own in self._rows_of(split)}
        modes = {point: self._modes_that_move(point) for point in sorted(points)}
        found = np.empty((len(modes), len(ClosedForm._fields), len(numbers)))
        for place in range(len(numbers)):
            sums = None
            for own, point in zip(found, modes, strict=True):
                if stop[0]:
                    raise InterruptedError("the sets were not finished")
                counts, tested, weights = rows[point.examples]
                sums = self._summed(counts[place], max(modes.values()), sums)
                is_tested = None if tested is None else tested[place] > 0
                own[:, place] = self._solved(sums, modes[point], point, is_tested, weights)

        for own, point in zip(found, modes, strict=True):
            status = np.full(len(numbers), Status.OK)
            if (is_doubtful := np.isnan(own[0])).any():
                status[is_doubtful] = in_full(point).status[is_doubtful]
                own[:, is_doubtful] = in_full(point).closed_form().at(is_doubtful)
            yield ModalBatch(
                point=point,
                sets=numbers,
                status=status,
                averages=ClosedForm(*own),
                in_full=functools.partial(in_full, point),
            )

    def _rows_of(self, split: Split) -> Iterator[tuple[int, _Rows]]:
        """A task that lists rows has an empty one after the table's, which is not counted."""
        for size, (weights, listed, counts) in split.measures.items():
            tested = None
            if listed is not None and counts is not None:
                tested = TableExamples.times_drawn(listed, counts.max())[:, : self._size]
            trained = TableExamples.times_drawn(split.trained, size)[:, : self._size]
            yield size, _Rows(trained, tested, weights)

    def _modes_that_move(self, point: Point) -> int:
        pulls = point.examples * (self._basis.prior * self._scales) ** 2
        from_each_on = np.cumsum(pulls[::-1])[::-1]
        return max(int(np.sum(from_each_on > _UNLEARNT * min(point.temperature, pulls[0]))), 1)

    def _summed(self, counts: Array, modes: int, earlier: _Sums | None) -> _Sums:
        """A set that holds an earlier one adds to its sums."""
        if earlier is None or (counts < earlier.counts).any():
            earlier = _Sums(0 * counts, np.zeros((modes, modes)), np.zeros((modes, 2)))
        before, gram, pulls = earlier
        for (rows,) in in_pieces(np.flatnonzero(counts - before)):
            roots = np.sqrt(counts[rows] - before[rows])[:, None]
            features = self._features[rows, :modes]
            features *= roots
            gram += features.T @ features
            pulls += features.T @ (roots * self._labels[rows])
        return _Sums(counts, gram, pulls)

    def _solved(
        self, sums: _Sums, modes: int, point: Point, tested: Array | None, weights: ErrorWeights
    ) -> Any:
        """One set's averages, by the formulas of `closed_form`, or NaN if they may lack digits."""
        basis, temperature = self._basis, point.temperature
        ridge = temperature / basis.prior**2
        precision = sums.gram[:modes, :modes].copy()
        diagonal = precision.diagonal() + ridge
        np.fill_diagonal(precision, diagonal)
        if (factor := Cholesky(precision)).rank < modes:
            return math.nan
        root = factor.inverted()
        means = np.zeros((len(self._scales), 2))
        means[:modes] = root.lower.T @ (root.lower @ sums.pulls[:modes])
        variances = np.full(len(means), 1 / ridge)
        (variances[:modes],) = root.precisions([modes])
        mean = means[:modes, 0]

        def residuals(rows: Array) -> Array:
            return self._labels[rows, 0] - self._features[rows, :modes] @ mean

        trained = in_pieces(np.flatnonzero(sums.counts))
        energy_bayes = sum(sums.counts[rows] @ residuals(rows) ** 2 for (rows,) in trained) / 2
        leverages = 1 - ridge * variances[:modes]
        energy = energy_bayes + temperature * leverages.sum() / 2
        excess, clean = np.sum((self._scales * means.T - self._goal) ** 2, axis=1) / 2
        thermal = temperature * (self._scales**2 @ variances) / 2

        magnitude = self._norms @ (np.abs(means[:, 0]) + np.sqrt(temperature * variances))
        rounding = basis.resolution * (magnitude + math.sqrt(basis.population.power))
        condition = math.sqrt(diagonal @ variances[:modes])
        if not (
            condition < GRAM_CONDITION
            and (condition * rounding / MOST_ROUNDING) ** 2 < excess + thermal
        ):
            return math.nan

        bayes, eps = excess, excess + thermal
        if tested is not None:
            features = self._features[tested]
            roots = multiply(root.lower, np.ascontiguousarray(features[:, :modes].T))
            spread = np.vdot(roots, roots) + np.sum(features[:, modes:] ** 2) / ridge
            bayes = np.mean(residuals(tested) ** 2) / 2
            eps = bayes + temperature * spread / (2 * len(features))
        elif weights.held_out:
            bayes = weights.eps * (basis.floor + bayes) - weights.energy * energy_bayes
            eps = weights.eps * (basis.floor + eps) - weights.energy * energy

        pulled = ridge / basis.prior**2 * np.sum((root.lower @ mean) ** 2)
        volume = modes / 2 * math.log(ridge) - factor.log_pivots.sum()
        couplings = root.inverse()
        np.fill_diagonal(couplings, 0.0)
        return ClosedForm(
            eps=eps,
            eps_bayes=bayes,
            energy=energy,
            excess_clean=clean + thermal if basis.certain and not weights.held_out else math.nan,
            log_z=volume - (energy_bayes + ridge * (mean @ mean) / 2) / temperature,
            specific_heat=pulled
            + leverages @ leverages / 2
            + np.vdot(couplings, couplings) * ridge**2,
            target_energy=math.nan,
            eps_loo=math.nan,
            eps_waic=math.nan,
        )


@cachetools.cached(
    cachetools.LRUCache(_MOST_FLOATS, lambda modes: modes._features.size),
    condition=threading.Condition(),
)
def modes_of(basis: FixedBasis) -> TableModes:
    """They are too large for a model to keep, or to send to a worker."""
    return TableModes(basis)
