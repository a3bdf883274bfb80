"""How measurements are drawn: means with their bars, quantiles where there is no mean, and gaps."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.estimates.columns import QUANTILES
from analysis.estimates.rows import has_heavy_tail
from analysis.figures.scales import Abscissa
from analysis.figures.style import GREY, key

OPEN: Any = {"markersize": 3.6, "fillstyle": "none", "markeredgewidth": 0.7, "linestyle": ""}
_MARKER_HEIGHT, _MARKER_WIDTH, _WIDEST_CLUSTER = 0.024, 0.017, 0.1  # as shares of the axes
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


def side_by_side(ax: Axes, points: pd.DataFrame, abscissa: Abscissa, *, log_y: bool) -> pd.Series:
    """Each point's `place`, moved a little aside where it would cover another or its bar.

    The legend then says so.
    """
    is_mean = points["kind"] == "mean"
    error = points["error"].fillna(0)
    low = (points["value"] - error).where(is_mean, points["q05"].fillna(points["median"]))
    high = (points["value"] + error).where(is_mean, points["q95"].fillna(points["median"]))
    if log_y and (high.dropna() > 0).all():
        low = np.log(low.where(low > 0, high / 10))
        high = np.log(high)
    height = _MARKER_HEIGHT * np.nan_to_num(high.max() - low.min())
    low, high = (ends.where(points["kind"] != "lost", -np.inf) for ends in (low, high))

    places = pd.Series(abscissa.linear(points["place"].to_numpy(float)), points.index)
    ticks = np.sort(places.unique())
    if len(ticks) < 2:  # the axis has no length to take a share of
        return points["place"]
    for _, column in low.sort_values().groupby(places):
        reach = high[column.index].cummax().shift(fill_value=-np.inf) + height
        for _, cluster in column.groupby((column > reach).cumsum()):
            room = min(0.7 * np.diff(ticks).min(), _WIDEST_CLUSTER * np.ptp(ticks))
            step = min(_MARKER_WIDTH * np.ptp(ticks), room / len(cluster))
            places[cluster.index.sort_values()] += step * (
                np.arange(len(cluster)) - (len(cluster) - 1) / 2
            )
    moved = pd.Series(abscissa.actual(places.to_numpy()), points.index)
    stays = np.isclose(moved, points["place"], rtol=1e-12, atol=0)
    if not stays.all():
        key(ax, "set apart sideways", marker=r"$\leftrightarrow$", markersize=7, markeredgewidth=0)
    return points["place"].where(stays, moved)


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
