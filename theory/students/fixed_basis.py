"""A network of which only the weights adapt, with its target, prior and label noise."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from theory.arrays import Array, require_same_inputs
from theory.basis import Basis
from theory.networks import Network, Target
from theory.populations.nodes import NodePopulation
from theory.populations.population import Population
from theory.populations.rule import as_population
from theory.students.linear_model import LinearModel
from theory.students.repeats import Repeats

_SMALLEST_SCALE = 1e-150  # whose square is still a float
_MOST_AT_ONE_NODE = 0.02  # of a sum, which is a third of its own repeat's
_NEGLIGIBLE = 1e-8  # as a share of E[y²]
_UNSEEN = 1e-6  # as a share of the labels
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
        kernel: The units' function of r, as in `Network`.
        scales: One for each input, as in `Network`.
        prior_kind: "independent", or "kernel" to put the prior on the weights of ψ = L⁻¹φ, where
            LL' = K and K_ij = φ_i(u_j). All weights here are then those of these features.

    Attributes:
        rank: The number of distinct units, which is the k of eq. 18.
        realizable: Whether some weights copy the target exactly.
        unit_factor: The `factor` of φ/√k, which differs only under the kernel prior.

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
        *,
        kernel: str = "gaussian",
        scales: ArrayLike | None = None,
        prior_kind: str = "independent",
    ) -> None:
        if not prior > 0:
            raise ValueError(f"prior must be positive, or inf for the flat prior, not {prior}")
        self.functions = functions = Basis(
            centres, widths, kernel=kernel, scales=scales, prior_kind=prior_kind
        )
        self.centres, self.widths = functions.centres, functions.widths
        self.units, self.inputs = functions.units, functions.inputs
        self.population = as_population(target, functions, noise)
        self.target, self.prior, self.noise = target, float(prior), self.population.noise
        require_same_inputs(self.inputs, self.population.inputs)
        self._perfect = self.population.perfect_student(functions)
        self.realizable = self._perfect is not None

        rows = np.column_stack([self.centres, self.widths])
        distinct, self._duplicate_of = np.unique(rows, axis=0, return_inverse=True)
        self.rank = len(distinct)
        different = functions.moved(distinct[:, :-1], distinct[:, -1])
        moments = self.population.factorise(different, realizable=self.realizable)
        # The overlaps square the condition number, so nodes keep twice the digits that those do.
        if not moments.certain and (on_nodes := self.population.over_nodes(different)):
            self.population = on_nodes
            moments = on_nodes.factorise(different, realizable=self.realizable)
        self._moments = moments
        self.unit_factor = self._by_unit(moments.factor)
        self.factor = functions.mixed(self.unit_factor)
        self.goal = self.unit_factor @ self._perfect.weights if self._perfect else moments.goal
        self.floor, self.resolution = moments.floor, moments.resolution
        self.certain, self.doubt = moments.certain, moments.doubt

    @property
    def eps_0_se(self) -> float:
        """The standard error of an ε₀ that comes from nodes, and otherwise NaN."""
        if self.repeats and self.realizable:
            return 0.0
        if not self.repeats or math.isnan(self.eps_0) or self.unsure_part:
            return math.nan
        return self.repeats.eps_0_se

    @cached_property
    def unsure_part(self) -> float:
        """How much of every ε rests on so few nodes that their repeats cannot tell its error."""
        if not (self.repeats and isinstance(self.population, NodePopulation)):
            return 0.0
        best = self.functions.unit_weights(self.spectrum.directions @ self.repeats.best)
        of_error, of_units = self.population.largest_shares(Network.of(self.functions, best))
        if of_units > _MOST_AT_ONE_NODE:
            return math.inf
        is_negligible = self.floor < _NEGLIGIBLE * self.population.power
        return self.floor if of_error > _MOST_AT_ONE_NODE and not is_negligible else 0.0

    @property
    def eigenvalues(self) -> Array:
        """The η_i of Σ, largest first. A mode is learnt once Pη_i passes about T/σ_α²."""
        return self.spectrum.scales**2

    @property
    def target_powers(self) -> Array:
        """The part of E[y²] that lies in each of those modes. What is left is 2ε₀."""
        return self.spectrum.goal**2

    @cached_property
    def repeats(self) -> Repeats | None:
        """If its moments come from nodes that have an error."""
        if (triangles := self._moments.repeats) is None:
            return None
        features = self.functions.mixed(self._by_unit(triangles))
        return Repeats(features, triangles[..., -1], self.spectrum, certain=self.certain)

    @cached_property
    def unit_norms(self) -> Array:
        """The root mean square of each φ/√k."""
        return np.hypot.reduce(self.unit_factor, axis=0, initial=0.0)

    @cached_property
    def norms(self) -> Array:
        return self.functions.summed_sizes(self.unit_norms)

    @cached_property
    def hit_rate(self) -> float:
        """The share of the inputs that land on the unit most often hit."""
        return float(self.population.hit_rates(self.functions).max())

    @property
    def warning(self) -> str:
        """What a user should know about this basis, if anything."""
        if self.hit_rate < max(_RARELY_HIT, _FEWEST_ROWS_HIT / self.population.size):
            reach = np.linalg.norm(self.population.deviations / self.functions.scales)
            return (
                "the inputs almost never meet the units, so little can be learnt: "
                f"keep the centres among the inputs, and try widths near {reach:.3g}"
            )
        if self.unsure_part:
            return (
                "a few of the nodes carry much of the error, so ε₀ is rough and has no error bar: "
                "raise inputs.nodes, or use wider units or a tamer target"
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
        shared = total / np.bincount(self._duplicate_of)
        return self.functions.feature_weights(shared[self._duplicate_of])

    def prior_hides_doubt(self, examples: float, temperature: float) -> bool:
        """No weight grows far past σ_α √(P/T), so this bounds the rounding of the outputs."""
        if not (self.population.node_count and temperature):
            return False
        blur = self.resolution * np.linalg.norm(self.norms)
        return bool(blur * self.prior * math.sqrt(examples / temperature) < _UNSEEN)

    def features(self, inputs: Array) -> Array:
        """ψ, of shape (n, k), on inputs of shape (n, p)."""
        return self.functions.features(inputs)

    def along(self, directions: Array) -> Callable[[Array], Array]:
        """By one product with the units' outputs, even where features are sums of those."""
        of_units = self.functions.unit_weights(directions) / self.units**0.5
        return lambda inputs: self.functions.outputs(inputs) @ of_units

    def error(self, weights: ArrayLike) -> float:
        """ε of the student with these weights, of shape (k,): eq. 14, free of cancellation."""
        return self.floor + float(np.sum((self.factor @ np.asarray(weights) - self.goal) ** 2)) / 2

    def _by_unit(self, columns: Array) -> Array:
        """From a column for each distinct φ to one for each φ/√k."""
        return np.ascontiguousarray(columns[..., self._duplicate_of] / self.units**0.5)

    def __repr__(self) -> str:
        return (
            f"<FixedBasis: k = {self.units}, p = {self.inputs}, prior = {self.prior:g}, "
            f"noise = {self.noise:g}, eps_0 = {self.eps_0:.4g}>"
        )
