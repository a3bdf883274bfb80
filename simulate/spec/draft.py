"""A spec as it was written, read key by key so that every mistake is found in one go."""

import difflib
import functools
import reprlib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError

from simulate.spec.schema import FIELDS, TABLES
from simulate.spec.values import word

ALTERNATIVES = [("sweep.examples", "sweep.alpha"), ("sweep.temperature", "sweep.alpha_beta")]
OTHER_KIND = {  # the keys that a kind of target has no use for
    "rbf": ["target.gamma"],
    "linear": ["target.units", "target.weights", "target.centres", "target.widths"],
}
_OTHER_NAMES = {"sigma": "widths", "t": "temperature", "k": "units", "sets": "training_sets"}


class Unknown(Exception):
    """A value is needed that is already known to be wrong, so nothing more can be said."""


class Draft:
    """The keys of a spec, by dotted name, and what is wrong with them so far."""

    def __init__(self, document: Mapping[str, Any], overrides: Mapping[str, Any]) -> None:
        self.problems: list[str] = []  # those that belong to no known key
        self.written = self._known_keys(document)
        changes = self._known_keys(overrides)
        for pair in ALTERNATIVES:
            if changes.keys() & pair:
                self.written = {key: self.written[key] for key in self.written if key not in pair}
        for unused in OTHER_KIND.get(str(word(changes.get("target.kind"))), ()):
            self.written.pop(unused, None)
        self.written |= changes
        self.values: dict[str, Any] = {}
        self.failed: dict[str, str] = {}

    def __getitem__(self, key: str) -> Any:
        """The accepted value, or else the key's default."""
        if key in self.failed or (key not in self.values and FIELDS[key].is_required()):
            raise Unknown
        return self.values.get(key, FIELDS[key].default)

    def accept(self, key: str, value: Any) -> None:
        """Keep `value` for `key`, or note why it will not do."""
        try:
            self.values[key] = _adapter(key).validate_python(value)
        except ValidationError as error:
            first = error.errors()[0]
            detail = ""
            if first["type"] == "value_error":
                detail = f" ({first['ctx']['error']})"
            elif first["loc"] and isinstance(value, list) and len(value) > 1:
                detail = f" (entry {int(first['loc'][0]) + 1} has {show(first['input'])})"
            self.refuse(key, f"expected {FIELDS[key].description}{detail}")

    def refuse(self, key: str, advice: str) -> None:
        """Note what is wrong with a key. A later, more particular reason replaces an earlier."""
        said = f" = {show(self.written[key])}" if key in self.written else ""
        self.failed[key] = f"{key}{said}: {advice}"

    def _known_keys(self, document: Mapping[str, Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in _flatten(document):
            key = word(name)
            if key in found:
                self.problems.append(f"{name}: given twice, in different spellings")
            elif key in FIELDS:
                found[key] = _plain(value)
            elif key in TABLES:
                self.problems.append(f"{name} = {show(value)}: expected a table, [{key}]")
            else:
                self.problems.append(f"{name} = {show(value)}: unknown key; {_suggestion(key)}")
        return found


def show(value: Any) -> str:
    """A value as it would be typed, cut short if long."""
    if isinstance(value, list | tuple):
        return "[" + ", ".join([*map(show, value[:6]), *["..."] * (len(value) > 6)]) + "]"
    if isinstance(value, str):
        return f'"{value}"'
    return str(value).lower() if isinstance(value, bool) else reprlib.repr(value)


@functools.cache
def _adapter(key: str) -> TypeAdapter[Any]:
    kind: Any = Annotated[FIELDS[key].annotation, *FIELDS[key].metadata]
    return TypeAdapter(kind)


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}", value


def _plain(value: Any) -> Any:
    """Arrays, tuples and ranges as lists, and NumPy's scalars as Python's."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return [*map(_plain, value)] if isinstance(value, list | tuple | range) else value


def _suggestion(key: str) -> str:
    table, _, name = key.rpartition(".")
    name = _OTHER_NAMES.get(name, name)
    same_name = [known for known in FIELDS if known.rpartition(".")[2] == name]
    own = [known.partition(".")[2] for known in FIELDS if known.startswith(f"{table}.")]
    if same_name:
        close = difflib.get_close_matches(key, same_name, cutoff=0)
    elif own:
        close = [f"{table}.{near}" for near in difflib.get_close_matches(name, own)]
    else:
        close = difflib.get_close_matches(key, FIELDS)
    if close:
        return f"did you mean {close[0]}?"
    return f"[{table}] takes {', '.join(own)}" if own else f"the tables are {', '.join(TABLES)}"
