"""What a population needs, beyond its theory, for training sets to be drawn from it."""

from abc import abstractmethod
from typing import NamedTuple, Protocol

import numpy as np

from simulate.numerics.lanes import matrix
from simulate.tasks.energy import summed_energy
from theory.arrays import Array
from theory.basis import Basis
from theory.populations.energy import Energy
from theory.populations.nodes import NodePopulation
from theory.populations.population import Population

NOT_GIVEN = np.zeros((0, 0))


class Examples(NamedTuple):
    """Room for some examples, which lie along the rows of `lanes.matrix` arrays."""

    inputs: Array  # a row for each input
    labels: Array  # a row of labels, and one to work in
    scratch: Array  # for each example, a number for each input and one more


def room_for(count: int, *, inputs: int) -> Examples:
    """Room for `count` examples with this many inputs."""
    return Examples(matrix(inputs, count), matrix(2, count), np.empty((inputs + 1) * count))


class Source(Protocol):
    """What draws examples: a NamedTuple under `theory.compiling.jit.compiled_methods`."""

    def begin(self) -> None:
        """Forget what has been drawn, before a set's first example."""

    def draw(self, streams: Array, count: int, out: Examples) -> None:
        """Write a set's next `count` examples, using that set's streams.

        Up to the next whole lane, pad the inputs with `activations.FAR` and the labels with zeros.
        """


class DrawablePopulation(Population):
    """A population from which training sets can be drawn."""

    @property
    @abstractmethod
    def stream_names(self) -> tuple[str, ...]:
        """What each of a set's random streams is for. A seed's sets depend on these names."""

    @property
    @abstractmethod
    def normals_per_example(self) -> int:
        """How many standard normals an example can be made from. `splitting` moves those."""

    @abstractmethod
    def source(self, *, signal: bool = True, given: Array = NOT_GIVEN) -> Source:
        """What draws its examples.

        Args:
            signal: If false, labels hold only the noise. Only a population that knows a
                `perfect_student` is asked for that.
            given: Normals to make examples from, with a row for each. If there are any, nothing is
                drawn, and `streams[0, 0, 0]` is the next row, which `draw` must advance.
        """

    def distinct_inputs(self, source: Source, streams: Array, size: int, *, most: int) -> Array:
        """For each set, how many different inputs it has, counted up to `most`.

        The sets are the first `size` examples that `source` draws from `streams`, which it uses up.
        """
        return np.full(len(streams), min(size, most))


class DrawableNodes(NodePopulation, DrawablePopulation):
    """One whose averages are sums over nodes. A subclass only has to say how to draw."""

    def mean_energy(self, basis: Basis, examples: float) -> Energy:
        inputs, labels, weights, _ = self.nodes
        return summed_energy(basis, inputs, labels, weights=examples * weights)
