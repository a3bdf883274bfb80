"""Figures 1 to 4 of Holden & Niranjan (1995)."""

from typing import Any

import numpy as np

from analysis.figures.style import default_settings, new_axes, render
from theory.arrays import Array
from theory.networks import Network
from theory.populations.gaussian.overlaps import generalisation_error

_RANGES = {"weight": (-1.0, 3.0), "centre": (-4.0, 4.0), "width": (0.1, 4.0)}
_LABELS = {"weight": r"weight $\alpha$", "centre": "centre $u$", "width": r"spread $\sigma$"}
_TARGET = {"weight": 1.0, "centre": 0.0, "width": 1.0}
_TICKS = 49


def paper_figures() -> dict[str, bytes]:
    """The files of the four figures, by name."""
    with default_settings():
        pairs = [("centre", "weight"), ("width", "weight"), ("width", "centre")]
        surfaces = [_typical_network(), *(_error_surface(*pair) for pair in pairs)]
        files = [render(f"figure-{number}", ax.figure) for number, ax in enumerate(surfaces, 1)]
    return {name: content for pair in files for name, content in pair.items()}


def _typical_network() -> Any:
    """Fifty random units of width 1. The paper does not give its own draw."""
    random = np.random.default_rng(1995)
    network = Network(random.normal(size=50), random.normal(size=(50, 2)), 1.0)
    x, y = np.meshgrid(*[np.linspace(-4, 4, _TICKS)] * 2)
    output = network(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    return _surface(x, y, output, "$x_1$", "$x_2$", r"$f(\mathbf{x})$")


def _error_surface(first: str, second: str) -> Any:
    """ε of one unit learning one unit, as two of its three parameters vary."""

    def unit(weight: float, centre: float, width: float) -> Network:
        return Network([weight], [[centre]], width)

    def error(x: float, y: float) -> float:
        return generalisation_error(unit(**_TARGET | {first: x, second: y}), unit(**_TARGET))

    x, y = np.meshgrid(np.linspace(*_RANGES[first], _TICKS), np.linspace(*_RANGES[second], _TICKS))
    heights = np.vectorize(error)(x, y)
    return _surface(x, y, heights, _LABELS[first], _LABELS[second], r"$\epsilon(\mathbf{w})$")


def _surface(x: Array, y: Array, z: Array, x_label: str, y_label: str, z_label: str) -> Any:
    ax = new_axes(projection="3d")
    ax.figure.set_size_inches(3.4, 3.0)
    ax.plot_surface(x, y, z, cmap="viridis", edgecolor="0.2", linewidth=0.15)
    ax.set(xlabel=x_label, ylabel=y_label, zlabel=z_label)
    ax.locator_params(nbins=5)
    ax.tick_params(pad=-1)
    ax.xaxis.labelpad = ax.yaxis.labelpad = ax.zaxis.labelpad = -3
    ax.set_box_aspect(None, zoom=0.9)
    ax.view_init(elev=28, azim=-125)
    return ax
