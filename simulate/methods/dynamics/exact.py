"""The dynamics `exact`: for a fixed basis, each set's averages have a closed form at any time."""

import numpy as np

from simulate.experiment import Experiment, Point
from simulate.methods.dynamics.method import PathMethod, PathRows, settings_of
from simulate.methods.method import Task


class ExactPaths(PathMethod):
    """Its rows have no error of their own, and a late time costs no more than an early one."""

    name, needs_fixed_basis = "exact", True

    def follow(self, task: Task) -> PathRows:
        rows, settings = PathRows(task), settings_of(task.problem.experiment)
        every_set = np.arange(len(task.batch.sets))
        for when, moment in enumerate(task.batch.relaxation(settings.start, settings.times)):
            rows.fill(every_set, when, moment, eps_g_se=0.0, eps_t_se=0.0)
        return rows

    def seconds(self, experiment: Experiment, point: Point) -> float:
        units, times = experiment.student.units, len(settings_of(experiment).times)
        return seconds_for_modes(units) + times * (1e-6 + 3e-9 * units**2)


def seconds_for_modes(units: int) -> float:
    """Roughly how long one set's singular values take."""
    return 1e-7 * units**2 + 1e-9 * units**3
