"""Choosing a network from a table's rows, and measuring how much that overfits them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simulate.tuning.process import MOST_ROWS, Process, Sample, best_process, descend
from theory.arrays import Array
from theory.basis import Basis
from theory.ridge import Ridges

MOST_JUDGED = 20_000  # rows that a ridge is chosen on. In a longer table no choice overfits much
_FOLDS = 5
_ENOUGH_FRESH = 4000  # rows, after which no more folds are needed
_RIDGE_FACTORS = 10 ** np.arange(-2, 4.1, 0.5)
_CLEARLY_BETTER = 0.98  # than the ridge of most evidence, in the held-out error


class Choice(NamedTuple):
    """A network, the ridge T/σ_α² to train it with, and the variance of the noise that it sees."""

    process: Process
    basis: Basis
    ridge: float
    noise: float


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a network is made from some rows. What a spec gives is held, and the rest is chosen.

    Attributes:
        starts: One for each kernel that may be chosen.
        ties: As `best_process` takes them, or None to take the one start as it is.
        build: The units for a process, among some distinct inputs.
        ridge: Unless it is to be chosen.
        is_the_process: Whether the network is so like the process that the same ridge suits both.
    """

    starts: list[Process]
    ties: Array | None
    build: Callable[[Process, Array], Basis]
    ridge: float | None
    is_the_process: bool = False

    def choose(self, rows: Sample, near: Choice | None = None) -> Choice:
        """With `near`, its kernel is kept, and the search starts from its lengths."""
        process = self.starts[0]
        if self.ties is not None:
            once = rows.without_copies()
            if near:
                process = descend(once, near.process, self.ties)
            else:
                process = best_process(once, self.starts, self.ties)
        basis = self.build(process, np.unique(rows.inputs, axis=0))
        if self.ridge is not None:
            return Choice(process, basis, self.ridge, math.nan)
        if self.is_the_process and rows.blocks is None and len(rows.labels) <= MOST_ROWS:
            return Choice(process, basis, process.ridge, process.ridge * process.amplitude**2)
        return Choice(process, basis, *_best_ridge(rows.at(slice(MOST_JUDGED)), basis, process))


def optimism(recipe: Recipe, choice: Choice, rows: Sample) -> float:
    """The error on rows that had no part in the choice, over that on rows that had.

    The choice is made again without each fifth of the rows: the cross-fitting of Chernozhukov and
    others (2018). Each such network is trained on all rows but one, or all blocks but one. A row
    is new to one of them and known to the others, so each network's own error cancels.
    """
    units = np.arange(len(rows.labels)) if rows.blocks is None else rows.blocks
    folds = np.unique(units, return_inverse=True)[1] % _FOLDS
    needed = max(math.ceil(_ENOUGH_FRESH * _FOLDS / len(folds)), 2)
    has_most_rows = choice.basis.mixes and 2 * choice.basis.units > len(folds)
    errors = []  # over (network, fold)
    for fold in range(count := min(needed, folds.max() + 1)):
        other = recipe.choose(rows.at(folds != fold), near=choice)
        if has_most_rows:  # it stands for the process, which has a unit at every row
            other = other._replace(basis=recipe.build(other.process, choice.basis.centres))
        errors.append(np.bincount(folds, _squared_misses(other, rows))[:count])
    new = np.trace(errors)
    known = (np.sum(errors) - new) / (count - 1)
    return float(
        1 + (new / known - 1) * (1 - 1 / _FOLDS)
    )  # all the rows are overfitted that much less


def _squared_misses(choice: Choice, rows: Sample) -> Array:
    fits = Ridges(choice.basis.features(rows.inputs), rows.labels, rows.blocks)
    return fits.left_out(choice.ridge).residuals ** 2


def _best_ridge(rows: Sample, basis: Basis, process: Process) -> tuple[float, float]:
    """By the error on rows or blocks that are left out, and the noise that goes with it."""
    fits = Ridges(basis.features(rows.inputs), rows.labels, rows.blocks)
    found = {}
    for factor in _RIDGE_FACTORS:
        try:
            found[factor] = fits.left_out(factor * process.ridge)
        except FloatingPointError:
            continue

    def error(factor: float) -> float:
        return np.mean(found[factor].residuals ** 2) * (_CLEARLY_BETTER if factor == 1 else 1)

    best = min(found, key=error)
    residuals, leverages = found[best]
    return best * process.ridge, float(np.mean(residuals**2 / (1 + leverages)))
