"""Ensembles: how the energy that a student trains on is made."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from simulate.models.model import Batch
from simulate.models.problem import Problem
from simulate.sets.training_sets import TrainingSets
from theory.networks import Array


class Ensemble(ABC):
    """A distribution of training energies. Errors are measured on the whole population.

    Attributes:
        name: As in `sweep.ensembles`.
        label: As in a sentence: "the ... ensemble".
        draws_sets: Whether its rows differ by their training sets, and not only by their chains.
    """

    name: str
    label: str
    draws_sets: bool

    @abstractmethod
    def batches(self, problem: Problem, sets: range, stop: Array) -> Iterator[Batch]:
        """The sets with these numbers, at every point of the experiment's grid."""


class Quenched(Ensemble):
    """E is summed over P examples, drawn independently from the population."""

    name = label = "quenched"
    draws_sets = True

    def batches(self, problem: Problem, sets: range, stop: Array) -> Iterator[Batch]:
        experiment, model = problem
        drawn = TrainingSets(model.population, experiment.seed, sets)
        return model.on_sets(drawn, experiment.grid, stop)


class HighTemperature(Ensemble):
    """E is its own mean, P ε(w), as in the paper's section 4. A set's number names a repeat."""

    name, label = "high_t", "high-T"
    draws_sets = False

    def batches(self, problem: Problem, sets: range, stop: Array) -> Iterator[Batch]:
        return problem.model.on_average(sets, problem.experiment.grid)


# In the order in which they lead a report.
ENSEMBLES: dict[str, Ensemble] = {each.name: each for each in (Quenched(), HighTemperature())}
