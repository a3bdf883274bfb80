"""What the report says of the high-temperature limit."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from analysis.estimates.rows import comparable, leading, matching, on_the_population
from analysis.questions.causes import Cause, main_cause, parts_of_the_gap
from analysis.questions.closeness import (
    IN_PASSING,
    furthest,
    high_t_onset,
    predicted_onset,
    rank_theories,
    series_column,
)
from analysis.report import checks
from analysis.report.findings import Finding, Topic, paragraph, under
from analysis.report.results import Results
from analysis.report.singular import coefficients
from analysis.report.wording import about, counted, percent, place, rough, with_error
from simulate.models.problem import Problem, problem_for, problem_of
from simulate.spec.experiment import KEYS
from simulate.spec.study import as_written, in_words
from simulate.tasks.ensembles import ENSEMBLES
from theory.curves.high_temperature import equipartition, high_t_prior
from theory.curves.planning import high_t_holds_from
from theory.students.linear_model import LinearModel

_SERIES = {"T": "T", "alpha_beta": "αβ"}
# Each cause's name in a table, and its place in a sentence after "because".
_CAUSES = {
    Cause.PRIOR: ("the prior", "eq. 18 leaves out the prior on the weights"),
    Cause.MISFIT: (
        "noise and misfit",
        "the network also fits whatever in the labels it cannot represent",
    ),
    Cause.UNEVEN_EXAMPLES: ("few examples", "so few examples cover the inputs unevenly"),
    Cause.FREE_DIRECTIONS: (
        "the prior, in free directions",
        "the examples leave directions of the weights free, and those keep the prior's variance",
    ),
}


def findings(results: Results, tolerance: float) -> Iterator[Finding]:
    """How close eq. 18 is and from where; and of one experiment, why not and what is closer."""
    whole = on_the_population(results.summary)
    if whole.empty:
        return
    problem, own = results.problem, on_the_population(results.rows)
    endless, finite = whole[whole["q"].isna()], whole[whole["q"].notna()]
    found = paragraph(_against_the_limit_with_its_prior(results, endless, tolerance))
    if len(finite):
        onsets = list(_onsets(results, tolerance))  # first, since it finds them all at once
        closeness = _against_the_limit(results, comparable(finite), tolerance)
        found += [*paragraph([*closeness, *_default_prior(problem, own, tolerance)]), *onsets]
    yield from under(Topic.LIMIT, found)
    if results.is_single:
        yield from under(Topic.CAUSES, _causes(problem, comparable(own), tolerance))
        ranking = _ranking(problem, results.samples, own)
        yield from under(Topic.THEORIES, [*ranking, *paragraph(_limits_of_theory(problem))])
        yield from under(Topic.COEFFICIENTS, paragraph(coefficients(problem, own)))


def _against_the_limit(results: Results, points: pd.DataFrame, tolerance: float) -> Iterator[str]:
    """How many of these `comparable` rows are close to eq. 18, and which is furthest."""
    rows = points.dropna(subset="ratio")
    if rows.empty:
        needs = "T > 0, a known ε₀ and the status ok"
        yield f"No point can be compared with the high-temperature limit: that needs {needs}."
        return
    yield (
        "The high-temperature limit (eq. 18 of Holden & Niranjan) says that training q parameters "
        "on P examples at temperature T leaves an error qT/2P in excess of the best possible."
    )
    yield _how_many_are_close(results, rows, len(points), tolerance)
    worst = furthest(rows)
    setting = worst[results.study.keys].to_dict()
    member = next(each for each in results.study.experiments if each.setting == setting)
    cause = None if _are_close(rows, tolerance).all() else main_cause(problem_for(member), worst)
    reason = f", mostly because {_CAUSES[cause][1]}" if cause else ""
    yield f"{_how_far_off(worst)}{reason}."


def _against_the_limit_with_its_prior(
    results: Results, summary: pd.DataFrame, tolerance: float
) -> Iterator[str]:
    """The same for rows of endless units."""
    if summary.empty:
        return
    yield (
        "With endless units there is no eq. 18. The high-temperature limit then keeps the prior, "
        "and is the theory high_t_prior."
    )
    points = leading(summary)
    limit = (points["high_t_prior"] - points["eps_0"]).where(points["T"] > 0)
    rows = points.assign(ratio=points["excess"] / limit, ratio_se=points["excess_se"] / limit)
    if (rows := rows.dropna(subset="ratio_se")).empty:
        yield "No point can be compared with it: that needs T > 0, enough nodes and the status ok."
        return
    yield _how_many_are_close(results, rows, len(points), tolerance)
    yield f"{_how_far_off(furthest(rows))}."
    if not _are_close(rows, tolerance).all():
        yield "It holds only where T is far above both the error and the variance of any noise."


def _how_many_are_close(results: Results, rows: pd.DataFrame, count: int, tolerance: float) -> str:
    on_table = results.focus.spec.data is not None
    where = "On the whole table, training rows included," if on_table else "Here"
    if not ENSEMBLES[rows["ensemble"].iloc[0]].draws_sets:
        where = "In the high-T ensemble, which trains on no real set of examples,"
    others = f" ({count - len(rows)} more cannot be judged)" if count > len(rows) else ""
    return (
        f"{where} that is within {percent(tolerance)} of the measured excess "
        f"at {_are_close(rows, tolerance).sum()} of {counted(len(rows), 'point')}{others}."
    )


def _how_far_off(row: pd.Series) -> str:
    return (
        f"It is furthest off at {place(row)}, where the excess is "
        f"{with_error(row['ratio'], row['ratio_se'])} times what it predicts"
    )


def _default_prior(problem: Problem, rows: pd.DataFrame, tolerance: float) -> Iterator[str]:
    """Where our default prior is itself a cause of the gap, what the paper's wide one gives."""
    experiment, model = problem
    limit = (rows["high_t"] - rows["eps_0"]).where(rows["T"] > 0)
    effect = ((rows["high_t_prior"] - rows["high_t"]) / limit).abs()
    is_default = experiment.prior.weights == KEYS["prior.weights"].default
    if not (is_default and model.basis and effect.max() > tolerance):
        return
    flat_prior = dataclasses.replace(experiment.prior, weights=math.inf)
    flat = dataclasses.replace(experiment, prior=flat_prior)
    worst = rows.loc[effect.idxmax()]
    column = series_column(experiment)
    curve = worst["ensemble"], worst[column], tolerance
    ours = predicted_onset(problem, *curve)
    # With no prior, the onset is where the first order in 1/P is small, and that is far quicker.
    papers = predicted_onset(problem_of(flat), *curve, "asymptotic")
    sooner, later = np.sort([ours["predicted"], papers["predicted"]])
    if not later > 2 * sooner:  # or theory has no answer
        return
    yield (
        f"The prior matters here, and prior.weights = {experiment.prior.weights:g} is only this "
        f"package's default: the paper's is very wide. At {_SERIES[column]} = {worst[column]:g}, "
        f"the P from which theory has eq. 18 hold is {_predicted_onset(ours)} with this prior, and "
        f"{_predicted_onset(papers)} with prior.weights = inf, to first order in 1/P."
    )


def _onsets(results: Results, tolerance: float) -> Iterator[Finding]:
    """Of the one experiment, or of each that differs from the focus only in its inputs."""
    keys = [key for key in results.study.keys if key.startswith("inputs.")]
    held = {key: value for key, value in results.focus.labels.items() if key not in keys}
    lines = []
    for member in results.study.experiments if keys or results.is_single else ():
        rows = on_the_population(matching(results.estimates.by_draw, member.labels))
        if len(rows) and held.items() <= member.labels.items():
            problem = problem_for(member)
            setting = {key: as_written(member.setting[key]) for key in keys}
            if keys and (basis := problem.model.linear):
                setting |= {"κ": f"{basis.kappa:.3g}", "T_eff": f"{basis.t_eff:.2g}"}
            lines += [setting | line for line in _onset_lines(problem, comparable(rows), tolerance)]
    if lines:
        named = {key: held[key] for key in held if key != "draw" or results.study.draws > 1}
        where = f", with {in_words(named)}" if named else ""
        text = f"The examples P that eq. 18 needs to stay within {percent(tolerance)}{where}:"
        yield Finding(text, pd.DataFrame(lines).replace("nan", "").fillna(""))


def _onset_lines(
    problem: Problem, points: pd.DataFrame, tolerance: float
) -> Iterator[dict[str, str]]:
    column = series_column(problem.experiment)
    judged = points.dropna(subset="ratio")
    for _, onset in high_t_onset(problem, points, tolerance).iterrows():
        curve = judged[judged[column] == onset[column]]
        if len(curve):
            close = _are_close(curve, tolerance).sum()
            line = {
                _SERIES[column]: f"{onset[column]:g}",
                f"points within {percent(tolerance)}": f"{close} of {len(curve)}",
                "P as measured": _measured_onset(onset, last=curve["P"].max()),
            }
            if onset["theory"]:
                line[f"P by the {onset['theory']} theory"] = _predicted_onset(onset)
            yield line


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


def _predicted_onset(onset: Mapping[str, Any]) -> str:
    if onset["predicted"] == math.inf:
        return "none up to 10¹²"
    if math.isnan(onset["predicted"]):
        return "no answer"
    doubtful = onset["note"] not in ("", IN_PASSING)
    return about(onset["predicted"]) + (" (unreliable there)" if doubtful else "")


def _causes(problem: Problem, points: pd.DataFrame, tolerance: float) -> Iterator[Finding]:
    basis = problem.model.linear
    rows = points.query("ensemble == 'quenched'").dropna(subset="ratio")
    if not basis or rows.empty:
        return
    worst = furthest(rows)
    needs = _conditions(basis, tolerance)
    limit = equipartition(basis.rank, worst["P"], worst["T"])
    lines = []
    for part in parts_of_the_gap(problem, worst):
        adds = rough(part.value / limit, part.error / limit)
        name = _CAUSES[part.cause][0]
        lines.append((name, "unknown: a heavy tail" if part.is_heavy else adds, needs[part.cause]))
    text = f"What each cause adds at {place(worst)}, in units of eq. 18's excess."
    if not problem.model.basis:
        text += " The last two are not measured apart for an adaptive network."
    elif math.isnan(worst["gap_kappa"]):
        text += " The last two need exact or splitting, and optimal weights that float64 can hold."
    text += " Eq. 18 holds only where all three are negligible:"
    yield Finding(text, pd.DataFrame(lines, columns=["cause", "adds", "is negligible for"]))


def _conditions(basis: LinearModel, tolerance: float) -> dict[Cause, str]:
    """Where each cause of the gap is small, for this network."""
    load = high_t_holds_from(basis, lambda _: 1.0, tolerance, high_t_prior)
    prior = f"P/T ≥ {about(load)}" if load < math.inf else "no P/T up to 10¹²"
    warm, many = "T ≫ T_eff (unknown)", "P ≫ κ (unknown)"
    if not math.isnan(basis.kappa):
        warm = f"T ≫ T_eff = {basis.t_eff:.2g}" if basis.t_eff else "any T"
        many = many if basis.objection("cavity") else f"P ≫ κ = {basis.kappa:.3g}"
    return {
        Cause.PRIOR: "any P/T" if basis.flat else prior,
        Cause.MISFIT: warm,
        Cause.UNEVEN_EXAMPLES: many,
        Cause.FREE_DIRECTIONS: many,
    }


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


def _limits_of_theory(problem: Problem) -> Iterator[str]:
    if not problem.experiment.student.adaptive:
        return
    if problem.model.eps_0_is_bound:
        yield "ε₀ is only the best found, so the excess and all that comes of it are lower bounds."
    if not problem.model.linear:
        yield f"Only eq. 18 applies here: {problem.model.why_not_linear}."


def _are_close(rows: pd.DataFrame, tolerance: float) -> pd.Series:
    return (rows["ratio"] - 1).abs() <= tolerance
