"""When training has settled, and when it is best stopped."""

import math
from typing import Any

import pandas as pd

from analysis.estimates.closeness import TOLERANCE
from analysis.estimates.provenance import KEYS
from analysis.estimates.summary import label_columns

_CLEAR = 3.0  # standard errors, since the best of many times is picked
_COLUMNS = [
    *("settled", "settled_after", "settled_low", "settled_high"),
    *("best_time", "eps_g", "eps_g_se", "equilibrium", "gain", "gain_se", "pays", "last_time"),
]


def stopping_times(dynamics: pd.DataFrame, tolerance: float = TOLERANCE) -> pd.DataFrame:
    """How long each path takes to reach equilibrium, and what stopping early gains.

    Only the times that were measured are candidates, so list them as finely as you need.

    Args:
        dynamics: From `summarise_dynamics`, with samples, or dynamics.csv.
        tolerance: How near equilibrium counts as settled, as a share of its excess error. Where
            there is no ε₀, as for held-out rows, it is a share of the error itself.

    Returns:
        A row per `ensemble`, `method`, `P` and `T`, and per setting of a study. `settled` is the
        time from which every one up to `last_time` is "ok" and that near, and `settled_after` is
        the time before it. It is inf if there is none, and empty if there is no `equilibrium`.
        `settled_low` and `settled_high` give each time two standard errors either way. `best_time`
        has the least `eps_g`, which is under equilibrium's by `gain`, with the paired error
        `gain_se`. `pays` says that the gain is over three of those.
    """
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must be between 0 and 1, not {tolerance}")
    if "gain" not in dynamics:
        raise ValueError("expected the table that `summarise_dynamics` gives")
    keys = [*label_columns(dynamics), *KEYS]
    rows = [
        dict(zip(keys, values, strict=True)) | _settling(path, tolerance) | _best(path)
        for values, path in dynamics.sort_values("time", kind="stable").groupby(keys, sort=False)
    ]
    return pd.DataFrame(rows, columns=[*keys, *_COLUMNS])


def _settling(path: pd.DataFrame, tolerance: float) -> dict[str, float]:
    row = path[["equilibrium", "time"]].iloc[-1].rename({"time": "last_time"}).to_dict()
    if math.isnan(row["equilibrium"]):
        return row
    path = path.iloc[::-1]
    allowed = tolerance * (path["equilibrium"] - path["eps_0"].fillna(0)).abs()
    miss, margin = path["gain"].abs(), 2 * path["gain_se"].fillna(0)
    for name, slack in ("settled", 0), ("settled_low", margin), ("settled_high", -margin):
        row[name] = min(path["time"][(miss <= allowed + slack).cummin()], default=math.inf)
    return row | {"settled_after": path["time"][path["time"] < row["settled"]].max()}


def _best(path: pd.DataFrame) -> dict[str, Any]:
    if (trusted := path[path["status"] == "ok"]).empty:
        return {"pays": False}
    best = trusted.iloc[trusted["eps_g"].argmin()]
    pays = bool(best["gain"] > max(_CLEAR * best["gain_se"], 1e-9 * best["eps_g"]))
    return best[["eps_g", "eps_g_se", "gain", "gain_se"]].to_dict() | {
        "best_time": best["time"],
        "pays": pays,
    }
