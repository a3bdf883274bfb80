"""[dynamics]: how training is followed in time."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from simulate.common.limits import MAX_PIECES, MAX_TIMES
from simulate.spec.resolution import Resolution
from simulate.spec.table import Table, key, table
from simulate.spec.tuned import GIVE_UNITS
from simulate.spec.values import (
    POSITIVE,
    RANGE,
    Accepts,
    Distinct,
    List,
    NonNegative,
    Numbers,
    Positive,
    Start,
    whole,
    words_in,
)
from simulate.tasks.ensembles import ENSEMBLES
from theory.schedule import CONSTANT, Schedule

KEYS_OF_SGD = ("dynamics.rate", "dynamics.batch")


def _changes(keys: Resolution, name: str) -> Numbers:
    if name not in keys.given:
        keys.refuse(name, "needed in a schedule, as in [0, 100, 1000]")
    for earlier, later in itertools.pairwise(keys.written(name)):
        if later <= earlier:
            keys.refuse(name, f"they must increase, but {later:g} comes after {earlier:g}")
    if not {"dynamics.schedule.temperature", "dynamics.schedule.rate"} & keys.given.keys():
        keys.refuse(name, "give a factor for each on the temperature, the rate, or both")
    return keys.written(name)


def _factors(keys: Resolution, name: str) -> Numbers | None:
    factors, count = keys.written(name), len(keys["dynamics.schedule.times"])
    if factors and len(factors) != count:
        keys.refuse(name, f"has {len(factors)} factors, but dynamics.schedule.times has {count}")
    return factors


def _temperature_factors(keys: Resolution, name: str) -> Numbers | None:
    factors = _factors(keys, name)
    if factors and keys["sweep.temperature"] == (0,) and set(factors) != {1}:
        advice = "give that a positive value"
        keys.refuse(name, f"these multiply sweep.temperature, which is 0: {advice}")
    if factors and 0 in factors and "metropolis" in keys["dynamics.methods"]:
        keys.refuse(name, 'a Metropolis step has no duration at T = 0; use "langevin"')
    return factors


@dataclass(frozen=True, kw_only=True, repr=False)
class ScheduleSettings(Table):
    """Factors, each holding from its time until the next. Those that are None are all 1."""

    times: Numbers = key(
        Accepts(
            Annotated[List[NonNegative], Field(max_length=MAX_PIECES)],
            f"up to {MAX_PIECES} increasing numbers, each 0 or {RANGE}",
        ),
        rule=_changes,
    )
    temperature: Numbers | None = key(
        Accepts(List[NonNegative], f"a factor for each time: 0, or {RANGE}"),
        rule=_temperature_factors,
    )
    rate: Numbers | None = key(
        Accepts(List[Positive], f"a factor for each time, {RANGE}"), rule=_factors
    )

    @staticmethod
    def why_absent(keys: Resolution) -> str:
        return "" if keys.has_table("dynamics.schedule") else "there is no schedule"


def _times(keys: Resolution, name: str) -> list[float]:
    if name not in keys.given:
        keys.refuse(name, "needed in [dynamics], as in [0, 1, 10, 100]")
    return sorted(keys.written(name))


def _start(keys: Resolution, name: str) -> str | Numbers:
    start, units = keys.written(name), keys["student.units"]
    if start == "prior" and keys["prior.weights"] == math.inf:
        keys.refuse(name, "a flat prior cannot be drawn from; give prior.weights a finite value")
    if isinstance(start, str):
        return start
    if len(start) not in (1, units):
        keys.refuse(name, f"{len(start)} weights for {units} units")
    holds_out = any(ENSEMBLES[each].holds_out for each in keys["sweep.ensembles"])
    if any(start) and holds_out and keys["student.layout"]:
        reason = "each fold of the table places centres of its own"
        keys.refuse(name, f"these weights need student.centres to be listed, as {reason}")
    return start * (units // len(start))


def _only_for_sgd(keys: Resolution, name: str) -> float | None:
    if "sgd" in keys["dynamics.methods"]:
        return keys.written(name)
    if name in keys.given:
        keys.refuse(name, 'only for the method "sgd": add that to dynamics.methods')
    return None


def _sgd_is_dropped(changes: Mapping[str, Any], _: Any) -> bool:
    return "dynamics.methods" in changes and "sgd" not in words_in(changes["dynamics.methods"])


@dataclass(frozen=True, kw_only=True, repr=False)
class DynamicsSettings(Table):
    """How training is followed in time. A step or rate that is None depends on P and T."""

    times: Numbers = key(
        Accepts(
            Annotated[Distinct[NonNegative], Field(max_length=MAX_TIMES)],
            f"up to {MAX_TIMES:,} different numbers, each 0 or {RANGE}",
        ),
        rule=_times,
    )
    start: str | Numbers = key(
        Accepts(Start, '"zero", "prior", or a weight for each unit'), "zero", rule=_start
    )
    methods: tuple[str, ...]  # which `loading.methods` declares, as that knows them
    step: float | None = key(POSITIVE)
    rate: float | None = key(POSITIVE, rule=_only_for_sgd, dropped_by=_sgd_is_dropped)
    batch: int | None = key(whole(1, 10**8), 1, rule=_only_for_sgd, dropped_by=_sgd_is_dropped)
    schedule: ScheduleSettings | None = table(ScheduleSettings)

    @staticmethod
    def why_absent(keys: Resolution) -> str:
        if keys["student.tune"]:
            return GIVE_UNITS
        if keys.endless:
            return "endless units have no weights to follow in time; give a finite student.units"
        return "" if keys.has_table("dynamics") else "there is no [dynamics]"

    @property
    def examples_per_step(self) -> int:
        """Of `sgd`."""
        return self.batch or 1

    @property
    def factors(self) -> Schedule:
        """Its schedule, as an object of `theory`."""
        return _schedule_of(self.schedule)


@functools.lru_cache(maxsize=8)
def _schedule_of(settings: ScheduleSettings | None) -> Schedule:
    return Schedule(**settings.by_key()) if settings else CONSTANT


def is_on_line(keys: Resolution) -> bool:
    """Whether a spec is for SGD on fresh examples at T = 0, which has no use for a P."""
    if not keys.has_table("dynamics") or {"sweep.examples", "sweep.alpha"} & keys.given.keys():
        return False
    has_sets = any(ENSEMBLES[name].draws_sets for name in keys.written("sweep.ensembles") or ())
    is_warm = any(keys.written("sweep.temperature") or ()) or "sweep.alpha_beta" in keys.given
    return "sgd" in (keys["dynamics.methods"] or ()) and not (has_sets or is_warm)
