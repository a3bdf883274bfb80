"""The interface to a squared error that compiled code can differentiate in every parameter."""

from typing import NamedTuple, Protocol

import numpy as np

from theory.arrays import Array


class Units(NamedTuple):
    """A student's basis functions, and room for an energy's slope in each of their parameters."""

    centres: Array  # (k, p)
    sharpness: Array  # (k,): 1/σ²
    centre_slopes: Array  # (k, p)
    width_slopes: Array  # (k,): with respect to ln σ


def units_at(centres: Array, widths: Array) -> Units:
    """Units that kernels may move without changing these arrays."""
    return Units(
        centres=centres.copy(),
        sharpness=1 / widths**2,
        centre_slopes=np.zeros_like(centres),
        width_slopes=np.zeros_like(widths),
    )


class Energy(Protocol):
    """E = Σ (f - y)² / 2 for f = Σ amplitudes_i φ_i, over a training set or on average.

    It is a NamedTuple under `theory.compiling.jit.inlined_methods`. Each method leaves work for
    the next, so call them in the order in which they stand here. `moments` may be left out.
    """

    def place(self, units: Units) -> None:
        """Compute whatever depends on the centres and widths alone."""

    def moments(self, gram: Array) -> None:
        """Write Σ φφ' into the upper triangle of gram[:k, :k], and Σ φy into gram[:k, k]."""

    def energy(self, amplitudes: Array) -> float:
        """E at these amplitudes."""

    def unit_slopes(self, units: Units, amplitudes: Array, covariance: Array) -> None:
        """Write the slopes of E in the centres and ln widths into `units`.

        They are averaged over amplitudes of this mean and covariance; no rows means no covariance.
        """

    def amplitude_slope(self, amplitudes: Array, unit: int) -> float:
        """The slope of E in one amplitude, after `unit_slopes` with no covariance."""
