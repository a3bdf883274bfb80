"""Following training by the samplers' own steps, on the parameters themselves."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from simulate.common.status import Status
from simulate.mcmc.coupled import GRADE
from simulate.mcmc.paths import REACH, LangevinPaths, MetropolisPaths, SamplerPaths, Stage
from simulate.methods.columns import ORDER_PARAMETERS
from simulate.methods.dynamics.curvature import curvature
from simulate.methods.dynamics.exact import TOO_LATE
from simulate.methods.dynamics.stepping import FROZEN, Group, Stepping
from simulate.methods.method import Columns, Request, Rows
from simulate.models.problem import costs_of
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
from theory.schedule import Piece

_METROPOLIS_CLIMB = 0.3  # s |∇U| at the start, at most, where the step is not given
_ADVICE = {
    Status.UNMIXED: "raise sampler.chains, so that each repeat meets the rare paths",
    Status.DIVERGED: "a path blew up, or grew too stiff: lower dynamics.step, or the last time",
}


class Diffusion(Stepping):
    """Each piece of a schedule is a stage, with its own temperature and step."""

    shorter_steps = "lower dynamics.step"
    paths: ClassVar[type[SamplerPaths]]

    @abstractmethod
    def step(self, experiment: Spec, point: Point) -> float:
        """The longest that one lasts, at a piece's own temperature and before its factor."""

    def follow(self, request: Request, group: Group, rows: Rows) -> None:
        experiment = request.problem.experiment

        def stage_of(piece: Piece) -> Stage:
            point = _during(piece, request.batch.point)
            temperature = point.temperature or FROZEN
            return Stage(
                density=group.posterior.at_temperature(temperature),
                clock=temperature / point.examples,
                step=piece.rate * self.step(experiment, point),
                least_stiffness=curvature(experiment, point).fastest_in_weights,
            )

        paths = self.paths(
            group.posterior,
            group.positions,
            group.streams(),
            schedule=experiment.in_time.factors,
            stop=request.stop,
            stage_of=stage_of,
        )
        for when, time in enumerate(request.times):
            paths.advance_to(time)
            self.record(request, group, paths, rows, when)

    def stages(self, experiment: Spec, point: Point) -> Iterator[tuple[float, float, Point]]:
        """Up to the last time: how long each lasts, its step, and its P and T."""
        settings = experiment.in_time
        for piece in settings.factors.until(settings.times[-1]):
            own = _during(piece, point)
            yield piece.end - piece.start, piece.rate * self.step(experiment, own), own

    def step_seconds(self, experiment: Spec, point: Point) -> float:
        return costs_of(experiment).gradient_seconds(point.examples)

    def advice(self, status: Status, experiment: Spec) -> str:
        return _ADVICE.get(status, TOO_LATE)


class Langevin(Diffusion):
    """Its step grows with time until stability bounds it, and its bias is measured."""

    columns: ClassVar[Columns] = Stepping.columns | dict.fromkeys(
        ["step_bias", *(f"{name}_step_bias" for name in ("eps_t", *ORDER_PARAMETERS))]
    )
    paths = LangevinPaths
    reaches_zero_temperature = matches_exact = True

    def step(self, experiment: Spec, point: Point) -> float:
        return experiment.in_time.step or math.nan

    def steps(self, experiment: Spec, point: Point) -> float:
        reach = REACH[not experiment.student.adaptive]
        total = 0.0
        for length, step, own in self.stages(experiment, point):
            relaxations = length * curvature(experiment, own).fastest
            growing = math.log1p(min(relaxations, 1 / GRADE)) / GRADE
            total += growing + relaxations / reach if math.isnan(step) else length / step
        return 3 * total


class Metropolis(Diffusion):
    """A step of standard deviation s lasts s² P / 2T. It is a dynamics of its own."""

    columns: ClassVar[Columns] = Stepping.columns | {"acceptance": "mean"}
    paths = MetropolisPaths

    def step(self, experiment: Spec, point: Point) -> float:
        """The given one, or one digit of that at which most proposals are accepted throughout."""
        if step := experiment.in_time.step:
            return step
        found = curvature(experiment, point)
        load = point.examples / point.temperature
        squared_slope = 2 * load * found.fastest * found.first_error + found.total  # |∇U|² / load
        return float(f"{_METROPOLIS_CLIMB**2 / (2 * squared_slope):.1g}")

    def steps(self, experiment: Spec, point: Point) -> float:
        return sum(length / step for length, step, _ in self.stages(experiment, point))


def _during(piece: Piece, point: Point) -> Point:
    return point._replace(temperature=piece.temperature * point.temperature)
