"""The method `exact`: for a fixed basis, each set's thermal averages have a closed form."""

from typing import ClassVar

from simulate.common.status import Status
from simulate.experiment import Experiment, Point
from simulate.methods.method import ONE_SET_COLUMNS, Columns, Method, Rows, Task


class Exact(Method):
    """Its rows have no error of their own, and it reaches T = 0."""

    columns: ClassVar[Columns] = dict.fromkeys(
        ["eps_bayes", "excess_clean", "log_z", *ONE_SET_COLUMNS]
    )
    needs_fixed_basis = reaches_zero_temperature = True

    def measure(self, task: Task) -> Rows:
        rows = Rows(task)
        sound = rows.status == Status.OK
        rows.fill_closed_form(sound, task.batch.closed_form().at(sound))
        rows.fill(sound, eps_g_se=0.0, eps_t_se=0.0)
        return rows

    def seconds(self, experiment: Experiment, point: Point) -> float:
        return 1e-6 + 3e-10 * experiment.student.units**3
