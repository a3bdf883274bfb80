"""Centres from a table, as spreadsheets, pandas, R and people write it.

What a file leaves ambiguous is settled by the spec's `inputs` and `units`, or else refused.
"""

import csv
import re
from pathlib import Path
from typing import NamedTuple

_INDEX_NAMES = {"", "unnamed: 0", "index", "id", "unit", "#", "no", "no.", "row"}
_COMMA_DECIMAL = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #DIV/0!
_MISSING = re.compile(r"#\S+|n/?a", re.IGNORECASE)
_WORD = re.compile(r'"[^"]*"|\S+')


class Row(NamedTuple):
    line: int
    cells: list[str]
    trailing: int = 0  # empty cells that were cut from its end


def read_centres(path: Path, inputs: int | None, units: int | None) -> list[list[float]]:
    """A row of numbers for each unit. ValueError names the line and the cause."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8 text; save it as CSV UTF-8") from None
    lines = {
        number: line.replace("\N{MINUS SIGN}", "-")
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip(' \t,;|"\xa0') and not _COMMENT.match(line)
    }
    delimiter = _delimiter(list(lines.values()), inputs)
    header, rows = _split_header([_row(n, line, delimiter) for n, line in lines.items()])
    if header and len(header) > len(rows[0].cells):
        raise ValueError(f'the column "{header[-1]}" has no value on line {rows[0].line}')
    _require_order(header or [])
    if len(rows) > 1 and rows[0].cells == [str(n) for n in range(len(rows[1].cells) - 1)]:
        header, rows = ["", *rows[0].cells], rows[1:]  # spaces hide the index's empty name
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            first = f"line {rows[0].line} has {len(rows[0].cells)}"
            raise ValueError(f"line {row.line} has {len(row.cells)} values, but {first}")
    if header is None and _is_numbered_header(rows, units):
        header, rows = rows[0].cells, rows[1:]
    if _has_index(header, rows, inputs):
        rows = [Row(row.line, row.cells[1:]) for row in rows]
    _require_one_decimal_mark(rows)
    return [[_value(cell, row.line) for cell in row.cells] for row in rows]


def _delimiter(lines: list[str], inputs: int | None) -> str | None:
    """Judged by the lines that hold numbers alone. None stands for runs of spaces."""
    data = [line.strip() for line in lines if not re.search(r"[^\W\deE]", line)] or lines[-1:]
    text = "\n".join(data)
    for mark in ";|":
        if mark in text:
            return mark
    if "\t" in text and not re.search(r",\s", text):
        aligned = "\t\t" in text or re.search(r"\d +[-+.\d]", text)
        return None if aligned else "\t"
    if "," not in text:
        return None
    if not all(_COMMA_DECIMAL.fullmatch(token) for token in text.split()):
        return ","
    if any(len(line.split()) > 1 for line in data):
        return None
    # Each line is like "0,5": one decimal, or two whole numbers.
    if inputs is None:
        raise ValueError(
            f'is "{data[0]}" one number with a decimal comma, or two? Set student.inputs to 1 or 2'
        )
    return None if inputs == 1 else ","


def _row(number: int, line: str, delimiter: str | None) -> Row:
    if delimiter is None:
        return Row(number, [cell.strip('"') for cell in _WORD.findall(line)])
    (found,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    cells = [cell.strip() for cell in found]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return Row(number, cells, len(found) - len(cells))


def _number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return None


def _value(cell: str, line: int) -> float:
    value = _number(cell)
    if value is None or not abs(value) < float("inf"):
        raise ValueError(f'line {line}: "{cell}" is not a finite number')
    return value


def _split_header(rows: list[Row]) -> tuple[list[str] | None, list[Row]]:
    """Pass over titles and the header. A line that may be a damaged row of data is not passed."""
    width = len(rows[-1].cells) if rows else 0
    for position, row in enumerate(rows):
        numbers = [_number(cell) is not None or _MISSING.fullmatch(cell) for cell in row.cells]
        titled = not numbers[0] and len(numbers) != width
        numbered = row.cells == ["", *map(str, range(width - 1))] or row.cells[0] == "Unnamed: 0"
        if any(numbers) and not titled and not numbered:
            above = rows[position - 1].cells if position else []
            is_header = width - 1 <= len(above) <= width + row.trailing
            return above if above and is_header else None, rows[position:]
    raise ValueError("the file has no rows of numbers")


def _require_order(header: list[str]) -> None:
    numbers = [int(name[1]) for cell in header if (name := re.fullmatch(r"[xuXU]_?(\d+)", cell))]
    if numbers != sorted(numbers):
        raise ValueError(f"columns are read from left to right, but these are {', '.join(header)}")


def _is_numbered_header(rows: list[Row], units: int | None) -> bool:
    """pandas names columns 0, 1, ... unless told otherwise, and that may also be a centre."""
    first = rows[0].cells
    if first != [str(n) for n in range(len(first))] or len(rows) == 1:
        return False
    if units in (len(rows), len(rows) - 1):
        return units == len(rows) - 1
    if any(re.fullmatch(r"-?\d+", cell) for row in rows[1:] for cell in row.cells):
        return False  # whole numbers are this file's way of writing centres
    raise ValueError(
        f"is line {rows[0].line} ({', '.join(first)}) a header or a centre? "
        f"Set units to {len(rows) - 1} for a header, or to {len(rows)} for a centre"
    )


def _has_index(header: list[str] | None, rows: list[Row], inputs: int | None) -> bool:
    width, column = len(rows[0].cells), [row.cells[0] for row in rows]
    if width == 1:
        return False
    named = header is not None and len(header) == width and header[0].lower() in _INDEX_NAMES
    if named or (header and all(_number(cell) is None for cell in column)):
        return True
    counts = any(column == [str(n + first) for n in range(len(rows))] for first in (0, 1))
    if not counts or inputs in (width, width - 1):
        return counts and inputs == width - 1
    if len(rows) == 1:
        return False
    raise ValueError(
        f"the first column counts {column[0]}, {column[1]}, ...: is it an index or a coordinate? "
        f"Set student.inputs to {width - 1} for an index, or to {width} for a coordinate"
    )


def _require_one_decimal_mark(rows: list[Row]) -> None:
    cells = [(cell, row.line) for row in rows for cell in row.cells]
    if any("." in cell for cell, _ in cells):
        for cell, line in cells:
            if "," in cell:
                raise ValueError(
                    f'line {line}: "{cell}" has a comma, in a file with decimal points'
                )
