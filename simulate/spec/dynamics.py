"""Resolving the keys of [dynamics]. Each is None in a spec that has no such table."""

import itertools
import math
from typing import Any

from simulate.methods.dynamics import PATH_METHODS, SGD
from simulate.models.problem import kind_of
from simulate.spec.keys import OF_SGD
from simulate.spec.resolution import Resolution, Rule, only_with
from simulate.tasks.ensembles import ENSEMBLES


def _times(spec: Resolution, key: str) -> tuple[float, ...]:
    if spec.written(key) is None:
        spec.refuse(key, "needed in [dynamics], as in [0, 1, 10, 100]")
    return tuple(sorted(spec.written(key)))


def _start(spec: Resolution, key: str) -> Any:
    start, units = spec.written(key), spec["student.units"]
    if start == "prior" and spec["prior.weights"] == math.inf:
        spec.refuse(key, "a flat prior cannot be drawn from; give prior.weights a finite value")
    if isinstance(start, tuple) and len(start) not in (1, units):
        spec.refuse(key, f"{len(start)} weights for {units} units")
    return start * (units // len(start)) if isinstance(start, tuple) else start


def _methods(spec: Resolution, key: str) -> tuple[str, ...]:
    names = spec.written(key) or _default_methods(spec)
    for name in names:
        if PATH_METHODS[name].needs not in kind_of(adaptive=spec.adaptive).offers:
            spec.refuse(key, f'"{name}" needs a fixed basis; use "langevin"')
    frozen = any(PATH_METHODS[name].reaches_zero_temperature for name in names)
    if not frozen and 0 in (spec["sweep.temperature"] or ()):
        spec.refuse(key, 'a Metropolis step has no duration at T = 0; add "langevin"')
    return tuple(name for name in PATH_METHODS if name in names)


def _default_methods(spec: Resolution) -> tuple[str, ...]:
    if any(key in spec.typed for key in OF_SGD):
        return (SGD.name,)
    return ("langevin",) if spec.adaptive else ("exact", "langevin")


def _of_sgd(spec: Resolution, key: str) -> float | None:
    """A rate that is not given depends on P and T, and stays None."""
    if SGD.name not in spec["dynamics.methods"]:
        if key in spec.typed:
            spec.refuse(key, f'only for the method "{SGD.name}": add that to dynamics.methods')
        return None
    return spec.written(key) or (1 if key == "dynamics.batch" else None)


def is_on_line(spec: Resolution) -> bool:
    """Whether it is for SGD on fresh examples at T = 0, which has no use for a P."""
    if not spec.has_table("dynamics") or {"sweep.examples", "sweep.alpha"} & spec.typed.keys():
        return False
    has_sets = any(ENSEMBLES[name].draws_sets for name in spec.written("sweep.ensembles") or ())
    is_warm = any(spec.written("sweep.temperature") or ()) or "sweep.alpha_beta" in spec.typed
    methods = spec.written("dynamics.methods") or _default_methods(spec)
    return SGD.name in methods and not (has_sets or is_warm or spec["student.tune"])


def _changes(spec: Resolution, key: str) -> tuple[float, ...]:
    if (times := spec.written(key)) is None:
        spec.refuse(key, "needed in a schedule, as in [0, 100, 1000]")
    for earlier, later in itertools.pairwise(times):
        if later <= earlier:
            spec.refuse(key, f"they must increase, but {later:g} comes after {earlier:g}")
    if not {"dynamics.schedule.temperature", "dynamics.schedule.rate"} & spec.typed.keys():
        spec.refuse(key, "give a factor for each on the temperature, the rate, or both")
    return times


def _factors(spec: Resolution, key: str) -> tuple[float, ...] | None:
    factors, count = spec.written(key), len(spec["dynamics.schedule.times"])
    if factors and len(factors) != count:
        spec.refuse(key, f"has {len(factors)} factors, but dynamics.schedule.times has {count}")
    return factors


def _heating(spec: Resolution, key: str) -> tuple[float, ...] | None:
    if not (factors := _factors(spec, key)):
        return None
    if spec["sweep.temperature"] == (0,) and any(factor != 1 for factor in factors):
        spec.refuse(key, "these multiply sweep.temperature, which is 0: give that a positive value")
    if 0 in factors and "metropolis" in spec["dynamics.methods"]:
        spec.refuse(key, 'a Metropolis step has no duration at T = 0; use "langevin"')
    return factors


RULES: dict[str, Rule] = {
    "dynamics.times": only_with("dynamics", _times),
    "dynamics.start": only_with("dynamics", _start),
    "dynamics.methods": only_with("dynamics", _methods),
    **dict.fromkeys(OF_SGD, only_with("dynamics", _of_sgd)),
    "dynamics.schedule.times": only_with("dynamics.schedule", _changes),
    "dynamics.schedule.temperature": only_with("dynamics.schedule", _heating),
    "dynamics.schedule.rate": only_with("dynamics.schedule", _factors),
}
