"""Kinds of table on which an error is easily misjudged, each with fresh rows of the same rule."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.cases import friedman

Random = np.random.Generator
_FRESH, _FUTURES = 5000, 30


class Kind(NamedTuple):
    """How to draw a table, and rows that are new to it.

    Attributes:
        draw: So many rows, with the label "y".
        data: The keys of [data] that it needs.
        spoil: What happens to the table, but not to fresh rows.
        future: For a series, in place of `draw`: its rows, from a normal number for each.
    """

    rows: int
    draw: Callable[[Random, int], pd.DataFrame]
    data: dict[str, Any] = {}  # noqa: RUF012
    spoil: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table
    future: Callable[[Any], pd.DataFrame] | None = None

    def table(self, random: Random, times: int = 1) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        """One of so many times its rows, and fresh ones. A series has many futures of a fifth."""
        rows = times * self.rows
        if not self.future:
            return self.spoil(self.draw(random, rows)), [self.draw(random, _FRESH)]
        past, lags = random.normal(size=rows), max(self.data["lags"])
        wholes = [
            self.future(np.append(past, each)) for each in random.normal(size=(_FUTURES, rows // 5))
        ]
        return wholes[0][:rows], [whole[rows - lags :] for whole in wholes]


def _frame(inputs: Any, labels: Any) -> pd.DataFrame:
    return pd.DataFrame(inputs).add_prefix("x").assign(y=labels)


def _normal(inputs: int, noise: float, rule: Callable[..., Any]) -> Callable[..., pd.DataFrame]:
    def draw(random: Random, rows: int) -> pd.DataFrame:
        x = random.normal(size=(rows, inputs))
        return _frame(x, rule(*x.T) + noise * random.normal(size=rows))

    return draw


def _on_a_line(rule: Callable[[Any, Any], Any]) -> Callable[..., pd.DataFrame]:
    def draw(random: Random, rows: int) -> pd.DataFrame:
        x = random.uniform(size=rows)
        return _frame(x, rule(x, random.normal(size=rows)))

    return draw


def _friedman(random: Random, rows: int) -> pd.DataFrame:
    return friedman(rows, seed=random.integers(2**32))[["x0", "x1", "x2", "x3", "x4", "y"]]


def _decades(random: Random, rows: int) -> pd.DataFrame:
    logs = random.uniform(-2.5, 2.5, size=(rows, 2))
    return _frame(10**logs, np.sin(logs[:, 0]) + logs[:, 1] / 2 + 0.1 * random.normal(size=rows))


def _prices(random: Random, rows: int) -> pd.DataFrame:
    x = random.normal(size=(rows, 3))
    return _frame(x, np.exp(3 + x @ [1, 0.6, -0.5] + 0.3 * random.normal(size=rows)))


def _counts(random: Random, rows: int) -> pd.DataFrame:
    x = random.exponential(size=(rows, 4))
    return _frame(x, random.poisson(1 + 3 * np.sqrt(x[:, 0]) + x[:, 1]))


def _grouped(count: int, size: int, offsets: float = 1.0, alike: float = 0.0) -> Kind:
    """Each group has an offset, and its inputs are `alike` by that share of their variance."""

    def draw(random: Random, rows: int) -> pd.DataFrame:
        who = np.arange(rows) // (size if rows < _FRESH else 1)
        shared = random.normal(size=(who[-1] + 1, 3))[who]
        x = alike**0.5 * shared[:, :2] + (1 - alike) ** 0.5 * random.normal(size=(rows, 2))
        labels = np.sin(x[:, 0]) + x[:, 1] / 2 + offsets * shared[:, 2]
        return _frame(x, labels + 0.3 * random.normal(size=rows)).assign(who=who)

    return Kind(count * size, draw, {"groups": "who"})


def _series(rows: int, make: Callable[[Any, Any], Any], **data: Any) -> Kind:
    """From the times, and a normal number for each."""

    def rows_of(kicks: Any) -> pd.DataFrame:
        times = np.arange(len(kicks))
        return pd.DataFrame({"t": times, "y": make(times, kicks)})

    return Kind(rows, lambda random, rows: rows_of(random.normal(size=rows)), data, future=rows_of)


def _remembering(kicks: Any, memory: float) -> Any:
    return pd.Series(kicks).ewm(alpha=1 - memory, adjust=False).mean().to_numpy() / (1 - memory)


def _bumps(a: Any, b: Any, c: Any, *_: Any) -> Any:
    return np.sin(2 * a) + b * c / 2


TROUBLES = {
    "The sum of 35 inputs": Kind(80, _normal(35, 2.0, lambda *x: sum(x))),
    "Noise alone": Kind(50, _normal(35, 1.0, lambda *x: 0.0)),
    "Every row twice": Kind(120, _friedman, spoil=lambda rows: pd.concat([rows, rows])),
    "Rounded copies": Kind(
        90, _normal(4, 0.4, _bumps), spoil=lambda rows: pd.concat([rows, rows.round(3)])
    ),
    "Fine ripples": Kind(300, _on_a_line(lambda x, noise: np.sin(50 * np.pi * x) + 0.2 * noise)),
    "Inputs over five decades": Kind(200, _decades),
    "A log-normal label": Kind(200, _prices),
    "Uneven noise": Kind(300, _on_a_line(lambda x, e: np.sin(6 * x) + (0.05 + 0.6 * x**2) * e)),
    "3 groups": _grouped(3, 40),
    "5 groups": _grouped(5, 25),
    "8 groups": _grouped(8, 15),
    "20 groups": _grouped(20, 8),
    "Patients": _grouped(40, 5, alike=0.99),
    "A random walk": _series(240, lambda t, kicks: kicks.cumsum(), lags=[1, 2]),
    "A growing series": _series(
        250,
        lambda t, kicks: 100 * np.exp((0.011 + 0.02 * kicks).cumsum()),
        time="t",
        lags=[1, 2, 3],
    ),
}
# These played no part in building the network, its error bar or its forecast.
OTHER_TROUBLES = {
    "Thirty rows": Kind(30, _normal(3, 0.5, _bumps)),
    "Three of 40 inputs": Kind(150, _normal(40, 0.3, _bumps)),
    "Counts": Kind(150, _counts),
    "A third copied to one decimal": Kind(
        150, _normal(6, 0.5, _bumps), spoil=lambda rows: pd.concat([rows, rows[::3].round(1)])
    ),
    "12 groups, partly alike": _grouped(12, 12, offsets=0.5, alike=0.5),
    "A seasonal series": _series(
        200,
        lambda t, kicks: 3 * np.sin(t / 2) + _remembering(kicks, 0.6),
        time="t",
        lags=[1, 2, 12],
    ),
}
