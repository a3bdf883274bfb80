"""The rules of [student] and [target]: drawing, reading and inheriting their units.

Each takes the spec and the key to resolve. Whatever the target does not give is the student's.
"""

import itertools
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from simulate.spec.centres import read_centres
from simulate.spec.data import SELECTION
from simulate.spec.keys import KEYS_OF_KIND
from simulate.spec.placing import place_centres
from simulate.spec.resolution import Resolution, Rule, expectation
from simulate.spec.values import DATA_LAYOUTS, LAYOUTS, Rows
from theory.networks import Array

MAX_TABLE_OUTPUTS = 2 * 10**8  # rows × units
_GRID_REACH = 2.0


def student_size(spec: Resolution, key: str) -> int:
    """`inputs` or `units`: as written if the centres are made, and from them if they are listed."""
    if key == "student.inputs" and spec.has_table("data"):
        inputs = len(spec[SELECTION].input_names)
        if spec.written(key) not in (None, inputs):
            spec.refuse(key, f"the data have {inputs} inputs; remove this key")
        return inputs
    if _layout(spec, "student.centres"):
        return spec.written(key) or spec.refuse(key, "needed, unless the centres are listed")
    units, inputs = spec["student.centres"].shape
    return units if key == "student.units" else inputs


def units_for_table(spec: Resolution) -> int:
    """`student.units`, which may be no more than the table's distinct inputs."""
    units, rows = spec["student.units"], len(spec[SELECTION].labels)
    if rows * units > MAX_TABLE_OUTPUTS:
        limit = f"rows × units may be at most {MAX_TABLE_OUTPUTS:,}"
        spec.refuse("student.units", f"the table has {rows:,} rows, and {limit}")
    if units > (distinct := len(spec[SELECTION].distinct_inputs)):
        spec.refuse(
            "student.units",
            f"{units:,} units need as many distinct rows of inputs, and the table has {distinct:,}",
        )
    return units


def student_centres(spec: Resolution, key: str) -> Array:
    if layout := _layout(spec, key):
        return _lay_out(spec, key, layout, (spec["student.units"], spec["student.inputs"]))
    inputs = spec["student.inputs"] if spec.has_table("data") else spec.written("student.inputs")
    return _listed_centres(spec, key, spec.written("student.units"), inputs)


def student_widths(spec: Resolution, key: str) -> tuple[float, ...]:
    widths = spec.written(key) or (
        spec["student.inputs"] ** 0.5 if spec.has_table("data") else 1.0,
    )
    return _for_each_unit(spec, key, widths, "student.units")


def target_kind(spec: Resolution, key: str) -> str:
    return spec.written(key) or ("linear" if "target.gamma" in spec.typed else "rbf")


def only_for_its_kind(rule: Rule) -> Rule:
    """Make a key of one kind of target None for the others, which refuse it."""

    def resolve(spec: Resolution, key: str) -> Any:
        (kind,) = (kind for kind, keys in KEYS_OF_KIND.items() if key in keys)
        if spec["target.kind"] == kind:
            return rule(spec, key)
        if key in spec.typed:
            spec.refuse(key, f'only for target.kind = "{kind}"')
        return None

    return resolve


def target_units(spec: Resolution, _: str) -> int:
    return len(spec["target.centres"])


def target_centres(spec: Resolution, key: str) -> Array:
    layout, units = _layout(spec, key), spec.written("target.units")
    if spec.written(key) is None:
        if units in (None, spec["student.units"]):
            return spec["student.centres"]
        if not (layout := _layout(spec, "student.centres")):
            listed = spec["student.units"]
            spec.refuse(
                "target.units", f"the student lists {listed} centres, so give target.centres"
            )
    if not layout:
        return _listed_centres(spec, key, units, spec["student.inputs"])
    if units is None:
        weights = spec.written("target.weights")
        units = len(weights) if isinstance(weights, tuple) else spec["student.units"]
    return _lay_out(spec, key, layout, (units, spec["student.inputs"]))


def target_widths(spec: Resolution, key: str) -> tuple[float, ...]:
    widths = spec.written(key)
    if widths is None:
        widths = spec["student.widths"]
        if len(set(widths)) == 1:
            widths = widths[:1]
        elif len(widths) != spec["target.units"]:
            spec.refuse(key, "needed, as the student's differ and are not as many")
    return _for_each_unit(spec, key, widths, "target.units")


def target_coefficients(spec: Resolution, key: str) -> tuple[float, ...]:
    """`weights`, or `gamma`."""
    size = "student.inputs" if key == "target.gamma" else "target.units"
    if spec.written(key) in (None, "gaussian"):
        return tuple(_random(spec, key).normal(size=spec[size]).tolist())
    return _of_length(spec, key, spec.written(key), size)


def _layout(spec: Resolution, key: str) -> str:
    """How some centres are to be made, or nothing if they are listed."""
    written = spec.written(key)
    if written is None:
        return "kmeans" if spec.has_table("data") else "gaussian"
    return written if isinstance(written, str) and written in LAYOUTS else ""


def _lay_out(spec: Resolution, key: str, layout: str, shape: tuple[int, int]) -> Array:
    if layout == "gaussian":
        return _random(spec, key).normal(size=shape)
    if layout in DATA_LAYOUTS:
        if not spec.has_table("data"):
            spec.refuse(key, "needs [data], whose inputs place the centres")
        selection, units = spec[SELECTION], units_for_table(spec)
        return spec.once(
            (key, layout, selection, units, spec["seed"], spec.draw),
            lambda: place_centres(layout, selection.distinct_inputs, units, _random(spec, key)),
        )
    units, inputs = shape
    side = round(units ** (1 / inputs))
    if side**inputs != units:
        spec.refuse(key, f"a grid in {inputs} dimensions needs n^{inputs} units, not {units}")
    ticks = np.linspace(-_GRID_REACH, _GRID_REACH, side).tolist() if side > 1 else [0.0]
    return np.array(list(itertools.product(ticks, repeat=inputs)))


def _random(spec: Resolution, key: str) -> np.random.Generator:
    """Each key has its own stream in each draw, so changing one leaves the others' draws alone."""
    entropy, draw = [spec["seed"], zlib.crc32(key.encode())], [spec.draw] if spec.draw else []
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=draw))


def _listed_centres(spec: Resolution, key: str, units: int | None, inputs: int | None) -> Array:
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


def _for_each_unit(
    spec: Resolution, key: str, widths: tuple[float, ...], size: str
) -> tuple[float, ...]:
    return _of_length(spec, key, widths * spec[size] if len(widths) == 1 else widths, size)


def _of_length(
    spec: Resolution, key: str, values: tuple[float, ...], size: str
) -> tuple[float, ...]:
    if len(values) != spec[size]:
        spec.refuse(key, f"has {len(values)} values, but {size} is {spec[size]}")
    return values
