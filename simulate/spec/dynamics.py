"""Resolving the keys of [dynamics]. Each is None in a spec that has no such table."""

import math
from typing import Any

from simulate.methods.dynamics import PATH_METHODS
from simulate.spec.resolution import Resolution, Rule, only_with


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
    names = spec.written(key) or (("langevin",) if spec.adaptive else ("exact", "langevin"))
    for name in names:
        if PATH_METHODS[name].needs_fixed_basis and spec.adaptive:
            spec.refuse(key, f'"{name}" needs a fixed basis; use "langevin"')
    frozen = any(PATH_METHODS[name].reaches_zero_temperature for name in names)
    if 0 in (spec["sweep.temperature"] or ()) and not frozen:
        spec.refuse(key, 'a Metropolis step has no duration at T = 0; add "langevin"')
    return tuple(name for name in PATH_METHODS if name in names)


RULES: dict[str, Rule] = {
    "dynamics.times": only_with("dynamics", _times),
    "dynamics.start": only_with("dynamics", _start),
    "dynamics.methods": only_with("dynamics", _methods),
}
