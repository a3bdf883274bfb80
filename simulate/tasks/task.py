"""A task gives each training set, and the measure by which the error on it is tested."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simulate.tasks.population import DrawablePopulation
from simulate.tasks.training_sets import GivenSets, Sets, TrainingSets
from theory.arrays import Array


class ErrorWeights(NamedTuple):
    """The measured error is `eps` × ε - `energy` × E. Compiled kernels read this record."""

    eps: float = 1.0
    energy: float = 0.0
    held_out: bool = False  # whether it is on only some rows, and so has no known least value


class ErrorMeasure(NamedTuple):
    """How the error of some sets of one size is measured.

    Attributes:
        rows: For each set, the rows that its ε is the mean over. With none, that is the whole
            population. Sets with fewer rows than the others are filled up with empty ones.
        counts: How many of its `rows` each set really has.
    """

    weights: ErrorWeights = ErrorWeights()
    rows: GivenSets | None = None
    counts: Array | None = None


class Split(NamedTuple):
    """Sets whose first P examples are trained on, and the measure of the error at each such P."""

    trained: Sets
    measures: dict[int, ErrorMeasure]


class Task:
    """Train on independent examples of a population, and test on the whole of it.

    Attributes:
        population: What its examples are drawn from.
        most_examples: The largest P that leaves something to test on.
        rows_listed: How many of a table's rows are sorted into training and test, for each set.
    """

    most_examples = math.inf
    rows_listed = 0

    def __init__(self, population: DrawablePopulation) -> None:
        self.population = population

    def sets(self, seed: int, numbers: range) -> TrainingSets:
        """The sets with these numbers. `splits` says what each is trained and tested on."""
        return TrainingSets(self.population, seed, numbers)

    def normals_of_a_set(self, size: int) -> tuple[int, int]:
        """The shape of the standard normals that one set of this size can be made from."""
        return size, self.population.normals_per_example

    def splits(self, sets: Sets, sizes: Sequence[int]) -> Iterator[Split]:
        """These sets at these sizes. Sizes that share a `Split` need one pass over its examples."""
        yield Split(sets, dict.fromkeys(sizes, ErrorMeasure()))

    def split(self, sets: Sets, size: int) -> tuple[Sets, ErrorMeasure]:
        """What these sets are trained on at one size, and how their error is measured."""
        ((trained, measures),) = self.splits(sets, [size])
        return trained, measures[size]

    def examples(self, seed: int, number: int, size: int) -> tuple[Array, Array]:
        """One whole training set: its inputs, of shape (P, p), and its labels."""
        trained, _ = self.split(self.sets(seed, range(number, number + 1)), size)
        return next(trained.examples(size))
