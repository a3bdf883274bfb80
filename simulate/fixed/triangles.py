"""The sufficient statistic of a training set: a triangle R with E = |R (shift, -1)|² / 2.

One pass over a set, a tile at a time, gives R at every P, in memory that does not grow with P.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.fixed.frame import Frame
from simulate.numerics.lanes import LANES, load, matrix, store
from simulate.numerics.linalg import absorb, add_products, cholesky, clear, condition, copy, invert
from simulate.training_sets import activate, draw
from theory.jit import kernel, spliced
from theory.networks import Array

_TILE = 512
_GRAM_CONDITION = 3e4  # a Gram matrix squares this, and then keeps seven digits


class Workspace(NamedTuple):
    inputs: Array
    features: Array  # a row per unit, then the residuals, then one to work in
    scratch: Array
    running: Array  # the Gram matrix or the triangle so far
    inverse: Array
    sources: Array


def quenched_triangles(frame: Frame, sources: Array, sizes: Array, stop: Array) -> Array:
    """R[set, size] for the sets with these streams, at increasing `sizes`."""
    units, inputs = frame.centres.shape
    triangles = matrix(len(sources) * len(sizes) * (units + 1), units + 1)
    triangles = triangles.reshape(len(sources), len(sizes), units + 1, -1)
    tile = matrix(inputs, _TILE), matrix(units + 2, _TILE), np.empty(inputs * _TILE)
    squares = matrix(units + 1, units + 1), matrix(units + 1, units + 1)
    _reduce(frame, sources, sizes, triangles, Workspace(*tile, *squares, sources[0].copy()), stop)
    return triangles


def high_t_triangle(frame: Frame, examples: int) -> Array:
    """R for the energy P (ε - floor): each row of the factor acts as one example."""
    count, units = len(frame.factor), len(frame.centres)
    rows, triangle = matrix(units + 1, count), matrix(units + 1, units + 1)
    rows[:, :count] = math.sqrt(examples) * np.vstack([frame.factor[:, :units].T, -frame.offset])
    _absorb(triangle, rows, count)
    return triangle


@kernel
def _absorb(triangle: Array, rows: Array, count: int) -> None:
    absorb(triangle, rows, len(rows), count)


@kernel
def _reduce(
    frame: Frame, sources: Array, sizes: Array, triangles: Array, work: Workspace, stop: Array
) -> None:
    """Try each set by its Gram matrix, and again by reflections if that loses too many digits."""
    units = len(frame.centres)
    size = units if frame.realizable and frame.noise == 0 else units + 1
    for number in range(len(sources)):
        for careful in (False, True):
            for word in range(work.sources.size):
                work.sources.flat[word] = sources[number].flat[word]
            clear(work.running)
            seen, resolved = 0, True
            for point in range(len(sizes)):
                while seen < sizes[point] and not stop[0]:
                    count = min(_TILE, sizes[point] - seen)
                    _next_tile(frame, count, work)
                    if careful:
                        absorb(work.running, work.features, size, count)
                    else:
                        add_products(
                            work.features[:size], work.features[:size], count, work.running, True
                        )
                    seen += count
                triangle = triangles[number, point]
                if careful:
                    for row in range(size):
                        copy(work.running[row], triangle[row])
                    continue
                cholesky(work.running, triangle, size, size)
                invert(triangle, work.inverse, size)
                if not condition(triangle, work.inverse, size) < _GRAM_CONDITION:
                    resolved = False
                    clear(work.inverse)
                    break
            if resolved:
                break


@spliced
def _next_tile(frame: Frame, count: int, work: Workspace) -> None:
    units, rows = len(frame.centres), work.features
    draw(work.sources, frame.rule, frame.noise, count, work.inputs, rows[units:], work.scratch)
    scale = 1 / math.sqrt(units)
    for unit in range(units):
        activate(work.inputs, count, frame.centres[unit], frame.sharpness[unit], scale, rows, unit)
        if not frame.realizable:
            for n in range(0, count, LANES):
                fitted = frame.reference[unit] * load(rows, unit, n)
                store(rows, units, n, load(rows, units, n) - fitted)
