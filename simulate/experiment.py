"""An experiment: what a spec resolves to, with nothing left to draw, inherit or look up.

docs/spec.md describes each key. A key added later must default to None, so that stored runs keep
their meaning and their fingerprints.
"""

import functools
import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, model_validator

from simulate.common.abridged import abridged
from simulate.tables.dataset import Dataset
from simulate.tables.selection import select
from simulate.tasks.ensembles import Ensemble
from simulate.tasks.held_out import HeldOut
from theory.basis import Basis
from theory.inputs import GaussianInputs, Inputs, UniformInputs
from theory.networks import FormulaTarget, LinearTarget, Network, Rule
from theory.populations.rule import usual_nodes
from theory.schedule import CONSTANT, Schedule

Numbers = tuple[float, ...]
PLAIN_UNITS = {"kernel": "gaussian", "scales": 1.0}  # what None stands for, in a student or target
_ONE_FOR_ALL = {"widths", "scales", "covariance", "low", "high"}  # keys that may be one number
_ITEMS_SHOWN = 4  # of a list, in a repr


class Point(NamedTuple):
    """A place in a sweep: P and T."""

    examples: int
    temperature: float


class Table(BaseModel):
    """A table of a spec. It cannot change, and has no keys but its own."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """The keys that are set, with long lists cut short."""
        return ((key, _Shortened(value)) for key, value in self if value is not None)


class _Shortened(NamedTuple):
    value: Any

    def __repr__(self) -> str:
        if not isinstance(self.value, tuple):
            return f"{self.value:.4g}" if isinstance(self.value, float) else repr(self.value)
        if self.value and isinstance(self.value[0], tuple):
            return f"<{len(self.value)} × {len(self.value[0])}>"
        return f"[{abridged([_Shortened(item) for item in self.value], _ITEMS_SHOWN)}]"


class Student(Table):
    """The network that is trained. Centres and widths that adapt only start out from these."""

    inputs: int
    units: int
    centres: tuple[Numbers, ...]
    widths: Numbers
    adapt: tuple[Literal["weights", "centres", "widths"], ...]
    kernel: str | None = None
    scales: Numbers | None = None
    tune: bool | None = None
    optimism: float | None = None

    @model_validator(mode="after")
    def _has_its_own_shape(self) -> Self:
        lengths = [len(centre) for centre in self.centres]
        if lengths != [self.inputs] * self.units or len(self.widths) != self.units:
            raise ValueError("the centres and widths do not match `units` and `inputs`")
        return self

    @property
    def basis(self) -> Basis:
        """Its units, as an object of `theory`."""
        return _basis_of(self)

    @property
    def adaptive(self) -> bool:
        """Whether more than the weights adapt."""
        return len(self.adapt) > 1

    @property
    def held_out_factor(self) -> float:
        """What simulated held-out errors are multiplied by: the optimism, if it was tuned."""
        return (self.tune and self.optimism) or 1.0

    @property
    def parameters(self) -> int:
        """q, the number of adapted parameters."""
        return count_parameters(units=self.units, inputs=self.inputs, adapt=self.adapt)


class Target(Table):
    """The rule that labels the examples. The keys of another `kind` are None."""

    kind: Literal["rbf", "linear", "formula"]
    formula: str | None = None
    units: int | None = None
    weights: Numbers | None = None
    centres: tuple[Numbers, ...] | None = None
    widths: Numbers | None = None
    kernel: str | None = None
    scales: Numbers | None = None
    gamma: Numbers | None = None
    noise: float

    @property
    def rule(self) -> Rule:
        """The target as an object of `theory`, which can be called on rows of inputs."""
        if self.formula:
            return FormulaTarget(self.formula, self.gamma)
        if self.gamma:
            return LinearTarget(self.gamma)
        return Network.of(_basis_of(self), self.weights or ())


class InputSettings(Table):
    """The distribution of the inputs. The keys of the other `kind` are None."""

    kind: Literal["gaussian", "uniform"]
    covariance: Numbers | tuple[Numbers, ...] | None = None
    means: tuple[Numbers, ...] | None = None
    shares: Numbers | None = None
    low: Numbers | None = None
    high: Numbers | None = None
    nodes: int | None = None


class Data(Table):
    """Examples from a table, in place of a target. `table.frame` is the table as it was read."""

    table: InstanceOf[Dataset] = Field(exclude=True)
    label: str
    inputs: tuple[str, ...]
    categories: tuple[str, ...] | None = None
    groups: str | None = None
    time: str | None = None
    day_first: bool | None = None
    lags: tuple[int, ...] | None = None
    missing: Literal["refuse", "drop"]
    missing_values: tuple[float | str, ...] | None = None
    standardise: bool


class Prior(Table):
    """Standard deviations of the Gaussian priors."""

    kind: str | None = None
    weights: float
    centres: float | None = None
    log_widths: float | None = None


class Sweep(Table):
    """What is measured, and where. Of each pair of alternative axes, one is None."""

    examples: tuple[int, ...] | None = None
    alpha: Numbers | None = None
    temperature: Numbers | None = None
    alpha_beta: Numbers | None = None
    training_sets: int
    methods: tuple[str, ...]
    ensembles: tuple[str, ...]
    simulate_up_to: int | None = None
    criteria: bool | None = None


class SamplerSettings(Table):
    """How chains are run. A number that is None is found automatically."""

    steps: int | None = None
    warmup: int | None = None
    chains: int
    step_size: float | None = None
    precondition: bool
    tempering: bool
    start: Literal["dispersed", "target"]


class ScheduleSettings(Table):
    """Factors, each holding from its time until the next. Those that are None are all 1."""

    times: Numbers
    temperature: Numbers | None = None
    rate: Numbers | None = None


class DynamicsSettings(Table):
    """How training is followed in time. The times are in increasing order."""

    times: Numbers
    start: Literal["zero", "prior"] | Numbers
    methods: tuple[str, ...]
    step: float | None = None
    rate: float | None = None
    batch: int | None = None
    schedule: ScheduleSettings | None = None

    @property
    def examples_per_step(self) -> int:
        """Of `sgd`."""
        return self.batch or 1

    @property
    def factors(self) -> Schedule:
        """Its schedule, as an object of `theory`."""
        return _schedule_of(self.schedule)


class Scenario(NamedTuple):
    """What learns what: all that theory and simulation share, whatever is swept or sampled."""

    student: Student
    target: Target | None
    prior: Prior
    data: Data | None
    inputs: InputSettings | None

    @property
    def basis(self) -> Basis:
        """The student's units, and the features that its prior makes of them."""
        return _basis_of(self.student, self.prior.kind)

    @property
    def distribution(self) -> Inputs:
        """Of the inputs, if there are no data."""
        return distribution_of(self.inputs, self.student.inputs)

    @property
    def nodes(self) -> int:
        """How many inputs stand for that distribution, where there are no closed forms."""
        student = self.student
        usual = usual_nodes(units=student.units, inputs=student.inputs, adaptive=student.adaptive)
        return (self.inputs.nodes if self.inputs else None) or usual

    @property
    def fingerprint(self) -> str:
        """A short name for these very numbers, which is the same in every release."""
        tables = [table.model_dump(exclude_none=True) for table in self if table is not None]
        if not self.student.tune:  # it then changes no sample
            tables[0].pop("optimism", None)
        if self.data:
            tables.append({"checksum": self.data.table.checksum})
        return hashlib.sha256(json.dumps(tables, sort_keys=True).encode()).hexdigest()[:12]


class Experiment(Table):
    """A resolved spec, as `simulate.load_spec` returns it. It is exported as `simulate.Spec`.

    Its attributes are the tables of the TOML file, and theirs are its keys, with all that was
    drawn or inherited written out: `spec.student.centres`, `spec.sweep.training_sets`. One of
    `target` and `data` is None. It cannot be changed; `load_spec(spec, overrides)` makes another.

    Example:
        >>> import simulate
        >>> spec = simulate.load_spec("linear")
        >>> spec.student.units, spec.grid[0]
        (20, Point(examples=64, temperature=0.01))
    """

    seed: int
    data: Data | None = None
    inputs: InputSettings | None = None
    student: Student
    target: Target | None = None
    prior: Prior
    sweep: Sweep
    sampler: SamplerSettings
    dynamics: DynamicsSettings | None = None

    @property
    def scenario(self) -> Scenario:
        """The student, its prior, and the inputs and target or else the data."""
        return Scenario(self.student, self.target, self.prior, self.data, self.inputs)

    @property
    def in_time(self) -> DynamicsSettings:
        """Its [dynamics], where it is known to have them."""
        assert self.dynamics
        return self.dynamics

    @property
    def spare_units(self) -> int | None:
        """How many more units adapt than the target has, if it is made of units."""
        if not (self.student.adaptive and self.target and self.target.units):
            return None
        return self.student.units - self.target.units

    @property
    def is_on_line(self) -> bool:
        """Whether all that it does is to learn from fresh examples at T = 0, where P is nothing."""
        is_frozen = self.sweep.ensembles == ("high_t",) and self.sweep.temperature == (0,)
        return is_frozen and bool(self.dynamics and self.dynamics.batch)

    @property
    def grid(self) -> list[Point]:
        """The (P, T) of the sweep, in increasing order."""
        sweep, parameters = self.sweep, self.student.parameters
        sizes = sweep.examples or examples_at(sweep.alpha or (), parameters)
        return sorted(
            Point(size, self.temperature_on(curve, size)) for size in sizes for curve in self.curves
        )

    def grid_of(self, ensemble: Ensemble) -> list[Point]:
        """The points of the `grid` at which an ensemble has rows."""
        if not ensemble.draws_sets:
            return self.grid
        task = self.held_out(ensemble)
        most = min(self.sweep.simulate_up_to or math.inf, task.most_examples if task else math.inf)
        return [point for point in self.grid if point.examples <= most]

    def held_out(self, ensemble: Ensemble) -> HeldOut | None:
        """The ensemble's task, if it tests on rows that are held out."""
        if not (self.data and ensemble.held_out):
            return None
        return ensemble.held_out(select(self.data)).with_optimism(self.student.held_out_factor)

    @property
    def curves(self) -> list[float]:
        """What is fixed along each learning curve of the sweep, in increasing order: T, or αβ."""
        return sorted(self.sweep.temperature or self.sweep.alpha_beta or ())

    def temperature_on(self, curve: float, examples: Any) -> Any:
        """T at any P, or at an array of them, on one of the `curves`."""
        return curve if self.sweep.temperature else examples / (self.student.parameters * curve)

    def to_toml(self, *, data_file: str | None = None) -> str:
        """The text of a spec that resolves to this very experiment.

        Data are named by their file, or by `data_file` for the copy that a run folder holds. A
        DataFrame has no file but that copy.
        """
        tables = self.model_dump(exclude_none=True)
        if self.target and self.target.kind == "rbf":  # which would inherit the student's
            plain = {key: value for key, value in PLAIN_UNITS.items() if key in tables["student"]}
            tables["target"] = plain | tables["target"]
        if self.student.tune:  # which would choose them again
            tables["student"] = PLAIN_UNITS | tables["student"]
            tables["prior"] = {"kind": "independent"} | tables["prior"]
        if self.data:
            keys = {"file": data_file} if data_file else self.data.table.keys
            tables["data"] = {**keys, **tables["data"]}
        return tomli_w.dumps(tables)

    def by_key(self) -> dict[str, Any]:
        """Every value that is set, under a name like "sweep.training_sets"."""
        tables = self.model_dump(exclude_none=True)
        if self.data:
            tables["data"]["table"] = self.data.table
        seed = {"seed": tables.pop("seed")}
        if schedule := tables.get("dynamics", {}).pop("schedule", None):
            tables["dynamics.schedule"] = schedule
        return seed | {
            f"{name}.{key}": value for name in tables for key, value in tables[name].items()
        }

    def in_full(self) -> dict[str, Any]:
        """`by_key`, and the values that None stands for, so that a target inherits nothing."""
        networks = ["student", "target"] if self.target and self.target.units else ["student"]
        plain = {f"{name}.{key}": PLAIN_UNITS[key] for name in networks for key in PLAIN_UNITS}
        values = self.by_key()
        for key, value in (plain | {"prior.kind": "independent"}).items():
            values.setdefault(key, value)
        return values

    def in_columns(self) -> dict[str, Any]:
        """`in_full`, as a table's cells: data by their name, and equal widths as one number."""
        values = self.in_full()
        values.pop("student.optimism", None)  # which is measured, and is no setting
        if self.data:
            values["data.table"] = repr(self.data.table)
        elif not self.inputs:
            values |= {"inputs.kind": "gaussian", "inputs.covariance": 1.0}
        for key, value in values.items():
            is_list = key.partition(".")[2] in _ONE_FOR_ALL and isinstance(value, tuple)
            if is_list and len(set(value)) == 1:
                values[key] = value[0]
        return values

    def __repr__(self) -> str:
        student, sweep = self.student, self.sweep
        size = f"k = {student.units}, p = {student.inputs}"
        if student.adaptive:
            size += ", adaptive"
        if self.target:
            units = self.target.units
            learns = f"{self.target.kind} target"
            if units:
                learns = f"target of {units} unit{'s' if units > 1 else ''}"
        else:
            learns = self.data.table.source if self.data else "no target"
        work = f"{len(self.grid):,} points × {sweep.training_sets:,} sets"
        return f"<Spec: {size}, {learns}; {work}, by {abridged(sweep.methods, 2)}>"

    __str__ = __repr__


Spec = Experiment


@functools.lru_cache(maxsize=8)  # so that experiments share it, and with it their nodes
def distribution_of(inputs: InputSettings | None, count: int) -> Inputs:
    """What [inputs] describes, as an object of `theory`."""
    if inputs is None:
        return GaussianInputs(count)
    keys = inputs.model_dump(exclude={"kind", "nodes"}, exclude_none=True)
    return UniformInputs(**keys) if inputs.kind == "uniform" else GaussianInputs(count, **keys)


@functools.lru_cache(maxsize=8)
def _schedule_of(settings: ScheduleSettings | None) -> Schedule:
    return Schedule(**settings.model_dump()) if settings else CONSTANT


def _basis_of(network: Student | Target, prior_kind: str | None = None) -> Basis:
    return Basis(
        network.centres or (),
        network.widths or (),
        kernel=network.kernel or "gaussian",
        scales=network.scales,
        prior_kind=prior_kind or "independent",
    )


def count_parameters(*, units: int, inputs: int, adapt: tuple[str, ...]) -> int:
    """q: a weight for each unit, and its centre and width where those adapt."""
    return units * (1 + inputs * ("centres" in adapt) + ("widths" in adapt))


def examples_at(alphas: Numbers, parameters: int) -> list[int]:
    """P = αq, to the nearest whole number."""
    return [round(alpha * parameters) for alpha in alphas]
