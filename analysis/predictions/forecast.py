"""A table's held-out learning curves by theory, on the sweep's own sizes and beyond its rows."""

import functools
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.predictions.theory import Found, over_points, theory
from simulate.costs import cavity_is_quick
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.spec.data import Data
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
from simulate.store.migration import stored_factor
from simulate.tables.selection import lines_of, select
from simulate.tasks.ensembles import ENSEMBLES, FORWARD, HELD_OUT, later_rows, usual_tests
from simulate.tasks.folds import blocks_of, originals_of
from simulate.tasks.held_out import LaterRows
from theory.curves.held_out import (
    ONE_ROW,
    Folds,
    Forecast,
    held_out,
    leave_one_group_out,
    no_forecast,
)
from theory.no_answer import NoAnswer
from theory.ridge import LINE_RIDGE, Ridges

FORECAST = [f"held_out{name}{se}" for name in ("", "_eps_bayes", "_rmse") for se in ("", "_se")]
ONE_SPLIT = "every set is the same split, so their scatter gives no error bar"
_ON_ANY_ROWS = ("quenched", "held_out")  # the ensembles that take rows in no order
_MULTIPLES = (1, 2, 10)
_WIDEST_STEP = 2.6  # the ratio of neighbouring P on a curve
_MOST_PRODUCTS = 10**11  # rows × inputs², for a straight line to be fitted


def label_unit(experiment: Spec) -> float:
    """What 1 in the labels that are trained on is in the label's own units."""
    return select(experiment.data).label_unit if experiment.data else 1.0


@np.errstate(invalid="ignore", divide="ignore")
def as_rmse(unit: Any, eps: Any, eps_se: Any) -> tuple[Any, Any]:
    """√(2ε) in the label's own units, and its standard error: for numbers, or for columns."""
    root = np.sqrt(2 * eps)
    return unit * root, unit * eps_se / (root + (root == 0))


def holds_out_any_rows(problem: Problem) -> bool:
    """Whether it has a table that is tested in no order. A series is so only if that is asked."""
    experiment = problem.experiment
    if not experiment.data:
        return False
    return HELD_OUT.name in (*usual_tests(select(experiment.data)), *experiment.sweep.ensembles)


def has_forecast(problem: Problem) -> bool:
    """Whether the theory `held_out` applies."""
    return bool(problem.model.regression) and holds_out_any_rows(problem)


def _is_a_series(problem: Problem) -> bool:
    return bool(problem.experiment.data and problem.experiment.data.is_a_series)


@theory("held_out", FORECAST, _ON_ANY_ROWS, applies=has_forecast)
def _held_out(problem: Problem, point: Point) -> Found:
    experiment = problem.experiment
    assert experiment.data
    found = on_fresh_rows(problem, *point)
    reason = found.reason or found.caution
    if reason == ONE_ROW:
        line = lines_of(experiment.data)[found.largest]
        reason += f" (it is {experiment.data.table.row_word} {line})"
    rmse = as_rmse(label_unit(experiment), found.eps_bayes, found.eps_bayes_se)
    return Found(dict(zip(FORECAST, (*found[:4], *rmse), strict=True)), reason)


def on_fresh_rows(problem: Problem, examples: float, temperature: float) -> Forecast:
    """The error of a network of these units, on rows that had no part in placing or training it."""
    return _memory(problem)(examples, temperature)


@functools.lru_cache(maxsize=2)
def _memory(problem: Problem) -> Any:
    return functools.lru_cache(maxsize=256)(functools.partial(_on_fresh_rows, problem))


@one_blas_thread()
def _on_fresh_rows(problem: Problem, examples: float, temperature: float) -> Forecast:
    experiment, model = problem
    assert experiment.data
    rows, size = select(experiment.data), model.population.size
    if rows.groups is not None and examples == size:
        found = leave_one_group_out(_folds(problem), blocks_of(rows), temperature)
    elif rows.groups is not None or (experiment.data.is_a_series and examples > size):
        found = no_forecast(NoAnswer(why_no_forecast(experiment.data)))
    else:
        # P rows with their copies are like so many fewer rows, each with so much more weight.
        places = np.unique(originals_of(rows))
        fewer = max(examples * len(places) / size, 1)
        found = held_out(_folds(problem), places, fewer, temperature * (len(places) / size))
    factor = stored_factor(experiment) or 1.0
    return found._replace(**{name: factor * getattr(found, name) for name in found._fields[:4]})


@functools.lru_cache(maxsize=2)
def _folds(problem: Problem) -> Folds:
    """The student of each fold, or else the only one."""
    folds: Any = [
        (problem.in_fold(fold).model.regression, ~fold.known)
        for fold in problem.experiment.folds(HELD_OUT)
    ]
    return folds or [(problem.model.regression, np.full(int(problem.model.population.size), True))]


def why_no_forecast(data: Data) -> str:
    """Nothing, if the table's rows can be taken to be independent."""
    if data.groups:
        return "rows of a group are not independent, so there is theory only for the whole table"
    if data.is_a_series:
        return "rows of a series are not independent, so there is no forecast"
    return ""


def forecast_sizes(data: Data) -> list[int]:
    """The table's own size, and the multiples of it that every forecast reaches."""
    multiples = _MULTIPLES[:1] if why_no_forecast(data) else _MULTIPLES
    return [len(select(data).labels) * multiple for multiple in multiples]


def forward_tasks(experiment: Spec, examples: int) -> list[LaterRows]:
    """Those that take the sets of the ensemble "forward" in turn, at one P."""
    assert experiment.data
    rows = select(experiment.data)
    folds = (fold for fold in experiment.folds(FORWARD) if examples <= fold.most_examples)
    tasks: list[Any] = [fold.task(rows.inputs, rows.labels) for fold in folds]
    return tasks or [later_rows(rows)]


@theory("forward", ["last_value_rmse"], ("forward",), applies=_is_a_series)
def _last_value(problem: Problem, point: Point) -> Found:
    """The RMSE of repeating the last value, on the stretches that "forward" is tested on."""
    assert problem.experiment.data
    rows = select(problem.experiment.data)
    if point.examples > later_rows(rows).most_examples:
        return Found({"last_value_rmse": math.nan})
    tasks = forward_tasks(problem.experiment, point.examples)
    rmse = math.sqrt(np.mean([task.mean_ahead(rows.changes**2, point.examples) for task in tasks]))
    is_one_split = sum(len(task.moments(point.examples)) for task in tasks) == 1
    return Found({"last_value_rmse": rmse}, ONE_SPLIT if is_one_split else "")


@theory("", ["linear_rmse"], (*_ON_ANY_ROWS, "high_t"), applies=holds_out_any_rows)
def _straight_line(problem: Problem, _: Point) -> Found:
    assert problem.experiment.data
    return Found({"linear_rmse": straight_line(problem.experiment.data)})


@functools.lru_cache(maxsize=8)
@one_blas_thread()
def straight_line(data: Data) -> float:
    """The RMSE of least squares on all the inputs, leaving out a row with its copies and group."""
    table = select(data)
    count, width = table.inputs.shape
    if count * width**2 > _MOST_PRODUCTS:
        return math.nan
    centred = table.inputs - table.inputs.mean(axis=0)
    features = np.column_stack([centred / centred.std(axis=0), np.ones(count)])
    fits = Ridges(features, table.labels - table.labels.mean(), blocks_of(table))
    residuals = fits.left_out(LINE_RIDGE * count).residuals
    return table.label_unit * math.sqrt(np.mean(residuals**2))


@functools.lru_cache(maxsize=2)
def forecast_curves(problem: Problem) -> pd.DataFrame:
    """The columns FORECAST along each curve, and between the sweep's P where that is quick.

    The column `curve` holds what is fixed along it: T, or else αβ. `held_out_note` says
    why a value is missing or doubtful.
    """
    experiment = problem.experiment
    assert experiment.data
    known = {*(point.examples for point in experiment.grid), *forecast_sizes(experiment.data)}
    sizes = set(known)
    linear = problem.model.linear
    is_quick = linear and cavity_is_quick(linear, in_time=False)
    for low, high in itertools.pairwise(sorted(known) if is_quick else []):
        steps = math.ceil(math.log(high / low, _WIDEST_STEP))
        sizes |= {round(size) for size in np.geomspace(low, high, steps + 1)}

    def row_at(place: tuple[float, int]) -> dict[str, Any]:
        value, size = place
        point = Point(size, experiment.temperature_on(value, size))
        row = {"curve": value, "P": size, "T": point.temperature}
        if not has_forecast(problem):
            return row
        values, reason = _held_out.at(problem, point)
        return row | {**values, "held_out_note": reason}

    places = list(itertools.product(experiment.curves, sorted(sizes)))
    rows = over_points(problem.model.regression, row_at, places)
    table = pd.DataFrame(rows, columns=["curve", "P", "T", *FORECAST, "held_out_note"])
    return table.assign(held_out_note=table["held_out_note"].astype("str").fillna(""))


@theory("", [], tuple(ENSEMBLES))
def _units(problem: Problem, _: Point) -> Found:
    """What a summary needs to know of the table. This is no column of its own."""
    return Found({"label_unit": label_unit(problem.experiment)})


THEORIES = (_units, _held_out, _straight_line, _last_value)
