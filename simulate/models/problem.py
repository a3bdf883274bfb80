"""An experiment together with its model, which is worked out once and then shared."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import cachetools

from simulate.common.progress import said_if_slow
from simulate.costs import Costs, model_bytes
from simulate.models.adaptive.model import AdaptiveModel
from simulate.models.fixed.model import FixedModel
from simulate.models.model import Batch, Findings, Model
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Scenario, Spec
from simulate.spec.study import Member
from simulate.tables.selection import select
from simulate.tasks.ensembles import Ensemble
from simulate.tasks.population import DrawablePopulation
from simulate.tasks.rule import examples_of_rule
from simulate.tasks.table import TableExamples
from simulate.tasks.task import Task
from theory.arrays import Array

_KEPT_BYTES, _FEWEST_KEPT = 2**28, 8  # of models


class Problem(NamedTuple):
    """All that a worker needs to compute samples, and that an analysis needs beside them."""

    experiment: Spec
    model: Model

    def task(self, ensemble: Ensemble) -> Task:
        """What this ensemble trains on and tests on."""
        return self.experiment.held_out(ensemble) or Task(self.model.population)

    def batches(self, ensemble: Ensemble, numbers: range, stop: Array) -> Iterator[Batch]:
        """The sets with these numbers, at every point where the ensemble has rows."""
        experiment, model = self
        grid = experiment.grid_of(ensemble)
        if not ensemble.draws_sets:
            yield from model.on_average(numbers, grid)
        elif grid:
            task = self.task(ensemble)
            sets = task.sets(experiment.seed, numbers)
            criteria = experiment.sweep.criteria
            yield from model.on_sets(task, sets, grid, stop, criteria=criteria)


def problem_of(experiment: Spec, findings: Findings | None = None) -> Problem:
    """With the `Model.findings` of an earlier run, its searches are not made again."""
    return Problem(experiment, _model_of(experiment.scenario, findings or {}))


def problem_for(member: Member) -> Problem:
    """One experiment of a study, with its model."""
    return problem_of(member.spec, member.findings)


def kind_of(*, adaptive: bool) -> type[Model]:
    """The class of a student's model, which tells its methods and costs before any is made."""
    return AdaptiveModel if adaptive else FixedModel


def costs_of(experiment: Spec) -> Costs:
    """What its student takes to train."""
    student = experiment.student
    return kind_of(adaptive=student.adaptive).costs(student)


def population_of(scenario: Scenario) -> DrawablePopulation:
    """What a scenario's examples are drawn from: the rows of its table, or else its target."""
    if scenario.data:
        rows = select(scenario.data)
        return TableExamples(rows.inputs, rows.labels)
    target = scenario.target
    assert target
    return examples_of_rule(
        scenario.distribution,
        target.rule,
        noise=target.noise,
        student=scenario.student.basis,
        nodes=scenario.nodes,
    )


def _rough_bytes(model: Model) -> int:
    held = model_bytes(model.scenario.student, model.population.node_count)
    return min(held, _KEPT_BYTES // _FEWEST_KEPT)


@cachetools.cached(
    cachetools.LRUCache(_KEPT_BYTES, _rough_bytes),
    key=lambda scenario, findings: (scenario, repr(findings.get("best_fit"))),
    lock=threading.Lock(),
)
def _model_of(scenario: Scenario, findings: Findings) -> Model:
    with one_blas_thread(), said_if_slow("finding the best student"):
        kind = kind_of(adaptive=scenario.student.adaptive)
        return kind(scenario, population_of(scenario), findings)
