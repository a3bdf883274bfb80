"""What a report says of leave-one-out and WAIC."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from analysis.estimates.rows import label_columns, matching
from analysis.figures.singular import plot_criteria
from analysis.questions.criteria import CRITERIA, judge_criteria, misses, with_criteria
from analysis.report.entries import Entry
from analysis.report.findings import Finding, paragraph
from analysis.report.results import Results
from analysis.report.settings import shortened
from analysis.report.wording import estimate, place, with_error
from simulate.methods import METHODS
from simulate.spec.study import as_written, in_words
from simulate.tasks.ensembles import ENSEMBLES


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
    yield from paragraph([opening, *_on_a_table(results, rows), *notes])
    table = rows[["P", "T"]].map(as_written)
    table["eps_g"] = [estimate(row, "eps_g") for _, row in rows.iterrows()]
    for name in CRITERIA:
        table[f"{name} is above by"] = [_miss(row, name) for _, row in rows.iterrows()]
    text = f"How far each is above {truth} on average, with paired errors:"
    yield shortened(text, table, "summary.csv has the means")


def criteria_figure(results: Results) -> Iterator[Entry]:
    if len(rows := _of_the_focus(results)):
        setting = f" For {in_words(results.focus.setting)}." if results.focus.setting else ""
        yield Entry(
            "criteria",
            "Can one set tell its own error?",
            "Leave-one-out and WAIC, less what the labels' noise adds, beside the true error. "
            f"Their bars are those of the differences from it.{setting}",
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
        f"{with_error(100 * row.share, 100 * row.share_se)}%" if row.share >= 0 else "best unknown"
        for row in found.itertuples()
    ]
    table["adds to ε_g"] = [_cost(row) for _, row in found.iterrows()]
    if found["settings"].nunique() > 1:
        table["among settings"] = found["settings"]
    text = (
        "How often each criterion picks, from one training set alone, the setting with the least "
        "mean ε_g, and what its picks add to that error:"
    )
    yield shortened(text, table, "`analysis.judge_criteria` gives them all")


def _on_a_table(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    data, ensemble = results.focus.spec.data, ENSEMBLES[rows["ensemble"].iloc[0]]
    if data and ensemble.holds_out:
        yield f"Here ε_g is that of the {ensemble.label} ensemble."
        if data.groups or data.is_a_series:
            yield "Both take the rows to be independent, which these are not, so they can be low."


def _of_the_focus(results: Results) -> pd.DataFrame:
    rows = with_criteria(matching(results.summary, results.focus.setting))
    if rows.empty:
        return rows
    noise = results.problem.model.population.noise
    return misses(results.samples, rows, noise).sort_values(["T", "P"])


def _miss(row: pd.Series, name: str) -> str:
    miss, error = row[f"{name}_miss"], row[f"{name}_miss_se"]
    if math.isnan(error):
        return f"{miss:.2g}, no error bar" if math.isfinite(miss) else ""
    return with_error(miss, error)


def _cost(row: pd.Series) -> str:
    if row["undecided"]:
        return f"undecided on {row['undecided']:.0%}"
    return "no error bar" if math.isnan(row["cost"]) else with_error(row["cost"], row["cost_se"])
