"""Tables whose rows are not independent, so that each set must say which rows are new to it."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from simulate.numerics.activations import FAR
from simulate.numerics.streams import normals
from simulate.sets.population import ErrorWeights
from simulate.sets.table import TableExamples
from simulate.sets.training_sets import GivenSets, TrainingSets
from theory.arrays import Array

_AHEAD = 1 / 5  # of a series: how much of its future a set is measured on


class Split(NamedTuple):
    """Some sets, and for each the `counts` rows that it is measured on."""

    trained: GivenSets
    tested: GivenSets
    counts: Array


class SplitTable(TableExamples):
    """Each set is a function of some standard normals, and so are the rows that test it."""

    replaces = False

    @abstractmethod
    def rows_for(self, drawn: Array, size: int) -> tuple[Array, Array]:
        """From one set's normals, the rows that it trains on and those that it is measured on."""

    def split(self, sets: TrainingSets | GivenSets, size: int) -> Split:
        """These sets at one size. Those with fewer rows to test on are filled with empty ones."""
        trained, tested = zip(
            *(self.rows_for(own, size) for own in self._normals(sets)), strict=True
        )
        counts = np.array([len(rows) for rows in tested])
        filled = np.full((len(tested), counts.max()), self.node_count)
        filled[np.arange(counts.max()) < counts[:, None]] = np.concatenate(tested)
        return Split(self._rows.listed(np.array(trained)), self._rows.listed(filled), counts)

    def error_weights(self, examples: int) -> ErrorWeights:
        return ErrorWeights(eps=self.optimism, held_out=True)

    def examples_passed(self, size: int) -> int:
        return self.node_count

    def _normals(self, sets: TrainingSets | GivenSets) -> Array:
        if isinstance(sets, GivenSets):
            return sets.normals[..., 0]
        return normals(sets.streams()[:, 0], *self.normals_of_a_set(0))[..., 0]

    @cached_property
    def _rows(self) -> TableExamples:
        """The table, and after it a row that no unit sees and that has no label."""
        inputs, labels, *_ = self.nodes
        return TableExamples(np.vstack([inputs, np.full(self.inputs, FAR)]), np.append(labels, 0))


class GroupedTable(SplitTable):
    """A set takes whole groups in a random order, and is measured on those that it never touched.

    Of its last group it takes only as many rows as make up P, at random.

    Args:
        groups: Of each row, numbered from 0.
    """

    stream_names = ("groups",)

    def __init__(self, inputs: Array, labels: Array, groups: Array) -> None:
        super().__init__(inputs, labels)
        self._groups = groups
        self._sizes = np.bincount(groups)
        self.most_examples = len(groups) - int(self._sizes.max())

    def normals_of_a_set(self, size: int) -> tuple[int, int]:
        return len(self._sizes) + int(self._sizes.max()), 1

    def rows_for(self, drawn: Array, size: int) -> tuple[Array, Array]:
        of_groups, of_rows = np.split(drawn, [len(self._sizes)])
        order = np.argsort(of_groups)
        last = np.searchsorted(np.cumsum(self._sizes[order]), size)
        turns = np.argsort(order)[self._groups]
        whole, partial = np.flatnonzero(turns < last), np.flatnonzero(turns == last)
        chosen = partial[np.argsort(of_rows[: len(partial)])[: size - len(whole)]]
        return np.append(whole, chosen), np.flatnonzero(turns > last)


class OrderedTable(SplitTable):
    """A set is the P rows before a random moment, and is measured on the next fifth of the table.

    Args:
        times: Of each row, in increasing order. A moment falls between two different ones.
    """

    stream_names = ("moments",)

    def __init__(self, inputs: Array, labels: Array, times: Array) -> None:
        super().__init__(inputs, labels)
        self._moments = np.flatnonzero(np.diff(times)) + 1
        self.ahead = math.ceil(_AHEAD * len(times))
        self.most_examples = int(self._moments.max(initial=0))

    def normals_of_a_set(self, size: int) -> tuple[int, int]:
        return 1, 1

    def moments(self, size: int) -> Array:
        """The rows at which a test may start. If none has a whole fifth after it, the first."""
        late = self._moments[np.searchsorted(self._moments, size) :]
        return late[: max(np.searchsorted(late, self.node_count - self.ahead, "right"), 1)]

    def rows_for(self, drawn: Array, size: int) -> tuple[Array, Array]:
        moments = self.moments(size)
        moment = moments[min(int(ndtr(drawn[0]) * len(moments)), len(moments) - 1)]
        end = min(moment + self.ahead, self.node_count)
        return np.arange(moment - size, moment), np.arange(moment, end)

    def mean_ahead(self, values: Array, size: int) -> float:
        """The mean over all sets of a value's mean on their tests, as far as it is not NaN."""
        starts = self.moments(size)
        ends = np.minimum(starts + self.ahead, self.node_count)
        sums, counts = (np.append(0, np.nancumsum(each)) for each in (values, ~np.isnan(values)))
        with np.errstate(invalid="ignore"):
            return float(np.mean((sums[ends] - sums[starts]) / (counts[ends] - counts[starts])))


def trained_on(sets: TrainingSets, size: int) -> TrainingSets | GivenSets:
    """Sets of any population, as ones whose first `size` examples can simply be drawn."""
    if isinstance(sets.population, SplitTable):
        return sets.population.split(sets, size).trained
    return sets


def examples_of(sets: TrainingSets, number: int, size: int) -> tuple[Array, Array]:
    """One whole set of any population: its inputs, of shape (P, p), and its labels."""
    one = trained_on(sets._replace(numbers=range(number, number + 1)), size)
    return next(one.examples()) if isinstance(one, GivenSets) else sets.draw(number, size)
