"""How close the high-temperature limit is, and which theory is closer."""

import functools
import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.estimates.columns import completed
from analysis.estimates.rows import comparable, leading
from analysis.predictions.equilibrium import THEORIES, caution, working_theory
from analysis.predictions.theory import beside, over_points
from analysis.statistics import jackknife
from simulate.loading.sources import Source, load_problem
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Spec
from simulate.tasks.ensembles import ENSEMBLES
from theory.curves import CURVES
from theory.curves.high_temperature import equipartition
from theory.curves.planning import high_t_holds_from
from theory.no_answer import NoAnswer
from theory.students.linear_model import LinearModel

TOLERANCE = 0.1
IN_PASSING = "the sweep is close only in passing, since the ratio moves away again at larger P"
_BEYOND = (2, 4, 16, 256)  # times the largest P of a sweep


def require_tolerance(tolerance: float) -> None:
    """Raise ValueError unless it is a share."""
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must be between 0 and 1, not {tolerance}")


def series_column(experiment: Spec) -> str:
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
        summary: From `summarise`. The best method of the first ensemble with a ratio is used.
        tolerance: The largest |ratio - 1| that counts as close.

    Returns:
        A row per `T`, or per `alpha_beta` if the sweep holds that fixed. `measured` is the least P
        of the sweep from which every point is "ok" and that close, or inf if there is none.
        `measured_low` and `measured_high` give each point two standard errors either way. A curve
        that only crosses eq. 18, and by `theory` leaves it again, has no onset. `predicted` is by
        `theory`, and inf means never. `note` says why a value is missing or doubtful.
    """
    require_tolerance(tolerance)
    summary = completed(summary)
    problem = load_problem(spec)
    column = series_column(problem.experiment)
    curves = [
        curve.sort_values("P", ascending=False) for _, curve in comparable(summary).groupby(column)
    ]

    def onset(curve: pd.DataFrame) -> dict[str, Any]:
        last = curve.iloc[0]
        miss = (curve["ratio"] - 1).abs()
        margin = 2 * curve["ratio_se"]
        measured = {
            name: min(curve["P"][(miss <= tolerance + slack).cummin()], default=math.inf)
            for name, slack in [
                ("measured", 0),
                ("measured_low", margin),
                ("measured_high", -margin),
            ]
        }
        row = {column: last[column]} | measured
        row |= predicted_onset(problem, last["ensemble"], last[column], tolerance)
        if row["measured_low"] < math.inf and _moves_away(problem, last, tolerance):
            row |= dict.fromkeys(measured, math.inf) | {"note": IN_PASSING}
        return row

    return pd.DataFrame(over_points(problem.model.linear, onset, curves))


@functools.lru_cache(maxsize=8)
@one_blas_thread()
def predicted_onset(
    problem: Problem, ensemble: str, curve: float, tolerance: float, theory: str = ""
) -> dict[str, Any]:
    """The `predicted`, `theory` and `note` of `high_t_onset`, on one of the sweep's `curves`.

    Args:
        theory: Of training sets, in place of the best one.
    """
    if not (basis := problem.model.linear):
        return {"predicted": math.nan, "theory": "", "note": "this network has no tangent theory"}
    temperature_at = functools.partial(problem.experiment.temperature_on, curve)
    name = _theory_to_ask(basis, ensemble, theory)
    try:
        size = high_t_holds_from(basis, temperature_at, tolerance, CURVES[name])
        note = caution(name, basis, size, temperature_at(size)) if size < math.inf else ""
    except NoAnswer as reason:
        return {"predicted": math.nan, "theory": name, "note": str(reason)}
    return {"predicted": size, "theory": name, "note": note}


def _theory_to_ask(basis: LinearModel, ensemble: str, wanted: str = "") -> str:
    return (wanted or working_theory(basis)) if ENSEMBLES[ensemble].draws_sets else "high_t_prior"


def _moves_away(problem: Problem, last: pd.Series, tolerance: float) -> bool:
    """Whether theory puts the curve outside the tolerance past its last row, and further out."""
    experiment, model = problem
    if not (model.linear and last["T"]):
        return False
    sizes = last["P"] * np.array([1.0, *_BEYOND])
    temperatures = experiment.temperature_on(last[series_column(experiment)], sizes)
    theory = CURVES[_theory_to_ask(model.linear, last["ensemble"])]
    excess = theory(model.linear, sizes, temperatures).excess
    here, *beyond = np.abs(excess / equipartition(model.linear.rank, sizes, temperatures) - 1)
    return any(miss > max(tolerance, here) for miss in beyond)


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
    rows = leading(completed(summary), "quenched").query("status == 'ok' and excess > 0")
    rows = rows.set_index(["P", "T"])
    theory = beside(load_problem(spec), THEORIES, [("quenched", "")])
    theory = theory.set_index(["P", "T"]).loc[rows.index]
    theory = theory.filter([f"{name}_excess" for name in CURVES]).replace(math.inf, math.nan)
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
