"""P ε(w) and its gradient in every parameter, compiled, from the closed-form overlaps."""

from typing import NamedTuple

import numpy as np

from theory.jit import compiled_methods, inlined
from theory.networks import Array, Terms
from theory.overlaps import linear_factor, log_overlap, target_power

inlined(log_overlap)
inlined(linear_factor)


class Units(NamedTuple):
    """A student's basis functions, and room for an energy's slope in each of their parameters."""

    centres: Array
    sharpness: Array  # 1/σ²
    centre_slopes: Array
    width_slopes: Array  # with respect to ln σ


def units_at(centres: Array, widths: Array) -> Units:
    return Units(centres.copy(), 1 / widths**2, np.zeros_like(centres), np.zeros_like(widths))


@compiled_methods
class Population(NamedTuple):
    """The energy `examples` × ε of f = Σ amplitudes_i φ_i. Call `meet` before the rest."""

    examples: float
    target: Terms
    power: float
    tilted: bool  # whether the target has a linear term
    centres: Array  # the student's, then the target's
    sharpness: Array
    overlaps: Array  # I of each student unit with all of `centres`
    linear: Array  # J / (slope·u) of each student unit
    cross: Array  # E[φ y]

    def meet(self, units: Units) -> None:
        """Compute the overlaps of these units."""
        count, inputs = units.centres.shape
        for i in range(count):
            self.sharpness[i] = units.sharpness[i]
            for d in range(inputs):
                self.centres[i, d] = units.centres[i, d]
        for i in range(count):
            a, self.cross[i] = self.sharpness[i], 0.0
            for j in range(i, len(self.centres)):
                uu, vv, distance = _geometry(self.centres, i, j)
                overlap = np.exp(log_overlap(a, self.sharpness[j], uu, vv, distance, inputs))
                self.overlaps[i, j] = overlap
                if j < count:
                    self.overlaps[j, i] = overlap
                else:
                    self.cross[i] += self.target.amplitudes[j - count] * overlap
            uu, along = _projections(self.centres, i, self.target.slope)
            self.linear[i] = linear_factor(a, uu, inputs) if self.tilted else 0.0
            self.cross[i] += along * self.linear[i]

    def moments(self, gram: Array) -> None:
        """Write the energy's quadratic and linear coefficients, Σ φφ' and Σ φy, side by side."""
        count = len(self.cross)
        for i in range(count):
            for j in range(count):
                gram[i, j] = self.examples * self.overlaps[i, j]
            gram[i, count] = self.examples * self.cross[i]

    def energy(self, amplitudes: Array) -> float:
        total = self.power
        for i in range(len(self.cross)):
            total -= 2 * amplitudes[i] * self.cross[i]
            for j in range(len(self.cross)):
                total += amplitudes[i] * amplitudes[j] * self.overlaps[i, j]
        return self.examples * total / 2

    def amplitude_slope(self, amplitudes: Array, unit: int) -> float:
        """The energy's slope in one amplitude, after `unit_slopes` with no covariance."""
        total = -self.cross[unit]
        for j in range(len(self.cross)):
            total += self.overlaps[unit, j] * amplitudes[j]
        return self.examples * total

    def unit_slopes(self, units: Units, amplitudes: Array, covariance: Array) -> None:
        """Write the slopes of the energy, after `energy`, in the centres and ln widths.

        They are averaged over amplitudes of this mean and covariance; no rows means none.
        """
        count, inputs = units.centres.shape
        for i in range(count):
            a = self.sharpness[i]
            uu, along = _projections(self.centres, i, self.target.slope)
            pull, spread = -self.examples * amplitudes[i] * self.linear[i], 1 + 2 * a
            by_sharpness = pull * along * (1 / a - inputs - uu / spread) / spread
            for d in range(inputs):
                tilt = 2 * a * self.centres[i, d] * along / spread
                units.centre_slopes[i, d] = pull * (self.target.slope[d] - tilt)

            for j in range(len(self.centres)):
                other = amplitudes[j] if j < count else -self.target.amplitudes[j - count]
                pair = amplitudes[i] * other + (covariance[i, j] if j < len(covariance) else 0.0)
                b = self.sharpness[j]
                spread = 1 + 2 * a + 2 * b
                pull = self.examples * pair * self.overlaps[i, j] / spread
                uu, vv, distance = _geometry(self.centres, i, j)
                exponent = (a * uu + b * vv + 2 * a * b * distance) / spread
                by_sharpness += pull * (2 * exponent - inputs - uu - 2 * b * distance)
                for d in range(inputs):
                    u, v = self.centres[i, d], self.centres[j, d]
                    units.centre_slopes[i, d] -= pull * 2 * a * (u + 2 * b * (u - v))
            units.width_slopes[i] = -2 * a * by_sharpness


def population(units: int, target: Terms, examples: float = 1.0) -> Population:
    """The energy `examples` × ε for students of this many units."""
    centres = np.vstack([np.zeros((units, len(target.slope))), target.centres])
    sharpness = np.concatenate([np.zeros(units), 1 / target.widths**2])
    workspace = np.zeros((units, len(centres))), np.zeros(units), np.zeros(units)
    power, tilted = float(target_power(target)), bool(target.slope.any())
    return Population(float(examples), target, power, tilted, centres, sharpness, *workspace)


@inlined
def _geometry(centres: Array, i: int, j: int) -> tuple[float, float, float]:
    uu = vv = distance = 0.0
    for d in range(centres.shape[1]):
        u, v = centres[i, d], centres[j, d]
        uu, vv, distance = uu + u * u, vv + v * v, distance + (u - v) * (u - v)
    return uu, vv, distance


@inlined
def _projections(centres: Array, i: int, slope: Array) -> tuple[float, float]:
    uu = along = 0.0
    for d in range(centres.shape[1]):
        uu, along = uu + centres[i, d] * centres[i, d], along + centres[i, d] * slope[d]
    return uu, along
