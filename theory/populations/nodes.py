"""Populations with no closed forms, whose averages are weighted sums over nodes."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from theory.arrays import Array, in_pieces
from theory.basis import Basis
from theory.networks import Network
from theory.populations.population import ROUNDING, Factorisation, Population, Quadrature

_TOLERANCE, _SCALE_TOLERANCE = 1e-6, 1e-3  # the relative errors of ε₀, and of the least scale
_PERFECT = 1e-8  # an ε₀ under this share of E[y²] needs no more decimals than one of this size
_ENOUGH_HITS = 1000
_BLOCK = 48  # columns, whose reflections LAPACK applies together
_DOUBT = (
    "on these inputs some units are so nearly sums of the others that float64 cannot resolve ε₀: "
    "use fewer or narrower units"
)


class NodePopulation(Population):
    """ε is the weighted mean over the nodes, and ε₀ is their least-squares error.

    Args:
        nodes: With weights that add up to 1.
        repeats: If the nodes are so many independent rules of equal size and weight, one after
            another, then their scatter measures their error. One rule is taken to be exact.
    """

    def __init__(self, nodes: Quadrature, *, repeats: int = 1) -> None:
        self.nodes = nodes
        self.repeats = repeats
        self.node_count, self.inputs = nodes.inputs.shape
        self.power = float(nodes.weights @ nodes.labels**2)

    @property
    def deviations(self) -> Array:
        inputs, _, weights, _ = self.nodes
        return np.sqrt(weights @ (inputs - weights @ inputs) ** 2)

    def factorise(self, basis: Basis, *, realizable: bool) -> Factorisation:
        """By QR of the nodes themselves, which keeps twice the digits that their moments would."""
        units = basis.units
        rules = zip(*(np.split(part, self.repeats) for part in self.nodes[:3]), strict=True)
        triangles = np.array([_triangle(basis, Quadrature(*rule)) for rule in rules])
        triangle = _reduced(triangles) if self.repeats > 1 else triangles[0]
        rotation, upper, pivots = qr(triangle[:units, :units], pivoting=True)
        signs = np.where(upper.diagonal() < 0, -1.0, 1.0)
        upper = signs[:, None] * upper
        goal = signs * (rotation.T @ triangle[:units, units])
        floor = 0.0 if realizable else float(triangle[units, units] ** 2) / 2
        certain = _has_digits(upper) and (realizable or self._resolves(upper, goal, floor))
        return Factorisation(
            factor=upper[:, np.argsort(pivots)],
            goal=goal,
            floor=floor,
            pivots=pivots,
            certain=certain,
            resolution=ROUNDING,
            doubt="" if certain else _DOUBT,
            repeats=triangles * self.repeats**0.5 if self.repeats > 1 else None,
        )

    def quadratures(self, basis: Basis) -> Iterator[Quadrature]:
        yield self.nodes

    def hit_rates(self, basis: Basis) -> Array:
        """From as many of the nodes as it takes to hit some unit often."""
        second, fourth, seen, count = *np.zeros((2, basis.units)), 0.0, 0
        for inputs, weights in in_pieces(self.nodes.inputs, self.nodes.weights):
            squares = basis.outputs(inputs) ** 2
            second += weights @ squares
            fourth += weights @ squares**2
            seen, count = seen + weights.sum(), count + len(weights)
            rates = second**2 / (seen * fourth + np.finfo(float).tiny)
            if count * rates.max() > _ENOUGH_HITS:
                break
        return rates

    def error(self, network: Network) -> float:
        return float(self.nodes.weights @ (network(self.nodes.inputs) - self.nodes.labels) ** 2) / 2

    def cosines(self, centres: Array, widths: Array, like: Basis, others: Basis) -> Array:
        own = like.moved(centres.reshape(-1, self.inputs), widths.ravel())
        products = np.zeros((own.units, others.units))
        squares = np.zeros(own.units + others.units)
        for inputs, weights in in_pieces(self.nodes.inputs, self.nodes.weights):
            left, right = own.outputs(inputs), others.outputs(inputs)
            products += left.T @ (weights[:, None] * right)
            squares += weights @ np.hstack([left, right]) ** 2
        norms = np.outer(*np.split(np.sqrt(squares), [own.units]))
        cosines = products / (norms + np.finfo(float).tiny)  # 0 for a unit that meets no node
        return cosines.reshape(*widths.shape, others.units)

    def likely_centres(self, random: np.random.Generator, count: int) -> Array:
        return random.choice(self.nodes.inputs, count, replace=False)

    def largest_shares(self, network: Network) -> tuple[float, float]:
        """The most that one node has of a network's error, and of its units' mean squares."""
        parts = []
        for inputs, labels, weights in in_pieces(*self.nodes[:3]):
            outputs = network.basis.outputs(inputs)
            misses = outputs @ network.amplitudes - labels
            parts.append(weights * [misses**2, np.vecdot(outputs, outputs)])
        by_node = np.hstack(parts)
        of_error, of_units = by_node.max(axis=1) / (by_node.sum(axis=1) + np.finfo(float).tiny)
        return float(of_error), float(of_units)

    def _resolves(self, upper: Array, goal: Array, floor: float) -> bool:
        """Whether rounding each unit's outputs leaves ε₀ its leading digits.

        To first order it moves the best fit's outputs by ROUNDING × Σ |c_i| E[φ_i²]^(1/2).
        """
        norms = np.linalg.norm(upper, axis=0)
        moved = ROUNDING * np.abs(solve_triangular(upper / norms, goal)).sum()
        return bool(2 * moved <= _TOLERANCE * np.sqrt(2 * max(floor, _PERFECT * self.power)))


def _triangle(basis: Basis, rule: Quadrature) -> Array:
    """R with R'R = Σ weight (φ, y)(φ, y)'."""
    return _reduced(
        np.column_stack([basis.outputs(inputs), labels]) * np.sqrt(weights)[:, None]
        for inputs, labels, weights in in_pieces(rule.inputs, rule.labels, rule.weights)
    )


def _reduced(pieces: Iterable[Array]) -> Array:
    """The triangle of the QR factorisation of all these rows, which takes a piece at a time."""
    triangle = None
    for rows in pieces:
        size = rows.shape[1]
        triangle = np.zeros((size, size)) if triangle is None else triangle
        triangle = lapack.dtpqrt(0, min(size, _BLOCK), triangle, rows, overwrite_a=True)[0]
    return np.ascontiguousarray(triangle)


def _has_digits(upper: Array) -> bool:
    """Whether rounding leaves even the least scale of a pivoted factor its leading digits."""
    rounding = ROUNDING * np.linalg.norm(upper, axis=0)
    return bool((upper.diagonal() > np.maximum(rounding / _SCALE_TOLERANCE, 1e-150)).all())
