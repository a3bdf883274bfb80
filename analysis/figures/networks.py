"""What trained networks look like beside their target, for one or two inputs."""

import numpy as np
from matplotlib.axes import Axes

from analysis.figures.style import GREY, axes_or_new, key
from simulate.experiment import Spec
from simulate.spec.loading import Source, load_spec
from simulate.trajectory import Trajectory
from theory.networks import Network

_REACH = 3.0
_SHOWN = 24
_STUDENT = "#009E73"


def plot_networks(spec: Source, trajectory: Trajectory, ax: Axes | None = None) -> Axes:
    """The target, and networks drawn from a trajectory of `simulate.train`."""
    spec = load_spec(spec)
    if spec.student.inputs > 2:
        raise ValueError(f"networks can be drawn for 1 or 2 inputs, not {spec.student.inputs}")
    ax, target, students = axes_or_new(ax), spec.target.rule, _draws(spec, trajectory)
    ticks = np.linspace(-_REACH, _REACH, 161)
    if spec.student.inputs == 1:
        if trajectory.inputs is not None and trajectory.labels is not None:
            ax.plot(
                trajectory.inputs[:, 0],
                trajectory.labels,
                "o",
                color=GREY,
                markersize=3,
                label="examples",
            )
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


def _draws(spec: Spec, trajectory: Trajectory) -> list[Network]:
    posterior = trajectory.posterior
    shape = posterior["eps"].shape
    frozen = {"centres": spec.student.centres, "widths": spec.student.widths}
    places = np.unravel_index(np.linspace(0, np.prod(shape) - 1, _SHOWN).astype(int), shape)
    return [
        Network(**frozen | {name: posterior[name][place] for name in spec.student.adapt})
        for place in zip(*places, strict=True)
    ]
