"""The potential of a network whose centres or widths adapt, on a training set or on P ε(w).

A position holds k weights, then the centres if they adapt, then the ln widths if they do.

Given the rest, the weights are Gaussian. When *collapsed*, a position holds them as standard
normals z, with amplitudes = mean + inverse @ z. U is then |z|²/2 plus the free energy of the
basis, which has neither the weights' stiffness nor their curved valleys.
"""

import math
from typing import NamedTuple

from simulate.models.model import ENERGY, EPS, WATCHED
from simulate.numerics.linalg import cholesky, dot, invert, row_dot
from simulate.tasks.task import ErrorWeights
from theory.arrays import Array
from theory.compiling.jit import compiled_methods, inlined
from theory.populations.energy import Energy, Units


@compiled_methods
class AdaptivePotential(NamedTuple):
    """A `Potential` of one system. The fields from `amplitudes` on are room to work in."""

    training: Energy  # E
    generalisation: Energy  # ε
    error_weights: ErrorWeights
    units: Units
    moves_centres: bool
    moves_widths: bool
    collapsed: bool
    ridge: float  # the prior precision of an amplitude, k/σ_α²
    prior_mean: Array  # of a position
    prior_precision: Array
    amplitudes: Array
    gram: Array
    root: Array
    inverse: Array
    covariance: Array

    def evaluate(self, system: int, position: Array, gradient: Array, beta: float) -> float:
        (count, inputs), dimension = self.units.centres.shape, len(self.prior_mean)
        value = place(self, position, beta) + beta * self.training.energy(self.amplitudes)
        # The free energy's slope is the energy's, averaged over the weights.
        covariance = self.covariance if self.collapsed else self.covariance[:0]
        for i in range(len(covariance)):
            for j in range(i + 1):
                covariance[i, j] = covariance[j, i] = row_dot(self.inverse, i, j, count)
        self.training.unit_slopes(self.units, self.amplitudes, covariance)

        for i in range(dimension):
            offset = position[i] - self.prior_mean[i]
            gradient[i] = self.prior_precision[i] * offset
            value += gradient[i] * offset / 2
        for unit in range(count):
            if not self.collapsed:
                slope = self.training.amplitude_slope(self.amplitudes, unit)
                gradient[unit] += beta * slope / math.sqrt(count)
            if self.moves_centres:
                for d in range(inputs):
                    gradient[count + unit * inputs + d] += beta * self.units.centre_slopes[unit, d]
            if self.moves_widths:
                gradient[dimension - count + unit] += beta * self.units.width_slopes[unit]
        return value

    def observe(self, system: int, positions: Array, beta: float, values: Array) -> None:
        """R-hat watches sums over units, which do not depend on their labels. Weights follow."""
        count, inputs = self.units.centres.shape
        for row in range(len(positions)):
            position, out = positions[row], values[row]
            place(self, position, beta)
            for unit in range(count):
                if self.collapsed:
                    self.amplitudes[unit] += dot(self.inverse[unit], position)
                out[len(out) - count + unit] = self.amplitudes[unit] * math.sqrt(count)
            self.generalisation.place(self.units)
            self.generalisation.moments(self.gram)
            out[ENERGY] = self.training.energy(self.amplitudes)
            out[EPS] = self.error_weights.eps * self.generalisation.energy(self.amplitudes)
            out[EPS] -= self.error_weights.energy * out[ENERGY]

            # E[f y], a sum over the units' sizes, and the sum of their centres.
            for column in range(WATCHED, WATCHED + inputs + 2):
                out[column] = 0.0
            for unit in range(count):
                out[WATCHED] += self.amplitudes[unit] * self.gram[unit, count]
                out[WATCHED + 1] += math.log(self.units.sharpness[unit]) + position[unit] ** 2
                for d in range(inputs):
                    out[WATCHED + 2 + d] += self.units.centres[unit, d]


@inlined
def place(self: AdaptivePotential, position: Array, beta: float) -> float:
    """Place the units and set the amplitudes, to their mean if collapsed.

    Returns what collapsing adds to U: the mean's prior, and the weights' entropy.
    """
    (count, inputs), dimension = self.units.centres.shape, len(self.prior_mean)
    for unit in range(count):
        if self.moves_centres:
            for d in range(inputs):
                self.units.centres[unit, d] = position[count + unit * inputs + d]
        if self.moves_widths:
            self.units.sharpness[unit] = math.exp(-2 * position[dimension - count + unit])
        self.amplitudes[unit] = position[unit] / math.sqrt(count)
    self.training.place(self.units)
    if not self.collapsed:
        return 0.0

    self.training.moments(self.gram)
    for i in range(count):
        for j in range(i, count + 1):
            self.gram[i, j] *= beta
        self.gram[i, i] += self.ridge
    cholesky(self.gram, self.root, count, count + 1)
    invert(self.root, self.inverse, count)
    value = 0.0
    for i in range(count):
        mean = 0.0
        for j in range(i, count):
            mean += self.inverse[i, j] * self.root[j, count]
        self.amplitudes[i] = mean
        value += math.log(self.root[i, i]) + self.ridge * mean * mean / 2
    return value
