"""An experiment together with its model, which is worked out once and then shared."""

import functools
from typing import Any, NamedTuple

from simulate.experiment import Experiment, Scenario
from simulate.models.adaptive.model import AdaptiveModel
from simulate.models.fixed.model import FixedModel
from simulate.models.model import Model
from simulate.numerics.blas import one_blas_thread
from simulate.sets import population_of


class Problem(NamedTuple):
    """All that a worker needs to compute samples, and that an analysis needs beside them."""

    experiment: Experiment
    model: Model


def problem_of(experiment: Experiment, findings: dict[str, Any] | None = None) -> Problem:
    """With the `Model.findings` of an earlier run, its searches are not made again."""
    scenario = experiment.scenario
    if findings and scenario.student.adaptive:
        return Problem(experiment, AdaptiveModel(scenario, population_of(scenario), findings))
    return Problem(experiment, _model_of(scenario))


@functools.lru_cache(maxsize=8)
def _model_of(scenario: Scenario) -> Model:
    kind = AdaptiveModel if scenario.student.adaptive else FixedModel
    with one_blas_thread():
        return kind(scenario, population_of(scenario))
