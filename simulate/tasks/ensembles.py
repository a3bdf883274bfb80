"""The ensembles that a sweep may ask for by name, and the task that each stands for."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from simulate.tables.selection import Selection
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
    """

    name: str
    label: str
    draws_sets: bool = True
    held_out: Callable[[Selection], HeldOut] | None = None

    @property
    def holds_out(self) -> bool:
        """Whether errors are on part of a table. They then have no ε₀, and no excess over it."""
        return self.held_out is not None


@functools.lru_cache(maxsize=2)
def other_rows(rows: Selection) -> HeldOut:
    """The task of the ensemble "held_out": the other rows, or the other groups if there are any."""
    if rows.groups is None:
        return OtherRows(rows.inputs, rows.labels)
    return OtherGroups(rows.inputs, rows.labels, rows.groups)


@functools.lru_cache(maxsize=2)
def later_rows(rows: Selection) -> LaterRows:
    """The task of the ensemble "forward", for a table with `data.time`."""
    assert rows.times is not None
    return LaterRows(rows.inputs, rows.labels, rows.times)


QUENCHED = Ensemble(name="quenched", label="quenched")
HIGH_T = Ensemble(name="high_t", label="high-T", draws_sets=False)
HELD_OUT = Ensemble(name="held_out", label="held-out", held_out=other_rows)
FORWARD = Ensemble(name="forward", label="forward", held_out=later_rows)
# In the order in which they are compared with eq. 18.
ENSEMBLES = {each.name: each for each in (QUENCHED, HIGH_T, HELD_OUT, FORWARD)}
