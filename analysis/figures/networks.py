"""What trained networks look like beside their target, for one or two inputs."""

import numpy as np
from matplotlib.axes import Axes

from analysis.figures.style import GREY, axes_or_new, key
from simulate.spec.loading import Source, load_spec
from simulate.store.networks import some_networks
from simulate.sweep.trajectory import Trajectory
from theory.networks import Array, Network, Target

_REACH = 3.0
_STUDENT = "#009E73"


def plot_networks(spec: Source, trajectory: Trajectory, ax: Axes | None = None) -> Axes:
    """Plot the target and some trained networks: as curves for p = 1, and as contours for p = 2.

    Args:
        spec: What the run was made from: a preset's name, a path, a dict, or a `Spec`.
        trajectory: From `simulate.train`.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.
    """
    experiment = load_spec(spec)
    students = some_networks(experiment.student, trajectory.posterior)
    inputs, labels = trajectory.inputs, trajectory.labels
    examples = None if inputs is None or labels is None else (inputs, labels)
    return draw_networks(experiment.target.rule, students, examples, ax)


def draw_networks(
    target: Target, students: list[Network], examples: tuple[Array, Array] | None, ax: Axes | None
) -> Axes:
    """`plot_networks`, given the networks themselves and their training set's inputs and labels."""
    if (dimensions := students[0].centres.shape[1]) > 2:
        raise ValueError(f"networks can be drawn for 1 or 2 inputs, not {dimensions}")
    ax, ticks = axes_or_new(ax), np.linspace(-_REACH, _REACH, 161)
    if dimensions == 1:
        if examples:
            inputs, labels = examples
            ax.plot(inputs[:, 0], labels, "o", color=GREY, markersize=3, label="examples")
        for student in students:
            ax.plot(ticks, student(ticks[:, None]), color=_STUDENT, alpha=0.35, linewidth=0.8)
        ax.plot(ticks, target(ticks[:, None]), color="black", label="target")
        key(ax, "trained networks", color=_STUDENT, linestyle="-")
        ax.set(xlabel="$x$", ylabel="output", xlim=(-_REACH, _REACH))
    else:
        plane = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
        wanted = target(plane).reshape(len(ticks), -1)
        levels = np.linspace(-1, 1, 10) * (np.abs(wanted).max() or 1)
        filled = ax.contourf(ticks, ticks, wanted, levels, cmap="RdBu_r")
        ax.figure.colorbar(filled, ax=ax, label="target", format="%.2g")
        found = students[-1](plane).reshape(wanted.shape)
        ax.contour(ticks, ticks, found, levels, colors="black", linewidths=0.6, linestyles="-")
        key(ax, "one trained network", color="black", linestyle="-", linewidth=0.6)
        centres = np.vstack([student.centres for student in students])
        ax.plot(*centres.T, ".", color=_STUDENT, markersize=4, label="trained centres")
        if isinstance(target, Network):
            ax.plot(*target.centres.T, "+", color="gold", markersize=13, label="target's centres")
        ax.set(
            xlabel="$x_1$", ylabel="$x_2$", xlim=(-_REACH, _REACH), ylim=(-_REACH, _REACH), aspect=1
        )
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=1)
    return ax
