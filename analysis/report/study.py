"""What a study found: its best settings, how much its draws matter, and what to beware of."""

import itertools
from collections.abc import Iterator

import pandas as pd
from scipy.special import stdtrit

from analysis.estimates.provenance import KEYS
from analysis.estimates.selection import choices, conditions, contenders
from analysis.estimates.summary import (
    StudySummary,
    comparable,
    label_columns,
    matching,
    on_the_population,
)
from analysis.report import checks, data, settings
from analysis.report.findings import Finding, paragraph
from analysis.report.verdict import against_the_limit, describe
from analysis.report.wording import counted, place
from simulate.models.problem import Problem, problem_of
from simulate.store.tables import SAMPLES
from simulate.study import Member, Study, in_words

_FEW_DRAWS = 10


def study_verdict(
    study: Study, samples: pd.DataFrame, tables: StudySummary, tolerance: float
) -> list[Finding]:
    """The findings, the most important first."""
    summary, best = tables.pooled, best_member(study, tables.pooled)
    whole = on_the_population(summary)
    on_table = best.spec.data is not None
    limit = against_the_limit(comparable(whole), tolerance, on_table=on_table) if len(whole) else []
    return [
        *settings.best_settings(samples, summary),
        *paragraph(_forecast(best, tables.by_draw)),
        *paragraph(limit),
        *paragraph(checks.order(matching(whole, pd.Series(best.setting, dtype=object)))),
        *paragraph(_moving_target(study)),
        *paragraph(_draws(tables)),
        *settings.differences(samples, summary),
        *paragraph(data.notes(study)),
        *paragraph(checks.samplers(summary)),
        *paragraph(itertools.chain(_unfinished(study, tables), checks.caveats(summary))),
    ]


def describe_study(study: Study, summary: pd.DataFrame) -> str:
    """What is varied, and the experiment that the report's figures pass through."""
    over = [f"{counted(len(study.values(key)), 'value')} of {key}" for key in study.keys]
    if study.draws > 1:
        over.append(counted(study.draws, "draw"))
    best = best_member(study, summary)
    return (
        f"The study has {counted(len(study.experiments), 'experiment')}: {' × '.join(over)}. "
        f"This is the one with {in_words(best.labels)}. {describe(problem_for(best))}"
    )


def best_member(study: Study, summary: pd.DataFrame) -> Member:
    """The first draw of the setting of `best_row`."""
    setting = settings.best_row(summary)[study.keys].to_dict()
    return next(member for member in study.experiments if member.setting == setting)


def problem_for(member: Member) -> Problem:
    """An experiment with its model."""
    return problem_of(member.spec, member.findings)


def rows_of(member: Member, by_draw: pd.DataFrame) -> pd.DataFrame:
    """One experiment's summary."""
    labels = pd.Series(member.labels, dtype=object)
    return matching(by_draw, labels).drop(columns=labels.index)


def _forecast(best: Member, by_draw: pd.DataFrame) -> Iterator[str]:
    if best.spec.data and len(rows := rows_of(best, by_draw)):
        yield f"Take the network with {in_words(best.labels)}."
        yield from data.opening(problem_for(best), rows)


def _moving_target(study: Study) -> Iterator[str]:
    first = [member for member in study.experiments if not member.draw]
    tasks = {tuple(member.setting[key] for key in conditions(study.keys)) for member in first}
    targets = {
        (member.spec.target, *(member.setting[key] for key in conditions(study.keys)))
        for member in first
    }
    if choices(study.keys) and len(targets) > len(tasks):
        yield (
            "The target follows the student, so each setting has a task of its own: the least "
            "error marks the easiest task as much as the best student."
        )


def _draws(tables: StudySummary) -> Iterator[str]:
    rows = contenders(tables.pooled)
    if (draws := rows["draws"].max()) == 1:
        yield checks.ONE_NETWORK
        return
    yield f"Each point is a mean over {draws:,} draws, and its error bar includes their scatter."
    if len(shares := rows["draw_share"].dropna()):
        ends = f" ({shares.min():.0%} to {shares.max():.0%})" if len(shares) > 1 else ""
        remedy = "sweep.draws" if shares.median() > 0.5 else "sweep.training_sets"
        yield (
            f"The draws make {shares.median():.0%}{ends} of the variance of ε_g at a typical "
            f"point, and the sets the rest. So for smaller error bars, raise {remedy}."
        )
    best = settings.best_row(tables.pooled)
    point = best[[*label_columns(tables.pooled), *KEYS]]
    single = matching(tables.by_draw, point)["eps_g"]
    if best["status"] == "ok" and len(single) > 1:
        yield f"At {place(best)}, single draws give {single.min():.3g} to {single.max():.3g}."
    if draws < _FEW_DRAWS:
        yield (
            "With so few draws the error bars are rough: "
            f"a 95% interval is up to ±{stdtrit(draws - 1, 0.975):.1f} of them."
        )


def _unfinished(study: Study, tables: StudySummary) -> Iterator[str]:
    # An adaptive network at T = 0 has only paths, and no samples to wait for.
    sampled = [member.spec for member in study.experiments if SAMPLES.row_keys(member.spec)]
    wanted = sum(spec.sweep.training_sets for spec in sampled)
    done = tables.by_draw.groupby([*study.keys, "draw"])["training_sets"].min()
    if done.sum() < wanted:
        yield (
            f"This study is partial: {done.sum():,} of {wanted:,} sets are stored, from "
            f"{len(done):,} of its {len(study.experiments):,} experiments."
        )
    if tables.warnings:
        (labels, warning), *others = tables.warnings
        more = f" (and {counted(len(others), 'more experiment')} with a warning)" if others else ""
        yield f"Note that with {in_words(labels)}{more}, {warning}."
