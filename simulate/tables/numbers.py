"""From cells to numbers, with the decimal mark that the table as a whole uses."""

import re
from collections.abc import Collection
from numbers import Number
from typing import Literal

import pandas as pd

from simulate.tables.dataset import MISSING

_OTHER_MARK = {".": ",", ",": "."}
_GROUPING = " '’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_SPELT = {"true": "1", "false": "0", "inf": "inf", "+inf": "inf", "-inf": "-inf"}
_PLAIN = {m: rf"[-+]?(?:[0-9]+[{m}]?[0-9]*|[{m}][0-9]+)(?:[eE][-+]?[0-9]+)?" for m in ".,"}
_GROUPED = {
    mark: rf"[-+]?[1-9][0-9]{{0,2}}(?:[{other}{_GROUPING}][0-9]{{3}})+(?:[{mark}][0-9]*)?"
    for mark, other in _OTHER_MARK.items()
}

is_missing = re.compile(MISSING).fullmatch
is_number = re.compile(
    "[−–]?(?:" + "|".join([*_PLAIN.values(), *_GROUPED.values()]) + ")"
).fullmatch
# Whether a cell was meant as a value, even if it is not one that can be read, such as 12%.
is_number_like = re.compile(r"[\W_]*\d(?:[\W\d_]|[eE][-+−]?\d)*|[-+]?[Ii]nf(?:inity)?").fullmatch


class Ambiguous(ValueError):
    """A question that a decimal mark answers. `doubt` is what else a comma or point may be."""

    def __init__(self, question: str, doubt: Literal["separator", "thousands", "both marks"]):
        super().__init__(question)
        self.doubt = doubt


def text_and_typed(cells: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Any Python objects as text, and apart from that those that are numbers already."""
    text = cells.map(lambda cell: str(cell).strip(), na_action="ignore").astype("str").fillna("")
    typed = cells.map(lambda cell: isinstance(cell, Number) and not isinstance(cell, complex))
    return text, cells.where(typed).astype(float)


def unread(
    cells: pd.DataFrame, typed: pd.DataFrame | None, codes: Collection[str]
) -> list[pd.Series]:
    """Each column's text that is still to be parsed: all but `typed` numbers and `codes`."""
    text = cells if typed is None else cells.mask(typed.notna().to_numpy(), "")
    return [column.mask(column.isin(codes), "") if codes else column for _, column in text.items()]


def to_numbers(
    cells: pd.DataFrame,
    typed: pd.DataFrame | None,
    *,
    decimal: str,
    codes: Collection[str],
    levels: Collection[int],
    texts: Collection[int],
) -> tuple[pd.DataFrame, list[int | None]]:
    """Each column as floats or else as it was, and the number of its first row of text.

    A `typed` number is never parsed, and `codes` are further marks for no value. The columns at
    the places `texts` stay text. So do those at `levels`, if numbers would merge some of their
    cells, such as 1.1 and 1.10.
    """
    converted, first_text = [], []
    for place, column in enumerate(unread(cells, typed, codes)):
        is_text = ~column.str.fullmatch(_PLAIN[decimal])
        if is_text.any():
            written, column = column, _tidy(_with_plain_minus(column), decimal)
            is_text = column.isna() & ~written.str.fullmatch(MISSING)
        first_text.append(int(is_text.idxmax()) if is_text.any() else None)
        converted.append(cells.iloc[:, place])
        if not (is_text.any() or place in texts):  # Arrow's parser rounds correctly, and is quick
            column = column.str.replace(",", ".") if decimal == "," else column
            floats = column.astype("double[pyarrow]").astype(float)
            floats = floats if typed is None else floats.fillna(typed.iloc[:, place])
            if place not in levels or floats.nunique() == converted[-1][floats.notna()].nunique():
                converted[-1] = floats
    return pd.concat(converted, axis=1), first_text


def _with_plain_minus(column: pd.Series) -> pd.Series:
    return column.str.replace("−", "-").str.replace("–", "-")


def _tidy(column: pd.Series, decimal: str) -> pd.Series:
    """Plain numbers in place of grouped and spelt ones, and NaN in place of all else."""
    ungrouped = column.str.replace(f"[{_OTHER_MARK[decimal]}{_GROUPING}]", "", regex=True)
    column = column.mask(column.str.fullmatch(_GROUPED[decimal]), ungrouped)
    spelt = column.str.lower().map(_SPELT).astype("str")
    return column.where(column.str.fullmatch(_PLAIN[decimal]), spelt)


def decimal_mark(columns: list[pd.Series], row_word: str, usual: str | None) -> str | None:
    """The mark that most cells need, if any has one. 1,234 needs neither, and may be a thousand.

    Args:
        usual: The mark to take unless some cell needs the other.
    """
    may_group = any(map(_has_points_beside_hundreds, columns))
    if not (may_group or usual == "," or _any_has(columns, ",")):
        return "." if _any_has(columns, ".") else usual
    cells = _with_plain_minus(pd.concat(column[column.str.contains("[.,]")] for column in columns))
    reads = {mark: cells.str.fullmatch(f"{_PLAIN[mark]}|{_GROUPED[mark]}") for mark in ".,"}
    needing = {mark: cells[reads[mark] & ~reads[_OTHER_MARK[mark]]] for mark in ".,"}
    if usual and needing[_OTHER_MARK[usual]].empty:
        return usual
    decimal = "," if len(needing[","]) > len(needing["."]) else "."
    other = _OTHER_MARK[decimal]
    either = cells[reads["."] & reads[","]]
    doubtful = either[either.str.contains(other, regex=False)]
    if may_group and doubtful.empty and len(either) and needing[decimal].empty:
        cell = f'{row_word} {either.index[0]}: "{either.iloc[0]}"'
        raise Ambiguous(f"{cell}: is that a decimal point, or thousands?", "both marks")
    if len(doubtful) and not needing[decimal].str.contains(other, regex=False).any():
        cell = f'{row_word} {doubtful.index[0]}: "{doubtful.iloc[0]}"'
        if len(needing[decimal]) or len(doubtful) < len(either):
            has, rest = ("comma", "points") if other == "," else ("point", "commas")
            clash = f"{cell} has a {has}, in a file with decimal {rest}"
            raise Ambiguous(f"{clash}: does it group thousands?", "both marks")
        raise Ambiguous(f"{cell}: is that a decimal comma, or thousands?", "thousands")
    return decimal


def _any_has(columns: list[pd.Series], mark: str) -> bool:
    return any(column.str.contains(mark, regex=False).any() for column in columns)


def _has_points_beside_hundreds(column: pd.Series) -> bool:
    """As 1.132 stands beside 954."""
    has_hundreds = column[column.str.len() == 3].str.isdigit().any()
    return bool(has_hundreds and column.str.contains(".", regex=False).any())
