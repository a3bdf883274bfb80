"""[prior]: the Gaussian priors on whatever adapts."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from simulate.spec.data import examples_of
from simulate.spec.inputs import distribution_of, one_for_each_input
from simulate.spec.resolution import Resolution
from simulate.spec.table import Table, key
from simulate.spec.tuned import unless_tuned
from simulate.spec.values import (
    FOR_EACH_INPUT,
    POSITIVE,
    Accepts,
    Numbers,
    Positive,
    PositiveOrInf,
    one_of,
)
from theory.arrays import Array
from theory.basis import PRIOR_KINDS, Basis

_SPREADS = 2.0  # the prior's deviation of a centre, in those of the inputs
_LOG_WIDTHS = 0.5
_ROUNDING = 1e-12  # that standardising leaves in a table's mean, as a share of its spread


def _kind(keys: Resolution, name: str) -> str:
    kind = keys.written(name)
    if keys["student.tune"]:
        return kind if name in keys.given else "kernel"
    if keys.endless:
        if name in keys.given and kind != "kernel":
            keys.refuse(name, 'endless units are the limit of the kernel prior; use "kernel"')
        return "kernel"
    if kind == "kernel":
        if keys.adaptive:
            keys.refuse(name, "needs a fixed basis, which adapts only its weights")
        centres, widths = keys["student.centres"], keys["student.widths"]
        kernel, scales = keys["student.kernel"], keys["student.scales"]
        try:
            Basis(centres, widths, kernel=kernel, scales=scales, prior_kind=kind)
        except ValueError as error:
            keys.refuse(name, str(error))
    return kind


def _proper(keys: Resolution, name: str) -> float | None:
    """The value as written, which must be finite unless a few fixed units have it."""
    if keys.endless and keys.written(name) == math.inf:
        reason = "no number of examples fixes them all; for no ridge, use T = 0"
        keys.refuse(name, f"a flat prior is improper for endless units, as {reason}")
    if keys.adaptive and (keys.given.get(name) == math.inf or keys.written(name) == math.inf):
        reason = "units drift off to where there is no data"
        keys.refuse(name, f"a flat prior is improper when the basis adapts, as {reason}")
    return keys.written(name)


def _centres(keys: Resolution, name: str) -> float | None:
    if name in keys.given or "centres" not in keys["student.adapt"]:
        return _proper(keys, name)
    _, spread = _mean_and_spread(keys)
    return float(f"{_SPREADS * spread:.12g}")


def _centres_mean(keys: Resolution, name: str) -> Numbers | Array | None:
    if name in keys.given:
        return one_for_each_input(keys, name)
    if "centres" not in keys["student.adapt"]:
        return None
    mean, spread = _mean_and_spread(keys)
    return np.where(np.abs(mean) > _ROUNDING * spread, mean, 0.0)


def _log_widths(keys: Resolution, name: str) -> float | None:
    if name in keys.given or "widths" not in keys["student.adapt"]:
        return _proper(keys, name)
    return _LOG_WIDTHS


def _mean_and_spread(keys: Resolution) -> tuple[Array, float]:
    """The mean of each input, and the root mean square of their standard deviations."""
    if keys.has_table("data"):
        inputs = examples_of(keys).inputs
        mean, deviations = inputs.mean(axis=0), inputs.std(axis=0)
    else:
        distribution = distribution_of(keys)
        mean, deviations = distribution.mean, distribution.deviations
    return mean, math.sqrt(np.mean(deviations**2))


@dataclass(frozen=True, kw_only=True, repr=False)
class Prior(Table):
    """The standard deviations of the priors, and the mean of that on a centre."""

    kind: str = key(one_of(PRIOR_KINDS), "independent", rule=_kind)
    weights: float = key(
        Accepts(PositiveOrInf, f"{POSITIVE.description}, or inf for the flat prior"),
        10.0,
        rule=unless_tuned(_proper),
    )
    centres: float | None = key(POSITIVE, rule=_centres)
    centres_mean: Numbers | None = key(FOR_EACH_INPUT, rule=_centres_mean, one_for_all=True)
    log_widths: float | None = key(
        Accepts(Annotated[Positive, Field(le=10)], "a positive number up to 10"), rule=_log_widths
    )
