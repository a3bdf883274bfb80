"""The learning curve of a table on rows that were not trained on, with its forecast."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.marks import OPEN, draw_points, explain_points
from analysis.figures.names import short_name
from analysis.figures.scales import finish, log_scale
from analysis.figures.series import colours
from analysis.figures.style import AS_TEXT, GREY, axes_or_new, key
from analysis.figures.table import checked, points_of
from analysis.figures.theory_lines import mark_doubts
from analysis.figures.tuned import plot_tuned_curve
from analysis.predictions.forecast import forecast_curves
from analysis.questions.closeness import series_column
from simulate.loading.sources import Source, load_experiment, load_problem
from simulate.models.problem import Problem

_THEORY = {"rmse": "held_out_rmse", "eps_bayes": "held_out_eps_bayes", "eps_g": "held_out"}
_ONE_POINT: Any = {"marker": "D", "markersize": 3, "linestyle": ""}


def plot_held_out(
    spec: Source | Problem, summary: pd.DataFrame, ax: Axes | None = None, *, column: str = "rmse"
) -> Axes:
    """Plot a table's held-out error against P, and its forecast out to ten times the table's rows.

    The points' bars are the errors of the mean over sets. The band is one standard error of the
    table's own sampling error, which the points share.

    Args:
        spec: What the run was made from. It must have [data].
        summary: From `summarise`. Its rows of the ensemble "held_out" are drawn, if it has any.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
        column: "rmse" or "eps_bayes" for the mean predictor, or "eps_g" for a network drawn at T.
    """
    experiment = spec.experiment if isinstance(spec, Problem) else load_experiment(spec)
    if experiment.student.tune and column == "rmse":
        return plot_tuned_curve(experiment, summary, axes_or_new(ax))
    problem = load_problem(spec if isinstance(spec, Problem) else experiment)
    summary = checked(summary)
    if not (data := problem.experiment.data):
        raise ValueError("only a spec with [data] has held-out errors")
    if column not in _THEORY:
        raise ValueError(f"column must be one of {', '.join(_THEORY)}, not {column!r}")
    ax = axes_or_new(ax)
    held = series_column(problem.experiment)
    size = problem.model.population.size
    curves = forecast_curves(problem)
    by_value = colours(ax, held, pd.DataFrame({held: curves["curve"]}))
    _draw_measured(ax, summary, "held_out", column, held, by_value)
    for fixed, curve in curves.groupby("curve"):
        colour = by_value[fixed]
        value, error = curve[_THEORY[column]], curve[f"{_THEORY[column]}_se"]
        if (value := value.where(np.isfinite(value))).isna().all():
            continue
        if data.groups:
            whole = curve["P"] == size
            ax.errorbar(size, value[whole], error[whole], color=colour, lw=0.8, **_ONE_POINT)
            key(ax, "leave one group out", **_ONE_POINT)
            continue
        ax.fill_between(curve["P"], value - error, value + error, color=colour, alpha=0.15, lw=0)
        for part, label, style in (
            (curve["P"] <= size, "theory", "-"),
            (curve["P"] >= size, "forecast", "--"),
        ):
            if value[part].count() > 1:
                ax.plot(curve["P"][part], value[part], color=colour, linestyle=style, linewidth=0.8)
                key(ax, label, linestyle=style, linewidth=0.8)
        key(ax, "sampling error of the table", linestyle="-", linewidth=6, alpha=0.2)
        mark_doubts(ax, value.where(curve["held_out_note"] != "").set_axis(curve["P"]), colour)
    ax.axvline(size, color=GREY, linestyle=":", linewidth=0.8, label=f"all {size:,} rows")
    log_scale(ax, "x")

    subscript = "g" if column == "eps_g" else r"\mathrm{bayes}"
    finish(ax, "training examples $P$", rf"held-out error $\epsilon_{subscript}$")
    if column == "rmse":
        ax.set_ylabel(f"held-out RMSE of {short_name(data.label)}", **AS_TEXT)
    return ax


def plot_forward(problem: Problem, summary: pd.DataFrame, ax: Axes) -> Axes:
    """A series' error on later rows against P, beside that of repeating the last value."""
    assert problem.experiment.data
    held = series_column(problem.experiment)
    rows = summary[summary["ensemble"] == "forward"]
    _draw_measured(ax, summary, "forward", "rmse", held, colours(ax, held, rows))
    last = rows.groupby("P")["last_value_rmse"].first()
    ax.plot(last, color="black", linestyle="--", marker="_", linewidth=0.8, label="the last value")
    log_scale(ax, "x")
    finish(ax, "training examples $P$", "RMSE")
    ax.set_ylabel(f"RMSE of {short_name(problem.experiment.data.label)} on later rows", **AS_TEXT)
    return ax


def _draw_measured(
    ax: Axes, summary: pd.DataFrame, ensemble: str, column: str, held: str, by_value: Any
) -> None:
    if "ensemble" in summary and len(rows := summary[summary["ensemble"] == ensemble]):
        points = points_of(rows, column, None).assign(place=lambda points: points["P"])
        for fixed, own in points.groupby(held):
            draw_points(ax, own, by_value[fixed], "o")
        key(ax, "simulation", marker="o", **OPEN)
        explain_points(ax, points)
