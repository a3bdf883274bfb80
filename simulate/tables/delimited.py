"""From delimited text to cells. We find the separator, and the csv module parses."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import statistics
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simulate.tables import cells
from simulate.tables.numbers import Ambiguous, is_number

_SPACES = " "
_TWO_NUMBERS = re.compile(r"[-+.,\deE]*[\d.]( +(?!\d{3}\b(?!\.))[-+]?\.?\d[-+.,\deE]*)+")
_COMMA_DECIMAL = re.compile(r"[-+−–]?\d+,\d+([eE][-+]?\d+)?")
_ROWS_TOGETHER, _BYTES_TOGETHER = 4096, 2**22
_LINES_IN_A_ROW = 4  # at most, with empty ones and those inside quotes

Rows = list[list[str]]


def sheet_of_text(path: Path, decimal: str | None) -> cells.Sheet:
    """Commas, semicolons, bars, tabs or runs of spaces may separate the cells."""
    content = _as_utf8(path)
    separator = _separator(content[:_BYTES_TOGETHER], decimal)
    quoted_row_names = bool(re.search(rb'\n"\d+"[^"]*\Z', content[-_BYTES_TOGETHER:]))
    empty_rows: list[int] = []
    continued: list[int] = []
    records = _records(content, separator, empty_rows, continued)
    del content  # so that it is freed with the last record
    pieces = []
    widths: dict[int, int] = {}
    while some := dict(itertools.islice(records, _ROWS_TOGETHER)):
        widths |= {number: len(record) for number, record in some.items()}
        columns = itertools.zip_longest(*some.values(), fillvalue="")
        stripped = [pc.utf8_trim_whitespace(pa.array(each, pa.large_string())) for each in columns]
        pieces.append(pa.table(stripped, [*map(str, range(len(stripped)))]))
    if not pieces:
        raise ValueError("it has no rows of numbers")
    text = pa.concat_tables(pieces, promote_options="default").to_pandas().fillna("")
    text = text.rename(columns=int).set_axis([*widths])
    return cells.Sheet(
        text,
        "line",
        pd.Series(widths),
        quoted_row_names=quoted_row_names,
        empty_rows=empty_rows,
        continued=continued,
    )


def _only_member(path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} files: unpack it, and name one")
    return archive.open(names[0])


def _as_utf8(path: Path) -> bytes:
    """The file is measured as it streams past, before any of it is kept."""
    openers: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    opener = (openers | {".zip": _only_member}).get(path.suffix.lower(), pa.input_stream)
    with opener(path) as stream:
        size = lines = 0
        while block := stream.read(_BYTES_TOGETHER):
            size, lines = size + len(block), lines + block.count(b"\n")
            cells.require_within_limits(lines // _LINES_IN_A_ROW, 1, size)
            if len(block) == _BYTES_TOGETHER and b"\n" not in block and b"\r" not in block:
                raise ValueError(
                    f"line {lines + 1} is over {len(block):,} bytes, which is the limit"
                )
    from bs4 import UnicodeDammit  # slow to import

    with opener(path) as stream:
        decoded = UnicodeDammit(stream.read(), user_encodings=["utf-8", "windows-1252"])
    content = (decoded.unicode_markup or "").encode()
    if (place := content.find(0)) >= 0:
        line = content.count(b"\n", 0, place) + 1
        raise ValueError(f"line {line} has a zero byte, so it is not text: save it as CSV or xlsx")
    if content and decoded.contains_replacement_characters:
        raise ValueError("its encoding is not UTF-8, UTF-16 or Windows-1252: save it as UTF-8")
    return content


def _parsed(content: bytes, separator: str) -> Iterator[tuple[range, list[str]]]:
    """Each record, after the numbers of its lines."""
    if separator == _SPACES and (b"\t" in content or b"\xa0" in content):  # outside quotes
        content = re.sub(rb'((?:"[^"]*")+)|\t|\xc2\xa0', rb"\1 ", content)
    csv.field_size_limit(cells.MAX_BYTES)
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", errors="ignore")
    reader, first = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    for record in reader:
        ends_in_spaces = separator == _SPACES and len(record) > 1 and not record[-1]
        yield range(first, reader.line_num + 1), record[:-1] if ends_in_spaces else record
        first = reader.line_num + 1


def _records(
    content: bytes, separator: str, empty_rows: list[int], continued: list[int]
) -> Iterator[tuple[int, list[str]]]:
    """Those that hold anything, under their first lines. The lists are filled as in a `Sheet`."""
    count = width = widest = 0
    for lines, record in _parsed(content, separator):
        if len(lines) > 1:
            _require_no_swallowed_rows(lines, record, separator, width)
            continued += lines[1:]
        if any(map(str.strip, record)):
            count, width, widest = count + 1, len(record), max(widest, len(record))
            cells.require_within_limits(count, widest)
            yield lines[0], record
        elif record and len(record) >= width:
            empty_rows.append(lines[0])


def _require_no_swallowed_rows(lines: range, record: list[str], separator: str, width: int) -> None:
    """An inch mark can open a quotation, which then swallows the rows up to the next one."""
    apart = [line.split(separator) for line in separator.join(record).split("\n")]
    if sum(len(row) in (width, len(record)) and _digits([row]) > 0 for row in apart) > 1:
        raise ValueError(
            f"line {lines[0]} opens a quotation that runs over rows, to line {lines[-1]}: "
            'is its " an inch mark? Remove it, or save the table as xlsx'
        )


def _separator(start: bytes, decimal: str | None) -> str:
    """The mark that puts most digits into whole numbers, unless it is spaces that part them."""
    tables = {mark: _sample(start, mark) for mark in ";|\t, "}
    mark = max(";|\t,", key=lambda mark: _digits(tables[mark][1]) * (_width(tables[mark][1]) > 1))
    (above, rows), (words_above, words) = tables[mark], tables[_SPACES]
    if _width(rows) < 2 or not _digits(rows):
        return _SPACES if _width(words) > 1 else ","
    is_aligned = mark == "\t" and len({*map(len, rows)}) > 1 == len({*map(len, words)})
    if mark in ";|" or (len(above) == _width(rows) and not is_aligned):
        return mark
    with_two_numbers = sum(any(map(_TWO_NUMBERS.fullmatch, row)) for row in rows)
    if is_aligned or (2 * with_two_numbers > len(rows) and _digits(words) > _digits(rows)):
        return _SPACES
    with_commas = [word for row in words for word in row if "," in word]
    if mark == "\t" or not all(map(_COMMA_DECIMAL.fullmatch, with_commas)):
        return mark
    if _width(words) > 1:
        return _SPACES if len(words_above) == _width(words) else ","
    if not decimal:
        question = f'is "{with_commas[0]}" one number with a decimal comma, or two?'
        raise Ambiguous(question, "separator")
    return _SPACES if decimal == "," else ","


def _sample(start: bytes, separator: str) -> tuple[list[str], Rows]:
    """What may be the header, and the later rows with digits, since titles can hold anything."""
    records = ([cell.strip() for cell in record] for _, record in _parsed(start, separator))
    every = list(itertools.islice(filter(any, records), cells.SAMPLE_ROWS))
    rows = [row for row in every if not row[0].startswith("#") and re.search(r"\d", "".join(row))]
    rows = (rows or every)[len(rows or every) // 2 :]
    names = [row for row in every if len(row) == _width(rows) and not _digits([row])]
    return (names[0] if names else []), rows


def _width(rows: Rows) -> int:
    return statistics.mode(map(len, rows)) if rows else 0


def _digits(rows: Rows) -> int:
    """Those of the cells that are numbers."""
    return sum(sum(map(str.isdigit, cell)) for row in rows for cell in row if is_number(cell))
