"""From one sheet of a workbook to cells, by calamine."""

import datetime
import posixpath
import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, load_workbook

from simulate.tables.cells import Sheet, require_within_limits
from simulate.tables.numbers import text_and_typed

_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_CELL = rb'<c [^>]*?\br="([A-Z]+)(\d+)"'
_ERROR = re.compile(_CELL + rb'[^>]* t="e"')
_FORMULA = _CELL + rb'(?![^>]* t="str")[^>]*><f[^<]*(?:</f>)?'
_WITH_NO_VALUE = re.compile(_FORMULA + rb"(?:<v ?/>|<v></v>)?</c>")
_WITH_NO_VALUE_BUT_0 = re.compile(_FORMULA + rb"(?:<v ?/>|<v>0?</v>)?</c>")


class SeveralSheets(ValueError):
    """A workbook has more than one sheet with anything on it, or not the one that was asked for."""


def is_workbook(path: Path) -> bool:
    """Many programs give text the suffix .xls."""
    with path.open("rb") as file:
        return path.suffix.lower() in _SUFFIXES and file.read(2) in (b"PK", b"\xd0\xcf")


def sheet_of_workbook(path: Path, name: str | None) -> Sheet:
    """Error cells and formulas with no stored value are missing values, as in a CSV."""
    with load_workbook(path) as book:
        titles = book.sheet_names
        if name not in titles:
            filled = [title for title in titles if name or len(titles) < 2 or _is_used(book, title)]
            if name or len(filled) > 1:
                raise SeveralSheets("its sheets are " + ", ".join(f'"{each}"' for each in filled))
        name = name or (filled or titles)[0]
        is_xml = path.suffix.lower() in _SUFFIXES[:2]
        errors, uncomputed = _blanks(path, name) if is_xml else ([], [])
        sheet = book.get_sheet_by_name(name)
        require_within_limits(sheet.height, sheet.width)
        try:
            rows = enumerate(sheet.to_python(skip_empty_area=False), 1)
        except OverflowError:
            raise ValueError(
                "a cell is formatted as a date or a duration, and is too large for one: "
                "format it as a number"
            ) from None
        found = {n: [*map(_plain, row)] for n, row in rows if row.count("") < len(row)}
    if not is_xml and all(row[-1] == "" for row in found.values()):  # so errors widened the sheet
        errors = [(number, len(row) - 1) for number, row in found.items()]
    for number, place in errors + uncomputed:
        row = found.setdefault(number, [])
        row += [""] * (place + 1 - len(row))
        row[place] = "#N/A"
    if not found:
        raise ValueError("it has no rows of numbers")
    text, typed = text_and_typed(pd.DataFrame(found.values(), [*found], dtype=object).sort_index())
    text = text[(text != "").any(axis=1)]
    hint = ""
    if uncomputed:
        hint = f"{len(uncomputed):,} formulas, from row {uncomputed[0][0]}, were never computed: "
        hint += "open the workbook in a spreadsheet and save it"
    widths = pd.Series(text.shape[1], text.index)
    empty_rows = sorted({*range(1, max(found))} - {*text.index})
    return Sheet(text, "row", widths, typed, hint=hint, empty_rows=empty_rows)


def _is_used(book: CalamineWorkbook, title: str) -> bool:
    try:
        return book.get_sheet_by_name(title).height > 0
    except CalamineError:  # as for one that is too large
        return True


def _plain(cell: Any) -> Any:
    if isinstance(cell, datetime.date):
        return pd.Timestamp(cell)
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _blanks(path: Path, name: str) -> list[list[tuple[int, int]]]:
    """The errors and the uncomputed formulas of an xlsx sheet, which calamine gives as empty."""
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        (sheet,) = (each.attrib for each in book.findall(".//{*}sheet") if each.get("name") == name)
        (link,) = (sheet[key] for key in sheet if key.endswith("}id"))
        (target,) = (each.attrib["Target"] for each in links if each.get("Id") == link)
        part = archive.getinfo(posixpath.join("/xl", target)[1:])
        require_within_limits(0, 0, part.file_size)
        xml = archive.read(part)

    def place(letters: bytes, number: bytes) -> tuple[int, int]:
        return int(number), sum((code - 64) * 26**n for n, code in enumerate(letters[::-1])) - 1

    last_value = max(xml.rfind(b"</v>"), xml.rfind(b"</is>"), 0)
    if last := re.match(_CELL, xml[xml.rfind(b"<c ", 0, last_value) : last_value]):
        row, column = place(*last.groups())
        require_within_limits(row, column + 1)  # calamine would make room for every cell up to it
    # XlsxWriter stores 0 for each formula, and asks whatever opens the workbook to compute them.
    asks = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.findall("{*}calcPr"))
    uncomputed = _WITH_NO_VALUE_BUT_0 if asks else _WITH_NO_VALUE
    return [[place(*found) for found in kind.findall(xml)] for kind in (_ERROR, uncomputed)]
