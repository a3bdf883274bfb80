"""An adaptive network near a regular optimum, where it is linear in all of its parameters."""

import math
from typing import NamedTuple

import numpy as np

from theory.arrays import Array
from theory.networks import Network
from theory.no_answer import NoAnswer
from theory.populations.population import Population
from theory.students.linear_model import LinearModel
from theory.students.optimum import Fit, error_and_gradient
from theory.students.whitening import has_settled

MAX_PARAMETERS = 200
WIDE = 0.2  # `spread`, from which the theories are often 10% off
TOO_WIDE = "the density is too wide for the network to be linear across it, so these are rough"
_NUDGE = 1e-5  # of each parameter's own scale, for the Hessian's central differences
# Of the Hessian with a unit diagonal: a hundred times the error of those differences.
_LEAST_CURVATURE = 1e-8
_STATIONARY = 1e-6  # the share of ε₀ that a Newton step may still gain
_SINGULAR = (
    "the best network is singular, as where units are spare or have run together or off, "
    "so it has no tangent theory"
)
_FROM_THE_HESSIAN = ("high_t", "high_t_prior", "asymptotic")


class Priors(NamedTuple):
    """The Gaussian priors' standard deviations, or None for what does not adapt.

    The weights have mean 0, each centre `centres_mean`, and each ln σ the mean ln `widths`.
    """

    weights: float
    centres: float | None
    log_widths: float | None
    centres_mean: Array
    widths: Array


def slopes(network: Network, priors: Priors, inputs: Array) -> Array:
    """∂f/∂θ, with a row for each row of inputs, and each θ that adapts in units of its prior."""
    basis = network.basis
    outputs = basis.features(inputs)
    pulls = 2 * outputs * network.weights
    parts = [priors.weights * outputs]
    if priors.centres:
        offsets = (inputs[:, None] - basis.centres) / (basis.scales * basis.widths[:, None]) ** 2
        parts.append(priors.centres * (pulls[..., None] * offsets).reshape(len(inputs), -1))
    if priors.log_widths:
        parts.append(priors.log_widths * pulls * basis.squared_radii(inputs))
    return np.hstack(parts)


class TangentModel(LinearModel):
    """The features are ∂f/∂θ at the best network, with each θ in units of its prior.

    The factor is that of the Hessian H of ε. For a realizable target H = E[ψψ'], and every curve
    applies as it does to a fixed basis. Otherwise H also holds the residual r times the curvature
    of f, and only the expansion in 1/P carries over, with

        T_eff = tr(H⁻¹ J) / q,    J = E[(r² + s²) ψψ'].

    Raises:
        NoAnswer: There is no such model. The message says why.
    """

    prior, certain, doubt = 1.0, True, ""

    def __init__(self, fit: Fit, population: Population, priors: Priors) -> None:
        self._best = fit.network
        self._priors = priors
        self.population, self.noise = population, population.noise
        self.functions = fit.network.basis
        self.centres, self.widths = fit.network.centres, fit.network.widths
        self.floor, self.realizable = fit.eps_0, fit.realizable
        # Without noise that error is of second order in T/P, and so is the network's curvature.
        self.has_mean_predictor = fit.realizable and self.noise > 0
        amplitudes = fit.network.amplitudes

        deviations = self._lay_out(
            priors.weights / len(self.widths) ** 0.5,
            priors.centres or 0.0,
            priors.log_widths or 0.0,
        )
        self._adapts = deviations > 0
        self._deviations, self.rank = deviations[self._adapts], int(self._adapts.sum())
        if self.rank > MAX_PARAMETERS:
            raise NoAnswer(f"the tangent theory takes up to {MAX_PARAMETERS} parameters")
        if not (amplitudes.all() and math.isfinite(fit.eps_0)):
            raise NoAnswer(_SINGULAR)

        # What changes a unit beyond recognition: its weight's own size, its width, and a factor e.
        reach = self.widths[:, None] * self.functions.scales
        self._scales = self._lay_out(np.abs(amplitudes), reach, 1.0)[self._adapts]
        optimum = self._lay_out(amplitudes, self.centres, np.log(self.widths))
        self.factor = self._root_of_hessian(optimum) * self._deviations
        from_mean = optimum - self._lay_out(0.0, priors.centres_mean, np.log(priors.widths))
        self.goal = self.factor @ (from_mean[self._adapts] / self._deviations)

    def features(self, inputs: Array) -> Array:
        return slopes(self._best, self._priors, inputs)

    def objection(self, curve: str) -> str:
        if self.realizable or curve in _FROM_THE_HESSIAN:
            return ""
        return "an adaptive network has this theory only for a realizable target"

    def spread(self, examples: float, temperature: float) -> float:
        """The largest standard deviation of a parameter, as a share of that parameter's scale.

        T counts, as do the labels' noise and misfit. The network is linear while this is small.
        """
        misfit = self.noise**2 if self.realizable else np.nan_to_num(self.t_eff)
        scales, directions, _ = self.spectrum
        if not (effective := temperature + misfit):
            return 0.0
        variances = directions**2 @ (effective / (effective + examples * scales**2))
        return float(np.max(np.sqrt(variances) * self._deviations / self._scales))

    def _measure_leverage(self) -> tuple[float, float]:
        """Off a realizable target κ is not known, and is left out."""
        if self.realizable:
            return super()._measure_leverage()
        found = math.nan
        whitening = np.linalg.inv(self.factor)
        for rule in self.population.quadratures(self.functions):
            leverage = np.sum((self.features(rule.inputs) @ whitening) ** 2, axis=1)
            misses = (rule.labels - self._best(rule.inputs)) ** 2 + self.noise**2
            coarser, found = found, float(rule.weights @ (misses * leverage)) / self.rank
            if has_settled(coarser, found) or self.population.size < math.inf:
                return 1.0, found - self.noise**2
        return math.nan, math.nan

    def _root_of_hessian(self, optimum: Array) -> Array:
        """R with R'R = H, in the parameters that adapt."""
        error_at = error_and_gradient(self.population, self.functions)
        nudges = np.eye(len(optimum))[self._adapts] * _NUDGE * self._scales[:, None]
        changes = np.array([error_at(optimum + h)[1] - error_at(optimum - h)[1] for h in nudges])
        hessian = changes[:, self._adapts] / (2 * _NUDGE * self._scales[:, None])
        if not (hessian.diagonal() > 0).all():
            raise NoAnswer(_SINGULAR)
        sizes = np.sqrt(hessian.diagonal())
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / (2 * np.outer(sizes, sizes)))
        if not curvatures[0] > _LEAST_CURVATURE:
            raise NoAnswer(_SINGULAR)
        gradient = (error_at(optimum)[1][self._adapts] / sizes) @ axes
        if not self.realizable and np.sum(gradient**2 / curvatures) / 2 > _STATIONARY * self.floor:
            raise NoAnswer("the search for the best network did not settle, so it has no tangent")
        return np.sqrt(curvatures)[:, None] * axes.T * sizes

    def _lay_out(
        self, amplitudes: Array | float, centres: Array | float, widths: Array | float
    ) -> Array:
        """A value for every parameter, in the order of `error_and_gradient`."""
        shapes = self.widths.shape, self.centres.shape, self.widths.shape
        parts = map(np.broadcast_to, (amplitudes, centres, widths), shapes)
        return np.concatenate([part.ravel() for part in parts])
