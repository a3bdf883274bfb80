"""An experiment together with its model, which is worked out once and then shared."""

import threading
from typing import NamedTuple

import cachetools

from simulate.common.progress import said_if_slow
from simulate.experiment import Experiment, Scenario, Student
from simulate.models.adaptive.model import AdaptiveModel
from simulate.models.fixed.model import FixedModel
from simulate.models.model import Findings, Model
from simulate.numerics.blas import one_blas_thread
from simulate.sets import population_of
from simulate.study import Member

_KEPT_BYTES, _FEWEST_KEPT = 2**28, 8  # of models


class Problem(NamedTuple):
    """All that a worker needs to compute samples, and that an analysis needs beside them."""

    experiment: Experiment
    model: Model


def problem_of(experiment: Experiment, findings: Findings | None = None) -> Problem:
    """With the `Model.findings` of an earlier run, its searches are not made again."""
    return Problem(experiment, _model_of(experiment.scenario, findings or {}))


def problem_for(member: Member) -> Problem:
    """One experiment of a study, with its model."""
    return problem_of(member.spec, member.findings)


def kind_of(student: Student) -> type[Model]:
    """The class of its model, which can tell costs before any is made."""
    return AdaptiveModel if student.adaptive else FixedModel


def _rough_bytes(model: Model) -> int:
    student = model.scenario.student
    numbers = 4096 + 8 * student.units**2 + model.population.node_count * (student.inputs + 2)
    return int(min(8 * numbers, _KEPT_BYTES // _FEWEST_KEPT))


@cachetools.cached(
    cachetools.LRUCache(_KEPT_BYTES, _rough_bytes),
    key=lambda scenario, findings: (scenario, repr(findings.get("best_fit"))),
    lock=threading.Lock(),
)
def _model_of(scenario: Scenario, findings: Findings) -> Model:
    with one_blas_thread(), said_if_slow("finding the best student"):
        return kind_of(scenario.student)(scenario, population_of(scenario), findings)
