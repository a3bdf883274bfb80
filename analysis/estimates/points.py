"""The rows of one setting, laid out over (point, draw, set) for the estimator."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from simulate.methods.method import Method
from simulate.observables import Observable
from simulate.rare.tails import Pilot
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
from simulate.store.tables import ResultTable
from simulate.tasks.ensembles import ENSEMBLES
from theory.arrays import Array
from theory.curves.node_error import NodeErrors

ABSENT = -1  # in place of a status


class Series(NamedTuple):
    """What an `Observable` gives for each row. `single` is its value on one plain set."""

    values: Array
    above_floor: Array
    own_errors: Array
    step_biases: Array
    single: Array


class Site(NamedTuple):
    """What the checks know of one draw at one point. It holds no model, as those can be large.

    Attributes:
        examples: How many a row has been trained on, or inf before any training.
        can_be_split: Whether `splitting` could have been used in place of its method.
        realizable: Whether some student copies the target.
        hit_rate: The share of the inputs that land on the unit most often hit.
        may_be_finite: Whether the mean would be finite for Gaussian features.
        resolution: As `Method.resolution` gives it.
        objections: By the name of a summary's column for one.
    """

    experiment: Spec
    method: Method
    point: Point
    time: float | None
    examples: float
    pilot: Pilot
    can_be_split: bool
    realizable: bool
    hit_rate: float
    may_be_finite: bool
    resolution: float
    node_errors: NodeErrors
    objections: dict[str, str]


@dataclass(frozen=True)
class Points:
    """Arrays are over (point, draw, set). Where there is no row they hold NaN, or ABSENT.

    Attributes:
        keys: A row for each point.
        sites: For each point, those of its draws.
        columns: Those that the methods wrote, and `from_exact`: ε_g less exact's on the same set.
        series: Of the observables that apply to any row.
    """

    layout: ResultTable
    keys: pd.DataFrame
    sites: list[list[Site]]
    status: Array
    columns: dict[str, Array]
    series: dict[Observable, Series]

    def __getitem__(self, name: str) -> Array:
        return self.columns.get(name, np.broadcast_to(math.nan, self.status.shape))

    @cached_property
    def present(self) -> Array:
        return self.status != ABSENT

    @cached_property
    def drawn(self) -> Array:
        """For each point, whether its rows differ by the examples that they were trained on."""
        has_sets = np.array([ENSEMBLES[name].draws_sets for name in self.keys["ensemble"]])
        return has_sets | self.of_each(lambda site: site.method.draws_examples)

    def of_each(self, question: Callable[[Site], Any]) -> Array:
        """An answer for each point, from its first draw."""
        return np.array([question(first) for first, *_ in self.sites])

    def node_error(self, observable: Observable) -> Array:
        """At each point. Draws share their nodes, so the error of their mean is no smaller."""
        by_draw = ([observable.node_error(site.node_errors) for site in own] for own in self.sites)
        return np.array([np.mean(errors) for errors in by_draw])

    def apart(self) -> Self:
        """Each draw of each point as a point of its own, with its place among the draws."""
        draws, points = np.nonzero(self.present.any(axis=2).T)
        sites = [[self.sites[point][draw]] for point, draw in zip(points, draws, strict=True)]
        keys = self.keys.iloc[points].assign(draw=draws).reset_index(drop=True)
        return self.rearranged(lambda cube: cube[points, draws, None], keys, sites)

    def rearranged(
        self, change: Callable[[Array], Array], keys: pd.DataFrame, sites: list[list[Site]]
    ) -> Self:
        """With one change made to every array."""
        return replace(
            self,
            keys=keys,
            sites=sites,
            status=change(self.status),
            columns={name: change(cube) for name, cube in self.columns.items()},
            series={each: Series(*map(change, series)) for each, series in self.series.items()},
        )
