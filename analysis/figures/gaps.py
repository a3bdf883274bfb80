"""Where eq. 18 fails, and why."""

import itertools
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import NullFormatter

from analysis.estimates.rows import has_heavy_tail, leading
from analysis.figures.marks import OPEN
from analysis.figures.names import axis_label
from analysis.figures.scales import finish, log_scale
from analysis.figures.series import held_values, other_dimensions, through, with_plain_labels
from analysis.figures.style import GREY, axes_or_new, colour_bar, key, title
from analysis.figures.table import checked
from analysis.predictions.equilibrium import working_theory
from analysis.predictions.theory import over_points
from analysis.questions.closeness import TOLERANCE, furthest
from simulate.loading.sources import Source, load_problem
from simulate.models.problem import Problem
from theory.curves import CURVES
from theory.curves.high_temperature import equipartition

_CAUSES = {
    "gap_prior": ("the prior", "#0072B2", "s"),
    "gap_t_eff": (r"noise and misfit ($T_\mathrm{eff}$)", "#D55E00", "^"),
    "gap_kappa": (r"few examples ($\kappa$)", "#009E73", "D"),
}
_MAP_SIZE = 12
_COLOUR_STEPS = (2, 4, 10, 30)  # ratios between the five ticks of the colour bar


def plot_causes(summary: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the three parts of the gap to eq. 18 against P, on the curve of the furthest point.

    They are `gap_prior`, `gap_t_eff` and `gap_kappa`, in units of eq. 18's excess error.

    Args:
        summary: From `summarise`, of a run with the method `exact` or `splitting`.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
    """
    summary = checked(summary, "status")
    rows = leading(with_plain_labels(summary), "quenched").dropna(subset=["ratio", "gap_kappa"])
    if rows.empty:
        raise ValueError(
            "the causes need quenched rows of `exact` or `splitting` that are ok, at T > 0"
        )
    ax = axes_or_new(ax)
    curve = furthest(rows)[other_dimensions(rows, "P")]
    rows = through(rows, curve, "P").sort_values("P")
    limit = rows["excess"] / rows["ratio"]
    ax.axhline(0, color="0.8", linewidth=0.8)
    joined = OPEN | {"linestyle": "-", "linewidth": 0.8}
    total = joined | {"color": "black", "marker": "o", "markersize": 6}
    ax.errorbar(rows["P"], rows["ratio"] - 1, rows["ratio_se"], **total)
    key(ax, "the whole gap", **total)
    for name, (label, colour, marker) in _CAUSES.items():
        look = joined | {"color": colour, "marker": marker, "markersize": 3}
        part = rows[name].mask(has_heavy_tail(rows, name))
        ax.errorbar(rows["P"], part / limit, rows.get(f"{name}_se", 0) / limit, **look)
        key(ax, label, **look)
    title(ax, held_values(rows, list(curve.index), shown=[]))
    log_scale(ax, "x")
    return finish(ax, axis_label("P"), "gap / eq. 18's excess error", log_y=False)


def plot_gap_map(
    spec: Source | Problem,
    summary: pd.DataFrame,
    ax: Axes | None = None,
    tolerance: float = TOLERANCE,
) -> Axes:
    """Plot the excess error over eq. 18's on the (α, T) plane: theory behind, measurements on top.

    Args:
        spec: What the run was made from: a preset's name, a path, a dict, or a `Spec`.
        summary: From `summarise`, for a fixed basis or a network with a tangent theory.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        tolerance: The |ratio - 1| at which contours are drawn.
    """
    summary = checked(summary, "status")
    basis = load_problem(spec).model.linear
    rows = leading(summary, "quenched").query("T > 0")
    if not basis or rows.empty:
        raise ValueError(
            "the map needs a fixed basis or a tangent theory, and quenched rows at T > 0"
        )
    ax = axes_or_new(ax)
    alphas = np.geomspace(rows["alpha"].min() / 1.5, rows["alpha"].max() * 4, _MAP_SIZE)
    temperatures = np.geomspace(rows["T"].min() / 3, rows["T"].max() * 3, _MAP_SIZE)
    sizes = alphas * basis.dimension
    name = working_theory(basis)
    points = list(itertools.product(temperatures, sizes))
    excess = over_points(basis, lambda at: CURVES[name](basis, at[1], at[0]).excess, points)
    limit = equipartition(basis.rank, sizes, temperatures[:, None])
    ratio = np.ma.masked_invalid(np.reshape(excess, limit.shape) / limit)

    typical = rows["ratio"].quantile(0.75)
    step = next((step for step in _COLOUR_STEPS if not typical > step**2), _COLOUR_STEPS[-1])
    colours: Any = {"cmap": "RdBu_r", "norm": LogNorm(step**-2, step**2)}
    ax.pcolormesh(alphas, temperatures, ratio, shading="gouraud", rasterized=True, **colours)
    if ratio.count():
        for level, style in (1 - tolerance, "--"), (1 + tolerance, "-"):
            if ratio.min() < level < ratio.max():
                ax.contour(
                    alphas,
                    temperatures,
                    np.ma.log(ratio),
                    [np.log(level)],
                    colors="black",
                    linestyles=style,
                    linewidths=0.8,
                )
                label = rf"${100 * (level - 1):+.3g}\%$ by {name} theory"
                key(ax, label, linestyle=style, linewidth=0.8, color="black")
    ok = rows[rows["ratio"].notna()]
    flagged = rows[rows["ratio"].isna()]
    ax.scatter(rows["alpha"], rows["T"], 42, "white")  # a halo, to show against dark colours
    dots = ax.scatter(
        ok["alpha"], ok["T"], 24, ok["ratio"], edgecolors=GREY, linewidths=0.5, **colours
    )
    key(ax, "simulation", marker="o", **OPEN)
    if len(flagged):
        ax.plot(flagged["alpha"], flagged["T"], marker="x", color="black", label="no value", **OPEN)
    bar = colour_bar(ax, dots, axis_label("ratio"), extend="both")
    ticks = [Fraction(step) ** power for power in range(-2, 3)]
    bar.set_ticks([*map(float, ticks)], labels=[*map(str, ticks)])
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    log_scale(ax, "x")
    return finish(ax, axis_label("alpha"), axis_label("T"))
