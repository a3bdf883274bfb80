"""A measured column over two keys."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from analysis.figures.marks import OPEN
from analysis.figures.names import axis_label, is_number, value_label
from analysis.figures.scales import name_ticks, plain_log_ticks
from analysis.figures.series import held_values, other_dimensions
from analysis.figures.style import axes_or_new, colour_bar, key, legend_below, title
from analysis.figures.table import checked, points_of
from analysis.questions.ranking import CRITERIA, contenders

_MOST_TICKS = 7


def plot_map(
    summary: pd.DataFrame, ax: Axes | None = None, *, x: str, y: str, value: str = "eps_g"
) -> Axes:
    """Plot a column as colours, with a cell for each pair of values of two others.

    A cross marks a cell that has no mean. For an error or the evidence, a star marks the best.

    Args:
        summary: From `summarise`, `load_runs` or `theory_table`. All but `x` and `y` must be
            fixed, as in `summary.query("P == 64")`. Held-out rows are used if there are any.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        x: "P", "alpha", "T", "alpha_beta", or a key such as "student.widths".
        y: Another of those.
        value: Any column of numbers. In a table of theory, one such as "cavity".
    """
    summary = checked(summary, x, y, value)
    if x == y or summary.empty or value not in summary:
        raise ValueError(f"a map needs two different columns, and some rows with {value!r}")
    measured = "status" in summary
    rows = points_of(contenders(summary) if measured else summary, value, None)
    fixed = other_dimensions(rows, x, y)
    if varying := [name for name in fixed if rows[name].nunique() > 1]:
        raise ValueError(f"the rows also differ in {', '.join(varying)}: keep one value of each")
    values = rows["value"].where((rows["kind"] == "mean") | (not measured))
    cells = rows.assign(value=values.where(np.isfinite(values))).pivot(
        index=y, columns=x, values="value"
    )
    grid = np.ma.masked_invalid(cells.to_numpy(float))

    ax = axes_or_new(ax)
    low, high = (grid.min(), grid.max()) if grid.count() else (0, 1)
    greater_is_better = value == "log_evidence"
    lowest_shown = low
    if greater_is_better and grid.count():  # which falls without bound, far from the best
        lowest_shown = np.quantile(grid.compressed(), 0.25)
    norm = (LogNorm if 0 < 10 * low < high else Normalize)(lowest_shown, high)
    colours = "viridis" if greater_is_better else "viridis_r"
    mesh = ax.pcolormesh(*map(np.arange, grid.shape[::-1]), grid, cmap=colours, norm=norm)
    bar = colour_bar(ax, mesh, axis_label(value), extend="min" if lowest_shown > low else "neither")
    if isinstance(norm, LogNorm):
        plain_log_ticks(bar.ax.yaxis, low, high)
    if grid.count() and value in CRITERIA:
        row, column = np.unravel_index((-grid if greater_is_better else grid).argmin(), grid.shape)
        best = "the greatest" if greater_is_better else "the least"
        ax.plot(column, row, "*", color="black", markersize=6, label=best)
    if grid.count() < grid.size:
        ax.plot(*np.nonzero(grid.mask)[::-1], marker="x", color="black", **OPEN)
        key(ax, "no mean", marker="x", **OPEN)

    for axis, ticks in (ax.xaxis, cells.columns), (ax.yaxis, cells.index):
        names = [
            f"{tick:.3g}" if is_number(tick) and tick < 1e3 else value_label(tick) for tick in ticks
        ]
        name_ticks(axis, dict(list(enumerate(names))[:: math.ceil(len(ticks) / _MOST_TICKS)]))
    title(ax, held_values(rows, fixed, shown=[x, y]))
    ax.set(xlabel=axis_label(x), ylabel=axis_label(y))
    legend_below(ax)
    return ax
