"""The rows of another table, as inputs to a network that was trained on [data]."""

import dataclasses
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simulate.common.abridged import abridged
from simulate.common.errors import SpecError
from simulate.tables import columns
from simulate.tables.dataset import Dataset
from simulate.tables.dates import DayOrMonth, is_day_first
from simulate.tables.names import find, folded, listed
from simulate.tables.reading import Options, read_file, read_frame
from simulate.tables.roles import Roles
from simulate.tables.selection import column_of, encoded, select, unscaled
from theory.arrays import Array

log = logging.getLogger(__name__)


class NewRows(NamedTuple):
    """Of a table's `size` rows, those that have every input: their places, numbers and inputs."""

    size: int
    places: Array
    lines: Array
    inputs: Array
    row_word: str


def new_rows(trained: Roles, source: Any) -> NewRows:
    """From a DataFrame or a path, encoded and standardised as the training rows were."""
    try:
        data = _matched(trained, source)
        _require_known_values(data, select(trained).levels)
        rows = _inputs(trained, data).dropna()
    except (ValueError, OSError) as error:
        raise SpecError(f"the rows to predict: {error}") from None

    table, numbers = select(trained), data.table.frame.index
    rows = rows[rows.index.isin(numbers)]
    if lacking := len(numbers) - len(rows):
        log.warning("%s rows lack a value or a lag, and have no prediction", f"{lacking:,}")
    inputs = (encoded(rows, table.levels) - table.origins[:-1]) / table.units[:-1]
    places = numbers.get_indexer(rows.index)
    return NewRows(len(numbers), places, rows.index.to_numpy(), inputs, data.table.row_word)


def _inputs(trained: Roles, data: Roles) -> pd.DataFrame:
    """Lags count the steps that they did in training, and dates in doubt are read as those were."""
    if data.lags and not (data.time or data.groups):
        data = dataclasses.replace(data, table=data.table.with_gaps())
    try:
        return unscaled(data, select(trained).clock).columns.iloc[:, :-1]
    except DayOrMonth:
        dates = column_of(trained, str(trained.time)).dropna().astype("str")
        if not dates.str.match(r"\d\d?[./-]").any():
            raise
        return _inputs(trained, dataclasses.replace(data, day_first=is_day_first(dates, None, "")))


def _matched(trained: Roles, source: Any) -> Roles:
    """The same keys on the new table. Only lags need its label, its time and its groups."""
    of_series = (trained.label, trained.time, trained.groups) if trained.lags else ()
    needed = list(dict.fromkeys(filter(None, [*trained.inputs, *of_series])))
    table = _read(trained, source, needed)
    names = list(table.frame.columns)
    if not trained.table.named and len(names) != len(trained.table.names):
        raise ValueError(
            f"the network's table had no header, so it needs all {len(trained.table.names)} "
            f"columns in place, and has {len(names)}. The label's cells may be empty"
        )
    if not trained.table.named and table.named and not all(name in names for name in needed):
        names = [*map(str, range(len(names)))]  # as its columns have no names, by position
    found = {name: find(name, names) for name in needed}
    if absent := [f'"{name}"' for name in needed if found[name] is None]:
        present = listed(table) if table.named else "It needs a header with their names"
        raise ValueError(f"there is no column {abridged(absent, 12)}. {present}")

    if table.passed_over:
        log.warning(
            "these have no prediction, being titles, units or comments: %s",
            abridged(table.passed_over, 6),
        )
    places = [names.index(name) for name in filter(None, found.values())]
    frame = table.frame.iloc[:, places].set_axis(needed, axis=1)
    table = Dataset(
        frame=frame if trained.lags else frame.assign(**{trained.label: np.nan}),
        source=table.source,
        row_word=table.row_word,
        named=True,
        passed_over=[],
        first_text=[table.first_text[place] for place in places],
        comments=table.comments,
    )
    changes: dict[str, Any] = {"table": table, "categories": tuple(select(trained).levels)}
    if not trained.lags:
        changes |= {"time": None, "groups": None}
    return dataclasses.replace(trained, **changes)


def _read(trained: Roles, source: Any, needed: list[str]) -> Dataset:
    known = {*map(folded, needed)}
    levels = {*map(folded, [*select(trained).levels, trained.groups or ""])}
    options = Options(
        decimal=trained.table.keys.get("decimal"),
        codes=[each for each in trained.missing_values or () if isinstance(each, str)],
        is_name=lambda cell: folded(cell) in known and trained.table.named,
        levels=lambda names: [name for name in names if folded(name) in levels],
    )
    if isinstance(source, str | Path):
        table = read_file(Path(source).expanduser(), options)
        if not trained.table.named and columns.starts_like_pandas_header(table):
            first = f"{table.row_word} {table.frame.index[0]}"
            raise ValueError(f"is {first} (0, 1, ...) a header? Remove it, or add one of words")
        return table
    return read_frame(pd.DataFrame(source), options)


def _require_known_values(data: Roles, levels: dict[str, list[str]]) -> None:
    table = data.table
    for name in (*data.inputs, data.label) if data.lags else data.inputs:
        column = column_of(data, name)
        if name not in levels:
            if problem := columns.not_numbers(table, table.frame.columns.get_loc(name), column):
                raise ValueError(problem)
        elif (unseen := column.notna() & ~column.isin(levels[name])).any():
            seen = abridged([f'"{level}"' for level in levels[name]], 12)
            cell = f'{table.row_word} {unseen.idxmax()}: "{column[unseen.idxmax()]}"'
            raise ValueError(
                f'{cell} is no level of "{name}" that was trained on, which are {seen}'
            )
        if data.missing == "refuse" and name != data.label and (gap := columns.gap(table, column)):
            raise ValueError(gap)
