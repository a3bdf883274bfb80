"""A resolved spec: one exact experiment, with nothing left to draw or to look up."""

from typing import Any, NamedTuple

import tomli_w
from pydantic import BaseModel, ConfigDict

from simulate.spec import values
from theory.networks import LinearTarget, Network


class Point(NamedTuple):
    examples: int
    temperature: float


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Student(_Table):
    inputs: values.Inputs
    units: values.Units
    centres: values.Centres
    widths: values.Widths
    adapt: values.Adapt

    @property
    def adaptive(self) -> bool:
        """Whether more than the weights adapt."""
        return len(self.adapt) > 1

    @property
    def parameters(self) -> int:
        """q, the number of adapted parameters."""
        return self.units * (1 + self.inputs * ("centres" in self.adapt) + ("widths" in self.adapt))


class Target(_Table):
    kind: values.Kind
    units: values.Units = None
    weights: values.Coefficients = None
    centres: values.Centres = None
    widths: values.Widths = None
    gamma: values.Coefficients = None
    noise: values.NonNegative = 0.0

    @property
    def rule(self) -> Network | LinearTarget:
        if self.kind == "linear":
            return LinearTarget(self.gamma)
        return Network(self.weights, self.centres, self.widths)


class Prior(_Table):
    weights: values.PositiveOrInf = 10.0
    centres: values.Positive = None
    log_widths: values.LogSpread = None


class Sweep(_Table):
    examples: values.Examples = None
    alpha: values.Ratios = None
    temperature: values.Temperatures = None
    alpha_beta: values.Ratios = None
    training_sets: values.Sets = 200
    methods: values.Methods
    ensembles: values.Ensembles = ("quenched",)


class Sampler(_Table):
    steps: values.Steps = None
    warmup: values.Warmup = None
    chains: values.Chains = 4
    step_size: values.Positive = None
    precondition: values.Switch = True
    tempering: values.Switch = False
    start: values.Start = "dispersed"


class Spec(_Table):
    """Made by `load_spec`. Its tables and keys are those of the TOML file."""

    seed: values.Seed = 0
    student: Student
    target: Target
    prior: Prior
    sweep: Sweep
    sampler: Sampler

    @property
    def grid(self) -> list[Point]:
        """The (P, T) of the sweep, in increasing order."""
        sweep, parameters = self.sweep, self.student.parameters
        sizes = sweep.examples or [round(alpha * parameters) for alpha in sweep.alpha]
        if sweep.temperature:
            return sorted(Point(size, heat) for size in sizes for heat in sweep.temperature)
        loads = [parameters * alpha_beta for alpha_beta in sweep.alpha_beta]
        return sorted(Point(size, size / load) for size in sizes for load in loads)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))

    def by_key(self) -> dict[str, Any]:
        """Every value, under a name like "sweep.training_sets"."""
        tables = self.model_dump(exclude_none=True)
        seed = {"seed": tables.pop("seed")}
        return seed | {
            f"{name}.{key}": tables[name][key] for name in tables for key in tables[name]
        }


TABLES: dict[str, type[_Table]] = {
    "student": Student,
    "target": Target,
    "prior": Prior,
    "sweep": Sweep,
    "sampler": Sampler,
}
FIELDS = {"seed": Spec.model_fields["seed"]} | {
    f"{name}.{key}": field for name in TABLES for key, field in TABLES[name].model_fields.items()
}
