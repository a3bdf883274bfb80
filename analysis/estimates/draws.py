"""Pooling the draws of one setting, which all train on the same sets."""

import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.estimates.experiment import COLUMNS, Estimate, gaps_to_the_limit
from analysis.estimates.point import diagnostics, over_single_sets, withhold_errors
from analysis.estimates.provenance import KEYS
from analysis.estimates.statistics import crossed_error
from analysis.estimates.tails import error_by_pilot
from analysis.forecast import as_rmse
from analysis.theories import averaged
from simulate.common.status import STATUSES
from simulate.ensembles import ENSEMBLES
from simulate.models.model import ORDER_PARAMETERS

POOLED_COLUMNS = [*COLUMNS, "draws", "draw_share"]
_MEANS = (
    *("eps_g", "eps_t", "excess", "eps_bayes", "free_energy", "log_evidence"),
    *("gap_kappa", "gap_t_eff", "step_bias", *ORDER_PARAMETERS),
)
NEGLIGIBLE = 0.5  # of the pooled error: what draws with a heavy tail may add to it unseen
_DOMINANT, _ENOUGH_TO_TELL = 0.5, 8  # the share of the pooled mean from one draw, among so many


def pool(draws: list[dict[tuple[Any, ...], Estimate]]) -> pd.DataFrame:
    """A row for each point, from each draw's `estimate`."""
    rows = []
    for key in dict.fromkeys(key for points in draws for key in points):
        found = [points[key] for points in draws if key in points]
        row = _pooled(found) if len(found) > 1 else found[0].row
        rows.append(row | {"draws": len(found)})
    return pd.DataFrame(rows, columns=POOLED_COLUMNS)


def _pooled(draws: list[Estimate]) -> dict[str, Any]:
    rows = pd.DataFrame([draw.row for draw in draws])
    rows = rows.reindex(columns=rows.columns.union(COLUMNS, sort=False))
    sets = pd.concat([draw.sets.assign(draw=number) for number, draw in enumerate(draws)])
    row = {name: draws[0].row[name] for name in KEYS} | averaged(rows) | diagnostics(sets)
    row["training_sets"] = rows["training_sets"].min()
    row["free_energy_note"] = max(rows["free_energy_note"].dropna(), default="")
    drawn = ENSEMBLES[row["ensemble"]].draws_sets

    for name in _MEANS:
        row[name], row[f"{name}_se"] = _mean(name, rows, sets), math.nan
        if math.isfinite(row[name]):
            error = crossed_error(sets.pivot(index="draw", columns="set", values=name), drawn=drawn)
            own = np.hypot.reduce(rows[f"{name}_se"].fillna(0.0).to_numpy()) / len(rows)
            row[f"{name}_se"] = float(np.maximum(error.total, own))
            if name == "eps_g":
                row["draw_share"] = error.share_of_draws
    if rows["eps_g_median"].notna().all():
        row |= over_single_sets(sets, drawn=drawn)
    # The chains of all draws share their random numbers, so their z would not add up.
    row["z_exact"] = max(rows["z_exact"].dropna(), key=abs, default=math.nan)

    row["status"], row["advice"] = _judge(draws, rows, row["eps_g_se"])
    if rows["eps_t_se"].isna().any():
        row["eps_t_se"] = math.nan
    withhold_errors(row)
    errors = row["eps_bayes"], row["eps_bayes_se"]
    row["rmse"], row["rmse_se"] = as_rmse(draws[0].problem.experiment, *errors)
    return row | gaps_to_the_limit(row)


def _mean(name: str, rows: pd.DataFrame, sets: pd.DataFrame) -> float:
    """Of the draws' means. A draw that is not ok withholds its gaps, which the pool may need."""
    if name.startswith("gap") and sets[name].notna().all():
        return sets.groupby("draw")[name].mean().mean()
    return rows[name].mean(skipna=False)


def _judge(draws: list[Estimate], rows: pd.DataFrame, error: float) -> tuple[str, str]:
    """A flagged draw flags the point, unless its heavy tail is lost in the scatter of the draws."""
    status = max(rows["status"], key=STATUSES.index)
    flagged = [draw for draw in draws if draw.row["status"] == status != "ok"]
    if status == "heavy_tail":
        unseen = sum(error_by_pilot(draw.problem, draw.sets) for draw in flagged) / len(draws)
        flagged = [] if unseen <= NEGLIGIBLE * error else flagged
    if flagged:
        return status, flagged[0].row["advice"]
    if len(rows) >= _ENOUGH_TO_TELL and rows["eps_g"].max() > _DOMINANT * rows["eps_g"].sum() > 0:
        advice = "raise sweep.draws, or use the median and quantiles, or by_draw.csv"
        return "heavy_tail", f"one draw makes over half of the mean: {advice}"
    return "ok", ""
