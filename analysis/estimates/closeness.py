"""How close the high-temperature limit is, and which theory is closer."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.estimates.statistics import jackknife
from analysis.estimates.summary import comparable, leading
from analysis.theories import caution, over_points, predictions, working_theory
from simulate.ensembles import ENSEMBLES
from simulate.experiment import Experiment
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.spec.loading import Source, load_problem
from theory.curves import CURVES
from theory.curves.high_temperature import equipartition
from theory.curves.prediction import NoAnswer
from theory.linear_model import LinearModel
from theory.planning import high_t_holds_from

TOLERANCE = 0.1
IN_PASSING = "the sweep is close only in passing, since the ratio moves away again at larger P"
_BEYOND = (2, 4, 16, 256)  # times the largest P of a sweep


def require_tolerance(tolerance: float) -> None:
    """Raise ValueError unless it is a share."""
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must be between 0 and 1, not {tolerance}")


def series_column(experiment: Experiment) -> str:
    """What the sweep holds fixed along a learning curve."""
    return "T" if experiment.sweep.temperature else "alpha_beta"


def furthest(rows: pd.DataFrame) -> pd.Series:
    """The row whose excess error is off from eq. 18's by the largest factor, either way."""
    return rows.loc[rows["ratio"].combine(1 / rows["ratio"], max).idxmax()]


def high_t_onset(
    spec: Source | Problem, summary: pd.DataFrame, tolerance: float = TOLERANCE
) -> pd.DataFrame:
    """The P from which each curve's excess error stays within a tolerance of eq. 18's.

    Args:
        spec: What the run was made from: a preset's name, a path, a dict, or a `Spec`.
        summary: From `summarise`. The best method of the quenched ensemble is used.
        tolerance: The largest |ratio - 1| that counts as close.

    Returns:
        A row per `T`, or per `alpha_beta` if the sweep holds that fixed. `measured` is the least P
        of the sweep from which every point is "ok" and that close, or inf if there is none.
        `measured_low` and `measured_high` give each point two standard errors either way. A curve
        that only crosses eq. 18, and by `theory` leaves it again, has no onset. `predicted` is by
        `theory`, and inf means never. `note` says why a value is missing or doubtful.
    """
    require_tolerance(tolerance)
    problem = load_problem(spec)
    column, rows = series_column(problem.experiment), []
    curves = {
        _Series(problem, curve["ensemble"].iloc[0], float(value)): curve
        for value, curve in comparable(summary).groupby(column)
    }
    predict = functools.partial(_predicted_onset, tolerance=tolerance)
    predicted = over_points(problem.model.linear, predict, list(curves))
    for (theory, curve), prediction in zip(curves.items(), predicted, strict=True):
        curve = curve.sort_values("P", ascending=False)
        miss, margin = (curve["ratio"] - 1).abs(), 2 * curve["ratio_se"]
        row: dict[str, Any] = {column: theory.value}
        for name, slack in ("measured", 0), ("measured_low", margin), ("measured_high", -margin):
            row[name] = min(curve["P"][(miss <= tolerance + slack).cummin()], default=math.inf)
        row |= prediction
        if row["measured_low"] < math.inf and _moves_away(theory, curve["P"].iloc[0], tolerance):
            row |= dict.fromkeys(["measured", "measured_low", "measured_high"], math.inf)
            row["note"] = IN_PASSING
        rows.append(row)
    return pd.DataFrame(rows)


class _Series(NamedTuple):
    """One learning curve of a sweep, at any P."""

    problem: Problem
    ensemble: str
    value: float  # of its `series_column`

    def temperature(self, size: float) -> float:
        return self.problem.experiment.temperature_on(self.value, size)

    def theory(self, basis: LinearModel) -> str:
        """The name of the theory to ask."""
        return working_theory(basis) if ENSEMBLES[self.ensemble].draws_sets else "high_t_prior"


@functools.lru_cache(maxsize=64)
def _predicted_onset(series: _Series, tolerance: float) -> dict[str, Any]:
    if not (basis := series.problem.model.linear):
        return {"predicted": math.nan, "theory": "", "note": "this network has no tangent theory"}
    with one_blas_thread():
        name = series.theory(basis)
        try:
            size = high_t_holds_from(basis, series.temperature, tolerance, CURVES[name])
            note = caution(name, basis, size, series.temperature(size)) if size < math.inf else ""
        except NoAnswer as reason:
            size, note = math.nan, str(reason)
    return {"predicted": size, "theory": name, "note": note}


def _moves_away(series: _Series, last: int, tolerance: float) -> bool:
    """Whether theory puts the curve outside the tolerance past this P, and further than at it."""
    if not (basis := series.problem.model.linear) or not series.temperature(last):
        return False

    def miss(size: float) -> float:
        temperature = series.temperature(size)
        excess = CURVES[series.theory(basis)](basis, size, temperature).excess
        return abs(excess / equipartition(basis.rank, size, temperature) - 1)

    with one_blas_thread():
        bound = max(tolerance, miss(last))
        return any(miss(float(last) * factor) > bound for factor in _BEYOND)


def rank_theories(
    spec: Source | Problem, samples: pd.DataFrame, summary: pd.DataFrame
) -> pd.DataFrame:
    """The theories, by how near they come to the measured excess error.

    Only quenched points that are "ok", and at which every listed theory is finite, count.

    Args:
        spec: What the run was made from: a preset's name, a path, a dict, or a `Spec`.
        samples: The run's samples, for a jackknife over whole sets, which the points share.
        summary: From `summarise`.

    Returns:
        A row per `theory`, the best first. `error` is the mean of |theory / measured - 1| over the
        `points`, with `error_se`, and `worst` is its largest. `noise` is the `error` that a perfect
        theory would show, from the sampling of the sets alone.
    """
    columns = ["theory", "error", "error_se", "worst", "noise", "points"]
    rows = leading(summary, "quenched").query("status == 'ok' and excess > 0").set_index(["P", "T"])
    theory = predictions(load_problem(spec)).set_index(["P", "T"]).loc[rows.index]
    theory = theory[[f"{name}_excess" for name in CURVES]].replace(math.inf, math.nan)
    theory = theory.dropna(axis=1, how="all").dropna()
    if theory.empty:
        return pd.DataFrame(columns=columns)
    rows = rows.loc[theory.index]
    own = samples[
        (samples["ensemble"] == "quenched") & (samples["method"] == rows["method"].iloc[0])
    ]
    by_set = own.pivot(index="set", columns=["P", "T"], values="excess")[theory.index].to_numpy()

    def misses(means: np.ndarray) -> np.ndarray:
        return np.abs(theory.to_numpy() / means[:, None] - 1)

    error, error_se = jackknife(by_set, lambda means: misses(means).mean(axis=0))
    noise = math.sqrt(2 / math.pi) * (rows["eps_g_se"] / rows["excess"]).mean()
    names = theory.columns.str.removesuffix("_excess")
    values = names, error, error_se, misses(by_set.mean(axis=0)).max(axis=0), noise, len(theory)
    return pd.DataFrame(dict(zip(columns, values, strict=True))).sort_values(
        "error", ignore_index=True
    )


def learning_coefficient(spec: Source | Problem, summary: pd.DataFrame) -> pd.DataFrame:
    """The learning coefficient (P/T)(ε_g - ε₀), beside the q/2 of a regular network.

    Args:
        spec: What the run was made from: a preset's name, a path, a dict, or a `Spec`.
        summary: From `summarise`.

    Returns:
        A row per `ensemble`, at its "ok" point of largest P/T: `P`, `T`, the `value` and its `se`,
        and `regular` = q/2. The limit is approached slowly where there are spare units, so `drift`,
        the change from the point before, shows how settled the value is.
    """
    regular = load_problem(spec).model.free_parameters / 2
    rows = []
    for ensemble in summary["ensemble"].unique():
        curve = leading(summary, ensemble).dropna(subset="learning_coefficient")
        curve = curve.sort_values(["alpha_beta", "P"]).drop_duplicates("alpha_beta", keep="last")
        if len(curve):
            last, drift = curve.iloc[-1], curve["learning_coefficient"].diff().iloc[-1]
            value = last["learning_coefficient"], last["learning_coefficient_se"], drift
            rows.append((ensemble, last["P"], last["T"], *value, regular))
    return pd.DataFrame(rows, columns=["ensemble", "P", "T", "value", "se", "drift", "regular"])
