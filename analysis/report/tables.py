"""Short tables of results, as text for the terminal and the report."""

import pandas as pd

from analysis.estimates.summary import label_columns, leading
from analysis.report.wording import counted, number, place, with_error
from simulate.common.status import STATUSES, Status
from simulate.study import as_written

_PLACES_NAMED = 3


def full_table(summary: pd.DataFrame) -> pd.DataFrame:
    """The main columns of every row that are not empty throughout. A star points to a note."""
    table = summary[[*label_columns(summary), "ensemble", "method", "P"]].map(as_written)
    table = table.assign(T=summary["T"].map(number), status=summary["status"])
    for name in "eps_g", "eps_t", "eps_bayes", "ratio":
        pairs = zip(summary[name], summary[f"{name}_se"], strict=True)
        table[name] = ["" if pd.isna(value) else with_error(value, error) for value, error in pairs]
    table.loc[summary["status"] == "unmixed", ["eps_g", "eps_t"]] = ""
    table.loc[summary["status"] != "ok", "eps_bayes"] = ""
    heavy = summary["status"] == "heavy_tail"
    table.loc[heavy, "eps_g"] = [
        f"median {number(value)}" for value in summary["eps_g_median"][heavy]
    ]
    held_out = summary["held_out"].where(summary["ensemble"] == "held_out")
    fullest = "cavity" if summary["cavity"].notna().any() else "asymptotic"
    for name, values in summary[["high_t", fullest]].assign(held_out=held_out).items():
        noted = summary["theory_note"].str.contains(str(name)) & values.notna() & (name != "high_t")
        table[name] = values.map(number) + noted.map({True: "*", False: ""})
    table["z_exact"] = summary["z_exact"].map(lambda z: "" if pd.isna(z) else f"{z:+.1f}")
    return table.loc[:, (table != "").any()]


def short_table(summary: pd.DataFrame) -> pd.DataFrame:
    """The most exact method's rows. A sampler that fares worse is named in the status."""
    rows = pd.concat([leading(summary, ensemble) for ensemble in summary["ensemble"].unique()])
    unwanted = ["eps_t", "high_t"] if label_columns(summary) else ["eps_t", "eps_bayes"]
    table = full_table(rows).drop(columns=unwanted, errors="ignore")
    point = [*label_columns(summary), "ensemble", "P", "T"]
    points = summary.groupby(point)
    for index, row in rows.iterrows():
        others = points.get_group(tuple(row[point]))
        level = max(STATUSES.index(row["status"]), Status.HEAVY_TAIL)
        worse = others[others["status"].map(STATUSES.index) > level]
        table.loc[index, "status"] += "".join(
            f"; {r.method} {r.status}" for r in worse.itertuples()
        )
    return table.drop(columns="ensemble") if rows["ensemble"].eq("quenched").all() else table


def theory_notes(table: pd.DataFrame) -> list[str]:
    """Each `theory_note` of a table once, after the points that it is about."""
    point = [table[name] for name in (*label_columns(table), "P", "T")]
    fullest = table["theory_note"].str.len().groupby(point).idxmax()
    points, notes = table.loc[fullest], []
    for note, rows in points[points["theory_note"] != ""].groupby("theory_note", sort=False):
        places = [place(row) for _, row in rows.head(_PLACES_NAMED).iterrows()]
        if more := len(rows) - len(places):
            places.append(f"and {counted(more, 'other')}")
        where = "every point" if len(rows) == len(points) else "; ".join(places)
        notes.append(f"{note} (at {where})")
    return notes
