"""The rows of another table, as inputs to a network that was trained on [data]."""

import dataclasses
import logging
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simulate.common.abridged import abridged
from simulate.common.errors import SpecError
from simulate.tables import columns
from simulate.tables.checks import disorder
from simulate.tables.dataset import Dataset
from simulate.tables.dates import DayOrMonth, is_day_first
from simulate.tables.names import find, listed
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
        data = dataclasses.replace(data, table=data.table.with_every_row())
        if found := disorder(data):
            raise ValueError(f"{found.fault}. Put them in order, with a row for every step")
        rows = _inputs(trained, data).dropna()
    except (ValueError, OSError) as error:
        raise SpecError(f"the rows to predict: {error}") from None

    table, numbers = select(trained), data.table.frame.index
    if lacking := len(numbers) - len(rows):
        log.warning("%s rows lack a value or a lag, and have no prediction", f"{lacking:,}")
    inputs = (encoded(rows, table.levels) - table.origins[:-1]) / table.units[:-1]
    places = numbers.get_indexer(rows.index)
    return NewRows(len(numbers), places, rows.index.to_numpy(), inputs, data.table.row_word)


def _inputs(trained: Roles, data: Roles) -> pd.DataFrame:
    """Lags count the steps that they did in training, and dates in doubt are read as those were."""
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
    names = _as_trained(trained.table, names, needed)
    found = {name: find(name, names) for name in needed}
    if absent := [f'"{name}"' for name in needed if found[name] is None]:
        raise ValueError(f"there is no column {abridged(absent, 12)}. {listed(table)}")
    if repeated := [name for name in found.values() if names.count(str(name)) > 1]:
        raise ValueError(f'more than one column is named "{repeated[0]}"; rename them')

    if table.passed_over:
        log.warning(
            "these have no prediction, being titles, units or comments: %s",
            abridged(table.passed_over, 6),
        )
    places = [names.index(name) for name in filter(None, found.values())]
    frame = table.frame.iloc[:, places].set_axis(needed, axis=1)
    if trained.lags:  # other columns may hold dates, which show if the rows are out of step
        others = table.frame.set_axis(names, axis=1).drop(columns=[*found.values()])
        frame = frame.join(others.loc[:, ~others.columns.duplicated()])
    else:
        frame = frame.assign(**{trained.label: np.nan})
    first_text = [table.first_text[place] for place in places]
    table = dataclasses.replace(table, frame=frame, first_text=first_text, headings=None, aside=[])
    changes: dict[str, Any] = {"table": table, "categories": tuple(select(trained).levels)}
    if not trained.lags:
        changes |= {"time": None, "groups": None}
    return dataclasses.replace(trained, **changes)


def _read(trained: Roles, source: Any, needed: list[str]) -> Dataset:
    """With the header, the decimal mark and the columns of text that the network's table had."""
    table = trained.table

    def like(trained_names: Collection[str]) -> Callable[[list[str]], list[str]]:
        """What finds these columns among the new table's names."""

        def found(names: list[str]) -> list[str]:
            pairs = zip(names, _as_trained(table, names, needed), strict=False)
            return [name for name, own in pairs if find(own, [*trained_names])]

        return found

    options = Options(
        header=table.named or None,
        usual_decimal=table.decimal,
        codes=[each for each in trained.missing_values or () if isinstance(each, str)],
        is_name=lambda cell: table.named and bool(find(cell, needed)),
        used=like(needed),
        levels=like([trained.groups] if trained.groups else []),
        texts=like([name for name in needed if table.frame[name].dtype != float]),
    )
    if not isinstance(source, str | Path):
        return read_frame(pd.DataFrame(source), options)
    new = read_file(Path(source).expanduser(), options)
    if question := columns.doubt_of_header(new):
        raise ValueError(f"{question} Remove it, or add one of words")
    return new


def _as_trained(trained: Dataset, names: list[str], needed: list[str]) -> list[str]:
    """The new table's names; or, since a table with no header has none, the columns' positions."""
    return names if trained.named or {*needed} <= {*names} else [*map(str, range(len(names)))]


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
