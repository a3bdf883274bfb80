"""The energy E = Σ (f - y)² / 2 over a training set or a table, and its slopes in every parameter.

The examples are cut into tiles that stay in a near cache while they are worked on.
"""

from typing import NamedTuple

import numpy as np

from simulate.numerics.activations import FAR, activate
from simulate.numerics.lanes import LANES, REGISTER, load, matrix, stack, store, total, zeros
from simulate.numerics.linalg import FULL, UPPER, add_products, clear, multiply
from theory.arrays import Array
from theory.basis import Basis
from theory.compiling.jit import inlined_methods
from theory.populations.energy import Units

_TILE = 512 if REGISTER == 8 else 208  # CPUs with the wider registers have the quicker caches too


@inlined_methods
class SummedEnergy(NamedTuple):
    """A `theory.populations.energy.Energy`."""

    weight: float  # that all examples share
    roots: Array  # of their own weights, by tile, which multiply φ and y. No rows if all are 1
    reciprocals: Array  # of the scales, by which x and u are multiplied here
    centres: Array  # the u, so multiplied
    sizes: Array  # of the tiles
    inputs: Array  # for each tile: a row for each x_d, then |x|², then 1
    outputs: Array  # for each tile: a row for each unit's φ, then the labels, then the residuals
    forces: Array  # ∂E/∂ ln φ of each unit, on the examples of one tile
    sums: Array  # of the forces, against each row of the inputs

    def place(self, units: Units) -> None:
        for unit in range(len(units.centres)):
            for d in range(len(self.reciprocals)):
                self.centres[unit, d] = self.reciprocals[d] * units.centres[unit, d]
        for tile in range(len(self.sizes)):
            inputs, outputs, size = self.inputs[tile], self.outputs[tile], self.sizes[tile]
            for unit in range(len(units.centres)):
                centre, sharpness = self.centres[unit], units.sharpness[unit]
                activate(inputs, size, centre, sharpness, scale=1.0, out=outputs[unit])
                for n in range(0, size if len(self.roots) else 0, LANES):
                    store(outputs, unit, n, load(self.roots, tile, n) * load(outputs, unit, n))

    def moments(self, gram: Array) -> None:
        clear(gram)
        for tile in range(len(self.sizes)):
            outputs = self.outputs[tile]
            add_products(outputs[:-2], outputs[:-1], self.sizes[tile], gram, UPPER)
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
            add_products(self.forces, self.inputs[tile], size, self.sums, FULL)

        for unit in range(count):  # Σ force (x - u), and Σ force |x - u|²
            stretch, scale = self.sums[unit, inputs], 2 * self.weight * units.sharpness[unit]
            if not len(covariance):  # it was left out, so that the sums give its own slope too
                scale *= amplitudes[unit]
            for d in range(inputs):
                centre = self.centres[unit, d]
                pull = self.sums[unit, d] - centre * self.sums[unit, inputs + 1]
                stretch -= centre * (pull + self.sums[unit, d])
                units.centre_slopes[unit, d] = scale * pull * self.reciprocals[d]
            units.width_slopes[unit] = scale * stretch


def summed_energy(
    basis: Basis, inputs: Array, labels: Array, *, weights: Array | float = 1.0
) -> SummedEnergy:
    """The energy of some examples, for Gaussian units of this number and these scales.

    Args:
        inputs: Of shape (P, p).
        labels: Of shape (P,).
        weights: Of each example's squared error.
    """
    size, dimensions = inputs.shape
    firsts = range(0, size, _TILE)
    shared = float(np.max(weights))
    own_roots = np.sqrt(np.broadcast_to(weights, size) / shared)
    roots = matrix(len(firsts), _TILE)
    lifted = stack(len(firsts), dimensions + 2, _TILE)
    lifted[:, :dimensions] = FAR
    outputs = stack(len(firsts), basis.units + 2, _TILE)
    for tile, first in enumerate(firsts):
        rows = slice(first, first + _TILE)
        scaled = (inputs[rows] / basis.scales).T
        count = scaled.shape[1]
        lifted[tile, :, :count] = np.vstack([scaled, (scaled**2).sum(axis=0), np.ones(count)])
        roots[tile, :count] = own_roots[rows]
        outputs[tile, basis.units, :count] = own_roots[rows] * labels[rows]
    return SummedEnergy(
        weight=shared,
        roots=roots if np.ptp(weights) else roots[:0],
        reciprocals=1 / basis.scales,
        centres=np.zeros_like(basis.centres),
        sizes=np.diff([*firsts, size]),
        inputs=lifted,
        outputs=outputs,
        forces=matrix(basis.units, _TILE),
        sums=matrix(basis.units, dimensions + 2),
    )
