"""The usual learning curves. Each is `plot_curves`, with its columns chosen."""

import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.curves import plot_curves
from analysis.figures.style import axes_or_new, key
from analysis.figures.table import checked
from analysis.figures.theory_lines import Theories
from analysis.questions.closeness import TOLERANCE


def plot_generalisation(
    summary: pd.DataFrame, ax: Axes | None = None, *, theories: Theories = None
) -> Axes:
    """Plot ε_g against P: measurements with one standard error, and theories as lines.

    Args:
        summary: From `summarise`, `load_runs` or `theory_table`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        theories: Their names. By default, those that explain the points.
    """
    return plot_curves(summary, ax, y="eps_g", theories=theories)


def plot_training(
    summary: pd.DataFrame, ax: Axes | None = None, *, theories: Theories = None
) -> Axes:
    """Plot the training error ε_t = ⟨E⟩/P against P. In the high-T limit it is ε_g + s²/2.

    Args:
        summary: From `summarise`, `load_runs` or `theory_table`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        theories: Their names. By default, those that explain the points.
    """
    return plot_curves(summary, ax, y="eps_t", theories=theories)


def plot_excess(
    summary: pd.DataFrame, ax: Axes | None = None, *, theories: Theories = None
) -> Axes:
    """Plot the excess error ε_g - ε₀ against P on log axes, where eq. 18 has slope -1.

    Args:
        summary: From `summarise`, `load_runs` or `theory_table`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        theories: Their names. By default, those that explain the points.
    """
    return plot_curves(summary, ax, y="excess", theories=theories)


def plot_ratio(
    summary: pd.DataFrame,
    ax: Axes | None = None,
    tolerance: float = TOLERANCE,
    *,
    theories: Theories = None,
) -> Axes:
    """Plot (ε_g - ε₀) / (qT/2P) against P. Eq. 18 holds inside the band around 1.

    Args:
        summary: From `summarise`, `load_runs` or `theory_table`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        tolerance: The band's half width.
        theories: Their names. By default, those that explain the points.
    """
    summary = checked(summary)
    ax = axes_or_new(ax)
    ax.axhspan(1 - tolerance, 1 + tolerance, color="0.91", linewidth=0, zorder=0)
    key(ax, rf"eq. 18 $\pm {100 * tolerance:g}\%$", color="0.91", linestyle="-", linewidth=6)
    return plot_curves(summary, ax, y="ratio", theories=theories)


def plot_collapse(
    summary: pd.DataFrame, ax: Axes | None = None, *, theories: Theories = None
) -> Axes:
    """Plot the excess error against αβ = P/qT, on which alone it depends in the high-T limit.

    Args:
        summary: From `summarise`, `load_runs` or `theory_table`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        theories: Their names. By default eq. 18, and the limit with the prior where that differs.
    """
    summary = checked(summary)
    rows = summary[summary["T"] > 0]
    if theories is None:
        ratio = (rows["high_t_prior"] - rows["eps_0"]) / (rows["high_t"] - rows["eps_0"])
        prior_matters = ((ratio - 1).abs() > 0.03).any()
        theories = ["high_t", "high_t_prior"] if prior_matters else ["high_t"]
    return plot_curves(rows, ax, x="alpha_beta", y="excess", theories=theories)


def plot_learning_coefficient(
    summary: pd.DataFrame, ax: Axes | None = None, *, theories: Theories = "high_t"
) -> Axes:
    """Plot the learning coefficient `rlct` against P/T, beside the q/2 of eq. 18.

    Args:
        summary: From `summarise`, `load_runs` or `theory_table`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        theories: Their names.
    """
    summary = checked(summary)
    rows = summary[summary["T"] > 0]
    if "status" in rows and rows["rlct"].isna().all():
        raise ValueError("these rows have no rlct, which needs T > 0 and a realizable target")
    rows = rows.assign(**{"P/T": rows["P"] / rows["T"]})
    ax = plot_curves(rows, ax, x="P/T", y="rlct", theories=theories)
    ax.set_ylim(0, 1.1 * ax.get_ylim()[1])
    return ax
