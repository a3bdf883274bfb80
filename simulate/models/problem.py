"""An experiment together with its model, which is worked out once and then shared."""

import itertools
import threading
from collections.abc import Iterator
from typing import NamedTuple

import cachetools

from simulate.common.errors import SpecError
from simulate.common.progress import said_if_slow
from simulate.costs import Costs, model_bytes
from simulate.models.adaptive.model import AdaptiveModel
from simulate.models.endless.model import EndlessModel
from simulate.models.fixed.model import FixedModel
from simulate.models.model import Batch, Findings, Model
from simulate.models.placed import made_again
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Scenario, Spec
from simulate.spec.student import Student
from simulate.spec.study import Member
from simulate.spec.sweep import Point
from simulate.spec.tuned import GIVE_UNITS
from simulate.tables.selection import select
from simulate.tasks.ensembles import Ensemble
from simulate.tasks.folds import Fold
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
        return self.model.task or self.experiment.held_out(ensemble) or Task(self.model.population)

    def in_fold(self, fold: Fold) -> "Problem":
        """With the network that is made again from the rows which that fold knows."""
        return self._replace(model=_model_of(self.model.scenario, {}, fold))

    def batches(
        self, ensemble: Ensemble, numbers: range, stop: Array
    ) -> Iterator[tuple["Problem", Batch]]:
        """The sets with these numbers at every point of the ensemble, each with its own problem."""
        experiment, model = self
        if not ensemble.draws_sets:
            yield from ((self, each) for each in model.on_average(numbers, experiment.grid))
            return
        for problem, own, grid in self._shared_out(ensemble, numbers):
            task = problem.task(ensemble)
            sets, criteria = task.sets(experiment.seed, own), experiment.sweep.criteria
            for batch in problem.model.on_sets(task, sets, grid, stop, criteria=criteria):
                yield problem, batch

    def _shared_out(
        self, ensemble: Ensemble, numbers: range
    ) -> Iterator[tuple["Problem", range, list[Point]]]:
        """The folds that serve a point take its sets in turn."""
        folds = self.experiment.folds(ensemble)

        def serving(point: Point) -> list[Fold]:
            return [fold for fold in folds if point.examples <= fold.most_examples]

        for in_use, points in itertools.groupby(self.experiment.grid_of(ensemble), serving):
            grid = list(points)
            if not folds:
                yield self, numbers, grid
            for turn, fold in enumerate(in_use):
                if own := numbers[(turn - numbers.start) % len(in_use) :: len(in_use)]:
                    yield self.in_fold(fold), own, grid


def problem_of(experiment: Spec, findings: Findings | None = None) -> Problem:
    """With the `Model.findings` of an earlier run, its searches are not made again."""
    if experiment.student.tune:
        raise SpecError(GIVE_UNITS)
    return Problem(experiment, _model_of(experiment.scenario, findings or {}))


def problem_for(member: Member) -> Problem:
    """One experiment of a study, with its model."""
    return problem_of(member.spec, member.findings)


def kind_of(*, adaptive: bool, endless: bool) -> type[Model]:
    """The class of a student's model, which tells its methods and costs before any is made."""
    return EndlessModel if endless else AdaptiveModel if adaptive else FixedModel


def costs_of(experiment: Spec) -> Costs:
    """What its student takes to train."""
    return _kind_of(experiment.student).costs(experiment.scenario)


def _kind_of(student: Student) -> type[Model]:
    return kind_of(adaptive=student.adaptive, endless=student.endless)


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
        student=None if scenario.student.endless else scenario.student.basis,
        nodes=scenario.nodes,
    )


def _rough_bytes(model: Model) -> int:
    held = model_bytes(model.scenario.student, model.population.node_count)
    return min(held, _KEPT_BYTES // _FEWEST_KEPT)


@cachetools.cached(
    cachetools.LRUCache(_KEPT_BYTES, _rough_bytes),
    key=lambda scenario, findings, fold=None: (scenario, repr(findings.get("best_fit")), fold),
    condition=threading.Condition(),  # so that a thread waits for a model that another is making
)
def _model_of(scenario: Scenario, findings: Findings, fold: Fold | None = None) -> Model:
    with one_blas_thread(), said_if_slow("finding the best student"):
        kind = _kind_of(scenario.student)
        if fold is None:
            return kind(scenario, population_of(scenario), findings)
        assert scenario.data
        remade, origin = made_again(scenario, fold)
        rows = select(scenario.data)
        model = kind(remade, TableExamples(rows.inputs, rows.labels - origin))
        model.task, model.label_origin = fold.task(rows.inputs, rows.labels - origin), origin
        return model
