"""The dynamics `exact`: for a fixed basis, each set's averages have a closed form at any time."""

import numpy as np

from simulate.common.status import Status
from simulate.methods.method import Method, Request, Rows
from simulate.models.model import Offers
from simulate.models.problem import costs_of
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point

TOO_LATE = "float64 cannot resolve the error by this time: stop earlier, or raise T"


class ExactPaths(Method):
    """Its rows have no error of their own, and a late time costs no more than an early one."""

    needs = Offers.CLOSED_FORM
    reaches_zero_temperature = True

    def measure(self, request: Request) -> Rows:
        rows = Rows(request)
        every_set = np.arange(len(request.batch.sets))
        settings = request.problem.experiment.in_time
        moments = request.batch.relaxation(settings.start, request.times, settings.factors)
        for when, moment in enumerate(moments):
            rows.fill_moment(every_set, when, moment, eps_g_se=0.0, eps_t_se=0.0)
        return rows

    def seconds(self, experiment: Spec, point: Point) -> float:
        """The modes take a few factorisations, and each time some products of them."""
        costs, settings = costs_of(experiment), experiment.in_time
        of_a_time = (20 + len(settings.factors.pieces)) * costs.gradient_seconds(point.examples)
        return 4 * costs.solving_seconds(point.examples) + len(settings.times) * of_a_time

    def advice(self, status: Status, experiment: Spec) -> str:
        return TOO_LATE
