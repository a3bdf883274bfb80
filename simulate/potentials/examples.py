"""The training energy E = Σ (f - y)² / 2 of one set, and its slopes in every parameter.

It has the methods of `theory.population.Population`, which documents them.
"""

from typing import NamedTuple

from simulate.numerics.lanes import LANES, load, matrix, store, total, zeros
from simulate.numerics.linalg import add_gram, clear, row_dot
from simulate.training_sets import bump
from theory.jit import compiled_methods
from theory.networks import Array
from theory.population import Units


@compiled_methods
class Examples(NamedTuple):
    size: int
    inputs: Array
    outputs: Array  # a row for each unit's φ; then the labels, the residuals, and one to work in

    def meet(self, units: Units) -> None:
        for unit in range(len(units.centres)):
            for n in range(0, self.size, LANES):
                output = bump(self.inputs, n, units.centres, unit, units.sharpness[unit])
                store(self.outputs, unit, n, output)

    def moments(self, gram: Array) -> None:
        count = len(self.outputs) - 3
        clear(gram)
        add_gram(self.outputs, count, self.size, gram)
        for unit in range(count):
            gram[unit, count] = row_dot(self.outputs, unit, count, self.size)

    def energy(self, amplitudes: Array) -> float:
        count, squares = len(amplitudes), zeros()
        for n in range(0, self.size, LANES):
            residual = zeros() - load(self.outputs, count, n)
            for unit in range(count):
                residual += amplitudes[unit] * load(self.outputs, unit, n)
            store(self.outputs, count + 1, n, residual)
            squares += residual * residual
        return total(squares) / 2

    def amplitude_slope(self, amplitudes: Array, unit: int) -> float:
        return row_dot(self.outputs, unit, len(amplitudes) + 1, self.size)

    def unit_slopes(self, units: Units, amplitudes: Array, covariance: Array) -> None:
        count, outputs = len(amplitudes), self.outputs
        for unit in range(count):
            for n in range(0, self.size, LANES):
                force = amplitudes[unit] * load(outputs, count + 1, n)
                for other in range(len(covariance)):
                    force += covariance[unit, other] * load(outputs, other, n)
                store(outputs, count + 2, n, force * load(outputs, unit, n))
            stretch = zeros()
            for d in range(len(self.inputs)):
                pull = zeros()
                for n in range(0, self.size, LANES):
                    offset = load(self.inputs, d, n) - units.centres[unit, d]
                    moment = load(outputs, count + 2, n) * offset
                    pull += moment
                    stretch += moment * offset
                units.centre_slopes[unit, d] = 2 * units.sharpness[unit] * total(pull)
            units.width_slopes[unit] = 2 * units.sharpness[unit] * total(stretch)


def examples(units: int, size: int, inputs: Array, labels: Array) -> Examples:
    outputs = matrix(units + 3, size)
    outputs[units] = labels[0]
    return Examples(size, inputs, outputs)
