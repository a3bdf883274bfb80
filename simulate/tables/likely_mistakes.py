"""What in a table is probably not as its owner meant. Nothing is changed or dropped for it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simulate.tables.dates import looks_like_dates
from simulate.tables.roles import Roles
from simulate.tables.selection import column_of, lines_of, select
from theory.arrays import Array

_NINES = re.compile(r"-?9{2,}(\.9+)?|-?9\.9{2,}|-9|-?1e\+\d\d")
_TOTAL = r"(?i)(grand |sub[ -]?)?(totals?|totale?|summe?|gesamt)\b.{0,20}"
_MEAN = r"(?i)(mean|average|avg\.?|median|std|sd):?"
_GROUP_NAME = re.compile(
    r"(?i)^(subject|patient|participant|animal|specimen)[ _.]?(id|no\.?|number|code|#)?$"
    r"|(?<![a-z])id$|(?-i:[a-z]I[dD]$)"
)
_MANY_LEVELS = 8
_FEWEST_ROWS = 20  # under which one row, or one input, may well stand out by chance
_MOST_PRODUCTS = 10**10  # rows × inputs², for a straight line to be fitted
_COPIED = 0.95  # of the label's variance
_NEIGHBOURS = 5  # of a row, with itself
_SHOWN = 6  # warnings of one kind


class Mistake(NamedTuple):
    """A sentence with its line or column, and with what would mend it.

    Attributes:
        key: That which must be given before any work, if the mistake would make the errors wrong.
    """

    sentence: str
    key: str = ""


def likely_mistakes(data: Roles, given: Mapping[str, Any]) -> list[Mistake]:
    """But for those whose key is `given` as an empty list, which says that the table is right."""
    codes, totals = [*_missing_codes(data)], [*_totals(data)]
    kinds = [
        ("data.missing_values", codes),
        ("data.ignore_rows", totals),
        ("", [] if codes or totals else [*_dominant_rows(data)]),
        ("data.groups", [*_likely_groups(data)]),
        ("", [*_copies(data)]),
        ("", [*_spellings(data)]),
    ]
    mistakes = []
    for key, sentences in kinds:
        if len(sentences) > _SHOWN:
            sentences[_SHOWN:] = [f"There are {len(sentences) - _SHOWN:,} more of that kind."]
        if given.get(key) not in ([], ()):
            mistakes += [Mistake(sentence, key) for sentence in sentences]
    return mistakes


def _numbers(data: Roles) -> dict[str, pd.Series]:
    """The columns of numbers that are used, less their missing values."""
    columns = {name: column_of(data, name) for name in (*data.inputs, data.label)}
    return {name: column.dropna() for name, column in columns.items() if column.dtype == float}


def _missing_codes(data: Roles) -> Iterator[str]:
    found: dict[float, list[pd.Series]] = {}
    for column in _numbers(data).values():
        distinct = np.unique(column)
        for value, others in (distinct[0], distinct[1:]), (distinct[-1], distinct[:-1]):
            if len(others) >= 4 and _is_a_code(value, int((column == value).sum()), others):
                found.setdefault(value, []).append(column[column == value])
    for value, (first, *rest) in found.items():
        also = f" and {len(rest):,} more" if rest else ""
        yield (
            f'The value {value:.15g} stands apart in the column "{first.name}"{also}, first on '
            f"{data.table.row_word} {first.index[0]}. If it is a code for no value, set "
            f'data.missing_values = [{value:.15g}] and data.missing = "drop".'
        )


def _is_a_code(value: float, count: int, others: Array) -> bool:
    """Whether it lies apart from the column's other values, and is the kind that people choose."""
    gap = np.abs(others - value).min()
    low, high = np.quantile(others, [0.1, 0.9])
    if _NINES.fullmatch(f"{value:.15g}"):
        return bool(gap > (high - low) / 2)
    if value % 1:
        return False
    if value < 0 <= others[0]:
        return bool(gap > (high - low) / 4 + 1 or (count > 2 and gap > 10 * np.diff(others).mean()))
    return bool(count > 2 and len(others) >= _FEWEST_ROWS and gap > high - low)


def _totals(data: Roles) -> Iterator[str]:
    """A row that is called a total, or that is the sum of all the others in most columns."""
    frame, numbers = data.table.frame, _numbers(data)
    values = pd.DataFrame(numbers, frame.index)
    is_sum = (2 * values - values.sum()).abs() < 1e-3 * values.sum().abs()
    is_total = pd.Series(is_sum.to_numpy().mean(axis=1) > 1 / 2, frame.index) & (len(frame) >= 8)
    for _, column in frame.select_dtypes(exclude=float).items():
        if (called := column.str.fullmatch(_TOTAL)).mean() < 1 / 4:
            is_total |= called
        for row, text in column.tail(3).dropna().items():
            is_total[row] |= bool(re.fullmatch(_MEAN, text)) and (column == text).sum() == 1
    if rows := frame.index[is_total].intersection(lines_of(data)).tolist():
        where = f"{data.table.row_word.capitalize()} {rows[0]}"
        also = f", and so do {len(rows) - 1:,} more" if len(rows) > 1 else ""
        yield (
            f"{where} looks like a total or a mean of other rows{also}. If it is no example, set "
            f"data.ignore_rows = {rows[:100]}."
        )


def _dominant_rows(data: Roles) -> Iterator[str]:
    """One that makes a large share of a straight line's error, or of a column's variance."""
    selection = select(data)
    inputs, labels = selection.inputs, selection.labels
    count, width = inputs.shape
    if count < _FEWEST_ROWS:
        return
    misses = labels - labels.mean()
    if 4 * width < count < _MOST_PRODUCTS / width**2:
        centred = inputs - inputs.mean(axis=0)
        slopes = np.linalg.lstsq(centred.T @ centred, centred.T @ misses)[0]
        if (left := misses - centred @ slopes) @ left > 1e-12 * misses @ misses:
            misses = left
    squares = {}
    worst = np.abs(misses).argmax()
    nearest = np.argsort(np.sum((inputs - inputs[worst]) ** 2, axis=1))[:_NEIGHBOURS]
    if abs(labels[worst] - np.median(labels[nearest])) > abs(misses[worst]) / 2:  # and no mere bend
        squares["a straight line's squared error"] = pd.Series(misses, lines_of(data)) ** 2, 1 / 4
    for name, column in _numbers(data).items():
        if column.between(column.min(), column.max(), "neither").any():
            squares[f'the variance of "{name}"'] = (column - column.mean()) ** 2, 2 / 3

    said = set()
    for what, (by_row, most) in squares.items():
        row, share = by_row.idxmax(), by_row.max() / by_row.sum()
        is_far = by_row.max() > 6**2 * by_row.drop(row).mean()
        if share > most and is_far and row not in said:
            said.add(row)
            yield (
                f"{data.table.row_word.capitalize()} {row} alone makes {share:.0%} of {what}. "
                f"If it is a mistake, mend it or set data.ignore_rows = [{row}]."
            )


def _likely_groups(data: Roles) -> Iterator[str]:
    if data.groups:
        return
    lines = lines_of(data)
    for name, whole in data.table.frame.items():
        settled = name in (data.label, data.time, *(data.categories or ()))
        if settled or (whole.dtype == float and (whole.dropna() % 1).any()):
            continue
        column = whole[lines]
        if 3 <= (count := column.nunique()) <= len(lines) / 2 and _is_grouping(data, column, count):
            yield (
                f'The column "{name}" looks like groups: {count:,} of them in {len(lines):,} rows. '
                f'If fresh data would come from new ones, set data.groups = "{name}", or held-out '
                "errors will be optimistic."
            )


def _is_grouping(data: Roles, column: pd.Series, count: int) -> bool:
    """By its name, or by how alike its rows are. Numbers must also stand in blocks."""
    if _GROUP_NAME.search(str(column.name)):
        return True
    if count < _MANY_LEVELS or looks_like_dates(column):
        return False
    others = [each for name, each in _numbers(data).items() if name != column.name]
    likeness = max((_share_between(each, column) for each in others[-100:]), default=0.0)
    if column.dtype != float:
        return likeness > 0.3
    in_blocks = (column != column.shift()).sum() == count
    return bool(in_blocks and likeness > 0.9 and not (data.lags or data.time))


def _share_between(values: pd.Series, groups: pd.Series) -> float:
    """The share of the variance that lies between groups, beyond what chance would put there."""
    values = values.reindex(groups.index)
    within = ((values - values.groupby(groups).transform("mean")) ** 2).sum()
    freedom = values.count() - groups.nunique()
    return 1 - within / freedom / values.var() if freedom > 0 and values.var() > 0 else 0.0


def _copies(data: Roles) -> Iterator[str]:
    *inputs, label = _numbers(data).values()
    if len(label) < _FEWEST_ROWS or len(select(data).input_names) < 2:
        return
    for column in inputs:
        correlation = column.corr(label)  # which one far row can make, unless their ranks agree too
        if correlation**2 > _COPIED and abs(column.corr(label, "spearman")) > _COPIED:
            yield (
                f'The input "{column.name}" nearly copies the label: their correlation is '
                f"{correlation:.3f}. If it would not be known in advance, add it to data.ignore."
            )


def _spellings(data: Roles) -> Iterator[str]:
    for name, levels in select(data).levels.items():
        plain = pd.Series(levels).str.casefold().str.split().str.join(" ")
        if (again := plain.duplicated()).any():
            first, second = np.array(levels)[plain == plain[again.idxmax()]][:2]
            yield (
                f'The column "{name}" has both "{first}" and "{second}", which are different '
                "levels. If they mean the same, spell them alike."
            )
