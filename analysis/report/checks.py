"""What a reader should know before trusting a run: how its samplers fared, and what was flagged."""

from collections.abc import Iterator

import pandas as pd
from scipy.special import stdtrit

from analysis.estimates.rows import point_columns
from analysis.report.wording import counted
from simulate.methods import METHODS
from simulate.tasks.ensembles import ENSEMBLES

FEW_SETS = 20
AGREES = 4.0  # standard errors, for the largest of many z


def samplers(summary: pd.DataFrame) -> Iterator[str]:
    """Sentences on each sampler's agreement with `exact`, and on what it may have missed."""
    if (summary["method"] == "exact").any():
        for method, rows in summary.groupby("method", sort=False):
            if METHODS[str(method)].matches_exact:
                yield from _agreement(str(method), rows)
    if summary["round_trips"].min() < 1:
        yield "Where replicas make no round trip, a mode that no chain began in can be missed."
    for note in summary["free_energy_note"].dropna().unique():
        if note:
            yield f"There is no free energy or evidence where {note}."


def caveats(summary: pd.DataFrame) -> Iterator[str]:
    """Sentences on too few sets, and on every flagged row."""
    done = summary["training_sets"].min()
    drawn = summary[[ENSEMBLES[name].draws_sets for name in summary["ensemble"]]]
    if done == 1 and len(drawn):
        yield "One training set gives no quenched error bar: raise sweep.training_sets."
    elif done < FEW_SETS and (drawn["status"] == "ok").any():
        yield (
            f"With only {done} sets the error bars are rough: "
            f"a 95% interval is at least ±{stdtrit(done - 1, 0.975):.1f} of them."
        )
    yield from flags(without_covered_tails(summary), "row")


def without_covered_tails(summary: pd.DataFrame) -> pd.DataFrame:
    """A heavy tail of plain sets needs no warning at a point where `splitting` has the mean."""
    is_split = (summary["method"] == "splitting") & (summary["status"] == "ok")
    point = [summary[name] for name in point_columns(summary)]
    is_covered = is_split.groupby(point, dropna=False).transform("any") & ~is_split
    is_covered &= summary["status"].isin(["ok", "heavy_tail"])
    return summary.assign(
        status=summary["status"].mask(is_covered, "ok"),
        heavy_tails=summary["heavy_tails"].mask(is_covered, ""),
    )


def flags(summary: pd.DataFrame, noun: str) -> Iterator[str]:
    """A sentence for each status among the flagged rows."""
    flagged = summary[summary["status"] != "ok"]
    for status, rows in flagged.groupby("status"):
        verb = "is" if len(rows) == 1 else "are"
        commonest, *others = rows["advice"].value_counts().index
        yield f"{len(rows)} of {counted(len(summary), noun)} {verb} {status}: {commonest}."
        if others:
            yield "Some of them have other advice, in the column of that name."


def other_tails(summary: pd.DataFrame, noun: str) -> Iterator[str]:
    """A sentence on the columns that lack an error bar where ε_g has one."""
    heavy = summary["heavy_tails"][(summary["status"] == "ok") & (summary["heavy_tails"] != "")]
    if len(heavy):
        counts = heavy.str.split(", ").explode().value_counts()
        names = ", ".join(f"{name} in {count}" for name, count in counts.items())
        pooled = (summary["draws"] > 1).any()
        or_draws, by_draw = (" or draws", ", or take it draw by draw") if pooled else ("", "")
        yield (
            f"In {counted(len(heavy), noun)} where ε_g is ok, rare sets{or_draws} dominate another "
            f"mean, which then has no error bar ({names}): raise sweep.training_sets{by_draw}."
        )


def agreement_with(truth: str, z: pd.Series) -> str:
    """As in "agrees with exact (largest |z| 1.2)"."""
    largest = z.abs().max()
    relation = "agrees with" if largest < AGREES else "departs from"
    return f"{relation} {truth} (largest |z| {largest:.1f})"


def _agreement(method: str, rows: pd.DataFrame) -> Iterator[str]:
    failed = rows["status"][rows["status"].isin(["unmixed", "diverged"])]
    z = rows["z_exact"].drop(failed.index).dropna()
    parts = [f"is flagged {status} at {count}" for status, count in failed.value_counts().items()]
    if len(z):
        parts.insert(0, f"{agreement_with('exact', z)} at {len(z)}")
    if parts:
        parts[0] += f" of {counted(len(rows), 'point')}"
        yield f"The sampler {method} {', and '.join(parts)}."
