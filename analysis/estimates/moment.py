"""The estimates at one time of one path, from its rows of the dynamics table."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from analysis.estimates.draws import NEGLIGIBLE
from analysis.estimates.path_tails import unseen_error
from analysis.estimates.point import QUANTILES
from analysis.estimates.statistics import crossed_error, standard_error
from simulate.common.status import STATUSES
from simulate.ensembles import ENSEMBLES
from simulate.methods.dynamics.stepping import FROZEN
from simulate.models.model import ORDER_PARAMETERS
from simulate.models.problem import Problem
from theory.populations.population import ROUNDING

_MEANS = ("eps_g", "eps_t", "excess", "gain", "step_bias", *ORDER_PARAMETERS)
_BIASES = [f"{name}_step_bias" for name in ("eps_t", *ORDER_PARAMETERS)]
_SURE, _BY_CHANCE = 4, 3e-5  # standard errors, and the chance that noise alone goes so far
_WILD = 10  # even a twin on other noise would scatter only √2 times as much as the path
_SLIGHT_BIAS = 0.003  # of ε_g, under which a bias only widens the error bar
_ADVICE = {
    "heavy_tail": "rare sets dominate the mean: raise sweep.training_sets, or use the quantiles",
    "unmixed": "the step's bias exceeds the error: lower dynamics.step",
    "diverged": "a path blew up, or grew too stiff: lower dynamics.step, or the last time",
    "ill_conditioned": "float64 cannot resolve the error by this time: stop earlier, or raise T",
}


class _Mean(NamedTuple):
    value: float
    error: float


def measure_moment(problems: dict[int, Problem], rows: pd.DataFrame) -> dict[str, Any]:
    """The means over sets and draws, with the errors that their status allows.

    Args:
        problems: By the `draw` of the rows.
        rows: With `gain` and `from_exact`, each set's distance from two other rows of its own.
    """
    row: dict[str, Any] = {
        "training_sets": rows["draw"].value_counts().min(),
        "flagged_sets": int((rows["status"] != "ok").sum()),
        "status": max(rows["status"].unique(), key=STATUSES.index),
    }
    if row["status"] == "ok":
        means = _means(rows)
        row["status"] = _judge(problems, rows, means)
    if row["status"] in ("ok", "heavy_tail", "unmixed"):
        row |= _with_errors(means, row["status"]) | rows[["steps", "acceptance"]].mean().to_dict()
        quantiles = np.quantile(rows["eps_g"], [*QUANTILES.values()])
        row |= {f"eps_g_{level}": each for level, each in zip(QUANTILES, quantiles, strict=True)}
    return row | {"advice": _ADVICE.get(row["status"], "")}


def _means(rows: pd.DataFrame) -> dict[str, _Mean]:
    """The scatter over rows includes any error of a row's own, which is therefore its floor."""
    drawn, means = ENSEMBLES[rows["ensemble"].iloc[0]].draws_sets, {}
    for name in *_MEANS, *_BIASES, "from_exact":
        known = rows[["draw", "set", name]].dropna()
        if known["draw"].nunique() > 1:
            table = known.pivot(index="draw", columns="set", values=name)
            means[name] = _Mean(table.mean(axis=1).mean(), crossed_error(table, drawn=drawn).total)
        else:
            means[name] = _Mean(known[name].mean(), standard_error(known[name].to_numpy()))

    # On the same sets only the paths' own noise counts, which is known well even from a few sets.
    # But the paths of all draws share their random numbers, so theirs would not add up.
    own = _error_of_mean(rows["eps_g_se"])
    if math.isfinite(own) and rows["draw"].nunique() == 1:
        means["from_exact"] = _Mean(means["from_exact"].value, own)

    larger = np.maximum if drawn else np.fmax
    for name, column in ("eps_g", "eps_g_se"), ("excess", "eps_g_se"), ("eps_t", "eps_t_se"):
        floor = _error_of_mean(rows[column])
        if len(rows) > 1:
            floor = np.nan_to_num(floor)  # a single path on each set has no error of its own
        means[name] = _Mean(means[name].value, float(larger(means[name].error, floor)))
    return means


def _error_of_mean(errors: pd.Series) -> float:
    """That of independent values, each with one of these errors."""
    return float(np.hypot.reduce(errors.to_numpy(), initial=0.0) / len(errors))


def _judge(problems: dict[int, Problem], rows: pd.DataFrame, means: dict[str, _Mean]) -> str:
    first, eps_g = rows.iloc[0], means["eps_g"]
    if first["method"] != "exact" and first["time"] and eps_g.value < _resolution(problems):
        return "ill_conditioned"
    freedom = min((n - 1 for n in rows[["draw", "set"]].nunique() if n > 1), default=1)
    for name, of_bias in ("eps_g", "step_bias"), ("eps_t", "eps_t_step_bias"):
        bias, biased = means[of_bias], means[name]
        noise = stdtrit(freedom, 1 - _BY_CHANCE) * bias.error
        if len(rows) == 1:  # with no scatter over sets, the paths' own is the only measure
            noise = _SURE * rows[f"{name}_se"].iloc[0]
        if bias.error > _WILD * biased.error:  # then it is not noise, but a bias on a few sets
            noise = 0.0
        if abs(bias.value) > np.nanmax([biased.error, noise, _SLIGHT_BIAS * eps_g.value]):
            return "unmixed"
    if not ENSEMBLES[first["ensemble"]].draws_sets:
        return "ok"
    unseen = np.mean([unseen_error(problems[draw], own) for draw, own in rows.groupby("draw")])
    allowed = NEGLIGIBLE * eps_g.error if len(problems) > 1 else 0.0
    return "heavy_tail" if unseen > allowed else "ok"


def _resolution(problems: dict[int, Problem]) -> float:
    """The least error that steps can show. An adaptive ε is a difference of terms like E[y²]."""
    return max(
        1e3 * ROUNDING * model.population.power if experiment.student.adaptive else 1e20 * FROZEN
        for experiment, model in problems.values()
    )


def _with_errors(means: dict[str, _Mean], status: str) -> dict[str, float]:
    """What is seen of a step's bias, beyond its own noise, is made part of the error bars."""

    def seen(bias: _Mean) -> float:
        return math.sqrt(np.fmax(bias.value**2 - np.nan_to_num(bias.error) ** 2, 0.0))

    row = {name: means[name].value for name in _MEANS} | {"step_bias_se": means["step_bias"].error}
    bias = seen(means["step_bias"])
    if status != "unmixed":
        for name in "eps_t", *ORDER_PARAMETERS:
            row[f"{name}_se"] = math.hypot(means[name].error, seen(means[f"{name}_step_bias"]))
    if status != "ok":
        return row | {"gain": math.nan}
    for name in "eps_g", "excess", "gain":
        row[f"{name}_se"] = (
            math.hypot(means[name].error, bias) if math.isfinite(row[name]) else math.nan
        )
    error = math.hypot(means["from_exact"].error, means["step_bias"].value, 1e-9 * row["eps_g"])
    return row | {"z_exact": means["from_exact"].value / error if error else math.nan}
