"""Finding the rows of a table that are copies of others, exact or rounded."""

import numpy as np
import scipy

from theory.arrays import Array

_REACHES = (0.001, 0.003, 0.01, 0.03, 0.1)  # in standard deviations, in every column at once
_CLEARANCE = 3  # times the reach, within which a row with copies has no other neighbour
_NEIGHBOURS = 8
_OVER_CHANCE = 3  # how many times as common as in a shuffled table copies must be
_SHARE_OF_REPEATS = 0.1  # of the inputs, whose labels may well agree by chance
_FEWEST_ROUNDED = 10  # rows. A few close pairs come by chance


def originals(inputs: Array, labels: Array) -> Array:
    """For each row, the place of the first that it is a copy of, which may be its own.

    Rows that agree in the label and in every input are copies if they far outnumber those of the
    same table with each column shuffled. So among few distinct values they are not, nor where the
    inputs often repeat and the labels seldom do.
    """
    rows = np.column_stack([inputs, labels])
    rows = (rows - rows.mean(axis=0)) / np.where(np.ptp(rows, axis=0), rows.std(axis=0), 1.0)
    shuffled = np.random.default_rng(0).permuted(rows, axis=0)
    distinct, firsts, kinds = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    by_chance = _OVER_CHANCE * _repeats(shuffled), _SHARE_OF_REPEATS * _repeats(inputs)
    if 0 < len(rows) - len(distinct) <= max(by_chance):
        return np.arange(len(rows))
    clusters = _rounded_alike(distinct, shuffled)
    earliest = np.full(len(distinct), len(rows))
    np.minimum.at(earliest, clusters, firsts)
    return earliest[clusters[kinds]]


def linked(*labellings: Array) -> Array:
    """A number from 0 for each row, shared by rows that any of these labellings ties together."""
    count = len(labellings[0])
    ends = np.concatenate([count * (n + 1) + each for n, each in enumerate(labellings)])
    starts = np.tile(np.arange(count), len(labellings))
    return _components(starts, ends, count * (len(labellings) + 1))[:count]


def _repeats(rows: Array) -> int:
    return len(rows) - len(np.unique(rows, axis=0))


def _rounded_alike(rows: Array, shuffled: Array) -> Array:
    """A number for each row, shared by those that lie close together and far from all others.

    Rows along a smooth curve are close too, but they have neighbours at every distance.
    """
    distances, neighbours = _nearest(rows)
    apart = {}  # by each reach at which most close rows lie apart, how many do
    for reach in _REACHES:
        is_close, is_near = distances <= reach, distances <= _CLEARANCE * reach
        count = np.sum(is_close[:, 0] & (is_close == is_near).all(axis=1) & ~is_near[:, -1])
        if count >= max(_FEWEST_ROUNDED, 2 / 3 * is_near[:, 0].sum()):
            apart[reach] = count
    if apart:
        reach = max(apart, key=apart.__getitem__)
        if apart[reach] > _OVER_CHANCE * np.sum(_nearest(shuffled)[0][:, 0] <= reach):
            own, rank = np.nonzero(distances <= reach)
            return _components(own, neighbours[own, rank], len(rows))
    return np.arange(len(rows))


def _nearest(rows: Array) -> tuple[Array, Array]:
    """The distances and places of each row's nearest others, as far as they can matter."""
    ranks, furthest = range(2, _NEIGHBOURS + 2), _CLEARANCE * max(_REACHES)
    return scipy.spatial.KDTree(rows).query(rows, ranks, p=np.inf, distance_upper_bound=furthest)


def _components(starts: Array, ends: Array, count: int) -> Array:
    edges = scipy.sparse.coo_array((np.ones(len(starts)), (starts, ends)), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(edges, directed=False)[1]
