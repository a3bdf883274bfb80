"""The method `splitting`: each row is an independent estimate of the mean over all sets."""

import math
from typing import ClassVar

import numpy as np

from simulate.common.status import Status
from simulate.methods.exact import Exact
from simulate.methods.method import Columns, Method, Request, Rows
from simulate.models.model import ClosedForm, Offers
from simulate.models.problem import costs_of
from simulate.numerics.streams import streams
from simulate.rare.repeats import estimate_means
from simulate.rare.set_function import set_function
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
from simulate.tasks.ensembles import Ensemble


class Splitting(Method):
    """Thermal averages are exact, and a repeat solves as many sets as its `Plan` says.

    Row i also carries the sweep's own set i, for quantiles. Where there is no plan, it is that set
    alone: with its own mean if sets are expensive, and with none if the mean is out of reach.
    """

    columns: ClassVar[Columns] = Exact.columns | dict.fromkeys(
        ["eps_g_single", "excess_single", "sets_solved", "levels", "eps_bayes_single"]
    )
    needs = Offers.CLOSED_FORM
    reaches_zero_temperature = True
    one_set_a_row = False

    def applies(self, ensemble: Ensemble, point: Point) -> bool:
        return ensemble.draws_sets

    def measure(self, request: Request) -> Rows:
        experiment, model = request.problem
        batch = request.batch
        rows = Rows(request)
        sound = np.flatnonzero(rows.status == Status.OK)
        if not len(sound):
            return rows
        rows.fill_closed_form(sound, batch.closed_form().at(sound))
        for name in "eps_g", "excess", "eps_bayes":
            rows.fill(sound, **{f"{name}_single": rows.columns[name][sound]})
        rows.fill(sound, sets_solved=1, levels=0)

        if request.plan and request.plan.plain:
            keys = [(experiment.seed, self.name, *batch.point, batch.sets[at]) for at in sound]
            criteria = experiment.sweep.criteria
            function = set_function(
                model, request.task, batch.point, request.stop, criteria=criteria
            )
            means = ClosedForm(*estimate_means(function, request.plan, streams(keys)).T)
            rows.fill_closed_form(sound, means)
            rows.fill(sound, sets_solved=request.plan.evaluations, levels=len(request.plan.levels))
            rows.status[sound[np.isnan(means.eps)]] = Status.ILL_CONDITIONED
        elif request.plan:  # which is OUT_OF_REACH
            rows.status[sound] = Status.HEAVY_TAIL
            unbounded = "eps_g", "excess", "eps_bayes", "excess_clean", "eps_loo"
            rows.fill(sound, **dict.fromkeys(unbounded, math.nan))
        return rows

    def seconds(self, experiment: Spec, point: Point) -> float:
        return costs_of(experiment).splitting_seconds
