"""[sweep]: what is measured, and at which P and T."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from simulate.common.limits import MAX_EXAMPLES, MAX_EXPERIMENTS, MAX_POINTS
from simulate.spec.data import examples_of
from simulate.spec.dynamics import is_on_line
from simulate.spec.layouts import require_enough_rows
from simulate.spec.resolution import Resolution
from simulate.spec.student import parameters_of
from simulate.spec.table import Key, Table, key
from simulate.spec.tuned import if_left_open, unless_tuned, usual_sets, usual_sizes
from simulate.spec.values import (
    RANGE,
    SWITCH,
    Accepts,
    Distinct,
    NonNegative,
    Numbers,
    Positive,
    Size,
    some_of,
    whole,
)
from simulate.tasks.ensembles import ENSEMBLES, usual_tests

_RATIOS = Accepts(Distinct[Positive], f"different positive numbers, {RANGE}")
_ON_LINE = {"sweep.examples": (1,), "sweep.temperature": (0.0,)}  # where P changes nothing
_CHEAP_EXAMPLES = 100_000  # in a set, of which 200 take a second or so


class Point(NamedTuple):
    """A place in a sweep: P and T."""

    examples: int
    temperature: float


def _axis(keys: Resolution, name: str) -> Numbers | None:
    """P or T, unless the key that stands `instead_of` it is given."""
    other = keys.alternative(name)
    if name in keys.given and other in keys.given:
        keys.refuse(other, f"give this or {name}, not both")
    if keys.endless and other in keys.given:
        keys.refuse(other, f"endless units have no α = P/q; give {name}")
    if is_on_line(keys):
        return _ON_LINE[name]
    if name not in keys.given and other not in keys.given:
        keys.refuse(name, f"needed, or {other} in its place")
    return keys.written(name)


def _ensembles(keys: Resolution, name: str) -> tuple[str, ...]:
    has_data = keys.has_table("data")
    for ensemble in keys.written(name) or ():
        if ENSEMBLES[ensemble].holds_out and not has_data:
            reason = "without a table, every error is on fresh inputs"
            keys.refuse(name, f'"{ensemble}" needs [data]; {reason}')
        if keys.endless and not ENSEMBLES[ensemble].draws_sets:
            keys.refuse(name, f'for endless units "{ensemble}" is the theory high_t_prior itself')
        if ensemble == "forward" and examples_of(keys).times is None:
            keys.refuse(name, '"forward" needs data.time, the column that orders the rows')
    if is_on_line(keys):
        return ("high_t",)
    if name in keys.given:
        return keys.written(name)
    tests = usual_tests(examples_of(keys)) if has_data else ()
    return tests if keys["student.tune"] else ("quenched", *tests)


def _simulate_up_to(keys: Resolution, name: str) -> int | None:
    """Far beyond a table's rows, a P is there for its forecast, unless "quenched" is asked for."""
    has_forecast = keys.has_table("data") and not (keys.adaptive or keys["student.tune"])
    if name in keys.given or "sweep.ensembles" in keys.given or not has_forecast:
        return keys.written(name)
    rows = len(examples_of(keys).labels)
    most = rows if keys.endless else max(10 * rows, _CHEAP_EXAMPLES)
    return most if max(_sizes(keys)) > most else None


def _criteria(keys: Resolution, name: str) -> bool:
    has_sets = any(ENSEMBLES[each].draws_sets for each in keys["sweep.ensembles"])
    if keys.written(name) and not has_sets:
        keys.refuse(name, 'the ensemble "high_t" has no examples to leave out: add "quenched"')
    return keys.written(name)


@dataclass(frozen=True, kw_only=True, repr=False)
class Sweep(Table):
    """What is measured, and where. Of each pair of alternative axes, one is None."""

    examples: tuple[int, ...] | None = key(
        Accepts(Distinct[Size], f"different whole numbers from 1 to {MAX_EXAMPLES:,}"),
        rule=if_left_open(usual_sizes, _axis),
        instead_of="sweep.alpha",
    )
    alpha: Numbers | None = key(_RATIOS, instead_of="sweep.examples")
    temperature: Numbers | None = key(
        Accepts(Distinct[NonNegative], f"different numbers, each 0 or {RANGE}"),
        rule=unless_tuned(_axis),
        instead_of="sweep.alpha_beta",
    )
    alpha_beta: Numbers | None = key(_RATIOS, instead_of="sweep.temperature")
    training_sets: int = key(
        whole(1, 10**8), 200, rule=if_left_open(usual_sets, Resolution.written)
    )
    methods: tuple[str, ...]  # which `loading.methods` declares, as that knows them
    ensembles: tuple[str, ...] = key(some_of(ENSEMBLES), rule=_ensembles)
    simulate_up_to: int | None = key(whole(1, MAX_EXAMPLES), rule=_simulate_up_to)
    criteria: bool = key(SWITCH, False, rule=_criteria)

    draws = Key(whole(1, MAX_EXPERIMENTS), 1)


def examples_at(alphas: Numbers, parameters: int) -> list[int]:
    """P = αq, to the nearest whole number."""
    return [round(alpha * parameters) for alpha in alphas]


def check_grid(keys: Resolution) -> None:
    """Refuse α that give no distinct P, and too many points."""
    if keys["student.tune"]:
        return
    if keys["sweep.alpha"]:
        sizes = _sizes(keys)
        if len(set(sizes)) < len(sizes) or not all(1 <= size <= MAX_EXAMPLES for size in sizes):
            found = f"with q = {parameters_of(keys)} this gives P = {sizes}"
            right = f"different values from 1 to {MAX_EXAMPLES:,}"
            keys.refuse("sweep.alpha", f"{found}; expected {right}")
    sizes = keys["sweep.examples"] or keys["sweep.alpha"]
    points = len(sizes) * len(keys["sweep.temperature"] or keys["sweep.alpha_beta"])
    if points > MAX_POINTS:
        keys.refuse("sweep", f"{points:,} grid points; the limit is {MAX_POINTS:,}")


def check_rows(keys: Resolution) -> None:
    """Refuse a table that is too short for the student, or to hold any rows out."""
    if not keys.has_table("data"):
        return
    if not keys.endless:
        require_enough_rows(keys, keys["student.units"] or 1)
    rows = examples_of(keys)
    if keys["student.tune"]:
        return
    tasks = [ENSEMBLES[name].held_out for name in keys["sweep.ensembles"]]
    most = max(task(rows).most_examples if task else math.inf for task in tasks)
    if min(_sizes(keys)) > most:
        found = f"no P leaves any of the {len(rows.labels):,} rows to hold out"
        advice = f'lower it to {most:,}, add "quenched", or ask `rbfcurves theory` for the forecast'
        keys.refuse("sweep.ensembles", f"{found}: {advice}")


def _sizes(keys: Resolution) -> Sequence[int]:
    return keys["sweep.examples"] or examples_at(keys["sweep.alpha"], parameters_of(keys))
