"""A basis on each of the independent repeats of a population's nodes, which measure their error."""

import math

import numpy as np

from theory.arrays import Array
from theory.students.whitening import Modes


class Repeats:
    """On repeat r, weights `best` + shift have ε = |modes[r] @ shift + residuals[r]|² / 2.

    Weights are taken along the directions of the spectrum.

    Args:
        features: For each repeat, rows whose products are its E[ψψ'].
        labels: The column that goes with them, for E[ψy] and E[y²].
        certain: Whether the best weights have digits. If not, `best` is zero.

    Attributes:
        floors: The error of `best` on each repeat.
        overfit: The best student on the nodes is some distance d from the true one, which puts
            their ε₀ too low by this, d²/2.
    """

    def __init__(self, features: Array, labels: Array, spectrum: Modes, *, certain: bool) -> None:
        scales, directions, goal = spectrum
        self.modes = features @ directions
        self.best = goal / scales if certain else np.zeros(len(scales))
        self.residuals = self.modes @ self.best - labels
        self.floors = np.vecdot(self.residuals, self.residuals) / 2
        self.overfit = 0.0
        if certain:
            steps = np.vecdot(self.modes.mT, self.residuals[:, None]) / scales
            self.overfit = float(np.sum(standard_error(steps) ** 2)) / 2

    @property
    def eps_0_se(self) -> float:
        return math.hypot(standard_error(self.floors), self.overfit)


def standard_error(repeats: Array) -> Array:
    """Of the mean over the first axis."""
    return np.std(repeats, axis=0, ddof=1) / len(repeats) ** 0.5
