"""The networks and target rules of sections 2.2 and 2.3."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
_NUMBERS_SHOWN = 4  # in a repr


class Terms(NamedTuple):
    """Any rule as y(x) = Σ_j amplitudes_j φ_j(x) + slope·x: all that formulas and kernels see."""

    amplitudes: Array
    centres: Array
    widths: Array
    slope: Array


class Network:
    """A Gaussian RBF network (section 2.2), as a student or as a target.

        f(x) = k^(-1/2) Σ_i a_i exp(-|x - u_i|² / σ_i²)

    Args:
        weights: The a_i, of shape (k,).
        centres: The u_i, of shape (k, p).
        widths: The σ_i: one number, or k.

    Example:
        >>> network = Network(weights=[1.0, -2.0], centres=[[0.0], [1.0]], widths=0.8)
        >>> network([[0.0], [1.0]]).round(3)
        array([ 0.411, -1.266])
    """

    def __init__(self, weights: ArrayLike, centres: ArrayLike, widths: ArrayLike) -> None:
        self.centres, self.widths = as_units(centres, widths)
        self.weights = as_finite("weights", weights, dimensions=1)
        if len(self.weights) != len(self.centres):
            raise ValueError(f"{len(self.weights)} weights for {len(self.centres)} centres")

    @property
    def terms(self) -> Terms:
        units, inputs = self.centres.shape
        return Terms(self.weights / np.sqrt(units), self.centres, self.widths, np.zeros(inputs))

    def __call__(self, inputs: ArrayLike) -> Array:
        """The outputs, of shape (n,), for `inputs` of shape (n, p)."""
        return activations(inputs, self.centres, self.widths) @ self.terms.amplitudes

    def __repr__(self) -> str:
        if self.centres.size > _NUMBERS_SHOWN:
            return "<Network: k = {}, p = {}>".format(*self.centres.shape)
        return f"Network({self.weights.tolist()}, {self.centres.tolist()}, {self.widths.tolist()})"


class LinearTarget:
    """The linear rule y(x) = p^(-1/2) γ·x (section 2.3), which no RBF network can copy.

    Args:
        gamma: γ, of shape (p,).

    Example:
        >>> LinearTarget([2.0, 0.0, 0.0, 0.0])([[1.0, 5.0, 5.0, 5.0]])
        array([1.])
    """

    def __init__(self, gamma: ArrayLike) -> None:
        self.gamma = as_finite("gamma", gamma, dimensions=1)

    @property
    def terms(self) -> Terms:
        inputs = len(self.gamma)
        return Terms(np.zeros(0), np.zeros((0, inputs)), np.zeros(0), self.gamma / np.sqrt(inputs))

    def __call__(self, inputs: ArrayLike) -> Array:
        """The outputs, of shape (n,), for `inputs` of shape (n, p)."""
        return np.asarray(inputs) @ self.terms.slope

    def __repr__(self) -> str:
        if len(self.gamma) > _NUMBERS_SHOWN:
            return f"<LinearTarget: p = {len(self.gamma)}>"
        return f"LinearTarget({self.gamma.tolist()})"


Target = Network | LinearTarget


def activations(inputs: ArrayLike, centres: Array, widths: Array) -> Array:
    """Eq. 1, with a row per input and a column per unit."""
    rows = as_finite("inputs", inputs, dimensions=2)
    require_same_inputs(rows.shape[1], centres.shape[1])
    return np.exp(-squared_distances(rows, centres) / widths**2)


def squared_distances(left: Array, right: Array) -> Array:
    """|left_i - right_j|², from differences so that close points keep their digits."""
    return sum(np.subtract.outer(u, v) ** 2 for u, v in zip(left.T, right.T, strict=True))  # type: ignore[return-value]


def embed(
    target: Target, centres: Array, widths: Array, adapt: Collection[str] = ()
) -> Network | None:
    """The student that computes `target` exactly, or None where the target is unrealizable.

    Distinct Gaussians are linearly independent, so each target unit needs a student unit that
    equals it in whatever does not adapt. Spare units get weight zero.
    """
    terms = target.terms
    if terms.slope.any():
        return None
    wanted: dict[tuple[float, ...], float] = defaultdict(float)
    for amplitude, centre, width in zip(terms.amplitudes, terms.centres, terms.widths, strict=True):
        wanted[(*centre, width)] += amplitude

    units = np.column_stack([centres, widths])
    frozen = np.array(["centres" not in adapt] * centres.shape[1] + ["widths" not in adapt])
    amplitudes = np.zeros(len(units))
    for unit, amplitude in wanted.items():
        if amplitude == 0:
            continue
        free = np.flatnonzero((amplitudes == 0) & (units == unit)[:, frozen].all(axis=1))
        if not free.size:
            return None
        units[free[0]], amplitudes[free[0]] = unit, amplitude
    return Network(amplitudes * np.sqrt(len(units)), units[:, :-1], units[:, -1])


def as_units(centres: ArrayLike, widths: ArrayLike) -> tuple[Array, Array]:
    """Checked centres (k, p) and widths (k)."""
    rows = as_finite("centres", centres, dimensions=2)
    if np.ndim(widths) == 0:
        widths = np.full(len(rows), widths)
    sizes = as_finite("widths", widths, dimensions=1)
    if len(sizes) != len(rows):
        raise ValueError(f"{len(sizes)} widths for {len(rows)} centres")
    if (sizes <= 0).any():
        raise ValueError(f"widths must be positive, not {sizes.min()}")
    return rows, sizes


def as_finite(name: str, values: ArrayLike, dimensions: int) -> Array:
    """A copy in float64, or a ValueError that calls the argument `name`."""
    array = np.array(values, dtype=float, order="C")
    if array.ndim != dimensions or array.size == 0:
        raise ValueError(f"{name} must be a {dimensions}-d array, not one of shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    return array


def require_same_inputs(first: int, second: int) -> None:
    if first != second:
        raise ValueError(f"the numbers of inputs differ: {first} and {second}")
