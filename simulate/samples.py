"""The samples table: a row for each set, ensemble, method, P and T."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from simulate.experiment import Point, Spec
from simulate.status import STATUSES

MEASURES = [
    *("eps_g", "eps_g_se", "eps_t", "eps_t_se", "excess", "excess_clean", "log_z"),
    *("acceptance", "ess", "r_hat", "equipartition", "steps", "step_size", "divergences"),
    *("step_bias", "rungs", "swap_rate", "swap_rate_min", "round_trips"),
]
SCHEMA = pa.schema(
    [("ensemble", pa.string()), ("method", pa.string()), ("P", pa.int64()), ("T", pa.float64())]
    + [("set", pa.int64()), ("status", pa.string())]
    + [(name, pa.float64()) for name in MEASURES]
)


class Cell(NamedTuple):
    """One row of the summary."""

    ensemble: str
    method: str
    point: Point


def cells(spec: Spec) -> list[Cell]:
    return [
        Cell(ensemble, method, point)
        for ensemble in spec.sweep.ensembles
        for method in spec.sweep.methods
        for point in spec.grid
        if point.temperature > 0 or method == "exact"
    ]


class Sheet:
    """The rows of a block of sets, as they are filled in. What is not filled in stays empty."""

    def __init__(self, spec: Spec, sets: range) -> None:
        self.sets, self.cells = sets, {cell: index for index, cell in enumerate(cells(spec))}
        blank = np.full((len(MEASURES) + 1, len(sets), len(self.cells)), np.nan)
        self.columns = dict(zip(["status", *MEASURES], blank, strict=True))

    def write(self, cell: Cell, sets: range, values: dict[str, object]) -> None:
        place = slice(sets.start - self.sets.start, sets.stop - self.sets.start), self.cells[cell]
        for name, value in values.items():
            self.columns[name][place] = value

    def table(self) -> pa.Table:
        which = np.tile(np.arange(len(self.cells)), len(self.sets))
        labels = zip(
            *((cell.ensemble, cell.method, *cell.point) for cell in self.cells), strict=True
        )
        status, *measures = (column.ravel() for column in self.columns.values())
        arrays = [pa.array(label).take(which) for label in labels]
        arrays += [
            np.repeat(self.sets, len(self.cells)),
            pa.array(STATUSES).take(status.astype(int)),
        ]
        return pa.table([*arrays, *measures], schema=SCHEMA)
