"""The potential of a network whose centres or widths adapt, on a training set or on P ε(w).

A position holds k weights, then the centres if they adapt, then the ln widths if they do.

Given the rest, the weights are Gaussian. When *collapsed*, a position holds them as standard
normals z, with amplitudes = mean + inverse @ z. U is then |z|²/2 plus the free energy of the
basis, which has neither the weights' stiffness nor their curved valleys.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.experiment import Spec
from simulate.mcmc.landscape import Landscape
from simulate.numerics.lanes import matrix
from simulate.numerics.linalg import cholesky, dot, invert, row_dot
from simulate.numerics.streams import normals
from simulate.potentials import ENERGY, EXCESS, WATCHED
from simulate.potentials.examples import Examples
from theory.jit import compiled_methods, routine
from theory.networks import Array, Network
from theory.populations.energy import Units, units_at
from theory.populations.gaussian.energy import MeanEnergy as Population
from theory.populations.gaussian.energy import mean_energy


@compiled_methods
class Adaptive(NamedTuple):
    source: Examples | Population  # of the energy
    error: Population  # ε itself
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

    def evaluate(self, position: Array, gradient: Array, beta: float) -> float:
        count, inputs = self.units.centres.shape
        value = _settle(self, position, beta) + beta * self.source.energy(self.amplitudes)
        # The free energy's slope is the energy's, averaged over the weights.
        covariance = self.covariance if self.collapsed else self.covariance[:0]
        for i in range(len(covariance)):
            for j in range(i + 1):
                covariance[i, j] = covariance[j, i] = row_dot(self.inverse, i, j, count)
        self.source.unit_slopes(self.units, self.amplitudes, covariance)

        for i in range(len(self.prior_mean)):
            offset = position[i] - self.prior_mean[i]
            gradient[i] = self.prior_precision[i] * offset
            value += gradient[i] * offset / 2
        for unit in range(count):
            if not self.collapsed:
                slope = self.source.amplitude_slope(self.amplitudes, unit)
                gradient[unit] += beta * slope / math.sqrt(count)
            if self.moves_centres:
                for d in range(inputs):
                    gradient[count + unit * inputs + d] += beta * self.units.centre_slopes[unit, d]
            if self.moves_widths:
                gradient[len(self.prior_mean) - count + unit] += (
                    beta * self.units.width_slopes[unit]
                )
        return value

    def observe(self, positions: Array, beta: float, values: Array) -> None:
        """R-hat watches sums over units, which do not depend on their labels. Weights follow."""
        count, inputs = self.units.centres.shape
        for row in range(len(positions)):
            position, out = positions[row], values[row]
            _settle(self, position, beta)
            for unit in range(count):
                if self.collapsed:
                    self.amplitudes[unit] += dot(self.inverse[unit], position)
                out[len(out) - count + unit] = self.amplitudes[unit] * math.sqrt(count)
            self.error.place(self.units)
            out[EXCESS] = self.error.energy(self.amplitudes)
            out[ENERGY] = self.source.energy(self.amplitudes)

            # The projections of f on the target and on itself, and on each unit's whereabouts.
            for column in range(WATCHED, WATCHED + inputs + 2):
                out[column] = 0.0
            for unit in range(count):
                share = self.amplitudes[unit] * self.error.cross[unit]
                out[WATCHED] += share
                out[WATCHED + 1] += math.log(self.units.sharpness[unit]) + position[unit] ** 2
                for d in range(inputs):
                    out[WATCHED + 2 + d] += self.units.centres[unit, d]


@routine
def _settle(self: Adaptive, position: Array, beta: float) -> float:
    """Place the units and set the amplitudes, to their mean if collapsed.

    Returns what collapsing adds to U: the mean's prior, and the weights' entropy.
    """
    count, inputs = self.units.centres.shape
    for unit in range(count):
        if self.moves_centres:
            for d in range(inputs):
                self.units.centres[unit, d] = position[count + unit * inputs + d]
        if self.moves_widths:
            self.units.sharpness[unit] = math.exp(
                -2 * position[len(self.prior_mean) - count + unit]
            )
        self.amplitudes[unit] = position[unit] / math.sqrt(count)
    self.source.place(self.units)
    if not self.collapsed:
        return 0.0

    self.source.moments(self.gram)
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


def adaptive_landscape(
    spec: Spec, source: Examples | Population, examples: int, temperature: float, best: Network
) -> Landscape:
    """The potential of this energy under the spec's priors. `best` is where a target start is."""
    student, prior, collapsed = spec.student, spec.prior, spec.sampler.precondition
    count, inputs = student.units, student.inputs
    centres, widths = np.array(student.centres), np.array(student.widths)
    moves = "centres" in student.adapt, "widths" in student.adapt
    adapts = np.repeat([True, *moves], [count, count * inputs, count])

    def position(weights: Array, centres: Array, log_widths: Array) -> Array:
        return np.concatenate([weights, centres.ravel(), log_widths])[adapts]

    mean = position(np.zeros(count), 0 * centres, np.log(widths))
    sizes = 1.0 if collapsed else prior.weights, prior.centres, prior.log_widths
    scales = np.repeat(np.array(sizes, dtype=float), [count, count * inputs, count])[adapts]

    def starts(stream: Array, number: int) -> Array:
        positions = mean + scales * normals(stream, number, len(mean))
        if spec.sampler.start == "target":
            kept = count if collapsed else 0  # z has no memory of the target
            positions[:, kept:] = position(best.weights, best.centres, np.log(best.widths))[kept:]
        return positions

    def parameters(positions: Array, values: Array) -> dict[str, Array]:
        found = {"weights": values[..., -count:]}
        if moves[0]:
            moved = positions[..., count : count + centres.size]
            found["centres"] = moved.reshape(*positions.shape[:-1], count, inputs)
        if moves[1]:
            found["widths"] = np.exp(positions[..., -count:])
        return found

    error = mean_energy(spec.target.rule.terms, units=count, examples=1)
    shape = units_at(centres, widths), *moves, collapsed
    priors = count / prior.weights**2, mean, 1 / scales**2
    squares = (matrix(count, count + 1) for _ in range(4))
    return Landscape(
        potential=Adaptive(source, error, *shape, *priors, np.zeros(count), *squares),
        dimension=len(mean),
        watched=inputs + 2,
        recorded=count,
        beta=1 / temperature,
        starts=starts,
        parameters=parameters,
        scales=scales,
        prior_beta=1 / (examples * (error.power + prior.weights**2 / 4)),
    )
