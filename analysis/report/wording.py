"""Numbers as they are written in sentences and tables."""

import math

import pandas as pd

from analysis.estimates.rows import has_heavy_tail
from simulate.spec.study import in_words, is_label


def with_error(value: float, error: float) -> str:
    """value ± error, rounded to two digits of the error."""
    if not math.inf > error > 1e-9 * abs(value):
        return f"{value:.4g}"
    exponent = math.floor(math.log10(error)) - 1
    if -9 <= exponent <= 2:
        decimals = max(-exponent, 0)
        return " ± ".join(f"{round(each, -exponent):.{decimals}f}" for each in (value, error))
    digits = max(math.floor(math.log10(abs(value) or error)) - exponent, 0)
    return f"{value:.{digits}e} ± {error:.1e}"


def estimate(row: pd.Series, name: str) -> str:
    """A mean of the summary with its error bar, or the word for why it is not to be trusted."""
    if pd.isna(row[f"{name}_se"]) and row["status"] not in ("ok", "heavy_tail"):
        return row["status"]
    if has_heavy_tail(row, name):
        return "heavy_tail"
    return "" if pd.isna(row[name]) else with_error(row[name], row[f"{name}_se"])


def rough(value: float, error: float) -> str:
    """`with_error`, in no more than three decimals or four digits. NaN is left blank."""
    if error >= max(5e-4, 1e-4 * abs(value)):
        return with_error(value, error)
    return number(round(value, 3) + 0)


def number(value: float) -> str:
    """Four digits, or a blank for NaN."""
    return "" if pd.isna(value) else f"{value:.4g}"


def about(size: float) -> str:
    """A count, to three digits."""
    return f"{float(f'{size:.3g}'):,.0f}"


def time_in_words(time: float) -> str:
    return "unknown" if math.isnan(time) else about(time) if 100 <= time < 1e7 else f"{time:.3g}"


def place(row: pd.Series, *, with_point: bool = True) -> str:
    """A row's point, after its setting if it is a study's."""
    setting = in_words({name: value for name, value in row.items() if is_label(str(name))})
    point = [f"P = {row['P']:,}" if "P" in row else "", f"T = {row['T']:.4g}" if "T" in row else ""]
    return ", ".join(filter(None, [setting, *(point if with_point else [])]))


def counted(count: int, noun: str) -> str:
    """As in "1 point" and "2 points"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """0.125 is "12.5%"."""
    return f"{100 * share:.3g}%"
