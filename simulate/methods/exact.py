"""The method `exact`: for a fixed basis, each set's thermal averages have a closed form."""

from simulate.experiment import Experiment, Point
from simulate.methods.method import Method, Rows, Task
from simulate.status import Status


class Exact(Method):
    """Its rows have no error of their own, and it reaches T = 0."""

    columns = ("excess_clean", "log_z")
    needs_fixed_basis = True

    def measure(self, task: Task) -> Rows:
        rows, averages = Rows(task), task.batch.closed_form()
        sound = rows.status == Status.OK
        rows.fill_errors(sound, eps=averages.eps[sound], energy=averages.energy[sound])
        rows.fill(
            sound,
            eps_g_se=0.0,
            eps_t_se=0.0,
            excess_clean=averages.excess_clean[sound],
            log_z=averages.log_z[sound],
        )
        return rows

    def seconds(self, experiment: Experiment, point: Point) -> float:
        return 1e-6 + 3e-10 * experiment.student.units**3
