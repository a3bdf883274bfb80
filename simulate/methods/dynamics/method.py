"""The interface that every way of following training in time has."""

import math
from abc import ABC, abstractmethod

import numpy as np

from simulate.common.status import Status
from simulate.experiment import DynamicsSettings, Experiment, Point
from simulate.methods.method import Task, error_columns
from simulate.models.model import ORDER_PARAMETERS, Moment
from theory.networks import Array

PATH_COLUMNS = (
    *("eps_g", "eps_g_se", "eps_t", "eps_t_se", "excess"),
    *("step_bias", "eps_t_step_bias", "steps", "acceptance", *ORDER_PARAMETERS),
    *(f"{name}_step_bias" for name in ORDER_PARAMETERS),
)


class PathRows:
    """A method's rows of the dynamics table for one batch, as arrays over (set, time)."""

    def __init__(self, task: Task) -> None:
        shape = len(task.batch.sets), len(settings_of(task.problem.experiment).times)
        self._task, self.status = task, np.full(shape, Status.OK)
        self.columns = {name: np.full(shape, math.nan) for name in PATH_COLUMNS}

    def fill(self, places: Array, when: int, moment: Moment, **others: Array | float) -> None:
        """Write the sets at these places, at one of the times. A flagged set gets no numbers."""
        self.status[places, when] = moment.status
        errors = error_columns(self._task, eps=moment.eps, energy=moment.energy)
        for name, values in (errors | others).items():
            self.columns[name][places, when] = np.where(moment.status == Status.OK, values, np.nan)


class PathMethod(ABC):
    """A way to fill rows of the dynamics table.

    Attributes:
        name: As in `dynamics.methods`.
        needs_fixed_basis: Whether an adaptive network must refuse it.
        reaches_zero_temperature: Whether it has rows at T = 0.
    """

    name: str
    needs_fixed_basis = False
    reaches_zero_temperature = True

    def applies(self, point: Point) -> bool:
        """Whether it has rows at this point."""
        return point.temperature > 0 or self.reaches_zero_temperature

    @abstractmethod
    def follow(self, task: Task) -> PathRows:
        """The rows of each set of the batch, which must not depend on the other sets in it."""

    def steps(self, experiment: Experiment, point: Point) -> float:
        """Roughly how many steps one path takes to the last time."""
        return 0.0

    @abstractmethod
    def seconds(self, experiment: Experiment, point: Point) -> float:
        """Roughly how long one set takes."""


def settings_of(experiment: Experiment) -> DynamicsSettings:
    """The [dynamics] of an experiment that is known to have them."""
    assert experiment.dynamics
    return experiment.dynamics


def paths_per_set(experiment: Experiment, point: Point) -> int:
    """`sampler.chains`, or one where nothing is random."""
    is_random = point.temperature > 0 or settings_of(experiment).start == "prior"
    return experiment.sampler.chains if is_random else 1
