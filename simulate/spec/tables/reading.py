"""A `Dataset` from delimited text, an xlsx workbook, a Parquet file or a DataFrame."""

import io
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from simulate.dataset import Dataset
from simulate.spec.tables.cells import MAX_ROWS, Sheet, require_within_limits
from simulate.spec.tables.delimited import sheet_of_text
from simulate.spec.tables.header import find_body
from simulate.spec.tables.numbers import to_numbers

MAX_BYTES = 2 * 10**9
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_WORKBOOKS, _PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")


class SeveralSheets(ValueError):
    """A workbook has more than one sheet with anything on it, or not the one that was asked for."""


def read_file(
    path: Path,
    *,
    is_name: Callable[[str], bool],
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Read a table, in the format of its suffix or else as text.

    Args:
        is_name: Whether a cell is a name that the caller expects a column to have.
        header: Whether it has one. By default a row of words above the values is one.
        decimal: "." or ",". By default the cells show which, or `Ambiguous` is raised.
        sheet: Of a workbook. By default it must have only one that is not empty.
    """
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"it has {size:,} bytes; the limit is {MAX_BYTES:,}")
    content, suffix = path.read_bytes(), path.suffix.lower()
    source = path.name.encode(errors="backslashreplace").decode()
    if suffix in _PARQUET:
        return _read_parquet(content, source, decimal)
    if suffix in _WORKBOOKS:
        cells = _sheet_of_workbook(content, sheet)
    elif (
        text := charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
    ) is not None:
        cells = sheet_of_text(str(text), decimal)
    else:
        raise ValueError("it is not text; save it as CSV, xlsx or Parquet")

    body = find_body(cells, header=header, is_name=is_name)
    _require_few_enough(body.cells)
    columns, first_text = to_numbers(body.cells, decimal, cells.row_word)
    return Dataset(
        frame=pd.concat(columns, axis=1),
        source=source,
        row_word=cells.row_word,
        named=body.named,
        passed_over=body.passed_over,
        first_text=first_text,
        comments=list(cells.comments),
    )


def read_frame(
    frame: pd.DataFrame, source: str = "a DataFrame", *, decimal: str | None = None
) -> Dataset:
    """A copy of a frame's columns. Its index is not one of them, and its rows count from 0.

    Args:
        decimal: The mark in any numbers that are held as text. The default is a point.
    """
    _require_few_enough(frame)
    if frame.empty:
        raise ValueError("it has no rows of numbers")
    columns: list[pd.Series] = []
    first_text: list[int | None] = []
    for name, column in frame.reset_index(drop=True).items():
        first = None
        if column.dtype.kind in "biuf":
            column = column.astype(float)
        else:
            cells = column.astype("str").fillna("").str.strip().to_frame()
            (column,), (first,) = to_numbers(cells, decimal or ".", "row")
        columns.append(column.rename(" ".join(str(name).split())))
        first_text.append(first)
    return Dataset(
        frame=pd.concat(columns, axis=1).copy(),
        source=source,
        row_word="row",
        named=True,
        passed_over=[],
        first_text=first_text,
    )


def _require_few_enough(frame: pd.DataFrame) -> None:
    require_within_limits(*frame.shape)
    if len(frame) > MAX_ROWS:
        raise ValueError(f"it has {len(frame):,} rows; the limit is {MAX_ROWS:,}")


def _read_parquet(content: bytes, source: str, decimal: str | None) -> Dataset:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        require_within_limits(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError):
        raise ValueError("it is not a Parquet file, or is damaged") from None
    return Dataset.decode(table) or read_frame(table.to_pandas(), source, decimal=decimal)


def _sheet_of_workbook(content: bytes, name: str | None) -> Sheet:
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl's, about styles
            sheets = pd.read_excel(
                io.BytesIO(content),
                None,
                header=None,
                dtype="str",
                na_filter=False,
                engine="openpyxl",
            )
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError):
        raise ValueError("it is not an xlsx workbook, or is damaged") from None
    filled = [title for title, cells in sheets.items() if not cells.empty]
    if not filled:
        raise ValueError("it has no rows of numbers")
    if name not in filled and (name or len(filled) > 1):
        raise SeveralSheets("its sheets are " + ", ".join(f'"{title}"' for title in filled))
    cells = sheets[name or filled[0]].fillna("").apply(lambda column: column.str.strip())
    return Sheet(cells.set_axis(cells.index + 1), "row", lambda _: cells.shape[1], comments={})
