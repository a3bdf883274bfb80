"""Why eq. 18 is off at a point: what each cause adds to the excess error."""

import contextlib
import enum
import math
from typing import NamedTuple

import pandas as pd

from analysis.estimates.rows import has_heavy_tail
from simulate.models.problem import Problem
from theory.curves.high_temperature import parts_at_load
from theory.curves.replica import left_to_the_prior
from theory.no_answer import NoAnswer


class Cause(enum.Enum):
    """What eq. 18 leaves out."""

    PRIOR = enum.auto()  # its pull, as in the high-T limit
    MISFIT = enum.auto()  # and the labels' noise
    UNEVEN_EXAMPLES = enum.auto()
    FREE_DIRECTIONS = enum.auto()  # which the examples leave to the prior


class Part(NamedTuple):
    """What one cause adds to the excess error. It is NaN where it was not measured.

    Attributes:
        is_heavy: Whether rare sets dominate it, so that it has no error bar.
    """

    cause: Cause
    value: float
    error: float
    is_heavy: bool

    @property
    def is_known(self) -> bool:
        return not (math.isnan(self.value) or math.isnan(self.error))


def parts_of_the_gap(problem: Problem, row: pd.Series) -> list[Part]:
    """The three steps from eq. 18 to one row of a summary, each under its cause."""
    few = Cause.FREE_DIRECTIONS if _is_the_priors(problem, row) else Cause.UNEVEN_EXAMPLES
    columns = {Cause.PRIOR: "gap_prior", Cause.MISFIT: "gap_t_eff", few: "gap_kappa"}
    return [
        Part(cause, row[name], row.get(f"{name}_se", 0.0), bool(has_heavy_tail(row, name)))
        for cause, name in columns.items()
    ]


def main_cause(problem: Problem, row: pd.Series) -> Cause | None:
    """The cause of over half of a row's gap, if one is known to be."""
    known = [part for part in parts_of_the_gap(problem, row) if part.is_known]
    largest = max(known, key=lambda part: part.value / row["gap"], default=None)
    return largest.cause if largest and largest.value / row["gap"] > 0.5 else None


def _is_the_priors(problem: Problem, row: pd.Series) -> bool:
    """Whether, by the replica theory, most of `gap_kappa` is the prior's own error."""
    basis = problem.model.basis
    if basis and row["gap_kappa"] > 0:
        with contextlib.suppress(NoAnswer):
            bias, spread, _ = parts_at_load(basis, row["P"] / row["T"])
            added = left_to_the_prior(basis, row["P"], row["T"]) - bias - spread
            return bool(added > row["gap_kappa"] / 2)
    return False
