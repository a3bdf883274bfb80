"""The modes of a basis: the strength of each, its part of the target, and when it is learnt."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from analysis.figures.scales import finish, log_scale
from analysis.figures.series import colours
from analysis.figures.style import GREY, axes_or_new, title, twin_axes
from analysis.questions.closeness import series_column
from simulate.loading.sources import Source, load_problem
from simulate.models.model import Model
from simulate.models.problem import Problem
from theory.arrays import Array
from theory.curves import endless
from theory.curves.replica import shares_learnt
from theory.no_answer import NoAnswer
from theory.students.endless import EndlessNetwork
from theory.students.whitening import resolved_modes

_MOST_CURVES = 5
_MOST_ON_A_LINEAR_AXIS = 40  # modes
_WEAKEST_SHOWN = 1e-4  # of the target's powers, as a share of the least eigenvalue


def plot_spectrum(spec: Source | Problem, ax: Axes | None = None) -> Axes:
    """Plot a student's eigenvalues and the target's power in each mode, with no simulation.

    Against the right axis is `theory.shares_learnt`, for up to five P on the sweep's first curve:
    that of its least T, or of its least αβ. Modes that rounding hides are left out, as are
    those of endless units that the nodes do not resolve.

    Args:
        spec: A preset's name, a path, a dict, or a `Spec`.
        ax: The Axes to draw on, which are also returned. By default a new figure is made.

    Example:
        >>> plot_spectrum("linear").get_xlabel()
        'mode'
    """
    experiment, model = load_problem(spec)
    eigenvalues, powers, learnt_at = modes_of(model)
    shown = ~np.isnan(eigenvalues)
    if not shown.any():
        raise ValueError(f"there is no spectrum to draw: {model.warning or endless.TOO_MANY_ROWS}")
    modes = 1 + np.flatnonzero(shown)
    eigenvalues, powers = eigenvalues[shown], powers[shown]
    powers[powers < _WEAKEST_SHOWN * eigenvalues.min(initial=np.nanmax(powers, initial=0))] = (
        math.nan
    )

    ax = axes_or_new(ax)
    right = twin_axes(ax, "share learnt (lines)")
    right.set_ylim(-0.03, 1.03)
    ax.plot(modes, eigenvalues, "o", color="black", markersize=2.5, label="eigenvalue")
    ax.plot(modes, powers, "+", color=GREY, markersize=4, mew=0.6, label="target's power")

    curve = experiment.curves[0]
    sizes = sorted({point.examples for point in experiment.grid})
    sizes = np.unique(
        np.quantile(sizes, np.linspace(0, 1, _MOST_CURVES), method="nearest")
    ).tolist()
    by_size = colours(ax, "P", pd.DataFrame({"P": sizes}))
    for size in sizes:
        learnt = learnt_at(size, experiment.temperature_on(curve, size))
        marker = "_" if len(modes) == 1 else ""
        right.plot(modes, learnt[shown], color=by_size[size], linewidth=1, marker=marker)

    title(ax, {series_column(experiment): curve})
    if len(modes) > _MOST_ON_A_LINEAR_AXIS:
        log_scale(ax, "x")
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    return finish(ax, "mode", "eigenvalue, and power")


def modes_of(model: Model) -> tuple[Array, Array, Callable[[float, float], Array]]:
    """The eigenvalues or NaN, the target's powers, and what gives the shares learnt at P and T."""
    student = model.regression
    if isinstance(student, EndlessNetwork):
        try:
            eigenvalues, powers = endless.leading_modes(student)
        except NoAnswer:
            eigenvalues = powers = np.zeros(0)
        return eigenvalues, powers, partial(endless.shares_learnt, student)
    if not (basis := model.basis):
        raise ValueError("only a fixed basis or endless units have a spectrum")
    shown = (basis.eigenvalues > 0) & (basis.certain or resolved_modes(basis.spectrum, basis.norms))
    eigenvalues = np.where(shown, basis.eigenvalues, math.nan)
    return eigenvalues, basis.target_powers, partial(shares_learnt, basis)
