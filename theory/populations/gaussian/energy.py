"""P ε(w) and its gradient in every parameter, compiled, from the closed-form overlaps."""

from typing import NamedTuple

import numpy as np

from theory.arrays import Array
from theory.compiling.jit import inlined, inlined_methods
from theory.networks import Terms
from theory.populations.energy import Units
from theory.populations.gaussian.overlaps import linear_factor, log_overlap, target_power

inlined(log_overlap)
inlined(linear_factor)


@inlined_methods
class MeanEnergy(NamedTuple):
    """`examples` × ε (eqs. 10 and 16) as a `theory.populations.energy.Energy`."""

    examples: float
    target: Terms
    power: float  # E[y²]
    tilted: bool  # whether the target has a linear term
    centres: Array  # the student's, then the target's
    sharpness: Array
    norms: Array  # |u|² of each of `centres`
    distances: Array  # |u - v|² of each student unit from all of `centres`
    overlaps: Array  # I, likewise
    along: Array  # slope·u of each student unit
    linear: Array  # J / (slope·u) of each student unit
    cross: Array  # E[φ y]

    def place(self, units: Units) -> None:
        count, inputs = units.centres.shape
        for i in range(count):
            norm = along = 0.0
            for d in range(inputs):
                u = self.centres[i, d] = units.centres[i, d]
                norm, along = norm + u * u, along + u * self.target.slope[d]
            self.sharpness[i], self.norms[i], self.along[i] = units.sharpness[i], norm, along
        for i in range(count):
            a, uu = self.sharpness[i], self.norms[i]
            self.linear[i] = linear_factor(a, uu, inputs) if self.tilted else 0.0
            self.cross[i] = self.along[i] * self.linear[i]
            for j in range(i, len(self.centres)):
                b, vv = self.sharpness[j], self.norms[j]
                distance = _squared_distance(self.centres, i, j)
                overlap = np.exp(log_overlap(a, b, uu, vv, distance, inputs))
                self.distances[i, j], self.overlaps[i, j] = distance, overlap
                if j < count:
                    self.distances[j, i], self.overlaps[j, i] = distance, overlap
                else:
                    self.cross[i] += self.target.amplitudes[j - count] * overlap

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
            a, uu, along = self.sharpness[i], self.norms[i], self.along[i]
            pull, spread = -self.examples * amplitudes[i] * self.linear[i], 1 + 2 * a
            by_sharpness = pull * along * (1 / a - inputs - uu / spread) / spread
            for d in range(inputs):
                tilt = 2 * a * self.centres[i, d] * along / spread
                units.centre_slopes[i, d] = pull * (self.target.slope[d] - tilt)

            for j in range(len(self.centres)):
                other = amplitudes[j] if j < count else -self.target.amplitudes[j - count]
                pair = amplitudes[i] * other + (covariance[i, j] if j < len(covariance) else 0.0)
                b, vv, distance = self.sharpness[j], self.norms[j], self.distances[i, j]
                spread = 1 + 2 * a + 2 * b
                pull = self.examples * pair * self.overlaps[i, j] / spread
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
        norms=np.vecdot(centres, centres),
        distances=np.zeros((units, len(centres))),
        overlaps=np.zeros((units, len(centres))),
        along=np.zeros(units),
        linear=np.zeros(units),
        cross=np.zeros(units),
    )


@inlined
def _squared_distance(centres: Array, i: int, j: int) -> float:
    distance = 0.0
    for d in range(centres.shape[1]):
        distance += (centres[i, d] - centres[j, d]) ** 2
    return distance
