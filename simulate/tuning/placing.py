"""Centres from the inputs themselves. The labels play no part."""

import warnings

import numpy as np
import pandas as pd

from theory.arrays import Array
from theory.basis import Basis

FROM_ROWS = ("pivoted", "kmeans", "rows", "inputs")  # the layouts, of which the last two are one
_ITERATIONS, _ATTEMPTS = 30, 10
_MOST_ROWS_PER_UNIT = 400  # that k-means looks at
_LEAST_PIVOT = 1e-7  # of K, whose diagonal is 1. Under this, ε₀ would often lose its digits
_COMPARED_DECIMALS = 9  # standardising rounds differently in another order


def placed(
    layout: str, distinct: Array, units: int, random: np.random.Generator, like: Basis | None
) -> Array:
    """Centres among some different rows. "pivoted" needs a unit that they will be `like`."""
    rows = _in_random_order(distinct, random)
    if layout == "pivoted":
        assert like
        rows = rows[: candidates_for(units)]
        return rows[pivots(like.at(rows), units, random)]
    return _k_means(rows, units, random) if layout == "kmeans" else rows[:units].copy()


def _in_random_order(distinct: Array, random: np.random.Generator) -> Array:
    """Some different rows, shuffled."""
    return distinct[random.permutation(_by_value(distinct))]


def _k_means(shuffled: Array, units: int, random: np.random.Generator) -> Array:
    """Centres that start from the first rows.

    k-means likes to give an outlying row a centre of its own. No other row then says much of that
    unit's weight, so the row's held-out error can be wild. Such rows are set aside, and their
    centres start again elsewhere.
    """
    shuffled = shuffled[: _MOST_ROWS_PER_UNIT * units]
    starts = shuffled[:units].copy()
    for _ in range(_ATTEMPTS):
        centres, nearest = _lloyd(shuffled, starts)
        sizes = np.bincount(nearest, minlength=units)
        alone, crowded = sizes < 2, shuffled[sizes[nearest] > 2]
        if not 0 < alone.sum() <= len(crowded):
            break
        starts, shuffled = centres.copy(), shuffled[sizes[nearest] > 1]
        starts[alone] = random.choice(crowded, alone.sum(), replace=False)
    return centres


def _lloyd(rows: Array, centres: Array) -> tuple[Array, Array]:
    """The centres, and which is nearest to each row. SciPy's own loop goes on once they rest."""
    from scipy.cluster.vq import kmeans2  # slow to import

    for _ in range(_ITERATIONS):
        before = centres
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of empty clusters
            centres, nearest = kmeans2(rows, before, 1, minit="matrix")
        if np.array_equal(centres, before):
            break
    return centres, nearest


def candidates_for(units: int) -> int:
    """How many rows `pivots` should choose from."""
    return 2048 + 4 * units


def pivots(
    candidates: Basis, units: int, random: np.random.Generator, enough: float = 0.0
) -> list[int]:
    """Some of these units, by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022).

    Each is drawn in proportion to the part of its K_ii that those before it leave unexplained. So
    they spread out, and they are fewer than was asked if K has a lower numerical rank, or once
    the mean of what is unexplained is small `enough`.
    """
    chosen: list[int] = []
    factor = np.zeros((units, candidates.units))
    unexplained = np.ones(candidates.units)
    for rank in range(units):
        odds = np.where(unexplained > _LEAST_PIVOT, unexplained, 0.0)
        if not odds.any() or (rank and unexplained.mean() < enough):
            break
        pivot = int(random.choice(len(odds), p=odds / odds.sum()))
        (column,) = candidates.outputs(candidates.centres[pivot, None])
        factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / unexplained[pivot] ** 0.5
        unexplained -= factor[rank] ** 2
        chosen.append(pivot)
    return chosen


def _by_value(rows: Array) -> Array:
    """The indices of the rows, ordered by their values in whichever columns those stand.

    So neither sorting a table nor moving its columns changes the centres, unless some rows are
    permutations of others, as in a factorial design.
    """
    keys = np.sort(rows.round(_COMPARED_DECIMALS), axis=1)
    order = np.argsort(keys[:, -1], kind="stable")
    is_tied = pd.Series(keys[order, -1]).duplicated(keep=False).to_numpy()
    order[is_tied] = order[is_tied][np.lexsort(keys[order[is_tied]].T)]  # which is far slower
    return order
