"""A network of which only the weights adapt, with its target, prior and label noise."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from theory.linear_model import LinearModel
from theory.networks import Array, Target, activations, as_units, require_same_inputs
from theory.populations.gaussian.population import as_population
from theory.populations.population import Population

_SMALLEST_SCALE = 1e-150  # whose square is still a float
_RARELY_HIT, _FEWEST_ROWS_HIT = 1e-4, 2


class FixedBasis(LinearModel):
    """A student whose centres and widths are fixed, with what it learns from.

    Every learning curve is a function of one of these, of P and of T. With ψ = φ/√k and
    Σ = E[ψψ'] = factor' factor, the error of eq. 14 is held as a sum of squares,

        ε(a) = floor + |factor @ a - goal|² / 2.

    Args:
        centres: The student's centres, of shape (k, p).
        widths: Its widths σ: one number, or k.
        target: The rule to learn, on inputs from N(0, I): a `Network` or a `LinearTarget`.
        prior: σ_α of eq. 17, the prior's standard deviation for each weight. inf is flat.
        noise: s, the standard deviation of the noise on training labels.

    Attributes:
        rank: The number of distinct units, which is the k of eq. 18.
        realizable: Whether some weights copy the target exactly.

    Example:
        >>> from theory import Network
        >>> basis = FixedBasis([[-1.0], [1.0]], 1.0, Network([1.0], [[0.0]], 1.0), prior=10)
        >>> round(basis.eps_0, 4), basis.optimal_weights.round(3)
        (0.0564, array([0.963, 0.963]))
        >>> round(basis.kappa, 2), round(basis.t_eff, 3)
        (1.52, 0.099)
    """

    def __init__(
        self,
        centres: ArrayLike,
        widths: ArrayLike,
        target: Target | Population,
        prior: float = math.inf,
        noise: float = 0.0,
    ) -> None:
        if not prior > 0:
            raise ValueError(f"prior must be positive, or inf for the flat prior, not {prior}")
        self.population = as_population(target, noise)
        self.centres, self.widths = as_units(centres, widths)
        self.target, self.prior, self.noise = target, float(prior), self.population.noise
        self.units, self.inputs = self.centres.shape
        require_same_inputs(self.inputs, self.population.inputs)
        self._perfect = self.population.perfect_student(self.centres, self.widths)
        self.realizable = self._perfect is not None

        rows = np.column_stack([self.centres, self.widths])
        distinct, self._duplicate_of = np.unique(rows, axis=0, return_inverse=True)
        self.rank = len(distinct)
        self._moments = moments = self.population.factorise(
            distinct[:, :-1], distinct[:, -1], realizable=self.realizable
        )
        self.factor = np.ascontiguousarray(moments.factor[:, self._duplicate_of] / self.units**0.5)
        self.goal = self.factor @ self._perfect.weights if self._perfect else moments.goal
        self.floor, self.resolution = moments.floor, moments.resolution
        self.certain, self.doubt = moments.certain, moments.doubt

    @cached_property
    def hit_rate(self) -> float:
        """The share of the inputs that land on the unit most often hit."""
        return float(self.population.hit_rates(self.centres, self.widths).max())

    @property
    def warning(self) -> str:
        """What a user should know about this basis, if anything."""
        if self.hit_rate < max(_RARELY_HIT, _FEWEST_ROWS_HIT / self.population.size):
            return (
                "the inputs almost never meet the units, so little can be learnt: "
                "keep the centres among the inputs, "
                f"and try widths near √p = {self.inputs**0.5:.3g}"
            )
        return self.doubt

    @cached_property
    def optimal_weights(self) -> Array:
        """The weights α₀ = M⁻¹n that have the error ε₀, of shape (k,).

        Duplicate units share theirs equally. If float64 cannot hold them, it raises
        FloatingPointError.
        """
        if self._perfect:
            total: Array = np.bincount(self._duplicate_of, self._perfect.weights)
        else:
            moments = self._moments
            upper = moments.factor[:, moments.pivots]
            if not self.certain or upper.diagonal().min() < _SMALLEST_SCALE:
                raise FloatingPointError(f"the optimal weights are out of reach: {self.warning}")
            total = np.empty(self.rank)
            total[moments.pivots] = solve_triangular(upper, moments.goal) * self.units**0.5
        return (total / np.bincount(self._duplicate_of))[self._duplicate_of]

    def features(self, inputs: Array) -> Array:
        """ψ = φ/√k, of shape (n, k), on inputs of shape (n, p)."""
        return activations(inputs, self.centres, self.widths) / self.units**0.5

    def error(self, weights: ArrayLike) -> float:
        """ε of the student with these weights, of shape (k,): eq. 14, free of cancellation."""
        return self.floor + float(np.sum((self.factor @ np.asarray(weights) - self.goal) ** 2)) / 2

    def __repr__(self) -> str:
        return (
            f"<FixedBasis: k = {self.units}, p = {self.inputs}, prior = {self.prior:g}, "
            f"noise = {self.noise:g}, eps_0 = {self.eps_0:.4g}>"
        )
