"""What a run found, in sentences and small tables built from its numbers."""

import math
from collections.abc import Iterator

import pandas as pd

from analysis.estimates.closeness import (
    IN_PASSING,
    furthest,
    high_t_onset,
    learning_coefficient,
    rank_theories,
    series_column,
)
from analysis.estimates.summary import comparable, on_the_population
from analysis.report import checks, data
from analysis.report.findings import Finding, paragraph
from analysis.report.wording import about, counted, place, rough, with_error
from simulate.ensembles import ENSEMBLES
from simulate.models.problem import Problem
from theory.curves.high_temperature import equipartition, high_t_prior
from theory.linear_model import LinearModel
from theory.planning import high_t_holds_from

# Each part of the gap: its name in a table, and its place in a sentence after "because".
_CAUSES = {
    "gap_prior": ("the prior", "eq. 18 leaves out the prior on the weights"),
    "gap_t_eff": (
        "noise and misfit",
        "the network also fits whatever in the labels it cannot represent",
    ),
    "gap_kappa": ("few examples", "so few examples cover the inputs unevenly"),
}


def verdict(
    problem: Problem, samples: pd.DataFrame, summary: pd.DataFrame, tolerance: float
) -> list[Finding]:
    """The findings, the most important first."""
    return [
        *_on_data(problem, summary),
        *_on_the_limit(problem, samples, on_the_population(summary), tolerance),
        *paragraph(checks.samplers(summary)),
        *paragraph([*_unfinished(problem, summary), *checks.caveats(summary), checks.ONE_NETWORK]),
    ]


def describe(problem: Problem) -> str:
    """The experiment, in a few sentences."""
    experiment, model = problem
    student, target = experiment.student, experiment.target
    size = f"{counted(student.units, 'unit')} in {counted(student.inputs, 'dimension')}"
    examples = "are the table's rows, on all of which ε is measured unless it is held out"
    if target:
        rule = f"a network of {counted(target.units, 'unit')}" if target.units else "a linear rule"
        noise = f", with noise of standard deviation {target.noise:g}" if target.noise else ""
        examples = f"are labelled by {rule}{noise}"
    best = f"The best student has the error ε₀ = {model.eps_0:.6g}"
    if math.isnan(model.eps_0):
        best = "The best student's error ε₀ is unknown"
    elif model.eps_0_is_bound:
        best = f"The best student found has the error ε₀ = {model.eps_0:.6g}"
    elif target and not model.eps_0:
        best = "The student can copy it, so the least error is ε₀ = 0"
    start = " The chains started at the target." if experiment.sampler.start == "target" else ""
    return (
        f"The student has {size}, and adapts its {', '.join(student.adapt)} "
        f"(q = {student.parameters}). Its examples {examples}. {best}.{start}"
    )


def _on_data(problem: Problem, summary: pd.DataFrame) -> Iterator[Finding]:
    if table := problem.experiment.data:
        yield from paragraph(data.opening(problem, summary))
        yield from paragraph(data.optimistic(table, problem.experiment.student.units))
        yield from paragraph(data.what_was_read(table))
        if curves := data.curve_table(problem, summary):
            yield Finding(*curves)


def _on_the_limit(
    problem: Problem, samples: pd.DataFrame, summary: pd.DataFrame, tolerance: float
) -> Iterator[Finding]:
    if len(summary):
        rows, on_table = comparable(summary), problem.experiment.data is not None
        yield from paragraph(against_the_limit(rows, tolerance, on_table=on_table))
        yield from _onsets(problem, rows, tolerance)
        yield from _causes(problem, rows, tolerance)
        yield from _ranking(problem, samples, summary)
        yield from paragraph(_coefficient(problem, summary))
        yield from paragraph(checks.order(summary))


def against_the_limit(points: pd.DataFrame, tolerance: float, *, on_table: bool) -> Iterator[str]:
    """How many of these `comparable` rows are close to eq. 18, and which is furthest."""
    yield (
        "The high-temperature limit (eq. 18 of Holden & Niranjan) says that training q parameters "
        "on P examples at temperature T leaves an error qT/2P in excess of the best possible."
    )
    rows = points.dropna(subset="ratio")
    if rows.empty:
        yield "No point can be compared with it: that needs T > 0, a known ε₀ and the status ok."
        return
    where = "On the whole table, training rows included," if on_table else "Here"
    if not ENSEMBLES[rows["ensemble"].iloc[0]].draws_sets:
        where = "In the high-T ensemble, which trains on no real set of examples,"
    close = _are_close(rows, tolerance).sum()
    unjudged = len(points) - len(rows)
    others = f" ({unjudged} more cannot be judged)" if unjudged else ""
    yield (
        f"{where} that is within {_percent(tolerance)} of the measured excess "
        f"at {close} of {counted(len(rows), 'point')}{others}."
    )
    worst, reason = furthest(rows), ""
    if close < len(rows) and not math.isnan(worst["gap_kappa"]):
        main_cause = max(_CAUSES, key=lambda name: worst[name] * math.copysign(1, worst["gap"]))
        reason = f", mostly because {_CAUSES[main_cause][1]}"
    yield (
        f"It is furthest off at {place(worst)}, where the excess is "
        f"{with_error(worst['ratio'], worst['ratio_se'])} times what it predicts{reason}."
    )


def _onsets(problem: Problem, points: pd.DataFrame, tolerance: float) -> Iterator[Finding]:
    column, judged = series_column(problem.experiment), points.dropna(subset="ratio")
    lines = []
    for _, onset in high_t_onset(problem, points, tolerance).iterrows():
        curve = judged[judged[column] == onset[column]]
        if len(curve):
            line = {
                "T" if column == "T" else "αβ": f"{onset[column]:g}",
                "points that close": f"{_are_close(curve, tolerance).sum()} of {len(curve)}",
                "measured": _measured_onset(onset, last=curve["P"].max()),
            }
            if onset["theory"]:
                line[f"by the {onset['theory']} theory"] = _predicted_onset(onset)
            lines.append(line)
    if lines:
        text = f"The P from which eq. 18 stays within {_percent(tolerance)}:"
        yield Finding(text, pd.DataFrame(lines))


def _measured_onset(onset: pd.Series, *, last: int) -> str:
    low, size, high = onset["measured_low"], onset["measured"], onset["measured_high"]
    if onset["note"] == IN_PASSING:
        return "none: it only crosses"
    found = f"{size:,.0f}" if size < math.inf else "not in this sweep"
    if size == last and not onset["predicted"] <= 2 * last:
        return f"{found} (the last point alone, so perhaps a crossing)"
    if low < size:
        return f"{found} (or {low:,.0f}, within the errors)"
    return f"{found} (only within the errors)" if high > size else found


def _predicted_onset(onset: pd.Series) -> str:
    if onset["predicted"] == math.inf:
        return "none up to 10¹²"
    if math.isnan(onset["predicted"]):
        return "no answer"
    doubtful = onset["note"] not in ("", IN_PASSING)
    return about(onset["predicted"]) + (" (unreliable there)" if doubtful else "")


def _causes(problem: Problem, points: pd.DataFrame, tolerance: float) -> Iterator[Finding]:
    basis, rows = (
        problem.model.linear,
        points.query("ensemble == 'quenched'").dropna(subset="ratio"),
    )
    if not basis or rows.empty:
        return
    worst, needs = furthest(rows), _conditions(basis, tolerance)
    limit = equipartition(basis.rank, worst["P"], worst["T"])
    lines = [
        (label, rough(worst[name] / limit, worst.get(f"{name}_se", 0) / limit), needs[name])
        for name, (label, _) in _CAUSES.items()
    ]
    text = f"What each cause adds at {place(worst)}, in units of eq. 18's excess."
    if not problem.model.basis:
        text += " The last two are not measured apart for an adaptive network."
    elif math.isnan(worst["gap_kappa"]):
        text += " The last two need exact or splitting, and optimal weights that float64 can hold."
    text += " Eq. 18 holds only where all three are negligible:"
    yield Finding(text, pd.DataFrame(lines, columns=["cause", "adds", "is negligible for"]))


def _conditions(basis: LinearModel, tolerance: float) -> dict[str, str]:
    """Where each cause of the gap is small, for this network."""
    load = high_t_holds_from(basis, lambda _: 1.0, tolerance, high_t_prior)
    prior = f"P/T ≥ {about(load)}" if load < math.inf else "no P/T up to 10¹²"
    needs = {"gap_prior": "any P/T" if basis.flat else prior}
    kappa, t_eff = basis.kappa, basis.t_eff
    if math.isnan(kappa):
        return needs | {"gap_t_eff": "T ≫ T_eff (unknown)", "gap_kappa": "P ≫ κ (unknown)"}
    heat = f"T ≫ T_eff = {t_eff:.2g}" if t_eff else "any T"
    size = f"P ≫ κ = {kappa:.3g}" if not basis.objection("cavity") else "P ≫ κ (unknown)"
    return needs | {"gap_t_eff": heat, "gap_kappa": size}


def _ranking(problem: Problem, samples: pd.DataFrame, summary: pd.DataFrame) -> Iterator[Finding]:
    ranks = rank_theories(problem, samples, summary)
    if len(ranks) < 2 or summary["training_sets"].min() < checks.FEW_SETS:
        return
    best = ranks.iloc[0]
    tied = ranks["theory"][ranks["error"] <= best["error"] + max(best["noise"], 1e-4)].tolist()
    text = f"The closest theory here is {tied[0]}."
    if len(tied) > 1:
        text = f"The closest theories here, too near to tell apart, are {', '.join(tied)}."
    text += (
        f" These are the errors in the excess over {counted(best['points'], 'point')}, in per cent."
        f" Sampling noise alone would give a mean of {100 * best['noise']:.2g}:"
    )
    lines = [
        (rank.theory, rough(100 * rank.error, 100 * rank.error_se), f"{100 * rank.worst:.3g}")
        for rank in ranks.itertuples()
    ]
    yield Finding(text, pd.DataFrame(lines, columns=["theory", "mean error", "worst"]))


def _coefficient(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    if not problem.experiment.student.adaptive:
        return
    if problem.model.eps_0_is_bound:
        yield "ε₀ is only the best found, so the excess and all that comes of it are lower bounds."
    if not problem.model.linear:
        yield f"Only eq. 18 applies here: {summary['theory_note'].iloc[0].split('; ')[-1]}."
    for _, row in learning_coefficient(problem, summary).iterrows():
        z = (row["value"] - row["regular"]) / row["se"] if row["se"] > 0 else math.nan
        relation = f"{abs(z):.1f} standard errors {'below' if z < 0 else 'above'}"
        ensemble = ENSEMBLES[row["ensemble"]].label
        yield (
            f"In the {ensemble} ensemble at {place(row)}, (P/T)(ε_g - ε₀) is "
            f"{with_error(row['value'], row['se'])}, "
            f"{'against' if math.isnan(z) else relation} q/2 = {row['regular']:g}."
        )
        if abs(row["drift"]) < 0.05 * row["value"]:
            moved = f"{row['drift']:+.2g} from the point before"
            yield f"It has nearly settled ({moved}), so it estimates the learning coefficient."
        else:
            yield "It is the learning coefficient only once it stops moving as P/T grows."


def _unfinished(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    wanted, done = problem.experiment.sweep.training_sets, summary["training_sets"].min()
    if done < wanted:
        yield f"This run is partial: {done:,} of {wanted:,} sets are stored."
    if problem.model.warning:
        yield f"Note that {problem.model.warning}."


def _are_close(rows: pd.DataFrame, tolerance: float) -> pd.Series:
    return (rows["ratio"] - 1).abs() <= tolerance


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
