"""Tables that are made, not measured: from any function, and the Mackey-Glass series."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from theory.arrays import Array

_DELAY, _TRANSIENT, _STEPS_PER_ROW = 17, 500, 10


def make_table(
    function: Callable[[Array], ArrayLike],
    inputs: Any | Sequence[Any],
    rows: int,
    *,
    noise: float | Any = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """A table for a spec's `data.table`, from any target function and distribution of inputs.

    Args:
        function: From inputs of shape (N, p) to labels of shape (N,).
        inputs: A distribution of scipy.stats, which may be multivariate, or a list of them for
            independent inputs.
        rows: N.
        noise: The standard deviation of a Gaussian noise on the labels, or a distribution of one.
            It is part of the labels, so the errors on this table include it.
        seed: The same one gives the same inputs, whatever the function and the noise.

    Returns:
        The columns `x1` to `xp`, and the label `y`.

    Example:
        >>> from scipy import stats
        >>> table = make_table(lambda x: x[:, 0] * x[:, 1], [stats.uniform(), stats.expon()], 500)
        >>> list(table), len(table)
        (['x1', 'x2', 'y'], 500)
    """
    if isinstance(rows, bool) or not rows >= 1 or rows % 1:
        raise ValueError(f"rows must be a whole number, at least 1, not {rows}")
    rows, (for_inputs, for_noise) = int(rows), np.random.default_rng(seed).spawn(2)
    distributions = inputs if isinstance(inputs, Sequence) else [inputs]
    points = np.hstack([_draw("inputs", each, rows, for_inputs) for each in distributions])
    labels = np.asarray(function(points.copy()), dtype=float)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"function must give a label for each row: from inputs of shape {points.shape} "
            f"it gave shape {labels.shape}"
        )
    if not np.isscalar(noise):
        errors = _draw("noise", noise, rows, for_noise)[:, 0]
    elif 0 <= (spread := float(noise)) < math.inf:  # type: ignore[arg-type]
        errors = spread * for_noise.normal(size=rows)
    else:
        raise ValueError(f"noise must be finite and at least 0, not {spread}")
    table = pd.DataFrame(points, columns=[f"x{place + 1}" for place in range(points.shape[1])])
    return table.assign(y=labels.ravel() + errors)


def mackey_glass(rows: int = 2000) -> pd.DataFrame:
    """The chaotic series of Mackey and Glass (Science 197, 1977), as `x` at whole times.

        dx/dt = 0.2 x(t - 17) / (1 + x(t - 17)¹⁰) - 0.1 x(t),    x = 1.2 up to t = 0

    It is stepped by the trapezium rule, from t = 500 on. Chaos would magnify any difference in
    rounding, so only the arithmetic that is the same on every machine is used.
    """
    step, lag = 1 / _STEPS_PER_ROW, _DELAY * _STEPS_PER_ROW
    series = [1.2] * (lag + 1)

    def production(past: float) -> float:
        fifth = past * past * past * past * past
        return 0.2 * past / (1 + fifth * fifth)

    for _ in range((_TRANSIENT + rows) * _STEPS_PER_ROW):
        gain = step * (production(series[-lag - 1]) + production(series[-lag])) / 2
        series.append((series[-1] * (1 - 0.05 * step) + gain) / (1 + 0.05 * step))
    return pd.DataFrame({"x": series[lag + _TRANSIENT * _STEPS_PER_ROW :: _STEPS_PER_ROW][:rows]})


def _draw(name: str, distribution: Any, rows: int, generator: np.random.Generator) -> Array:
    """Draws of shape (rows, dimensions), from either of scipy.stats' kinds of distribution."""
    if hasattr(distribution, "rvs"):
        drawn = distribution.rvs(size=rows, random_state=generator)
    elif hasattr(distribution, "sample"):
        drawn = distribution.sample(rows, rng=generator)
    else:
        raise TypeError(
            f"{name} must be from scipy.stats, as in stats.norm(), not {distribution!r}"
        )
    return np.reshape(drawn, (rows, -1)).astype(float)
