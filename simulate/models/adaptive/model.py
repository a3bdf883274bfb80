"""A student whose centres or widths adapt too."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulate.common.status import Status
from simulate.costs import AdaptiveCosts
from simulate.models.adaptive.learner import adaptive_layout
from simulate.models.adaptive.linearised import LinearisedBatch
from simulate.models.adaptive.posterior import PARTS, AdaptivePosterior, Objective
from simulate.models.learner import SgdLayout
from simulate.models.model import Batch, Findings, Model, Offers, Posterior
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Scenario
from simulate.spec.sampler import SamplerSettings
from simulate.spec.sweep import Point
from simulate.tasks.energy import summed_energy
from simulate.tasks.population import DrawablePopulation
from simulate.tasks.table import TableExamples
from simulate.tasks.task import ErrorWeights, Task
from simulate.tasks.training_sets import GivenSets, TrainingSets
from theory.arrays import Array, in_pieces
from theory.curves.node_error import NodeErrors, Training, node_errors
from theory.networks import Network
from theory.no_answer import NoAnswer
from theory.populations.population import ROUNDING
from theory.students.fixed_basis import FixedBasis
from theory.students.optimum import Fit, held_fixed, search
from theory.students.tangent import WIDE, Priors, TangentModel, slopes

_MAX_ROUNDING = 1e-3  # in U, which is about 1 per parameter
_LINEARISED_FLOATS = 2**18  # in the sets that are solved together
_SEARCH_EFFORT = 3e5  # starts × rows × units


class AdaptiveModel(Model):
    """It is trained on the raw examples. It also takes a student with a fixed basis."""

    offers = Offers.DENSITY
    usual_methods = usual_methods_on_tables = ("hmc",)
    usual_methods_in_time = ("langevin",)
    costs = AdaptiveCosts
    free_parameters: int

    def __init__(
        self, scenario: Scenario, population: DrawablePopulation, findings: Findings | None = None
    ) -> None:
        super().__init__(scenario, population)
        student = scenario.student
        self._units = student.basis
        if findings:
            eps_0 = math.nan if findings["eps_0"] is None else findings["eps_0"]
            best = Network(**findings["best_fit"], scales=student.scales)
            self.fit = Fit(best, eps_0, findings["realizable"])
        else:
            starts = min(max(16 * student.units, 32), 128)
            if outputs := population.node_count * student.units:  # at each step of a descent
                starts = min(starts, max(int(_SEARCH_EFFORT / outputs), 4))
            self.fit = search(self._units, population, student.adapt, starts)
        self.eps_0, self.eps_0_is_bound = self.fit.eps_0, not self.fit.realizable
        self.realizable = self.fit.realizable
        self.free_parameters = student.parameters
        self.priors = Priors(
            weights=scenario.prior.weights,
            centres=scenario.prior.centres if "centres" in student.adapt else None,
            log_widths=scenario.prior.log_widths if "widths" in student.adapt else None,
            centres_mean=np.array(scenario.prior.centres_mean or 0.0),
            widths=np.array(student.widths),
        )

    @functools.cached_property
    def linear(self) -> TangentModel | None:
        try:
            with one_blas_thread():
                return TangentModel(self.fit, self.population, self.priors)
        except NoAnswer as reason:
            self.why_not_linear = str(reason)
            return None

    @property
    def eps_0_se(self) -> float:
        if self.population.repeats == 1:
            return math.nan
        return 0.0 if self.fit.realizable else self._held_fixed.eps_0_se

    def node_errors(self, training: Training) -> NodeErrors:
        """Roughly: those of its best units held fixed, with an excess that is q/k times theirs."""
        if self.population.repeats == 1 or not (repeats := self._held_fixed.repeats):
            return NodeErrors()
        fixed = node_errors(self._held_fixed, training._replace(start="zero"))
        if not 0 < fixed.eps_g < math.inf:
            return fixed
        others = self.free_parameters / self._units.units - 1
        more = others * math.hypot(fixed.excess, repeats.overfit)
        growth = math.hypot(fixed.eps_g, more) / fixed.eps_g
        scaled = NodeErrors(*(growth * error for error in fixed))
        return scaled._replace(excess=math.hypot(fixed.excess, more))

    @functools.cached_property
    def _held_fixed(self) -> FixedBasis:
        with one_blas_thread():
            return held_fixed(self.fit.network, self.population, self.scenario.prior.weights)

    def findings(self) -> dict[str, Any]:
        network = {part: getattr(self.fit.network, part).tolist() for part in PARTS}
        return super().findings() | {"best_fit": network, "realizable": self.fit.realizable}

    def on_sets(
        self, task: Task, sets: TrainingSets, grid: list[Point], stop: Array, *, criteria: bool
    ) -> Iterator[Batch]:
        def objective_of(size: int, number: int) -> Objective:
            trained, (weights, tested, counts) = task.split(
                sets._replace(numbers=range(number, number + 1)), size
            )
            inputs, labels = next(trained.examples(size))
            measured = self.population
            if tested is not None and counts is not None:
                rows = next(tested.examples(counts[0]))
                measured = TableExamples(*map(np.ascontiguousarray, rows))

            def error_of(network: Network) -> float:
                own = np.sum((network(inputs) - labels) ** 2) / 2 if weights.energy else 0.0
                return weights.eps * measured.error(network) - weights.energy * own

            energy = summed_energy(self._units, inputs, labels)
            of_target = math.nan
            if self.realizable:
                misses = (self.fit.network(some) - own for some, own in in_pieces(inputs, labels))
                of_target = sum(each @ each for each in misses) / (2 * size)
            return Objective(energy, measured, weights, error_of, of_target)

        return self._batches(sets.numbers, grid, objective_of)

    def on_average(self, repeats: range, grid: list[Point]) -> Iterator[Batch]:
        def objective_of(size: int, _: int) -> Objective:
            energy = self.population.mean_energy(self._units, size)
            of_target = 0.0 if self.realizable else math.nan
            return Objective(
                energy, self.population, ErrorWeights(), self.population.error, of_target
            )

        return self._batches(repeats, grid, objective_of)

    def on_given_sets(
        self, task: Task, sets: GivenSets, points: Sequence[Point], stop: Array, *, criteria: bool
    ) -> Iterator[Batch]:
        size = points[0].examples
        # Test rows of a set's own have another best fit. Such a task gets no pilot.
        trained, measure = task.split(sets, size)
        examples = trained.examples(size)
        together = max(
            _LINEARISED_FLOATS // (self.free_parameters * (self.free_parameters + size)), 1
        )
        for first in range(0, len(sets.normals), together):
            if stop[0]:
                raise InterruptedError("the sets were not finished")
            inputs, labels = zip(*itertools.islice(examples, together), strict=True)
            rows = self.linearised(np.vstack(inputs), np.hstack(labels))
            rows = rows.reshape(len(labels), size, -1)
            for point in points:
                yield LinearisedBatch(
                    point=point,
                    sets=range(first, first + len(rows)),
                    status=np.full(len(rows), Status.OK),
                    products=rows.mT @ rows,
                    moments=self.moments,
                    floor=self.eps_0,
                    error_weights=measure.weights,
                )

    def pilot_seconds(self, task: Task, point: Point) -> float:
        if task.rows_listed or not (point.temperature and self.linear):
            return math.inf
        is_linear = self.linear.spread(*point) <= WIDE
        return super().pilot_seconds(task, point) if is_linear else math.inf

    def linearised(self, inputs: Array, labels: Array) -> Array:
        best = self.fit.network
        return np.column_stack([slopes(best, self.priors, inputs), labels - best(inputs)])

    def sgd_layout(self) -> SgdLayout:
        return adaptive_layout(self.scenario)

    def _batches(
        self, sets: range, grid: list[Point], objective_of: Callable[[int, int], Objective]
    ) -> Iterator[Batch]:
        # The closed-form ε is a difference of terms as large as the target's power and the prior's.
        largest = self.population.power + self.scenario.prior.weights**2
        for point in grid:
            blurred = ROUNDING * largest * point.examples > _MAX_ROUNDING * point.temperature
            status = Status.ILL_CONDITIONED if blurred else Status.OK
            yield AdaptiveBatch(
                point=point,
                sets=sets,
                status=np.full(len(sets), status),
                model=self,
                objective_of=functools.partial(objective_of, point.examples),
            )


@dataclass(kw_only=True)
class AdaptiveBatch(Batch):
    """Sets that are drawn one at a time, as they are sampled, so that only one is in memory."""

    model: AdaptiveModel
    objective_of: Callable[[int], Objective]  # a set's number

    def posteriors(self, settings: SamplerSettings) -> Iterator[tuple[Array, Posterior]]:
        sound, dispersed = np.flatnonzero(self.status == Status.OK), settings.start == "dispersed"
        return self._each(sound, self.point, collapsed=settings.precondition, dispersed=dispersed)

    def plain_posteriors(self, temperature: float, most: int) -> Iterator[tuple[Array, Posterior]]:
        point = self.point._replace(temperature=temperature)
        return self._each(np.arange(len(self.sets)), point, collapsed=False, dispersed=False)

    def _each(
        self, places: Array, point: Point, *, collapsed: bool, dispersed: bool
    ) -> Iterator[tuple[Array, Posterior]]:
        model = self.model
        for place in places:
            posterior = AdaptivePosterior(
                model.scenario,
                model.population,
                self.objective_of(self.sets[place]),
                point=point,
                collapsed=collapsed,
                best=model.fit.network,
                dispersed=dispersed,
            )
            yield np.array([place]), posterior
