"""What a report says of leave-one-out and WAIC."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from analysis.estimates.criteria import CRITERIA, judge_criteria, misses, with_criteria
from analysis.estimates.rows import label_columns, matching
from analysis.figures.singular import plot_criteria
from analysis.report.catalogue import Entry
from analysis.report.findings import Finding, paragraph
from analysis.report.results import Results
from analysis.report.settings import shortened
from analysis.report.wording import estimate, place, with_error
from simulate.methods import METHODS
from simulate.study import as_written

_NAMES = {"eps_loo": "Leave-one-out", "eps_waic": "WAIC"}
_CLEAR, _FAR = 3.0, 0.1  # standard errors, and a share of ε_g


def against_the_truth(results: Results) -> Iterator[Finding]:
    """For the setting that the report looks into."""
    if (rows := _of_the_focus(results)).empty:
        return
    truth = "ε_g + s²/2" if results.problem.model.population.noise else "ε_g"
    opening = f"Leave-one-out and WAIC each estimate {truth} from the training set alone."
    notes = [
        f"There is no eps_loo at {place(row)}, where {row['eps_loo_note']}."
        for _, row in rows[rows["eps_loo_note"] != ""].head(1).iterrows()
    ]
    yield from paragraph([opening, *(_failures(rows, name) for name in CRITERIA), *notes])
    table = rows[["P", "T"]].map(as_written)
    table["eps_g"] = [estimate(row, "eps_g") for _, row in rows.iterrows()]
    for name in CRITERIA:
        table[f"{name} is above by"] = [_miss(row, name) for _, row in rows.iterrows()]
    text = f"How far each is above {truth} on average, with paired errors:"
    yield shortened(text, table, "summary.csv has the means")


def criteria_figure(results: Results) -> Iterator[Entry]:
    if len(rows := _of_the_focus(results)):
        yield Entry(
            "criteria",
            "Can one set tell its own error?",
            "Leave-one-out and WAIC, less what the labels' noise adds, beside the true error. "
            "Their bars are those of the differences from it.",
            partial(plot_criteria, rows),
            telling=len(rows) > 1,
        )


def picks(results: Results) -> Iterator[Finding]:
    """Where there are settings to pick among."""
    rows = with_criteria(results.summary)
    if rows.empty or not METHODS[rows["method"].iloc[0]].one_set_a_row:
        return
    found = judge_criteria(results.samples, results.summary)
    if found.empty:
        return
    table = found[[*label_columns(found), "P", "criterion"]].map(as_written)
    table["picks the best"] = [
        f"{with_error(100 * row.share, 100 * row.share_se)}%" for row in found.itertuples()
    ]
    table["adds to ε_g"] = [
        f"undecided on {row.undecided:.0%}" if row.undecided else with_error(row.cost, row.cost_se)
        for row in found.itertuples()
    ]
    text = (
        "How often each criterion picks, from one training set alone, the setting with the least "
        "mean ε_g, and what its picks add to that error:"
    )
    yield shortened(text, table, "`analysis.judge_criteria` gives them all")


def _of_the_focus(results: Results) -> pd.DataFrame:
    rows = with_criteria(matching(results.summary, pd.Series(results.focus.setting, dtype=object)))
    if rows.empty:
        return rows
    noise = results.problem.model.population.noise
    return misses(results.samples, rows, noise).sort_values(["T", "P"])


def _failures(rows: pd.DataFrame, name: str) -> str:
    miss, error = rows[f"{name}_miss"], rows[f"{name}_miss_se"]
    judged = rows[miss.notna()]
    if judged.empty:
        return f"{_NAMES[name]} cannot be judged, since no point has both error bars."
    failed = rows[(miss.abs() > _CLEAR * error) & (miss.abs() > _FAR * rows["eps_g"])]
    if failed.empty:
        return f"{_NAMES[name]} is nowhere clearly off by over {_FAR:.0%} of ε_g."
    worst = failed.loc[(miss / rows["eps_g"]).abs()[failed.index].idxmax()]
    share = worst[f"{name}_miss"] / worst["eps_g"]
    return (
        f"{_NAMES[name]} is off by over {_FAR:.0%} of ε_g at {len(failed)} of {len(judged)} "
        f"points, up to P = {failed['P'].max():,}. At {place(worst)} it is too "
        f"{'high' if share > 0 else 'low'} by {abs(share):.0%} of ε_g."
    )


def _miss(row: pd.Series, name: str) -> str:
    miss = row[f"{name}_miss"]
    return "" if math.isnan(miss) else with_error(miss, row[f"{name}_miss_se"])
