"""Means over draws and training sets, and their standard errors."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from theory.arrays import Array

_JACKKNIFE_GROUPS = 50
_AT_NO_SPREAD, _FOR_SPREAD, _MOST_SPREAD = 0.8, 3.5, 1.5


class Mean(NamedTuple):
    """An entry for each point.

    Attributes:
        error: The standard error of the value.
        noise: The part of it that comes from the rows' own errors, or NaN if they have none.
        share_of_draws: In its square.
    """

    value: Array
    error: Array
    noise: Array
    share_of_draws: Array


@np.errstate(all="ignore")  # whatever is undefined is meant to come out as NaN
def mean_of(
    values: Array,
    present: Array,
    *,
    drawn: Array,
    own_errors: Array | float = math.nan,
    widened: Array | float = 1.0,
) -> Mean:
    """The mean over draws of the means over sets.

    Every draw has the same sets, so their sampling error is not in the scatter of the draws.
    With the mean squares of a two-way analysis of variance, for D draws and S sets,

        error² = (MS_draws + MS_sets - MS_rest) / DS,

    which is never put below what any one source of scatter would give alone.

    Args:
        values: Over (point, draw, set).
        present: Which of them there are.
        drawn: For each point, whether its sets are training sets, of which one gives no error at
            all. One repeat of a chain has its own.
        own_errors: Of each value. The scatter includes them, so they are its floor.
        widened: The factor on the scatter of the draws, as `widening` gives it.
    """
    has_draw = np.asarray(present.any(axis=2))
    draws = has_draw.sum(axis=1)
    by_draw = average(values, present)
    noise_by_draw = error_of_average(own_errors, present)
    scatter = standard_error(values, present)
    within_draws = np.fmax(scatter, noise_by_draw)
    within_draws[np.isnan(scatter) & drawn[:, None]] = math.nan

    shared = (present == has_draw[..., None]).all(axis=1)
    by_set = average(values.swapaxes(1, 2), has_draw[:, None])
    of_sets = np.nan_to_num(standard_error(by_set, shared))
    of_draws = widened * standard_error(by_draw, has_draw)
    rest = values - by_set[:, None]
    rest -= average(rest, shared[:, None])[..., None]
    freedom = (draws - 1) * (shared.sum(axis=1) - 1)
    of_both = error_of_average(rest, has_draw[..., None] & shared[:, None], axis=(1, 2))
    of_both *= np.sqrt(draws * shared.sum(axis=1) / np.where(freedom > 0, freedom, math.inf))

    scale = np.fmax(of_draws, of_sets)  # or a square might overflow
    draws_part = (of_draws / scale) ** 2 - np.nan_to_num(of_both / scale) ** 2
    crossed = scale * np.sqrt(np.maximum(draws_part + (of_sets / scale) ** 2, 1.0))
    crossed[scale == 0] = 0.0
    floor = error_of_average(within_draws, has_draw)
    error = np.where(np.isnan(floor) & (drawn | (draws == 1)), math.nan, np.fmax(crossed, floor))
    value = average(by_draw, has_draw)
    return Mean(
        value=value,
        error=np.where(np.isfinite(value), error, math.nan),
        noise=error_of_average(noise_by_draw, has_draw),
        share_of_draws=np.maximum(draws_part, 0.0) * (scale / error) ** 2,
    )


@np.errstate(all="ignore")
def average(values: Array, present: Array | bool) -> Array:
    """Along the last axis, of the values that are present."""
    present = np.broadcast_to(present, values.shape)
    return np.sum(values, axis=-1, where=present) / present.sum(axis=-1)


@np.errstate(all="ignore")
def error_of_average(
    errors: Array | float, present: Array | bool, axis: int | tuple[int, ...] = -1
) -> Array:
    """That of independent values, each with one of these errors."""
    errors = np.where(present, errors, 0.0)
    scale = np.abs(errors).max(axis=axis, keepdims=True) + np.finfo(float).tiny
    norm = scale.squeeze(axis) * np.sqrt(np.sum((errors / scale) ** 2, axis=axis))
    return norm / np.broadcast_to(present, errors.shape).sum(axis=axis)


@np.errstate(all="ignore")
def standard_error(values: Array, present: Array | bool = True) -> Array:
    """Of the `average` of independent values. One value has none: NaN."""
    count = np.broadcast_to(present, values.shape).sum(axis=-1)
    deviations = values - average(values, present)[..., None]
    return error_of_average(deviations, present) * np.sqrt(count / (count - 1))


@np.errstate(all="ignore")
def widening(by_draw: Array) -> Array:
    """The factor on an error that comes from the scatter of draws, given a positive mean of each.

    Errors are skewed over draws, and a few draws seldom show it. What they do show is the spread
    of their logarithms, with which the skewness grows. The correction for skewness goes as 1/√n
    (Johnson, 1978), and `make calibrate` checks its size. Absent draws are NaN.
    """
    present = ~np.isnan(by_draw)
    root = np.sqrt(present.sum(axis=-1))
    spread = np.nan_to_num(standard_error(np.log(by_draw), present) * root)
    return 1 + (_AT_NO_SPREAD + _FOR_SPREAD * np.minimum(spread, _MOST_SPREAD)) / root


def freedom_of(present: Array) -> Array:
    """For each point, the degrees of freedom in its `Mean.error`: of the draws or the sets."""
    counts = np.array([present.any(axis=2).sum(axis=1), present.any(axis=1).sum(axis=1)])
    return np.where(counts > 1, counts - 1, np.maximum(counts.max(axis=0) - 1, 1)).min(axis=0)


def jackknife(by_set: Array, statistic: Callable[[Array], Array]) -> tuple[Array, Array]:
    """A statistic of the means over sets (rows), and its error.

    Whole sets are left out, so the error allows for their being shared by all points (columns).
    """
    total = by_set.sum(axis=0)
    count = len(by_set)
    value = statistic(total / count)
    if count < 2:
        return value, np.full_like(value, math.nan)
    groups = np.array_split(by_set, min(count, _JACKKNIFE_GROUPS))
    without = [statistic((total - group.sum(axis=0)) / (count - len(group))) for group in groups]
    spread = np.hypot.reduce(without - np.mean(without, axis=0), axis=0)
    return value, spread * math.sqrt(1 - 1 / len(groups))
