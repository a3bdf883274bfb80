"""The potential of a fixed basis, in any ensemble. A step's cost does not depend on P.

It is built from the set's energy and the prior alone,

    U = |R (shift, -1)|² / 2T + |reference + shift|² / 2σ_α²,

and then written in coordinates x with shift = origin + axes @ x. Any origin and axes describe the
same density, so bad ones can slow the chains but cannot move their averages. Good ones make U
nearly |x|²/2, which is checked and never assumed.
"""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from simulate.mcmc.chains import Draws
from simulate.mcmc.driver import ThermalAverages
from simulate.models.fixed.expansion import Errors
from simulate.models.model import ENERGY, EPS, WATCHED, Posterior, Start
from simulate.numerics.lanes import (
    LANES,
    load,
    padded_copy,
    stack,
    total,
    zeros,
)
from simulate.numerics.linalg import FULL, LOWER, copy_some, multiply, quadratic
from simulate.numerics.streams import normals
from simulate.tasks.task import ErrorWeights
from theory.arrays import Array
from theory.compiling.jit import inlined_methods
from theory.ornstein_uhlenbeck import first_weights

_OBSERVED_TOGETHER = 16
_NEARLY = 1e-2  # how far from |x|²/2 a potential may be, and still count as a standard normal


class Coordinates(NamedTuple):
    """shift = origin + axes @ x, with an entry for each set."""

    origin: Array
    axes: Array
    plain: bool  # whether the axes are those of the weights themselves


@inlined_methods
class Quadratic(NamedTuple):
    """U = x' curvature x / 2 + slope·x, with arrays over sets.

    For i = 0 and 1, x @ readout[:, i] + readout_offset[:, i] has the half squares ε and E.
    """

    curvature: Array
    slope: Array
    readout: Array
    readout_offset: Array
    readout_shape: int  # as `multiply` takes it
    error_weights: ErrorWeights
    scratch: Array

    def evaluate(self, system: int, position: Array, gradient: Array, beta: float) -> float:
        return quadratic(self.curvature[system], self.slope[system], position, gradient)

    def observe(self, system: int, positions: Array, beta: float, values: Array) -> None:
        """R-hat watches every coordinate, since chains stuck in a soft one would fit eq. 18."""
        readout, offset, product = self.readout[system], self.readout_offset[system], self.scratch
        units, weights = readout.shape[1], self.error_weights
        for first in range(0, len(positions), _OBSERVED_TOGETHER):
            some = positions[first : first + _OBSERVED_TOGETHER]
            for which in range(2):
                multiply(some, readout[which], product[which], units, units, self.readout_shape)
            for row in range(len(some)):
                eps = energy = zeros()
                for n in range(0, units, LANES):
                    miss = load(product[0], row, n) + load(offset, 0, n)
                    residual = load(product[1], row, n) + load(offset, 1, n)
                    eps, energy = eps + miss * miss, energy + residual * residual
                out = values[first + row]
                out[ENERGY] = total(energy) / 2
                out[EPS] = weights.eps * total(eps) / 2 - weights.energy * out[ENERGY]
                copy_some(some[row], out[WATCHED:], units)


class QuadraticPosterior(Posterior):
    """The densities of sets with these sufficient statistics.

    Args:
        reference: The weights that shifts are from.
        errors: With a triangular factor.
        energy_offset: A constant of E that even the statistics leave out.
        from_target: Whether chains start at the reference, which is the best student or near it.
    """

    gaussian = True
    potential: Quadratic

    def __init__(
        self,
        reference: Array,
        errors: Errors,
        statistics: Array,
        coordinates: Coordinates,
        *,
        temperature: float,
        prior: float,
        error_weights: ErrorWeights,
        energy_offset: float,
        from_target: bool,
    ) -> None:
        self.systems, self.dimension = sets, units = coordinates.origin.shape
        self.watched = units
        self.energy_offset = energy_offset + statistics[:, units, units] ** 2 / 2
        self.eps_offset = np.zeros(sets)
        if error_weights.held_out:
            self.eps_offset = (
                error_weights.eps * errors.floor - error_weights.energy * self.energy_offset
            )
        self._coordinates, self._reference = coordinates, reference
        self._prior, self._from_target = prior, from_target

        # Each of these is an affine function of x, held as a matrix that acts on (x, 1).
        shift = np.concatenate([coordinates.axes, coordinates.origin[..., None]], axis=2)
        residuals = _plus(statistics[:, :units, :units] @ shift, -statistics[:, :units, units])
        misses = _plus(errors.factor @ shift, errors.offset)
        self._weights = _plus(shift, reference)
        self._misses, self._residuals, self._error_weights = misses, residuals, error_weights

        readout = np.zeros((sets, 2, units + 1, units))
        readout[:, 0, :, : errors.factor.shape[1]], readout[:, 1] = misses.mT, residuals.mT
        self.potential = Quadratic(
            **self._heat_to(temperature),
            readout=padded_copy(readout[:, :, :units]),
            readout_offset=padded_copy(readout[:, :, units]),
            readout_shape=FULL if np.tril(coordinates.axes, -1).any() else LOWER,
            error_weights=error_weights,
            scratch=stack(2, _OBSERVED_TOGETHER, units),
        )

    def at_temperature(self, temperature: float) -> "QuadraticPosterior":
        if 1 / temperature == self.beta:
            return self
        other = copy.copy(self)
        other.potential = self.potential._replace(**other._heat_to(temperature))
        return other

    def _heat_to(self, temperature: float) -> dict[str, Any]:
        """Take this temperature, and give the fields of the potential that depend on it."""
        self.beta = 1 / temperature
        terms = self._residuals / math.sqrt(temperature), self._weights / self._prior
        scaled = np.concatenate(terms, axis=1)
        form = scaled.mT @ scaled  # U = (x, 1)' form (x, 1) / 2
        curvature, slope = form[:, :-1, :-1], form[:, :-1, -1]
        self._departure = np.abs(curvature - np.eye(self.dimension)).sum(axis=2).max(axis=1)
        self.standard_normal = (self._departure < _NEARLY) & (np.abs(slope).max(axis=1) < _NEARLY)
        self._stiffness: Array | None = None
        return {"curvature": padded_copy(curvature), "slope": padded_copy(slope)}

    def stiffness(self, betas: Array) -> Array:
        """Near the identity, Gershgorin's bound is as good as an eigenvalue and far cheaper."""
        if self._stiffness is None:
            others = ~self.standard_normal
            curvature = self.potential.curvature[others, :, : self.dimension]
            self._stiffness = 1 + self._departure
            self._stiffness[others] = np.linalg.eigvalsh(curvature)[:, -1]
        return self._stiffness[:, None]

    def starts(self, streams: Array, count: int) -> Array:
        origin, axes, plain = self._coordinates
        if self._from_target:
            return np.linalg.solve(axes, -origin[..., None]).mT.repeat(count, axis=1)
        if not plain:
            return 2 * normals(streams, count, self.dimension)
        # Plain training knows nothing of the answer: it starts from the prior, or from N(0, 1).
        spread = self._prior if self._prior < math.inf else 1.0
        return self._around(0.0, spread, streams, count)

    def first_positions(self, start: Start, streams: Array, count: int) -> Array:
        weights, spread = first_weights(start, units=self.dimension, prior=self._prior)
        return self._around(weights, spread, streams, count)

    def _around(self, weights: Array | float, spread: float, streams: Array, count: int) -> Array:
        drawn = weights + spread * normals(streams, count, self.dimension)
        return drawn - (self._reference + self._coordinates.origin)[:, None]

    def parameters(self, draws: Draws) -> dict[str, Array]:
        (origin,), (axes,), _ = self._coordinates
        positions = draws.positions[:, 0, :, : self.dimension]
        return {"weights": self._reference + origin + positions @ axes.T}

    def mean_predictor_error(self, averages: ThermalAverages) -> Array:
        """A square of one chain's mean would hold that mean's variance. Products of two do not."""
        half_means = averages.half_means
        halves = half_means.shape[1]

        def half_product(affine: Array) -> Array:
            vectors = affine[..., :-1] @ half_means.mT + affine[..., -1:]
            pairs = np.sum(vectors.sum(axis=2) ** 2, axis=1) - np.sum(vectors**2, axis=(1, 2))
            return pairs / (2 * halves * (halves - 1))

        eps, energy = half_product(self._misses), half_product(self._residuals)
        return self._error_weights.eps * eps - self._error_weights.energy * energy + self.eps_offset


def _plus(matrices: Array, constant: Array) -> Array:
    """Matrices that act on (x, 1), with `constant` added to what they give."""
    return np.concatenate([matrices[..., :-1], (matrices[..., -1] + constant)[..., None]], axis=2)
