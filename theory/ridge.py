"""Ridge regression on a table, and what it predicts for rows that it was not trained on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from theory.arrays import Array

_LEAST_KEPT = 1e-10  # it is 1 less a leverage, so below this it is mostly rounding
LEAST_RIDGE = 1e-12  # of the largest eigenvalue, which is about what rounding adds to the others


class LeftOut(NamedTuple):
    """For each row, its residual and its leverage when it is not trained on, nor is its group."""

    residuals: Array
    leverages: Array


class Ridges:
    """The fits of one table at any ridge, from one eigendecomposition.

    Args:
        groups: Of each row, numbered from 0, if rows are left out together.
    """

    def __init__(self, features: Array, labels: Array, groups: Array | None) -> None:
        self._eigenvalues, directions = np.linalg.eigh(features.T @ features)
        self._modes = features @ directions
        self._labels = labels
        self._groups = groups

    def left_out(self, ridge: float) -> LeftOut:
        """A ridge of 0 is the limit of a small one, so a direction with no rows is left at zero."""
        least = LEAST_RIDGE * self._eigenvalues[-1]
        roots = self._modes / np.sqrt(np.abs(self._eigenvalues) + max(ridge, least))
        return leave_out(roots, self._labels - roots @ (self._labels @ roots), self._groups)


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
            raise FloatingPointError("one row or group alone fixes some weights")
        gains = (shares / (1 - shares))[:, None]
        found.residuals[rows] += np.vecdot(modes, gains * (residuals[rows][:, None] @ modes))
        found.leverages[rows] = np.vecdot(modes**2, gains)
    return found


def _by_size(groups: Array) -> Iterator[Array]:
    """For each size of group, the rows of all such, over (group, row)."""
    sizes = np.bincount(groups)[groups]
    order = np.argsort(groups, kind="stable")
    return (order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes))
