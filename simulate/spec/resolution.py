"""Working out a spec key by key, so that every mistake is found in one go and is told once."""

import itertools
import operator
import zlib
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from simulate.experiment import Numbers
from simulate.spec.keys import KEYS_OF_KIND, nest, of_a_study, show
from simulate.spec.written import FIELDS, WrittenSpec


class Unresolved(Exception):
    """A key has no value, because it or a key that it needs has been refused."""


Rule = Callable[["Resolution", str], Any]  # gives the resolved value of a key
Result = TypeVar("Result")


class Resolution:
    """A written spec on its way to an experiment. `resolution[key]` is a key's resolved value.

    Args:
        typed: The keys as the user gave them, by dotted name.
        rules: For each key that is more than its written value.
        folder: Where relative paths start.
        draw: Which of the independent draws to make of whatever is drawn.
        shared: What `once` has made for the other experiments of a study.

    Attributes:
        problems: A sentence for each key that has been refused.
    """

    def __init__(
        self,
        typed: Mapping[str, Any],
        rules: Mapping[str, Rule],
        folder: Path,
        *,
        draw: int = 0,
        shared: dict[Hashable, Any] | None = None,
    ) -> None:
        self.draw = draw
        self._shared = {} if shared is None else shared
        self.typed = typed
        self.folder = folder
        self._rules = rules
        self.problems: dict[str, str] = {}
        self._resolved: dict[str, Any] = {}
        own = {key: value for key, value in typed.items() if not of_a_study(key)}
        try:
            self._written = WrittenSpec.model_validate(nest(own))
        except ValidationError as invalid:
            for error in reversed(invalid.errors()):  # so that each key keeps its first
                names = itertools.accumulate(map(str, error["loc"]), "{}.{}".format)
                key = next(name for name in names if name in FIELDS)
                self._note(key, expectation(key, typed[key], error))
            sound = {key: value for key, value in own.items() if key not in self.problems}
            self._written = WrittenSpec.model_validate(nest(sound))

    def __getitem__(self, key: str) -> Any:
        if key not in self._resolved:
            self._resolved[key] = self._rules.get(key, Resolution.written)(self, key)
        return self._resolved[key]

    def has_table(self, name: str) -> bool:
        """Whether any key of this table, such as "data", was given."""
        return any(key.startswith(f"{name}.") for key in self.typed)

    @property
    def adaptive(self) -> bool:
        """Whether more than the student's weights adapt."""
        return len(self["student.adapt"]) > 1

    def with_keys(self, typed: Mapping[str, Any]) -> "Resolution":
        """Another spec of the same study and draw."""
        return Resolution(typed, self._rules, self.folder, draw=self.draw, shared=self._shared)

    def for_draw(self, draw: int) -> "Resolution":
        """The same spec, in another draw."""
        return Resolution(self.typed, self._rules, self.folder, draw=draw, shared=self._shared)

    def once(self, name: Hashable, make: Callable[[], Result]) -> Result:
        """Something slow to make, which the experiments of a study share under this name."""
        if name not in self._shared:
            self._shared[name] = make()
        return self._shared[name]

    def random(self, key: str) -> np.random.Generator:
        """Each key has its own stream in each draw, so changing one leaves the others' alone."""
        entropy = [self["seed"], zlib.crc32(key.encode())]
        draw = [self.draw] if self.draw else []
        return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=draw))

    def of_length(self, size: str, key: str, values: Numbers) -> Numbers:
        """The values of a key, which must be as many as the key `size` says."""
        if len(values) != self[size]:
            self.refuse(key, f"has {len(values)} values, but {size} is {self[size]}")
        return values

    def one_for_each(self, size: str, key: str, values: Numbers) -> Numbers:
        """Likewise, but one value stands for all."""
        return self.of_length(size, key, values * self[size] if len(values) == 1 else values)

    def written(self, key: str) -> Any:
        """A key's value in the `WrittenSpec`: checked and tidied, but not resolved."""
        if key in self.problems:
            raise Unresolved(key)
        return operator.attrgetter(key)(self._written)

    def refuse(self, key: str, advice: str) -> NoReturn:
        """Say what is wrong with a key. This replaces any more general reason given before."""
        self._note(key, advice)
        raise Unresolved(key)

    def _note(self, key: str, advice: str) -> None:
        said = f" = {show(self.typed[key])}" if key in self.typed else ""
        self.problems[key] = f"{key}{said}: {advice}"


def only_with(table: str, rule: Rule) -> Rule:
    """Make a key None in a spec that does not have this table."""
    return lambda spec, key: rule(spec, key) if spec.has_table(table) else None


def only_for_its_kind(rule: Rule) -> Rule:
    """Make a key None for the other kinds of target or of inputs, which refuse it."""

    def resolve(spec: Resolution, key: str) -> Any:
        table, _, name = key.partition(".")
        kinds = [kind for kind, names in KEYS_OF_KIND[table].items() if name in names]
        if spec[f"{table}.kind"] in kinds:
            return rule(spec, key)
        if key in spec.typed:
            spec.refuse(key, f"only for {table}.kind = {' or '.join(map(show, kinds))}")
        return None

    return resolve


def expectation(key: str, value: Any, error: ErrorDetails) -> str:
    """What a key takes, and where in `value` pydantic found otherwise."""
    entries = [place for place in error["loc"] if isinstance(place, int)]
    detail = ""
    if isinstance(value, list) and not entries and error["type"].endswith("_type"):
        detail = f'; to try several values, put "{key}" under [vary]'
    elif error["type"] == "value_error":
        detail = f" ({error['ctx']['error']})"
    elif entries and isinstance(value, list) and len(value) > 1:
        detail = f" (entry {entries[0] + 1} has {show(error['input'])})"
    return f"expected {FIELDS[key].description}{detail}"
