"""P ε(w) and its gradient in every parameter, compiled, from the closed-form overlaps."""

from typing import NamedTuple

import numpy as np

from theory.jit import compiled_methods, inlined
from theory.networks import Array, Terms
from theory.populations.energy import Units
from theory.populations.gaussian.overlaps import linear_factor, log_overlap, target_power

inlined(log_overlap)
inlined(linear_factor)


@compiled_methods
class MeanEnergy(NamedTuple):
    """`examples` × ε (eqs. 10 and 16) as a `theory.populations.energy.Energy`."""

    examples: float
    target: Terms
    power: float  # E[y²]
    tilted: bool  # whether the target has a linear term
    centres: Array  # the student's, then the target's
    sharpness: Array
    overlaps: Array  # I of each student unit with all of `centres`
    linear: Array  # J / (slope·u) of each student unit
    cross: Array  # E[φ y]

    def place(self, units: Units) -> None:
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
        total = -self.cross[unit]
        for j in range(len(self.cross)):
            total += self.overlaps[unit, j] * amplitudes[j]
        return self.examples * total

    def unit_slopes(self, units: Units, amplitudes: Array, covariance: Array) -> None:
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


def mean_energy(target: Terms, *, units: int, examples: float) -> MeanEnergy:
    """The energy `examples` × ε, with room to work in for a student of this many units."""
    centres = np.vstack([np.zeros((units, len(target.slope))), target.centres])
    return MeanEnergy(
        examples=float(examples),
        target=target,
        power=float(target_power(target)),
        tilted=bool(target.slope.any()),
        centres=centres,
        sharpness=np.concatenate([np.zeros(units), 1 / target.widths**2]),
        overlaps=np.zeros((units, len(centres))),
        linear=np.zeros(units),
        cross=np.zeros(units),
    )


@inlined
def _geometry(centres: Array, i: int, j: int) -> tuple[float, float, float]:
    """|u|², |v|² and |u - v|², for the centres u and v of units i and j."""
    uu = vv = distance = 0.0
    for d in range(centres.shape[1]):
        u, v = centres[i, d], centres[j, d]
        uu, vv, distance = uu + u * u, vv + v * v, distance + (u - v) * (u - v)
    return uu, vv, distance


@inlined
def _projections(centres: Array, i: int, slope: Array) -> tuple[float, float]:
    """|u|² and slope·u, for the centre u of unit i."""
    uu = along = 0.0
    for d in range(centres.shape[1]):
        uu, along = uu + centres[i, d] * centres[i, d], along + centres[i, d] * slope[d]
    return uu, along
