"""What trained networks look like beside their target or their data, for one or two inputs."""

import math

import numpy as np
from matplotlib.axes import Axes

from analysis.figures.held_out import short_name
from analysis.figures.style import AS_TEXT, GREY, axes_or_new, colour_bar, key, legend_below
from simulate.loading.sources import Source, load_experiment
from simulate.spec.data import Data
from simulate.spec.experiment import Spec
from simulate.store.networks import some_networks
from simulate.sweep.trajectory import Trajectory
from simulate.tables.selection import select
from theory.arrays import Array
from theory.networks import Network, Rule

_TICKS = 161
_MOST_ROWS = 3000  # of a table, to show
_STUDENT = "#009E73"


def plot_networks(spec: Source, trajectory: Trajectory, ax: Axes | None = None) -> Axes:
    """Plot trained networks beside their target or table: as curves for p = 1, or contours for 2.

    Args:
        spec: What the run was made from: a preset's name, a path, a dict, or a `Spec`.
        trajectory: From `simulate.train`.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
    """
    experiment = load_experiment(spec)
    students = some_networks(experiment.scenario, trajectory.posterior)
    inputs, labels = trajectory.inputs, trajectory.labels
    examples = None if inputs is None or labels is None else (inputs, labels)
    return draw_networks(experiment, students, examples, ax)


def draw_networks(
    experiment: Spec,
    students: list[Network],
    examples: tuple[Array, Array] | None,
    ax: Axes | None,
) -> Axes:
    """`plot_networks`, given the networks themselves and their training set's inputs and labels."""
    if (dimensions := students[0].centres.shape[1]) > 2:
        raise ValueError(f"networks can be drawn for 1 or 2 inputs, not {dimensions}")
    ax = axes_or_new(ax)
    if experiment.data:
        _beside_data(ax, experiment.data, students, examples)
    else:
        assert experiment.target
        box = experiment.scenario.distribution.span(deviations=3)
        _beside_target(ax, experiment.target.rule, np.linspace(*box, _TICKS).T, students, examples)
    legend_below(ax)
    return ax


def _beside_data(
    ax: Axes, data: Data, students: list[Network], examples: tuple[Array, Array] | None
) -> None:
    table = select(data)
    every = math.ceil(len(table.labels) / _MOST_ROWS)
    inputs = table.inputs[::every]
    labels = table.labels[::every]
    ticks = np.linspace(inputs.min(axis=0), inputs.max(axis=0), _TICKS).T
    scaled = ", standardised" if data.standardise else ""
    x_name, y_name, *_ = names = [
        short_name(name) + scaled for name in (*table.input_names, data.label)
    ]
    if len(ticks) == 1:
        ax.plot(inputs[:, 0], labels, ".", color="0.75", markersize=2, label="the table")
        _draw_curves(ax, ticks[0], students, examples)
    else:
        dots = ax.scatter(inputs[:, 0], inputs[:, 1], s=4, c=labels, cmap="RdBu_r")
        colour_bar(ax, dots, names[-1]).ax.yaxis.label.set(**AS_TEXT)
        _draw_contours(ax, ticks, students, np.linspace(labels.min(), labels.max(), 10))
    ax.set_xlabel(x_name, **AS_TEXT)
    ax.set_ylabel(y_name, **AS_TEXT)


def _beside_target(
    ax: Axes,
    target: Rule,
    ticks: Array,
    students: list[Network],
    examples: tuple[Array, Array] | None,
) -> None:
    """`ticks` has a row for each input."""
    if len(ticks) == 1:
        _draw_curves(ax, ticks[0], students, examples)
        ax.plot(ticks[0], target(ticks.T), color="black", linewidth=1, label="target")
        ax.set(xlabel="$x$", ylabel="output", xlim=ticks[0, [0, -1]])
        return
    wanted = np.ma.masked_invalid(_on_plane(target, ticks))  # a formula's edge may be a pole
    levels = np.linspace(-1, 1, 10) * (np.abs(wanted).max() or 1)
    filled = ax.contourf(*ticks, wanted, levels, cmap="RdBu_r")
    colour_bar(ax, filled, "target", format="%.2g")
    _draw_contours(ax, ticks, students, levels)
    if isinstance(target, Network):
        ax.plot(*target.centres.T, "+", color="gold", markersize=9, label="target's centres")
    ax.set(xlabel="$x_1$", ylabel="$x_2$", xlim=ticks[0, [0, -1]], ylim=ticks[1, [0, -1]])


def _draw_curves(
    ax: Axes, ticks: Array, students: list[Network], examples: tuple[Array, Array] | None
) -> None:
    if examples:
        inputs, labels = examples
        ax.plot(inputs[:, 0], labels, "o", color=GREY, markersize=2, label="examples")
    for student in students:
        ax.plot(ticks, student(ticks[:, None]), color=_STUDENT, alpha=0.35, linewidth=0.6)
    key(ax, "trained networks", color=_STUDENT, linestyle="-")


def _draw_contours(ax: Axes, ticks: Array, students: list[Network], levels: Array) -> None:
    found = _on_plane(students[-1], ticks)
    ax.contour(*ticks, found, levels, colors="black", linewidths=0.6, linestyles="-")
    key(ax, "one trained network", color="black", linestyle="-", linewidth=0.6)
    centres = np.vstack([student.centres for student in students])
    ax.plot(*centres.T, ".", color=_STUDENT, markersize=3, label="trained centres")


def _on_plane(rule: Rule, ticks: Array) -> Array:
    return rule(np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, 2)).reshape(_TICKS, _TICKS)
