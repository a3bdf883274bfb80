"""Resolving [student] and [target]: drawing, reading and inheriting their units."""

import itertools
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from simulate.spec.centres_csv import read_centres
from simulate.spec.draft import OTHER_KIND, Draft, Unknown
from simulate.spec.values import word

_GRID_REACH = 2.0
# The keys that may stand for something else, and so are read here rather than as they are.
DEFERRED = {f"{table}.{key}" for table in ("student", "target") for key in ("centres", "weights")}
DEFERRED |= {"target.gamma"}


def resolve_student(draft: Draft, folder: Path) -> None:
    _centres(draft, "student", draft.written.get("student.centres", "gaussian"), folder)
    if "student.widths" not in draft.written:
        draft.accept("student.widths", 1.0)
    _spread_widths(draft, "student")


def resolve_target_units(draft: Draft, folder: Path) -> None:
    """Whatever the target does not give is the student's."""
    written = draft.written
    if draft["target.kind"] == "linear":
        return
    if "target.centres" in written:
        source = written["target.centres"]
        if word(source) in ("gaussian", "grid") and "target.units" not in written:
            weights = written.get("target.weights")
            count = len(weights) if isinstance(weights, list) else draft["student.units"]
            draft.accept("target.units", count)
    elif draft["target.units"] in (None, draft["student.units"]):
        source = [list(row) for row in draft["student.centres"]]
    elif (source := word(written.get("student.centres", "gaussian"))) not in ("gaussian", "grid"):
        count = draft["student.units"]
        draft.refuse("target.units", f"the student lists {count} centres, so give target.centres")
        raise Unknown
    _centres(draft, "target", source, folder)

    if "target.widths" not in written:
        widths = draft["student.widths"]
        if len(set(widths)) > 1 and len(widths) != draft["target.units"]:
            draft.refuse("target.widths", "needed, as the student's differ and are not as many")
            raise Unknown
        draft.accept("target.widths", list(widths) if len(set(widths)) > 1 else widths[0])
    _spread_widths(draft, "target")


def resolve_target_coefficients(draft: Draft, _: Path) -> None:
    linear = draft["target.kind"] == "linear"
    for unused in OTHER_KIND[draft["target.kind"]]:
        if unused in draft.written:
            draft.refuse(unused, f'only for target.kind = "{"rbf" if linear else "linear"}"')
    key, size = ("target.gamma", "student.inputs") if linear else ("target.weights", "target.units")
    source = draft.written.get(key, "gaussian")
    draft.accept(
        key, _gaussian(draft, key, _size(draft, size)) if word(source) == "gaussian" else source
    )
    _require_length(draft, key, size)


def _centres(draft: Draft, table: str, source: Any, folder: Path) -> None:
    key, units = f"{table}.centres", f"{table}.units"
    inputs, count = draft.values.get("student.inputs"), draft.values.get(units)
    if word(source) in ("gaussian", "grid"):
        missing = [size for size in ("student.inputs", units) if size not in draft.values]
        for size in sorted(set(missing) - draft.failed.keys()):
            draft.refuse(size, "needed, unless the centres are listed")
        if missing:
            raise Unknown
        shape = draft[units], draft["student.inputs"]
        drawn = word(source) == "gaussian"
        source = _gaussian(draft, key, *shape) if drawn else _grid(draft, key, *shape)
    elif isinstance(source, str | os.PathLike):
        try:
            source = read_centres(folder / Path(source).expanduser(), inputs, count)
        except OSError as error:
            choices = '"gaussian", "grid", a list of rows or a CSV file'
            draft.refuse(
                key, f"cannot read {error.filename} ({error.strerror}); expected {choices}"
            )
        except ValueError as error:
            draft.refuse(key, str(error))
    elif (
        isinstance(source, list)
        and len(source) > 1
        and not any(isinstance(v, list) for v in source)
    ):
        if count == 1 or (inputs or 1) > 1:
            source = [source]
        elif inputs is None and count is None:
            draft.refuse(
                key, "one centre, or one number for each? Write rows, as in [[0.0], [1.0]]"
            )
    if key not in draft.failed:
        draft.accept(key, source)

    rows = draft[key]
    for size, found, what in (
        (units, len(rows), "rows"),
        ("student.inputs", len(rows[0]), "columns"),
    ):
        if draft.values.setdefault(size, found) != found:
            draft.refuse(key, f"has {found} {what}, but {size} is {draft.values[size]}")
            raise Unknown


def _gaussian(draft: Draft, key: str, *shape: int) -> list[Any]:
    """Each key has its own stream, so changing one leaves the others' draws alone."""
    return (
        np.random.default_rng([draft["seed"], zlib.crc32(key.encode())]).normal(size=shape).tolist()
    )


def _grid(draft: Draft, key: str, units: int, inputs: int) -> list[list[float]]:
    side = round(units ** (1 / inputs))
    if side**inputs != units:
        draft.refuse(key, f"a grid in {inputs} dimensions needs n^{inputs} units, not {units}")
        raise Unknown
    ticks = np.linspace(-_GRID_REACH, _GRID_REACH, side).tolist() if side > 1 else [0.0]
    return [list(centre) for centre in itertools.product(ticks, repeat=inputs)]


def _spread_widths(draft: Draft, table: str) -> None:
    key, units = f"{table}.widths", f"{table}.units"
    if len(draft[key]) == 1:
        draft.values[key] *= _size(draft, units)
    _require_length(draft, key, units)


def _require_length(draft: Draft, key: str, size: str) -> None:
    if len(draft[key]) != _size(draft, size):
        draft.refuse(key, f"has {len(draft[key])} values, but {size} is {draft[size]}")


def _size(draft: Draft, key: str) -> int:
    if draft[key] is None:
        raise Unknown
    return draft[key]
