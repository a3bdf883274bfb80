"""What keeps a table from being learnt from, each with its row or column and the key for it."""

import contextlib
import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd

from simulate.common.limits import MAX_INPUTS
from simulate.tables import columns
from simulate.tables.dates import DayOrMonth, as_dates, in_days, looks_like_dates
from simulate.tables.names import NAMES_SHOWN
from simulate.tables.roles import Roles
from simulate.tables.selection import Unscaled, column_of, unscaled
from simulate.tables.series import count_steps, usual_step

MAX_TABLE_INPUTS = 10**8  # rows × inputs
_MOST_LEVELS = 100  # of text that is taken for a category unasked
_FEWEST_ROWS, _FEWEST_COUNTED = 3, 5
_ROUNDING = 1e-13  # as a share of a column's values
_DROP = 'set data.missing = "drop" to leave such rows out'
_IGNORE = "add the column to data.ignore"


class Unlearnable(ValueError):
    """A table cannot be learnt from as its columns' roles say.

    Attributes:
        role: The one to change, or "table" for a fault in the table itself.
    """

    def __init__(self, role: str, advice: str) -> None:
        super().__init__(advice)
        self.role = role


def require_learnable(data: Roles, *, lists_inputs: bool) -> None:
    """Raise Unlearnable if a table's examples could not be made, or would not be what is meant.

    Args:
        lists_inputs: Whether the user named the inputs, so that even an index is meant as one.
    """
    names = dict.fromkeys(filter(None, [*data.inputs, data.label, data.groups, data.time]))
    problems = [each for name in names if (each := _problem(data, name, lists_inputs))]
    if len(problems) > NAMES_SHOWN:
        problems[NAMES_SHOWN:] = [f"and {len(problems) - NAMES_SHOWN} more"]
    if problems:
        raise Unlearnable("table", "\n  ".join(problems))
    _require_few_inputs(data)
    if found := disorder(data):
        raise Unlearnable("lags", f'{found.fault}. Set data.time = "{found.column}"')

    try:
        every = unscaled(data)
    except DayOrMonth as question:
        raise Unlearnable("time", f"{question} Set data.day_first to true or false") from None
    except ValueError as error:
        raise Unlearnable("time", str(error)) from None
    _require_examples(data, every)


def _problem(data: Roles, name: str, lists_inputs: bool) -> str:
    """What keeps a column from being used; or nothing."""
    table = data.table
    if name not in table.frame:
        return f'the column "{name}" is large and was not read: give data.file again'
    column = column_of(data, name)
    is_input = name in data.inputs
    if is_input and name not in (data.categories or ()):
        if column.dtype != float and (problem := _not_a_category(data, column)):
            return problem
        if not lists_inputs and _is_index(column):
            return (
                f'the column "{name}" looks like an index of the rows: '
                "add it to data.ignore, or list data.inputs with it among them"
            )
    place = table.frame.columns.get_loc(name)
    must_be_numbers = name == data.label or column.dtype == float
    if must_be_numbers and (problem := columns.not_numbers(table, place, column)):
        return f"{problem}: {_mend(data, name)}"
    if (data.missing == "refuse" or column.isna().all()) and (gap := columns.gap(table, column)):
        remedies = _DROP if column.notna().any() else "", _IGNORE if is_input else "", table.hint
        return f"{gap}: {', or '.join(filter(None, remedies)) or 'choose another column'}"
    return ""


def _mend(data: Roles, name: str) -> str:
    table = data.table
    advice = "mend it, or name it in data.missing_values or its row in data.ignore_rows, or "
    advice += _IGNORE if name in data.inputs else "choose another column"
    if (
        not table.named
        and table.first_text[table.frame.columns.get_loc(name)] == table.frame.index[0]
    ):
        advice += "; if that is the header, set data.header = true"
    return advice


def _not_a_category(data: Roles, column: pd.Series) -> str:
    """Text is a category unless it is dates, damaged numbers or names."""
    name = str(column.name)
    if looks_like_dates(column):
        return f'the column "{name}" holds dates: set data.time = "{name}", or {_IGNORE}'
    levels = column.dropna().drop_duplicates()
    if 2 * levels.str.match(r"\W*\d").sum() >= len(levels):
        place = data.table.frame.columns.get_loc(name)
        damage = columns.not_numbers(data.table, place, data.table.frame[name])
        return f"{damage}: {_mend(data, name)}; if it is a category, list it in data.categories"
    found = f'the column "{name}" has {len(levels):,} different texts in {len(column):,} rows'
    if len(levels) > max(column.count() / 2, 2):
        return f"{found}, so it is a name and no category: {_IGNORE}"
    if len(levels) > _MOST_LEVELS:
        return f"{found}: say whether it is data.groups, in data.categories or in data.ignore"
    return ""


def _is_index(column: pd.Series) -> bool:
    if not columns.could_number_rows(column):
        return False
    counts = len(column) >= _FEWEST_COUNTED and column.max() - column.min() == len(column) - 1
    return bool(counts) or columns.has_index_name(str(column.name))


def _require_few_inputs(data: Roles) -> None:
    inputs = (column_of(data, name) for name in data.inputs)
    widths = (1 if each.dtype == float else each.nunique() for each in inputs)
    count = len(data.lags or ()) + sum(widths)
    rows = len(data.table.frame)
    if count > MAX_INPUTS or rows * count > MAX_TABLE_INPUTS:
        raise Unlearnable(
            "lags" if data.lags else "categories",
            f"{rows:,} rows of {count:,} inputs, with one for each lag and level. The limits are "
            f"{MAX_INPUTS:,} inputs, and {MAX_TABLE_INPUTS:,} for rows × inputs",
        )


def _require_examples(data: Roles, every: Unscaled) -> None:
    examples = every.columns.dropna()
    if data.missing == "refuse" and every.clock.step and len(examples) < len(every.columns):
        lacking = every.columns.index.difference(examples.index)
        more = f", and so do {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
        where = f"{data.table.row_word} {lacking[0]}"
        gap = f"{where} lacks a lag, for a gap in the steps of {every.clock.step.words}{more}"
        raise Unlearnable("time", f"{gap}: {_DROP}")
    if len(examples) < _FEWEST_ROWS:
        key = "lags" if data.lags else "table"
        raise Unlearnable(
            key, f"only {len(examples)} complete examples are left; {_FEWEST_ROWS} are needed"
        )

    for name, column in examples.items():
        if _is_constant(column):
            remedy = "add it to data.ignore" if name in data.inputs else "there is nothing to learn"
            raise Unlearnable("table", f'the column "{name}" is constant: {remedy}')
    for key, values in ("groups", every.groups), ("time", every.times):
        if getattr(data, key) and values[examples.index].nunique() == 1:
            raise Unlearnable(key, "it has one value, so no row could be held out")


def _is_constant(column: pd.Series) -> bool:
    if column.dtype != float:
        return column.nunique() == 1
    return bool(np.ptp(column) <= _ROUNDING * column.abs().max())


class Disorder(NamedTuple):
    """A column of dates, and how it fails to keep step with the rows."""

    column: str
    fault: str


def disorder(data: Roles) -> Disorder | None:
    """Without data.time lags count rows, so a table's dates must keep step with those."""
    if data.time or not data.lags:
        return None
    faults = {
        name: _fault_of_dates(dataclasses.replace(data, time=name), name)
        for name, column in data.table.frame.items()
        if looks_like_dates(column)
    }
    if not faults or not all(faults.values()):
        return None
    name, fault = next(iter(faults.items()))
    return Disorder(name, f'lags count rows, but by the dates in "{name}", {fault}')


def _fault_of_dates(data: Roles, name: str) -> str:
    """Nothing, if they keep step whichever of the day and the month is taken to come first."""
    word, written = data.table.row_word, column_of(data, name)
    groups = column_of(data, data.groups).factorize()[0] if data.groups else 0
    groups = pd.Series(groups, written.index)
    rows, known = groups.groupby(groups).cumcount(), written.dropna().index
    rows, groups, fault = rows[known], groups[known], ""
    for day_first in True, False:
        with contextlib.suppress(ValueError):  # they cannot be read so
            days = in_days(as_dates(written[known], day_first=day_first, row_word=word))
            if (back := days.groupby(groups).diff() < 0).any():
                fault = f"{word} {back.idxmax()} is out of order"
                continue
            try:
                steps = count_steps(
                    days, groups, usual_step(days, groups, in_days=True), reach=1, row_word=word
                )
            except ValueError as error:
                fault = str(error)
                continue
            if not (skips := (steps - rows).groupby(groups).diff().abs() > 0).any():
                return ""
            fault = f"there is a gap before {word} {skips.idxmax()}"
    return fault
