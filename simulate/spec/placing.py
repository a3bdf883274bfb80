"""Centres from a table's own inputs. The labels play no part."""

import warnings

import numpy as np

from theory.networks import Array

_ITERATIONS, _ATTEMPTS = 30, 10
_MOST_ROWS_PER_UNIT = 400  # that k-means looks at
_COMPARED_DECIMALS = 9  # standardising rounds differently in another order


def place_centres(layout: str, distinct: Array, units: int, random: np.random.Generator) -> Array:
    """Some of the `distinct` inputs: as they are for "rows", and moved on from there for "kmeans".

    k-means likes to give an outlying row a centre of its own. No other row then says much of that
    unit's weight, so the row's held-out error can be wild. Such rows are set aside, and their
    centres start again elsewhere.
    """
    from scipy.cluster.vq import kmeans2  # slow to import

    shuffled = distinct[random.permutation(_by_value(distinct))[: _MOST_ROWS_PER_UNIT * units]]
    starts = shuffled[:units].copy()
    if layout == "rows":
        return starts
    for _ in range(_ATTEMPTS):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of empty clusters
            centres, nearest = kmeans2(shuffled, starts, _ITERATIONS, minit="matrix")
        sizes = np.bincount(nearest, minlength=units)
        alone, crowded = sizes < 2, shuffled[sizes[nearest] > 2]
        if not 0 < alone.sum() <= len(crowded):
            break
        starts, shuffled = centres.copy(), shuffled[sizes[nearest] > 1]
        starts[alone] = random.choice(crowded, alone.sum(), replace=False)
    return centres


def _by_value(rows: Array) -> Array:
    """The indices of the rows, ordered by their values in whichever columns those stand.

    So neither sorting a table nor moving its columns changes the centres, unless some rows are
    permutations of others, as in a factorial design.
    """
    return np.lexsort(np.sort(rows.round(_COMPARED_DECIMALS), axis=1).T)
