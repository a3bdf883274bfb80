"""What a report says of the learning coefficient."""

import math
from collections.abc import Iterator

import pandas as pd

from analysis.questions.coefficients import (
    Drift,
    coefficients_by_units,
    drift_of,
    learning_coefficient,
)
from analysis.report.findings import Finding
from analysis.report.results import Results
from analysis.report.wording import place, with_error
from simulate.models.problem import Problem
from simulate.tasks.ensembles import ENSEMBLES

_DRIFTS = {
    Drift.UNKNOWN: "may drift",
    Drift.CLEAR: "is still drifting",
    Drift.SETTLED: "has nearly settled",
    Drift.HIDDEN: "shows no drift",
}
_WHAT_FOLLOWS = {
    Drift.UNKNOWN: ", which so small a range of P/T cannot show",
    Drift.CLEAR: ", so its limit needs a larger P/T",
    Drift.SETTLED: "",
    Drift.HIDDEN: ", but the errors could hide one",
}
_DEPENDS = (
    "With spare units it also depends on the prior, since under a wide one on the centres a unit "
    "can leave the data instead of switching off."
)


def coefficients(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    """Of an adaptive network, in each ensemble."""
    experiment, model = problem
    table = learning_coefficient(problem, summary)
    if not experiment.student.adaptive or table.empty:
        return
    if not model.realizable:
        yield "No student is known to copy the target exactly, so there is no learning coefficient."
        return
    for _, row in table.iterrows():
        ensemble = f"In the {ENSEMBLES[row['ensemble']].label} ensemble"
        if row["note"]:
            yield f"{ensemble} the learning coefficient is unknown: {row['note']}."
            continue
        known = (
            f", and a known limit of {row['known']:.4g}" if row["known"] < row["regular"] else ""
        )
        yield (
            f"{ensemble} at {place(row)}, the learning coefficient is "
            f"{with_error(row['value'], row['se'])}, against q/2 = {row['regular']:g}{known}."
        )
        if fluctuation := _fluctuation(row):
            yield f"The singular fluctuation is {fluctuation}."
        yield _sentence_on_drift(row)
    if (experiment.spare_units or 0) > 0:
        yield _DEPENDS


def by_units(results: Results) -> Iterator[Finding]:
    """For a study of how many units adapt."""
    table = coefficients_by_units(results.study, results.summary)
    lines = [
        {
            "spare units": row["spare_units"],
            "ensemble": row["ensemble"],
            "P": f"{row['P']:,}",
            "T": f"{row['T']:.4g}",
            "rlct": with_error(row["value"], row["se"]),
            "known": "" if math.isnan(row["known"]) else f"{row['known']:.4g}",
            "q/2": f"{row['regular']:g}",
            "singular_fluctuation": _fluctuation(row),
            "as P/T grows, it": _DRIFTS[drift_of(row)],
        }
        for _, row in table.iterrows()
    ]
    if lines:
        text = f"The learning coefficient, rlct, at the largest P/T with an error bar. {_DEPENDS}"
        shown = pd.DataFrame(lines)
        yield Finding(text, shown.loc[:, (shown != "").any()])


def _fluctuation(row: pd.Series) -> str:
    value, error = row["singular_fluctuation"], row["singular_fluctuation_se"]
    return "" if math.isnan(error) else with_error(value, error)


def _sentence_on_drift(row: pd.Series) -> str:
    drift = drift_of(row)
    moved = f" ({with_error(row['drift'], row['drift_se'])} from a smaller P/T)"
    size = "" if drift is Drift.UNKNOWN else moved
    return f"The coefficient {_DRIFTS[drift]}{size}{_WHAT_FOLLOWS[drift]}."
