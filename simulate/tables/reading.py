"""A `Dataset` from delimited text, a workbook, Parquet or a DataFrame."""

import dataclasses
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from simulate.tables import parquet, workbooks
from simulate.tables.cells import MAX_ROWS, require_within_limits
from simulate.tables.dataset import Dataset, without_rows
from simulate.tables.delimited import sheet_of_text
from simulate.tables.header import find_body
from simulate.tables.numbers import decimal_mark, text_and_typed, to_numbers, unread

_DAMAGE = pa.ArrowException, CalamineError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError


class Options(NamedTuple):
    """What is known of a table before it is read. docs/spec.md has the keys of these names.

    Attributes:
        usual_decimal: Without `decimal`, the mark to take where the cells allow it.
        codes: Text that stands for a missing value, beyond the usual marks.
        is_name: Whether a cell is a name that a column is expected to have.
        used: From the names of all columns, those that are needed.
        levels: Likewise, those of groups and categories.
        texts: Likewise, those that are text even if all their cells could be numbers.
    """

    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    ignore_rows: Collection[int] = ()
    usual_decimal: str | None = None
    codes: Collection[str] = ()
    is_name: Callable[[str], bool] = lambda cell: False
    used: Callable[[list[str]], Collection[str]] = list
    levels: Callable[[list[str]], Collection[str]] = lambda names: ()
    texts: Callable[[list[str]], Collection[str]] = lambda names: ()


def read_file(path: Path, options: Options) -> Dataset:
    """Read a table, in the format of its suffix or else as text."""
    source, suffix = path.name.encode(errors="backslashreplace").decode(), path.suffix.lower()
    require_within_limits(0, 0, path.stat().st_size)
    try:
        if suffix in parquet.SUFFIXES or path.is_dir():
            table, names = parquet.table_of_parquet(path, options.used)
            if copy := Dataset.decode(table):
                return copy.without_rows(options.ignore_rows)
            read = read_frame(table.to_pandas(), options, source)
            return dataclasses.replace(read, headings=[" ".join(name.split()) for name in names])
        if workbooks.is_workbook(path):
            sheet = workbooks.sheet_of_workbook(path, options.sheet)
        else:
            sheet = sheet_of_text(path, options.decimal or options.usual_decimal)
    except _DAMAGE as error:
        raise ValueError(f"it cannot be read as a {suffix or 'Parquet'} file ({error})") from None

    cells, skipped = without_rows(sheet.cells, options.ignore_rows, sheet.row_word)
    body = find_body(sheet._replace(cells=cells), header=options.header, is_name=options.is_name)
    _require_few_enough(body.cells)
    typed = None if sheet.typed is None else sheet.typed.loc[body.cells.index, body.cells.columns]
    levels, texts = options.levels(body.names), options.texts(body.names)
    decimal = options.decimal
    if not decimal:
        numeric = {*options.used(body.names)} - {*levels, *texts}
        columns = zip(body.names, unread(body.cells, typed, options.codes), strict=True)
        judged = [column for name, column in columns if name in numeric]
        decimal = decimal_mark(judged, sheet.row_word, options.usual_decimal)
    frame, first_text = to_numbers(
        body.cells,
        typed,
        decimal=decimal or ".",
        codes=options.codes,
        levels=[*map(body.names.index, levels)],
        texts=[*map(body.names.index, texts)],
    )
    return Dataset(
        frame=frame.set_axis(body.names, axis=1),
        source=source,
        row_word=sheet.row_word,
        named=body.named,
        passed_over=body.passed_over + skipped,
        first_text=first_text,
        comments=body.comments,
        empty_rows=body.empty_rows,
        decimal=decimal,
        hint=sheet.hint,
    )


def read_frame(frame: pd.DataFrame, options: Options, source: str = "a DataFrame") -> Dataset:
    """A copy of a frame's columns, and after them any index that has a name or holds dates."""
    _require_few_enough(frame)
    index = frame.index.to_frame(index=False)
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and frame.index.name is None:
        index.columns = ["index"]
    index = index[[name for name in index if isinstance(name, str) and name not in frame.columns]]
    whole = pd.concat([frame.reset_index(drop=True), index], axis=1)
    whole, skipped = without_rows(whole, options.ignore_rows, "row")
    if whole.empty or frame.empty:
        raise ValueError("it has no rows of numbers")
    names = [" ".join(str(name).split()) for name in whole.columns]
    levels, texts = options.levels(names), options.texts(names)
    columns, first_text = [], []
    for name, column in whole.set_axis(names, axis=1).items():
        first = None
        if column.dtype.kind in ("f" if name in texts else "bf" if name in levels else "biuf"):
            column = column.astype(float)
        else:
            read, (first,) = to_numbers(
                *text_and_typed(column.astype(object).to_frame()),
                decimal=options.decimal or options.usual_decimal or ".",
                codes=options.codes,
                levels=[0] if name in levels else [],
                texts=[0] if name in texts else [],
            )
            column = read.iloc[:, 0]
        columns.append(column)
        first_text.append(first)
    return Dataset(
        frame=pd.concat(columns, axis=1).copy(),
        source=source,
        row_word="row",
        named=True,
        passed_over=skipped,
        first_text=first_text,
        decimal=options.decimal,
        headings=names[: frame.shape[1]],
        aside=names[frame.shape[1] :],
    )


def _require_few_enough(frame: pd.DataFrame) -> None:
    require_within_limits(*frame.shape)
    if len(frame) > MAX_ROWS:
        raise ValueError(f"it has {len(frame):,} rows; the limit is {MAX_ROWS:,}")
