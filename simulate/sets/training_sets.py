"""Numbered training sets. Set i of size P is the first P examples of stream i."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulate.numerics.streams import streams
from simulate.sets.population import DrawablePopulation, Examples, Source, room_for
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

    def draw(self, number: int, size: int) -> tuple[Array, Array]:
        """One whole set: its inputs, of shape (P, p), and its labels, of shape (P,)."""
        (own,) = self._replace(numbers=range(number, number + 1)).streams()
        return _drawn(self.population.source(), own, size, self.population.inputs)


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

    def examples(self) -> Iterator[tuple[Array, Array]]:
        """Each set in turn, as `TrainingSets.draw` gives it."""
        source = self.source(signal=True)
        size = self.normals.shape[1]
        return (_drawn(source, own, size, self.population.inputs) for own in self.streams())


def _drawn(source: Source, own_streams: Array, size: int, inputs: int) -> tuple[Array, Array]:
    out = room_for(size, inputs=inputs)
    _draw(source, own_streams, size, out)
    return out.inputs[:, :size].T, out.labels[0, :size]


@kernel
def _draw(source: Source, own_streams: Array, count: int, out: Examples) -> None:
    source.begin()
    source.draw(own_streams, count, out)
