"""A table's held-out learning curves by theory, on the sweep's own sizes and beyond its rows."""

import functools
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from simulate.ensembles import FORWARD
from simulate.experiment import Data, Experiment
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.sets.selection import select
from theory.curves.held_out import ONE_ROW, Forecast, held_out, leave_one_group_out, no_forecast
from theory.curves.prediction import NoAnswer
from theory.fixed_basis import FixedBasis

FORECAST = [f"held_out{name}{se}" for name in ("", "_eps_bayes", "_rmse") for se in ("", "_se")]
ONE_SPLIT = "forward: every set is the same split, so their scatter gives no error bar"
_MULTIPLES = (1, 2, 4, 10)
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
        found = _on_fresh_rows(model.basis, experiment.data, examples, temperature)
    note = found.reason or found.caution
    if note == ONE_ROW:
        line = select(experiment.data).lines[found.largest]
        note += f" (it is {experiment.data.table.row_word} {line})"
    values = *found[:4], *as_rmse(label_unit(experiment), found.eps_bayes, found.eps_bayes_se)
    return dict(zip(FORECAST, values, strict=True)) | {"held_out_note": note}


def _on_fresh_rows(basis: FixedBasis, data: Data, examples: int, temperature: float) -> Forecast:
    groups = select(data).groups
    if groups is not None and examples == len(groups):
        return leave_one_group_out(basis, groups, temperature)
    if groups is not None or (data.time and examples > basis.population.size):
        return no_forecast(NoAnswer(why_no_forecast(data)))
    return held_out(basis, examples, temperature)


def why_no_forecast(data: Data) -> str:
    """Nothing, if the table's rows can be taken to be independent."""
    if data.groups:
        return "rows of a group are not independent, so there is theory only for the whole table"
    return "rows of a series are not independent, so there is no forecast" if data.time else ""


def forecast_sizes(data: Data) -> list[int]:
    """The table's own size, and the multiples of it that every forecast reaches."""
    multiples = _MULTIPLES[:1] if why_no_forecast(data) else _MULTIPLES
    return [len(select(data).labels) * multiple for multiple in multiples]


def last_value_at(experiment: Experiment, examples: int) -> dict[str, Any]:
    """The RMSE of repeating the last value, on the rows that `forward` measures, and a note."""
    data = experiment.data
    if not (data and data.time) or examples > FORWARD.most_examples(data):
        return {"last_value_rmse": math.nan, "forward_note": ""}
    table = FORWARD.table(data)
    squares = table.mean_ahead(select(data).changes ** 2, examples)
    note = ONE_SPLIT if len(table.moments(examples)) == 1 else ""
    return {"last_value_rmse": math.sqrt(squares), "forward_note": note}


@functools.lru_cache(maxsize=2)
def forecast_curves(problem: Problem) -> pd.DataFrame:
    """Rows of `forecast_at` along each curve of the sweep, close enough in P to be joined.

    The column `curve` holds what is fixed along it: T, or else αβ.
    """
    experiment = problem.experiment
    assert experiment.data
    known = {*(point.examples for point in experiment.grid), *forecast_sizes(experiment.data)}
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
