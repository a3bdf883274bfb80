"""A network's centres: made as a spec names them, or as it lists them."""

import itertools
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simulate.numerics.blas import one_blas_thread
from simulate.spec.data import examples_of
from simulate.spec.inputs import distribution_of
from simulate.spec.resolution import Resolution
from simulate.spec.values import CENTRES, LAYOUTS, Rows
from simulate.tables.centres import read_centres
from simulate.tuning.placing import candidates_for, pivots, placed
from theory.arrays import Array
from theory.basis import Basis

MAX_TABLE_OUTPUTS = 2 * 10**8  # rows × units

log = logging.getLogger(__name__)


def layout_of(keys: Resolution, name: str) -> str:
    """How some centres are to be made, or nothing if they are listed."""
    written = keys.written(name)
    if written is None and keys.has_table("data"):
        return keys.written("student.layout") or ("pivoted" if keys["student.tune"] else "kmeans")
    if written is None:
        return "inputs"
    return written if isinstance(written, str) and written in LAYOUTS else ""


def lay_out(keys: Resolution, name: str, layout: str, units: int) -> Array:
    """Centres in one of the LAYOUTS."""
    if layout == "gaussian":
        return keys.random(name).normal(size=(units, keys["student.inputs"]))
    if layout == "grid":
        return _grid(keys, name, units)
    if layout == "pivoted":
        return _pivoted(keys, name, units)
    if keys.has_table("data"):
        return _from_rows(keys, name, layout, units)
    if layout != "inputs":
        keys.refuse(name, "needs [data], whose inputs place the centres")
    return distribution_of(keys).draw(keys.random(name), units)


def usual_width(keys: Resolution) -> float:
    """The student's, where the spec gives none. A category's levels count as one input."""
    if not keys.has_table("data"):
        return 1.0
    return (len(keys["data.inputs"]) + len(keys["data.lags"] or ())) ** 0.5


def require_enough_rows(keys: Resolution, units: int) -> None:
    """A student may have no more units than the table has distinct inputs."""
    rows = len(examples_of(keys).labels)
    if rows * units > MAX_TABLE_OUTPUTS:
        limit = f"rows × units may be at most {MAX_TABLE_OUTPUTS:,}"
        keys.refuse("student.units", f"the table has {rows:,} rows, and {limit}")
    if units > (distinct := len(examples_of(keys).distinct_inputs)):
        keys.refuse(
            "student.units",
            f"{units:,} units need as many distinct rows of inputs, and the table has {distinct:,}",
        )


def _from_rows(keys: Resolution, name: str, layout: str, units: int) -> Array:
    require_enough_rows(keys, units)
    selection = examples_of(keys)

    def place() -> Array:
        return placed(layout, selection.distinct_inputs, units, keys.random(name), None)

    return keys.once((name, layout, selection, units, keys.draw), place)


def _grid(keys: Resolution, name: str, units: int) -> Array:
    inputs = distribution_of(keys)
    side = round(units ** (1 / inputs.count))
    if side**inputs.count != units:
        count = inputs.count
        keys.refuse(name, f"a grid in {count} dimensions needs n^{count} units, not {units}")
    ticks = np.linspace(*inputs.span(deviations=2), side) if side > 1 else inputs.mean[None]
    return np.array(list(itertools.product(*ticks.T)))


def _pivoted(keys: Resolution, name: str, units: int) -> Array:
    width, *others = set(keys.written("student.widths") or [usual_width(keys)])
    if others:
        keys.refuse(name, "needs units of one width")
    kernel = keys["student.kernel"]
    scales = keys["student.scales"]
    if has_data := keys.has_table("data"):
        require_enough_rows(keys, units)
    source: Any = examples_of(keys) if has_data else distribution_of(keys)

    @one_blas_thread()
    def choose() -> Array:
        random = keys.random(name)
        rows = source.distinct_inputs if has_data else source.draw(random, candidates_for(units))
        like = Basis(rows, width, kernel=kernel, scales=scales)
        chosen = (
            placed("pivoted", rows, units, random, like)
            if has_data
            else rows[pivots(like, units, random)]
        )
        if len(chosen) < units:
            log.warning(
                "student.units = %d: pivoting stopped at %d, as any further unit would be a sum "
                "of those to seven digits",
                units,
                len(chosen),
            )
        return chosen

    asked = name, source, units, width, kernel, scales, keys.draw
    return keys.once(asked, choose)


def listed_centres(keys: Resolution, name: str, units: int | None, inputs: int | None) -> Array:
    """Centres from a list or a file. `units` and `inputs`, where known, settle how to read them."""
    source = keys.written(name)
    if isinstance(source, Path | pd.DataFrame):
        source = _checked(keys, name, _read_table(keys, name, units, inputs))
    elif not isinstance(source[0], tuple):
        if len(source) > 1 and units is None and inputs is None:
            keys.refuse(
                name, "one centre, or one number for each? Write rows, as in [[0.0], [1.0]]"
            )
        one_centre = units == 1 or (inputs or 1) > 1
        source = _checked(keys, name, [source] if one_centre else [[value] for value in source])

    centres = np.array(source)
    if units not in (None, len(centres)):
        keys.refuse(name, f"has {len(centres)} rows, but {name.split('.')[0]}.units is {units}")
    if inputs not in (None, centres.shape[1]):
        keys.refuse(name, f"has {centres.shape[1]} columns, but student.inputs is {inputs}")
    return centres


def _read_table(keys: Resolution, name: str, units: int | None, inputs: int | None) -> list[Any]:
    source, names = (
        keys.written(name),
        examples_of(keys).input_names if keys.has_table("data") else (),
    )
    source = keys.folder / source.expanduser() if isinstance(source, Path) else source
    try:
        return read_centres(source, inputs=inputs, units=units, names=names).tolist()
    except OSError as error:
        choices = ", ".join(f'"{layout}"' for layout in LAYOUTS) + ", a list of rows or a file"
        keys.refuse(name, f"cannot read {error.filename} ({error.strerror}); expected {choices}")
    except ValueError as error:
        keys.refuse(name, str(error))


def _checked(keys: Resolution, name: str, rows: list[Any]) -> Rows:
    """Hold rows that were not written as such to the same limits."""
    try:
        return CENTRES.read(name, rows)
    except ValueError as error:
        keys.refuse(name, str(error))
