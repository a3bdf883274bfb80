"""Which rows of a sheet are titles or comments, which is the header, and which are the table."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from simulate.tables.cells import SAMPLE_ROWS, Sheet
from simulate.tables.dataset import MISSING
from simulate.tables.numbers import is_missing, is_number_like

_SHOWN = 40  # characters of a title

Row = list[str]


class Body(NamedTuple):
    """The cells that are values, and what a `Dataset` says of them and of the other lines."""

    cells: pd.DataFrame
    names: Row
    named: bool
    passed_over: list[str]
    comments: list[int]
    empty_rows: list[int]


def find_body(sheet: Sheet, *, header: bool | None, is_name: Callable[[str], bool]) -> Body:
    """Pass over titles and units. A line that may be a damaged row of values is never passed."""
    cells = sheet.cells
    is_marked = cells[0].str.match("#") & ~cells[0].str.fullmatch(MISSING) & (sheet.typed is None)
    layout = _Layout(
        sheet, cells.loc[cells.index[~is_marked][:SAMPLE_ROWS]], cells[is_marked], is_name
    )
    comments = {n: row for n, row in _rows(cells[is_marked]).items() if not layout.fits(n, row)}
    cells = cells.drop([*comments]) if comments else cells

    top = _rows(cells.head(SAMPLE_ROWS))
    sure = next((n for n, row in top.items() if layout.is_surely_values(row)), layout.last)
    above = {number: row for number, row in top.items() if number < sure}
    remarks = {number: row for number, row in comments.items() if number < sure}
    at, names = (None, []) if header is False else layout.header(above, remarks)
    if at is None:
        first = next((n for n, row in above.items() if not layout.is_title(row)), sure)
    else:
        first = next((n for n, row in above.items() if n > at and not layout.is_units(row)), sure)
    if at is None and header:
        at, names, first = first, top[first], first + 1
    if (body := cells.loc[first:]).empty:
        raise ValueError("it has no rows of numbers")
    _require_even_rows(sheet, body, names)

    passed = sorted(({n: row for n, row in above.items() if n < first} | comments).items())
    phrases = [f'{sheet.row_word} {n} ("{_excerpt(row)}")' for n, row in passed if n != at]
    names = [*names, *[""] * (body.shape[1] - len(names))]
    kept = [place for place, name in enumerate(names) if name or (body[place] != "").any()]
    blank = "Unnamed: {}" if at is not None else "{}"  # as pandas would name them
    names = [" ".join(names[old].split()) or blank.format(new) for new, old in enumerate(kept)]
    empty_rows = [number for number in sheet.empty_rows if number > (at or body.index[0])]
    no_rows = [*comments, *sheet.continued]
    return Body(body[kept], names, at is not None, phrases, no_rows, empty_rows)


class _Layout:
    """What a row of values looks like, judged by the later of the first rows that have numbers."""

    def __init__(
        self,
        sheet: Sheet,
        plain: pd.DataFrame,
        marked: pd.DataFrame,
        is_name: Callable[[str], bool],
    ) -> None:
        later = _later(plain)
        if all_marked := later.empty:  # as #1, #2 are
            later = _later(marked)
        if later.empty:
            raise ValueError("it has no rows of numbers")
        self.sheet, self.is_name, self.last = sheet, is_name, later.index[-1]
        self.width = sheet.widths[later.index].mode().max()
        numbers = later.map(is_number_like).notna()
        is_numeric = numbers.any() & ((numbers | later.map(is_missing).notna()).mean() >= 1 / 2)
        self.numeric = [place for place in later if is_numeric[place] and place >= all_marked]
        self.used = later.columns[(later != "").mean() > 1 / 2].tolist() or [0]
        self.is_numbered = later[0].is_unique and later[0].str.fullmatch("[0-9]+").all()

    def fits(self, number: int, row: Row) -> bool:
        """Whether a line that starts with # is a row all the same."""
        return (
            self.sheet.widths[number] == self.width
            and not self._has_word(row)
            and 0 not in self.numeric
        )

    def header(self, rows: dict[int, Row], comments: dict[int, Row]) -> tuple[int | None, Row]:
        """Its number and a name for each column. A known name counts most, and then being last."""
        found = {number: names for number, row in rows.items() if (names := self._as_names(row))}
        for number, (first, *others) in {} if found else comments.items():  # as np.savetxt writes
            bare = first[1:].strip()
            is_prefix = first[1:2] == " " or (self.is_name(bare) and bare not in others)
            row = [bare if is_prefix and not self.is_name(first) else first, *others]
            if any(map(self.is_name, row)) and (
                names := self._as_names(row) or self._as_names(others)
            ):
                found[number] = names

        def merit(number: int) -> tuple[bool, bool, int]:
            return any(map(self.is_name, found[number])), self._has_word(found[number]), number

        return (at := max(found, key=merit), found[at]) if found else (None, [])

    def is_surely_values(self, row: Row) -> bool:
        if self._has_word(row) or not self._has_number(row) or self._counts(row):
            return False
        return self._is_full(row) or bool(is_number_like(row[self.used[0]]))

    def is_title(self, row: Row) -> bool:
        if not self._has_number(row):
            return not all(map(is_missing, row))
        return self._has_word(row) and not self._is_full(row)

    def is_units(self, row: Row) -> bool:
        """Whether it has words and no number, or only the dashes that say there is no unit."""
        return not "".join(row).strip("-–—") or (self._has_word(row) and not self._has_number(row))

    def _has_number(self, row: Row) -> bool:
        return any(is_number_like(row[place]) for place in self.numeric if place < len(row))

    def _has_word(self, row: Row) -> bool:
        cells = [row[place] for place in self.numeric if place < len(row)]
        return not all(is_number_like(cell) or is_missing(cell) for cell in cells)

    def _is_full(self, row: Row) -> bool:
        return sum(map(bool, row)) == len(self.used)

    def _counts(self, row: Row) -> bool:
        """Whether it is pandas' 0, 1, ... over an index. Spaces hide the index's empty name."""
        names = [cell for cell in row if cell and not re.fullmatch(r"Unnamed: \d+|index", cell)]
        return names == [*map(str, range(len(names)))] and 0 < len(names) < len(self.used)

    def _as_names(self, row: Row) -> Row:
        """A name for each column, if this row can be the header."""
        known = any(map(self.is_name, row)) or self._counts(row)
        if not known and (self._has_number(row) or not self._has_word(row)):
            return []
        names = row[: max((place + 1 for place, cell in enumerate(row) if cell), default=0)]
        last = self.used[-1]
        is_sure = known or self.sheet.quoted_row_names or 0 not in self.numeric
        if (
            len(names) == last
            and self.used[0] == 0
            and (is_sure or (self.is_numbered and last > 1))
        ):
            return ["", *names]  # over row names, as R writes them
        fits = last < len(names) <= self.width
        return names if fits and 2 * sum(map(bool, names)) >= len(self.used) - 1 else []


def _rows(cells: pd.DataFrame) -> dict[int, Row]:
    return dict(zip(cells.index.tolist(), cells.to_numpy().tolist(), strict=True))


def _later(cells: pd.DataFrame) -> pd.DataFrame:
    numbers = [
        n for n, row in _rows(cells.head(SAMPLE_ROWS)).items() if any(map(is_number_like, row))
    ]
    return cells.loc[numbers[len(numbers) // 2 :]]


def _excerpt(row: Row) -> str:
    text = " ".join(" ".join(row).removeprefix("#").split())
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."


def _require_even_rows(sheet: Sheet, body: pd.DataFrame, names: Row) -> None:
    """An empty cell is a missing value, but a row with too few cells may have lost any of them."""
    filled = (body != "").to_numpy()
    extents = filled.shape[1] - filled[:, ::-1].argmax(axis=1)
    word, first = sheet.row_word, body.index[0]
    width = len(names) or min(sheet.widths[first], extents.max())
    counts = np.where(extents > width, extents, np.minimum(sheet.widths[body.index], width))
    if counts[place := np.argmax(counts != width)] != width:
        model = "the header" if names else f"{word} {first}"
        found = f"{word} {body.index[place]} has {counts[place]} values, but {model} has {width}"
        raise ValueError(found)
