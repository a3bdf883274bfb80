"""Choosing and labelling a figure's axes."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from analysis.figures.names import is_number, value_label
from analysis.figures.style import AS_TEXT, key, legend_below

_LARGEST_SHOWN = 1e100  # the ticks of a longer log axis can overflow
_ALWAYS_LOG = ("P", "T", "alpha", "alpha_beta", "P/T", "time")
_APART = 0.16  # the distance of 0 or inf from the other values, as a share of their span
_LETTERS_ACROSS, _LETTERS_BESIDE = 36, 12  # that fit along the x axis, and beside the y axis
_MOST_TICKS, _MANY_DECADES = 8, 200


class Abscissa:
    """Where a column's values lie along the x axis.

    Numbers are on a log or a linear scale, whichever spaces them more evenly. A value that has no
    place there, such as T = 0 or a flat prior, gets a tick of its own beyond the end. Anything but
    numbers is spaced evenly.

    Attributes:
        places: By value.
        apart: The values that no line should be drawn to.
    """

    def __init__(self, column: str, values: pd.Series) -> None:
        distinct = list(dict.fromkeys(values))
        self.is_numeric = all(map(is_number, distinct))
        self.log = False
        self.apart: list[float] = []
        self.places: dict[Any, float] = {value: place for place, value in enumerate(distinct)}
        if self.is_numeric:
            self._place_numbers(column, sorted(distinct))

    def _place_numbers(self, column: str, values: list[float]) -> None:
        positive = [value for value in values if 0 < value < math.inf]
        if positive and min(values) >= 0:
            self.log = column in _ALWAYS_LOG or _unevenness(np.log(positive)) < _unevenness(
                positive
            )
        inner = positive if self.log else [value for value in values if math.isfinite(value)]
        self.places = {value: value for value in inner}
        self.apart = [value for value in values if value not in self.places]
        low, high = self.linear(np.array([min(inner, default=0), max(inner, default=0)]))
        gap = _APART * (high - low) or 1.0
        for value in self.apart:
            self.places[value] = float(
                self.actual(np.array(high + gap if value > 0 else low - gap))
            )

    def linear(self, places: np.ndarray) -> np.ndarray:
        """In units that are proportional to the distance on the page."""
        return np.log(places) if self.log else places

    def actual(self, linear: np.ndarray) -> np.ndarray:
        """The inverse of `linear`."""
        return np.exp(linear) if self.log else linear

    def label(self, ax: Axes) -> None:
        """Set the scale and the ticks, once all is drawn."""
        if not self.is_numeric:
            shown = list(self.places)[:: math.ceil(len(self.places) / _MOST_TICKS)]
            name_ticks(ax.xaxis, {self.places[value]: value_label(value) for value in shown})
            ax.set_xlim(-0.5, len(self.places) - 0.5)
            return
        if self.log:
            log_scale(ax, "x")
        elif all(place % 1 == 0 for place in self.places.values()):
            ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 4, 5, 10]))
        inner = [value for value in self.places if value not in self.apart]
        if self.log and self.apart and max(inner) > _MANY_DECADES * min(inner):
            powers = range(
                math.ceil(math.log10(min(inner))), math.floor(math.log10(max(inner))) + 1
            )
            names = {10.0**power: f"$10^{{{power}}}$" for power in _thinned(powers)}
            name_ticks(ax.xaxis, names | self._in_digits(self.apart), is_markup=True)
        elif self.apart:
            name_ticks(ax.xaxis, self._in_digits([*_thinned(inner), *self.apart]))
        elif self.log and len(inner) <= _MOST_TICKS and max(inner) < 5 * min(inner):
            name_ticks(ax.xaxis, self._in_digits(inner))  # round numbers would bunch at one end

    def _in_digits(self, values: list[float]) -> dict[float, str]:
        digits = {value: f"{value:.{3 if value < 1e3 else 7}g}" for value in values}
        return {self.places[value]: text.replace("inf", "∞") for value, text in digits.items()}


def log_scale(ax: Axes, name: str) -> None:
    """Make the axis "x" or "y" logarithmic."""
    axis = getattr(ax, f"{name}axis")
    data = ax.dataLim
    if getattr(data, f"{name}1") > _LARGEST_SHOWN:
        low = np.clip(getattr(data, f"minpos{name}") / 2, 1 / _LARGEST_SHOWN, _LARGEST_SHOWN / 10)
        ax.set(**{f"{name}lim": (low, _LARGEST_SHOWN)})
        key(ax, "over $10^{100}$: off the scale")
    ax.set(**{f"{name}scale": "log"})
    plain_log_ticks(axis, *getattr(ax, f"get_{name}lim")())


def plain_log_ticks(axis: Axis, low: float, high: float) -> None:
    """Label a log axis in plain numbers, if it has few powers of ten."""
    if high < 200 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 5 * low else MaxNLocator(5))
        axis.set_major_formatter("{x:.10g}")
        axis.set_minor_formatter(NullFormatter())


def finish(ax: Axes, x_label: str, y_label: str, *, log_y: bool = True) -> Axes:
    """Labels, the legend, and a log y axis unless that would hide a measurement."""
    drawn = np.concatenate([[], *(bars.lines[0].get_ydata() for bars in ax.containers)])  # type: ignore[attr-defined]
    if log_y and 0 < ax.dataLim.y1 < math.inf and not (drawn <= 0).any():
        log_scale(ax, "y")
    ax.set(xlabel=x_label, ylabel=y_label)
    legend_below(ax)
    return ax


def _thinned(values: Sequence[Any]) -> Sequence[Any]:
    return values[:: math.ceil(len(values) / (_MOST_TICKS - 2)) or 1]


def name_ticks(axis: Axis, names: dict[Any, str], *, is_markup: bool = False) -> None:
    """Put ticks at these places. Long names are wrapped, and slanted if they would still meet."""
    texts = list(names.values())
    is_across = isinstance(axis, XAxis)
    room = _LETTERS_ACROSS // len(names) if is_across else _LETTERS_BESIDE
    wrapped = [textwrap.wrap(text, max(room, 1), break_long_words=False) for text in texts]
    fits = all(len(lines) <= 3 and max(map(len, lines), default=0) <= room for lines in wrapped)
    look = {} if is_markup else AS_TEXT
    if fits and not is_markup:
        texts = ["\n".join(lines) for lines in wrapped]
    elif is_across and not is_markup:
        look = look | {"rotation": 35, "horizontalalignment": "right", "rotation_mode": "anchor"}
    axis.set_ticks(list(names), texts, **look)
    axis.set_ticks([], minor=True)


def _unevenness(values: Any) -> float:
    steps = np.diff(values)
    return float(steps.std() / steps.mean()) if len(steps) > 1 else 0.0
