"""The dynamics `sgd`: on a training set, or in the high-T ensemble on fresh examples."""

import math
from typing import ClassVar

import numpy as np

from simulate.common.status import Status
from simulate.methods.dynamics.curvature import guess_at_largest_rate
from simulate.methods.dynamics.descent import DescentPaths, Supply, fresh_supply, supply_of_sets
from simulate.methods.dynamics.exact import TOO_LATE
from simulate.methods.dynamics.stepping import Group, Stepping
from simulate.methods.method import Columns, Request, Rows
from simulate.models.learner import SgdLayout
from simulate.models.problem import Problem, costs_of
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
from theory.arrays import Array
from theory.dynamics.stability import largest_rate, population_limit, surely_stable

NEAR_THE_LIMIT = 0.7  # a share of the largest rate, beyond which rare paths make much of the mean
_SAFE = 0.1  # likewise, for the default
_FEW_STEPS = 10
_FLOATS_TOGETHER = 2**20  # in the examples of the sets that are followed together


class StochasticGradient(Stepping):
    """A step lasts as long as its rate, so it follows Langevin's path as that falls.

    A row's `rate_limit` is the largest stable rate on its own examples. It is worked out for a
    fixed basis, unless the rate is surely not NEAR_THE_LIMIT.
    """

    columns: ClassVar[Columns] = Stepping.columns | {
        "rate": "mean",
        "highest_rate": None,
        "rate_limit": None,
    }
    reaches_zero_temperature = draws_examples = True

    def rate(self, experiment: Spec, point: Point) -> float:
        """The given one, or one digit of a safe share of the largest."""
        settings = experiment.in_time
        if settings.rate:
            return settings.rate
        on_sets = experiment.draws_sets
        hottest = _at_its_hottest(experiment, point)
        largest = guess_at_largest_rate(experiment, hottest, on_sets=on_sets)
        fastest = max(piece.rate for piece in settings.factors.pieces)
        return float(f"{_SAFE * largest / fastest:.1g}")

    def largest_rate(self, problem: Problem, point: Point) -> float:
        """On fresh examples, for a fixed basis."""
        experiment, model = problem
        assert model.basis
        batch = experiment.in_time.examples_per_step
        return population_limit(model.basis, batch, _pull(experiment, point))

    def follow(self, request: Request, group: Group, rows: Rows) -> None:
        experiment, model = request.problem
        settings, point = experiment.in_time, request.batch.point
        rate = self.rate(experiment, point)
        layout = model.sgd_layout()
        supply = _supply(request, group, layout)
        paths = DescentPaths(
            group.posterior,
            group.positions,
            group.streams(),
            schedule=settings.factors,
            stop=request.stop,
            layout=layout,
            supply=supply,
            rate=rate,
            batch=settings.examples_per_step,
            temperature_per_example=point.temperature / point.examples,
        )
        highest = [_highest_rate(experiment, rate, time) for time in request.times]
        limits = np.full(len(group.places), math.nan)
        if not experiment.student.adaptive:
            limits = self._limits(request, supply, max(highest), len(group.places))
        for when, time in enumerate(request.times):
            paths.advance_to(time)
            self.record(request, group, paths, rows, when, unstable=highest[when] >= limits)
            rows.fill((group.places, when), rate=rate * settings.factors.at(time).rate)
            rows.fill((group.places, when), rate_limit=limits, highest_rate=highest[when])

    def is_random(self, experiment: Spec, point: Point) -> bool:
        return True

    def steps(self, experiment: Spec, point: Point) -> float:
        """Each example of a batch counts."""
        settings = experiment.in_time
        counts = settings.factors.steps(self.rate(experiment, point), settings.times[-1])
        return float(sum(counts) * settings.examples_per_step)

    def step_seconds(self, experiment: Spec, point: Point) -> float:
        return costs_of(experiment).sgd_seconds(point.temperature)

    def floats(self, experiment: Spec, point: Point) -> int:
        return point.examples * costs_of(experiment).sgd_floats

    def together(self, request: Request) -> int:
        if not request.ensemble.draws_sets:
            return super().together(request)
        return max(
            _FLOATS_TOGETHER // self.floats(request.problem.experiment, request.batch.point), 1
        )

    def advice(self, status: Status, experiment: Spec) -> str:
        return "a path blew up: lower dynamics.rate" if status == Status.DIVERGED else TOO_LATE

    def _limits(self, request: Request, supply: Supply, rate: float, count: int) -> Array:
        """The `rate_limit` of each of a group's sets."""
        experiment, point = request.problem.experiment, request.batch.point
        batch, pull = experiment.in_time.examples_per_step, _pull(experiment, point)
        limits = np.full(count, math.nan)
        if not supply.size:  # no kernel exceeds 1, and so |ψ|² does not
            is_sure = rate < NEAR_THE_LIMIT * 2 / (1 + 2 * pull)
            return limits if is_sure else np.full(count, self.largest_rate(request.problem, point))
        features = supply.rows[..., : request.problem.model.scenario.student.units]
        weights = np.full(supply.size, 1 / supply.size)
        sure = surely_stable(features, weights, batch=batch, pull=pull)
        for place in np.flatnonzero(rate >= NEAR_THE_LIMIT * sure):
            limits[place] = largest_rate(features[place], weights, batch=batch, pull=pull)
        return limits


def _supply(request: Request, group: Group, layout: SgdLayout) -> Supply:
    task = request.task
    population = task.population
    if not request.ensemble.draws_sets:
        own = np.stack([group.streams(name) for name in population.stream_names], axis=2)
        return fresh_supply(layout, population, own)
    numbers = request.batch.sets[group.places[0] : group.places[-1] + 1]
    size = request.batch.point.examples
    trained, _ = task.split(task.sets(request.problem.experiment.seed, numbers), size)
    return supply_of_sets(layout, trained, size)


def _highest_rate(experiment: Spec, rate: float, time: float) -> float:
    """Of the last step and of any long stretch before it, or 0. A few fast steps leave no tail."""
    schedule = experiment.in_time.factors
    pieces = zip(schedule.pieces, schedule.steps(rate, time), strict=True)
    taken = [(rate * piece.rate, count) for piece, count in pieces if count]
    lasting = [own for own, _ in taken if sum(n for other, n in taken if other >= own) > _FEW_STEPS]
    return max([*lasting, taken[-1][0]]) if taken else 0.0


def _pull(experiment: Spec, point: Point) -> float:
    examples, temperature = _at_its_hottest(experiment, point)
    return temperature / examples / experiment.prior.weights**2


def _at_its_hottest(experiment: Spec, point: Point) -> Point:
    """Where the prior pulls hardest."""
    factor = max(piece.temperature for piece in experiment.in_time.factors.pieces)
    return point._replace(temperature=factor * point.temperature)
