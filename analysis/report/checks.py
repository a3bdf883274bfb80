"""What a reader should know before trusting a run: how its samplers fared, and what was flagged."""

from collections.abc import Iterator

import pandas as pd
from scipy.special import stdtrit

from analysis.estimates.summary import leading
from analysis.report.wording import counted, place, span, with_error
from simulate.ensembles import ENSEMBLES
from simulate.methods import METHODS
from simulate.models.model import ORDER_PARAMETERS

FEW_SETS = 20
ONE_NETWORK = (
    "The error bars are for this network only. Where centres or weights are drawn at random, "
    "other draws can differ by far more, and sweep.draws averages over them."
)
AGREES = 4.0  # standard errors, for the largest of many z


def samplers(summary: pd.DataFrame) -> Iterator[str]:
    """Sentences on each sampler's agreement with `exact`, its step's bias and its tempering."""
    if (summary["method"] == "exact").any():
        for method, rows in summary.groupby("method", sort=False):
            if method != "exact" and METHODS[str(method)].one_set_a_row:
                yield from _agreement(str(method), rows)
    biased = summary.dropna(subset=["step_bias", "excess"])
    if len(biased):
        bound = ((biased["step_bias"].abs() + 2 * biased["step_bias_se"]) / biased["excess"]).max()
        yield f"Langevin's step bias is at most {100 * bound:.2g}% of the excess error."
    tempered = summary.dropna(subset="swap_rate")
    if len(tempered):
        yield (
            f"Replica exchange used {span(tempered['rungs'].round())} rungs, "
            f"with swap rates of {span(tempered['swap_rate'].round(2))} "
            f"and {span(tempered['round_trips'].round())} round trips a set."
        )
        if tempered["round_trips"].min() < 1:
            yield "Where replicas make no round trip, a mode that no chain began in can be missed."
    for note in summary["free_energy_note"].dropna().unique():
        if note:
            yield f"There is no free energy or evidence where {note}."


def order(summary: pd.DataFrame) -> Iterator[str]:
    """Sentences on one setting's order parameters, at its least αβ and its greatest."""
    if len(rows := summary[summary["status"] == "ok"]):
        rows = leading(rows).sort_values("alpha_beta", kind="stable")
    for name in ORDER_PARAMETERS:
        ends = [row for _, row in rows.dropna(subset=name).iterrows()]
        said = [
            f"{with_error(row[name], row[f'{name}_se'])} at {place(row)}"
            for row in ends[:: max(len(ends) - 1, 1)]
        ]
        if said:
            yield f"The units' {name} is {', and '.join(said)}."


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
    yield from flags(summary, "row")


def flags(summary: pd.DataFrame, noun: str) -> Iterator[str]:
    """A sentence for each status and advice among the flagged rows."""
    flagged = summary[summary["status"] != "ok"]
    for (status, advice), rows in flagged.groupby(["status", "advice"]):
        verb = "is" if len(rows) == 1 else "are"
        yield f"{len(rows)} of {counted(len(summary), noun)} {verb} {status}: {advice}."


def _agreement(method: str, rows: pd.DataFrame) -> Iterator[str]:
    failed = rows["status"][rows["status"].isin(["unmixed", "diverged"])]
    z = rows["z_exact"].drop(failed.index).dropna().abs()
    parts = [f"is flagged {status} at {count}" for status, count in failed.value_counts().items()]
    if len(z):
        relation = "agrees with" if z.max() < AGREES else "departs from"
        parts.insert(0, f"{relation} exact (largest |z| {z.max():.1f}) at {len(z)}")
    if parts:
        parts[0] += f" of {counted(len(rows), 'point')}"
        yield f"The sampler {method} {', and '.join(parts)}."
