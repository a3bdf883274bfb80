"""The method `splitting`: each row is an independent estimate of the mean over all sets."""

import math
from typing import ClassVar

import numpy as np

from simulate.common.status import Status
from simulate.ensembles import Ensemble
from simulate.experiment import Experiment, Point
from simulate.methods.exact import Exact
from simulate.methods.method import Columns, Method, Rows, Task
from simulate.models.model import ClosedForm
from simulate.numerics.streams import streams
from simulate.rare.repeats import estimate_means
from simulate.rare.set_function import set_function

_TYPICAL_SECONDS = 2e-3  # of a repeat, whose real cost only its pilot can tell


class Splitting(Method):
    """Thermal averages are exact, and a repeat solves as many sets as its `Plan` says.

    Row i also carries the sweep's own set i, for quantiles. Where there is no plan, it is that set
    alone: with its own mean if sets are expensive, and with none if the mean is out of reach.
    """

    columns: ClassVar[Columns] = Exact.columns | dict.fromkeys(
        ["eps_g_single", "excess_single", "sets_solved", "levels", "eps_bayes_single"]
    )
    needs_fixed_basis = reaches_zero_temperature = True
    one_set_a_row = False

    def applies(self, ensemble: Ensemble, point: Point) -> bool:
        return ensemble.draws_sets

    def measure(self, task: Task) -> Rows:
        experiment, model = task.problem
        batch = task.batch
        rows = Rows(task)
        sound = np.flatnonzero(rows.status == Status.OK)
        if not len(sound):
            return rows
        rows.fill_closed_form(sound, batch.closed_form().at(sound))
        for name in "eps_g", "excess", "eps_bayes":
            rows.fill(sound, **{f"{name}_single": rows.columns[name][sound]})
        rows.fill(sound, sets_solved=1, levels=0)

        if task.plan and task.plan.plain:
            keys = [(experiment.seed, self.name, *batch.point, batch.sets[at]) for at in sound]
            population, criteria = task.ensemble.population(model), bool(experiment.sweep.criteria)
            function = set_function(model, population, batch.point, task.stop, criteria=criteria)
            means = ClosedForm(*estimate_means(function, task.plan, streams(keys)).T)
            rows.fill_closed_form(sound, means)
            rows.fill(sound, sets_solved=task.plan.evaluations, levels=len(task.plan.levels))
            rows.status[sound[np.isnan(means.eps)]] = Status.ILL_CONDITIONED
        elif task.plan:  # which is OUT_OF_REACH
            rows.status[sound] = Status.HEAVY_TAIL
            unbounded = "eps_g", "excess", "eps_bayes", "excess_clean", "eps_loo"
            rows.fill(sound, **dict.fromkeys(unbounded, math.nan))
        return rows

    def seconds(self, experiment: Experiment, point: Point) -> float:
        return _TYPICAL_SECONDS * (1 + experiment.student.units / 10)
