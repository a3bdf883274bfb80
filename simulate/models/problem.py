"""An experiment together with its model, which is worked out once and then shared."""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import cachetools

from simulate.experiment import Experiment, Scenario
from simulate.models.adaptive.model import AdaptiveModel
from simulate.models.fixed.model import FixedModel
from simulate.models.model import Model
from simulate.numerics.blas import one_blas_thread
from simulate.sets import population_of

_KEPT_BYTES, _FEWEST_KEPT = 2**28, 8  # of models


class Problem(NamedTuple):
    """All that a worker needs to compute samples, and that an analysis needs beside them."""

    experiment: Experiment
    model: Model


def problem_of(experiment: Experiment, findings: Mapping[str, Any] | None = None) -> Problem:
    """With the `Model.findings` of an earlier run, its searches are not made again."""
    scenario = experiment.scenario
    if findings and scenario.student.adaptive:
        return Problem(experiment, AdaptiveModel(scenario, population_of(scenario), dict(findings)))
    return Problem(experiment, _model_of(scenario))


def _rough_bytes(model: Model) -> int:
    student, rows = model.scenario.student, model.population.size
    numbers = 4096 + 8 * student.units**2 + (rows * student.inputs if model.scenario.data else 0)
    return int(min(8 * numbers, _KEPT_BYTES // _FEWEST_KEPT))


# A model keeps its pilots, which a study's summary would otherwise have to run again.
@cachetools.cached(cachetools.LRUCache(_KEPT_BYTES, _rough_bytes), lock=threading.Lock())
def _model_of(scenario: Scenario) -> Model:
    kind = AdaptiveModel if scenario.student.adaptive else FixedModel
    with one_blas_thread():
        return kind(scenario, population_of(scenario))
