"""What columns and their values are called on an axis and in a legend."""

import textwrap
from numbers import Real
from typing import Any

import numpy as np

from simulate.observables import OBSERVABLES

_LONGEST_NAME = 20  # of a table's column, beside an axis
# By column, unless it is an observable's: its words, and its symbol.
_NAMES = {
    "P": ("training examples", "P"),
    "T": ("temperature", "T"),
    "alpha": ("examples per parameter", r"\alpha"),
    "alpha_beta": ("", r"\alpha\beta"),
    "P/T": ("", "P/T"),
    "time": ("training time", "t"),
    "eps_0": ("least possible error", r"\epsilon_0"),
    "rmse": ("RMSE of the mean predictor", ""),
    "ratio": ("excess error / eq. 18's", ""),
    "student.units": ("units", "k"),
    "student.inputs": ("inputs", "p"),
    "student.widths": ("width", r"\sigma"),
    "prior.weights": ("prior on the weights", r"\sigma_\alpha"),
    "dynamics.rate": ("rate", r"\mathrm{rate}"),
    "dynamics.batch": ("batch", r"\mathrm{batch}"),
    "target.noise": ("label noise", "s"),
}
_LONGEST_VALUE = 26


def axis_label(column: str) -> str:
    """As in "temperature $T$"."""
    words, symbol = _NAMES.get(column, (_spelt_out(column), ""))
    if observable := OBSERVABLES.get(column):
        words, symbol = observable.label, observable.symbol
    return f"{words} ${symbol}$".strip() if symbol else words


def is_number(value: Any) -> bool:
    """Whether it has a place on a scale, as True and False have not."""
    return isinstance(value, Real) and not isinstance(value, bool | np.bool_)


def value_label(value: Any) -> str:
    """A number in four digits, or the ends of a text."""
    if is_number(value):
        whole = 1e3 <= value < 1e6 and not value % 1
        return f"{value:.0f}" if whole else f"{value:.4g}".replace("inf", "∞")
    text = " ".join(str(value).split())
    half = _LONGEST_VALUE // 2 - 1
    return text if len(text) <= _LONGEST_VALUE else f"{text[:half]}…{text[-half:]}"


def setting_label(values: dict[str, Any]) -> tuple[str, bool]:
    """As in "$T$ = 0.1, $k$ = 8", and whether it holds a user's text, and so has no markup."""
    verbatim = not all(map(is_number, values.values()))
    parts = []
    for column, value in values.items():
        symbol = "" if verbatim else _NAMES.get(column, ("", ""))[1]
        parts.append(f"{f'${symbol}$' if symbol else _spelt_out(column)} = {value_label(value)}")
    return ", ".join(parts), verbatim


def _spelt_out(column: str) -> str:
    short = column.removeprefix("student.").replace("inputs.covariance", "covariance")
    return short.replace(".", " ").replace("_", " ")


def short_name(column: str) -> str:
    """A column's name, as much of it as fits beside an axis."""
    if column.isdecimal():
        return f"column {column}"
    first, *rest = textwrap.wrap(column, _LONGEST_NAME) or ["the label"]
    return f"{first}..." if rest else first
