"""The ensembles that a sweep may ask for by name, and the task that each stands for."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from simulate.tables.selection import Selection
from simulate.tasks import folds
from simulate.tasks.folds import Cut, Fold
from simulate.tasks.held_out import HeldOut, LaterRows, OtherGroups, OtherRows


@dataclass(frozen=True, kw_only=True)
class Ensemble:
    """A distribution of training energies, and the examples that errors are measured on.

    Attributes:
        name: As in `sweep.ensembles`.
        label: As in a sentence: "the ... ensemble".
        draws_sets: Whether E is summed over a training set. If not, it is its own mean, P ε(w),
            as in the paper's section 4, and a set's number only names a repeat.
        held_out: What makes its task from a table's examples, if errors are measured on rows that
            are held out. Without it, they are measured on the whole population.
        folds: What takes the place of that task, where a network's centres are placed by the rows.
        cut: Likewise for a tuned network, given the number of a set and the seed.
    """

    name: str
    label: str
    draws_sets: bool = True
    held_out: Callable[[Selection], HeldOut] | None = None
    folds: Callable[[Selection], list[Fold]] | None = None
    cut: Callable[[Selection, int, int], Cut] | None = None

    @property
    def holds_out(self) -> bool:
        """Whether errors are on part of a table. They then have no ε₀, and no excess over it."""
        return self.held_out is not None


@functools.lru_cache(maxsize=2)
def other_rows(rows: Selection) -> HeldOut:
    """The task of the ensemble "held_out": the other rows, or the other groups and copies."""
    blocks = folds.blocks_of(rows)
    if blocks.max() + 1 == len(blocks):
        return OtherRows(rows.inputs, rows.labels)
    return OtherGroups(rows.inputs, rows.labels, blocks)


@functools.lru_cache(maxsize=2)
def later_rows(rows: Selection) -> LaterRows:
    """The task of the ensemble "forward", for a series."""
    return LaterRows(rows.inputs, rows.labels, folds.moments_of(rows))


def usual_tests(rows: Selection) -> tuple[str, ...]:
    """The ensembles that hold rows out, and suit a table. A series is tested only on its future."""
    if rows.times is None:
        return (HELD_OUT.name,)
    return (FORWARD.name,) if rows.groups is None else (HELD_OUT.name, FORWARD.name)


QUENCHED = Ensemble(name="quenched", label="quenched")
HIGH_T = Ensemble(name="high_t", label="high-T", draws_sets=False)
HELD_OUT = Ensemble(
    name="held_out",
    label="held-out",
    held_out=other_rows,
    folds=folds.folds_of_rows,
    cut=folds.cut_of_rows,
)
FORWARD = Ensemble(
    name="forward",
    label="forward",
    held_out=later_rows,
    folds=folds.folds_in_time,
    cut=folds.cut_in_time,
)
# In the order in which they are compared with eq. 18.
ENSEMBLES = {each.name: each for each in (QUENCHED, HIGH_T, HELD_OUT, FORWARD)}
