"""A table's held-out learning curves by theory, on the sweep's own sizes and beyond its rows."""

import functools
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from analysis.predictions.theory import Found, theory
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.spec.data import Data
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
from simulate.spec.tuned import sample_of
from simulate.tables.selection import lines_of, select
from simulate.tasks.ensembles import ENSEMBLES, later_rows
from simulate.tuning.growth import Growth, doubt_of, growth_of
from theory.curves.held_out import ONE_ROW, Forecast, held_out, leave_one_group_out, no_forecast
from theory.no_answer import NoAnswer
from theory.ridge import Ridges

FORECAST = [f"held_out{name}{se}" for name in ("", "_eps_bayes", "_rmse") for se in ("", "_se")]
RETUNED = ["retuned_rmse", "retuned_rmse_low", "retuned_rmse_high"]
ONE_SPLIT = "every set is the same split, so their scatter gives no error bar"
_ON_ANY_ROWS = ("quenched", "held_out")  # the ensembles that take rows in no order
_ROUGH = "with so little noise, the forecast can be off twofold"
_MULTIPLES = (1, 2, 4, 10)
_WIDEST_STEP = 2.6  # the ratio of neighbouring P on a curve
_LITTLE_NOISE = 0.1  # as a share of the error
_COVERED = 0.9  # by the interval of `retuned_rmse`
_MOST_PRODUCTS = 10**11  # rows × inputs², for a straight line to be fitted


def label_unit(experiment: Spec) -> float:
    """What 1 in the labels that are trained on is in the label's own units."""
    return select(experiment.data).label_unit if experiment.data else 1.0


@np.errstate(invalid="ignore", divide="ignore")
def as_rmse(unit: Any, eps: Any, eps_se: Any) -> tuple[Any, Any]:
    """√(2ε) in the label's own units, and its standard error: for numbers, or for columns."""
    root = np.sqrt(2 * eps)
    return unit * root, unit * eps_se / (root + (root == 0))


def _has_forecast(problem: Problem) -> bool:
    return bool(problem.experiment.data and problem.model.basis)


def _has_growth(problem: Problem) -> bool:
    """Only a tuned network under the kernel prior has a process that describes its table."""
    experiment = problem.experiment
    if not (experiment.data and experiment.student.tune and experiment.prior.kind == "kernel"):
        return False
    return not why_no_forecast(experiment.data)


def _is_a_series(problem: Problem) -> bool:
    return bool(problem.experiment.data and problem.experiment.data.time)


@theory("held_out", FORECAST, _ON_ANY_ROWS, applies=_has_forecast)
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


@theory("retuned", RETUNED, _ON_ANY_ROWS, applies=_has_growth)
def _retuned(problem: Problem, point: Point) -> Found:
    return Found(dict(zip(RETUNED, retuned_at(problem, *point), strict=True)))


def on_fresh_rows(problem: Problem, examples: float, temperature: float) -> Forecast:
    """The error of this very network, corrected for its having been chosen from the rows."""
    return _memory(problem)(examples, temperature)


@functools.lru_cache(maxsize=2)
def _memory(problem: Problem) -> Any:
    return functools.lru_cache(maxsize=256)(functools.partial(_on_fresh_rows, problem))


@one_blas_thread()
def _on_fresh_rows(problem: Problem, examples: float, temperature: float) -> Forecast:
    experiment, model = problem
    assert experiment.data and model.basis
    groups, size = select(experiment.data).groups, model.population.size
    if groups is not None and examples == size:
        found = leave_one_group_out(model.basis, groups, temperature)
    elif groups is not None or (experiment.data.time and examples > size):
        found = no_forecast(NoAnswer(why_no_forecast(experiment.data)))
    elif examples > size and (growth := growth_at(problem, temperature)):
        return _grown(on_fresh_rows(problem, size, temperature), growth, examples)
    else:
        found = held_out(model.basis, examples, temperature)
    return found.times(experiment.student.optimism or 1.0)


def _grown(now: Forecast, growth: Growth, examples: float) -> Forecast:
    """Its error bar is the table's sampling error together with the power law's."""
    share = growth.fixed(examples)
    mean = share * now.eps_bayes
    error = math.hypot(share * now.eps_bayes_se, 2 * mean * doubt_of(share))
    thermal = (now.eps_g - now.eps_bayes) * growth.rows / examples
    is_rough = growth.retuned(math.inf) < _LITTLE_NOISE
    caution = now.caution or (_ROUGH if is_rough else "")
    return Forecast(mean + thermal, error, mean, error, caution=caution, largest=now.largest)


@functools.lru_cache(maxsize=16)
@one_blas_thread()
def _growth(experiment: Spec, temperature: float) -> Growth | None:
    assert experiment.data
    ridge = temperature / experiment.prior.weights**2
    return growth_of(experiment.scenario.basis, ridge, sample_of(select(experiment.data)))


def growth_at(problem: Problem, temperature: float) -> Growth | None:
    """How the error of a tuned network would fall with more rows, if that is known."""
    return _growth(problem.experiment, temperature) if _has_growth(problem) else None


def retuned_at(problem: Problem, examples: float, temperature: float) -> tuple[float, ...]:
    """The columns RETUNED, from the table's own size on. The interval is to cover nine in ten."""
    growth = growth_at(problem, temperature)
    if not growth or examples < growth.rows:
        return (math.nan,) * 3
    now = on_fresh_rows(problem, growth.rows, temperature)
    rmse, error = as_rmse(label_unit(problem.experiment), now.eps_bayes, now.eps_bayes_se)
    reach = ndtri((1 + _COVERED) / 2)
    share = growth.retuned(examples)
    factor = math.exp(
        reach * math.hypot(error / rmse, doubt_of(share) if examples > growth.rows else 0)
    )
    later = rmse * math.sqrt(share)
    highest = later * factor
    if not beats_the_mean(problem, temperature):  # so all of the error may be noise
        highest = max(highest, rmse + reach * error)
    return later, rmse * math.sqrt(growth.hopeful(examples)) / factor, highest


def beats_the_mean(problem: Problem, temperature: float) -> bool:
    """Whether the network's held-out error is two standard errors under the labels' own."""
    assert problem.experiment.data
    labels = select(problem.experiment.data).labels
    now = on_fresh_rows(problem, len(labels), temperature)
    return bool(now.eps_bayes + 2 * now.eps_bayes_se < labels.var() / 2)


def why_no_forecast(data: Data) -> str:
    """Nothing, if the table's rows can be taken to be independent."""
    if data.groups:
        return "rows of a group are not independent, so there is theory only for the whole table"
    return "rows of a series are not independent, so there is no forecast" if data.time else ""


def forecast_sizes(data: Data) -> list[int]:
    """The table's own size, and the multiples of it that every forecast reaches."""
    multiples = _MULTIPLES[:1] if why_no_forecast(data) else _MULTIPLES
    return [len(select(data).labels) * multiple for multiple in multiples]


@theory("forward", ["last_value_rmse"], ("forward",), applies=_is_a_series)
def _last_value(problem: Problem, point: Point) -> Found:
    """The RMSE of repeating the last value, on the stretches that "forward" is tested on."""
    assert problem.experiment.data
    rows = select(problem.experiment.data)
    task = later_rows(rows)
    if point.examples > task.most_examples:
        return Found({"last_value_rmse": math.nan})
    rmse = math.sqrt(task.mean_ahead(rows.changes**2, point.examples))
    is_one_split = len(task.moments(point.examples)) == 1
    return Found({"last_value_rmse": rmse}, ONE_SPLIT if is_one_split else "")


@theory(
    "", ["linear_rmse"], (*_ON_ANY_ROWS, "high_t"), applies=lambda problem: problem.experiment.data
)
def _straight_line(problem: Problem, _: Point) -> Found:
    assert problem.experiment.data
    return Found({"linear_rmse": straight_line(problem.experiment.data)})


@functools.lru_cache(maxsize=8)
@one_blas_thread()
def straight_line(data: Data) -> float:
    """The RMSE of least squares on all the inputs, leaving out one row or one group."""
    table = select(data)
    count, width = table.inputs.shape
    if count * width**2 > _MOST_PRODUCTS:
        return math.nan
    centred = table.inputs - table.inputs.mean(axis=0)
    features = np.column_stack([centred / centred.std(axis=0), np.ones(count)])
    fits = Ridges(features, table.labels - table.labels.mean(), table.groups)
    residuals = fits.left_out(1e-8 * count).residuals  # so that a level of one row has an answer
    return table.label_unit * math.sqrt(np.mean(residuals**2))


@functools.lru_cache(maxsize=2)
def forecast_curves(problem: Problem) -> pd.DataFrame:
    """The columns FORECAST and RETUNED along each curve, close enough in P to be joined.

    The column `curve` holds what is fixed along it: T, or else αβ. `held_out_note` says
    why a value is missing or doubtful.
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
        if problem.model.basis:
            point = Point(size, temperature)
            values, reason = _held_out.at(problem, point)
            row |= {**values, **_retuned.at(problem, point).values, "held_out_note": reason}
        rows.append(row)
    table = pd.DataFrame(rows, columns=["curve", "P", "T", *FORECAST, *RETUNED, "held_out_note"])
    return table.assign(held_out_note=table["held_out_note"].astype("str").fillna(""))


@theory("", [], tuple(ENSEMBLES))
def _units(problem: Problem, _: Point) -> Found:
    """What a summary needs to know of the table. These are no columns of its own."""
    student = problem.experiment.student
    is_alike = student.held_out_factor == (student.optimism or 1.0)
    return Found({"label_unit": label_unit(problem.experiment), "is_simulated_alike": is_alike})


THEORIES = (_units, _held_out, _retuned, _straight_line, _last_value)
