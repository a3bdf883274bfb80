"""Leave-one-out and WAIC for a fixed basis, exactly, by a second pass over each set.

That one pass serves every P and T, a tile at a time, so memory does not grow with P.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simulate.models.fixed.expansion import Expansion
from simulate.models.fixed.gaussian import Gaussians
from simulate.models.fixed.statistics import GRAM_CONDITION, write_features
from simulate.numerics.lanes import LANES, matrix, total, zeros
from simulate.numerics.leverages import left_out, leverages, penalty, residuals
from simulate.numerics.units import CompiledUnits, compiled_units
from simulate.tasks.population import Examples, Source, room_for
from simulate.tasks.training_sets import Sets
from theory.arrays import Array
from theory.basis import Basis
from theory.compiling.jit import kernel
from theory.populations.population import MOST_ROUNDING, ROUNDING

_TILE = 256
_LEFT_OUT, _PENALTY, _GROWTH = range(3)  # the sums over a set's examples


class Criteria(NamedTuple):
    """Arrays over sets. Each is a mean over the examples."""

    left_out: Array  # ⟨e⟩ without the example
    penalty: Array  # Var(e)/T


class _Pass(NamedTuple):
    """Arrays of the Gaussians are over (point, set), in the weights of the units themselves."""

    units: CompiledUnits
    reference: Array  # as in `write_features`
    source: Source
    sizes: Array  # of each point, in increasing order
    temperatures: Array
    means: Array
    roots: Array
    tile: Examples
    features: Array
    stop: Array


def criteria_of_sets(
    basis: Basis,
    expansion: Expansion,
    sets: Sets,
    solved: Sequence[tuple[int, Gaussians]],
    stop: Array,
) -> list[Criteria]:
    """For each size, in increasing order, and the sets' Gaussians there.

    Leave-one-out is NaN where a set fits an example so nearly that rounding hides its leverage.
    """
    units = basis.units
    means = np.stack([each.mean for _, each in solved])
    roots = np.stack([each.root for _, each in solved])
    if basis.mixes:
        means[..., :units] = basis.unit_weights(means[..., :units, None])[..., 0]
        roots[..., :units] = basis.unit_weights(roots[..., :units])
    features = matrix(units + 2, _TILE)
    work = _Pass(
        units=compiled_units(basis),
        reference=expansion.to_subtract(basis),
        source=sets.source(signal=not expansion.realizable),
        sizes=np.array([size for size, _ in solved]),
        temperatures=np.array([each.temperature for _, each in solved]),
        means=means,
        roots=roots,
        tile=room_for(_TILE, inputs=basis.inputs)._replace(labels=features[units:]),
        features=features,
        stop=stop,
    )
    sums = np.zeros((*means.shape[:2], 3))
    _sum_over_examples(work, sets.streams(), sums)

    found = []
    for (size, gaussians), own in zip(solved, sums, strict=True):
        squared = 1.0 if size < units else np.minimum(gaussians.condition, GRAM_CONDITION)
        rounding = ROUNDING * gaussians.condition * squared * np.sqrt(own[:, _GROWTH])
        resolved = np.where(rounding < MOST_ROUNDING, own[:, _LEFT_OUT], math.nan)
        found.append(Criteria(resolved / size, own[:, _PENALTY] / size))
    return found


@kernel
def _sum_over_examples(work: _Pass, streams: Array, sums: Array) -> None:
    features, units = work.features, len(work.features) - 2
    for number in range(len(streams)):
        work.source.begin()
        seen = 0
        for smallest in range(len(work.sizes)):
            while seen < work.sizes[smallest] and not work.stop[0]:
                count = min(_TILE, work.sizes[smallest] - seen)
                work.source.draw(streams[number], count, work.tile)
                write_features(work.units, work.reference, work.tile.inputs, count, features)
                seen += count
                for point in range(smallest, len(work.sizes)):
                    temperature = work.temperatures[point]
                    errors = penalties = growths = zeros()
                    for n in range(0, count, LANES):
                        leverage = leverages(work.roots[point, number], features, units, n)
                        residual = residuals(work.means[point, number], features, units, n)
                        errors += left_out(residual, leverage, temperature)
                        penalties += penalty(residual, leverage, temperature)
                        growth = 1.0 / (1.0 - leverage) - 1.0
                        growths += growth * growth
                    sums[point, number, _LEFT_OUT] += total(errors)
                    sums[point, number, _PENALTY] += total(penalties)
                    sums[point, number, _GROWTH] += total(growths)
