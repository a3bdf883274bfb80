"""The tables that methods fill: a row for each set, ensemble, method, P and T, and perhaps time."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from simulate.common.status import STATUSES
from simulate.methods import METHODS
from simulate.methods.dynamics import PATH_METHODS
from simulate.methods.method import SHARED_COLUMNS, Columns, Method, Rows
from simulate.spec.experiment import Spec
from simulate.spec.study import Member, is_label
from simulate.spec.sweep import Point
from simulate.tasks.ensembles import ENSEMBLES

KEY_FIELDS = [
    pa.field("ensemble", pa.string()),
    pa.field("method", pa.string()),
    pa.field("P", pa.int64()),
    pa.field("T", pa.float64()),
]


class RowKey(NamedTuple):
    """What one call of a method is about."""

    ensemble: str
    method: str
    examples: int
    temperature: float

    @property
    def point(self) -> Point:
        return Point(self.examples, self.temperature)


@dataclass(frozen=True, eq=False)
class ResultTable:
    """The layout of the samples, or of the paths.

    Attributes:
        name: That of its folder in a run.
        methods: Those that can fill it, by name.
        in_time: Whether `time` is one more key of its rows.
    """

    name: str
    methods: dict[str, Method]
    in_time: bool

    @property
    def keys(self) -> list[str]:
        """The columns that say which point a row is of."""
        return [field.name for field in KEY_FIELDS] + (["time"] if self.in_time else [])

    @property
    def columns(self) -> Columns:
        """What any of its methods writes, as in `Method.columns`."""
        every = [dict.fromkeys(SHARED_COLUMNS), *(each.columns for each in self.methods.values())]
        return {name: shown for columns in every for name, shown in columns.items()}

    def methods_of(self, experiment: Spec) -> list[Method]:
        """Those that have rows in it for this experiment."""
        settings = experiment.dynamics if self.in_time else experiment.sweep
        asked_for = [self.methods[name] for name in settings.methods] if settings else []
        ensembles = [ENSEMBLES[name] for name in experiment.sweep.ensembles]
        points = [(each, point) for each in ensembles for point in experiment.grid_of(each)]
        return [method for method in asked_for if any(method.applies(*at) for at in points)]

    def schema(self, experiments: Iterable[Spec]) -> pa.Schema:
        """The columns that apply to any of these. A stored part may have fewer, or more."""
        filled = set(SHARED_COLUMNS) - {"excess"}
        for experiment in experiments:
            filled.update(*(each.columns_for(experiment) for each in self.methods_of(experiment)))
        time = [("time", pa.float64())] if self.in_time else []
        measured = [(name, pa.float64()) for name in self.columns if name in filled]
        row = [("set", pa.int64()), ("status", pa.string()), *measured, ("scenario", pa.string())]
        return pa.schema([*KEY_FIELDS, *time, *row])

    def times(self, experiment: Spec) -> tuple[float, ...]:
        """As in `Request.times`."""
        return experiment.dynamics.times if self.in_time and experiment.dynamics else ()

    def row_keys(self, experiment: Spec) -> list[RowKey]:
        """What each set has rows for, in their order."""
        methods = self.methods_of(experiment)
        return [
            RowKey(ensemble, method.name, *point)
            for ensemble in experiment.sweep.ensembles
            for method in methods
            for point in experiment.grid_of(ENSEMBLES[ensemble])
            if method.applies(ENSEMBLES[ensemble], point)
        ]

    def points(self, experiment: Spec) -> list[tuple[Any, ...]]:
        """The `keys` of each set's rows, in their order."""
        if not self.in_time:
            return list(self.row_keys(experiment))
        pairs = itertools.product(self.row_keys(experiment), self.times(experiment))
        return [(*key, time) for key, time in pairs]

    def conform(self, experiment: Spec, table: pa.Table, sets: range) -> pa.Table:
        """A stored part with its rows in today's order, and the name of its scenario.

        Raises:
            ValueError: These are not the rows of those sets.
        """
        names = table.column_names
        points = self.points(experiment)
        if missing := {*self.keys, "set", "status"} - {*names}:
            raise ValueError(f"it has no column {min(missing)}")
        first_set = zip(*(table[key][: len(points)].to_pylist() for key in self.keys), strict=True)
        stored = {point: index for index, point in enumerate(first_set)}
        expected_sets = np.repeat(sets, len(points))
        if stored.keys() != {*points} or not np.array_equal(table["set"], expected_sets):
            raise ValueError("its rows are not those of its name")
        if list(stored) != points:
            order = [stored[point] for point in points]
            table = table.take(np.add.outer(len(points) * np.arange(len(sets)), order).ravel())

        if "scenario" in names:
            return table
        fingerprint = pa.repeat(experiment.scenario.fingerprint, len(table))
        return table.append_column("scenario", fingerprint)

    def concatenate(self, parts: Iterable[tuple[Member, dict[range, pa.Table]]]) -> pd.DataFrame:
        """The rows of each experiment's blocks, in the order of their sets, and with its labels.

        A column that a part lacks is empty there, and one that is not the `schema`'s comes last.
        """
        parts = list(parts)
        empty = self.schema(member.spec for member, _ in parts).empty_table()
        tables = []
        for member, blocks in parts:
            ordered = [blocks[sets] for sets in sorted(blocks, key=lambda sets: sets.start)]
            own = pa.concat_tables([empty, *ordered], promote_options="default")
            tables.append(labelled(own, member.labels))
        return pa.concat_tables(tables, promote_options="default").to_pandas()


class PredictionTable(ResultTable):
    """The samples of a tuned table: a row for each example that a set's network was tested on."""

    def schema(self, experiments: Iterable[Spec]) -> pa.Schema:
        counts = "P", "set", "row", "block", "trained_on"
        values = "label", "prediction", "mean", "line", "last_value", "unlearnt", "exponent"
        fields = [
            *((name, pa.int64()) for name in counts),
            *((name, pa.float64()) for name in values),
        ]
        return pa.schema([("ensemble", pa.string()), *fields, ("scenario", pa.string())])

    def conform(self, experiment: Spec, table: pa.Table, sets: range) -> pa.Table:
        if missing := {*self.schema([]).names} - {*table.column_names}:
            raise ValueError(f"it has no column {min(missing)}")
        if set(table["set"].unique().to_pylist()) != set(sets):
            raise ValueError("its rows are not those of its name")
        return table


PREDICTIONS = PredictionTable("samples", {}, in_time=False)
SAMPLES = ResultTable("samples", METHODS, in_time=False)
PATHS = ResultTable("dynamics", PATH_METHODS, in_time=True)


def samples_of(experiment: Spec) -> ResultTable:
    """The layout of its samples."""
    return PREDICTIONS if experiment.student.tune else SAMPLES


def tables_of(experiment: Spec) -> list[ResultTable]:
    """Those that each of its sets has rows in."""
    wanted = {samples_of(experiment): experiment.sweep.methods, PATHS: experiment.dynamics}
    return [layout for layout in wanted if wanted[layout]]


def only_for(layout: ResultTable, experiment: Spec) -> Spec:
    """Without the work for the other table."""
    if layout is SAMPLES:
        return dataclasses.replace(experiment, dynamics=None)
    sweep = dataclasses.replace(experiment.sweep, methods=(), criteria=False)
    return dataclasses.replace(experiment, sweep=sweep)


def layout_of(rows: pd.DataFrame) -> ResultTable:
    """The table that these rows are of, or are a summary of."""
    return PATHS if "time" in rows else SAMPLES


class TableBuilder:
    """The rows of a block of sets, as they are filled in."""

    def __init__(self, layout: ResultTable, experiment: Spec, sets: range) -> None:
        self._layout = layout
        self._experiment = experiment
        self._sets = sets
        self.places = {key: index for index, key in enumerate(layout.row_keys(experiment))}
        shape = len(sets), len(self.places), len(layout.times(experiment)) or 1
        self._status = np.zeros(shape, dtype=int)
        self._schema = layout.schema([experiment])
        measured = (name for name in self._schema.names if name in layout.columns)
        self._columns = {name: np.full(shape, np.nan) for name in measured}

    def add(self, key: RowKey, sets: range, rows: Rows) -> None:
        """Take one method's rows for some of the block's sets."""
        first = sets.start - self._sets.start
        place = slice(first, first + len(sets) * sets.step, sets.step), self.places[key]
        self._status[place] = rows.status.reshape(len(sets), -1)
        for name, values in rows.columns.items():
            if name in self._columns:
                self._columns[name][place] = values.reshape(len(sets), -1)
            else:
                assert np.isnan(values).all(), f"{key.method} fills {name}, but does not declare it"

    def table(self) -> pa.Table:
        """The rows, set by set."""
        points = self._layout.points(self._experiment)
        if not points:
            return self._schema.empty_table()
        which_point = np.tile(np.arange(len(points)), len(self._sets))
        arrays = [
            *(pa.array(key).take(which_point) for key in zip(*points, strict=True)),
            np.repeat(self._sets, len(points)),
            pa.array(STATUSES).take(self._status.ravel()),
            *(column.ravel() for column in self._columns.values()),
            pa.repeat(self._experiment.scenario.fingerprint, len(which_point)),
        ]
        return pa.table(arrays, schema=self._schema)


def labelled(table: pa.Table, labels: Mapping[str, Any]) -> pa.Table:
    """The rows after a column for each of a study's `Member.labels`, in place of any they had."""
    table = table.drop_columns([name for name in table.column_names if is_label(name)])
    for place, (name, value) in enumerate(labels.items()):
        table = table.add_column(place, name, pa.repeat(value, len(table)))
    return table
