"""Statistics over training sets, and whether their mean can be trusted."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from theory.networks import Array

_MIN_SETS_FOR_INDEX = 30  # versions of arviz-stats differ below this
_MIN_SETS_FOR_SHARE = 25
_DISTINCT_LARGEST = 6  # or there is no tail to fit
_MAX_SPREAD = 0.4  # sd over mean
_SUSPECT_INDEX, _INFINITE_VARIANCE = 0.25, 0.5
_MAX_VARIANCE_SHARE = 0.8  # of any one set
_CALIBRATED_SETS = 200
_JACKKNIFE_GROUPS = 50
_Z_95, _MOST_WIDENING = 1.96, 0.2


class Tail(NamedTuple):
    k_hat: float  # Pareto's k: moments up to 1/k exist
    largest_share: float
    heavy: bool


def standard_error(values: Array) -> float:
    """Of the mean of independent values. One value has none: NaN."""
    if len(values) < 2:
        return math.nan
    scale = np.abs(values).max() or 1.0  # heavy tails can overflow a square
    return float(scale * np.std(values / scale, ddof=1) / math.sqrt(len(values)))


class CrossedError(NamedTuple):
    total: float
    share_of_draws: float  # in the square of the total


def crossed_error(values: pd.DataFrame, *, drawn: bool) -> CrossedError:
    """The standard error of the mean over draws (rows) and sets (columns), of which some may lack.

    Every draw has the same sets, so the luck of those does not show in the scatter of the draws.
    With the mean squares of a two-way analysis of variance, for D draws and S sets,

        error² = (MS_draws + MS_sets - MS_rest) / DS,

    and it is never put below what either of the first two alone would give. The draws' part is
    widened for their skewness.

    Args:
        drawn: Whether the columns are training sets, of which one gives no error at all.
    """
    shared = values.dropna(axis=1).to_numpy()
    by_draw = values.mean(axis=1).to_numpy()
    of_draws = standard_error(by_draw) * _widening(by_draw)
    of_sets = standard_error(shared.mean(axis=0))
    if len(values) == 1:
        return CrossedError(of_sets, math.nan)
    if math.isnan(of_sets):
        return CrossedError(math.nan if drawn else of_draws, math.nan)
    scale = max(of_draws, of_sets)
    if not scale:
        return CrossedError(0.0, math.nan)
    rest = (shared - shared.mean(axis=0) - shared.mean(axis=1)[:, None] + shared.mean()) / scale
    freedom = (shared.shape[0] - 1) * (shared.shape[1] - 1)
    draws, sets, both = (of_draws / scale) ** 2, (of_sets / scale) ** 2, (rest**2).mean() / freedom
    variance = max(draws + sets - both, 1.0)
    return CrossedError(scale * math.sqrt(variance), max(draws - both, 0.0) / variance)


def _widening(values: Array) -> float:
    """How much longer the long side of a 95% interval is for a skewed mean (Johnson, 1978).

    A sample that shows more skewness than the limit allows has met a large value, and has a wide
    error already.
    """
    deviations = values - values.mean()
    if not 0 < (scale := np.abs(deviations).max()) < math.inf:
        return 1.0
    skewness = np.mean((deviations / scale) ** 3) / np.mean((deviations / scale) ** 2) ** 1.5
    lengthening = abs(skewness) * (2 * _Z_95**2 + 1) / (6 * _Z_95 * math.sqrt(len(values)))
    return 1 + min(lengthening, _MOST_WIDENING)


def tail(excess: Array) -> Tail:
    """The upper tail of the excess errors, and a verdict for where there is no other evidence.

    The index alone is too noisy at a few hundred sets, so a mean is doubted only if the sets are
    also widely spread. An index that still allows a variance is forgiven as the sets grow many.
    """
    count, mean = len(excess), excess.mean()
    if not mean > 0 or count < 2:
        return Tail(math.nan, math.nan, False)
    scaled, index = excess / mean, math.nan
    untied = np.diff(np.sort(scaled)[-_DISTINCT_LARGEST:]).all()
    if count >= _MIN_SETS_FOR_INDEX and untied and len(np.unique(scaled)) > count // 2:
        from arviz_stats.base import array_stats  # slow to import, and theory has no use for it

        with np.errstate(all="ignore"):
            index = float(array_stats.pareto_khat(scaled[None], r_eff=1.0, tail="right"))
    spread = scaled.std(ddof=1)
    imprecise = spread > _MAX_SPREAD * math.sqrt(count / _CALIBRATED_SETS)
    light = index <= (_SUSPECT_INDEX if imprecise else _INFINITE_VARIANCE)
    # A rare set may also lower the error, and then shows only in the variance.
    dominated = np.max((scaled - 1) ** 2) > _MAX_VARIANCE_SHARE * count * spread**2 > 1e-24
    heavy = (spread > _MAX_SPREAD and not light) or (dominated and count >= _MIN_SETS_FOR_SHARE)
    return Tail(index, float(scaled.max() / count), bool(heavy))


def jackknife(by_set: Array, statistic: Callable[[Array], Array]) -> tuple[Array, Array]:
    """A statistic of the means over sets (rows), and its error.

    Whole sets are left out, so the error allows for their being shared by all points (columns).
    """
    total, count = by_set.sum(axis=0), len(by_set)
    value = statistic(total / count)
    if count < 2:
        return value, np.full_like(value, math.nan)
    groups = np.array_split(by_set, min(count, _JACKKNIFE_GROUPS))
    without = [statistic((total - group.sum(axis=0)) / (count - len(group))) for group in groups]
    spread = np.hypot.reduce(without - np.mean(without, axis=0), axis=0)
    return value, spread * math.sqrt(1 - 1 / len(groups))
