"""Ridge regression on a table, and what it predicts for rows that it was not trained on."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from theory.arrays import Array

LINE_RIDGE = 1e-8  # for each row, so that a straight line has an answer for a level of one row
_LEAST_KEPT = 1e-10  # it is 1 less a leverage, so below this it is mostly rounding
_LEAST_RIDGE = 1e-12  # of the largest eigenvalue, which is about what rounding adds to the others
_ALONE = "one row or group alone fixes some weights"


class LeftOut(NamedTuple):
    """For each row, its residual and its leverage when it is not trained on, nor is its group."""

    residuals: Array
    leverages: Array


class Ridges:
    """The fits of one table at any ridge, from one eigendecomposition.

    Args:
        groups: Of each row, numbered from 0, if rows are left out together.
        whole: Ψ'Ψ and Ψ'y of the table, where these are only the rows of it that are judged.
    """

    def __init__(
        self,
        features: Array,
        labels: Array,
        groups: Array | None,
        whole: tuple[Array, Array] | None = None,
    ) -> None:
        gram, pull = whole or (features.T @ features, labels @ features)
        self._eigenvalues, self._directions = np.linalg.eigh(gram)
        self._modes = features @ self._directions
        self._pull = pull @ self._directions
        self._labels = labels
        self._groups = groups

    def in_effect(self, ridge: float) -> float:
        """A ridge of 0 is the limit of a small one, so a direction with no rows is left at zero."""
        return max(ridge, _LEAST_RIDGE * self._eigenvalues[-1])

    def weights(self, ridge: float) -> Array:
        """(Ψ'Ψ + λ)⁻¹ Ψ'y."""
        return self._directions @ (self._pull / self._curvatures(ridge))

    def root(self, ridge: float) -> Array:
        """A matrix R with RR' = (Ψ'Ψ + λ)⁻¹."""
        return self._directions / np.sqrt(self._curvatures(ridge))

    def left_out(self, ridge: float) -> LeftOut:
        """As `leave_out` gives it."""
        curvatures = self._curvatures(ridge)
        residuals = self._labels - self._modes @ (self._pull / curvatures)
        return leave_out(self._modes / np.sqrt(curvatures), residuals, self._groups)

    def best_of(self, ridges: Sequence[float], margin: float = 1.0) -> tuple[float, LeftOut]:
        """The ridge with the least error on rows that are left out, and what `left_out` gives.

        Args:
            margin: Another ridge's squared error must be under this share of the first one's.
        """
        found = {}
        for ridge in ridges:
            with contextlib.suppress(FloatingPointError):
                found[ridge] = self.left_out(ridge)
        if not found:
            raise FloatingPointError(_ALONE)
        errors = {ridge: np.mean(found[ridge].residuals ** 2) for ridge in found}
        best = min(errors, key=lambda ridge: errors[ridge] * (margin if ridge == ridges[0] else 1))
        return best, found[best]

    def _curvatures(self, ridge: float) -> Array:
        return np.abs(self._eigenvalues) + self.in_effect(ridge)


def straight_line(inputs: Array, labels: Array) -> Callable[[Array], Array]:
    """What predicts by least squares on all the inputs, and a constant."""
    origins, units = inputs.mean(axis=0), np.where(np.ptp(inputs, axis=0), inputs.std(axis=0), 1.0)
    fits = Ridges((inputs - origins) / units, labels - labels.mean(), None)
    slopes = fits.weights(LINE_RIDGE * len(labels)) / units
    return lambda rows: labels.mean() + (rows - origins) @ slopes


def leave_out(roots: Array, residuals: Array, groups: Array | None) -> LeftOut:
    """From the fit to all rows, whose hat matrix is roots @ roots.T.

    With H a group's block of that and r its residuals, the residuals without the group are
    (1 - H)⁻¹ r, and the leverages are the diagonal of H (1 - H)⁻¹.

    Raises:
        FloatingPointError: Some weights are fixed by one row or group alone.
    """
    found = LeftOut(residuals.copy(), np.empty(len(roots)))
    for rows in _by_size(np.arange(len(roots)) if groups is None else groups):
        own = roots[rows]
        if rows.shape[1] <= roots.shape[1]:
            shares, modes = np.linalg.eigh(own @ own.mT)
        else:
            modes, scales, _ = np.linalg.svd(own, full_matrices=False)
            shares = scales**2
        if not (1 - shares).min() > _LEAST_KEPT:
            raise FloatingPointError(_ALONE)
        gains = (shares / (1 - shares))[:, None]
        found.residuals[rows] += np.vecdot(modes, gains * (residuals[rows][:, None] @ modes))
        found.leverages[rows] = np.vecdot(modes**2, gains)
    return found


def _by_size(groups: Array) -> Iterator[Array]:
    """For each size of group, the rows of all such, over (group, row)."""
    sizes = np.bincount(groups)[groups]
    order = np.argsort(groups, kind="stable")
    return (order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes))
