"""The dynamics `exact`: for a fixed basis, each set's averages have a closed form at any time."""

import numpy as np

from simulate.common.status import Status
from simulate.experiment import Experiment, Point
from simulate.methods.method import Method, Rows, Task

TOO_LATE = "float64 cannot resolve the error by this time: stop earlier, or raise T"


class ExactPaths(Method):
    """Its rows have no error of their own, and a late time costs no more than an early one."""

    needs_fixed_basis = reaches_zero_temperature = True

    def measure(self, task: Task) -> Rows:
        rows = Rows(task)
        every_set = np.arange(len(task.batch.sets))
        settings = task.problem.experiment.in_time
        moments = task.batch.relaxation(settings.start, task.times, settings.factors)
        for when, moment in enumerate(moments):
            rows.fill_moment(every_set, when, moment, eps_g_se=0.0, eps_t_se=0.0)
        return rows

    def seconds(self, experiment: Experiment, point: Point) -> float:
        units = experiment.student.units
        for_modes = 1e-7 * units**2 + 1e-9 * units**3
        for_pieces = 5e-8 * units * len(experiment.in_time.factors.pieces)
        return for_modes + len(experiment.in_time.times) * (1e-6 + 3e-9 * units**2 + for_pieces)

    def advice(self, status: Status, experiment: Experiment) -> str:
        return TOO_LATE
