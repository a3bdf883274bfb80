"""The training energy E = Σ (f - y)² / 2 of one set, and its slopes in every parameter.

It has the methods of `theory.population.Population`, which documents them. The examples are cut
into tiles that stay in the nearest cache while they are worked on.
"""

from typing import NamedTuple

import numpy as np

from simulate.numerics.lanes import LANES, load, matrix, store, total, zeros
from simulate.numerics.linalg import add_products, clear, multiply
from simulate.training_sets import activate
from theory.jit import compiled_methods
from theory.networks import Array
from theory.populations.energy import Units

_TILE = 208


@compiled_methods
class Examples(NamedTuple):
    sizes: Array  # of the tiles
    inputs: Array  # for each tile: a row for each x_d, then |x|², then 1
    outputs: Array  # for each tile: a row for each unit's φ, then the labels, then the residuals
    forces: Array  # ∂E/∂ ln φ of each unit, on the examples of one tile
    sums: Array  # of the forces, against each row of the inputs

    def place(self, units: Units) -> None:
        for tile in range(len(self.sizes)):
            inputs, outputs, size = self.inputs[tile], self.outputs[tile], self.sizes[tile]
            for unit in range(len(units.centres)):
                activate(
                    inputs, size, units.centres[unit], units.sharpness[unit], 1.0, outputs, unit
                )

    def moments(self, gram: Array) -> None:
        clear(gram)
        for tile in range(len(self.sizes)):
            outputs = self.outputs[tile]
            add_products(outputs[:-2], outputs[:-1], self.sizes[tile], gram, True)

    def energy(self, amplitudes: Array) -> float:
        count, squares = len(amplitudes), zeros()
        for tile in range(len(self.sizes)):
            outputs = self.outputs[tile]
            for n in range(0, self.sizes[tile], LANES):
                residual = zeros() - load(outputs, count, n)
                for unit in range(count):
                    residual += amplitudes[unit] * load(outputs, unit, n)
                store(outputs, count + 1, n, residual)
                squares += residual * residual
        return total(squares) / 2

    def amplitude_slope(self, amplitudes: Array, unit: int) -> float:
        return self.sums[unit, self.inputs.shape[1] - 1]

    def unit_slopes(self, units: Units, amplitudes: Array, covariance: Array) -> None:
        count, inputs = units.centres.shape
        clear(self.sums)
        for tile in range(len(self.sizes)):
            outputs, size = self.outputs[tile], self.sizes[tile]
            multiply(covariance, outputs, self.forces, count, size)
            for unit in range(count):
                amplitude = amplitudes[unit]
                for n in range(0, size, LANES):
                    force = load(outputs, count + 1, n)
                    if len(covariance):
                        force = amplitude * force + load(self.forces, unit, n)
                    store(self.forces, unit, n, force * load(outputs, unit, n))
            add_products(self.forces, self.inputs[tile], size, self.sums, False)

        for unit in range(count):  # Σ force (x - u), and Σ force |x - u|²
            stretch, scale = self.sums[unit, inputs], 2 * units.sharpness[unit]
            if not len(covariance):  # it was left out, so that the sums give its own slope too
                scale *= amplitudes[unit]
            for d in range(inputs):
                centre = units.centres[unit, d]
                pull = self.sums[unit, d] - centre * self.sums[unit, inputs + 1]
                stretch -= centre * (pull + self.sums[unit, d])
                units.centre_slopes[unit, d] = scale * pull
            units.width_slopes[unit] = scale * stretch


def examples(units: int, size: int, inputs: Array, labels: Array) -> Examples:
    """From the padded rows that `draw_set` gives."""
    firsts, rows = range(0, size, _TILE), len(inputs) + 2
    lifted = matrix(len(firsts) * rows, _TILE).reshape(len(firsts), rows, -1)
    outputs = matrix(len(firsts) * (units + 2), _TILE).reshape(len(firsts), units + 2, -1)
    for tile, first in enumerate(firsts):
        own = inputs[:, first : first + _TILE]
        width = own.shape[1]
        lifted[tile, :, :width] = np.vstack([own, (own**2).sum(axis=0), np.ones(width)])
        outputs[tile, units, :width] = labels[0, first : first + _TILE]
    sizes = np.diff([*firsts, size])
    return Examples(sizes, lifted, outputs, matrix(units, _TILE), matrix(units, rows))
