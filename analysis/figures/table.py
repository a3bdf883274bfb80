"""Checking the table that a plot is given, and choosing its rows."""

import difflib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.estimates.columns import QUANTILES, completed, require_temperatures
from analysis.estimates.rows import on_the_population, point_columns, ranks
from analysis.figures.marks import measurements
from analysis.figures.series import with_plain_labels
from analysis.figures.theory_lines import OF_THE_EXCESS, excess_unit
from analysis.predictions.notes import worded

Methods = str | Sequence[str] | None

_PREDICTED = ("eps_g", "eps_t", "eps_bayes", "rmse", "rlct", *OF_THE_EXCESS)
_KINDS = {"mean": 0, "median": 1, "lost": 2, "": 3}  # the most telling first


def checked(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """A summary or a table of theory, `completed`. ValueError unless it has these columns."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"expected the DataFrame that `summarise` gives, not {type(table).__name__}"
        )
    require_temperatures(table)
    if "set" in table and "alpha" not in table:
        kind, call = (
            ("paths", "summarise_dynamics") if "time" in table else ("samples", "summarise")
        )
        raise ValueError(f"these are {kind}: plot `analysis.{call}(spec, {kind})`")
    for name in ("P", "T", *columns):
        if name not in table and not (name in _PREDICTED and "status" not in table):
            close = difflib.get_close_matches(str(name), [*map(str, table.columns)], n=1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise ValueError(f"the table has no column {name!r}{hint}")
    # A report's own tables keep their notes as records. A user's column of that name is not ours.
    if "notes" in table and all(isinstance(cell, tuple) for cell in table["notes"]):
        table = table.assign(theory_note=table["notes"].map(worded))
    return completed(table)


def points_of(table: pd.DataFrame, y: str, methods: Methods) -> pd.DataFrame:
    """The rows of `measurements` to draw. In a table of theory, none has a `kind`.

    Args:
        methods: "all", some names, or None for the best method that has a value at each point.
    """
    if y in table and not pd.api.types.is_numeric_dtype(table[y]) and len(table):
        raise ValueError(f"the column {y!r} does not hold numbers")
    rows = with_plain_labels(table.reset_index(drop=True)).copy()  # a CSV's columns come apart
    if "status" not in rows:
        return rows.assign(kind="", value=rows.get(y, np.nan))
    if y in OF_THE_EXCESS:
        rows = _with_quantiles(on_the_population(rows), y)
    rows = measurements(rows, y)
    if methods == "all":
        return rows
    if methods is not None:
        names = [methods] if isinstance(methods, str) else list(methods)
        if absent := [name for name in names if name not in set(table["method"])]:
            present = ", ".join(table["method"].unique())
            raise ValueError(
                f"the table has no rows of the method {absent[0]!r}, only of {present}"
            )
        return rows[rows["method"].isin(names)]
    best_first = rows.iloc[np.lexsort([ranks(rows), rows["kind"].map(_KINDS)])]
    return best_first.drop_duplicates(point_columns(rows)).sort_index()


def _with_quantiles(rows: pd.DataFrame, y: str) -> pd.DataFrame:
    """Those of the excess, in the units of the column `y`."""
    unit = excess_unit(rows, y)
    rows = rows.assign(**{f"{y}_{level}": rows[f"excess_{level}"] * unit for level in QUANTILES})
    return rows if y == "excess" else rows[rows["T"] > 0]
