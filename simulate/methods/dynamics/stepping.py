"""Following training by the samplers' own steps, on the parameters themselves."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from simulate.common.status import Status
from simulate.experiment import Experiment, Point
from simulate.mcmc.paths import REACH, LangevinPaths, MetropolisPaths, Paths
from simulate.mcmc.twins import GRADE
from simulate.methods.dynamics.exact import TOO_LATE
from simulate.methods.dynamics.landscape import landscape
from simulate.methods.method import Columns, Method, Rows, Task
from simulate.models.model import ENERGY, EPS, ORDER_PARAMETERS, Moment, Posterior
from simulate.models.problem import Problem, kind_of
from simulate.numerics.streams import streams
from theory.arrays import Array
from theory.populations.population import ROUNDING

# Gradient flow takes the same steps, at a T so low that its noise and prior are lost in rounding.
FROZEN = 1e-120
_BLOWN_UP = 1e100  # an error whose square the analysis could soon not hold
_METROPOLIS_CLIMB = 0.3  # s |∇U| at the start, at most, where the step is not given
_ADVICE = {
    Status.UNMIXED: "raise sampler.chains, so that each repeat meets the rare paths",
    Status.DIVERGED: "a path blew up, or grew too stiff: lower dynamics.step, or the last time",
}


def paths_per_set(experiment: Experiment, point: Point) -> int:
    """`sampler.chains`, or one where nothing is random."""
    is_random = point.temperature > 0 or experiment.following.start == "prior"
    return experiment.sampler.chains if is_random else 1


class Stepping(Method):
    """Each set's row is a mean over `sampler.chains` independent paths."""

    shorter_steps = "lower dynamics.step"
    columns: ClassVar[Columns] = {
        "step_bias": None,
        "eps_t_step_bias": None,
        "steps": "mean",
        "acceptance": "mean",
        **dict.fromkeys(ORDER_PARAMETERS),
        **dict.fromkeys(f"{name}_step_bias" for name in ORDER_PARAMETERS),
    }

    def measure(self, task: Task) -> Rows:
        rows = Rows(task)
        experiment = task.problem.experiment
        point = task.batch.point
        temperature = point.temperature or FROZEN
        clock = temperature / point.examples  # the samplers' time in a unit of ours
        count = paths_per_set(experiment, point)
        shared = experiment.seed, "path", task.ensemble.name, self.name, *point

        for places, posterior in task.batch.plain_posteriors(temperature):
            keys = [(*shared, task.batch.sets[place]) for place in places]
            positions = posterior.first_positions(experiment.following.start, streams(keys), count)
            own = streams((*key, path) for key in keys for path in range(count))
            own = own.reshape(len(keys), count, *own.shape[1:])
            paths = self.paths(task, posterior, positions, own, clock=clock)
            for when, time in enumerate(task.times):
                paths.advance_to(time * clock)
                moment, columns = _measure(paths, posterior, point.examples)
                rows.fill_moment(places, when, moment, **columns)
        return rows

    @abstractmethod
    def paths(
        self, task: Task, posterior: Posterior, positions: Array, own: Array, *, clock: float
    ) -> Paths:
        """Its paths from these positions, on their `own` streams."""

    def seconds(self, experiment: Experiment, point: Point) -> float:
        step = kind_of(experiment.student).step_seconds(experiment.student, point.examples)
        steps = paths_per_set(experiment, point) * self.steps(experiment, point)
        return 1e-5 * len(experiment.following.times) + steps * step

    def resolution(self, problem: Problem) -> float:
        """Where units move, ε is a difference of terms like E[y²]."""
        model = problem.model
        return 1e3 * ROUNDING * model.population.power if model.units_move else 1e20 * FROZEN

    def own_freedom(self, experiment: Experiment) -> float:
        return max(experiment.sampler.chains - 1, 1)

    def advice(self, status: Status, experiment: Experiment) -> str:
        return _ADVICE.get(status, TOO_LATE)


class Langevin(Stepping):
    """Its step grows with time until stability bounds it, and its bias is measured."""

    reaches_zero_temperature = matches_exact = True

    def paths(
        self, task: Task, posterior: Posterior, positions: Array, own: Array, *, clock: float
    ) -> Paths:
        experiment = task.problem.experiment
        return LangevinPaths(
            posterior,
            positions,
            own,
            step=(experiment.following.step or math.nan) * clock,
            stop=task.stop,
            least_stiffness=landscape(experiment, task.batch.point).fastest_in_weights / clock,
        )

    def steps(self, experiment: Experiment, point: Point) -> float:
        settings = experiment.following
        if settings.step:
            return 3 * settings.times[-1] / settings.step
        relaxations = settings.times[-1] * landscape(experiment, point).fastest
        growing = math.log1p(min(relaxations, 1 / GRADE)) / GRADE
        return 3 * (growing + relaxations / REACH[not kind_of(experiment.student).units_move])


class Metropolis(Stepping):
    """A step of standard deviation s lasts s² P / 2T. It is a dynamics of its own."""

    def paths(
        self, task: Task, posterior: Posterior, positions: Array, own: Array, *, clock: float
    ) -> Paths:
        step = self._step(task.problem.experiment, task.batch.point)
        return MetropolisPaths(posterior, positions, own, step=step * clock, stop=task.stop)

    def steps(self, experiment: Experiment, point: Point) -> float:
        return experiment.following.times[-1] / self._step(experiment, point)

    def _step(self, experiment: Experiment, point: Point) -> float:
        """The given one, or one digit of that at which most proposals are accepted throughout."""
        if step := experiment.following.step:
            return step
        found = landscape(experiment, point)
        load = point.examples / point.temperature
        squared_slope = 2 * load * found.fastest * found.first_error + found.total  # |∇U|² / load
        return float(f"{_METROPOLIS_CLIMB**2 / (2 * squared_slope):.1g}")


def _measure(paths: Paths, posterior: Posterior, examples: int) -> tuple[Moment, dict[str, Array]]:
    """The means over each set's paths, and the other columns of its row."""
    observed = paths.observe()
    values = np.stack([draws.values[..., [EPS, ENERGY]] for draws in observed])
    lost = paths.blown_up | ~(np.abs(values) < _BLOWN_UP).all(axis=(1, 2, 3))
    values[lost] = 0.0
    own = values[:, :, 0]
    count = values.shape[1]
    eps, energy = own.mean(axis=1).T
    errors = own.std(axis=1, ddof=1) / count**0.5 if count > 1 else np.full(own[:, 0].shape, np.nan)
    columns = {"eps_g_se": errors[:, 0], "eps_t_se": errors[:, 1] / examples}
    columns |= {"steps": paths.steps.mean(axis=1), "acceptance": paths.acceptance}
    if not lost[0]:  # units move only in a posterior of one set
        for name, each in posterior.order_parameters(observed[0]).items():
            columns[name] = each[:, 0].mean()
            if paths.copies > 1:
                columns[f"{name}_step_bias"] = (each[:, 1] - each[:, 0]).mean()
    if paths.copies > 1:
        bias = (values[:, :, 1] - own).mean(axis=1)
        columns |= {"step_bias": bias[:, 0], "eps_t_step_bias": bias[:, 1] / examples}
    status = np.where(lost, Status.DIVERGED, Status.OK)
    return Moment(status, eps + posterior.eps_offset, energy + posterior.energy_offset), columns
