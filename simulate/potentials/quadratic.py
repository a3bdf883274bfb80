"""The potential of a fixed basis, in either ensemble. A step's cost does not depend on P."""

import math
from typing import NamedTuple

import numpy as np

from simulate.experiment import SamplerSettings as Sampler
from simulate.fixed.exact import Gibbs
from simulate.fixed.frame import Frame
from simulate.mcmc.landscape import Landscape
from simulate.numerics.lanes import LANES, load, matrix, padded, padded_copy, store, total, zeros
from simulate.numerics.linalg import multiply, times
from simulate.numerics.streams import normals
from simulate.potentials import ENERGY, EXCESS, WATCHED
from theory.jit import compiled_methods
from theory.networks import Array

_ROWS = 8


@compiled_methods
class Quadratic(NamedTuple):
    """U = x' curvature x / 2, where x is measured from the mode. Whitened, curvature has no rows.

    x @ readout + origin holds two vectors side by side, whose half squares are ε and E.
    """

    curvature: Array
    readout: Array
    origin: Array
    product: Array

    def evaluate(self, position: Array, gradient: Array, beta: float) -> float:
        twice = zeros()
        for n in range(0, len(position), LANES):
            slope = times(self.curvature, position, n)
            store(gradient[None], 0, n, slope)
            twice += slope * load(position[None], 0, n)
        return total(twice) / 2

    def observe(self, positions: Array, beta: float, values: Array) -> None:
        units = len(self.readout)
        width = padded(units)
        for first in range(0, len(positions), _ROWS):
            batch, out = positions[first : first + _ROWS], values[first : first + _ROWS]
            multiply(batch, self.readout, self.product, units, 2 * width)
            for row in range(len(batch)):
                excess = energy = zeros()
                for n in range(0, width, LANES):
                    miss = load(self.product, row, n) + load(self.origin, 0, n)
                    residual = load(self.product, row, width + n) + load(self.origin, 0, width + n)
                    excess, energy = excess + miss * miss, energy + residual * residual
                out[row, EXCESS], out[row, ENERGY] = total(excess) / 2, total(energy) / 2
                for i in range(units):
                    out[row, WATCHED + i] = batch[row, i]


def fixed_landscape(
    frame: Frame, triangle: Array, gibbs: Gibbs, temperature: float, prior: float, sampler: Sampler
) -> Landscape:
    """The potential of one set, whose `gibbs` gives the mode and the preconditioner only."""
    units, count = len(frame.centres), len(frame.factor)
    shift = gibbs.shift[:units]
    width, mode = padded(units), frame.reference + shift
    readout, origin = matrix(units, 2 * width), matrix(1, 2 * width)
    readout[:, :count], readout[:, width : width + units] = (
        frame.factor[:, :units].T,
        triangle[:units, :units].T,
    )
    origin[0] = shift @ readout
    origin[0, :count] += frame.offset
    origin[0, width : width + units] -= triangle[:units, units]

    root = gibbs.root[:units, :units] / math.sqrt(temperature)
    axes = math.sqrt(temperature) * gibbs.inverse[:, :units]
    if sampler.precondition:
        readout[:] = axes.T @ readout
    curvature = np.empty((0, 0)) if sampler.precondition else padded_copy(root.T @ root)

    def starts(stream: Array, count: int) -> Array:
        if sampler.start == "target":
            shifts = np.tile(-shift, (count, 1))
            return shifts @ root.T if sampler.precondition else shifts
        if sampler.precondition:
            return 2 * normals(stream, count, units)
        # Plain training knows nothing of the answer: it starts from the prior, or from N(0, 1).
        return (prior if prior < math.inf else 1.0) * normals(stream, count, units) - mode

    def parameters(positions: Array, _: Array) -> dict[str, Array]:
        return {"weights": mode + (positions @ axes.T if sampler.precondition else positions)}

    return Landscape(
        potential=Quadratic(curvature, readout, origin, matrix(_ROWS, 2 * width)),
        dimension=units,
        watched=units,
        beta=1 / temperature,
        starts=starts,
        parameters=parameters,
        energy_offset=triangle[units, units] ** 2 / 2,
        stiffness=1.0 if sampler.precondition else float(np.linalg.norm(root, 2) ** 2),
        whitened=sampler.precondition,
    )
