"""A sheet of text cells, as delimited text and workbooks both become, and what a cell can be."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

import pandas as pd

MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 2_000_000, 16_384, 50_000_000
SAMPLE_ROWS = 400  # from which a table's layout is judged

MISSING = r"|NA|na|N/A|n/a|n\.a\.|NaN|nan|NAN|NULL|null|None|<NA>|\?|\.|-+|–|—|#[A-Z/0]+[!?]|#N/A"
_NUMBER_LIKE = re.compile(r"[\W_]*\d(?:[\W\d_]|[eE][-+−]?\d)*|[-+]?[Ii]nf(?:inity)?")


class Sheet(NamedTuple):
    """Text cells, stripped, of which none has been judged yet.

    Attributes:
        cells: A row for each line that has any, under its number. Short rows end in "".
        row_word: "line" or "row".
        width_of: From a row's number, how many cells were written on it, empty ones included.
        comments: The cells of each line that starts with #, by its number.
        quoted_row_names: Whether each row starts with a quoted cell, as R writes them.
    """

    cells: pd.DataFrame
    row_word: str
    width_of: Callable[[int], int]
    comments: dict[int, list[str]]
    quoted_row_names: bool = False


class Ambiguous(ValueError):
    """A comma can be read in two ways. Its message is a question, which a decimal mark answers.

    Attributes:
        doubt: Whether the comma may be a "separator", or else may group "thousands", perhaps in a
            table that has "both marks".
    """

    def __init__(self, question: str, doubt: Literal["separator", "thousands", "both marks"]):
        super().__init__(question)
        self.doubt = doubt


def is_missing(cell: str) -> bool:
    """Whether it is empty, or is one of the usual marks for no value."""
    return bool(re.fullmatch(MISSING, cell))


def is_number_like(cell: str) -> bool:
    """Whether it was meant as a value, even if it is not one that can be read, such as 12%."""
    return bool(_NUMBER_LIKE.fullmatch(cell))


def require_within_limits(rows: int, columns: int) -> None:
    """Raise ValueError for a table that is too large, before it is parsed."""
    if rows > MAX_ROWS + SAMPLE_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"it has {rows:,} rows of up to {columns:,} cells. The limits are {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells: take a random sample of the rows"
        )
