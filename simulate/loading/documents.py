"""The keys of a document by dotted name, such as "sweep.examples", however they were spelt."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from simulate.loading.ranges import expand_range
from simulate.loading.resolving import DECLARED
from simulate.spec.values import show, word

VARY = "vary."  # before a key, for the list of values that a study gives it
CASES = "cases"  # the key of all cases: by its name, the keys that each one changes
_WRITTEN = [name for name in DECLARED if not name.startswith("origin.")]  # by users
_TABLES = list(dict.fromkeys(name.rpartition(".")[0] for name in _WRITTEN if "." in name))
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
        elif own in DECLARED:
            try:
                values[key] = _value(own, value) if key == own else _varied_values(own, value)
            except ValueError as error:
                problems.append(f"{name} = {show(value)}: {error}")
        elif key in (*_TABLES, "vary") and not (key == "inputs" and isinstance(value, int)):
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


def of_a_study(key: str) -> bool:
    """Whether a key says how experiments differ, and is not one that each of them has."""
    return key == CASES or key.startswith(VARY)


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        is_key = _key(f"{prefix}{name}").removeprefix(VARY) in DECLARED  # whose table is a range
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
        return expand_range(value, counts=_holds_integers(DECLARED[key].accepts.annotation))
    return value if key == "data.table" else _plain(value)


def _holds_integers(annotation: Any) -> bool:
    return annotation is int or any(map(_holds_integers, get_args(annotation)))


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
    same_name = [known for known in _WRITTEN if known.rpartition(".")[2] == name]
    own = [known.removeprefix(f"{table}.") for known in _WRITTEN if known.startswith(f"{table}.")]
    if same_name and not table:
        return f"did you mean {' or '.join(same_name)}?"
    if same_name:
        close = difflib.get_close_matches(key, same_name, cutoff=0)
    elif own:
        close = [f"{table}.{near}" for near in difflib.get_close_matches(name, own)]
    else:
        close = difflib.get_close_matches(key, _WRITTEN)
    if close:
        return f"did you mean {close[0]}?"
    return (
        f"[{table}] takes {', '.join(own)}"
        if own
        else f"the tables are {', '.join(_TABLES)}, vary, cases"
    )
