"""When training has settled, and when it is best stopped."""

import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.estimates.columns import completed
from analysis.estimates.rows import KEYS, label_columns
from analysis.questions.closeness import TOLERANCE, require_tolerance

_CLEAR = 3.0  # standard errors, since the best of many times is picked
_COLUMNS = [
    *("best_time", "eps_g", "eps_g_se", "equilibrium", "gain", "gain_se", "pays"),
    *("unsettled", "settled", "last_time", "flagged_times"),
]


def stopping_times(dynamics: pd.DataFrame, tolerance: float = TOLERANCE) -> pd.DataFrame:
    """How long each path takes to reach equilibrium, and what stopping early gains.

    Only the times that were measured are candidates, so list them as finely as you need.

    Args:
        dynamics: From `summarise_dynamics`, with samples, or dynamics.csv.
        tolerance: How near equilibrium counts as settled, as a share of its excess error. Where
            there is no ε₀, as for held-out rows, it is a share of the error itself.

    Returns:
        A row per `ensemble`, `method`, `P` and `T`, and per setting of a study. `best_time` has
        the least `eps_g`, which is under the `equilibrium` value by `gain`, with the paired error
        `gain_se`. `pays` says that a gain of over three of those was seen, so it is false too
        where `gain` is empty. `unsettled` is the last time that is further from equilibrium than
        the tolerance, by as much. `settled` is the first time after it that is within the
        tolerance, or inf if there is none up to `last_time`. The `flagged_times` take no part.
        Where they may hide the answer, `best_time` or `settled` is empty.
    """
    require_tolerance(tolerance)
    if "time" not in dynamics or "status" not in dynamics or "set" in dynamics:
        raise ValueError("expected the table that `summarise_dynamics` gives")
    dynamics = completed(dynamics)
    keys = [*label_columns(dynamics), *KEYS]
    rows = [
        dict(zip(keys, values, strict=True)) | _settling(path, tolerance) | _best(path)
        for values, path in dynamics.sort_values("time", kind="stable").groupby(keys, sort=False)
    ]
    return pd.DataFrame(rows, columns=[*keys, *_COLUMNS])


def _settling(path: pd.DataFrame, tolerance: float) -> dict[str, float]:
    last = path.iloc[-1]
    row = {"equilibrium": last["equilibrium"], "last_time": last["time"]}
    row["flagged_times"] = int((path["status"] != "ok").sum())
    if math.isnan(row["equilibrium"]):
        return row
    allowed = tolerance * (path["equilibrium"] - path["eps_0"].fillna(0)).abs()
    distance = (path["equilibrium"] - path["eps_g"]).abs().where(path["status"] == "ok")
    error = path["gain_se"].fillna(np.hypot(path["eps_g_se"], path["equilibrium_se"])).fillna(0)
    times = path["time"]
    unsettled = times[distance > allowed + _CLEAR * error].max()
    later = times[(distance <= allowed) & ~(times <= unsettled)]
    never = math.inf if last["status"] == "ok" else math.nan
    return row | {"unsettled": unsettled, "settled": min(later, default=never)}


def _best(path: pd.DataFrame) -> dict[str, Any]:
    if (trusted := path[path["status"] == "ok"]).empty:
        return {"pays": False}
    best = trusted.iloc[trusted["eps_g"].argmin()]
    if not _is_seen_to_rise(path[path["time"] > best["time"]], best["eps_g"]):
        return {"pays": False}
    error = best["gain_se"]
    if math.isnan(error):  # its own tail may be heavy, where those of its two ends are not
        error = math.hypot(best["eps_g_se"], best["equilibrium_se"])
    pays = bool(best["gain"] > _CLEAR * error and best["gain"] > 1e-9 * best["eps_g"])
    found = best[["eps_g", "eps_g_se", "gain", "gain_se"]].to_dict()
    return found | {"best_time": best["time"], "pays": pays}


def _is_seen_to_rise(later: pd.DataFrame, least: float) -> bool:
    """Whether no flagged time after the best can be better still.

    The next must be trusted. After that a heavy tail may follow, if even its median is higher.
    """
    is_trusted = later["status"] == "ok"
    is_higher = (later["status"] == "heavy_tail") & (later["eps_g_median"] > least)
    return bool(is_trusted.head(1).all() and (is_trusted | is_higher).all())
