"""Learning curves, measured and predicted. All take the summary, or some of its rows."""

import pandas as pd
from matplotlib.axes import Axes

from analysis.estimates.closeness import TOLERANCE
from analysis.figures.style import GREY, axes_or_new, finish, held_fixed, key, line, points, series
from theory.curves import CURVES

_EXAMPLES = "training examples $P$"
_EXCESS = r"excess error $\epsilon_g - \epsilon_0$"


def plot_generalisation(summary: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot ε_g against P: measurements with one standard error, and theories as lines.

    Args:
        summary: From `summarise` or `load_runs`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
    """
    ax = _against_examples(summary, "eps_g", ax)
    if len(known := summary["eps_0"].dropna()) and (eps_0 := known.iloc[0]) > 0:
        ax.axhline(eps_0, color=GREY, linestyle=":", linewidth=1, label=r"$\epsilon_0$")
    return finish(ax, _EXAMPLES, r"generalisation error $\epsilon_g$")


def plot_training(summary: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the training error ε_t = ⟨E⟩/P against P. In the high-T limit it equals ε_g.

    Args:
        summary: From `summarise` or `load_runs`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
    """
    theories = {name: summary.get(f"{name}_eps_t", summary[name]) for name in CURVES}
    # An interpolating fit has ε_t = 0 but for rounding, which would stretch a log axis absurdly.
    ax = _against_examples(summary.assign(**theories), "eps_t", ax)
    return finish(
        ax, _EXAMPLES, r"training error $\epsilon_t$", log_y=bool((summary["T"] > 0).all())
    )


def plot_excess(summary: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the excess error ε_g - ε₀ against P on log axes, where eq. 18 has slope -1.

    Args:
        summary: From `summarise` or `load_runs`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
    """
    return finish(_against_examples(_as_excess(summary), "excess", ax), _EXAMPLES, _EXCESS)


def plot_ratio(summary: pd.DataFrame, ax: Axes | None = None, tolerance: float = TOLERANCE) -> Axes:
    """Plot (ε_g - ε₀) / (qT/2P) against P. Eq. 18 holds inside the band around 1.

    Args:
        summary: From `summarise` or `load_runs`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        tolerance: The band's half width.
    """
    ax = axes_or_new(ax)
    ax.axhspan(
        1 - tolerance, 1 + tolerance, color="0.9", label=f"within {100 * tolerance:g}%", zorder=0
    )
    rows = _as_excess(summary[summary["T"] > 0])
    scaled = {name: rows[name] / rows["high_t"] for name in CURVES}
    rows = rows.assign(ratio_median=rows["excess_median"] / rows["high_t"], **scaled)
    return finish(_against_examples(rows, "ratio", ax), _EXAMPLES, "excess error / eq. 18's")


def plot_collapse(summary: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the excess error against αβ = P/qT, on which alone it depends in the high-T limit.

    Args:
        summary: From `summarise` or `load_runs`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
    """
    ax, rows = axes_or_new(ax), _as_excess(summary[summary["T"] > 0]).sort_values("alpha_beta")
    for colour, group in series(ax, rows, "T" if held_fixed(rows) == "T" else "alpha"):
        points(ax, group, "alpha_beta", "excess", colour)
        ok = group[group["status"] == "ok"].drop_duplicates("alpha_beta")
        ax.plot(ok["alpha_beta"], ok["excess"], color=colour, linewidth=0.6)
    line(ax, rows["alpha_beta"], rows["high_t"], "black", "eq. 18", "--")
    if ((rows["high_t_prior"] / rows["high_t"] - 1).abs() > 1e-3).any():
        line(ax, rows["alpha_beta"], rows["high_t_prior"], "black", "with the prior", ":")
    return finish(ax, r"$\alpha\beta = P/qT$", _EXCESS)


def plot_learning_coefficient(summary: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot (P/T)(ε_g - ε₀) against P/T, beside the q/2 of eq. 18.

    Args:
        summary: From `summarise` or `load_runs`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
    """
    ax, rows = axes_or_new(ax), _as_excess(summary[summary["T"] > 0])
    load = rows["P"] / rows["T"]
    rows = rows.assign(load=load, learning_coefficient_median=load * rows["excess_median"])
    for colour, group in series(ax, rows, held_fixed(rows)):
        points(ax, group, "load", "learning_coefficient", colour)
    ax.axhline((load * rows["high_t"]).median(), color=GREY, linestyle="--", linewidth=1.1)
    key(ax, "$q/2$", linestyle="--", linewidth=1.1)
    ax.set_ylim(0, 1.1 * ax.get_ylim()[1])
    return finish(ax, "$P/T$", r"$(P/T)\,(\epsilon_g - \epsilon_0)$", log_y=False)


def _against_examples(rows: pd.DataFrame, y: str, ax: Axes | None) -> Axes:
    """Points from the column `y`, and lines from eq. 18 and the best theory that has values."""
    ax = axes_or_new(ax)
    best = next(
        (name for name in ("cavity", "replica", "high_t_prior") if rows[name].notna().any()), None
    )
    for colour, group in series(ax, rows, held_fixed(rows)):
        points(ax, group, "P", y, colour)
        theory = group.groupby("P")[list(CURVES)].first()
        sizes = theory.index.to_series()
        line(ax, sizes, theory["high_t"], GREY if y == "ratio" else colour, "eq. 18", "--")
        if best:
            line(ax, sizes, theory[best], colour, best, "-")
    return ax


def _as_excess(summary: pd.DataFrame) -> pd.DataFrame:
    summary = summary[summary["ensemble"] != "held_out"]  # which has no ε₀
    theories = {name: summary[name] - summary["eps_0"] for name in CURVES}
    return summary.assign(excess_se=summary["eps_g_se"], **theories)
