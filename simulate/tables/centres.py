"""Centres from a table with a row for each unit.

What the table leaves ambiguous is settled by the spec's `inputs` and `units`, or else refused.
"""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from simulate.tables import columns
from simulate.tables.dataset import Dataset
from simulate.tables.numbers import Ambiguous, is_missing, is_number_like
from simulate.tables.reading import Options, read_file, read_frame
from simulate.tables.workbooks import SeveralSheets
from theory.arrays import Array

_COORDINATE = re.compile(r"[xu]_?(\d+)", re.IGNORECASE)
_NOT_A_COORDINATE = re.compile(r"widths?|sigmas?|σ|weights?", re.IGNORECASE)

log = logging.getLogger(__name__)


def read_centres(
    source: Path | pd.DataFrame, *, inputs: int | None, units: int | None, names: Sequence[str] = ()
) -> Array:
    """The centres, of shape (k, p). ValueError names the line and the cause.

    Args:
        names: Those of the data's inputs. A table that has them all is read by name.
    """
    if isinstance(source, pd.DataFrame):
        table = read_frame(source, Options())
    else:
        table = _read_file(source, inputs, units, names)
    if names and table.named and all(table.names.count(name) == 1 for name in names):
        places = [table.names.index(name) for name in names]
    else:
        places = _coordinates(table, inputs)
    for place in places:
        column = table.frame.iloc[:, place]
        if problem := columns.not_numbers(table, place, column) or columns.gap(table, column):
            raise ValueError(f"{problem}: {table.hint}" if table.hint else problem)
    if left_out := [name for place, name in enumerate(table.names) if place not in places]:
        log.warning("the centres in %s leave out: %s", table.source, ", ".join(left_out))
    return table.frame.iloc[:, places].to_numpy()


def _read_file(path: Path, inputs: int | None, units: int | None, names: Sequence[str]) -> Dataset:
    options = Options(is_name=lambda cell: cell in names or bool(_COORDINATE.fullmatch(cell)))
    try:
        table = read_file(path, options)
    except SeveralSheets as sheets:
        raise ValueError(f"{sheets}; keep only one") from None
    except Ambiguous as question:
        if question.doubt == "both marks":
            raise
        if question.doubt == "separator" and inputs is None:
            raise ValueError(f"{question} Set student.inputs to 1 or 2") from None
        separates = question.doubt == "separator" and inputs != 1
        options = options._replace(decimal="." if separates else ",")
        table = read_file(path, options)
    is_header = _has_numbered_header(table, units)
    return read_file(path, options._replace(header=True)) if is_header else table


def _has_numbered_header(table: Dataset, units: int | None) -> bool:
    if not columns.starts_like_pandas_header(table):
        return False
    count, first, rest = len(table.frame), table.frame.iloc[0], table.frame.iloc[1:]
    if units in (count, count - 1):
        return units == count - 1
    numbers = rest.select_dtypes(float)
    on_a_lattice = (numbers % 1 == 0).any(axis=None) and first.isin(
        numbers.to_numpy().ravel()
    ).all()
    repeated = (rest == first).all(axis=1).any()
    if not repeated and (on_a_lattice or (len(first) == 1 and (numbers % 1 == 0).any(axis=None))):
        return False
    shown = ", ".join(map(str, range(len(first))))
    raise ValueError(
        f"is {table.row_word} {first.name} ({shown}) a header or a centre? "
        f"Set units to {count - 1} for a header, or to {count} for a centre"
    )


def _coordinates(table: Dataset, inputs: int | None) -> list[int]:
    """The places of all columns but those at the left that number or name the rows."""
    places = list(range(len(table.names)))
    while len(places) > 1 and _is_index(table, places[0], len(places), inputs):
        places.pop(0)
    names = [table.names[place] for place in places]
    others = [place for place in places if _NOT_A_COORDINATE.fullmatch(table.names[place])]
    if others and inputs != len(places):
        if inputs != len(places) - len(others):
            shown = " and ".join(f'"{table.names[place]}"' for place in others)
            raise ValueError(
                f"do the coordinates include {shown}? Set student.inputs to "
                f"{len(places) - len(others)} if not, or to {len(places)} if they do"
            )
        places = [place for place in places if place not in others]
    numbers = [int(found[1]) for name in names if (found := _COORDINATE.fullmatch(name))]
    if numbers != sorted(numbers):
        raise ValueError(f"columns are read from left to right, but these are {', '.join(names)}")
    return places


def _is_index(table: Dataset, place: int, width: int, inputs: int | None) -> bool:
    """Whether the first of `width` columns is no coordinate."""
    column = table.frame.iloc[:, place]
    if columns.has_index_name(table.names[place]):
        return column.dtype != float or bool((column % 1 == 0).all()) or inputs == width - 1
    if column.dtype != float:
        return table.named and not any(is_number_like(cell) or is_missing(cell) for cell in column)
    counts = any(column.tolist() == [*range(first, first + len(column))] for first in (0, 1))
    if not counts or inputs in (width, width - 1):
        return counts and inputs == width - 1
    if len(column) == 1 or place > 0 or _COORDINATE.fullmatch(table.names[place]):
        return False
    raise ValueError(
        f"the first column counts {column.iloc[0]:g}, {column.iloc[1]:g}, ...: is it an index or a "
        f"coordinate? Set student.inputs to {width - 1} for an index, "
        f"or to {width} for a coordinate"
    )
