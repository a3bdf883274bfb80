"""The method `exact`: for a fixed basis, each set's thermal averages have a closed form."""

from typing import ClassVar

from simulate.common.status import Status
from simulate.methods.method import ONE_SET_COLUMNS, Columns, Method, Request, Rows
from simulate.models.model import Offers
from simulate.models.problem import costs_of
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point


class Exact(Method):
    """It reaches T = 0, and its rows have no error but that of any test inputs of their own."""

    columns: ClassVar[Columns] = dict.fromkeys(
        ["eps_bayes", "eps_bayes_se", "excess_clean", "log_z", *ONE_SET_COLUMNS]
    )
    needs = Offers.CLOSED_FORM
    reaches_zero_temperature = True

    def measure(self, request: Request) -> Rows:
        rows = Rows(request)
        sound = rows.status == Status.OK
        rows.fill_closed_form(sound, request.batch.closed_form().at(sound))
        rows.fill(sound, eps_g_se=0.0, eps_t_se=0.0)
        rows.fill(sound, **{name: own[sound] for name, own in request.batch.test_errors().items()})
        return rows

    def seconds(self, experiment: Spec, point: Point) -> float:
        return costs_of(experiment).solving_seconds(point.examples)
