"""Basis functions, and the features that a student's weights multiply."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy  # whose slow parts then load when they are first used
from numpy.typing import ArrayLike
from scipy.linalg import lapack, solve_triangular

from theory.arrays import Array, as_finite, require_same_inputs
from theory.formula import Formula

PRIOR_KINDS = ("independent", "kernel")
_LEAST_EIGENVALUE = 1e-14  # of K, whose entries are rounded at 1e-16
_SIDE_OF_A_PRODUCT = 16  # rows, inputs and units, from which it is the quicker way to distances
_MOST_CANCELLED = 1 / 4  # of |x|². A distance over this loses under four bits of |x|² + |u|²


class Kernel(NamedTuple):
    """The shape of a unit.

    Attributes:
        formula: φ as a function of r. It is positive definite, and 1 at r = 0.
        smoothness: Matérn's ν. The eigenvalues of many units fall as i^-(1 + 2ν/p).
    """

    formula: str
    smoothness: float = math.inf


KERNELS = {
    "gaussian": Kernel("exp(-r**2)"),
    "laplace": Kernel("exp(-r)", smoothness=1 / 2),
    "matern32": Kernel("(1 + sqrt(3) * r) * exp(-sqrt(3) * r)", smoothness=3 / 2),
    "matern52": Kernel("(1 + sqrt(5) * r + 5 / 3 * r**2) * exp(-sqrt(5) * r)", smoothness=5 / 2),
}


@cache
def kernel_formula(name: str) -> Formula:
    """One of the KERNELS, as a function of r."""
    return Formula(KERNELS[name].formula, ["r"])


class Basis:
    """k units φ_i(x) = kernel(|(x - u_i) / scales| / σ_i), and the features ψ made from them.

    The weights of the features have the prior of eq. 17. With the "independent" kind ψ = φ/√k, as
    in the paper. With the "kernel" kind ψ = L⁻¹φ, where LL' = K and K_ij = φ_i(u_j). That is the
    regularisation network of Poggio and Girosi (1990): with many units, a Gaussian process.

    Args:
        centres: The u_i, of shape (k, p).
        widths: The σ_i: one number, or k.
        kernel: The name of one of the KERNELS.
        scales: One number, or one for each input. By default it is 1.
        prior_kind: One of the PRIOR_KINDS.
    """

    def __init__(
        self,
        centres: ArrayLike,
        widths: ArrayLike,
        *,
        kernel: str = "gaussian",
        scales: ArrayLike | None = None,
        prior_kind: str = "independent",
    ) -> None:
        self.centres, self.widths = as_units(centres, widths)
        self.units, self.inputs = self.centres.shape
        if scales is None or np.ndim(scales) == 0:
            scales = np.full(self.inputs, 1.0 if scales is None else scales)
        self.scales = as_finite("scales", scales, dimensions=1)
        if len(self.scales) != self.inputs or (self.scales <= 0).any():
            raise ValueError(f"scales must be {self.inputs} positive numbers, one for each input")
        if kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, not {kernel!r}")
        if prior_kind not in PRIOR_KINDS:
            raise ValueError(f"prior_kind must be {' or '.join(PRIOR_KINDS)}, not {prior_kind!r}")
        self.kernel = kernel
        self._mixing = self._kernel_mixing() if prior_kind == "kernel" else None

    @property
    def mixes(self) -> bool:
        """Whether each feature is a sum of several units."""
        return self._mixing is not None

    @property
    def plain(self) -> bool:
        """Whether the units are those of eq. 1, which have closed forms."""
        return self.kernel == "gaussian" and bool((self.scales == 1).all())

    @property
    def formula(self) -> Formula:
        """The kernel, as a function of r."""
        return kernel_formula(self.kernel)

    def moved(self, centres: ArrayLike, widths: ArrayLike) -> "Basis":
        """Independent units of the same kernel and scales, in other places."""
        return Basis(centres, widths, kernel=self.kernel, scales=self.scales)

    def at(self, centres: ArrayLike) -> "Basis":
        """Independent units like the first, on these centres."""
        return self.moved(centres, self.widths[0])

    def squared_radii(self, inputs: ArrayLike) -> Array:
        """r², with a row for each row of inputs and a column for each unit."""
        rows = as_finite("inputs", inputs, dimensions=2)
        require_same_inputs(rows.shape[1], self.inputs)
        squares = squared_distances(rows / self.scales, self.centres / self.scales)
        return np.divide(squares, self.widths**2, out=squares)

    def outputs(self, inputs: ArrayLike) -> Array:
        """φ, likewise."""
        squares = self.squared_radii(inputs)
        if self.kernel == "gaussian":  # which needs no root
            return np.exp(np.negative(squares, out=squares), out=squares)
        return self.formula({"r": np.sqrt(squares, out=squares)})

    def features(self, inputs: ArrayLike) -> Array:
        """ψ, likewise."""
        return self.mixed(self.outputs(inputs) / self.units**0.5)

    def mixed(self, columns: Array) -> Array:
        """From a column for each φ/√k to one for each ψ. An upper triangle stays one."""
        return columns if self._mixing is None else columns @ self._mixing

    def summed_sizes(self, sizes: Array) -> Array:
        """Given the size of each φ/√k, that of all the terms that are summed to make each ψ."""
        return sizes if self._mixing is None else sizes @ np.abs(self._mixing)

    def unit_weights(self, weights: Array) -> Array:
        """From the weights of the features to those of a `Network` with the same outputs."""
        return weights if self._mixing is None else self._mixing @ weights

    def feature_weights(self, weights: Array) -> Array:
        """The inverse of `unit_weights`."""
        return weights if self._mixing is None else solve_triangular(self._mixing, weights)

    def _kernel_mixing(self) -> Array:
        """√k L⁻ᵀ."""
        if np.ptp(self.widths):
            raise ValueError("the kernel prior needs units of one width")
        upper, failed = lapack.dpotrf(self.outputs(self.centres))
        inverse, _ = lapack.dtrtri(upper)
        if failed or not np.linalg.norm(inverse) ** -2 > _LEAST_EIGENVALUE:
            raise ValueError(
                "the kernel prior needs units that float64 can tell from sums of the others: "
                'use fewer or narrower units, a rougher kernel, or centres = "pivoted"'
            )
        return self.units**0.5 * inverse


def squared_distances(rows: Array, centres: Array) -> Array:
    """|x - u|², with a row for each x and a column for each u.

    With many inputs that is |x|² + |u|² - 2x·u, a matrix product. The few pairs that are so near as
    to lose digits that way are worked out again.
    """
    if min(*rows.shape, len(centres)) >= _SIDE_OF_A_PRODUCT:
        origin = centres.mean(axis=0)
        left, right = rows - origin, centres - origin
        own, theirs = (np.vecdot(each, each)[:, None] for each in (left, right))
        lifted = np.hstack([-2 * right, np.ones_like(theirs), theirs])
        squares = np.hstack([left, own, np.ones_like(own)]) @ lifted.T
        near = np.nonzero(squares < _MOST_CANCELLED * own)
        if len(near[0]) * rows.shape[1] <= 4 * squares.size:
            offsets = rows[near[0]] - centres[near[1]]
            squares[near] = np.vecdot(offsets, offsets)
            return squares
    return scipy.spatial.distance.cdist(rows, centres, "sqeuclidean")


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
