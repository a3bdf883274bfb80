"""Short tables of results, as text for the terminal and the report."""

import pandas as pd

from analysis.estimates.summary import leading
from analysis.report.wording import counted, number, place, with_error
from simulate.status import STATUSES, Status

_PLACES_NAMED = 3


def full_table(summary: pd.DataFrame) -> pd.DataFrame:
    """The main columns of every row that are not empty throughout. A star points to a note."""
    table = summary[["ensemble", "method", "P"]].astype(str).assign(T=summary["T"].map(number))
    for name in "eps_g", "eps_t", "ratio":
        pairs = zip(summary[name], summary[f"{name}_se"], strict=True)
        table[name] = ["" if pd.isna(value) else with_error(value, error) for value, error in pairs]
    table.loc[summary["status"] == "unmixed", ["eps_g", "eps_t"]] = ""
    heavy = summary["status"] == "heavy_tail"
    table.loc[heavy, "eps_g"] = [
        f"median {number(value)}" for value in summary["eps_g_median"][heavy]
    ]
    held_out = summary["held_out"].where(summary["ensemble"] == "held_out")
    for name, values in summary[["high_t", "cavity"]].assign(held_out=held_out).items():
        noted = summary["theory_note"].str.contains(str(name)) & values.notna() & (name != "high_t")
        table[name] = values.map(number) + noted.map({True: "*", False: ""})
    table["z_exact"] = summary["z_exact"].map(lambda z: "" if pd.isna(z) else f"{z:+.1f}")
    table.insert(4, "status", summary["status"])
    return table.loc[:, (table != "").any()]


def short_table(summary: pd.DataFrame) -> pd.DataFrame:
    """The most exact method's rows. A sampler that fares worse is named in the status."""
    rows = pd.concat([leading(summary, ensemble) for ensemble in summary["ensemble"].unique()])
    table = full_table(rows).drop(columns="eps_t", errors="ignore")
    points = summary.groupby(["ensemble", "P", "T"])
    for index, row in rows.iterrows():
        others = points.get_group((row["ensemble"], row["P"], row["T"]))
        level = max(STATUSES.index(row["status"]), Status.HEAVY_TAIL)
        worse = others[others["status"].map(STATUSES.index) > level]
        table.loc[index, "status"] += "".join(
            f"; {r.method} {r.status}" for r in worse.itertuples()
        )
    return table.drop(columns="ensemble") if rows["ensemble"].eq("quenched").all() else table


def theory_notes(table: pd.DataFrame) -> list[str]:
    """Each `theory_note` of a table once, after the points that it is about."""
    fullest = table["theory_note"].str.len().groupby([table["P"], table["T"]]).idxmax()
    points, notes = table.loc[fullest], []
    for note, rows in points[points["theory_note"] != ""].groupby("theory_note", sort=False):
        places = [place(row) for _, row in rows.head(_PLACES_NAMED).iterrows()]
        if more := len(rows) - len(places):
            places.append(f"and {counted(more, 'other')}")
        where = "every point" if len(rows) == len(points) else "; ".join(places)
        notes.append(f"{note} (at {where})")
    return notes
