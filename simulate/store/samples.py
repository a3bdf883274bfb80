"""The samples table: a row for each set, ensemble, method, P and T."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from simulate.ensembles import ENSEMBLES
from simulate.experiment import Experiment
from simulate.methods import METHODS
from simulate.methods.method import SHARED_COLUMNS, Rows
from simulate.status import STATUSES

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


class SamplesBuilder:
    """The rows of a block of sets, as they are filled in."""

    def __init__(self, experiment: Experiment, sets: range) -> None:
        self._sets, self._scenario = sets, experiment.scenario.fingerprint
        self._keys = {key: index for index, key in enumerate(row_keys(experiment))}
        shape = len(sets), len(self._keys)
        self._status = np.zeros(shape, dtype=int)
        self._columns = {name: np.full(shape, np.nan) for name in measured_columns()}

    def add(self, key: RowKey, sets: range, rows: Rows) -> None:
        """Take one method's rows for some of the block's sets."""
        first = sets.start - self._sets.start
        place = slice(first, first + len(sets)), self._keys[key]
        self._status[place] = rows.status
        for name, values in rows.columns.items():
            self._columns[name][place] = values

    def table(self) -> pa.Table:
        """The rows, set by set."""
        which_key = np.tile(np.arange(len(self._keys)), len(self._sets))
        arrays = [
            *(pa.array(labels).take(which_key) for labels in zip(*self._keys, strict=True)),
            np.repeat(self._sets, len(self._keys)),
            pa.array(STATUSES).take(self._status.ravel()),
            *(column.ravel() for column in self._columns.values()),
            pa.repeat(self._scenario, len(which_key)),
        ]
        return pa.table(arrays, schema=samples_schema())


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


def concatenate(tables: dict[range, pa.Table]) -> pa.Table:
    """The rows of these blocks, in the order of their sets."""
    ordered = [tables[sets] for sets in sorted(tables, key=lambda sets: sets.start)]
    return pa.concat_tables([samples_schema().empty_table(), *ordered], promote_options="default")
