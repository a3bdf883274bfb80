"""Training as it happens."""

import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.curves import plot_curves
from analysis.figures.table import Methods, checked
from analysis.figures.theory_lines import Theories

_LOWEST = 50  # a theory that falls so many times under every measurement leaves the figure


def plot_dynamics(
    dynamics: pd.DataFrame,
    ax: Axes | None = None,
    *,
    y: str = "eps_g",
    colour: str | None = None,
    methods: Methods = None,
    theories: Theories = None,
) -> Axes:
    """Plot an error against log time, with its theories and the value in equilibrium.

    Args:
        dynamics: From `summarise_dynamics`, or dynamics.csv, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        y: "eps_g", "eps_t", "excess", or any other column of numbers.
        colour: The column that colours tell apart, by default the one with the most values.
        methods: Names, or "all". The default is the best method that has a mean at each time.
        theories: Names such as "replica", or "all", or [] for none. The default is the best that
            the rows have, the high-T limit, and "equilibrium".
    """
    dynamics = checked(dynamics, "time", y)
    if theories is None:
        has_cavity = dynamics["cavity"].notna().any()
        of_sets = "cavity" if has_cavity else "replica"
        theories = [of_sets, "held_out", "on_line", "gradient_flow", "high_t_prior", "equilibrium"]
    ax = plot_curves(dynamics, ax, x="time", y=y, colour=colour, theories=theories, methods=methods)
    measured = dynamics.filter([y, "equilibrium"]) if "status" in dynamics else dynamics[[]]
    if ax.get_yscale() == "log" and (least := measured[measured > 0].min().min()) > 0:
        ax.set_ylim(bottom=max(ax.get_ylim()[0], least / _LOWEST))
    return ax
