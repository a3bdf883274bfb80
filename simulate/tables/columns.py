"""What can be said of a dataset's columns, whether they hold examples or centres."""

import re
from collections.abc import Collection

import pandas as pd

from simulate.common.abridged import abridged
from simulate.common.limits import LARGEST
from simulate.tables.dataset import Dataset

_INDEX_NAME = re.compile(r"unnamed: \d+(\.\d+)?|index|level_0|id|unit|#|no\.?|row", re.IGNORECASE)


def has_index_name(name: str) -> bool:
    """Whether programs and people give this name to a column that only numbers the rows."""
    return bool(_INDEX_NAME.fullmatch(name))


def could_number_rows(column: pd.Series) -> bool:
    """Whether it holds whole numbers from 0 up, all different."""
    whole = column.dtype == float and ((column >= 0) & (column % 1 == 0)).all()
    return bool(whole and column.is_unique)


def starts_like_pandas_header(table: Dataset) -> bool:
    """Whether its first row of values is 0, 1, ..., which is also how pandas names columns."""
    first = table.frame.iloc[0].tolist()
    return not table.named and len(table.frame) > 1 and first == [*range(len(first))]


def doubt_of_header(table: Dataset, asked_for: Collection[str] = ()) -> str:
    """A question, if its first row of values counts the columns or has a name that is asked for."""
    first = table.frame.iloc[0].tolist()
    if table.named or len(table.frame) == 1 or not all(isinstance(cell, float) for cell in first):
        return ""
    counts = starts_like_pandas_header(table) or (
        first[1:] and first == [*range(1, len(first) + 1)]
    )
    cells = [f"{cell:g}" for cell in first]
    are_names = all(map(str.isdigit, cells)) and len({*cells}) == len(cells)
    if counts or (are_names and {*cells} & {*asked_for}):
        return f"is {table.row_word} {table.frame.index[0]} ({abridged(cells, 4)}) a header?"
    return ""


def not_numbers(table: Dataset, place: int, column: pd.Series) -> str:
    """The first row at which this column has text or a value that is too large; or nothing."""
    number, limit = table.first_text[place], ""
    if column.dtype == float and (large := column.abs() > LARGEST).any():
        number, limit = large.idxmax(), f" up to {LARGEST:g}"
    if number is None:
        return ""
    cell = f'{table.row_word} {number}: "{table.frame.iloc[:, place].get(number)}"'
    return f'{cell} is not a finite number{limit}, in the column "{column.name}"'


def gap(table: Dataset, column: pd.Series) -> str:
    """The first row at which this column has no value; or nothing."""
    count = int(column.isna().sum())
    more = f", or on {count - 1:,} more" if count > 1 else ""
    where = f"{table.row_word} {column.isna().idxmax()}"
    return f'the column "{column.name}" has no value on {where}{more}' if count else ""
