"""The kinds of value in a spec. Each forgives what is unambiguous and says what would be right."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

LARGEST, SMALLEST = 1e30, 1e-30  # so that products of a few values stay inside float64
MAX_INPUTS, MAX_UNITS, MAX_EXAMPLES = 10_000, 4_000, 10**12


def word(text: Any) -> Any:
    """A name in the spelling that the code uses."""
    if not isinstance(text, str):
        return text
    return text.strip().lower().replace("center", "centre").replace("-", "_")


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("true and false are not numbers")
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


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


def whole(least: int, most: int) -> Any:
    right = f"a whole number from {least} to {most:,}"
    return Annotated[int, Field(ge=least, le=most, description=right), BeforeValidator(_number)]


def real(least: float, most: float, right: str) -> Any:
    return Annotated[float, Field(ge=least, le=most, description=right), BeforeValidator(_number)]


def one_of(*names: str) -> Any:
    right = " or ".join(f'"{name}"' for name in names)
    return Annotated[Literal[names], Field(description=right), BeforeValidator(word)]


def list_of(item: Any, right: str, most: int = MAX_INPUTS, distinct: bool = False) -> Any:
    size = Field(min_length=1, max_length=most, description=right)
    kind = Annotated[tuple[item, ...], size, BeforeValidator(_listed)]
    return Annotated[kind, AfterValidator(_distinct)] if distinct else kind


def some_of(*names: str) -> Any:
    right = "one or more of " + ", ".join(f'"{name}"' for name in names)
    return list_of(one_of(*names), right, distinct=True)


_POSITIVE = f"from {SMALLEST:g} to {LARGEST:g}"
Finite: Any = real(-LARGEST, LARGEST, f"a number of size up to {LARGEST:g}")
Positive: Any = real(SMALLEST, LARGEST, f"a positive number, {_POSITIVE}")
NonNegative: Any = Annotated[
    real(0, LARGEST, f"0 or a positive number, {_POSITIVE}"), AfterValidator(_zero_or_sizeable)
]
PositiveOrInf: Any = Annotated[
    real(SMALLEST, float("inf"), f"a positive number, {_POSITIVE}, or inf for the flat prior"),
    AfterValidator(_sizeable_or_inf),
]
Switch: Any = Annotated[bool, Field(strict=True, description="true or false")]
Inputs: Any = whole(1, MAX_INPUTS)
Units: Any = whole(1, MAX_UNITS)
Coefficients: Any = list_of(Finite, '"gaussian" or a list of finite numbers')
Widths: Any = list_of(Positive, f"a positive number ({_POSITIVE}), or one for each unit", MAX_UNITS)
Centres: Any = Annotated[
    list_of(
        list_of(Finite, ""),
        f'"gaussian", "grid", a CSV path, or up to {MAX_UNITS:,} equal rows of finite numbers',
        MAX_UNITS,
    ),
    AfterValidator(_rectangular),
]
Seed: Any = whole(0, 2**63 - 1)
Examples: Any = list_of(
    whole(1, MAX_EXAMPLES), f"different whole numbers from 1 to {MAX_EXAMPLES:,}", distinct=True
)
Ratios: Any = list_of(Positive, f"different positive numbers, {_POSITIVE}", distinct=True)
Temperatures: Any = list_of(NonNegative, f"different numbers, each 0 or {_POSITIVE}", distinct=True)
Sets: Any = whole(1, 10**8)
Steps: Any = whole(8, 10**15)
Warmup: Any = whole(0, 10**15)
Chains: Any = whole(1, 1024)
LogSpread: Any = real(SMALLEST, 10, "a positive number up to 10")
Kind: Any = one_of("rbf", "linear")
Start: Any = one_of("dispersed", "target")
Adapt: Any = some_of("weights", "centres", "widths")
Methods: Any = some_of("exact", "langevin", "metropolis", "mala", "hmc")
Ensembles: Any = some_of("quenched", "high_t")
