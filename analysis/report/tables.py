"""Tables of results as text: short ones for the terminal and the report, and CSV files."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from analysis.estimates.rows import label_columns, leading, point_columns, with_questions
from analysis.predictions.notes import Notes, phrases, together
from analysis.report.wording import counted, estimate, number, place
from simulate.common.status import STATUSES, Status
from simulate.spec.study import as_written

_PLACES_NAMED = 3
# What a spreadsheet would take for a formula. A list of numbers may start with a sign, harmlessly.
_FORMULA = re.compile(r"^(?=[=+\-@\t\r])(?!-[\d.e+-]*(, [\d.e+-]+)*$)")


def as_csv(table: pd.DataFrame) -> str:
    """A user's text that would be a formula in a spreadsheet gets an apostrophe before it."""
    labels = table[label_columns(table)].select_dtypes(exclude=["number", "bool"])
    as_text = labels.replace(_FORMULA, "'", regex=True)
    return table.assign(**as_text).to_csv(index=False, lineterminator="\n")


def full_table(summary: pd.DataFrame) -> pd.DataFrame:
    """The main columns of every row that are not empty throughout. A star points to a note."""
    table = summary[[*label_columns(summary), "ensemble", "method", "P"]].map(as_written)
    table = table.assign(T=summary["T"].map(number), status=summary["status"])
    rows = [row for _, row in summary.iterrows()]
    for name in "eps_g", "eps_t", "eps_bayes", "ratio", *(q.name for q in with_questions(summary)):
        table[name] = [_cell(row, name) for row in rows]
    held_out = summary["held_out"].where(summary["ensemble"] == "held_out")
    fullest = "cavity" if summary["cavity"].notna().any() else "asymptotic"
    for name, values in summary[["high_t", fullest]].assign(held_out=held_out).items():
        is_noted = summary["notes"].map(lambda notes, own=name: own in dict(notes))
        stars = (is_noted & values.notna() & (name != "high_t")).map({True: "*", False: ""})
        table[name] = values.map(number) + stars
    table["z_exact"] = summary["z_exact"].map(lambda z: "" if pd.isna(z) else f"{z:+.1f}")
    return table.loc[:, (table != "").any()]


def short_table(summary: pd.DataFrame) -> pd.DataFrame:
    """The most exact method's rows. A sampler that fares worse is named in the status."""
    rows = pd.concat([leading(summary, ensemble) for ensemble in summary["ensemble"].unique()])
    unwanted = ["eps_t", "high_t"] if label_columns(summary) else ["eps_t", "eps_bayes"]
    table = full_table(rows).drop(columns=unwanted, errors="ignore")
    point = point_columns(summary)
    points = summary.groupby(point)
    for index, row in rows.iterrows():
        others = points.get_group(tuple(row[point]))
        level = max(STATUSES.index(row["status"]), Status.HEAVY_TAIL)
        worse = others[others["status"].map(STATUSES.index) > level]
        table.loc[index, "status"] += "".join(
            f"; {r.method} {r.status}" for r in worse.itertuples()
        )
    return table.drop(columns="ensemble") if rows["ensemble"].eq("quenched").all() else table


def theory_notes(table: pd.DataFrame, theories: Collection[str] | None = None) -> list[str]:
    """Each of a table's `notes` once, or those of some theories, before the points it is about."""

    def wanted(notes: Notes) -> list[str]:
        return phrases(note for note in notes if theories is None or note.theory in theories)

    point = [*label_columns(table), *(name for name in ("P", "T", "time") if name in table)]
    groups = table.groupby([np.zeros(len(table)), *point], sort=False, dropna=False)
    parts = groups.head(1)[point].assign(note=[wanted(together(own)) for _, own in groups["notes"]])
    parts, points = parts.explode("note").dropna(subset="note"), groups.ngroups
    if points == 1:
        return parts["note"].tolist()
    notes = []
    for note, rows in parts.groupby("note", sort=False):
        places = [
            place(row) + (f", t = {row['time']:.3g}" if "time" in row else "")
            for _, row in rows.head(_PLACES_NAMED).iterrows()
        ]
        if more := len(rows) - len(places):
            places.append(f"and {counted(more, 'other')}")
        notes.append(f"{note} (at {'every point' if len(rows) == points else '; '.join(places)})")
    return notes


def _cell(row: pd.Series, name: str) -> str:
    """The status has a column of its own, so a flagged mean is its median or is left blank."""
    text = estimate(row, name)
    if text == "heavy_tail" and f"{name}_median" in row:
        return f"median {number(row[f'{name}_median'])}"
    return "" if text == row["status"] else text
