"""The dynamics table: a row for each set, ensemble, method, P, T and time."""

import numpy as np
import pyarrow as pa

from simulate.ensembles import ENSEMBLES
from simulate.experiment import Experiment
from simulate.methods.dynamics import PATH_METHODS
from simulate.methods.dynamics.method import PATH_COLUMNS, settings_of
from simulate.store.samples import KEY_FIELDS, RowKey, TableBuilder

PATHS_SCHEMA = pa.schema(
    [
        *KEY_FIELDS,
        *(("time", pa.float64()), ("set", pa.int64()), ("status", pa.string())),
        *((name, pa.float64()) for name in PATH_COLUMNS),
        ("scenario", pa.string()),
    ]
)


def path_keys(experiment: Experiment) -> list[RowKey]:
    """The keys of each set's paths, in their order. Without [dynamics] there are none."""
    return [
        RowKey(name, method, *point)
        for name, ensemble in ENSEMBLES.items()
        if experiment.dynamics and name in experiment.sweep.ensembles
        for method in experiment.dynamics.methods
        for point in ensemble.grid(experiment)
        if PATH_METHODS[method].applies(point)
    ]


def paths_builder(experiment: Experiment, sets: range) -> TableBuilder:
    """Room for the rows of a block of sets."""
    times = settings_of(experiment).times
    return TableBuilder(experiment, sets, path_keys(experiment), PATHS_SCHEMA, times=times)


def conform_paths(experiment: Experiment, table: pa.Table, sets: range) -> pa.Table:
    """A stored part's rows. ValueError says that they are not those of these sets."""
    count = len(path_keys(experiment)) * len(settings_of(experiment).times)
    if "set" not in table.column_names or not np.array_equal(table["set"], np.repeat(sets, count)):
        raise ValueError("its rows are not those of its name")
    return table
