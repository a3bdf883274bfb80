"""The method `splitting`: each row is an independent estimate of the mean over all sets."""

import math
from typing import ClassVar

import numpy as np

from simulate.common.status import Status
from simulate.ensembles import Ensemble
from simulate.experiment import Experiment, Point
from simulate.methods.exact import Exact
from simulate.methods.method import Columns, Method, Rows, Task
from simulate.models.fixed.model import FixedModel, Site
from simulate.models.fixed.rare_sets import pilot_at, plan_at, set_function
from simulate.models.model import ClosedForm
from simulate.models.problem import Problem
from simulate.numerics.streams import streams
from simulate.splitting.repeats import estimate_means
from theory.networks import Array

_TYPICAL_SECONDS = 2e-3  # of a repeat, whose real cost only its pilot can tell


class Splitting(Method):
    """Thermal averages are exact, and a repeat solves as many sets as its `Plan` says.

    Row i also carries the sweep's own set i, for quantiles. Where there is no plan, it is that set
    alone: with its own mean if sets are very dear, and with none if the mean is out of reach.
    """

    columns: ClassVar[Columns] = Exact.columns | dict.fromkeys(
        ["eps_g_single", "excess_single", "sets_solved", "levels", "eps_bayes_single"]
    )
    needs_fixed_basis = reaches_zero_temperature = True
    one_set_a_row = False

    def applies(self, ensemble: Ensemble, point: Point) -> bool:
        return ensemble.draws_sets

    def prepare(self, problem: Problem, ensemble: Ensemble, point: Point, stop: Array) -> None:
        assert isinstance(problem.model, FixedModel)
        plan_at(problem.model, Site(ensemble.population(problem.model), point), stop)

    def measure(self, task: Task) -> Rows:
        (experiment, model), batch = task.problem, task.batch
        assert isinstance(model, FixedModel)
        rows, single = Rows(task), batch.closed_form()
        sound = np.flatnonzero(rows.status == Status.OK)
        if not len(sound):
            return rows
        rows.fill_closed_form(sound, single.at(sound))
        for name in "eps_g", "excess", "eps_bayes":
            rows.fill(sound, **{f"{name}_single": rows.columns[name][sound]})
        rows.fill(sound, sets_solved=1, levels=0)

        site = Site(task.ensemble.population(model), batch.point)
        if plan := plan_at(model, site, task.stop):
            keys = [
                (experiment.seed, self.name, *batch.point, batch.sets[place]) for place in sound
            ]
            function = set_function(model, site, task.stop)
            means = ClosedForm(*estimate_means(function, plan, streams(keys)).T)
            rows.fill_closed_form(sound, means)
            rows.fill(sound, sets_solved=plan.evaluations, levels=len(plan.levels))
            rows.status[sound[np.isnan(means.eps)]] = Status.ILL_CONDITIONED
        elif pilot_at(model, site, task.stop):
            rows.status[sound] = Status.HEAVY_TAIL
            rows.fill(
                sound, **dict.fromkeys(["eps_g", "excess", "eps_bayes", "excess_clean"], math.nan)
            )
        return rows

    def seconds(self, experiment: Experiment, point: Point) -> float:
        return _TYPICAL_SECONDS * (1 + experiment.student.units / 10)
