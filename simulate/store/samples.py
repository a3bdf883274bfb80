"""The samples table: a row for each set, ensemble, method, P and T."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from simulate.common.status import STATUSES
from simulate.ensembles import ENSEMBLES
from simulate.experiment import Experiment
from simulate.methods import METHODS
from simulate.methods.method import SHARED_COLUMNS
from simulate.study import Member
from theory.networks import Array

KEY_FIELDS = [
    pa.field("ensemble", pa.string()),
    pa.field("method", pa.string()),
    pa.field("P", pa.int64()),
    pa.field("T", pa.float64()),
]


class RowKey(NamedTuple):
    """What a row of the summary is about. Each set has one row of samples for it."""

    ensemble: str
    method: str
    examples: int
    temperature: float


def row_keys(experiment: Experiment) -> list[RowKey]:
    """The keys of each set's rows, in their order."""
    return [
        RowKey(ensemble, method, *point)
        for ensemble in experiment.sweep.ensembles
        for method in experiment.sweep.methods
        for point in ENSEMBLES[ensemble].grid(experiment)
        if METHODS[method].applies(ENSEMBLES[ensemble], point)
    ]


def measured_columns() -> list[str]:
    """The columns that some method writes."""
    own = [column for method in METHODS.values() for column in method.columns]
    return list(dict.fromkeys([*SHARED_COLUMNS, *own]))


def samples_schema() -> pa.Schema:
    """Today's columns. A stored part may have fewer, or more."""
    measured = [(name, pa.float64()) for name in measured_columns()]
    return pa.schema(
        [
            *KEY_FIELDS,
            ("set", pa.int64()),
            ("status", pa.string()),
            *measured,
            ("scenario", pa.string()),
        ]
    )


class _Filled(Protocol):
    status: Array
    columns: dict[str, Array]


class TableBuilder:
    """The rows of a block of sets, as they are filled in.

    Args:
        times: If there are any, each key has a row for each of them.
    """

    def __init__(
        self,
        experiment: Experiment,
        sets: range,
        keys: list[RowKey],
        schema: pa.Schema,
        *,
        times: tuple[float, ...] = (),
    ) -> None:
        self._sets, self._scenario, self._schema = sets, experiment.scenario.fingerprint, schema
        self._keys = {key: index for index, key in enumerate(keys)}
        self._labels = [(*key, time) for key in keys for time in times] if times else keys
        shape = (len(sets), len(keys), len(times)) if times else (len(sets), len(keys))
        self._status = np.zeros(shape, dtype=int)
        measured = schema.names[schema.names.index("status") + 1 : -1]
        self._columns = {name: np.full(shape, np.nan) for name in measured}

    def add(self, key: RowKey, sets: range, rows: _Filled) -> None:
        """Take one method's rows for some of the block's sets."""
        first = sets.start - self._sets.start
        place = slice(first, first + len(sets)), self._keys[key]
        self._status[place] = rows.status
        for name, values in rows.columns.items():
            self._columns[name][place] = values

    def table(self) -> pa.Table:
        """The rows, set by set."""
        if not self._labels:
            return self._schema.empty_table()
        which_key = np.tile(np.arange(len(self._labels)), len(self._sets))
        arrays = [
            *(pa.array(labels).take(which_key) for labels in zip(*self._labels, strict=True)),
            np.repeat(self._sets, len(self._labels)),
            pa.array(STATUSES).take(self._status.ravel()),
            *(column.ravel() for column in self._columns.values()),
            pa.repeat(self._scenario, len(which_key)),
        ]
        return pa.table(arrays, schema=self._schema)


def samples_builder(experiment: Experiment, sets: range) -> TableBuilder:
    """Room for the samples of a block of sets."""
    return TableBuilder(experiment, sets, row_keys(experiment), samples_schema())


class SamplesReader:
    """Brings stored rows to the columns and the order that this experiment has today."""

    def __init__(self, experiment: Experiment) -> None:
        self._keys, self._schema = row_keys(experiment), samples_schema()
        self._defaults = {"scenario": experiment.scenario.fingerprint}

    def conform(self, table: pa.Table, sets: range) -> pa.Table:
        """Missing columns are added, empty, and unknown ones are kept, last.

        ValueError says that these are not the rows of those sets.
        """
        names, count = table.column_names, len(self._keys)
        if missing := {*(field.name for field in KEY_FIELDS), "set", "status"} - {*names}:
            raise ValueError(f"it has no column {min(missing)}")
        first_set = (table[field.name][:count].to_pylist() for field in KEY_FIELDS)
        stored = {key: index for index, key in enumerate(zip(*first_set, strict=True))}
        if stored.keys() != {*self._keys} or not np.array_equal(
            table["set"], np.repeat(sets, count)
        ):
            raise ValueError("its rows are not those of its name")
        if list(stored) != self._keys:
            order = [stored[key] for key in self._keys]
            table = table.take(np.add.outer(count * np.arange(len(sets)), order).ravel())

        for field in self._schema:
            if field.name not in names:
                default = pa.scalar(self._defaults.get(field.name), field.type)
                table = table.append_column(field, pa.repeat(default, len(table)))
        return table.select(list(dict.fromkeys([*self._schema.names, *names])))


def labelled(table: pa.Table, labels: Mapping[str, Any]) -> pa.Table:
    """The rows after a column for each of a study's `Member.labels`, in place of any they had."""
    table = table.drop_columns([name for name in table.column_names if is_label(name)])
    for place, (name, value) in enumerate(labels.items()):
        table = table.add_column(place, name, pa.repeat(value, len(table)))
    return table


def is_label(column: str) -> bool:
    """Whether a column says which experiment a row is of: by a key, a draw or a run folder."""
    return "." in column or column in ("run", "seed", "draw")


def concatenate(
    experiments: Iterable[tuple[Member, dict[range, pa.Table]]], schema: pa.Schema
) -> pd.DataFrame:
    """The rows of each experiment's blocks, in the order of their sets, and with its labels."""
    tables = []
    for member, blocks in experiments:
        ordered = [blocks[sets] for sets in sorted(blocks, key=lambda sets: sets.start)]
        own = pa.concat_tables([schema.empty_table(), *ordered], promote_options="default")
        tables.append(labelled(own, member.labels))
    return pa.concat_tables(tables, promote_options="default").to_pandas()
