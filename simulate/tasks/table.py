"""Drawing the rows of a table, with replacement or without."""

import copy
import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from simulate.numerics.activations import FAR
from simulate.numerics.lanes import padded
from simulate.numerics.streams import uniform
from simulate.tasks.population import NOT_GIVEN, DrawableNodes, Examples, Source
from simulate.tasks.training_sets import GivenSets, Sets
from theory.arrays import Array
from theory.compiling.jit import compiled_methods, inlined, kernel
from theory.populations.population import Quadrature


class TableExamples(DrawableNodes):
    """The rows are the nodes, and any noise is part of their labels.

    Args:
        inputs: Of shape (N, p).
        labels: Of shape (N,).
        replaces: Whether a row may be drawn again. The table is then a population like any other.
    """

    stream_names = ("rows",)
    normals_per_example = 1
    noise = 0.0

    def __init__(self, inputs: Array, labels: Array, *, replaces: bool = True) -> None:
        super().__init__(Quadrature(inputs, labels, np.full(len(labels), 1 / len(labels))))
        self.size = len(labels)
        self.replaces = replaces

    def source(self, *, signal: bool = True, given: Array = NOT_GIVEN) -> Source:
        shuffled = 0 if self.replaces else self.node_count
        return RowSource(
            inputs=self.nodes.inputs,
            labels=self.nodes.labels,
            given=given,
            order=np.arange(shuffled),
            swaps=np.empty(shuffled, dtype=int),
            drawn=np.zeros(1, dtype=int),
        )

    def distinct_inputs(self, source: Source, streams: Array, size: int, *, most: int) -> Array:
        assert isinstance(source, RowSource)
        counts, last_set = np.zeros(len(streams), dtype=int), np.full(self.node_count, -1)
        _count_distinct(source, streams, size, most, self._kinds, last_set, counts)
        return counts

    def rows_of(self, normals: Array) -> Array:
        """Over (set, example), the rows of the sets that are made from these normals."""
        sets = GivenSets(self, normals)
        rows = np.empty(normals.shape[:2], dtype=int)
        _list_rows(sets.source(signal=True), sets.streams(), rows)
        return rows

    @staticmethod
    def times_drawn(sets: Sets, size: int) -> Array:
        """Over (set, row of their table), how often it is among the first `size` examples."""
        streams = sets.streams()
        counts = np.zeros((len(streams), sets.population.node_count), dtype=int)
        _count_rows(sets.source(signal=True), streams, size, counts)
        return counts

    def listed(self, rows: Array) -> GivenSets:
        """The sets of these rows, over (set, example). A normal names its row by its quantile."""
        outright = copy.copy(self)
        outright.replaces = True
        return GivenSets(outright, ndtri((rows[..., None] + 0.5) / self.node_count))

    @cached_property
    def _kinds(self) -> Array:
        """For each row, a number that it shares with the rows of the same inputs."""
        return np.unique(self.nodes.inputs, axis=0, return_inverse=True)[1]


@compiled_methods
class RowSource(NamedTuple):
    """A `Source`. Without replacement, it shuffles as far as it draws (Fisher and Yates)."""

    inputs: Array
    labels: Array
    given: Array  # a normal for each example, whose quantile chooses its row
    order: Array  # of the rows, with those drawn first. It is empty if rows are replaced
    swaps: Array  # the place that each drawn row came from
    drawn: Array  # one count

    def begin(self) -> None:
        """Undoing the last set's shuffle costs P, where starting afresh would cost N."""
        for place in range(self.drawn[0] - 1, -1, -1):
            other = self.swaps[place]
            self.order[place], self.order[other] = self.order[other], self.order[place]
        self.drawn[0] = 0

    def draw(self, streams: Array, count: int, out: Examples) -> None:
        for n in range(count):
            row = _next_row(self, streams)
            out.labels[0, n] = self.labels[row]
            for d in range(len(out.inputs)):
                out.inputs[d, n] = self.inputs[row, d]
        for n in range(count, padded(count)):
            out.labels[0, n] = 0.0
            for d in range(len(out.inputs)):
                out.inputs[d, n] = FAR


@inlined
def _next_row(source: RowSource, streams: Array) -> int:
    if len(source.given):
        quantile = math.erfc(-source.given[int(streams[0, 0, 0]), 0] / math.sqrt(2)) / 2
        streams[0, 0, 0] += 1
    else:
        quantile = uniform(streams[0])
    place, size = source.drawn[0], len(source.labels)
    chosen = min(place + int(quantile * (size - place)), size - 1)
    if not len(source.order):
        return chosen
    source.order[place], source.order[chosen] = source.order[chosen], source.order[place]
    source.swaps[place], source.drawn[0] = chosen, place + 1
    return source.order[place]


@kernel
def _list_rows(source: Any, streams: Array, rows: Array) -> None:
    for number in range(len(rows)):
        source.begin()
        for example in range(rows.shape[1]):
            rows[number, example] = _next_row(source, streams[number])


@kernel
def _count_rows(source: Any, streams: Array, size: int, counts: Array) -> None:
    for number in range(len(counts)):
        source.begin()
        for _ in range(size):
            counts[number, _next_row(source, streams[number])] += 1


@kernel
def _count_distinct(
    source: RowSource,
    streams: Array,
    size: int,
    most: int,
    kinds: Array,
    last_set: Array,
    counts: Array,
) -> None:
    for number in range(len(streams)):
        source.begin()
        for _ in range(size):
            kind = kinds[_next_row(source, streams[number])]
            counts[number] += last_set[kind] != number
            last_set[kind] = number
            if counts[number] == most:
                break
