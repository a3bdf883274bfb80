"""Working out a spec key by key, so that every mistake is found in one go and is told once."""

import dataclasses
import math
import zlib
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from simulate.spec.table import Key, Table, frozen
from simulate.spec.values import Numbers, show

# The keys of [data] that only say where its table comes from.
SOURCE_KEYS = tuple(
    f"data.{name}"
    for name in ("file", "table", "copies", "header", "decimal", "sheet", "ignore_rows")
)
SCENARIO_TABLES = ("data.", "inputs.", "student.", "target.", "prior.")

Result = TypeVar("Result")
AnyTable = TypeVar("AnyTable", bound=Table)


class Unresolved(Exception):
    """A key has no value, because it or a key that it needs has been refused."""


class Earlier(NamedTuple):
    """A resolution that was finished before, of which a new one keeps what still holds.

    Attributes:
        given: The keys that it was given, but for the SOURCE_KEYS.
        values: What it resolved them to, likewise.
        table_checksum: Of its data, if it had any.
    """

    given: Mapping[str, Any]
    values: Mapping[str, Any]
    table_checksum: str | None


class Resolution:
    """The keys of a spec on their way to values. `keys[name]` is the resolved value of one.

    Args:
        given: The keys as the user gave them, by dotted name.
        declared: Every key that a spec may have.
        folder: Where relative paths start.
        earlier: The resolution that these keys come from, if any.
        shared: What `once` has made for the other experiments of a study.

    Attributes:
        problems: A sentence for each key that has been refused.
    """

    def __init__(
        self,
        given: Mapping[str, Any],
        declared: Mapping[str, Key],
        folder: Path,
        *,
        earlier: Earlier | None = None,
        shared: dict[Hashable, Any] | None = None,
    ) -> None:
        self.given = given
        self.folder = folder
        self.earlier = earlier
        self.problems: dict[str, str] = {}
        self._declared = declared
        self._shared = {} if shared is None else shared
        self._tables = {name.rpartition(".")[0] for name in given}
        self._resolved: dict[str, Any] = {}
        self._written = {}
        for name in (name for name in given if name in declared):
            try:
                self._written[name] = declared[name].accepts.read(name, given[name])
            except ValueError as error:
                self._note(name, str(error))

    def __getitem__(self, name: str) -> Any:
        if name not in self._resolved:
            self._resolved[name] = frozen(self._resolve(name))
        return self._resolved[name]

    def written(self, name: str) -> Any:
        """A key's value as it was given, checked and tidied, or else its default."""
        if name in self.problems:
            raise Unresolved(name)
        return self._written.get(name, self._declared[name].default)

    def alternative(self, name: str) -> str:
        """The key that may be given instead of this one, or nothing."""
        return self._declared[name].instead_of

    def refuse(self, name: str, advice: str) -> NoReturn:
        """Say what is wrong with a key. This replaces any more general reason given before."""
        self._note(name, advice)
        raise Unresolved(name)

    def has_table(self, name: str) -> bool:
        """Whether any key of this table, such as "data", was given."""
        return any(each == name or each.startswith(f"{name}.") for each in self._tables)

    def table(self, name: str, kind: type[AnyTable]) -> AnyTable:
        """One whole table, resolved."""
        if name not in self._resolved:
            names = (field.name for field in dataclasses.fields(kind))
            self._resolved[name] = kind(**{each: self[f"{name}.{each}"] for each in names})
        return self._resolved[name]

    @property
    def adaptive(self) -> bool:
        """Whether more than the student's weights adapt."""
        return len(self["student.adapt"]) > 1

    @property
    def endless(self) -> bool:
        """Whether the student has infinitely many units."""
        return self._written.get("student.units") == math.inf

    @cached_property
    def changed(self) -> list[str]:
        """The keys that are not as they were given to the `earlier` resolution."""
        assert self.earlier
        then, now = self.earlier.given, self.given
        names = [name for name in {**now, **then} if name not in SOURCE_KEYS]
        changed = [name for name in names if not _is_same(then.get(name), now.get(name))]
        if self.has_table("data") and self["data.table"].checksum != self.earlier.table_checksum:
            changed.append("data.table")
        return changed

    @cached_property
    def kept(self) -> Mapping[str, Any]:
        """The `earlier` values, as long as no key has changed that the scenario comes from.

        The scenario is then the very same on any machine.
        """
        if not self.earlier:
            return {}
        deciding = (name for name in self.changed if name != "target.follow")
        is_new = any(name.startswith((*SCENARIO_TABLES, "origin.draw")) for name in deciding)
        return {} if is_new else self.earlier.values

    def with_keys(self, given: Mapping[str, Any]) -> "Resolution":
        """Another spec of the same study."""
        return Resolution(
            given, self._declared, self.folder, earlier=self.earlier, shared=self._shared
        )

    def once(self, name: Hashable, make: Callable[[], Result]) -> Result:
        """Something slow to make, which the experiments of a study share under this name."""
        if name not in self._shared:
            self._shared[name] = make()
        return self._shared[name]

    @property
    def draw(self) -> tuple[int, int]:
        """The seed of whatever is drawn, and which of its independent draws this is."""
        seed = self.written("origin.seed")
        return self["seed"] if seed is None else seed, self.written("origin.draw")

    def random(self, name: str) -> np.random.Generator:
        """A key's own stream in this `draw`, so that changing one key leaves the others' alone."""
        seed, number = self.draw
        entropy = [seed, zlib.crc32(name.encode())]
        return np.random.default_rng(
            np.random.SeedSequence(entropy, spawn_key=[number] if number else [])
        )

    def of_length(self, size: str, name: str, values: Numbers) -> Numbers:
        """The values of a key, which must be as many as the key `size` says."""
        if len(values) != self[size]:
            self.refuse(name, f"has {len(values)} values, but {size} is {self[size]}")
        return values

    def one_for_each(self, size: str, name: str, values: Numbers) -> Numbers:
        """The values of a key, as many as the key `size` says. One value stands for all."""
        return self.of_length(size, name, values * self[size] if len(values) == 1 else values)

    def _resolve(self, name: str) -> Any:
        key = self._declared[name]
        if reason := self._why_not_applicable(name, key):
            return self.refuse(name, reason) if name in self.given else None
        is_kept = name not in SOURCE_KEYS and name in self.kept
        if is_kept and (name.startswith(SCENARIO_TABLES) or not self.changed):
            return self.kept[name]
        return key.rule(self, name) if key.rule else self.written(name)

    def _why_not_applicable(self, name: str, key: Key) -> str:
        if reason := key.table.why_absent(self) if key.table else "":
            return reason
        kind = f"{name.rpartition('.')[0]}.kind"
        if key.kinds and self[kind] not in key.kinds:
            return f"only for {kind} = {' or '.join(map(show, key.kinds))}"
        return ""

    def _note(self, name: str, advice: str) -> None:
        said = f" = {show(self.given[name])}" if name in self.given else ""
        self.problems[name] = f"{name}{said}: {advice}"


def _is_same(then: Any, now: Any) -> bool:
    """What was given before holds no DataFrame, which could not be compared."""
    return type(then) is type(now) and then == now
