"""A network's centres: made as a spec names them, or as it lists them."""

import itertools
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from simulate.spec.data import SELECTION
from simulate.spec.inputs import distribution
from simulate.spec.resolution import Resolution, expectation
from simulate.spec.values import LAYOUTS, Rows
from simulate.tables.centres import read_centres
from simulate.tuning.placing import candidates_for, pivots, placed
from theory.arrays import Array
from theory.basis import Basis

FROM_ROWS = ("kmeans", "rows", "inputs", "pivoted")  # the layouts that a table's rows decide
MAX_TABLE_OUTPUTS = 2 * 10**8  # rows × units

log = logging.getLogger(__name__)


def layout_of(spec: Resolution, key: str) -> str:
    """How some centres are to be made, or nothing if they are listed."""
    written = spec.written(key)
    if written is None:
        return (
            "pivoted" if spec["student.tune"] else "kmeans" if spec.has_table("data") else "inputs"
        )
    return written if isinstance(written, str) and written in LAYOUTS else ""


def lay_out(spec: Resolution, key: str, layout: str, units: int) -> Array:
    """Centres in one of the LAYOUTS."""
    if layout == "gaussian":
        return spec.random(key).normal(size=(units, spec["student.inputs"]))
    if layout == "grid":
        return _grid(spec, key, units)
    if layout == "pivoted":
        return _pivoted(spec, key, units)
    if spec.has_table("data"):
        return _from_rows(spec, key, layout, units)
    if layout != "inputs":
        spec.refuse(key, "needs [data], whose inputs place the centres")
    return distribution(spec).draw(spec.random(key), units)


def usual_width(spec: Resolution) -> float:
    """The student's, where the spec gives none. A category's levels count as one input."""
    if not spec.has_table("data"):
        return 1.0
    return (len(spec["data.inputs"]) + len(spec["data.lags"] or ())) ** 0.5


def require_enough_rows(spec: Resolution, units: int) -> None:
    """A student may have no more units than the table has distinct inputs."""
    rows = len(spec[SELECTION].labels)
    if rows * units > MAX_TABLE_OUTPUTS:
        limit = f"rows × units may be at most {MAX_TABLE_OUTPUTS:,}"
        spec.refuse("student.units", f"the table has {rows:,} rows, and {limit}")
    if units > (distinct := len(spec[SELECTION].distinct_inputs)):
        spec.refuse(
            "student.units",
            f"{units:,} units need as many distinct rows of inputs, and the table has {distinct:,}",
        )


def _from_rows(spec: Resolution, key: str, layout: str, units: int) -> Array:
    require_enough_rows(spec, units)
    selection = spec[SELECTION]

    def place() -> Array:
        return placed(layout, selection.distinct_inputs, units, spec.random(key), None)

    return spec.once((key, layout, selection, units, spec["seed"], spec.draw), place)


def _grid(spec: Resolution, key: str, units: int) -> Array:
    inputs = distribution(spec)
    side = round(units ** (1 / inputs.count))
    if side**inputs.count != units:
        count = inputs.count
        spec.refuse(key, f"a grid in {count} dimensions needs n^{count} units, not {units}")
    ticks = np.linspace(*inputs.span(deviations=2), side) if side > 1 else inputs.mean[None]
    return np.array(list(itertools.product(*ticks.T)))


def _pivoted(spec: Resolution, key: str, units: int) -> Array:
    width, *others = set(spec.written("student.widths") or [usual_width(spec)])
    if others:
        spec.refuse(key, "needs units of one width")
    kernel = spec["student.kernel"] or "gaussian"
    scales = spec["student.scales"]
    if has_data := spec.has_table("data"):
        require_enough_rows(spec, units)
    source: Any = spec[SELECTION] if has_data else distribution(spec)

    def choose() -> Array:
        random = spec.random(key)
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

    name = key, source, units, width, kernel, scales, spec["seed"], spec.draw
    return spec.once(name, choose)


def listed_centres(spec: Resolution, key: str, units: int | None, inputs: int | None) -> Array:
    """Centres from a list or a file. `units` and `inputs`, where known, settle how to read them."""
    source = spec.written(key)
    if isinstance(source, Path | pd.DataFrame):
        source = _checked(spec, key, _read_table(spec, key, units, inputs))
    elif not isinstance(source[0], tuple):
        if len(source) > 1 and units is None and inputs is None:
            spec.refuse(key, "one centre, or one number for each? Write rows, as in [[0.0], [1.0]]")
        one_centre = units == 1 or (inputs or 1) > 1
        source = _checked(spec, key, [source] if one_centre else [[value] for value in source])

    centres = np.array(source)
    if units not in (None, len(centres)):
        spec.refuse(key, f"has {len(centres)} rows, but {key.split('.')[0]}.units is {units}")
    if inputs not in (None, centres.shape[1]):
        spec.refuse(key, f"has {centres.shape[1]} columns, but student.inputs is {inputs}")
    return centres


def _read_table(spec: Resolution, key: str, units: int | None, inputs: int | None) -> list[Any]:
    source, names = spec.written(key), spec[SELECTION].input_names if spec.has_table("data") else ()
    source = spec.folder / source.expanduser() if isinstance(source, Path) else source
    try:
        return read_centres(source, inputs=inputs, units=units, names=names).tolist()
    except OSError as error:
        choices = ", ".join(f'"{layout}"' for layout in LAYOUTS) + ", a list of rows or a file"
        spec.refuse(key, f"cannot read {error.filename} ({error.strerror}); expected {choices}")
    except ValueError as error:
        spec.refuse(key, str(error))


def _checked(spec: Resolution, key: str, rows: list[Any]) -> Rows:
    """Hold rows that were not written as such to the same limits."""
    try:
        return TypeAdapter(Rows).validate_python(rows)
    except ValidationError as invalid:
        spec.refuse(key, expectation(key, rows, invalid.errors()[0]))
