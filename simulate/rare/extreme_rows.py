"""Sets that are made to hold one of a table's extreme rows, or to leave one out.

A row's rare state is to be in a set, or, if sets hold most of the table, to be left out of it. An
extreme set is a plain one in which a row is put into that state, and the row is chosen by its
share of the table's extremes. Plain and extreme sets are then weighed together by the balance
heuristic of Veach and Guibas (1995), which is unbiased whatever the shares.
"""

import functools

import numpy as np
from scipy.special import ndtr

from simulate.models.model import Model
from simulate.numerics.streams import normals, streams
from simulate.tasks.table import TableExamples
from simulate.tasks.training_sets import GivenSets
from theory.arrays import Array

_SKEWED = 0.5  # the squared skewness of a sum over a set's rows, from which extreme rows matter
_RIDGE = 1e-10  # of the largest moment, under which a direction adds no leverage
_TINY = 1e-300  # so that a table that is fitted exactly has equal shares
_TRUST = 0.25  # in the extreme sets, where the plain ones are as likely to be drawn


class ExtremeRows:
    """For sets of one size, drawn from a table as an ensemble draws them."""

    def __init__(self, model: Model, table: TableExamples, size: int) -> None:
        self._table = table
        self._size = size
        self._rows = table.node_count
        self._left_out = not table.replaces and 2 * size > self._rows
        self._in_rare_state = self._rows - size if self._left_out else size
        self._shares, skewness = _extremes(model)
        self.matter = self._in_rare_state < min(skewness**2 / _SKEWED, self._rows)

    def sets(self, numbers: range) -> GivenSets:
        """The extreme sets of these numbers. Their normals name their rows outright."""
        own = streams(("extreme", self._size, number) for number in numbers)
        drawn = normals(own, self._size + 2, 1)
        chosen = np.searchsorted(np.cumsum(self._shares)[:-1], ndtr(drawn[:, -1]))
        rows = self._table.rows_of(drawn[:, : self._size + self._left_out])
        if self._left_out:  # the next row that would be drawn takes its place
            rows = np.where(rows == chosen, rows[:, -1:], rows)[:, :-1]
        else:
            lacking = self._table.replaces | (rows != chosen).all(axis=1)
            rows[lacking, :1] = chosen[lacking]
        return self._table.listed(rows)

    def odds(self, sets: GivenSets) -> Array:
        """How much likelier each set is to be drawn as an extreme set than as a plain one."""
        assert isinstance(sets.population, TableExamples)
        held = self._shares[sets.population.rows_of(sets.normals)].sum(axis=1)
        share = np.maximum(1 - held, 0.0) if self._left_out else held
        return share * self._rows / self._in_rare_state


def joint_weights(weights: Array, odds: Array) -> Array:
    """Of plain sets with these weights, and then of the extreme sets, given the odds of all."""
    count = len(odds) - len(weights)
    shared = np.append((1 - _TRUST) * weights, np.full(count, _TRUST / count))
    return shared / (1 - _TRUST + _TRUST * odds)


@functools.lru_cache(maxsize=2)
def _extremes(model: Model) -> tuple[Array, float]:
    """Each row's share, and the largest skewness over the rows.

    A row can be extreme by its squared residual r², by its leverage h, or by the two together,
    which move a fit. Its share is of the sum of their squares, as that is what a variance sums.
    """
    scales, directions = np.linalg.eigh(model.moments)
    whitening = directions / np.sqrt(np.abs(scales) + _RIDGE * scales[-1] + _TINY)
    sizes = []
    for rows in model.linearised_table():
        leverage = np.sum((rows[:, :-1] @ whitening) ** 2, axis=1)
        sizes.append([rows[:, -1] ** 2, leverage, rows[:, -1] ** 2 * leverage])
    kinds = np.hstack(sizes)
    kinds = kinds / (kinds.max(axis=1, keepdims=True) + _TINY)
    deviations = kinds - kinds.mean(axis=1, keepdims=True)
    skewness = np.mean(deviations**3, axis=1) / (np.mean(deviations**2, axis=1) ** 1.5 + _TINY)
    squares = kinds**2 + _TINY
    return np.mean(squares / squares.sum(axis=1, keepdims=True), axis=0), float(skewness.max())
