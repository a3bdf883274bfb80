"""The answer to how many examples an error needs, from the table of `plans_for`."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from analysis.estimates.rows import label_columns
from analysis.report.findings import Finding, paragraph
from analysis.report.tables import theory_notes
from simulate.spec.study import as_written

_WANTED = {"eps_g": "ε_g", "rmse": "the RMSE on fresh rows"}
_FORECASTS = {
    "held_out": "held_out is for fresh rows, if a network of these units is trained on more.",
    "retuned": "retuned is for a network that is tuned again on more rows.",
}


def in_brief(plans: pd.DataFrame, wanted: Mapping[str, float]) -> Iterator[Finding]:
    """A line for each temperature and a column for each theory, and then each note once.

    Args:
        wanted: The argument that the plans were made for, as in {"rmse": 3.5}.
    """
    ((name, error),) = wanted.items()
    text = f"The examples needed to bring {_WANTED[name]} down to {error:g}, by each theory:"
    yield Finding(text, _by_theory(plans))
    yield from paragraph(words for name, words in _FORECASTS.items() if name in {*plans["theory"]})
    yield from (Finding(f"* {note}.") for note in theory_notes(plans))


def _by_point(plans: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each setting and any T, those columns as one row, and the plans."""
    point = plans.filter([*label_columns(plans), "T"])
    numbers = plans.groupby([np.zeros(len(plans)), *point], sort=False, dropna=False).ngroup()
    return ((point[numbers == n].head(1), rows) for n, rows in plans.groupby(numbers))


def _by_theory(plans: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for point, rows in _by_point(plans):
        line = {name: as_written(column.iloc[0]) for name, column in point.items()}
        for _, plan in rows.iterrows():
            line[plan["theory"]] = _count(plan) + ("*" if plan["notes"] else "")
        lines.append(line)
    return pd.DataFrame(lines).fillna("")


def _count(plan: pd.Series) -> str:
    if math.isnan(plan["examples"]):
        return "unknown"
    if plan["examples"] == math.inf:
        return "never"
    error = plan.get("examples_se", math.nan)
    return f"{plan['examples']:,.0f}" + ("" if math.isnan(error) else f" ± {error:,.1f}")
