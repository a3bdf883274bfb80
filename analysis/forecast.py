"""A table's held-out learning curves by theory, on the sweep's own sizes and beyond its rows."""

import functools
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from simulate.experiment import Experiment
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.sets.selection import select
from theory.curves.held_out import held_out

FORECAST = [f"held_out{name}{se}" for name in ("", "_eps_bayes", "_rmse") for se in ("", "_se")]
MULTIPLES = (1, 2, 4, 10)  # of the table's rows, which every forecast reaches
_WIDEST_STEP = 2.6  # the ratio of neighbouring P on a curve


def label_unit(experiment: Experiment) -> float:
    """What 1 in the labels that are trained on is in the label's own units."""
    return select(experiment.data).label_unit if experiment.data else 1.0


@np.errstate(invalid="ignore", divide="ignore")
def as_rmse(unit: Any, eps: Any, eps_se: Any) -> tuple[Any, Any]:
    """√(2ε) in the label's own units, and its standard error: for numbers, or for columns."""
    root = np.sqrt(2 * eps)
    return unit * root, unit * eps_se / (root + (root == 0))


def forecast_at(problem: Problem, examples: int, temperature: float) -> dict[str, Any]:
    """The columns FORECAST and a `held_out_note`. They need data and a fixed basis."""
    experiment, model = problem
    if not (experiment.data and model.basis):
        return dict.fromkeys(FORECAST, math.nan) | {"held_out_note": ""}
    with one_blas_thread():
        found = held_out(model.basis, examples, temperature)
    values = *found[:4], *as_rmse(label_unit(experiment), found.eps_bayes, found.eps_bayes_se)
    return dict(zip(FORECAST, values, strict=True)) | {
        "held_out_note": found.reason or found.caution
    }


@functools.lru_cache(maxsize=2)
def forecast_curves(problem: Problem) -> pd.DataFrame:
    """Rows of `forecast_at` along each curve of the sweep, close enough in P to be joined.

    The column `curve` holds what is fixed along it: T, or else αβ.
    """
    experiment, model = problem
    known = {point.examples for point in experiment.grid}
    known |= {int(model.population.size) * multiple for multiple in MULTIPLES}
    sizes = set(known)
    for low, high in itertools.pairwise(sorted(known)):
        steps = math.ceil(math.log(high / low, _WIDEST_STEP))
        sizes |= {round(size) for size in np.geomspace(low, high, steps + 1)}
    rows = []
    for value, size in itertools.product(experiment.curves, sorted(sizes)):
        temperature = experiment.temperature_on(value, size)
        row = {"curve": value, "P": size, "T": temperature}
        rows.append(row | forecast_at(problem, size, temperature))
    return pd.DataFrame(rows)
