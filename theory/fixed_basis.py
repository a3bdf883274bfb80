"""A network of which only the weights adapt, with its target, prior and label noise."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack, solve_triangular

from theory.factorisation import MAX_BALL_TARGET_UNITS, MAX_BALL_UNITS, MAX_BITS, factorise
from theory.networks import Array, Target, as_units, embed, require_same_inputs
from theory.overlaps import hit_rates, target_power

_SMALLEST_SCALE = 1e-150  # whose square is still a float
_RARELY_MET = 1e-4

UNCERTAIN = (
    "float64 cannot resolve ε₀ for this basis, and ball arithmetic stops at "
    f"{MAX_BALL_UNITS} student units, {MAX_BALL_TARGET_UNITS} target units or {MAX_BITS} bits: "
    "use fewer or narrower units"
)


class Spectrum(NamedTuple):
    """ε(a) = ε₀ + |scales * (directions' a) - goal|² / 2. The eigenvalues η of Σ are scales²."""

    scales: Array
    directions: Array
    goal: Array


class FixedBasis:
    """What every fixed-basis learning curve is a function of.

    `prior` is σ_α of eq. 17, with inf for the flat prior, and `noise` is the labels' standard
    deviation. With ψ = φ/√k and Σ = E[ψψ'] = factor' factor, eq. 14 is held as
    ε(a) = floor + |factor @ a - goal|² / 2.
    """

    def __init__(
        self,
        centres: ArrayLike,
        widths: ArrayLike,
        target: Target,
        prior: float = math.inf,
        noise: float = 0.0,
    ) -> None:
        if not prior > 0:
            raise ValueError(f"prior must be positive, or inf for the flat prior, not {prior}")
        if not 0 <= noise < math.inf:
            raise ValueError(f"noise must be finite and at least 0, not {noise}")
        self.centres, self.widths = as_units(centres, widths)
        self.target, self.prior, self.noise = target, float(prior), float(noise)
        self.units, self.inputs = self.centres.shape
        require_same_inputs(self.inputs, len(target.terms.slope))
        self._copy = embed(target, self.centres, self.widths)
        self.realizable = self._copy is not None
        self.power = float(target_power(target.terms))

        rows = np.column_stack([self.centres, self.widths])
        distinct, self._group = np.unique(rows, axis=0, return_inverse=True)
        self.rank = len(distinct)
        self._found = factorise(distinct[:, :-1], distinct[:, -1], target.terms, self.realizable)
        self.factor = np.ascontiguousarray(self._found.factor[:, self._group] / self.units**0.5)
        self.goal = self.factor @ self._copy.weights if self._copy else self._found.goal
        self.floor, self.certain = self._found.floor, self._found.certain
        self.resolution = self._found.resolution

    @property
    def eps_0(self) -> float:
        """The least ε of any weights (eq. 15): exactly 0 if realizable, NaN if not certain."""
        return self.floor if self.certain or self.realizable else math.nan

    @property
    def flat(self) -> bool:
        return self.prior == math.inf

    @cached_property
    def norms(self) -> Array:
        """E[ψ_i²]^(1/2) of each unit."""
        return np.hypot.reduce(self.factor, axis=0, initial=0.0)

    @cached_property
    def hit_rate(self) -> float:
        """The share of the inputs that land on the unit most often met."""
        return float(hit_rates(self.centres, self.widths).max())

    @property
    def warning(self) -> str:
        """What a user should know about this basis, if anything."""
        if self.hit_rate < _RARELY_MET:
            return (
                "the inputs almost never meet the units, so little can be learnt: "
                "keep the centres among the inputs, "
                f"and try widths near √p = {self.inputs**0.5:.3g}"
            )
        return "" if self.certain else UNCERTAIN

    @cached_property
    def optimal_weights(self) -> Array:
        """α₀ = M⁻¹n, shared equally among duplicate units."""
        if self._copy:
            total: Array = np.bincount(self._group, self._copy.weights)
        else:
            found = self._found
            upper = found.factor[:, found.pivots]
            if not self.certain or upper.diagonal().min() < _SMALLEST_SCALE:
                raise FloatingPointError(f"the optimal weights are out of reach: {self.warning}")
            total = np.empty(self.rank)
            total[found.pivots] = solve_triangular(upper, found.goal) * self.units**0.5
        return (total / np.bincount(self._group))[self._group]

    @cached_property
    def spectrum(self) -> Spectrum:
        """Jacobi's SVD of the pivoted factor, which keeps the digits of even the least scale."""
        if not self.factor.size:
            return Spectrum(np.zeros(0), np.zeros((self.units, 0)), np.zeros(0))
        scales, directions, mixing, work, _, failed = lapack.dgejsv(self.factor.T, joba=2, jobp=1)
        if failed:
            raise FloatingPointError("the singular values of the overlaps did not converge")
        return Spectrum(scales * (work[0] / work[1]), directions, mixing.T @ self.goal)

    def error(self, weights: ArrayLike) -> float:
        """ε of the network with these weights (eq. 14), free of cancellation."""
        return self.floor + float(np.sum((self.factor @ np.asarray(weights) - self.goal) ** 2)) / 2
