"""The kinds of value in a spec. Each forgives what is unambiguous."""

import functools
import math
import os
import reprlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    InstanceOf,
    StrictBool,
    StrictInt,
    StrictStr,
    Tag,
    TypeAdapter,
    ValidationError,
)

from simulate.common.abridged import abridged
from simulate.common.limits import LARGEST, MAX_EXAMPLES, MAX_INPUTS, MAX_UNITS, SMALLEST
from simulate.tables.dataset import Dataset

Layout = Literal["inputs", "gaussian", "grid", "pivoted", "kmeans", "rows"]
LAYOUTS = get_args(Layout)  # the ways to make centres without listing them

Item = TypeVar("Item")
Numbers = tuple[float, ...]

_LONGEST_TEXT = 300  # that a message quotes
_SHORT = reprlib.Repr()
_SHORT.maxother = 100


@dataclass(frozen=True, eq=False)
class Accepts:
    """What may be written for a key.

    Attributes:
        annotation: As pydantic reads it.
        description: It completes "expected ...".
    """

    annotation: Any
    description: str

    def read(self, key: str, value: Any) -> Any:
        """The value in its tidy form. ValueError says what was expected, and where it was not."""
        try:
            return self._adapter.validate_python(value)
        except ValidationError as invalid:
            error = invalid.errors()[0]
        entries = [place for place in error["loc"] if isinstance(place, int)]
        detail = ""
        if isinstance(value, list) and not entries and error["type"].endswith("_type"):
            detail = f'; to try several values, put "{key}" under [vary]'
        elif error["type"] == "value_error":
            detail = f" ({error['ctx']['error']})"
        elif entries and isinstance(value, list) and len(value) > 1:
            detail = f" (entry {entries[0] + 1} has {show(error['input'])})"
        raise ValueError(f"expected {self.description}{detail}")

    @functools.cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)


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


def word(text: Any) -> Any:
    """A name in the spelling that the code uses."""
    if not isinstance(text, str):
        return text
    return (
        text.strip()
        .lower()
        .replace("center", "centre")
        .replace("-", "_")
        .replace("k_means", "kmeans")
    )


def words_in(value: Any) -> set[str]:
    """The names in a value that has not been checked yet."""
    return {word(item) for item in _listed(value) if isinstance(item, str)}


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("true and false are not numbers")
    return value


def _rounded_if_nearly_whole(value: Any) -> Any:
    """As np.geomspace leaves 32.00000000000001."""
    if (
        isinstance(value, float)
        and math.isfinite(value)
        and math.isclose(value, round(value), rel_tol=1e-13)
    ):
        return round(value)
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("a value is repeated")
    return values


def _zero_or_sizeable(value: float) -> float:
    if 0 < value < SMALLEST:
        raise ValueError("too small")
    return value


def _sizeable_or_inf(value: float) -> float:
    if LARGEST < value < float("inf"):
        raise ValueError("too large")
    return value


def _rectangular(rows: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise ValueError(f"row {number} has {len(row)} numbers, but row 1 has {len(rows[0])}")
    return rows


def is_rows(value: Any) -> bool:
    """Whether it is a list of lists."""
    return any(isinstance(item, list | tuple) for item in _listed(value))


def _form_of_centres(value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        return "frame"
    if isinstance(value, str | os.PathLike):
        return "layout" if word(value) in LAYOUTS else "file"
    return _form_of_numbers(value)


def _form_of_numbers(value: Any) -> str:
    return "rows" if is_rows(value) else "flat"


def _form_of_coefficients(value: Any) -> str:
    return "drawn" if isinstance(value, str) and word(value) == "gaussian" else "listed"


def _form_of_start(value: Any) -> str:
    return "named" if isinstance(value, str) else "listed"


AsWord = BeforeValidator(word)
Whole = Annotated[int, BeforeValidator(_rounded_if_nearly_whole), BeforeValidator(_not_boolean)]
Real = Annotated[float, BeforeValidator(_not_boolean)]
Finite = Annotated[Real, Field(ge=-LARGEST, le=LARGEST)]
Positive = Annotated[Real, Field(ge=SMALLEST, le=LARGEST)]
NonNegative = Annotated[Real, Field(ge=0, le=LARGEST), AfterValidator(_zero_or_sizeable)]
PositiveOrInf = Annotated[Real, Field(ge=SMALLEST), AfterValidator(_sizeable_or_inf)]
Size = Annotated[Whole, Field(ge=1, le=MAX_EXAMPLES)]

# One value stands for a list of one.
List = Annotated[
    tuple[Item, ...], Field(min_length=1, max_length=MAX_INPUTS), BeforeValidator(_listed)
]
Distinct = Annotated[List[Item], AfterValidator(_distinct)]
Rows = Annotated[
    tuple[List[Finite], ...],
    Field(min_length=1, max_length=MAX_UNITS),
    AfterValidator(_rectangular),
]
Centres = Annotated[
    Annotated[Layout, AsWord, Tag("layout")]
    | Annotated[Path, Tag("file")]
    | Annotated[InstanceOf[pd.DataFrame], Tag("frame")]
    | Annotated[Rows, Tag("rows")]
    | Annotated[List[Finite], Tag("flat")],  # one centre, or one coordinate for each
    Discriminator(_form_of_centres),
]
FlatOrRows = Annotated[
    Annotated[Rows, Tag("rows")] | Annotated[List[Finite], Tag("flat")],
    Discriminator(_form_of_numbers),
]
Frame = InstanceOf[pd.DataFrame] | InstanceOf[pd.Series] | InstanceOf[Dataset]
Column = StrictStr | StrictInt  # a name or a position
AnyNumberOf = Annotated[tuple[Item, ...], BeforeValidator(_listed)]
Columns = AnyNumberOf[Column]
Coefficients = Annotated[
    Annotated[Literal["gaussian"], AsWord, Tag("drawn")] | Annotated[List[Finite], Tag("listed")],
    Discriminator(_form_of_coefficients),
]
Start = Annotated[
    Annotated[Literal["zero", "prior"], AsWord, Tag("named")]
    | Annotated[List[Finite], Tag("listed")],
    Discriminator(_form_of_start),
]


RANGE = f"from {SMALLEST:g} to {LARGEST:g}"
SWITCH = Accepts(StrictBool, "true or false")
POSITIVE = Accepts(Positive, f"a positive number, {RANGE}")
WIDTHS = Accepts(List[Positive], f"a positive number ({RANGE}), or one for each unit")
SCALES = Accepts(List[Positive], f"a positive number ({RANGE}), or one for each input")
FOR_EACH_INPUT = Accepts(List[Finite], "a finite number, or one for each input")
CENTRES = Accepts(
    Centres,
    '"inputs", "gaussian", "grid", "pivoted", with data "kmeans" or "rows", a table\'s path, '
    f"or up to {MAX_UNITS:,} equal rows of finite numbers",
)


def whole(least: int, most: int) -> Accepts:
    """A whole number in a range, with both its ends."""
    limited = Annotated[Whole, Field(ge=least, le=most)]
    return Accepts(limited, f"a whole number from {least} to {most:,}")


def whole_or_inf(least: int, most: int) -> Accepts:
    """Likewise, or inf."""
    finite = whole(least, most)
    endless = Annotated[float, Field(ge=math.inf)]
    return Accepts(finite.annotation | endless, f"{finite.description}, or inf")


def one_of(names: Collection[str]) -> Accepts:
    """One of these names, in any letter case."""
    return Accepts(_name_in(names), " or ".join(f'"{name}"' for name in names))


def some_of(names: Collection[str]) -> Accepts:
    """A list of different ones of these names."""
    name = _name_in(names)
    description = "one or more of " + ", ".join(f'"{name}"' for name in names)
    return Accepts(Distinct[name], description)  # type: ignore[valid-type]


def _name_in(names: Collection[str]) -> Any:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f'there is no "{name}"')
        return name

    return Annotated[str, AsWord, AfterValidator(check)]
