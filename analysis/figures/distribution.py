"""How the excess error is distributed over training sets."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.estimates.rows import leading
from analysis.figures.marks import OPEN
from analysis.figures.scales import finish, log_scale
from analysis.figures.series import colours, held_fixed
from analysis.figures.style import GREY, axes_or_new, key, title
from analysis.figures.table import checked
from simulate.loading.sources import Source, load_problem
from simulate.models.problem import Problem
from simulate.rare.distribution import Distribution
from simulate.rare.tails import Pilot, Quantity
from simulate.spec.study import as_study
from simulate.spec.sweep import Point
from simulate.sweep.piloting import pilots_of

_SMALLEST_SHOWN = 1e-3  # the quantile at which a curve begins
_MOST_CURVES = 7


def plot_distribution(
    spec: Source | Problem, summary: pd.DataFrame, ax: Axes | None = None
) -> Axes:
    """Plot the chance that one training set's excess error exceeds a value, for up to seven P.

    The curves are those of the pilots, which follow a heavy tail by multilevel splitting until it
    is light or holds no more of the mean. They are estimates with no error bars: one that is
    n powers of ten down is uncertain by a factor of about exp(√n / 5).

    Args:
        spec: What the run was made from: a preset's name, a path, a dict, or a `Spec`.
        summary: From `summarise`, for a fixed basis. Of its learning curves, the one with the
            longest tail is drawn. Give it the rows of one T to choose another.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
    """
    summary = checked(summary, "status")
    if not (found := distributions(load_problem(spec), summary)):
        raise ValueError("the distribution needs a fixed basis, and quenched points with a pilot")
    rows = leading(summary, "quenched").set_index(["P", "T"], drop=False).loc[list(found)]
    rows = rows.reset_index(drop=True).assign(
        distribution=pd.Series(found.values()),
        reach=[each.values[-1] / each.values[each.survival <= 0.5][0] for each in found.values()],
    )
    ax = axes_or_new(ax)
    held = held_fixed(rows)
    value = rows[held][rows["reach"].idxmax()]
    curve = rows[rows[held] == value]
    step = math.ceil(len(curve) / _MOST_CURVES)
    peak = curve["excess_median"].argmax()
    curve = curve.iloc[peak % step :: step]
    by_size = colours(ax, "P", curve)
    for _, row in curve.iterrows():
        distribution = row["distribution"]
        colour = by_size[row["P"]]
        values = distribution.values
        chances = distribution.survival - distribution.weights / 2
        shown = (chances < 1 - _SMALLEST_SHOWN) & (values > 0)
        ax.plot(values[shown], chances[shown], color=colour, linewidth=0.9)
        if row["status"] == "ok" and row["excess"] > 0:
            chance = np.interp(row["excess"], values, chances)
            ax.plot(row["excess"], chance, marker="o", color=colour, **OPEN)
            key(ax, "the mean", marker="o", **OPEN)
    sets = rows["training_sets"].max()
    ax.axhline(1 / sets, color=GREY, linestyle=":", linewidth=0.8, label=f"one in {sets:,} sets")
    title(ax, {held: value})
    log_scale(ax, "x")
    return finish(ax, "excess error on one training set", "chance of a larger one")


def distributions(problem: Problem, summary: pd.DataFrame) -> dict[Point, Distribution]:
    """Of the excess error, at the quenched points whose pilots found that it varies."""
    if not problem.model.basis:
        return {}
    (pilots,) = pilots_of(as_study(problem.experiment))
    found = {}
    for row in leading(summary, "quenched").dropna(subset="excess_median").itertuples():
        point = Point(int(row.P), row.T)
        tail = pilots.get(("quenched", point), Pilot({})).tails.get(Quantity("eps_g"))
        if tail and tail.good_for:
            found[point] = tail.distribution
    return {
        point: each
        for point, each in found.items()
        if each.values[0] > 0 and each.spread > 1e-6 and each.weights[-1] <= 0.5
    }
