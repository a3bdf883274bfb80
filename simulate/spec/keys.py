"""The keys of a document by dotted name, such as "sweep.examples", however they were spelt."""

import difflib
import functools
import os
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from simulate.common.abridged import abridged
from simulate.methods import METHODS
from simulate.models.model import Offers
from simulate.spec.ranges import expand_range
from simulate.spec.values import word
from simulate.spec.written import COUNTS, FIELDS, TABLES

VARY = "vary."  # before a key, for the list of values that a study gives it
CASES = "cases"  # the key of all cases: by its name, the keys that each one changes
ALTERNATIVES = [("sweep.examples", "sweep.alpha"), ("sweep.temperature", "sweep.alpha_beta")]
OF_SGD = ("dynamics.rate", "dynamics.batch")
_SOURCES = ("data.file", "data.table")
KEYS_OF_KIND = {
    "target": {
        "rbf": {"units", "weights", "centres", "widths", "kernel", "scales"},
        "linear": {"gamma"},
        "formula": {"formula", "gamma"},
    },
    "inputs": {"gaussian": {"covariance", "means", "shares"}, "uniform": {"low", "high"}},
}
_IMPLIED = {"target.formula": "formula"} | {
    f"inputs.{name}": kind for kind, names in KEYS_OF_KIND["inputs"].items() for name in names
}
_OTHER_NAMES = {
    "sigma": "widths",
    "t": "temperature",
    "k": "units",
    "sets": "training_sets",
    "standardize": "standardise",
    "path": "file",
    "features": "inputs",
    "mean": "means",
    "variance": "covariance",
    "variances": "covariance",
    "function": "formula",
    "learning_rate": "rate",
    "batch_size": "batch",
}
_LONGEST_TEXT = 300
_SHORT = reprlib.Repr()
_SHORT.maxother = 100


def known_keys(document: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The values of the keys that a spec has, and a sentence about each of the others."""
    values: dict[str, Any] = {}
    problems = []
    for name, value in _flatten(document):
        key = _key(name)
        own = key.removeprefix(VARY)
        if key.partition(".")[0] == CASES:
            problems += _add_case(values.setdefault(CASES, {}), name, value)
        elif key in values:
            problems.append(f"{name}: given twice, in different spellings")
        elif own in FIELDS:
            try:
                values[key] = _value(own, value) if key == own else _varied_values(own, value)
            except ValueError as error:
                problems.append(f"{name} = {show(value)}: {error}")
        elif key in (*TABLES, "vary") and not (key == "inputs" and isinstance(value, int)):
            problems.append(f"{name} = {show(value)}: expected a table, [{key}]")
        else:
            problems.append(f"{name} = {show(value)}: unknown key; {_suggestion(own)}")
    return values, problems


def _add_case(cases: dict[str, dict[str, Any]], name: str, value: Any) -> list[str]:
    """Take all of [cases], or one case, or one of its keys. A case's name is kept as it is."""
    _, *place = name.split(".", 2)
    for part in reversed(place):
        value = {part: value}
    if not (isinstance(value, Mapping) and value):
        return [f"{name} = {show(value)}: expected a table for each case, such as [cases.wide]"]
    problems = []
    for case, keys in value.items():
        if not (isinstance(keys, Mapping) and str(case).strip()):
            problems.append(f"cases.{case}: expected a named table of keys, such as [cases.wide]")
            continue
        known, unknown = known_keys(keys)
        if any(map(of_a_study, known)):
            problems.append(
                f"cases.{case}: a case cannot hold [cases] or [vary], as all share them"
            )
            continue
        problems += [f"cases.{case}: {problem}" for problem in unknown]
        cases.setdefault(str(case), {}).update(known)
    return problems


def override(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply changes, and drop the keys that they replace.

    Those are the other of two alternatives, the keys of another kind or method, methods that need
    a fixed basis where the change is to make the basis adapt, and the [vary] of any of these or of
    the changed key itself.
    A resolved optimism is that of one table and its centres. A key that is changed or varied is
    taken out of every case.
    """
    replaced = [key for pair in (*ALTERNATIVES, _SOURCES) if changes.keys() & pair for key in pair]
    replaced += _of_other_kinds(changes)
    is_placed_again = "student.centres" in changes and not values.get("student.tune")
    if is_placed_again or changes.keys() & _SOURCES:
        replaced.append("student.optimism")
    fixed_only = {name for name, method in METHODS.items() if method.needs == Offers.CLOSED_FORM}
    adapts = _words(changes.get("student.adapt")) - {"weights"}
    for key in "sweep.methods", "dynamics.methods":
        if adapts and _words(values.get(key)) & fixed_only:
            replaced.append(key)
    if "dynamics.methods" in changes and "sgd" not in _words(changes["dynamics.methods"]):
        replaced += OF_SGD
    replaced += [VARY + key for key in (*replaced, *changes)]
    merged = {key: value for key, value in values.items() if key not in replaced} | {**changes}
    if CASES in values:
        shared = {key.removeprefix(VARY): changes[key] for key in changes if key != CASES}
        merged[CASES] = {
            name: {key: value for key, value in override(keys, shared).items() if key not in shared}
            for name, keys in values[CASES].items()
        }
        for name, keys in changes.get(CASES, {}).items():
            merged[CASES][name] = override(merged[CASES].get(name, {}), keys)
    return merged


def _of_other_kinds(changes: Mapping[str, Any]) -> Iterator[str]:
    """The keys that a new kind of target or of inputs has not. Some keys imply their kind."""
    implied = {f"{key.split('.')[0]}.kind": _IMPLIED[key] for key in changes if key in _IMPLIED}
    for table, kinds in KEYS_OF_KIND.items():
        key = f"{table}.kind"
        if (kind := str(word(changes.get(key, implied.get(key))))) in kinds:
            yield key
            yield from (f"{table}.{name}" for name in set().union(*kinds.values()) - kinds[kind])


def of_a_study(key: str) -> bool:
    """Whether a key says how experiments differ, and is not one that each of them has."""
    return key == CASES or key.startswith(VARY)


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """From dotted names back to tables."""
    document: dict[str, Any] = {}
    for key, value in values.items():
        *tables, name = key.split(".")
        functools.reduce(lambda outer, table: outer.setdefault(table, {}), tables, document)[
            name
        ] = value
    return document


def show(value: Any) -> str:
    """A value as it would be typed, cut short if long."""
    if isinstance(value, list | tuple):
        return f"[{abridged(value, 6, show)}]"
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{name} = {show(item)}" for name, item in value.items()) + " }"
    if isinstance(value, pd.DataFrame | pd.Series):
        return f"a {type(value).__name__}"
    if isinstance(value, str | os.PathLike):
        text = str(value)
        return f'"{text}"' if len(text) <= _LONGEST_TEXT else f'"{text[:_LONGEST_TEXT]} ..."'
    return str(value).lower() if isinstance(value, bool) else _SHORT.repr(value)


def _words(value: Any) -> set[str]:
    """The names in a value that has not been checked yet."""
    items = value if isinstance(value, list) else [value]
    return {word(item) for item in items if isinstance(item, str)}


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        is_key = _key(f"{prefix}{name}").removeprefix(VARY) in FIELDS  # whose table is a range
        is_case = _key(f"{prefix}{name}").partition(".")[0] == CASES
        if isinstance(value, Mapping) and not value and _key(f"{prefix}{name}") == "dynamics":
            yield "dynamics.start", "zero"  # so that its missing times are refused
        elif isinstance(value, Mapping) and not (is_key or is_case):
            yield from _flatten(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}", value


def _key(name: str) -> str:
    """A command line may keep the quotes of `vary."student.widths"`."""
    return word(name).replace('"', "")


def _value(key: str, value: Any) -> Any:
    if isinstance(value, Mapping) and key != "data.table":
        return expand_range(value, counts=key in COUNTS)
    return value if key == "data.table" else _plain(value)


def _varied_values(key: str, values: Any) -> list[Any]:
    """One value stands for a list of one."""
    values = _value(key, values)
    if not isinstance(values, list | tuple):
        return [values]
    if not values or any(value is None for value in values):
        raise ValueError("expected a list of values, or a range")
    return [_value(key, value) for value in values]


def _plain(value: Any) -> Any:
    """Arrays, tuples and ranges as lists, and NumPy's scalars as Python's."""
    value = value.tolist() if hasattr(type(value), "tolist") else value
    return [*map(_plain, value)] if isinstance(value, list | tuple | range) else value


def _suggestion(key: str) -> str:
    table, _, name = key.rpartition(".")
    name = _OTHER_NAMES.get(name, name)
    same_name = [known for known in FIELDS if known.rpartition(".")[2] == name]
    own = [known.removeprefix(f"{table}.") for known in FIELDS if known.startswith(f"{table}.")]
    if same_name and not table:
        return f"did you mean {' or '.join(same_name)}?"
    if same_name:
        close = difflib.get_close_matches(key, same_name, cutoff=0)
    elif own:
        close = [f"{table}.{near}" for near in difflib.get_close_matches(name, own)]
    else:
        close = difflib.get_close_matches(key, FIELDS)
    if close:
        return f"did you mean {close[0]}?"
    return (
        f"[{table}] takes {', '.join(own)}"
        if own
        else f"the tables are {', '.join(TABLES)}, vary, cases"
    )
