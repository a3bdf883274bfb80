"""The interface through which SGD trains a student, one example at a time."""

from typing import NamedTuple, Protocol

from simulate.tasks.population import Examples
from theory.arrays import Array

TILE = 64  # examples that are drawn together, for one path


class Learner(Protocol):
    """A NamedTuple under `theory.compiling.jit.inlined_methods`, for one thread.

    It holds each path's parameters as a row of *states*, and each example as a row of `rows`, both
    laid out as suits it.
    """

    def write_rows(self, drawn: Examples, count: int, rows: Array, labels: Array) -> None:
        """Turn up to a TILE of examples into the first rows and labels."""

    def learn(
        self,
        before: Array,
        after: Array,
        path: int,
        rows: Array,
        row: int,
        label: float,
        rate: float,
    ) -> None:
        """after[path] -= rate × the slope of one example's error at before[path].

        The two arrays of states may be one.
        """


class SgdLayout(NamedTuple):
    """A learner, and what Python must know of its layout.

    Attributes:
        room: Where examples are to be drawn for it.
        signal: As `DrawablePopulation.source` takes it.
        row_length: Of an example.
        blank: A state, in which all that does not adapt has its value.
        slots: For each coordinate of a plain `Posterior`, its place in a state.
        prior_mean: As a state.
        prior_precision: Likewise, with zeros outside the slots.
    """

    learner: Learner
    room: Examples
    signal: bool
    row_length: int
    blank: Array
    slots: Array
    prior_mean: Array
    prior_precision: Array
