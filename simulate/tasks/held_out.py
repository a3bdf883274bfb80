"""Tasks on a table that test a network on rows which it was not trained on."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtr

from simulate.numerics.activations import FAR
from simulate.numerics.streams import normals, streams
from simulate.tasks.table import TableExamples
from simulate.tasks.task import ErrorMeasure, ErrorWeights, Split, Task
from simulate.tasks.training_sets import GivenSets, Sets
from theory.arrays import Array

AHEAD = 1 / 5  # of a series: how much of its future a set is measured on


class HeldOut(Task):
    """A task whose test is on some of a table's rows."""

    population: TableExamples
    most_examples: int


class OtherRows(HeldOut):
    """Train on P different rows, and test on the other N - P.

    Their errors add up to Nε - E, where ε is over the whole table. So they are never listed.
    """

    def __init__(self, inputs: Array, labels: Array) -> None:
        super().__init__(TableExamples(inputs, labels, replaces=False))
        self.most_examples = len(labels) - 1

    def splits(self, sets: Sets, sizes: Sequence[int]) -> Iterator[Split]:
        yield Split(sets, {size: self._measure(size) for size in sizes})

    def _measure(self, size: int) -> ErrorMeasure:
        rows = self.population.size
        of_a_row = 1 / (rows - size)
        return ErrorMeasure(ErrorWeights(eps=rows * of_a_row, energy=of_a_row, held_out=True))


class ListedRows(HeldOut, ABC):
    """For rows that are not independent, so that each set must list those that are new to it.

    The population is the table, and after it an empty row that no unit sees and that has no label.

    Attributes:
        stream_name: Of the random numbers that choose a set's rows. A seed's sets depend on it.
    """

    stream_name: str

    def __init__(self, inputs: Array, labels: Array) -> None:
        unseen = np.full(inputs.shape[1], FAR)
        super().__init__(TableExamples(np.vstack([inputs, unseen]), np.append(labels, 0)))
        self.rows_listed = len(labels)

    @abstractmethod
    def rows_for(self, drawn: Array, size: int) -> tuple[Array, Array]:
        """The rows that one set trains on and those that it is tested on, given its normals."""

    def splits(self, sets: Sets, sizes: Sequence[int]) -> Iterator[Split]:
        for size in sizes:
            by_set = (self.rows_for(drawn, size) for drawn in self._normals(sets, size))
            trained, tested = zip(*by_set, strict=True)
            measure = self._measure(tested)
            yield Split(self.population.listed(np.array(trained)), {size: measure})

    def _measure(self, tested: Sequence[Array]) -> ErrorMeasure:
        counts = np.array([len(rows) for rows in tested])
        filled = np.full((len(tested), counts.max()), self.rows_listed)
        filled[np.arange(counts.max()) < counts[:, None]] = np.concatenate(tested)
        weights = ErrorWeights(held_out=True)
        return ErrorMeasure(weights, self.population.listed(filled), counts)

    def _normals(self, sets: Sets, size: int) -> Array:
        if isinstance(sets, GivenSets):
            return sets.normals[..., 0]
        own = streams((sets.seed, self.stream_name, number) for number in sets.numbers)
        return normals(own, *self.normals_of_a_set(size))[..., 0]


class OtherGroups(ListedRows):
    """Train on whole groups in a random order, and test on those that were never touched.

    Of its last group a set takes only as many rows as make up P, at random.

    Args:
        groups: Of each row, numbered from 0.
        may_test: For each row, whether it may be tested on. Those groups are trained on last.
    """

    stream_name = "groups"

    def __init__(
        self, inputs: Array, labels: Array, groups: Array, may_test: Array | None = None
    ) -> None:
        super().__init__(inputs, labels)
        self._groups = groups
        self._sizes = np.bincount(groups)
        self._may_test = np.ones(len(self._sizes), bool)
        if may_test is not None:
            self._may_test[groups] = may_test
        self.most_examples = len(groups) - int(self._sizes.max())

    def normals_of_a_set(self, size: int) -> tuple[int, int]:
        return len(self._sizes) + int(self._sizes.max()), 1

    def rows_for(self, drawn: Array, size: int) -> tuple[Array, Array]:
        of_groups, of_rows = np.split(drawn, [len(self._sizes)])
        order = np.lexsort([of_groups, self._may_test])
        last = np.searchsorted(np.cumsum(self._sizes[order]), size)
        turns = np.argsort(order)[self._groups]
        whole, partial = np.flatnonzero(turns < last), np.flatnonzero(turns == last)
        chosen = partial[np.argsort(of_rows[: len(partial)])[: size - len(whole)]]
        return np.append(whole, chosen), np.flatnonzero(
            (turns > last) & self._may_test[self._groups]
        )


class LaterRows(ListedRows):
    """Train on the P rows before a random moment, and test on the next fifth of the table.

    Args:
        moments: The rows at which a test may start, in increasing order.
    """

    stream_name = "moments"

    def __init__(self, inputs: Array, labels: Array, moments: Array) -> None:
        super().__init__(inputs, labels)
        self._moments = moments
        self.ahead = math.ceil(AHEAD * len(labels))
        self.most_examples = int(self._moments.max(initial=0))

    def normals_of_a_set(self, size: int) -> tuple[int, int]:
        return 1, 1

    def moments(self, size: int) -> Array:
        """The rows at which a test may start. If none has a whole fifth after it, the first."""
        late = self._moments[np.searchsorted(self._moments, size) :]
        return late[: max(np.searchsorted(late, self.rows_listed - self.ahead, "right"), 1)]

    def rows_for(self, drawn: Array, size: int) -> tuple[Array, Array]:
        moments = self.moments(size)
        moment = moments[min(int(ndtr(drawn[0]) * len(moments)), len(moments) - 1)]
        end = min(moment + self.ahead, self.rows_listed)
        return np.arange(moment - size, moment), np.arange(moment, end)

    def mean_ahead(self, values: Array, size: int) -> float:
        """The mean over all sets of a value's mean on their tests, as far as it is not NaN."""
        starts = self.moments(size)
        ends = np.minimum(starts + self.ahead, self.rows_listed)
        sums, counts = (np.append(0, np.nancumsum(each)) for each in (values, ~np.isnan(values)))
        with np.errstate(invalid="ignore"):
            return float(np.mean((sums[ends] - sums[starts]) / (counts[ends] - counts[starts])))
