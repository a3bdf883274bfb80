"""The interface that every way of getting thermal averages has, in equilibrium or in time."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from simulate.common.status import Status
from simulate.methods.columns import inapplicable_columns
from simulate.models.model import Batch, ClosedForm, Moment, Offers
from simulate.models.problem import Problem
from simulate.rare.repeats import Plan
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
from simulate.tasks.ensembles import Ensemble
from simulate.tasks.task import Task
from theory.arrays import Array

SHARED_COLUMNS = ("eps_g", "eps_g_se", "excess", "eps_t", "eps_t_se")
ONE_SET_COLUMNS = ("specific_heat", "eps_t_target", "eps_loo", "eps_waic")
_ADVICE = {
    Status.DIVERGED: "lower sampler.step_size, or use mala or hmc",
    Status.ILL_CONDITIONED: "raise T, lower prior.weights, or use fewer or narrower units",
    Status.IMPROPER: "give prior.weights a finite value, or use P ≥ k and no duplicate units",
}

Columns = dict[str, Literal["mean", "min", "max", "sum"] | None]


class Request(NamedTuple):
    """A batch to measure.

    Attributes:
        stop: A flag. InterruptedError should follow soon after `stop[0]` is set.
        times: At which to measure it. There are none in equilibrium.
        plan: What this point's pilot made for `splitting`, if it made any.
    """

    problem: Problem
    ensemble: Ensemble
    batch: Batch
    stop: Array
    times: tuple[float, ...] = ()
    plan: Plan | None = None

    @property
    def task(self) -> Task:
        """What its sets are trained and tested on."""
        return self.problem.task(self.ensemble)

    @property
    def eps_offset(self) -> float:
        """The constant that measured errors leave out."""
        return 0.0 if self.ensemble.holds_out else self.problem.model.eps_offset


class Rows:
    """A method's rows for one batch. What is not filled in stays NaN.

    Attributes:
        status: Over sets, or over (set, time) if the request has times. In equilibrium it starts as
            the batch's own. A path needs no equilibrium, so it starts as OK.
        columns: Arrays of that shape, by name.
        networks: Parameters drawn on the batch's first set, if the method has any to show.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self.columns: dict[str, Array] = {}
        self.networks: dict[str, Array] | None = None
        self.status = request.batch.status.copy()
        if request.times:
            self.status = np.full((len(self.status), len(request.times)), Status.OK)
        elif (infinite := (self.status == Status.IMPROPER) & request.batch.infinite).any():
            excess = math.nan if request.ensemble.holds_out else math.inf
            self.fill(infinite, eps_g=math.inf, excess=excess)

    def fill(self, places: Any, **values: Array | float) -> None:
        """Write columns at these places, which are any index of `status`."""
        for name, value in values.items():
            if name not in self.columns:
                self.columns[name] = np.full(self.status.shape, math.nan)
            self.columns[name][places] = value

    def fill_errors(self, places: Any, *, eps: Array, energy: Array, **others: Array) -> None:
        """Write `eps_g`, `excess` and `eps_t`, from averages as `ClosedForm` has them.

        Args:
            others: Further errors that leave out the same constant as `eps`, such as `eps_bayes`.
        """
        request = self._request
        eps_0 = math.nan if request.ensemble.holds_out else request.problem.model.eps_0
        self.fill(
            places,
            eps_g=request.eps_offset + eps,
            excess=eps + (request.eps_offset - eps_0),
            eps_t=energy / request.batch.point.examples,
            **{name: request.eps_offset + values for name, values in others.items()},
        )

    def fill_closed_form(self, places: Array, averages: ClosedForm) -> None:
        """Write every column that comes from exact averages in equilibrium."""
        self.fill_errors(
            places, eps=averages.eps, energy=averages.energy, eps_bayes=averages.eps_bayes
        )
        self.fill(places, excess_clean=averages.excess_clean)
        self.fill_one_set(places, averages)

    def fill_one_set(self, places: Array, averages: ClosedForm) -> None:
        """Write `log_z` and ONE_SET_COLUMNS, which are exact wherever there is a closed form."""
        self.fill(
            places,
            log_z=averages.log_z,
            specific_heat=averages.specific_heat,
            eps_t_target=averages.target_energy / self._request.batch.point.examples,
            eps_loo=averages.eps_loo,
            eps_waic=averages.eps_waic,
        )

    def fill_moment(self, places: Array, when: int, moment: Moment, **others: Any) -> None:
        """Write some sets at the time of index `when`. A flagged set gets no numbers."""
        self.status[places, when] = moment.status
        self.fill_errors((places, when), eps=moment.eps, energy=moment.energy)
        self.fill((places, when), **others)
        flagged = places[moment.status != Status.OK]
        self.fill((flagged, when), **dict.fromkeys(self.columns, math.nan))


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A way to fill rows: of the samples if it is in METHODS, and of the paths if in PATH_METHODS.

    Attributes:
        name: As in `sweep.methods` or `dynamics.methods`.
        rank: Of the methods that were run, the one of least rank leads the verdict and figures.
        marker: Its Matplotlib marker.
        columns: The floats that it writes beyond SHARED_COLUMNS. Each has the statistic over sets
            that the summary shows, or None if an `Observable` reads it or the summary omits it.
        needs: What a model must offer, to be trained by it.
        reaches_zero_temperature: Whether it has rows at T = 0.
        one_set_a_row: Whether row i is about the sweep's set i alone, as it is for `exact`.
        matches_exact: Whether its rows must be those of `exact`, within their own errors.
        draws_examples: Whether its paths differ by the examples that they draw, even in an ensemble
            that has no training sets.
        shorter_steps: The advice where the length of its steps biases it.
    """

    name: str
    rank: int
    marker: str
    columns: ClassVar[Columns] = {}
    needs: ClassVar[Offers] = Offers.DENSITY
    reaches_zero_temperature: ClassVar[bool] = False
    one_set_a_row: ClassVar[bool] = True
    matches_exact: ClassVar[bool] = False
    draws_examples: ClassVar[bool] = False
    shorter_steps: ClassVar[str] = ""

    def applies(self, ensemble: Ensemble, point: Point) -> bool:
        """Whether it has rows in this ensemble at this point."""
        return point.temperature > 0 or self.reaches_zero_temperature

    def columns_for(self, experiment: Spec) -> set[str]:
        """Those that it can fill for this experiment."""
        return {*SHARED_COLUMNS, *self.columns} - inapplicable_columns(experiment)

    @abstractmethod
    def measure(self, request: Request) -> Rows:
        """The rows of each set of the batch, which must not depend on the other sets in it."""

    @abstractmethod
    def seconds(self, experiment: Spec, point: Point) -> float:
        """Roughly how long one set takes, to cut a sweep into blocks by."""

    def steps(self, experiment: Spec, point: Point) -> float:
        """Roughly how many steps one path takes to the last time."""
        return 0.0

    def is_random(self, experiment: Spec, point: Point) -> bool:
        """Whether two paths on one set differ."""
        return point.temperature > 0 or experiment.in_time.start == "prior"

    def paths_per_set(self, experiment: Spec, point: Point) -> int:
        """`sampler.chains`, or one where nothing is random."""
        return experiment.sampler.chains if self.is_random(experiment, point) else 1

    def floats(self, experiment: Spec, point: Point) -> int:
        """How many it holds of one training set, beyond what the model does."""
        return 0

    def resolution(self, problem: Problem) -> float:
        """The least ε_g that it can show, where its rows are not flagged under that."""
        return 0.0

    def own_freedom(self, experiment: Spec) -> float:
        """The degrees of freedom in one row's own error."""
        return math.inf

    def advice(self, status: Status, experiment: Spec) -> str:
        """What to change, where its rows have this status."""
        if status == Status.ILL_CONDITIONED and experiment.student.endless:
            return "raise T, lower prior.weights, or use a narrower or rougher kernel"
        return _ADVICE.get(status, "")
