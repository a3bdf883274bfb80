"""From a table's columns to its examples, as the keys of [data] say."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from simulate.tables.dataset import MISSING
from simulate.tables.dates import as_dates, in_days
from simulate.tables.roles import Roles
from simulate.tables.series import Step, count_steps, earlier, usual_step
from theory.arrays import Array


class Clock(NamedTuple):
    """With `data.time`: the first of any dates, and the step that any lags count."""

    origin: pd.Timestamp | None = None
    step: Step | None = None


@dataclass(frozen=True, eq=False)
class Selection:
    """The examples of a table, in the order of any time, and standardised if that was asked.

    Attributes:
        inputs: Of shape (N, p): the lags, and then the other inputs.
        labels: Of shape (N,).
        input_names: As a reader would know them.
        columns: For each input, the lag or the column that it is from.
        origins: What 0 is in the table's own units: for each input, and last for the label.
        units: Likewise, how far 1 is from that.
        levels: Of each category, which has an input of 0 or 1 for each of them.
        places: Each example's place among the table's rows.
        groups: With `data.groups`, each example's group, numbered from 0.
        times: For a series, a number for each example that increases with it.
        changes: For a series, each label less the last that was known, in its own units.
        clock: How its time is counted.
        unlagged: How many rows come too early in their series to have every lag.
        incomplete: How many more were dropped for a missing value.
    """

    inputs: Array
    labels: Array
    input_names: list[str]
    columns: list[str]
    origins: Array
    units: Array
    levels: dict[str, list[str]]
    places: Array
    groups: Array | None
    times: Array | None
    changes: Array
    clock: Clock
    unlagged: int
    incomplete: int

    @property
    def label_unit(self) -> float:
        """What 1 in `labels` is in the label's own units."""
        return float(self.units[-1])

    def in_own_units(self, labels: Array) -> Array:
        """From the units of `labels` to those of the table as it was read."""
        return self.origins[-1] + self.label_unit * labels

    @property
    def is_level(self) -> Array:
        """For each input, whether it is that of a category's level."""
        return np.isin(self.columns, [*self.levels])

    @functools.cached_property
    def distinct_inputs(self) -> Array:
        """The different rows of `inputs`."""
        return np.unique(self.inputs, axis=0)


class Unscaled(NamedTuple):
    """The rows that come late enough to have every lag, under their numbers, with any NaN.

    Attributes:
        columns: The lags, the other inputs and then the label. A category is one column of text.
    """

    columns: pd.DataFrame
    groups: pd.Series
    times: pd.Series
    clock: Clock
    unlagged: int


def column_of(data: Roles, name: str) -> pd.Series:
    """With NaN for each missing value, and as text if it is a category."""
    column = data.table.frame[name]
    codes = data.missing_values or ()
    if column.dtype == float:
        for code in (each for each in codes if not isinstance(each, str)):
            column = column.mask((column == code) | (column == float(np.float32(code))))
        return as_levels(column) if name in (data.categories or ()) else column
    blank = MISSING if name == data.time else r"|#[A-Z/0]+[!?]|#N/A"
    return column.mask(column.str.fullmatch(blank) | column.isin(as_levels(pd.Series(codes))))


def as_levels(values: pd.Series) -> pd.Series:
    """Numbers as the text that names their levels."""
    names = {value: str(value).removesuffix(".0") for value in values.dropna().unique()}
    return values.map(names).astype("str")


def unscaled(data: Roles, like: Clock | None = None) -> Unscaled:
    """By the table's own clock, or `like` that of another.

    Raises:
        ValueError: With the row, if the times cannot be read or give the lags no steps.
    """
    table, lags = data.table, data.lags or ()
    keys = pd.DataFrame(
        {
            "time": column_of(data, data.time) if data.time else table.frame.index,
            "group": column_of(data, data.groups) if data.groups else 0,
        },
        index=table.frame.index,
    ).dropna()
    dates = None
    if data.time:
        dates = as_dates(
            keys["time"].rename(data.time), day_first=data.day_first, row_word=table.row_word
        )
    origin, step = like or (None if dates is None else dates.min(), None)
    keys["time"] = keys["time"] if dates is None else in_days(dates, origin)
    keys["group"] = keys["group"].factorize(sort=True)[0]
    keys = keys.sort_values(["time", "group"]) if data.time else keys
    times, groups = keys["time"], keys["group"]

    steps = groups.groupby(groups).cumcount()
    if lags and data.time:
        step = step or usual_step(times, groups, in_days=dates is not None)
        steps = count_steps(times, groups, step, reach=max(lags), row_word=table.row_word)
    *inputs, label = (column_of(data, name)[keys.index] for name in (*data.inputs, data.label))
    lagged = [earlier(label, steps, groups, lag).rename(f"{data.label}[t-{lag}]") for lag in lags]
    is_late = steps >= max(lags, default=0)
    columns = pd.concat([*lagged, *inputs, label], axis=1)[is_late]
    return Unscaled(
        columns, groups[is_late], times[is_late], Clock(origin, step), int((~is_late).sum())
    )


@functools.lru_cache(maxsize=4)
def select(data: Roles) -> Selection:
    """Stored runs depend on this, so it must give the same examples in every release.

    The inputs of a category are not standardised, which would set a rare level far from all else.
    """
    every = unscaled(data)
    complete = every.columns.dropna()
    levels = {
        name: sorted(column.unique()) for name, column in complete.items() if column.dtype != float
    }
    columns = [name for name in complete for _ in levels.get(name, [name])]
    names = [
        f"{name}={level}" if name in levels else name
        for name in complete
        for level in levels.get(name, [name])
    ]
    is_level = np.isin(columns, [*levels])
    values = encoded(complete, levels)
    origins, units = np.zeros(len(names)), np.ones(len(names))
    if data.standardise:
        origins = np.where(is_level, 0.0, values.mean(axis=0))
        units = np.where(is_level, 1.0, values.std(axis=0))
        values = (values - origins) / units

    lines = complete.index
    return Selection(
        inputs=np.array(values[:, :-1], order="C"),
        labels=values[:, -1].copy(),
        input_names=names[:-1],
        columns=columns[:-1],
        origins=origins,
        units=units,
        levels=levels,
        places=data.table.frame.index.get_indexer(lines),
        groups=every.groups[lines].factorize(sort=True)[0] if data.groups else None,
        times=every.times[lines].to_numpy() if data.is_a_series else None,
        changes=_changes(data, every)[lines].to_numpy() if data.is_a_series else np.zeros(0),
        clock=every.clock,
        unlagged=every.unlagged,
        incomplete=len(data.table.frame) - every.unlagged - len(lines),
    )


def encoded(columns: pd.DataFrame, levels: dict[str, list[str]]) -> Array:
    """With a column of 0 or 1 for each level in place of each category."""
    parts = [
        column == level if name in levels else column
        for name, column in columns.items()
        for level in levels.get(name, [name])
    ]
    return np.array(parts, dtype=float).T


def lines_of(data: Roles) -> pd.Index:
    """Each example's number in its source, which equal tables need not share."""
    return data.table.frame.index[select(data).places]


def _changes(data: Roles, every: Unscaled) -> pd.Series:
    """From the shortest lag, or with no lags from the group's label at the time before."""
    labels = every.columns.iloc[:, -1]
    if data.lags:
        return labels - every.columns.iloc[:, data.lags.index(min(data.lags))]
    by_time = labels.groupby([every.groups, every.times]).mean().dropna()
    last = by_time.groupby(level=0).shift()
    return labels - last.reindex(pd.MultiIndex.from_arrays([every.groups, every.times])).to_numpy()
