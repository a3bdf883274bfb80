"""The rules of [student] and [target]: drawing, reading and inheriting their units.

Each takes the spec and the key to resolve. Whatever the target does not give is the student's.
"""

import itertools
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from simulate.spec.centres_csv import read_centres
from simulate.spec.keys import KEYS_OF_KIND
from simulate.spec.resolution import Resolution, Rule, expectation
from simulate.spec.values import LAYOUTS, Rows
from theory.networks import Array

_GRID_REACH = 2.0


def student_size(spec: Resolution, key: str) -> int:
    """`inputs` or `units`: as written if the centres are made, and from them if they are listed."""
    if spec.written("student.centres") in LAYOUTS:
        return spec.written(key) or spec.refuse(key, "needed, unless the centres are listed")
    units, inputs = spec["student.centres"].shape
    return units if key == "student.units" else inputs


def student_centres(spec: Resolution, key: str) -> Array:
    source = spec.written(key)
    if source in LAYOUTS:
        return _lay_out(spec, key, source, (spec["student.units"], spec["student.inputs"]))
    return _listed_centres(spec, key, spec.written("student.units"), spec.written("student.inputs"))


def student_widths(spec: Resolution, key: str) -> tuple[float, ...]:
    return _for_each_unit(spec, key, spec.written(key), "student.units")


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
    source, units = spec.written(key), spec.written("target.units")
    if source is None:
        if units in (None, spec["student.units"]):
            return spec["student.centres"]
        source = spec.written("student.centres")
        if source not in LAYOUTS:
            listed = spec["student.units"]
            spec.refuse(
                "target.units", f"the student lists {listed} centres, so give target.centres"
            )
    if source not in LAYOUTS:
        return _listed_centres(spec, key, units, spec["student.inputs"])
    if units is None:
        weights = spec.written("target.weights")
        units = len(weights) if isinstance(weights, tuple) else spec["student.units"]
    return _lay_out(spec, key, source, (units, spec["student.inputs"]))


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
        return tuple(_draw(spec, key, (spec[size],)).tolist())
    return _of_length(spec, key, spec.written(key), size)


def _lay_out(spec: Resolution, key: str, layout: str, shape: tuple[int, int]) -> Array:
    if layout == "gaussian":
        return _draw(spec, key, shape)
    units, inputs = shape
    side = round(units ** (1 / inputs))
    if side**inputs != units:
        spec.refuse(key, f"a grid in {inputs} dimensions needs n^{inputs} units, not {units}")
    ticks = np.linspace(-_GRID_REACH, _GRID_REACH, side).tolist() if side > 1 else [0.0]
    return np.array(list(itertools.product(ticks, repeat=inputs)))


def _draw(spec: Resolution, key: str, shape: tuple[int, ...]) -> Array:
    """Each key has its own stream, so changing one leaves the others' draws alone."""
    return np.random.default_rng([spec["seed"], zlib.crc32(key.encode())]).normal(size=shape)


def _listed_centres(spec: Resolution, key: str, units: int | None, inputs: int | None) -> Array:
    """Centres from a list or a file. `units` and `inputs`, where known, settle how to read them."""
    source = spec.written(key)
    if isinstance(source, Path):
        source = _checked(spec, key, _read_file(spec, key, units, inputs))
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


def _read_file(spec: Resolution, key: str, units: int | None, inputs: int | None) -> list[Any]:
    try:
        return read_centres(spec.folder / spec.written(key).expanduser(), inputs, units)
    except OSError as error:
        choices = '"gaussian", "grid", a list of rows or a CSV file'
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
