"""The interface between a student and the methods that train it."""

import enum
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from simulate.costs import Costs
from simulate.mcmc.chains import Draws
from simulate.mcmc.driver import ThermalAverages
from simulate.mcmc.potential import VIRIAL, Density
from simulate.models.learner import SgdLayout
from simulate.spec.experiment import Scenario
from simulate.spec.sampler import SamplerSettings
from simulate.spec.sweep import Point
from simulate.tasks.population import DrawablePopulation
from simulate.tasks.task import Task
from simulate.tasks.training_sets import GivenSets, TrainingSets
from theory.arrays import Array, in_pieces
from theory.curves import CURVES
from theory.curves.high_temperature import paper_curve
from theory.curves.node_error import NodeErrors, Training
from theory.curves.prediction import Curve
from theory.populations.nodes import NodePopulation
from theory.schedule import Schedule
from theory.students.fixed_basis import FixedBasis
from theory.students.linear_model import LinearModel
from theory.students.regression import Regression

# The columns that every model's potential observes: the measured error and E, each less a constant.
# A model's own columns start at WATCHED.
EPS, ENERGY, WATCHED = VIRIAL + 1, VIRIAL + 2, VIRIAL + 3

Findings = Mapping[str, Any]
Start = str | tuple[float, ...]  # as in `dynamics.start`


class Offers(enum.Flag):
    """What a model's batches can give, and so which methods can train it."""

    CLOSED_FORM = enum.auto()  # `Batch.closed_form` and `Batch.relaxation`, which are exact
    DENSITY = enum.auto()  # `Batch.posteriors`, `Batch.plain_posteriors` and `Model.sgd_layout`


class Posterior(Density):
    """The Gibbs density p(w) exp(-E/T) of each of some sets, in coordinates that suit a sampler.

    Attributes:
        eps_offset: For each set, what makes the observed error that of `ClosedForm.eps`.
        energy_offset: Likewise for E.
    """

    averaged = WATCHED - EPS
    eps_offset: Array
    energy_offset: Array

    @abstractmethod
    def parameters(self, draws: Draws) -> dict[str, Array]:
        """The adapted "weights", "centres" and "widths" of one set, over (chain, draw, ...)."""

    @abstractmethod
    def first_positions(self, start: Start, streams: Array, count: int) -> Array:
        """Where `count` paths start on each set, in plain coordinates, as `starts` gives them."""

    @abstractmethod
    def at_temperature(self, temperature: float) -> "Posterior":
        """The same sets, in the same coordinates."""

    @abstractmethod
    def mean_predictor_error(self, averages: ThermalAverages) -> Array:
        """`ClosedForm.eps_bayes` of each set."""

    def from_one_set(
        self, averages: ThermalAverages, stop: Array, *, criteria: bool
    ) -> dict[str, Any]:
        """The columns that only its chains can give of what one set shows, by name."""
        return {}

    def order_parameters(self, draws: Draws) -> dict[str, Array]:
        """The overlap and specialisation over (chain, draw), if units move towards a target's."""
        return {}


class ClosedForm(NamedTuple):
    """Thermal averages that need no sampling, with an entry for each set."""

    eps: Array  # the measured error. Unless it is held out, that is <ε> less `Model.eps_offset`
    eps_bayes: Array  # the same for the thermal mean of f
    energy: Array  # <E>
    excess_clean: Array  # <ε> - ε₀, had the labels been the best student's own outputs
    log_z: Array
    specific_heat: Array  # Var(E)/T²
    target_energy: Array  # E of a student that copies the target, or NaN if there is none
    eps_loo: Array  # these two are NaN unless the criteria were asked for
    eps_waic: Array

    def at(self, places: Array) -> "ClosedForm":
        """The entries of some of the sets."""
        return ClosedForm(*(column[places] for column in self))


class Moment(NamedTuple):
    """Averages over the paths on each set, at one time. They are as `ClosedForm` has them."""

    status: Array
    eps: Array
    energy: Array


@dataclass(kw_only=True)
class Batch:
    """Consecutive sets at one point of the sweep, ready for a method.

    Only a model whose densities are Gaussian has exact averages, and a pilot's has no densities.

    Attributes:
        status: For each set. One that is not OK has nothing to average over.
        infinite: Whether ε_g is known to be infinite if the set is IMPROPER: for all, or for each.
    """

    point: Point
    sets: range
    status: Array
    infinite: Array | bool = False

    def posteriors(self, settings: SamplerSettings) -> Iterator[tuple[Array, Posterior]]:
        """The sets that are OK, some at a time: their places in `sets`, and their densities."""
        raise NotImplementedError

    def plain_posteriors(self, temperature: float, most: int) -> Iterator[tuple[Array, Posterior]]:
        """Likewise for every set, at `most` so many at a time, on the parameters themselves.

        These may have no equilibrium.
        """
        raise NotImplementedError

    def relaxation(
        self, start: Start, times: Sequence[float], schedule: Schedule
    ) -> Iterator[Moment]:
        """The exact averages at each time."""
        raise NotImplementedError

    def closed_form(self) -> ClosedForm:
        """The exact thermal averages."""
        raise NotImplementedError

    def test_errors(self) -> dict[str, Array]:
        """The standard errors of its columns, by name, if each set has test inputs of its own."""
        return {}

    def independent_draws(self, streams: Array, count: int) -> tuple[Array, Array, Array]:
        """Weights from the first set's density, with their ε and E as `ClosedForm` has them."""
        raise NotImplementedError


class Model(ABC):
    """A student and its prior, facing a population.

    A model is sent to workers whose CPUs may differ from the caller's, so it must keep no array
    that is padded to lanes.

    Args:
        findings: Those of an earlier model of this scenario, in place of any search.

    Attributes:
        offers: What its batches can give. A method that `needs` more is refused.
        usual_methods: The default of `sweep.methods`.
        usual_methods_on_tables: The same, with [data].
        usual_methods_in_time: The default of `dynamics.methods`.
        costs: What tells its time and memory, before any model is made.
        why_not_offered: What is said of a method that needs more.
        regression: The student as `theory` has it, if only its weights adapt.
        basis: The same, if it has finitely many units.
        eps_0: The least ε of any student, or NaN if that is not certain.
        realizable: Whether some student copies the target exactly.
        eps_0_is_bound: Whether `eps_0` is only the least that a search found.
        eps_offset: A constant that measurements of ε leave out, to keep the digits of the rest.
        free_parameters: The q of eq. 18, in which duplicates of a fixed unit count once.
        warning: What a user should know before trusting the results, if anything.
        task: Its only one, if it was made for one fold of a table.
        label_origin: What that fold takes from every label, which is the mean of those it knows.
    """

    offers: ClassVar[Offers]
    usual_methods: ClassVar[tuple[str, ...]]
    usual_methods_on_tables: ClassVar[tuple[str, ...]]
    usual_methods_in_time: ClassVar[tuple[str, ...]]
    costs: ClassVar[type[Costs]]
    why_not_offered: ClassVar[str] = "needs a fixed basis"
    regression: Regression | None = None
    basis: FixedBasis | None = None
    eps_0: float
    realizable: bool
    eps_0_is_bound = False
    eps_offset = 0.0
    free_parameters: float
    warning = why_not_linear = ""
    task: Task | None = None
    label_origin = 0.0

    def __init__(
        self, scenario: Scenario, population: DrawablePopulation, findings: Findings | None = None
    ) -> None:
        self.scenario = scenario
        self.population = population

    @property
    def linear(self) -> LinearModel | None:
        """It as a model that is linear in finitely many weights, or else `why_not_linear`."""
        return self.basis

    @property
    def described(self) -> Regression | None:
        """What its `curves` are of, if there are more than eq. 18."""
        return self.regression or self.linear

    @property
    def curves(self) -> Mapping[str, Curve]:
        """By name, the theories of equilibrium that apply to what is `described`."""
        if not (linear := self.linear):
            return {
                "high_t": lambda _, *point: paper_curve(self.eps_0, self.free_parameters, *point)
            }
        names = (
            name for name in CURVES if self.basis or name == "high_t" or not linear.objection(name)
        )
        return {name: CURVES[name] for name in names}

    @property
    def eps_0_se(self) -> float:
        """The standard error of an ε₀ that comes from nodes, and otherwise NaN."""
        return math.nan

    def node_errors(self, training: Training) -> NodeErrors:
        """What the error of nodes that all sets share adds to that of students so trained."""
        return NodeErrors()

    @abstractmethod
    def on_sets(
        self, task: Task, sets: TrainingSets, grid: list[Point], stop: Array, *, criteria: bool
    ) -> Iterator[Batch]:
        """Every set at every point, with E summed over its examples, and `criteria` if asked."""

    def on_average(self, repeats: range, grid: list[Point]) -> Iterator[Batch]:
        """Every point with E = P ε(w), the mean over sets, once for each repeat."""
        raise NotImplementedError

    @abstractmethod
    def on_given_sets(
        self, task: Task, sets: GivenSets, points: Sequence[Point], stop: Array, *, criteria: bool
    ) -> Iterator[Batch]:
        """For a pilot: some sets at a time, at points of their size, each with a `closed_form`."""

    def pilot_seconds(self, task: Task, point: Point) -> float:
        """Roughly what one such set costs, or inf if it would say little of the real averages."""
        return self.costs(self.scenario).pilot_seconds(task, point)

    @abstractmethod
    def linearised(self, inputs: Array, labels: Array) -> Array:
        """For each example, the best student's slope in each parameter, and then its residual."""

    def sgd_layout(self) -> SgdLayout:
        """The student as SGD trains it, for one thread."""
        raise NotImplementedError

    def linearised_table(self) -> Iterator[Array]:
        """`linearised` on the rows of a table, a few at a time."""
        table = self.population
        assert isinstance(table, NodePopulation)
        return (
            self.linearised(*rows) for rows in in_pieces(table.nodes.inputs, table.nodes.labels)
        )

    @cached_property
    def moments(self) -> Array:
        """E[ψψ'] of those slopes. Without a table, the Hessian of `linear` stands for it."""
        if self.linear and self.population.size == math.inf:
            return self.linear.factor.T @ self.linear.factor
        products = sum(rows[:, :-1].T @ rows[:, :-1] for rows in self.linearised_table())
        return np.divide(products, self.population.size)

    def findings(self) -> dict[str, Any]:
        """What a run folder keeps of the model, as JSON: ε₀, and whatever took a search."""
        return {"eps_0": None if math.isnan(self.eps_0) else self.eps_0}
