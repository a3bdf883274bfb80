"""Splitting a table's rows into curves, and telling those apart by colour."""

import math
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.estimates.rows import is_frozen_limit, label_columns, matching, point_columns
from analysis.figures.names import is_number, setting_label, value_label
from analysis.figures.style import key
from analysis.questions.ranking import AXES
from simulate.spec.study import is_label

_APART = {0: "#D55E00", math.inf: "#CC79A7"}  # a limit must not look like a small or large value
_STUDENT = ("student.adapt", "student.units")
_MOST_COLOURS = 6
_MOST_NAMED = 9  # of the colours, in the legend


def held_fixed(rows: pd.DataFrame) -> str:
    """What is fixed along each learning curve: whichever of T and αβ takes fewer values."""
    fewer = rows["alpha_beta"].nunique() < rows["T"].nunique()
    return "alpha_beta" if fewer and rows["T"].all() and rows["alpha_beta"].notna().all() else "T"


def size_fixed(rows: pd.DataFrame) -> str:
    """Likewise, whichever of P and α the sweep was given."""
    fewer = rows["alpha"].nunique() < rows["P"].nunique()
    return "alpha" if fewer and rows["alpha"].notna().all() else "P"


def with_plain_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, in which each column that names an experiment is all numbers or all text."""
    mixed = [
        name
        for name in label_columns(rows)
        if not all(is_number(value) and not pd.isna(value) for value in rows[name])
    ]
    return rows.assign(**{name: rows[name].map(_as_text) for name in mixed})


def other_dimensions(rows: pd.DataFrame, *shown: str) -> list[str]:
    """The columns that are fixed along a curve, when those `shown` vary along it.

    A column that only repeats the others is left out, as `run` does if each run has its own width.
    """
    labels = [name for name in label_columns(rows) if name not in shown]
    along = [name for name in shown if name in label_columns(rows)]

    def count(columns: list[str]) -> int:
        return len(rows[columns].drop_duplicates()) if columns else 1

    def worth(name: str) -> tuple[bool, bool, int]:
        return pd.api.types.is_numeric_dtype(rows[name]), name == "run", -labels.index(name)

    for name in sorted(labels, key=worth):
        if count([*along, *(each for each in labels if each != name)]) == count([*along, *labels]):
            labels.remove(name)

    free = [size_fixed(rows), held_fixed(rows)]
    for name in (name for name in shown if name not in (*along, "time")):
        # αβ and P/T vary with P along a curve of one T, unless the sweep has only one P.
        along_size = name != "T" and "T" in free and rows[size_fixed(rows)].nunique() > 1
        of_size = name in ("P", "alpha") or along_size
        if free:
            free.remove(free[0] if of_size else free[-1])
    return [*labels, *free]


def through(rows: pd.DataFrame, centre: pd.Series, *free: str) -> pd.DataFrame:
    """The rows that differ from one of them only along the `free` columns."""
    return matching(rows, centre[other_dimensions(rows, *free)])


def thinned(rows: pd.DataFrame, colour: str, centre: pd.Series) -> pd.DataFrame:
    """The rows of no more values of a column than colours tell apart, the centre's among them."""
    values = list(rows[colour].unique())
    every = math.ceil(len(values) / _MOST_COLOURS)
    first = values.index(centre[colour]) if centre[colour] in values else 0
    return rows[rows[colour].isin(values[first % every :: every])]


def without_axes(summary: pd.DataFrame) -> pd.DataFrame:
    """A varied "sweep.examples" or "sweep.temperature" only repeats the column P or T."""
    rows = summary.drop(columns=[key for key in AXES if key in summary])
    return rows.drop_duplicates([*point_columns(rows), "method"])


def held_values(rows: pd.DataFrame, dimensions: list[str], *, shown: list[Any]) -> dict[str, Any]:
    """For a title: each label that is not `shown`, and each of `dimensions`, that has one value."""
    labels = [name for name in label_columns(rows) if name not in (*shown, "run")]
    if "time" in rows and is_frozen_limit(rows).all():
        dimensions = [name for name in dimensions if name not in ("P", "alpha")]
    names = [name for name in [*labels, *dimensions] if rows[name].nunique(dropna=False) == 1]
    return {
        name: rows[name].iloc[0] for name in names if name in dimensions or _is_short(rows[name])
    }


def colours(ax: Axes, column: str, rows: pd.DataFrame) -> dict[Any, Any]:
    """A colour for each value of a column, with entries in the legend.

    If that column is a key, the legend also names one of the student that changes along with it.
    """
    groups = rows.groupby(column, sort=False)
    distinct = list(dict.fromkeys(rows[column]))
    others = [name for name in _STUDENT if name in rows and name != column and is_label(column)]
    others = [name for name in others if groups[name].nunique().max() == 1 < rows[name].nunique()]
    if all(map(is_number, distinct)):
        distinct.sort()
        inner = [value for value in distinct if value not in _APART]
        ramp = mpl.colormaps["viridis"](np.linspace(0.05, 0.82, len(inner)))
        by_value = dict(zip(inner, ramp, strict=True)) | _APART
    else:
        by_value = {value: f"C{place}" for place, value in enumerate(distinct)}
    named = np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_NAMED)).round().astype(int)
    for value in (distinct[place] for place in named):
        label, verbatim = setting_label(
            groups.get_group(value)[[column, *others[:1]]].iloc[0].to_dict()
        )
        key(ax, label, verbatim=verbatim, color=by_value[value], linewidth=3, linestyle="-")
    return by_value


def _is_short(values: pd.Series) -> bool:
    """`load_runs` has keys that are long lists, or that some runs lack."""
    text = value_label(values.iloc[0])
    return "…" not in text and text not in ("None", "nan")


def _as_text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
