"""How much the draws of a network differ."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.curves import plot_curves
from analysis.figures.style import key


def plot_draws(pooled: pd.DataFrame, by_draw: pd.DataFrame, *, x: str, ax: Axes) -> Axes:
    """One pooled learning curve, over a thin line for each of its draws."""
    look: Any = {"color": "0.7", "linewidth": 0.5, "linestyle": "-"}
    for _, rows in by_draw.sort_values(x).groupby("draw"):
        means = rows["eps_g"].where(rows["status"] == "ok")
        ax.plot(rows[x], means, **look)
    key(ax, "single draws", **look)
    return plot_curves(pooled, ax, x=x, theories=[])
