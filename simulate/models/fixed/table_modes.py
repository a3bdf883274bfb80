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
from simulate.models.fixed.statistics import GRAM_CONDITION
from simulate.models.model import Batch, ClosedForm, Moment, Posterior, Start
from simulate.spec.sampler import SamplerSettings
from simulate.spec.sweep import Point
from simulate.tasks.table import TableExamples
from simulate.tasks.task import ErrorWeights, Split
from theory.arrays import Array, in_pieces
from theory.cholesky import Cholesky, InverseFactor, add_gram, multiply
from theory.populations.population import MOST_ROUNDING
from theory.schedule import Schedule
from theory.students.fixed_basis import FixedBasis

_LABELS = 2  # the columns of Y
_FEWEST_UNITS = 128  # under which the calls from Python cost more than they save
_MOST_FLOATS = 2**26  # rows × units, in all the tables' features that are kept
_NEGLIGIBLE = 1e-7  # share of the effective number of parameters, in the modes that are left out


def suits(basis: FixedBasis, points: Sequence[Point]) -> bool:
    """Whether there are many units on a table that is not too long, and a ridge at every point."""
    floats = basis.population.size * basis.units
    has_ridge = not basis.flat and all(point.temperature for point in points)
    return has_ridge and basis.units >= _FEWEST_UNITS and floats <= _MOST_FLOATS / 2


@dataclass(kw_only=True)
class ModalBatch(Batch):
    """Sets as their averages. Whatever needs their weights solves them again `by_reflections`."""

    averages: ClosedForm
    by_reflections: Callable[[], Batch]

    def closed_form(self) -> ClosedForm:
        return self.averages

    def posteriors(self, settings: SamplerSettings) -> Iterator[tuple[Array, Posterior]]:
        return self.by_reflections().posteriors(settings)

    def plain_posteriors(self, temperature: float, most: int) -> Iterator[tuple[Array, Posterior]]:
        return self.by_reflections().plain_posteriors(temperature, most)

    def relaxation(
        self, start: Start, times: Sequence[float], schedule: Schedule
    ) -> Iterator[Moment]:
        return self.by_reflections().relaxation(start, times, schedule)

    def independent_draws(self, streams: Array, count: int) -> tuple[Array, Array, Array]:
        return self.by_reflections().independent_draws(streams, count)


class _Rows(NamedTuple):
    """For each set of one size, how often each row is in it, and any that it is tested on."""

    counts: Array
    tested: Array | None
    weights: ErrorWeights


class _Test(NamedTuple):
    """How one set's error is measured: on these rows, or else from ε and E by these weights."""

    rows: Array | None
    weights: ErrorWeights


class _Sums(NamedTuple):
    """The lower triangle of (Y, Ψ)'(Y, Ψ), over rows that are taken so many times each."""

    counts: Array
    products: Array


class TableModes:
    """A table's `rows` as (Y, Ψ), with the features in the eigenbasis of its Σ, strongest first."""

    def __init__(self, basis: FixedBasis) -> None:
        table = basis.population
        assert isinstance(table, TableExamples)
        self._basis, self._size = basis, table.node_count
        self._scales, directions, self._goal = basis.spectrum
        self._norms = basis.norms @ np.abs(directions)
        in_modes = basis.along(directions)
        # Y has the labels, and then the outputs of the best student, where that is known.
        self.rows = np.empty((self._size, _LABELS + len(self._scales)))
        features = self.rows[:, _LABELS:]
        for own, inputs in in_pieces(features, table.nodes.inputs):
            own[:] = in_modes(inputs)
        best = self._goal / self._scales if basis.certain else 0 * self._goal
        self.rows[:, :_LABELS] = np.column_stack([table.nodes.labels, features @ best])

    def batches(
        self,
        splits: Sequence[Split],
        numbers: range,
        points: Sequence[Point],
        by_reflections: Callable[[Point], Batch],
        stop: Array,
    ) -> Iterator[Batch]:
        """Some sets at each point. Any that would lose digits here is solved `by_reflections`."""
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
                test = _Test(None if tested is None else np.flatnonzero(tested[place]), weights)
                solved = self._solved(sums, modes[point], point, test)
                own[:, place] = [solved.get(name, math.nan) for name in ClosedForm._fields]

        for own, point in zip(found, modes, strict=True):
            status = np.full(len(numbers), Status.OK)
            if (is_doubtful := np.isnan(own[0])).any():
                status[is_doubtful] = by_reflections(point).status[is_doubtful]
                own[:, is_doubtful] = by_reflections(point).closed_form().at(is_doubtful)
            yield ModalBatch(
                point=point,
                sets=numbers,
                status=status,
                averages=ClosedForm(*own),
                by_reflections=functools.partial(by_reflections, point),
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
        from_each_on = np.cumsum((pulls / (pulls + point.temperature))[::-1])[::-1]
        return max(int(np.sum(from_each_on > _NEGLIGIBLE * from_each_on[0])), 1)

    def _summed(self, counts: Array, modes: int, earlier: _Sums | None) -> _Sums:
        """A set that holds an earlier one adds to its sums."""
        size = _LABELS + modes
        if earlier is None or (counts < earlier.counts).any():
            earlier = _Sums(0 * counts, np.zeros((size, size)))
        added = counts - earlier.counts
        for times in np.unique(added[added > 0]):
            for (rows,) in in_pieces(np.flatnonzero(added == times)):
                add_gram(self.rows[rows, :size], earlier.products, float(times))
        return earlier._replace(counts=counts)

    def _solved(self, sums: _Sums, modes: int, point: Point, test: _Test) -> dict[str, Any]:
        """One set's averages, by the formulas of `closed_form`, or none if they may lack digits."""
        basis, temperature = self._basis, point.temperature
        ridge = temperature / basis.prior**2
        moving = slice(_LABELS, _LABELS + modes)
        squares, pulls = sums.products[0, 0], sums.products[moving, :_LABELS]
        precision = sums.products[moving, moving].copy()
        diagonal = precision.diagonal() + ridge
        np.fill_diagonal(precision, diagonal)
        if (factor := Cholesky(precision)).rank < modes:
            return {}
        root = factor.inverted()
        means = np.zeros((_LABELS, len(self._scales)))  # of the fit to each column of labels
        means[:, :modes] = pulls.T @ root.lower.T @ root.lower
        variances = np.full(len(self._scales), 1 / ridge)  # over T
        (variances[:modes],) = root.precisions([modes])
        mean, leverages = means[0, :modes], 1 - ridge * variances[:modes]

        least = (squares - mean @ pulls[:, 0]) / 2  # E and the prior's term, at the mean
        energy_bayes = least - ridge * (mean @ mean) / 2
        energy = energy_bayes + temperature * leverages.sum() / 2
        bayes, clean = np.sum((self._scales * means - self._goal) ** 2, axis=1) / 2
        thermal = temperature * (self._scales**2 @ variances) / 2

        magnitude = self._norms @ (np.abs(means[0]) + np.sqrt(temperature * variances))
        rounding = basis.resolution * (magnitude + math.sqrt(basis.population.power))
        keeps_digits = (
            diagonal @ variances[:modes] < GRAM_CONDITION**2
            and squares < GRAM_CONDITION**2 * energy_bayes
            and (rounding / MOST_ROUNDING) ** 2
            < bayes + thermal + basis.floor * (not basis.certain)
        )
        if not keeps_digits:
            return {}

        found = {"eps": bayes + thermal, "eps_bayes": bayes, "energy": energy}
        if test.rows is not None:
            found |= self._on_rows(test.rows, mean, root, temperature)
        elif (weights := test.weights).held_out:
            found["eps"] = weights.eps * (basis.floor + bayes + thermal) - weights.energy * energy
            found["eps_bayes"] = weights.eps * (basis.floor + bayes) - weights.energy * energy_bayes
        elif basis.certain:
            found["excess_clean"] = clean + thermal

        volume = modes / 2 * math.log(ridge) - factor.log_pivots.sum()
        pulled = ridge / basis.prior**2 * np.sum((root.lower @ mean) ** 2)
        couplings = root.inverse()
        np.fill_diagonal(couplings, 0.0)
        half_squares = leverages @ leverages / 2 + ridge**2 * np.vdot(couplings, couplings)
        return found | {
            "log_z": volume - least / temperature,
            "specific_heat": pulled + half_squares,
        }

    def _on_rows(
        self, rows: Array, mean: Array, root: InverseFactor, temperature: float
    ) -> dict[str, Any]:
        """The errors on some listed rows."""
        labels, moving, still = np.split(self.rows[rows], [_LABELS, _LABELS + len(mean)], axis=1)
        bayes = np.mean((labels[:, 0] - moving @ mean) ** 2) / 2
        roots = multiply(root.lower, np.ascontiguousarray(moving.T))
        spread = temperature * np.vdot(roots, roots)
        spread += self._basis.prior**2 * np.einsum("ij,ij", still, still)
        return {"eps": bayes + spread / (2 * len(rows)), "eps_bayes": bayes}


@cachetools.cached(
    cachetools.LRUCache(_MOST_FLOATS, lambda modes: modes.rows.size),
    condition=threading.Condition(),
)
def modes_of(basis: FixedBasis) -> TableModes:
    """They are too large for a model to keep, or to send to a worker."""
    return TableModes(basis)
