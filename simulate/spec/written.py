"""A spec as it is written: each key's type, limits and plain default, before any is resolved.

None means that the key was left out. A field's description completes "expected ...".
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, StrictBool, StrictStr
from pydantic.fields import FieldInfo

from simulate.experiment import Table
from simulate.methods import METHODS
from simulate.methods.dynamics import PATH_METHODS
from simulate.spec.values import (
    LARGEST,
    MAX_EXAMPLES,
    MAX_EXPERIMENTS,
    MAX_INPUTS,
    MAX_PIECES,
    MAX_TIMES,
    MAX_UNITS,
    SMALLEST,
    AnyNumberOf,
    AsWord,
    Centres,
    Coefficients,
    Column,
    Columns,
    Distinct,
    Finite,
    FlatOrRows,
    Frame,
    List,
    NonNegative,
    Positive,
    PositiveOrInf,
    Size,
    Start,
    Whole,
    name_in,
)
from simulate.tasks.ensembles import ENSEMBLES
from theory.basis import KERNELS, PRIOR_KINDS

_RANGE = f"from {SMALLEST:g} to {LARGEST:g}"
_POSITIVE = f"a positive number, {_RANGE}"
_RATIOS = f"different positive numbers, {_RANGE}"
_WIDTHS = f"a positive number ({_RANGE}), or one for each unit"
_COEFFICIENTS = '"gaussian" or a list of finite numbers'
_CENTRES = (
    '"inputs", "gaussian", "grid", "pivoted", with data "kmeans" or "rows", a table\'s path, '
    f"or up to {MAX_UNITS:,} equal rows of finite numbers"
)
_SCALES = f"a positive number ({_RANGE}), or one for each input"
_BOUND = "a finite number, or one for each input"
_COLUMN = "the name or position of a column"
_COLUMNS = "the names or positions of columns"
_SWITCH = "true or false"


def _expects(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def _whole(least: int, most: int, default: int | None = None) -> Any:
    return _expects(f"a whole number from {least} to {most:,}", default, ge=least, le=most)


def _one_of(names: Iterable[str]) -> Any:
    return _expects(" or ".join(f'"{name}"' for name in names))


def _some_of(names: Iterable[str], default: tuple[str, ...] | None = None) -> Any:
    return _expects("one or more of " + ", ".join(f'"{name}"' for name in names), default)


class WrittenData(Table):
    file: Path | None = _expects("the path of a text file, a workbook or Parquet")
    table: Frame | None = _expects("a pandas DataFrame")
    header: StrictBool | None = _expects(_SWITCH)
    decimal: Literal[".", ","] | None = _expects('"." or ","')
    sheet: str | None = _expects("the name of a sheet", coerce_numbers_to_str=True)
    label: Column | None = _expects(_COLUMN)
    inputs: Columns | None = _expects(_COLUMNS)
    ignore: Columns | None = _expects(_COLUMNS)
    ignore_rows: AnyNumberOf[Whole] | None = _expects(
        "the numbers of lines or rows, as messages give them"
    )
    categories: Columns | None = _expects(_COLUMNS)
    groups: Column | None = _expects(_COLUMN)
    time: Column | None = _expects(_COLUMN)
    day_first: StrictBool | None = _expects(_SWITCH)
    lags: Distinct[Size] | None = _expects("different whole numbers, each at least 1")
    missing: Annotated[Literal["refuse", "drop"], AsWord] = _expects('"refuse" or "drop"', "refuse")
    missing_values: AnyNumberOf[StrictStr | Finite] | None = _expects("numbers or texts")
    standardise: StrictBool = _expects(_SWITCH, True)
    copies: List[tuple[str, Path]] | None = _expects("pairs, as a run folder's spec.toml has them")


class WrittenInputs(Table):
    kind: Annotated[Literal["gaussian", "uniform"], AsWord] | None = _one_of(
        ["gaussian", "uniform"]
    )
    covariance: FlatOrRows | None = _expects("a variance, one for each input, or a matrix's rows")
    means: FlatOrRows | None = _expects("a number for each input, or rows of them for a mixture")
    shares: List[Positive] | None = _expects("a positive number for each row of inputs.means")
    low: List[Finite] | None = _expects(_BOUND)
    high: List[Finite] | None = _expects(_BOUND)
    nodes: Whole | None = _whole(2**10, 2**24)


class WrittenStudent(Table):
    inputs: Whole | None = _whole(1, MAX_INPUTS)
    units: Whole | None = _whole(1, MAX_UNITS)
    centres: Centres | None = _expects(_CENTRES)
    widths: List[Positive] | None = _expects(_WIDTHS)
    adapt: Distinct[Annotated[Literal["weights", "centres", "widths"], AsWord]] = _some_of(
        ["weights", "centres", "widths"], ("weights",)
    )
    kernel: Annotated[str, AsWord, name_in(KERNELS)] | None = _one_of(KERNELS)
    scales: List[Positive] | None = _expects(_SCALES)
    tune: StrictBool | None = _expects(_SWITCH)
    optimism: Positive | None = _expects("a positive number, as a resolved spec has it")


class WrittenTarget(Table):
    kind: Annotated[Literal["rbf", "linear", "formula"], AsWord] | None = _one_of(
        ["rbf", "linear", "formula"]
    )
    formula: str | None = _expects('text such as "tanh(x1 - 2 * x2)"', coerce_numbers_to_str=True)
    units: Whole | None = _whole(1, MAX_UNITS)
    weights: Coefficients | None = _expects(_COEFFICIENTS)
    centres: Centres | None = _expects(_CENTRES)
    widths: List[Positive] | None = _expects(_WIDTHS)
    kernel: Annotated[str, AsWord, name_in(KERNELS)] | None = _one_of(KERNELS)
    scales: List[Positive] | None = _expects(_SCALES)
    gamma: Coefficients | None = _expects(_COEFFICIENTS)
    noise: NonNegative = _expects(f"0 or {_POSITIVE}", 0.0)
    follow: StrictBool | None = _expects(_SWITCH)


class WrittenPrior(Table):
    kind: Annotated[str, AsWord, name_in(PRIOR_KINDS)] | None = _one_of(PRIOR_KINDS)
    weights: PositiveOrInf = _expects(f"{_POSITIVE}, or inf for the flat prior", 10.0)
    centres: Positive | None = _expects(_POSITIVE)
    log_widths: Positive | None = _expects("a positive number up to 10", le=10)


class WrittenSweep(Table):
    examples: Distinct[Size] | None = _expects(
        f"different whole numbers from 1 to {MAX_EXAMPLES:,}"
    )
    alpha: Distinct[Positive] | None = _expects(_RATIOS)
    temperature: Distinct[NonNegative] | None = _expects(f"different numbers, each 0 or {_RANGE}")
    alpha_beta: Distinct[Positive] | None = _expects(_RATIOS)
    training_sets: Whole = _whole(1, 10**8, default=200)
    methods: Distinct[Annotated[str, AsWord, name_in(METHODS)]] | None = _some_of(METHODS)
    ensembles: Distinct[Annotated[str, AsWord, name_in(ENSEMBLES)]] | None = _some_of(ENSEMBLES)
    draws: Whole = _whole(1, MAX_EXPERIMENTS, default=1)
    criteria: StrictBool | None = _expects(_SWITCH)
    simulate_up_to: Whole | None = _whole(1, MAX_EXAMPLES)


class WrittenSampler(Table):
    steps: Whole | None = _whole(8, 10**15)
    warmup: Whole | None = _whole(0, 10**15)
    chains: Whole = _whole(1, 1024, default=4)
    step_size: Positive | None = _expects(_POSITIVE)
    precondition: StrictBool = _expects(_SWITCH, True)
    tempering: StrictBool | None = _expects(_SWITCH)
    start: Annotated[Literal["dispersed", "target"], AsWord] = _expects(
        '"dispersed" or "target"', "dispersed"
    )


class WrittenSchedule(Table):
    times: List[NonNegative] | None = _expects(
        f"up to {MAX_PIECES} increasing numbers, each 0 or {_RANGE}", max_length=MAX_PIECES
    )
    temperature: List[NonNegative] | None = _expects(f"a factor for each time: 0, or {_RANGE}")
    rate: List[Positive] | None = _expects(f"a factor for each time, {_RANGE}")


class WrittenDynamics(Table):
    times: Distinct[NonNegative] | None = _expects(
        f"up to {MAX_TIMES:,} different numbers, each 0 or {_RANGE}", max_length=MAX_TIMES
    )
    start: Start = _expects('"zero", "prior", or a weight for each unit', "zero")
    methods: Distinct[Annotated[str, AsWord, name_in(PATH_METHODS)]] | None = _some_of(PATH_METHODS)
    step: Positive | None = _expects(_POSITIVE)
    rate: Positive | None = _expects(_POSITIVE)
    batch: Whole | None = _whole(1, 10**8)
    schedule: WrittenSchedule = Field(default_factory=WrittenSchedule)


class WrittenSpec(Table):
    seed: Whole = _whole(0, 2**63 - 1, default=0)
    data: WrittenData = Field(default_factory=WrittenData)
    inputs: WrittenInputs = Field(default_factory=WrittenInputs)
    student: WrittenStudent = Field(default_factory=WrittenStudent)
    target: WrittenTarget = Field(default_factory=WrittenTarget)
    prior: WrittenPrior = Field(default_factory=WrittenPrior)
    sweep: WrittenSweep = Field(default_factory=WrittenSweep)
    sampler: WrittenSampler = Field(default_factory=WrittenSampler)
    dynamics: WrittenDynamics = Field(default_factory=WrittenDynamics)


TABLES: dict[str, Any] = {
    name: field.annotation for name, field in WrittenSpec.model_fields.items() if name != "seed"
} | {"dynamics.schedule": WrittenSchedule}
FIELDS: dict[str, FieldInfo] = {"seed": WrittenSpec.model_fields["seed"]} | {
    f"{name}.{key}": field
    for name in TABLES
    for key, field in TABLES[name].model_fields.items()
    if f"{name}.{key}" not in TABLES
}


def _holds_integers(annotation: Any) -> bool:
    return annotation is int or any(map(_holds_integers, get_args(annotation)))


COUNTS = {key for key, field in FIELDS.items() if _holds_integers(field.annotation)}
