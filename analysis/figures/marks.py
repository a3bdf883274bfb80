"""How measurements are drawn: means with their bars, quantiles where there is no mean, and gaps."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.estimates.columns import QUANTILES
from analysis.estimates.rows import has_heavy_tail
from analysis.figures.style import GREY, key

OPEN: Any = {"markersize": 3.6, "fillstyle": "none", "markeredgewidth": 0.7, "linestyle": ""}
_BANDS = [("q05", "q95", 0.16), ("q25", "q75", 0.34)]
_BAND_WIDTH = 4.5  # points


def measurements(rows: pd.DataFrame, y: str) -> pd.DataFrame:
    """The rows, with the column `y` as `value`, `error` and QUANTILES, and its `kind`.

    That is "mean", or "median" for a heavy tail, or "lost" for any other flag. A row to which the
    column does not apply has none.
    """
    status = rows["status"]
    heavy = has_heavy_tail(rows, y)
    error = rows.get(f"{y}_se", pd.Series(np.nan, rows.index))
    quantiles = {level: rows.get(f"{y}_{level}", np.nan) for level in QUANTILES}
    rows = rows.assign(value=rows[y].astype(float), error=error, **quantiles)
    trusted = ((status == "ok") & ~heavy) | error.notna()
    if f"{y}_se" not in rows:  # a quantile needs sound sets, and a diagnostic needs nothing
        trusted |= (status == "heavy_tail") | (not y.endswith(tuple(QUANTILES)))
    has_mean = trusted & np.isfinite(rows["value"])
    has_median = (heavy | (status == "heavy_tail")) & np.isfinite(rows["median"])
    kind = np.select(
        [has_mean, has_median, heavy | (status != "ok")], ["mean", "median", "lost"], ""
    )
    return rows.assign(kind=kind)


def draw_points(ax: Axes, points: pd.DataFrame, colour: Any, marker: str) -> None:
    """Rows of `measurements`, each at its `place`. A lost one is a cross on the bottom edge."""
    means, medians, lost = (points[points["kind"] == kind] for kind in ("mean", "median", "lost"))
    if len(means):
        look = OPEN | {"color": colour, "marker": marker, "elinewidth": 0.8, "zorder": 3}
        ax.errorbar(means["place"], means["value"], means["error"], barsabove=True, **look)
    if len(medians):
        for low, high, alpha in _BANDS:
            look = {"color": colour, "linewidth": _BAND_WIDTH, "alpha": alpha}
            ax.vlines(medians["place"], medians[low], medians[high], **look)
        ax.plot(medians["place"], medians["median"], "_", color=colour, markersize=_BAND_WIDTH)
    if len(lost):
        edge = ax.get_xaxis_transform()
        places = lost["place"]
        ax.plot(places, np.full(len(lost), 0.025), color=colour, marker="x", transform=edge, **OPEN)


def explain_points(ax: Axes, points: pd.DataFrame) -> None:
    """Entries in the legend for whatever is not a mean."""
    if (points["kind"] == "median").any():
        look: Any = {"color": "0.75", "linewidth": _BAND_WIDTH, "linestyle": "-"}
        key(ax, "no mean: quantiles", marker="|", markeredgecolor=GREY, markersize=4, **look)
    for status in sorted(
        set(points["status"][points["kind"] == "lost"].replace("ok", "heavy_tail"))
    ):
        key(ax, f"no value: {status.replace('_', ' ')}", marker="x", **OPEN)
