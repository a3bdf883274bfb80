"""How the tables of a spec declare their keys."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from simulate.common.abridged import abridged
from simulate.spec.values import Accepts

# Takes a `Resolution` and a key's dotted name, and gives the key's value.
Rule = Callable[[Any, str], Any]
_ITEMS_SHOWN = 4  # of a list, in a repr


@dataclass(frozen=True)
class Key:
    """All that is known of one key.

    As a plain attribute of a table, it only says how to read or expand a spec. As a field, made by
    `key`, its resolved value is kept.

    Attributes:
        accepts: What may be written.
        default: What is taken to be written, if nothing is.
        rule: What derives its value from that and from other keys, or refuses it.
        kinds: The values of its table's `kind` that it is for, if it is not for all.
        implies_kind: Whether giving it chooses that kind.
        instead_of: The key that says the same thing another way. Only one of the two is given.
        dropped_by: Whether some changes to other keys leave no use for this written value.
        one_for_all: Whether a list of equal numbers may be shown as one.
        table: The class that declares it.
    """

    accepts: Accepts
    default: Any = None
    rule: Rule | None = None
    kinds: tuple[str, ...] = ()
    implies_kind: bool = False
    instead_of: str = ""
    dropped_by: Callable[[Mapping[str, Any], Any], bool] | None = None
    one_for_all: bool = False
    table: "type[Table] | None" = None

    def __get__(self, instance: object, owner: type) -> Self:
        if instance is not None:
            raise AttributeError("this key only says how to read a spec, and is not kept")
        return self


def key(accepts: Accepts, default: Any = None, **others: Any) -> Any:
    """The field of a table for this `Key`."""
    return dataclasses.field(default=None, metadata={Key: Key(accepts, default, **others)})


def table(kind: "type[Table]") -> Any:
    """The field of a table that holds another."""
    return dataclasses.field(default=None, metadata={Table: kind})


@dataclass(frozen=True, kw_only=True, repr=False)
class Table:
    """A table of a resolved spec. A key is None only where it does not apply, or is automatic."""

    @staticmethod
    def why_absent(keys: Any) -> str:
        """Why the spec that this `Resolution` is of has no such table, or nothing if it has."""
        return ""

    @classmethod
    def declared(cls, prefix: str = "") -> dict[str, Key]:
        """Its keys and those of the tables in it, by their dotted names."""
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Key)}
        inner: dict[str, Key] = {}
        for field in dataclasses.fields(cls):
            if Key in field.metadata:
                own[field.name] = field.metadata[Key]
            elif Table in field.metadata:
                inner |= field.metadata[Table].declared(f"{prefix}{field.name}.")
        return {prefix + name: dataclasses.replace(own[name], table=cls) for name in own} | inner

    @classmethod
    def of(cls, values: Mapping[str, Any], prefix: str = "") -> Self:
        """The table that has these resolved values. It is the inverse of `by_key`."""
        own = {}
        for field in dataclasses.fields(cls):
            name = prefix + field.name
            if Table not in field.metadata:
                if values.get(name) is not None:
                    own[field.name] = frozen(values[name])
            elif any(each.startswith(f"{name}.") and values[each] is not None for each in values):
                own[field.name] = field.metadata[Table].of(values, f"{name}.")
        return cls(**own)

    def by_key(self, prefix: str = "") -> dict[str, Any]:
        """Every value that is not None, under a dotted name such as "sweep.training_sets"."""
        values: dict[str, Any] = {}
        for name, value in self._items():
            if isinstance(value, Table):
                values |= value.by_key(f"{prefix}{name}.")
            else:
                values[prefix + name] = value
        return values

    def _items(self) -> Iterator[tuple[str, Any]]:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.compare and value is not None:
                yield field.name, value

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={_shortened(value)}" for name, value in self._items())
        return f"{type(self).__name__}({shown})"


def frozen(value: Any) -> Any:
    """A value as a table holds it: arrays and lists as tuples, and NumPy's numbers as Python's."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return value
    if all(type(item) is float for item in value):  # as most are, and there may be millions
        return tuple(value)
    return tuple(map(frozen, value))


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """From dotted names to the tables of a TOML document."""
    document: dict[str, Any] = {}
    for dotted, value in values.items():
        *tables, name = dotted.split(".")
        inner = document
        for each in tables:
            inner = inner.setdefault(each, {})
        inner[name] = value
    return document


def unnest(document: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The inverse of `nest`."""
    values: dict[str, Any] = {}
    for name, value in document.items():
        is_table = isinstance(value, Mapping)
        values |= unnest(value, f"{prefix}{name}.") if is_table else {prefix + name: value}
    return values


def _shortened(value: Any) -> str:
    if not isinstance(value, tuple):
        return f"{value:.4g}" if isinstance(value, float) else repr(value)
    if value and isinstance(value[0], tuple):
        return f"<{len(value)} × {len(value[0])}>"
    return f"[{abridged(value, _ITEMS_SHOWN, _shortened)}]"
