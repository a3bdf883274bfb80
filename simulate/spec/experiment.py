"""A whole spec, resolved: one experiment, with nothing left to draw, inherit or look up."""

import functools
import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simulate.common.abridged import abridged
from simulate.spec import origin
from simulate.spec.data import Data
from simulate.spec.dynamics import DynamicsSettings
from simulate.spec.inputs import InputSettings
from simulate.spec.prior import Prior
from simulate.spec.sampler import SamplerSettings
from simulate.spec.student import Student
from simulate.spec.sweep import Point, Sweep, examples_at
from simulate.spec.table import Table, key, table, unnest
from simulate.spec.target import Target
from simulate.tables.selection import select
from simulate.tasks.ensembles import ENSEMBLES, Ensemble
from simulate.tasks.folds import Fold
from simulate.tasks.held_out import HeldOut
from theory.basis import Basis
from theory.inputs import Inputs
from theory.networks import embed
from theory.populations.rule import usual_nodes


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
        student = self.student
        return Basis(
            student.centres,
            student.widths,
            kernel=student.kernel,
            scales=student.scales,
            prior_kind=self.prior.kind,
        )

    @property
    def distribution(self) -> Inputs:
        """Of the inputs, where there are no data."""
        assert self.inputs
        return self.inputs.distribution

    @property
    def nodes(self) -> int:
        """How many inputs stand for that distribution, where there are no closed forms."""
        student = self.student
        usual = usual_nodes(units=student.units, inputs=student.inputs, adaptive=student.adaptive)
        return (self.inputs.nodes if self.inputs else None) or usual

    @property
    def fingerprint(self) -> str:
        """A short name for these very numbers. A key at its default has no part in it."""
        values: dict[str, Any] = {}
        for name, own in zip(self._fields, self, strict=True):
            values |= own.by_key(f"{name}.") if own else {}
        if self.data:
            values["data.table"] = self.data.table.checksum
        chosen = {name: values[name] for name in values if values[name] != KEYS[name].default}
        return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True, kw_only=True, repr=False)
class Spec(Table):
    """A resolved spec, as `simulate.load_spec` returns it.

    Its attributes are the tables of the TOML file, and theirs are its keys, with all that was
    drawn or inherited written out: `spec.student.centres`, `spec.sweep.training_sets`. It has
    either `data`, or `inputs` and a `target`. It cannot be changed; `load_spec(spec, overrides)`
    makes another.

    Attributes:
        given: The keys that it was resolved from, by dotted name. The others were derived. Specs
            with the same values are equal, whichever of those were given.

    Example:
        >>> import simulate
        >>> spec = simulate.load_spec("linear")
        >>> spec.student.units, spec.grid[0]
        (20, Point(examples=64, temperature=0.01))
    """

    seed: int = key(origin.SEED, 0)
    data: Data | None = table(Data)
    inputs: InputSettings | None = table(InputSettings)
    student: Student = table(Student)
    target: Target | None = table(Target)
    prior: Prior = table(Prior)
    sweep: Sweep = table(Sweep)
    sampler: SamplerSettings = table(SamplerSettings)
    dynamics: DynamicsSettings | None = table(DynamicsSettings)
    given: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def scenario(self) -> Scenario:
        """The student, its prior, and the inputs and target or else the data."""
        return Scenario(self.student, self.target, self.prior, self.data, self.inputs)

    @property
    def in_time(self) -> DynamicsSettings:
        """Its [dynamics], where it is known to have them."""
        assert self.dynamics
        return self.dynamics

    @functools.cached_property
    def realizable(self) -> bool:
        """Whether some student is known to copy the target exactly."""
        student = self.student
        if student.endless or not self.target:
            return False
        return bool(embed(self.target.rule, student.basis, student.adapt))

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
    def draws_sets(self) -> bool:
        """Whether any of the sweep's ensembles trains on sets of examples."""
        return any(ENSEMBLES[name].draws_sets for name in self.sweep.ensembles)

    @property
    def is_warm(self) -> bool:
        """Whether the sweep has any T > 0."""
        return any(point.temperature for point in self.grid)

    @property
    def grid(self) -> list[Point]:
        """The (P, T) of the sweep, in increasing order. A tuned table has no T, and so no grid."""
        if self.student.tune:
            return []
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
        return ensemble.held_out(select(self.data))

    def folds(self, ensemble: Ensemble) -> list[Fold]:
        """Those in which the network is made again, if rows that it is tested on placed it."""
        is_placed = self.data and self.student.layout
        return ensemble.folds(select(self.data)) if is_placed and ensemble.folds else []

    @property
    def curves(self) -> list[float]:
        """What is fixed along each learning curve of the sweep, in increasing order: T, or αβ."""
        return sorted(self.sweep.temperature or self.sweep.alpha_beta or ())

    def temperature_on(self, curve: float, examples: Any) -> Any:
        """T at any P, or at an array of them, on one of the `curves`."""
        return curve if self.sweep.temperature else examples / (self.student.parameters * curve)

    def to_toml(self, *, data_file: str | None = None) -> str:
        """The text of a spec that resolves to this very experiment, with every key written out.

        Data are named by their file, or by `data_file` for the copy that a run folder holds. A
        DataFrame has no file but that copy.
        """
        values = self.by_key()
        dataset = values.pop("data.table", None)
        if not dataset:
            return origin.resolved_text(values, self.given, table_checksum=None)
        source = unnest({"data": {"file": data_file} if data_file else dataset.keys})
        return origin.resolved_text(source | values, self.given, table_checksum=dataset.checksum)

    def in_columns(self) -> dict[str, Any]:
        """`by_key`, as a table's cells: data by their name, and equal widths as one number."""
        values = self.by_key()
        if self.data:
            values["data.table"] = repr(self.data.table)
        for name, value in values.items():
            if name in KEYS and KEYS[name].one_for_all and len(set(value)) == 1:
                values[name] = value[0]
        return values

    def __repr__(self) -> str:
        student, sweep = self.student, self.sweep
        if self.data and student.tune:
            return f"<Spec: tuned, p = {student.inputs}, {self.data.table.source}>"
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


KEYS = Spec.declared()
