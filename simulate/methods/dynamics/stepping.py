"""What the methods that follow training step by step have in common."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from simulate.common.status import Status
from simulate.costs import CALL_SECONDS
from simulate.mcmc.paths import Paths
from simulate.methods.columns import ORDER_PARAMETERS
from simulate.methods.method import Columns, Method, Request, Rows
from simulate.models.model import ENERGY, EPS, Moment, Posterior
from simulate.models.problem import Problem
from simulate.numerics.streams import Key, streams
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
from theory.arrays import Array
from theory.populations.population import ROUNDING

# Gradient flow takes the same steps, at a T so low that its noise and prior are lost in rounding.
FROZEN = 1e-120
_BLOWN_UP = 1e100  # an error whose square the analysis could soon not hold


class Group(NamedTuple):
    """Consecutive sets that are followed together.

    Attributes:
        places: Theirs in the batch.
        keys: That name each one's random numbers.
        positions: Where their paths start, over (set, path, coordinate).
    """

    places: Array
    posterior: Posterior
    keys: list[Key]
    positions: Array

    def streams(self, *purpose: str) -> Array:
        """One for each path, over (set, path)."""
        count = self.positions.shape[1]
        made = streams((*key, path, *purpose) for key in self.keys for path in range(count))
        return made.reshape(len(self.keys), count, *made.shape[1:])


class Stepping(Method):
    """Each set's row is a mean over `sampler.chains` independent paths."""

    columns: ClassVar[Columns] = {**dict.fromkeys(ORDER_PARAMETERS), "steps": "mean"}

    def measure(self, request: Request) -> Rows:
        rows = Rows(request)
        experiment = request.problem.experiment
        point = request.batch.point
        count = self.paths_per_set(experiment, point)
        shared = experiment.seed, "path", request.ensemble.name, self.name, *point
        groups = request.batch.plain_posteriors(point.temperature or FROZEN, self.together(request))
        for places, posterior in groups:
            keys: list[Key] = [(*shared, request.batch.sets[place]) for place in places]
            positions = posterior.first_positions(experiment.in_time.start, streams(keys), count)
            self.follow(request, Group(places, posterior, keys, positions), rows)
        return rows

    @abstractmethod
    def follow(self, request: Request, group: Group, rows: Rows) -> None:
        """Take a group's paths to each time in turn, and `record` them there."""

    @abstractmethod
    def step_seconds(self, experiment: Spec, point: Point) -> float:
        """Roughly how long each of its `steps` takes."""

    def together(self, request: Request) -> int:
        """The most sets in a group."""
        return len(request.batch.sets)

    def record(
        self,
        request: Request,
        group: Group,
        paths: Paths,
        rows: Rows,
        when: int,
        unstable: Array | bool = False,
    ) -> None:
        """Write the means over each set's paths, at the time of index `when`.

        Args:
            unstable: For each set, whether its mean diverges, whatever its paths show.
        """
        posterior, examples = group.posterior, request.batch.point.examples
        observed = paths.observe()
        values = np.stack([draws.values[..., [EPS, ENERGY]] for draws in observed])
        lost = unstable | paths.blown_up | ~(np.abs(values) < _BLOWN_UP).all(axis=(1, 2, 3))
        values[lost] = 0.0
        own = values[:, :, 0]
        count = values.shape[1]
        eps, energy = own.mean(axis=1).T
        errors = own.std(axis=1, ddof=1) / count**0.5 if count > 1 else own[:, 0] * np.nan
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
        moment = Moment(status, eps + posterior.eps_offset, energy + posterior.energy_offset)
        rows.fill_moment(group.places, when, moment, **columns)

    def seconds(self, experiment: Spec, point: Point) -> float:
        steps = self.paths_per_set(experiment, point) * self.steps(experiment, point)
        return CALL_SECONDS * len(experiment.in_time.times) + steps * self.step_seconds(
            experiment, point
        )

    def resolution(self, problem: Problem) -> float:
        """Where units move, ε is a difference of terms like E[y²]."""
        experiment, model = problem
        return (
            1e3 * ROUNDING * model.population.power
            if experiment.student.adaptive
            else 1e20 * FROZEN
        )

    def own_freedom(self, experiment: Spec) -> float:
        return max(experiment.sampler.chains - 1, 1)
