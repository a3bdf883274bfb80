"""What the replica and cavity theories know of ridge fits to one set, at complex ridges.

All is in coordinates in which the features are white, as in `theory.curves.cavity_equations`.
"""

import cmath
import functools
import itertools
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.optimize import newton

from theory.arrays import Array
from theory.curves.cavity_equations import (
    MeanFit,
    Response,
    in_single_precision,
    mean_fit,
    respond,
    solve_fits,
)
from theory.curves.occupations import Occupation, WithoutReplacement
from theory.curves.prediction import Errors
from theory.curves.replica import renormalised_temperature
from theory.dynamics.expansion import expand, pole_at
from theory.no_answer import NoAnswer
from theory.ornstein_uhlenbeck import Course
from theory.students.fixed_basis import FixedBasis
from theory.students.whitening import Nodes

_PAIR_TOLERANCE = 1e-4  # which leaves the errors good to about as many digits
_RESOLVES = 0.02  # the most that the expansion's own error may be, as a share of the excess


class Fit(NamedTuple):
    """A fit to the labels, or else to labels of 0 with the first weights as its prior's mean."""

    ridge: complex
    is_of_start: bool = False

    def conjugate(self) -> "Fit":
        return self._replace(ridge=self.ridge.conjugate())


class RidgeFits(ABC):
    """Averages over sets of P examples. Each is worked out once, and then serves any T and time.

    Args:
        weights: The mean weights at time 0.
    """

    def __init__(self, basis: FixedBasis, examples: float, weights: Array) -> None:
        self.basis = basis
        self.examples = examples
        scales, directions, self.goal = basis.spectrum
        self.eigenvalues = scales**2
        self.first = scales * (weights @ directions)
        self._products = functools.cache(self.products)

    @abstractmethod
    def leverages(self, ridge: complex) -> Array:
        """ψ'(Ψ'Ψ + ridge)⁻¹ψ, on average over fresh inputs, and over those of the set."""

    @abstractmethod
    def products(self, one: Fit, other: Fit) -> Array:
        """The mean product of two fits' residuals: on fresh inputs less 2ε₀, and on the set."""

    def errors(self, course: Course) -> Errors:
        """ε_g and ε_t are quadratic in the mean weights, so they are sums over pairs of fits."""
        expansion = expand(course)
        terms = [(self._fit(level), c) for level, c in expansion.of_labels.items()]
        if self.first.any():
            terms += [(self._fit(level, True), c) for level, c in expansion.of_start.items()]
        of_mean = np.zeros(2)
        for (one, c), (other, d) in itertools.combinations_with_replacement(terms, 2):
            total = c * d * self._products(one, other)
            total += c * d.conjugate() * self._products(one, other.conjugate())
            of_mean += total.real * (1 if one == other else 2)
        thermal = sum(
            (self.examples * c * self.leverages(self._fit(level).ridge)).real
            for level, c in expansion.of_variance.items()
        )
        excess, eps_t = of_mean + thermal

        blur = expansion.error_of_mean * np.linalg.norm([self.goal, self.first]) / 2**0.5
        error = blur * (blur + 2 * abs(of_mean[0]) ** 0.5)
        if error + expansion.error_of_variance * len(self.goal) / 2 > _RESOLVES * abs(excess):
            raise NoAnswer("the error has fallen too far for the theory in time to resolve it")
        return Errors(excess, excess_bayes=of_mean[0], eps_t=eps_t)

    def renormalised(self, ridge: complex, examples: float) -> complex:
        """The x of `replica`, by Newton's method from its value at the real ridge of that size."""

        def surplus(log_root: complex) -> complex:
            root = cmath.exp(log_root)
            return (
                ridge / root + np.sum(self.eigenvalues / (root + examples * self.eigenvalues)) - 1
            )

        def slope(log_root: complex) -> complex:
            root = cmath.exp(log_root)
            shares = root / (root + examples * self.eigenvalues)
            return -(ridge + self.eigenvalues @ shares**2) / root

        real = renormalised_temperature(self.eigenvalues, examples, abs(ridge))
        shares = real / (real + examples * self.eigenvalues)
        turn = cmath.phase(ridge) * abs(ridge) / (abs(ridge) + self.eigenvalues @ shares**2)
        try:
            return cmath.exp(newton(surplus, cmath.log(real) + 1j * turn, slope, tol=1e-9))
        except (RuntimeError, OverflowError):
            raise NoAnswer("too near the divergence at P = k to resolve") from None

    def _fit(self, level: int, is_of_start: bool = False) -> Fit:
        return Fit(self.examples * pole_at(level), is_of_start)


class ReplicaFits(RidgeFits):
    """Every example keeps the same share d = ridge / x of its residual."""

    def __init__(self, basis: FixedBasis, examples: float, weights: Array) -> None:
        super().__init__(basis, examples, weights)
        self._root = functools.cache(lambda ridge: self.renormalised(ridge, examples))

    def leverages(self, ridge: complex) -> Array:
        root = self._root(ridge)
        trained = np.sum(self.eigenvalues / (root + self.examples * self.eigenvalues))
        return np.array([trained * root / ridge, trained])

    def products(self, one: Fit, other: Fit) -> Array:
        strengths = self.examples * self.eigenvalues
        bias, learnt, kept = np.ones((3, len(strengths)), dtype=complex)
        for ridge, is_of_start in one, other:
            root = self._root(ridge)
            bias *= root / (root + strengths) * (self.first if is_of_start else -self.goal)
            learnt *= strengths / (root + strengths)
            kept *= ridge / root
        overlap = learnt.sum() / self.examples
        if abs(1 - overlap) < 1e-9:
            raise NoAnswer("too near the divergence at P = k to resolve")
        noise = 0.0 if one.is_of_start or other.is_of_start else self.basis.unexplained
        misfit = (bias.sum() + noise * overlap) / (1 - overlap)
        return np.array([misfit, kept[0] * (noise + misfit)])


class CavityFits(RidgeFits):
    """On some nodes. If those are rows drawn without replacement, fresh inputs are the rest."""

    def __init__(
        self, basis: FixedBasis, weights: Array, nodes: Nodes, occupation: Occupation
    ) -> None:
        super().__init__(basis, occupation.examples, weights)
        self._nodes = nodes
        self._nodes_for_pairs = in_single_precision(nodes, occupation)
        self._occupation = occupation
        self._holds_out = isinstance(occupation, WithoutReplacement)
        self.response = functools.lru_cache(maxsize=64)(self._response)
        self._mean = functools.lru_cache(maxsize=128)(self._mean_fit)

    def leverages(self, ridge: complex) -> Array:
        response = self.response(ridge)
        fresh = response.covariance.trace() + response.variance[~self._nodes.resolved].sum()
        return np.array(
            [response.own.mean() if self._holds_out else fresh, response.trained_leverage]
        )

    def products(self, one: Fit, other: Fit) -> Array:
        first, second = self._mean(one), self._mean(other)
        fits = solve_fits(first, second, _PAIR_TOLERANCE)
        if self._holds_out:
            of_labels = not (one.is_of_start or other.is_of_start)
            return np.array([fits.misses.mean() - 2 * self.basis.floor * of_labels, fits.trained])
        unlearnt = np.prod(
            [self.first if each.is_of_start else -self.goal for each in (one, other)], 0
        )
        misfit = first.bias @ second.bias + unlearnt[~self._nodes.resolved].sum()
        return np.array([misfit + fits.scatter.trace(), fits.trained])

    def _response(self, ridge: complex) -> Response:
        root = self.renormalised(ridge, self._occupation.distinct)
        seen = self.eigenvalues[self._nodes.resolved]
        guess = seen / (ridge * (1 + self.examples * seen / root))
        guess = guess if ridge.imag else guess.real
        return respond(self._nodes, self._occupation, self.eigenvalues / ridge, 1.0, guess)

    def _mean_fit(self, fit: Fit) -> MeanFit:
        if fit.ridge.imag < 0:
            return self._mean(fit.conjugate()).conjugate()
        response = self.response(fit.ridge)._replace(nodes=self._nodes_for_pairs)
        if not fit.is_of_start:
            return mean_fit(self.basis, response)
        resolved = self._nodes.resolved
        left = response.covariance @ (self.first[resolved] / response.variance[resolved])
        return MeanFit(response, left, -(self._nodes.features @ left), noise=0.0)
