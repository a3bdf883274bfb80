"""From delimited text to cells. We find the separator, and pandas parses."""

import csv
import io
import re

import numpy as np
import pandas as pd

from simulate.spec.tables.cells import SAMPLE_ROWS, Ambiguous, Sheet, require_within_limits

_SPACES = " "
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #DIV/0!
_QUOTED = re.compile(r'"[^"]*"')
_LETTER = re.compile(r"[^\W\deE]")
_COMMA_DECIMAL = re.compile(r"[-+−–]?\d+,\d+([eE][-+]?\d+)?")
_TWO_NUMBERS = re.compile(
    r"(^|\t) *[-+.,\deE]*[\d.]( +(?!\d{3}\b(?!\.))[-+]?\.?\d[-+.,\deE]*)+ *(\t|$)"
)
_ROWS_TOGETHER = 100_000


def sheet_of_text(text: str, decimal: str | None) -> Sheet:
    """Commas, semicolons, bars, tabs or runs of spaces may separate the cells."""
    lines, comments = {}, {}
    for number, line in enumerate(text.replace("\xa0", " ").splitlines(), 1):
        if _COMMENT.match(line):
            comments[number] = line.strip().removeprefix("#")
        elif line.strip(" \t,;|"):
            lines[number] = line
    if not lines:
        raise ValueError("it has no rows of numbers")
    sample = [line for line, _ in zip(lines.values(), range(SAMPLE_ROWS), strict=False)]
    separator = _separator(sample, decimal)

    def split(line: str) -> list[str]:
        line = " ".join(line.split()) if separator == _SPACES else line
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]

    last = sample[-1].strip()
    return Sheet(
        cells=_parse(lines, separator),
        row_word="line",
        width_of=lambda number: len(split(lines[number])),
        comments={number: split(line) for number, line in comments.items()},
        quoted_row_names=last.startswith('"') and not last.endswith('"'),
    )


def _separator(sample: list[str], decimal: str | None) -> str:
    """Judged by the later lines that have digits, since titles and names can hold anything."""
    bare = [_QUOTED.sub("(0)", line) for line in sample]
    with_digits = [line for line in bare if re.search(r"\d", line)] or bare
    rows = with_digits[len(with_digits) // 2 :]

    def usual(pattern: str | re.Pattern[str]) -> bool:
        return 2 * sum(bool(re.search(pattern, row)) for row in rows) > len(rows)

    for mark in ";|":
        if usual(re.escape(mark)):
            return mark
    if usual(r"\S\s*\t|\t\s*\S.*\t") and not usual(r",\s*\t"):
        return _SPACES if usual(_TWO_NUMBERS) or _aligned_by_tabs(rows) else "\t"
    words = [word for row in rows for word in row.split() if "," in word]
    if not words:
        return _SPACES if usual(r"\S\s+\S") else ","
    if not all(map(_COMMA_DECIMAL.fullmatch, words)):
        return ","

    # Each comma stands between digits, so it may be a decimal mark.
    if usual(r"\S\s+\S"):
        return "," if usual(_LETTER) and "," in bare[0] else _SPACES
    names = [line for line in bare if _LETTER.search(line) or line.startswith("(0),")]
    if names and re.fullmatch(r"\S.*,\S.*", names[-1]):
        return ","
    if decimal:
        return _SPACES if decimal == "," else ","
    question = f'is "{words[0]}" one number with a decimal comma, or two?'
    raise Ambiguous(question, "separator")


def _aligned_by_tabs(rows: list[str]) -> bool:
    """Whether several tabs stand for one, and not for missing values."""
    if len({len(row.split()) for row in rows}) > 1:
        return False
    return len({row.count("\t") for row in rows}) > 1 or all("\t\t" in row.strip() for row in rows)


def _parse(lines: dict[int, str], separator: str) -> pd.DataFrame:
    spaced = separator == _SPACES
    widest = max(
        len(line.split()) if spaced else line.count(separator) + 1 for line in lines.values()
    )
    require_within_limits(len(lines), widest)
    content = io.BytesIO("\n".join(lines.values()).encode())
    try:
        with pd.read_csv(
            content,
            sep=r"\s+" if spaced else separator,
            names=range(widest),
            dtype="str",
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            chunksize=_ROWS_TOGETHER,
        ) as pieces:
            cells = pd.concat(pieces)
    except pd.errors.ParserError:
        unpaired = [number for number, line in lines.items() if line.count('"') % 2] or [*lines]
        raise ValueError(f"line {unpaired[0]} opens a quotation that is never closed") from None

    starts = np.arange(len(cells))
    if len(cells) < len(lines):  # a quoted cell may run over several lines
        breaks = sum(column.str.count("\n").to_numpy() for _, column in cells.items())
        starts += np.cumsum(breaks) - breaks
    cells.index = pd.Index(np.array([*lines])[starts])
    return cells.apply(lambda column: column.str.strip())
