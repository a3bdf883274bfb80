"""Counting the steps of time between the rows of a series, so that a lag can find its row."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from theory.arrays import Array

_SLACK = 0.25  # of a step: months differ, clocks change, and loggers drift
_FEWEST_DAYS = 21  # to tell weekends from gaps
_UNITS = {"year": 365.25, "month": 30.44, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}


class Step(NamedTuple):
    """One step of a series' time.

    Attributes:
        works: If only weekdays count, whether each day of the week is one, from that of time 0.
    """

    length: float
    words: str
    works: Array | None = None


def usual_step(times: pd.Series, groups: pd.Series, *, in_days: bool) -> Step:
    """The usual time between neighbours. Days that skip every weekend are weekdays."""
    gaps = times.groupby(groups).diff()
    shortest = gaps[gaps > 0].quantile(0.1, interpolation="lower")
    length = gaps[(gaps / shortest - 1).abs() <= _SLACK].mean()
    if not (in_days and length > 0):
        return Step(length, f"{length:.3g}")
    works = np.isin(range(7), times.round() % 7)
    if abs(length - 1) < _SLACK and works.sum() == 5 and times.max() >= _FEWEST_DAYS:
        return Step(1.0, "1 weekday", works)
    return Step(length, _in_words(length))


def count_steps(
    times: pd.Series, groups: pd.Series, step: Step, *, reach: int, row_word: str
) -> pd.Series:
    """For each row, the steps since the first of its group.

    Args:
        times: Increasing within each group, under the rows' numbers.
        reach: The longest lag. A longer gap need not be a whole number of steps.

    Raises:
        ValueError: Two rows of a group have one time, or a row falls between steps.
    """
    if (is_tied := times.groupby(groups).diff() == 0).any():
        rows = _neighbours(is_tied, groups, row_word)
        raise ValueError(f"{rows} have the same time: if they are of two series, set data.groups")
    if step.works is not None:
        weeks, day = np.divmod(times.round().astype(int), 7)
        times = 5 * weeks + np.cumsum(step.works)[day]

    gaps = times.groupby(groups).diff() / step.length
    steps = gaps.round()
    if (is_between := (steps == 0) | (((gaps - steps).abs() > _SLACK) & (steps <= reach))).any():
        rows = _neighbours(is_between, groups, row_word)
        raise ValueError(f"lags count steps of {step.words}, but {rows} are not whole steps apart")
    return steps.fillna(0).groupby(groups).cumsum().astype(int)


def earlier(values: pd.Series, steps: pd.Series, groups: pd.Series, lag: int) -> pd.Series:
    """For each row, the value of its group so many steps before, or NaN if there is none."""
    places = groups.to_numpy() * (steps.max() + 1) + steps.to_numpy()
    found = values.set_axis(places).reindex(places - lag).set_axis(values.index)
    return found.where(steps >= lag)


def _neighbours(is_wrong: pd.Series, groups: pd.Series, row_word: str) -> str:
    row = is_wrong.idxmax()
    before = groups.index.to_series().groupby(groups).shift()[row]
    return f"{row_word}s {before:.0f} and {row}"


def _in_words(days: float) -> str:
    fitting = (each for each in _UNITS.items() if days > 0.9 * each[1])
    unit, length = next(fitting, ("second", 1 / 86_400))
    count = float(f"{days / length:.2g}") if unit == "second" else round(days / length, 1)
    return f"{count:g} {unit}{'' if count == 1 else 's'}"
