"""Training as it happens."""

import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.curves import plot_curves
from analysis.figures.table import Methods, require_summary


def plot_dynamics(
    dynamics: pd.DataFrame,
    ax: Axes | None = None,
    *,
    y: str = "eps_g",
    colour: str | None = None,
    methods: Methods = None,
) -> Axes:
    """Plot an error against log time, with the high-T curve and the value in equilibrium.

    Args:
        dynamics: From `summarise_dynamics`, or dynamics.csv, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        y: "eps_g", "eps_t", "excess", or any other column of numbers.
        colour: The column that colours tell apart, by default the one with the most values.
        methods: Names, or "all". The default is the best method that has a mean at each time.
    """
    require_summary(dynamics, "time")
    theories = ["high_t_prior", "equilibrium"]
    return plot_curves(
        dynamics, ax, x="time", y=y, colour=colour, theories=theories, methods=methods
    )
