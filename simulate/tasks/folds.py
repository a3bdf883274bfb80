"""Cutting a table so that whatever is tested on has had no part in making the network."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simulate.numerics.copies import linked, originals
from simulate.tables.selection import Selection
from simulate.tasks.held_out import AHEAD, HeldOut, LaterRows, OtherGroups
from theory.arrays import Array

TUNED_FOLDS = 10
_PLACED_FOLDS = 5  # fewer, since centres from four fifths of the rows are about as good as any
_TUNED_MOMENTS = (0.6, 0.9)  # as shares of a series: the first and the last at which it is cut
_FIRST_PLACED_MOMENT = 0.3
_STRETCHES = 20  # into which a series is cut, since its neighbouring rows are not independent


@functools.lru_cache(maxsize=4)
def originals_of(rows: Selection) -> Array:
    """For each example, the place of the first that it is a copy of, which may be its own."""
    return originals(rows.inputs, rows.labels)


@functools.lru_cache(maxsize=4)
def blocks_of(rows: Selection) -> Array:
    """A number from 0 for each example, shared by those that must be on one side of any split.

    Repeats that would tie most rows of a table's groups together will come in new groups too.
    """
    if rows.groups is None:
        return linked(originals_of(rows))
    blocks = linked(originals_of(rows), rows.groups)
    return rows.groups if np.bincount(blocks).max() > len(blocks) / 2 else blocks


def count_copies(rows: Selection) -> int:
    """How many examples are copies of earlier ones."""
    return len(rows.labels) - len(np.unique(originals_of(rows)))


def stretches(times: Array) -> Array:
    """For consecutive rows of a series, the stretch that each is in. One time is never split."""
    return np.searchsorted(times, times) * _STRETCHES // len(times)


def _fold_of_each_row(rows: Selection, count: int, random: np.random.Generator) -> Array:
    blocks = blocks_of(rows)
    return random.permutation(blocks.max() + 1)[blocks] % count


class Cut(NamedTuple):
    """The rows that one tuned network is made from, and those that it is tested on.

    Attributes:
        known: In an order in which any first few would do as a smaller training set.
        blocks: For each row that is tested, the number of its block among all that any cut tests.
    """

    known: Array
    tested: Array
    blocks: Array


def cut_of_rows(rows: Selection, number: int, seed: int) -> Cut:
    """One of ten folds, or of as many as there are blocks. Later numbers shuffle them again."""
    blocks = blocks_of(rows)
    count = min(TUNED_FOLDS, blocks.max() + 1)
    repeat, fold = divmod(number, count)
    is_tested = _fold_of_each_row(rows, count, np.random.default_rng([seed, repeat])) == fold
    turns = np.random.default_rng([seed, repeat, fold]).permutation(blocks.max() + 1)[blocks]
    order = np.argsort(turns, kind="stable")
    return Cut(order[~is_tested[order]], np.flatnonzero(is_tested), blocks[is_tested])


def cut_in_time(rows: Selection, number: int, seed: int) -> Cut:
    """At one of ten moments late in the series. The test is on the fifth of it that follows."""
    assert rows.times is not None
    size, moments = len(rows.labels), moments_of(rows)
    wanted = size * np.linspace(*_TUNED_MOMENTS, TUNED_FOLDS)
    cuts = moments[np.abs(moments - wanted[:, None]).argmin(axis=1)]
    first, moment = cuts[0], cuts[number % TUNED_FOLDS]
    tested = np.arange(moment, min(moment + math.ceil(AHEAD * size), size))
    return Cut(np.arange(moment)[::-1], tested, stretches(rows.times[first:])[tested - first] // 2)


@dataclass(frozen=True, eq=False)
class Fold:
    """For a network whose centres are placed by rows: which rows may do that, and how it is tested.

    Attributes:
        task: Makes the task from the table's inputs and labels.
        most_examples: The largest P that it serves.
    """

    known: Array
    task: Callable[[Array, Array], HeldOut]
    most_examples: float = math.inf


@functools.lru_cache(maxsize=4)
def folds_of_rows(rows: Selection) -> list[Fold]:
    """Each is tested on a fifth of the blocks."""
    blocks = blocks_of(rows)
    folds = _fold_of_each_row(rows, _PLACED_FOLDS, np.random.default_rng(0))
    return [
        Fold(folds != n, functools.partial(OtherGroups, groups=blocks, may_test=folds == n))
        for n in np.unique(folds)
    ]


@functools.lru_cache(maxsize=4)
def folds_in_time(rows: Selection) -> list[Fold]:
    """Each has a span of the moments of splitting, and knows the rows before the first of those."""
    size, moments = len(rows.labels), moments_of(rows)
    first = np.searchsorted(moments, _FIRST_PLACED_MOMENT * size)
    moments = moments[min(first, len(moments) - 1) :]
    roomy = max(int(np.sum(moments <= size - math.ceil(AHEAD * size))), 1)
    starts = np.unique(np.arange(1, _PLACED_FOLDS) * roomy // _PLACED_FOLDS)
    return [
        Fold(np.arange(size) < span[0], functools.partial(LaterRows, moments=span), span[-1])
        for span in np.split(moments, starts[starts > 0])
    ]


def moments_of(rows: Selection) -> Array:
    """The rows before which a series can be cut. Rows of one time stay together."""
    assert rows.times is not None
    return np.flatnonzero(np.diff(rows.times)) + 1
