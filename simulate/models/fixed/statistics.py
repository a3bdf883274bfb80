"""The sufficient statistic of a training set: a triangle R with E = |R (shift, -1)|² / 2.

One pass over a set, a tile at a time, gives R at every P, in memory that does not grow with P.
R has k + 1 rows, which are padded as those of a `lanes.matrix`.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.models.fixed.expansion import Expansion
from simulate.numerics.lanes import LANES, load, matrix, stack, store
from simulate.numerics.linalg import (
    UPPER,
    absorb,
    add_products,
    cholesky,
    clear,
    condition,
    copy,
    invert,
)
from simulate.numerics.units import CompiledUnits, compiled_units
from simulate.tasks.population import Examples, Source, room_for
from simulate.tasks.training_sets import Sets
from theory.arrays import Array
from theory.basis import Basis
from theory.compiling.jit import kernel, spliced

_TILE = 512
GRAM_CONDITION = 3e4  # a Gram matrix squares this, and then keeps seven digits


class _Pass(NamedTuple):
    """A pass over one set after another, and the room that it works in."""

    units: CompiledUnits
    reference: Array  # as weights of φ/√k. It is empty if the labels are residuals already
    source: Source
    sizes: Array
    columns: int  # of R to compute: the residuals' is zero if the reference fits every label
    gram_is_hopeless: bool  # whether no set is likely to be so well conditioned
    streams: Array
    tile: Examples  # its labels are the last two rows of `features`
    features: Array  # a row per unit, then the residuals, then one to work in
    running: Array  # the Gram matrix or the triangle so far
    inverse: Array
    stop: Array


def statistics_of_sets(
    basis: Basis,
    expansion: Expansion,
    sets: Sets,
    sizes: list[int],
    stop: Array,
) -> Array:
    """R over (size, set), for `sizes` in increasing order.

    It is found for the units themselves. Features that are sums of units then cost one product for
    each set, and none for each example.
    """
    units, inputs = basis.centres.shape
    streams, features = sets.streams(), matrix(units + 2, _TILE)
    fits_exactly = expansion.realizable and sets.population.noise == 0
    work = _Pass(
        units=compiled_units(basis),
        reference=expansion.to_subtract(basis),
        source=sets.source(signal=not expansion.realizable),
        sizes=np.array(sizes),
        columns=units if fits_exactly else units + 1,
        gram_is_hopeless=sizes[0] < units or expansion.condition > GRAM_CONDITION,
        streams=streams[0].copy(),
        tile=room_for(_TILE, inputs=inputs)._replace(labels=features[units:]),
        features=features,
        running=matrix(units + 1, units + 1),
        inverse=matrix(units + 1, units + 1),
        stop=stop,
    )
    statistics = stack(len(sizes), len(streams), units + 1, units + 1)
    _reduce(work, streams, statistics)
    if basis.mixes:
        statistics[..., :units] = basis.mixed(statistics[..., :units])
    return statistics


def statistic_of_average(expansion: Expansion, examples: int) -> Array:
    """R for the energy P (ε - floor): each row of the factor acts as one example."""
    count, units = expansion.factor.shape
    rows, statistic = matrix(units + 1, count), matrix(units + 1, units + 1)
    rows[:, :count] = math.sqrt(examples) * np.vstack([expansion.factor.T, -expansion.offset])
    _absorb(statistic, rows, count)
    return statistic


@kernel
def _absorb(triangle: Array, rows: Array, count: int) -> None:
    absorb(triangle, rows, len(rows), count)


@kernel
def _reduce(work: _Pass, streams: Array, statistics: Array) -> None:
    """Try each set by its Gram matrix, and again by reflections if that loses too many digits."""
    for number in range(len(streams)):
        for by_reflections in (work.gram_is_hopeless, True):
            for word in range(work.streams.size):
                work.streams.flat[word] = streams[number].flat[word]
            if _reduce_one(work, by_reflections, statistics, number):
                break


@spliced
def _reduce_one(work: _Pass, by_reflections: bool, statistics: Array, number: int) -> bool:
    """Write R at each size, and say whether it kept enough digits at all of them."""
    columns, seen = work.columns, 0
    work.source.begin()
    clear(work.running)
    for index in range(len(work.sizes)):
        while seen < work.sizes[index] and not work.stop[0]:
            count = min(_TILE, work.sizes[index] - seen)
            work.source.draw(work.streams, count, work.tile)
            write_features(work.units, work.reference, work.tile.inputs, count, work.features)
            rows = work.features[:columns]
            if by_reflections:
                absorb(work.running, rows, columns, count)
            else:
                add_products(rows, rows, count, work.running, UPPER)
            seen += count

        statistic = statistics[index, number]
        if by_reflections:
            for row in range(columns):
                copy(work.running[row], statistic[row])
        else:
            cholesky(work.running, statistic, columns, columns)
            # Examples only shrink the inverse, so that of a smaller size bounds the condition.
            if index > 0 and condition(statistic, work.inverse, columns) < GRAM_CONDITION:
                continue
            invert(statistic, work.inverse, columns)
            if not condition(statistic, work.inverse, columns) < GRAM_CONDITION:
                clear(work.inverse)
                return False
    return True


@spliced
def write_features(
    units: CompiledUnits, reference: Array, inputs: Array, count: int, rows: Array
) -> None:
    """Write φ/√k into the first k of k + 2 rows, and turn the labels in the next into residuals."""
    labels = len(rows) - 2
    scale = 1 / math.sqrt(labels)
    for unit in range(labels):
        units.write(unit, inputs, count, scale, rows[unit])
        if len(reference):
            for n in range(0, count, LANES):
                fitted = reference[unit] * load(rows, unit, n)
                store(rows, labels, n, load(rows, labels, n) - fitted)
