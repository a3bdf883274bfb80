"""Numbered training sets. Set i of size P is the first P examples of stream i."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulate.numerics.streams import streams
from simulate.tasks.population import DrawablePopulation, Examples, Source, room_for
from theory.arrays import Array
from theory.compiling.jit import kernel


class TrainingSets(NamedTuple):
    """The sets with these numbers, of any size. Nothing is drawn until it is asked for."""

    population: DrawablePopulation
    seed: int
    numbers: range

    def streams(self) -> Array:
        """Each set's streams from their start, over (set, stream)."""
        names = self.population.stream_names
        made = streams((self.seed, name, number) for number in self.numbers for name in names)
        return made.reshape(len(self.numbers), len(names), *made.shape[1:])

    def source(self, *, signal: bool) -> Source:
        """What draws from those streams."""
        return self.population.source(signal=signal)

    def examples(self, size: int) -> Iterator[tuple[Array, Array]]:
        """Each set in turn: its inputs, of shape (P, p), and its labels, of shape (P,)."""
        return _each_drawn(self, size)


class GivenSets(NamedTuple):
    """Sets that are made from given standard normals, over (set, example, normal)."""

    population: DrawablePopulation
    normals: Array

    def streams(self) -> Array:
        """In place of its streams, each set has the number of its next example among all."""
        sets, size, _ = self.normals.shape
        return size * np.arange(sets, dtype=float).reshape(sets, 1, 1, 1)

    def source(self, *, signal: bool) -> Source:
        """What reads from there."""
        rows = np.ascontiguousarray(self.normals).reshape(-1, self.normals.shape[2])
        return self.population.source(signal=signal, given=rows)

    def examples(self, size: int) -> Iterator[tuple[Array, Array]]:
        """Each set in turn: its inputs, of shape (P, p), and its labels, of shape (P,)."""
        return _each_drawn(self, size)


Sets = TrainingSets | GivenSets


def _each_drawn(sets: Sets, size: int) -> Iterator[tuple[Array, Array]]:
    source = sets.source(signal=True)
    for own_streams in sets.streams():
        out = room_for(size, inputs=sets.population.inputs)
        _draw(source, own_streams, size, out)
        yield out.inputs[:, :size].T, out.labels[0, :size]


@kernel
def _draw(source: Source, own_streams: Array, count: int, out: Examples) -> None:
    source.begin()
    source.draw(own_streams, count, out)
