"""From keys to an experiment: the defaults that depend on other keys, and rules between keys."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from simulate.common.errors import SpecError
from simulate.experiment import Experiment, Point, count_parameters, examples_at
from simulate.methods import METHODS
from simulate.models.problem import kind_of
from simulate.spec import data, dynamics, inputs, layouts, student, target
from simulate.spec import tuned as tuning
from simulate.spec.keys import ALTERNATIVES, nest
from simulate.spec.optimism import measured_optimism
from simulate.spec.resolution import Resolution, Rule, Unresolved, only_with
from simulate.spec.values import MAX_EXAMPLES
from simulate.spec.written import FIELDS
from simulate.tasks.ensembles import ENSEMBLES

MAX_POINTS = 10_000
MAX_ADAPTIVE_PARAMETERS = 2_000
_CHEAP_EXAMPLES = 100_000  # in a set, of which 200 take a second or so
_CHEAP_PRODUCTS = 2 * 10**10  # examples × units², likewise for the dozen sets of a tuned network
_ON_LINE = {"sweep.examples": (1,), "sweep.temperature": (0.0,)}  # where P changes nothing
_ADAPTIVE_PRIORS = {"prior.centres": ("centres", 2.0), "prior.log_widths": ("widths", 0.5)}


def start(typed: Mapping[str, Any], folder: Path) -> Resolution:
    """Begin on these keys, whose paths are relative to `folder`."""
    return Resolution(typed, _RULES, folder)


def resolve(spec: Resolution) -> Experiment:
    """The experiment that a spec describes, or a SpecError with all that is wrong with it."""
    values = {}
    for key in FIELDS:
        with contextlib.suppress(Unresolved):
            values[key] = spec[key]
    for check in (
        inputs.check_nodes,
        target.check_formula,
        _check_table,
        _check_parameters,
        _check_alpha,
        _check_points,
        _check_every_point_has_rows,
    ):
        with contextlib.suppress(Unresolved):
            check(spec)
    if spec.problems:
        raise SpecError(*spec.problems.values())
    tables = nest(as_plain(values))
    if inputs.distribution(spec).standard and not spec["inputs.nodes"]:
        tables.pop("inputs", None)  # so that the paper's inputs are the same however they are given
    return Experiment.model_validate(tables)


def as_plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """The resolved values that are set, with lists in place of arrays."""
    return {
        key: value.tolist() if hasattr(value, "tolist") else value
        for key, value in values.items()
        if value is not None
    }


def _parameters(spec: Resolution) -> int:
    return count_parameters(
        units=spec["student.units"], inputs=spec["student.inputs"], adapt=spec["student.adapt"]
    )


def _used_up(spec: Resolution, key: str) -> None:
    """A key that says how to read a table or to expand a study is no part of an experiment."""


def _prior(spec: Resolution, key: str) -> float | None:
    if spec.adaptive and (spec.typed.get(key) == math.inf or spec.written(key) == math.inf):
        reason = "units drift off to where there is no data"
        spec.refuse(key, f"a flat prior is improper when the basis adapts, as {reason}")
    if spec.written(key) is not None:
        return spec.written(key)
    part, default = _ADAPTIVE_PRIORS[key]
    if part not in spec["student.adapt"]:
        return None
    return default * inputs.distribution(spec).typical_size if part == "centres" else default


def _axis(spec: Resolution, key: str) -> tuple[float, ...] | None:
    """Exactly one of two alternatives gives each axis of the sweep."""
    ((first, second),) = (pair for pair in ALTERNATIVES if key in pair)
    if first in spec.typed and second in spec.typed:
        spec.refuse(second, f"give this or {first}, not both")
    if key in _ON_LINE and dynamics.is_on_line(spec):
        return _ON_LINE[key]
    is_missing = first not in spec.typed and second not in spec.typed
    if is_missing and not (spec["student.tune"] or dynamics.is_on_line(spec)):
        spec.refuse(first, f"needed, or {second} in its place")
    return spec.written(key)


def _methods(spec: Resolution, key: str) -> tuple[str, ...]:
    methods = spec.written(key) or _default_methods(spec)
    for name in methods:
        if METHODS[name].needs not in kind_of(adaptive=spec.adaptive).offers:
            spec.refuse(key, f'"{name}" needs a fixed basis; use "hmc"')
    return methods


def _default_methods(spec: Resolution) -> tuple[str, ...]:
    if spec.adaptive:
        return ("hmc",)
    if spec.has_table("data"):  # with the many units that tables need, Metropolis takes minutes
        return "exact", "langevin"
    return "exact", "langevin", "metropolis"


def _ensembles(spec: Resolution, key: str) -> tuple[str, ...]:
    has_data = spec.has_table("data")
    for name in spec.written(key) or ():
        if ENSEMBLES[name].holds_out and not has_data:
            spec.refuse(
                key, f'"{name}" needs [data]; without a table, every error is on fresh inputs'
            )
        if name == "forward" and not spec["data.time"]:
            spec.refuse(key, '"forward" needs data.time, the column that orders the rows')
    if dynamics.is_on_line(spec):
        return ("high_t",)
    usual = ("quenched", "held_out") if has_data else ("quenched",)
    return spec.written(key) or usual + (("forward",) if spec["data.time"] else ())


def _simulate_up_to(spec: Resolution, key: str) -> int | None:
    """Far beyond a table's rows, a P is there for its forecast, unless "quenched" is asked for."""
    has_forecast = spec.has_table("data") and not spec.adaptive
    if spec.written(key) or spec.written("sweep.ensembles") or not has_forecast:
        return spec.written(key)
    most = max(10 * len(spec[data.SELECTION].labels), _CHEAP_EXAMPLES)
    if spec["student.tune"]:
        most = max(_CHEAP_PRODUCTS // spec["student.units"] ** 2, len(spec[data.SELECTION].labels))
    return most if max(_sizes(spec)) > most else None


def _criteria(spec: Resolution, key: str) -> bool | None:
    if spec.written(key) and not any(
        ENSEMBLES[name].draws_sets for name in spec["sweep.ensembles"]
    ):
        spec.refuse(key, 'the ensemble "high_t" has no examples to leave out: add "quenched"')
    return spec.written(key) or None


def _sizes(spec: Resolution) -> Sequence[int]:
    return spec["sweep.examples"] or examples_at(spec["sweep.alpha"], _parameters(spec))


def _chains(spec: Resolution, key: str) -> int:
    if spec.adaptive and spec.written(key) == 1 and spec["sampler.start"] != "target":
        spec.refuse(key, "one chain cannot tell if it is stuck in a mode; use more")
    return spec.written(key)


def _tempering(spec: Resolution, key: str) -> bool:
    if spec.written(key) and not spec.adaptive:
        spec.refuse(key, "a fixed basis has only one mode; remove this key")
    return spec.adaptive if spec.written(key) is None else spec.written(key)


def _check_table(spec: Resolution) -> None:
    if not spec.has_table("data"):
        return
    layouts.require_enough_rows(spec, spec["student.units"])
    rows = len(spec[data.SELECTION].labels)
    tasks = [ENSEMBLES[name].held_out for name in spec["sweep.ensembles"]]
    most = max(task(spec[data.SELECTION]).most_examples if task else math.inf for task in tasks)
    if min(_sizes(spec)) > most:
        advice = f'lower it to {most:,}, add "quenched", or ask `rbfcurves theory` for the forecast'
        spec.refuse(
            "sweep.ensembles", f"no P leaves any of the {rows:,} rows to hold out: {advice}"
        )


def _check_parameters(spec: Resolution) -> None:
    if spec.adaptive and (count := _parameters(spec)) > MAX_ADAPTIVE_PARAMETERS:
        limit = f"the limit is {MAX_ADAPTIVE_PARAMETERS:,}"
        spec.refuse("student.adapt", f"{count:,} parameters; {limit}")


def _check_alpha(spec: Resolution) -> None:
    count = _parameters(spec)
    sizes = examples_at(spec["sweep.alpha"] or (), count)
    if len(set(sizes)) < len(sizes) or not all(1 <= size <= MAX_EXAMPLES for size in sizes):
        right = f"different values from 1 to {MAX_EXAMPLES:,}"
        spec.refuse("sweep.alpha", f"with q = {count} this gives P = {sizes}; expected {right}")


def _check_points(spec: Resolution) -> None:
    points = math.prod(len(spec[first] or spec[second]) for first, second in ALTERNATIVES)
    if points > MAX_POINTS:
        spec.refuse("sweep", f"{points:,} grid points; the limit is {MAX_POINTS:,}")


def _check_every_point_has_rows(spec: Resolution) -> None:
    methods = [METHODS[name] for name in spec["sweep.methods"]]
    for name in spec["sweep.ensembles"]:
        if not any(method.applies(ENSEMBLES[name], Point(1, 1.0)) for method in methods):
            spec.refuse("sweep.methods", f'none has rows in the ensemble "{name}": add "exact"')
        frozen = any(method.applies(ENSEMBLES[name], Point(1, 0.0)) for method in methods)
        if 0 in (spec["sweep.temperature"] or ()) and not (frozen or spec.has_table("dynamics")):
            advice = 'T = 0 needs a fixed basis and the method "exact", or else [dynamics]'
            spec.refuse("sweep.temperature", advice)


_PLAIN_RULES: dict[str, Rule] = {
    **{key: _used_up for key in FIELDS if key.startswith("data.")},
    **{key: only_with("data", rule) for key, rule in data.RULES.items()},
    **{
        key: data.only_without_data(only_with("inputs", rule)) for key, rule in inputs.RULES.items()
    },
    **student.RULES,
    **{key: data.only_without_data(rule) for key, rule in target.RULES.items()},
    "target.follow": data.only_without_data(_used_up),
    "student.optimism": measured_optimism,
    "prior.weights": _prior,
    "prior.centres": _prior,
    "prior.log_widths": _prior,
    **{key: _axis for pair in ALTERNATIVES for key in pair},
    "sweep.methods": _methods,
    "sweep.ensembles": _ensembles,
    "sweep.draws": _used_up,
    "sweep.simulate_up_to": _simulate_up_to,
    "sweep.criteria": _criteria,
    "sampler.chains": _chains,
    "sampler.tempering": _tempering,
    **dynamics.RULES,
}
_RULES = tuning.with_tuning(_PLAIN_RULES)
