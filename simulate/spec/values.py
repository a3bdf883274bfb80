"""The kinds of value in a spec. Each forgives what is unambiguous."""

import math
import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    InstanceOf,
    StrictInt,
    StrictStr,
    Tag,
)

from simulate.tables.dataset import Dataset

LARGEST, SMALLEST = 1e30, 1e-30  # so that products of a few values stay inside float64
MAX_INPUTS, MAX_UNITS, MAX_EXAMPLES = 10_000, 4_000, 10**12
MAX_EXPERIMENTS = 5_000  # in a study
MAX_TIMES = 1_000
MAX_PIECES = 100  # of a schedule
Layout = Literal["inputs", "gaussian", "grid", "pivoted", "kmeans", "rows"]
LAYOUTS = get_args(Layout)  # the ways to make centres without listing them

Item = TypeVar("Item")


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


def name_in(names: Any) -> AfterValidator:
    """Accept only one of these names."""

    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f'there is no "{name}"')
        return name

    return AfterValidator(check)
