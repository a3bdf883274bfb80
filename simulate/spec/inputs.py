"""The rules of [inputs]. Each key is None in a spec that has no such table."""

import math
from typing import Any

import numpy as np

from simulate.experiment import InputSettings, distribution_of
from simulate.spec.resolution import Resolution, Rule, only_for_its_kind
from simulate.spec.values import SMALLEST, Rows, is_rows
from theory.inputs import Inputs, root_of
from theory.populations.rule import MAX_NODE_FLOATS, REPEATS

_FOR_EACH_INPUT = ("inputs.covariance", "inputs.low", "inputs.high", "student.scales")
_PLAIN_BOX = {"inputs.low": 0.0, "inputs.high": 1.0}


def distribution(spec: Resolution) -> Inputs:
    """Of the inputs. It is N(0, I) without [inputs]."""
    keys = {name: spec[f"inputs.{name}"] for name in InputSettings.model_fields}
    return distribution_of(InputSettings(**keys) if keys["kind"] else None, spec["student.inputs"])


def stated_count(spec: Resolution) -> int | None:
    """p, if `student.inputs` gives it, or else if a list with an entry for each input does."""
    lists = [spec.written(key) or () for key in _FOR_EACH_INPUT]
    counts = [len(values) for values in lists if len(values) > 1]
    if is_rows(means := spec.written("inputs.means")):
        counts.append(len(means[0]))
    return spec.written("student.inputs") or next(iter(counts), None)


def _kind(spec: Resolution, key: str) -> str:
    return spec.written(key) or ("uniform" if spec.typed.keys() & _PLAIN_BOX else "gaussian")


def _covariance(spec: Resolution, key: str) -> tuple[Any, ...]:
    written = spec.written(key) or (1.0,)
    if not is_rows(written):
        if min(written) < SMALLEST:
            spec.refuse(key, "variances must be positive. For a matrix, write rows")
        return spec.one_for_each("student.inputs", key, written)
    if np.shape(written) != (spec["student.inputs"],) * 2:
        spec.refuse(key, f"a matrix needs {spec['student.inputs']} rows and columns, as inputs")
    try:
        root_of(np.array(written))
    except ValueError as error:
        spec.refuse(key, str(error))
    return written


def _means(spec: Resolution, key: str) -> Rows | None:
    """A flat list is one mean, unless there is one input. It then has a number for each part."""
    means: Any = spec.written(key) or (0.0,)
    count = spec["student.inputs"]
    if not is_rows(means):
        is_mixture = count == 1
        means = (
            tuple(zip(means)) if is_mixture else (spec.one_for_each("student.inputs", key, means),)
        )
    if len(means[0]) != count:
        spec.refuse(key, f"has {len(means[0])} columns, but student.inputs is {count}")
    return means if len(means) > 1 or any(means[0]) else None


def _shares(spec: Resolution, key: str) -> tuple[float, ...] | None:
    parts = len(spec["inputs.means"] or [0])
    shares = spec.written(key) or (1 / parts,) * parts
    if len(shares) != parts:
        needs = f"{parts}: one for each of inputs.means"
        spec.refuse(key, f"has {len(shares)} values, and needs {needs}")
    return shares if parts > 1 else None


def _bound(spec: Resolution, key: str) -> tuple[float, ...]:
    bounds = spec.one_for_each("student.inputs", key, spec.written(key) or (_PLAIN_BOX[key],))
    if key == "inputs.high":
        for number, (low, high) in enumerate(zip(spec["inputs.low"], bounds, strict=True), 1):
            if not low < high:
                spec.refuse(key, f"x{number} would run from {low:g} to {high:g}; low must be lower")
    return bounds


def _nodes(spec: Resolution, key: str) -> int | None:
    if (count := spec.written(key)) is None:
        return None
    if count.bit_count() != 1:
        spec.refuse(key, f"expected a power of two, such as {2 ** count.bit_length()}")
    if count * spec["student.inputs"] > MAX_NODE_FLOATS:
        spec.refuse(key, f"nodes × inputs may be at most {MAX_NODE_FLOATS:,}")
    return count


def check_nodes(spec: Resolution) -> None:
    """Each of their repeats must have more nodes than the student has units."""
    if (spec["inputs.nodes"] or math.inf) < (fewest := REPEATS * spec["student.units"]):
        spec.refuse("inputs.nodes", f"{spec['student.units']:,} units need at least {fewest:,}")


RULES: dict[str, Rule] = {
    "inputs.kind": _kind,
    "inputs.covariance": only_for_its_kind(_covariance),
    "inputs.means": only_for_its_kind(_means),
    "inputs.shares": only_for_its_kind(_shares),
    "inputs.low": only_for_its_kind(_bound),
    "inputs.high": only_for_its_kind(_bound),
    "inputs.nodes": _nodes,
}
