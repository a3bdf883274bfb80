"""Averages of basis functions over Gaussian inputs (section 3), and ε(w) from them.

Each formula is written once, in arithmetic that floats, arrays of balls and Numba all share.
A unit's *sharpness* is 1/σ².
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from theory.arrays import Array, as_finite, require_same_inputs
from theory.basis import as_units
from theory.networks import Network, Target, Terms


class Moments(NamedTuple):
    """All that ε needs of a basis φ and a target y."""

    gram: Array  # E[φ φ'], the paper's M
    cross: Array  # E[φ y]
    power: Any  # E[y²]


def log_overlap(a: Any, b: Any, uu: Any, vv: Any, distance: Any, inputs: int) -> Any:
    """ln I for units of sharpness a and b at u and v, given |u|², |v|² and distance = |u - v|².

    This is eq. 13 regrouped so that no terms cancel.
    """
    spread = 1 + 2 * a + 2 * b
    return -0.5 * inputs * np.log(spread) - (a * uu + b * vv + 2 * a * b * distance) / spread


def linear_factor(a: Any, uu: Any, inputs: int) -> Any:
    """J / (γ·u). Under φ p the input has mass I(b = 0) and mean 2a u / (1 + 2a)."""
    return np.exp(log_overlap(a, 0.0, uu, 0.0, 0.0, inputs)) * 2 * a / (1 + 2 * a)


def overlap_i(
    centres: ArrayLike, widths: ArrayLike, other_centres: ArrayLike, other_widths: ArrayLike
) -> Array:
    """The overlaps I_ij = E[φ_i(x) φ_j(x)] of eq. 11, for x ~ N(0, I).

    Args:
        centres: The centres of the units i, of shape (k, p).
        widths: Their widths σ: one number, or k.
        other_centres: The centres of the units j, of shape (m, p).
        other_widths: Their widths: one number, or m.

    Returns:
        I, of shape (k, m).

    Example:
        >>> overlap_i([[0.0]], 1.0, [[0.0], [1.0]], 1.0).round(4)
        array([[0.4472, 0.2454]])
    """
    first, second = as_units(centres, widths), as_units(other_centres, other_widths)
    require_same_inputs(first[0].shape[1], second[0].shape[1])
    return _unit_overlaps(*first, *second)


def overlap_j(centres: ArrayLike, widths: ArrayLike, gamma: ArrayLike) -> Array:
    """The overlaps J_i = E[φ_i(x) γ·x] of eq. 16, for x ~ N(0, I).

    Args:
        centres: The centres of the units, of shape (k, p).
        widths: Their widths σ: one number, or k.
        gamma: γ, of shape (p,).

    Returns:
        J, of shape (k,).

    Example:
        >>> overlap_j([[0.0], [1.0]], 1.0, [1.0]).round(4)
        array([0.    , 0.2758])
    """
    units, slope = as_units(centres, widths), as_finite("gamma", gamma, dimensions=1)
    require_same_inputs(units[0].shape[1], len(slope))
    return _linear_overlaps(*units, slope)


def generalisation_error(network: Network, target: Target) -> float:
    """ε(w) = E[(f(x) - y(x))²] / 2 of eqs. 10 and 16, for x ~ N(0, I).

    It is a difference of closed forms, and so is good to about 1e-16 of E[f²] + E[y²].

    Args:
        network: The student f.
        target: The rule y: a `Network` or a `LinearTarget` with as many inputs.

    Example:
        >>> student, target = Network([1.0], [[0.0]], 1.0), Network([1.0], [[1.0]], 1.0)
        >>> round(generalisation_error(student, target), 4)
        0.1281
    """
    amplitudes = network.terms.amplitudes
    gram, cross, power = moments(network.centres, network.widths, target.terms)
    return float(amplitudes @ gram @ amplitudes / 2 - amplitudes @ cross + power / 2)


def hit_rates(centres: Array, widths: Array) -> Array:
    """E[φ²]² / E[φ⁴] of each unit: about the share of the inputs that land on it."""
    a, uu, inputs = 1 / widths**2, (centres**2).sum(axis=1), centres.shape[1]
    second, fourth = (log_overlap(n * a, n * a, uu, uu, 0.0, inputs) for n in (1, 2))
    return np.exp(2 * second - fourth)


def cosines(centres: Array, widths: Array, other_centres: Array, other_widths: Array) -> Array:
    """I_ij / √(I_ii I_jj), over (..., unit, other). Logarithms keep far units from underflowing."""
    inputs = centres.shape[-1]
    a, uu = np.atleast_1d(1 / widths**2)[..., None], np.vecdot(centres, centres)[..., None]
    b, vv = 1 / other_widths**2, np.vecdot(other_centres, other_centres)
    offsets = centres[..., None, :] - other_centres
    distances = np.einsum("...d,...d->...", offsets, offsets)
    norms = log_overlap(a, a, uu, uu, 0.0, inputs) + log_overlap(b, b, vv, vv, 0.0, inputs)
    return np.exp(log_overlap(a, b, uu, vv, distances, inputs) - norms / 2)


def moments(centres: Array, widths: Array, target: Terms) -> Moments:
    """The second moments of a basis and a target, in the arithmetic of the arrays given."""
    require_same_inputs(centres.shape[1], len(target.slope))
    gram = _unit_overlaps(centres, widths, centres, widths)
    return Moments(gram, _target_overlaps(centres, widths, target), target_power(target))


def target_power(target: Terms) -> Any:
    """E[y²]."""
    units = target.centres, target.widths
    bumps = _target_overlaps(*units, target) + _linear_overlaps(*units, target.slope)
    return target.amplitudes @ bumps + target.slope @ target.slope


def _target_overlaps(centres: Array, widths: Array, target: Terms) -> Array:
    bumps = _unit_overlaps(centres, widths, target.centres, target.widths) @ target.amplitudes
    return bumps + _linear_overlaps(centres, widths, target.slope)


def _unit_overlaps(u: Array, u_widths: Array, v: Array, v_widths: Array) -> Array:
    a, b = 1 / u_widths[:, None] ** 2, 1 / v_widths**2
    uu, vv = (u * u).sum(axis=1)[:, None], (v * v).sum(axis=1)
    apart = sum(np.subtract.outer(*pair) ** 2 for pair in zip(u.T, v.T, strict=True))  # balls too
    return np.exp(log_overlap(a, b, uu, vv, apart, u.shape[1]))


def _linear_overlaps(u: Array, widths: Array, slope: Array) -> Array:
    return (u @ slope) * linear_factor(1 / widths**2, (u * u).sum(axis=1), u.shape[1])
