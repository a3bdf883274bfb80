"""Large tables with known rules, from which small ones are drawn to test forecasts.

The rules are Friedman's (Annals of Statistics 19, 1991) and some of those that Surjanovic and
Bingham collect for computer experiments, with noise added.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import simulate
from benchmarks.cases import friedman
from simulate.tables.generated import mackey_glass

ROWS = 40_000


def _series() -> pd.DataFrame:
    """As in the preset mackey-glass."""
    series = mackey_glass(ROWS + 103)["x"]
    lagged = {f"x{lag}": series.shift(lag) for lag in (85, 91, 97, 103)}
    return pd.DataFrame(lagged).assign(y=series).dropna()


def _long_tails() -> pd.DataFrame:
    """Inputs and noise as in tables of prices or counts."""
    inputs = [stats.lognorm(0.6), stats.expon(), stats.t(5), stats.bernoulli(0.3), stats.norm()]

    def rule(x: Any) -> Any:
        return np.log(x[:, 0]) + np.sqrt(x[:, 1]) * np.tanh(x[:, 2]) + x[:, 3] * x[:, 4]

    return simulate.make_table(rule, inputs, ROWS, noise=stats.t(6, scale=0.3))


def _on_a_cube(inputs: int, noise: float, rule: Callable[..., Any]) -> Callable[[], pd.DataFrame]:
    """The rule takes each input apart, uniform from 0 to 1. The noise is a share of its spread."""

    def make() -> pd.DataFrame:
        def standardised(x: Any) -> Any:
            return stats.zscore(rule(*x.T))

        return simulate.make_table(standardised, [stats.uniform()] * inputs, ROWS, noise=noise)

    return make


def _phase(a: Any, b: Any, c: Any, d: Any) -> Any:
    """Friedman's third problem."""
    frequency = np.pi * (40 + 520 * b)
    return np.arctan2(frequency * c - 1 / (frequency * (1 + 10 * d)), 100 * a)


def _arm(*x: Any) -> Any:
    """How far a robot's arm of three segments reaches."""
    turns = np.cumsum(2 * np.pi * np.array(x[:3]), axis=0)
    return np.abs(np.sum(np.array(x[3:]) * np.exp(1j * turns), axis=0))


def _ishigami(*x: Any) -> Any:
    a, b, c = 2 * np.pi * np.array(x) - np.pi
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def _franke(a: Any, b: Any) -> Any:
    a, b = 9 * a, 9 * b
    hills = np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4) + np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
    rest = (
        np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4) / 2 - np.exp(-((a - 4) ** 2) - (b - 7) ** 2) / 5
    )
    return 0.75 * hills + rest


def _sobol(*x: Any) -> Any:
    return np.prod([(abs(4 * each - 2) + n) / (1 + n) for n, each in enumerate(x)], axis=0)


POPULATIONS: dict[str, Callable[[], pd.DataFrame]] = {
    "Friedman 1": lambda: friedman(ROWS, seed=0),
    "Mackey-Glass": _series,
    "Long tails": _long_tails,
    "Friedman 3": _on_a_cube(4, 0.3, _phase),
    "A noisy plane": _on_a_cube(8, 1.0, lambda *x: np.arange(8) @ np.array(x)),
    "Steps": _on_a_cube(3, 0.1, lambda a, b, c: (a > 0.5) + np.floor(3 * b) * (c > 0.3)),
    "Robot arm": _on_a_cube(6, 0.05, _arm),
    "Ishigami": _on_a_cube(3, 0.1, _ishigami),
    "Franke": _on_a_cube(2, 0.2, _franke),
    "Sobol's g": _on_a_cube(6, 0.1, _sobol),
    "Largest of five": _on_a_cube(10, 0.4, lambda *x: np.max(x[:5], axis=0)),
    "Ripples": _on_a_cube(2, 0.1, lambda a, b: a + 0.2 * np.sin(30 * a * b)),
}
# These played no part in choosing the forecast's constants.
UNSEEN: dict[str, Callable[[], pd.DataFrame]] = {
    "Friedman 2": _on_a_cube(4, 0.3, lambda a, b, c, d: np.hypot(100 * a, (126 + 1634 * b) * c)),
    "A narrow peak": _on_a_cube(
        3, 0.2, lambda *x: 1 / (0.05 + np.sum((np.array(x) - 0.4) ** 2, 0))
    ),
    "A disc": _on_a_cube(4, 0.3, lambda a, b, c, d: (np.hypot(a - 0.5, b - 0.5) < 0.35) + c),
    "Products": _on_a_cube(8, 0.25, lambda *x: np.sum(np.cos(4 * np.array(x[:4]) * x[4:]), 0)),
}
