"""A sheet of cells, as delimited text and workbooks both become, and the limits on its size."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

MAX_ROWS, MAX_COLUMNS, MAX_CELLS, MAX_BYTES = 2_000_000, 16_384, 50_000_000, 2 * 10**9
SAMPLE_ROWS = 400  # from which a table's layout is judged


class Sheet(NamedTuple):
    """Cells of which none has been judged yet. Each row is under its number in the file.

    Attributes:
        cells: As text, stripped. Short rows end in "".
        row_word: "line" or "row".
        widths: How many cells were written on each row, empty ones included.
        typed: The cells that the file itself holds as numbers, and NaN for the others.
        quoted_row_names: Whether rows start with a quoted number, as R writes them.
        hint: As in a `Dataset`.
        empty_rows: The numbers of the rows that were written with only empty cells.
        continued: Those of the lines on which a quoted cell goes on.
    """

    cells: pd.DataFrame
    row_word: str
    widths: pd.Series
    typed: pd.DataFrame | None = None
    quoted_row_names: bool = False
    hint: str = ""
    empty_rows: Sequence[int] = ()
    continued: Sequence[int] = ()


def require_within_limits(rows: int, columns: int, size: int = 0) -> None:
    """Raise ValueError for a table that is too large. `size` is in bytes, once it is expanded."""
    if size > MAX_BYTES:
        raise ValueError(f"it holds over {MAX_BYTES:,} bytes, which is the limit")
    if rows > MAX_ROWS + SAMPLE_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"it reaches {rows:,} rows of up to {columns:,} cells. The limits are {MAX_ROWS:,} "
            f"rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells: take a random sample of the "
            "rows, or delete any stray cell far from the table"
        )
