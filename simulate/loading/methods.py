"""The keys that name methods. They are declared here, since a spec's tables know of no method."""

import math
from collections.abc import Mapping
from typing import Any

from simulate.methods import METHODS
from simulate.methods.dynamics import PATH_METHODS, SGD
from simulate.methods.method import Method
from simulate.models.model import Model
from simulate.models.problem import kind_of
from simulate.spec.dynamics import KEYS_OF_SGD, DynamicsSettings
from simulate.spec.resolution import Resolution
from simulate.spec.sweep import Point, Sweep
from simulate.spec.table import Key
from simulate.spec.values import some_of, words_in
from simulate.tasks.ensembles import ENSEMBLES


def _model(keys: Resolution) -> type[Model]:
    return kind_of(adaptive=keys.adaptive, endless=keys.endless)


def _in_equilibrium(keys: Resolution, name: str) -> tuple[str, ...]:
    model = _model(keys)
    if name in keys.given:
        return _offered(keys, name, METHODS, instead=model.usual_methods)
    if keys["student.tune"]:
        return ("exact",)
    return model.usual_methods_on_tables if keys.has_table("data") else model.usual_methods


def _in_time(keys: Resolution, name: str) -> tuple[str, ...]:
    usual = _model(keys).usual_methods_in_time
    if name in keys.given:
        written = _offered(keys, name, PATH_METHODS, instead=usual)
        return tuple(method for method in PATH_METHODS if method in written)
    return (SGD.name,) if keys.given.keys() & KEYS_OF_SGD else usual


def _offered(
    keys: Resolution, name: str, methods: Mapping[str, Method], *, instead: tuple[str, ...]
) -> tuple[str, ...]:
    """The methods as written, if the student's model offers what each of them needs."""
    for method in keys.written(name):
        if methods[method].needs not in _model(keys).offers:
            keys.refuse(name, f'"{method}" {_model(keys).why_not_offered}; use "{instead[0]}"')
    return keys.written(name)


def _model_is_changed(changes: Mapping[str, Any], written: Any) -> bool:
    """Whether the changes ask for a model that one of these methods cannot train."""
    endless = changes.get("student.units") == math.inf
    if "student.adapt" not in changes and not endless:
        return False
    adaptive = bool(words_in(changes.get("student.adapt")) - {"weights"})
    model = kind_of(adaptive=adaptive, endless=endless)
    methods = [METHODS[name] for name in words_in(written) if name in METHODS]
    return any(method.needs not in model.offers for method in methods)


def check_every_point_has_rows(keys: Resolution) -> None:
    """Refuse methods that would leave an ensemble, or T = 0, with nothing measured."""
    methods = [METHODS[name] for name in keys["sweep.methods"]]
    for name in keys["sweep.ensembles"]:
        if not any(method.applies(ENSEMBLES[name], Point(1, 1.0)) for method in methods):
            keys.refuse("sweep.methods", f'none has rows in the ensemble "{name}": add "exact"')
        reaches_zero = any(method.applies(ENSEMBLES[name], Point(1, 0.0)) for method in methods)
        if _has_zero(keys) and not (reaches_zero or keys.has_table("dynamics")):
            advice = 'T = 0 needs a fixed basis and the method "exact", or else [dynamics]'
            keys.refuse("sweep.temperature", advice)


def check_every_point_has_paths(keys: Resolution) -> None:
    """Refuse methods in time that would leave T = 0 with no paths."""
    methods = [PATH_METHODS[name] for name in keys["dynamics.methods"] or ()]
    if methods and _has_zero(keys) and not any(each.reaches_zero_temperature for each in methods):
        advice = 'a Metropolis step has no duration at T = 0; add "langevin"'
        keys.refuse("dynamics.methods", advice)


def _has_zero(keys: Resolution) -> bool:
    return 0 in (keys["sweep.temperature"] or ())


METHOD_KEYS = {
    "sweep.methods": Key(
        some_of(METHODS), rule=_in_equilibrium, dropped_by=_model_is_changed, table=Sweep
    ),
    "dynamics.methods": Key(
        some_of(PATH_METHODS), rule=_in_time, dropped_by=_model_is_changed, table=DynamicsSettings
    ),
}
