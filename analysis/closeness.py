"""How close the high-temperature limit is, and which theory is closer."""

import functools
import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.predictions import free_parameters, predictions, working_theory
from analysis.statistics import jackknife
from analysis.summary import leading
from simulate.experiment import Spec
from simulate.problem import FixedProblem, blas, problem_of
from simulate.spec.loading import Source, load_spec
from theory.curves import CURVES
from theory.curves.prediction import NoAnswer
from theory.planning import high_t_holds_from

TOLERANCE = 0.1


def series_column(spec: Spec) -> str:
    """What the sweep holds fixed along a learning curve."""
    return "T" if spec.sweep.temperature else "alpha_beta"


def high_t_onset(spec: Source, summary: pd.DataFrame, tolerance: float = TOLERANCE) -> pd.DataFrame:
    """For each curve, the P from which the excess error is within `tolerance` of eq. 18's.

    `measured` is the least P of the sweep from which every point is `ok` and that close; it is
    inf if the sweep never gets there. `measured_low` and `measured_high` give each point two
    standard errors either way. `predicted` is by `theory`, and inf means never.
    """
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must be between 0 and 1, not {tolerance}")
    spec = load_spec(spec)
    column, rows = series_column(spec), []
    for value, curve in leading(summary).groupby(column):
        curve = curve.sort_values("P", ascending=False)
        miss, margin = (curve["ratio"] - 1).abs(), 2 * curve["ratio_se"]
        row: dict[str, Any] = {column: value}
        for name, slack in ("measured", 0), ("measured_low", margin), ("measured_high", -margin):
            row[name] = min(curve["P"][(miss <= tolerance + slack).cummin()], default=math.inf)
        rows.append(row | _predicted_onset(spec, float(value), tolerance))
    return pd.DataFrame(rows)


@functools.lru_cache(maxsize=64)
def _predicted_onset(spec: Spec, value: float, tolerance: float) -> dict[str, Any]:
    problem = problem_of(spec)
    if not isinstance(problem, FixedProblem):
        return {"predicted": math.nan, "theory": "", "note": "no theory for an adaptive basis"}

    def temperature(size: int) -> float:
        return value if spec.sweep.temperature else size / (spec.student.parameters * value)

    with blas().limit(limits=1):
        name = (
            working_theory(problem.basis) if "quenched" in spec.sweep.ensembles else "high_t_prior"
        )
        try:
            size, note = high_t_holds_from(problem.basis, temperature, tolerance, CURVES[name]), ""
        except NoAnswer as reason:
            size, note = math.nan, str(reason)
    return {"predicted": size, "theory": name, "note": note}


def rank_theories(spec: Source, samples: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """The theories by their mean relative `error` in the excess, over the quenched `ok` points.

    Only points at which every listed theory is finite count. `noise` is the error that a perfect
    theory would show, from the sampling of the sets alone.
    """
    columns = ["theory", "error", "error_se", "worst", "noise", "points"]
    rows = leading(summary, "quenched").query("status == 'ok' and excess > 0").set_index(["P", "T"])
    theory = predictions(load_spec(spec)).set_index(["P", "T"]).loc[rows.index]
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


def learning_coefficient(spec: Source, summary: pd.DataFrame) -> pd.DataFrame:
    """For each ensemble, (P/T)(ε_g - ε₀) at the `ok` point of largest P/T, beside q/2.

    The limit is approached slowly where there are spare units, so `drift`, the change from the
    point before, shows how settled the value is.
    """
    rows = []
    for ensemble in summary["ensemble"].unique():
        curve = leading(summary, ensemble).dropna(subset="learning_coefficient")
        curve = curve.sort_values(["alpha_beta", "P"]).drop_duplicates("alpha_beta", keep="last")
        if len(curve):
            last, drift = curve.iloc[-1], curve["learning_coefficient"].diff().iloc[-1]
            value = last["learning_coefficient"], last["learning_coefficient_se"], drift
            rows.append(
                (ensemble, last["P"], last["T"], *value, free_parameters(load_spec(spec)) / 2)
            )
    return pd.DataFrame(rows, columns=["ensemble", "P", "T", "value", "se", "drift", "regular"])
