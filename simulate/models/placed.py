"""A network whose centres a table's rows placed, made again from only some of those rows."""

import dataclasses
import functools
import zlib

import numpy as np

from simulate.spec.experiment import Scenario
from simulate.spec.table import frozen
from simulate.tables.selection import select
from simulate.tasks.folds import Fold
from simulate.tuning.placing import placed


@functools.lru_cache(maxsize=16)
def made_again(scenario: Scenario, fold: Fold) -> tuple[Scenario, float]:
    """The scenario as a fold's known rows would standardise and place it, and their mean label.

    It is written in the table's own units, so that the errors of all folds can be averaged. It has
    fewer units than the spec if those rows cannot place so many.
    """
    data, student = scenario.data, scenario.student
    assert data and student.layout
    rows, known = select(data), fold.known
    inputs, spreads, label_origin = rows.inputs[known], np.ones(student.inputs), 0.0
    if data.standardise:
        is_scaled = ~rows.is_level & (np.ptp(inputs, axis=0) > 0)
        spreads = np.where(is_scaled, inputs.std(axis=0), 1.0)
        label_origin = float(rows.labels[known].mean())

    distinct = np.unique(inputs / spreads, axis=0)
    # Each draw of a study has other centres, and so it has in each fold.
    random = np.random.default_rng(zlib.crc32(np.round(student.centres, 6).tobytes()))
    units = min(student.units, len(distinct))
    centres = spreads * placed(student.layout, distinct, units, random, student.basis)
    remade = dataclasses.replace(
        student,
        units=len(centres),
        centres=frozen(centres),
        widths=student.widths[: len(centres)],
        scales=frozen(spreads * student.scales),
        layout=None,
    )
    return scenario._replace(student=remade), label_origin
