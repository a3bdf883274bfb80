"""Rough models of time and memory. Every such guess is made here.

They cut a sweep into blocks, refuse one that cannot fit, and say which pilots and theories are
affordable. They are formulas and not measurements, so that no result depends on the machine's
speed. Each is right to a factor of a few on one core.
"""

import math
from abc import ABC, abstractmethod

from simulate.mcmc.run import DRAWS
from simulate.mcmc.tempering import MAX_RUNGS
from simulate.numerics.lanes import padded
from simulate.spec.experiment import Scenario, Spec
from simulate.spec.sampler import SamplerSettings
from simulate.spec.student import Student
from simulate.spec.sweep import Point
from simulate.tasks.task import Task
from theory.students.endless import MOST_NODES, USUAL_NODES
from theory.students.linear_model import LinearModel

CALL_SECONDS = 3e-5  # from Python into a kernel and back, with its bookkeeping
ROW_BYTES = 600  # of one sample, in the tables that a run and its summary hold at once
PILOT_ROWS = 30  # as many samples as hold the bytes of one point's pilot
_LISTING_SECONDS = 3e-8  # to put one row of a table in a set's training or test rows
_USUAL_NODES = 8192  # of the cavity theory's quadrature, where the inputs have no nodes of theirs
_MOST_PRODUCTS = 10**7  # of a theory at one point. With more, a search or a map takes minutes


class Costs(ABC):
    """What it costs to train one kind of student. A `Model` names its own.

    Attributes:
        most_measured: The largest P that a search by simulation will try.
    """

    most_measured = 10**6

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.student = scenario, scenario.student

    def drawing_seconds(self, size: int, rows_listed: int) -> float:
        """To draw one set and sum its products, with any rows that its `Task` lists."""
        units = self.student.units
        of_an_example = 1e-9 * (5 + 3 * self.student.inputs + units + units**2 / 50)
        if not rows_listed:
            return of_an_example * size
        return of_an_example * rows_listed + _LISTING_SECONDS * (2000 + rows_listed)

    def solving_seconds(self, size: int) -> float:
        """To factorise one set's k × k statistic."""
        units = self.student.units
        return 1e-6 + 2e-8 * units**2 + 3e-10 * units**3

    @property
    def splitting_seconds(self) -> float:
        """For a typical repeat of `splitting`. Only its pilot can tell the real cost."""
        return 2e-3 * (1 + self.student.units / 10)

    def theory_seconds(self, experiment: Spec) -> float:
        """For the theories at every point, with the moments that they need."""
        return 0.02 * len(experiment.grid)

    def sgd_seconds(self, temperature: float) -> float:
        """For one example of SGD, with its thermal noise."""
        student = self.student
        noise = student.parameters if temperature else 0
        return 1e-9 * (15 + student.units * (1 + student.inputs / 8) + 2 * noise)

    @property
    def sgd_floats(self) -> int:
        """In one example, as SGD holds it."""
        raise NotImplementedError

    def gradient_seconds(self, examples: int) -> float:
        """To evaluate the energy and its gradient once."""
        raise NotImplementedError

    def sampling_effort(self, settings: SamplerSettings) -> float:
        """How many gradients a sampler needs, for each that it would on a standard normal."""
        raise NotImplementedError

    @abstractmethod
    def pilot_seconds(self, task: Task, point: Point) -> float:
        """For one of a pilot's sets."""

    @abstractmethod
    def working_floats(self, experiment: Spec, sizes: set[int]) -> dict[str, int]:
        """What one thread needs for sets of these sizes, by the key that would lower it."""


class FixedCosts(Costs):
    """A set is reduced to a k × k statistic once, so nothing after that depends on P."""

    @property
    def sgd_floats(self) -> int:
        return 1 + padded(self.student.units)

    def gradient_seconds(self, examples: int) -> float:
        return 1e-9 * (50 + 4 * self.student.units + self.student.units**2 / 10)

    def theory_seconds(self, experiment: Spec) -> float:
        """The cavity theory passes some twenty times over the nodes, and over each fold's rows."""
        data, units = experiment.data, self.student.units
        nodes = (
            len(data.table.frame) * (2 + 4 * bool(self.student.layout)) / 4
            if data
            else _USUAL_NODES
        )
        of_a_point = 0.01 + 5e-10 * nodes * units**2
        in_time = experiment.dynamics and experiment.draws_sets and _is_quick_in_time(units)
        return of_a_point * (len(experiment.grid) + 4) * (40 if in_time else 1)

    def sampling_effort(self, settings: SamplerSettings) -> float:
        return 1 if settings.precondition else 20

    def pilot_seconds(self, task: Task, point: Point) -> float:
        needs_svd = point.temperature == 0 and point.examples < self.student.units
        solving = self.solving_seconds(point.examples) * (4 if needs_svd else 1)
        return solving + self.drawing_seconds(point.examples, task.rows_listed)

    def working_floats(self, experiment: Spec, sizes: set[int]) -> dict[str, int]:
        held = len(sizes) + (2 * len(experiment.grid) if experiment.sweep.criteria else 0)
        return {"student.units": (held + 20) * self.student.units**2}


class AdaptiveCosts(Costs):
    """Every gradient passes over all of a set's examples."""

    @property
    def sgd_floats(self) -> int:
        return 1 + padded(self.student.inputs)

    def gradient_seconds(self, examples: int) -> float:
        return 1e-9 * (400 + examples * self.student.units)

    def sampling_effort(self, settings: SamplerSettings) -> float:
        return 100 if settings.tempering else 10

    def pilot_seconds(self, task: Task, point: Point) -> float:
        """A twentieth of the truth for a linearised set, since a real one costs so much more."""
        count = self.student.parameters
        return (1e-4 + 1e-9 * point.examples * count * (20 + count / 10) + 1e-9 * count**3) / 20

    def working_floats(self, experiment: Spec, sizes: set[int]) -> dict[str, int]:
        student = self.student
        replicas = experiment.sampler.chains * (MAX_RUNGS if experiment.sampler.tempering else 1)
        per_example = 2 * student.units + 3 * student.inputs + 8
        rows = len(experiment.data.table.frame) if experiment.data else experiment.scenario.nodes
        return {
            "sampler.chains": replicas * student.parameters * (12 * student.parameters + 4 * DRAWS),
            "sweep.examples": per_example * max(sizes, default=0),
            "student.units": per_example * rows,
        }


class EndlessCosts(Costs):
    """A set needs its P × P kernel matrix, and that between its examples and its test inputs."""

    most_measured = 4096

    def drawing_seconds(self, size: int, rows_listed: int) -> float:
        return 2e-4 + 1e-8 * (size + self._tests) * (3 + self.student.inputs)

    def solving_seconds(self, size: int) -> float:
        """As if this size were alone. Those of one set share the work of the largest."""
        of_an_entry = 1e-9 * (4 + self.student.inputs / 8) + 2e-11 * size
        return (1e-4 + size * (size + self._tests) * of_an_entry) * (3 if self._averages else 1)

    @property
    def splitting_seconds(self) -> float:
        return 0.1

    def theory_seconds(self, experiment: Spec) -> float:
        nodes = min(max(self._tests, USUAL_NODES), MOST_NODES)
        return 1.5e-10 * nodes**3 * (len(experiment.grid) / 2 + 1)

    def pilot_seconds(self, task: Task, point: Point) -> float:
        return self.drawing_seconds(point.examples, 0) + self.solving_seconds(point.examples)

    def working_floats(self, experiment: Spec, sizes: set[int]) -> dict[str, int]:
        size = max(sizes, default=0)
        return {"sweep.examples": size * (size + 1024) * (3 if self._averages else 1)}

    @property
    def _tests(self) -> int:
        data = self.scenario.data
        return len(data.table.frame) if data else self.scenario.nodes

    @property
    def _averages(self) -> bool:
        """Whether errors are averaged over the targets of a process."""
        return bool(self.scenario.target and self.scenario.target.amplitude)


def model_bytes(student: Student, nodes: int) -> int:
    """What a model holds: a few k × k factors, and its nodes."""
    return 8 * (4096 + 8 * len(student.centres or ()) ** 2 + nodes * (student.inputs + 2))


def cavity_is_quick(basis: LinearModel, *, in_time: bool) -> bool:
    """Whether the cavity theory can be asked at many points, which each take k² products a node.

    In equilibrium it passes over all of a table's rows, but few of a distribution's nodes matter.
    """
    population = basis.population
    if in_time:
        return _is_quick_in_time(basis.dimension, population.node_count or _USUAL_NODES)
    nodes = population.size if population.size < math.inf else 250
    return nodes * basis.dimension**2 <= _MOST_PRODUCTS


def _is_quick_in_time(dimension: int, nodes: int = _USUAL_NODES) -> bool:
    return nodes / 4 * dimension**2 <= _MOST_PRODUCTS
