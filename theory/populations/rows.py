"""The rows of a table as a `Population`, each of them as likely as any other."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr, solve_triangular

from theory.networks import Array, Network, activations
from theory.populations.population import ROUNDING, Factorisation, Population, Quadrature

_ROWS_TOGETHER = 2048
_TOLERANCE, _SCALE_TOLERANCE = 1e-6, 1e-3  # the relative errors of ε₀, and of the least scale
_PERFECT = 1e-12  # an ε₀ under this share of E[y²] is a perfect fit, whatever its digits
_DOUBT = (
    "on these rows some units are so nearly sums of the others that float64 cannot resolve ε₀: "
    "use fewer or narrower units"
)


def in_pieces(rows: Array) -> Iterator[Array]:
    """A few rows at a time, so that no array has an entry for every row and unit."""
    return (rows[first : first + _ROWS_TOGETHER] for first in range(0, len(rows), _ROWS_TOGETHER))


def summed_error(network: Network, inputs: Array, labels: Array) -> float:
    """E = Σ (f - y)² / 2."""
    pieces = zip(in_pieces(inputs), in_pieces(labels), strict=True)
    return sum(float(np.sum((network(x) - y) ** 2)) for x, y in pieces) / 2


class RowPopulation(Population):
    """ε is the mean over the N rows, and ε₀ is their least-squares error.

    Any noise is part of the labels. `simulate.sets.table` completes this class.

    Args:
        inputs: Of shape (N, p).
        labels: Of shape (N,).
    """

    noise = 0.0

    def __init__(self, inputs: Array, labels: Array) -> None:
        self.row_inputs, self.row_labels = inputs, labels
        self.size, self.inputs = inputs.shape
        self.power = float(np.mean(labels**2))

    def factorise(self, centres: Array, widths: Array, *, realizable: bool) -> Factorisation:
        """By QR of the rows themselves, which keeps twice the digits that their moments would."""
        units = len(centres)
        triangle = np.zeros((units + 1, units + 1))
        for outputs, labels in self._in_pieces(centres, widths):
            piece = np.column_stack([outputs, labels]) / self.size**0.5
            triangle = qr(np.vstack([triangle, piece]), mode="r")[0][: units + 1]
        rotation, upper, pivots = qr(triangle[:units, :units], pivoting=True)
        signs = np.where(upper.diagonal() < 0, -1.0, 1.0)
        upper, goal = signs[:, None] * upper, signs * (rotation.T @ triangle[:units, units])
        floor = float(triangle[units, units] ** 2) / 2
        certain = self._resolves(upper, goal, floor)
        return Factorisation(
            factor=upper[:, np.argsort(pivots)],
            goal=goal,
            floor=floor,
            pivots=pivots,
            certain=certain,
            resolution=ROUNDING,
            doubt="" if certain else _DOUBT,
        )

    def quadratures(self, centres: Array, widths: Array) -> Iterator[Quadrature]:
        weights = np.full(len(self.row_labels), 1 / self.size)
        yield Quadrature(inputs=self.row_inputs, labels=self.row_labels, weights=weights)

    def hit_rates(self, centres: Array, widths: Array) -> Array:
        second, fourth = np.zeros((2, len(centres)))
        for outputs, _ in self._in_pieces(centres, widths):
            squares = outputs**2
            second, fourth = second + squares.sum(axis=0), fourth + (squares**2).sum(axis=0)
        return second**2 / (self.size * fourth + np.finfo(float).tiny)

    def error(self, network: Network) -> float:
        return summed_error(network, self.row_inputs, self.row_labels) / self.size

    def likely_centres(self, random: np.random.Generator, count: int) -> Array:
        return random.choice(self.row_inputs, count, replace=False)

    def _in_pieces(self, centres: Array, widths: Array) -> Iterator[tuple[Array, Array]]:
        """The units' outputs and the labels, a few rows at a time."""
        outputs = (activations(inputs, centres, widths) for inputs in in_pieces(self.row_inputs))
        return zip(outputs, in_pieces(self.row_labels), strict=True)

    def _resolves(self, upper: Array, goal: Array, floor: float) -> bool:
        """Whether rounding each unit's outputs leaves the factor and ε₀ their leading digits.

        To first order it moves the best fit's outputs by ROUNDING × Σ |c_i| E[φ_i²]^(1/2).
        """
        norms = np.linalg.norm(upper, axis=0)
        if not (upper.diagonal() > np.maximum(ROUNDING / _SCALE_TOLERANCE * norms, 1e-150)).all():
            return False
        moved = ROUNDING * np.abs(solve_triangular(upper / norms, goal)).sum()
        return bool(2 * moved < _TOLERANCE * np.sqrt(2 * max(floor, _PERFECT * self.power)))
