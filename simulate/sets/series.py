"""Counting the steps of time between the rows of a series, so that a lag can find its row."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_SLACK = 0.25  # of a step: months differ, clocks change, and loggers drift
_FEWEST_DAYS = 21  # to tell weekends from gaps
_UNITS = {"year": 365.25, "month": 30.44, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}


class Steps(NamedTuple):
    """For each row, the steps since the first of its group; and one step's length, in words."""

    counts: pd.Series
    length: str


def count_steps(
    times: pd.Series, groups: pd.Series, *, in_days: bool, reach: int, row_word: str
) -> Steps:
    """A step is the usual time between neighbours, and days that skip every weekend are weekdays.

    Args:
        times: Increasing within each group, under the rows' numbers.
        reach: The longest lag. A longer gap need not be a whole number of steps.

    Raises:
        ValueError: Two rows of a group have one time, or a row falls between steps.
    """
    gaps = times.groupby(groups).diff()
    if (gaps == 0).any():
        rows = _neighbours(gaps == 0, groups, row_word)
        raise ValueError(f"{rows} have the same time: if they are of two series, set data.groups")
    shortest = gaps.quantile(0.1, interpolation="lower")
    step = gaps[(gaps / shortest - 1).abs() <= _SLACK].mean()
    length = _in_words(step) if in_days else f"{step:.3g}"
    if in_days and abs(step - 1) < _SLACK and (weekdays := _weekdays(times)) is not None:
        gaps, length = weekdays.groupby(groups).diff(), "1 weekday"

    steps = (gaps / step).round()
    is_between = (steps == 0) | (((gaps / step - steps).abs() > _SLACK) & (steps <= reach))
    if is_between.any():
        rows = _neighbours(is_between, groups, row_word)
        raise ValueError(f"lags count steps of {length}, but {rows} are not whole steps apart")
    return Steps(steps.fillna(0).groupby(groups).cumsum().astype(int), length)


def earlier(values: pd.Series, steps: pd.Series, groups: pd.Series, lag: int) -> pd.Series:
    """For each row, the value of its group so many steps before, or NaN if there is none."""
    places = groups.to_numpy() * (steps.max() + 1) + steps.to_numpy()
    found = values.set_axis(places).reindex(places - lag).set_axis(values.index)
    return found.where(steps >= lag)


def _weekdays(days: pd.Series) -> pd.Series | None:
    """The count of working days up to each, if the same two days of every week have no rows."""
    weeks, day = np.divmod(days.round().astype(int), 7)
    works = np.isin(range(7), day)
    if works.sum() != 5 or days.max() < _FEWEST_DAYS:
        return None
    return 5 * weeks + np.cumsum(works)[day]


def _neighbours(is_wrong: pd.Series, groups: pd.Series, row_word: str) -> str:
    row = is_wrong.idxmax()
    before = groups.index.to_series().groupby(groups).shift()[row]
    return f"{row_word}s {before:.0f} and {row}"


def _in_words(days: float) -> str:
    fitting = (each for each in _UNITS.items() if days > 0.9 * each[1])
    unit, length = next(fitting, ("second", 1 / 86_400))
    count = float(f"{days / length:.2g}") if unit == "second" else round(days / length, 1)
    return f"{count:g} {unit}{'' if count == 1 else 's'}"
