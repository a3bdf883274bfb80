"""Which cells of a sheet are titles, which are the header, and which are the table itself."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from simulate.spec.tables.cells import SAMPLE_ROWS, Sheet, is_missing, is_number_like

_SHOWN = 40  # characters of a title


class Body(NamedTuple):
    """The rows of values, under their names, and a phrase for each line that is not among them."""

    cells: pd.DataFrame
    named: bool
    passed_over: list[str]


def find_body(sheet: Sheet, *, header: bool | None, is_name: Callable[[str], bool]) -> Body:
    """Pass over titles and units. A line that may be a damaged row of values is never passed.

    Args:
        header: Whether the table has one, or None to tell by its looking like words.
        is_name: Whether a cell is a name that the caller expects a column to have.
    """
    cells = sheet.cells[(sheet.cells != "").any(axis=1)]
    top = _Top(sheet, cells.head(SAMPLE_ROWS), is_name)
    at, names = (None, []) if header is False else top.header()
    first = top.first_values(after=at)
    if at is None and header:
        at, names, first = top.numbers[first], top.rows[first], first + 1
    passed = dict(zip(top.numbers[:first], top.rows, strict=False))
    passed_over = [
        f'{sheet.row_word} {number} ("{_excerpt(row)}")'
        for number, row in sorted((passed | sheet.comments).items())
        if number != at
    ]
    if first == len(cells):
        raise ValueError("it has no rows of numbers")
    body = cells.iloc[first:]
    _require_even_rows(sheet, body, names)

    names = [*names, *[""] * (body.shape[1] - len(names))]
    kept = [place for place, name in enumerate(names) if name or (body[place] != "").any()]
    blank = "Unnamed: {}" if at is not None else "{}"  # as pandas would name them
    columns = [" ".join(names[old].split()) or blank.format(new) for new, old in enumerate(kept)]
    return Body(body[kept].set_axis(columns, axis=1), at is not None, passed_over)


class _Top:
    """The first rows of a sheet, seen in the light of the later ones among them."""

    def __init__(self, sheet: Sheet, cells: pd.DataFrame, is_name: Callable[[str], bool]) -> None:
        self.sheet, self.is_name = sheet, is_name
        self.numbers: list[int] = cells.index.tolist()
        self.rows: list[list[str]] = cells.to_numpy().tolist()
        with_numbers = [row for row in self.rows if any(map(is_number_like, row))]
        if not with_numbers:
            raise ValueError("it has no rows of numbers")
        later = list(zip(*with_numbers[len(with_numbers) // 2 :], strict=True))
        self.numeric = [place for place, column in enumerate(later) if _mostly_numbers(column)]
        filled = [place for place, column in enumerate(later) if 2 * column.count("") < len(column)]
        self.used = filled or [0]
        self.sure = next(
            (index for index, row in enumerate(self.rows) if self._is_surely_values(row)),
            self.rows.index(with_numbers[-1]),
        )

    def header(self) -> tuple[int | None, list[str]]:
        """Its number and a name for each column: of the last that has a known name, or the last."""
        above = dict(zip(self.numbers[: self.sure], self.rows, strict=False))
        found = [(number, names) for number, row in above.items() if (names := self._as_names(row))]
        if not found:  # as np.savetxt writes one
            found = [
                (number, names)
                for number, row in self.sheet.comments.items()
                if number < self.numbers[self.sure] and any(map(self.is_name, row))
                if (names := self._as_names(row))
            ]
        known = [(number, names) for number, names in found if any(map(self.is_name, names))]
        return (known or found)[-1] if found else (None, [])

    def first_values(self, *, after: int | None) -> int:
        """The place of the first row that is neither a title nor a header's row of units."""
        for index, row in enumerate(self.rows[: self.sure]):
            if after is None:
                if not self._is_title(row):
                    return index
            elif self.numbers[index] > after and not self._is_units(row):
                return index
        return self.sure

    def _has_number(self, row: list[str]) -> bool:
        return any(is_number_like(row[place]) for place in self.numeric if place < len(row))

    def _has_word(self, row: list[str]) -> bool:
        cells = [row[place] for place in self.numeric if place < len(row)]
        return not all(is_number_like(cell) or is_missing(cell) for cell in cells)

    def _is_full(self, row: list[str]) -> bool:
        return sum(map(bool, row)) == len(self.used)

    def _is_surely_values(self, row: list[str]) -> bool:
        if self._has_word(row) or not self._has_number(row) or self._is_numbered(row):
            return False
        return self._is_full(row) or is_number_like(row[self.used[0]])

    def _is_title(self, row: list[str]) -> bool:
        if not self._has_number(row):
            return not all(map(is_missing, row))
        return self._has_word(row) and not self._is_full(row)

    def _is_units(self, row: list[str]) -> bool:
        """Whether it has words and no number, or only the dashes that say there is no unit."""
        dashes = not "".join(row).strip("-–—")
        return dashes or (self._has_word(row) and not self._has_number(row))

    def _is_numbered(self, row: list[str]) -> bool:
        """Whether it is pandas' 0, 1, ... over an index. Spaces hide the index's empty name."""
        names = [cell for cell in row if cell and not re.fullmatch(r"Unnamed: \d+|index", cell)]
        counts = names == [str(place) for place in range(len(names))]
        return counts and 0 < len(names) < len(self.used)

    def _as_names(self, row: list[str]) -> list[str]:
        """A name for each column, if this row can be the header."""
        known = any(map(self.is_name, row)) or self._is_numbered(row)
        if not known and (self._has_number(row) or not self._has_word(row)):
            return []
        names, last = row[: _extent(row)], self.used[-1]
        over_row_names = known or self.sheet.quoted_row_names or 0 not in self.numeric
        if len(names) == last and self.used[0] == 0 and over_row_names:  # which have no heading
            return ["", *names]
        fits = last < len(names) <= self.sheet.width_of(self.numbers[self.sure])
        return names if fits and 2 * sum(map(bool, names)) >= len(self.used) - 1 else []


def _mostly_numbers(column: tuple[str, ...]) -> bool:
    numbers = sum(map(is_number_like, column))
    return numbers > 0 and 2 * (numbers + sum(map(is_missing, column))) >= len(column)


def _extent(row: list[str]) -> int:
    """How many cells there are up to the last that is not empty."""
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def _excerpt(row: list[str]) -> str:
    text = " ".join(" ".join(row).split())
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."


def _require_even_rows(sheet: Sheet, body: pd.DataFrame, names: list[str]) -> None:
    """An empty cell is a missing value, but a row with too few cells may have lost any of them."""
    filled = (body != "").to_numpy()
    extents = filled.shape[1] - filled[:, ::-1].argmax(axis=1)
    word, first = sheet.row_word, int(body.index[0])
    width = len(names) or min(sheet.width_of(first), extents.max())
    model = "the header has" if names else f"{word} {first} has"
    for place in np.flatnonzero(extents != width):
        number = int(body.index[place])
        count = extents[place] if extents[place] > width else sheet.width_of(number)
        if extents[place] > width or count < width:
            raise ValueError(f"{word} {number} has {count} values, but {model} {width}")
