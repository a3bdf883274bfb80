"""Ensembles: how the energy that a student trains on is made."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

from simulate.experiment import Data, Experiment, Point
from simulate.models.model import Batch, Model
from simulate.models.problem import Problem
from simulate.sets.population import DrawablePopulation
from simulate.sets.selection import Selection, select
from simulate.sets.splits import GroupedTable, OrderedTable
from simulate.sets.table import HeldOutExamples, TableExamples
from simulate.sets.training_sets import TrainingSets
from theory.arrays import Array


class Ensemble(ABC):
    """A distribution of training energies, and the examples that errors are measured on.

    Attributes:
        name: As in `sweep.ensembles`.
        label: As in a sentence: "the ... ensemble".
        draws_sets: Whether its rows differ by their training sets, and not only by their chains.
        holds_out: Whether errors are measured on the rest of a table, and not on the whole
            population. They then have no ε₀, and no excess over it.
    """

    name: str
    label: str
    draws_sets: bool
    holds_out = False

    def grid(self, experiment: Experiment) -> list[Point]:
        """The points of the sweep at which it has rows."""
        return experiment.grid

    def population(self, model: Model) -> DrawablePopulation:
        """What its sets are drawn from."""
        return model.population

    def most_examples(self, data: Data | None) -> float:
        """The largest P at which it can have rows."""
        return math.inf

    @abstractmethod
    def batches(self, problem: Problem, sets: range, stop: Array) -> Iterator[Batch]:
        """The sets with these numbers, at every point of its grid."""


class Quenched(Ensemble):
    """E is summed over P examples, drawn independently from the population."""

    name = label = "quenched"
    draws_sets = True

    def grid(self, experiment: Experiment) -> list[Point]:
        most = min(experiment.sweep.simulate_up_to or math.inf, self.most_examples(experiment.data))
        return [point for point in experiment.grid if point.examples <= most]

    def batches(self, problem: Problem, sets: range, stop: Array) -> Iterator[Batch]:
        experiment, model = problem
        drawn = TrainingSets(self.population(model), experiment.seed, sets)
        if grid := self.grid(experiment):
            yield from model.on_sets(drawn, grid, stop, criteria=bool(experiment.sweep.criteria))


class HeldOut(Quenched):
    """E is summed over P different rows of a table, and errors are measured on the other N - P.

    With groups, they are measured on the groups that the set has no row of.
    """

    name, label = "held_out", "held-out"
    holds_out = True

    def population(self, model: Model) -> DrawablePopulation:
        student, table = model.scenario.student, self.table(model.scenario.data)
        return table.flattered_by(student.optimism) if student.tune and student.optimism else table

    def most_examples(self, data: Data | None) -> float:
        return self.table(data).most_examples

    def table(self, data: Data | None) -> TableExamples:
        """What its sets are drawn from."""
        assert data
        return _held_out(select(data))


class Forward(HeldOut):
    """E is summed over P consecutive rows of a series, and errors are measured on later ones."""

    name = label = "forward"

    def table(self, data: Data | None) -> OrderedTable:
        assert data
        return _ordered(select(data))


@functools.lru_cache(maxsize=2)
def _held_out(rows: Selection) -> TableExamples:
    if rows.groups is None:
        return HeldOutExamples(rows.inputs, rows.labels)
    return GroupedTable(rows.inputs, rows.labels, rows.groups)


@functools.lru_cache(maxsize=2)
def _ordered(rows: Selection) -> OrderedTable:
    assert rows.times is not None
    return OrderedTable(rows.inputs, rows.labels, rows.times)


class HighTemperature(Ensemble):
    """E is its own mean, P ε(w), as in the paper's section 4. A set's number names a repeat."""

    name, label = "high_t", "high-T"
    draws_sets = False

    def batches(self, problem: Problem, sets: range, stop: Array) -> Iterator[Batch]:
        return problem.model.on_average(sets, problem.experiment.grid)


FORWARD = Forward()
# In the order in which they are compared with eq. 18.
ENSEMBLES: dict[str, Ensemble] = {
    each.name: each for each in (Quenched(), HighTemperature(), HeldOut(), FORWARD)
}
