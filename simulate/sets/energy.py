"""The energy E = Σ (f - y)² / 2 over a training set or a table, and its slopes in every parameter.

The examples are cut into tiles that stay in the nearest cache while they are worked on.
"""

from typing import NamedTuple

import numpy as np

from simulate.numerics.activations import FAR, activate
from simulate.numerics.lanes import LANES, load, matrix, stack, store, total, zeros
from simulate.numerics.linalg import add_products, clear, multiply
from theory.jit import compiled_methods
from theory.networks import Array
from theory.populations.energy import Units

_TILE = 208


@compiled_methods
class SummedEnergy(NamedTuple):
    """A `theory.populations.energy.Energy`."""

    weight: float  # of each example
    sizes: Array  # of the tiles
    inputs: Array  # for each tile: a row for each x_d, then |x|², then 1
    outputs: Array  # for each tile: a row for each unit's φ, then the labels, then the residuals
    forces: Array  # ∂E/∂ ln φ of each unit, on the examples of one tile
    sums: Array  # of the forces, against each row of the inputs

    def place(self, units: Units) -> None:
        for tile in range(len(self.sizes)):
            inputs, outputs, size = self.inputs[tile], self.outputs[tile], self.sizes[tile]
            for unit in range(len(units.centres)):
                centre, sharpness = units.centres[unit], units.sharpness[unit]
                activate(inputs, size, centre, sharpness, scale=1.0, out=outputs[unit])

    def moments(self, gram: Array) -> None:
        clear(gram)
        for tile in range(len(self.sizes)):
            outputs = self.outputs[tile]
            add_products(outputs[:-2], outputs[:-1], self.sizes[tile], gram, upper=True)
        if self.weight != 1:
            for row in range(len(gram)):
                for n in range(0, gram.shape[1], LANES):
                    store(gram, row, n, self.weight * load(gram, row, n))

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
        return self.weight * total(squares) / 2

    def amplitude_slope(self, amplitudes: Array, unit: int) -> float:
        return self.weight * self.sums[unit, self.inputs.shape[1] - 1]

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
            add_products(self.forces, self.inputs[tile], size, self.sums, upper=False)

        for unit in range(count):  # Σ force (x - u), and Σ force |x - u|²
            stretch, scale = self.sums[unit, inputs], 2 * self.weight * units.sharpness[unit]
            if not len(covariance):  # it was left out, so that the sums give its own slope too
                scale *= amplitudes[unit]
            for d in range(inputs):
                centre = units.centres[unit, d]
                pull = self.sums[unit, d] - centre * self.sums[unit, inputs + 1]
                stretch -= centre * (pull + self.sums[unit, d])
                units.centre_slopes[unit, d] = scale * pull
            units.width_slopes[unit] = scale * stretch


def summed_energy(inputs: Array, labels: Array, *, units: int, weight: float = 1.0) -> SummedEnergy:
    """The energy of examples with `inputs` of shape (P, p) and `labels` of shape (P,)."""
    size, dimensions = inputs.shape
    firsts = range(0, size, _TILE)
    lifted = stack(len(firsts), dimensions + 2, _TILE)
    lifted[:, :dimensions] = FAR
    outputs = stack(len(firsts), units + 2, _TILE)
    for tile, first in enumerate(firsts):
        own = inputs[first : first + _TILE].T
        count = own.shape[1]
        lifted[tile, :, :count] = np.vstack([own, (own**2).sum(axis=0), np.ones(count)])
        outputs[tile, units, :count] = labels[first : first + _TILE]
    return SummedEnergy(
        weight=weight,
        sizes=np.diff([*firsts, size]),
        inputs=lifted,
        outputs=outputs,
        forces=matrix(units, _TILE),
        sums=matrix(units, dimensions + 2),
    )
