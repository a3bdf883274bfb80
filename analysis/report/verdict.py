"""What a run found, in sentences and small tables. They claim only what unflagged rows show."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis.questions.exponents import exponents
from analysis.report import checks, criteria, data, examples, limit, settings, singular, study
from analysis.report.findings import Finding, Topic, if_partial, paragraph, under
from analysis.report.results import Results
from analysis.report.wording import counted, percent, rough, with_error
from simulate.models.problem import problem_for
from simulate.spec.experiment import Spec
from simulate.spec.student import Student
from simulate.spec.study import as_written, in_words
from simulate.spec.target import Target
from simulate.store.tables import SAMPLES
from theory.curves.truncation import kernel_left_out, stands_for_the_kernel


def verdict(results: Results, tolerance: float) -> list[Finding]:
    """The findings, the most important first."""
    summary = results.summary
    return [
        *under(Topic.COEFFICIENTS, singular.by_units(results)),
        *under(Topic.EXPONENTS, _on_exponents(results)),
        *under(Topic.SETTINGS, settings.best_settings(results.samples, summary)),
        *under(Topic.CRITERIA, criteria.picks(results)),
        *_on_data(results),
        *limit.findings(results, tolerance),
        *paragraph(_on_truncation(results), warns=True),
        *under(Topic.CRITERIA, criteria.against_the_truth(results)),
        *paragraph(study.different_tasks(results.study), warns=True),
        *under(
            Topic.DRAWS if results.study.draws > 1 else Topic.CHECKS,
            paragraph(study.on_draws(results)),
        ),
        *paragraph(checks.samplers(summary)),
        *paragraph(checks.other_tails(checks.without_covered_tails(summary), "row")),
        *paragraph([*_unfinished(results), *checks.caveats(summary)], warns=True),
    ]


def describe(results: Results) -> str:
    """What is varied, and the experiment that the report looks into."""
    experiment, model = results.problem
    student = experiment.student
    size = f"{_units(student)} in {counted(student.inputs, 'dimension')}"
    prior = " under the kernel prior" if experiment.prior.kind == "kernel" else ""
    examples = "are the table's rows, on all of which ε is measured unless it is held out"
    if target := experiment.target:
        noise = f", with noise of standard deviation {target.noise:g}" if target.noise else ""
        examples = f"{_inputs(experiment)}are labelled by {_rule(target)}{noise}"
    eps_0 = with_error(model.eps_0, model.eps_0_se) if model.eps_0_se > 0 else f"{model.eps_0:.6g}"
    best = f"The best student has the error ε₀ = {eps_0}"
    if math.isnan(model.eps_0):
        best = "The best student's error ε₀ is unknown"
    elif model.eps_0_is_bound:
        best = f"The best student found has the error ε₀ = {eps_0}"
    elif student.endless and not model.eps_0:
        best = "Endless units can come as near to any labels as is wanted, so ε₀ = 0"
    elif target and not model.eps_0:
        best = "The student can copy it, so the least error is ε₀ = 0"
    count = "" if student.endless else f" (q = {student.parameters})"
    start = " The chains started at the target." if experiment.sampler.start == "target" else ""
    return (
        f"{study.introduction(results)}The student has {size}, and adapts its "
        f"{', '.join(student.adapt)}{count}{prior}. Its examples {examples}. "
        f"{best}.{start}"
    )


def _units(network: Student | Target) -> str:
    kind = "unit" if network.kernel == "gaussian" else f"{network.kernel} unit"
    return f"endless {kind}s" if network.units == math.inf else counted(network.units or 0, kind)


def _rule(target: Target) -> str:
    if target.formula:
        return f"y = {target.formula}"
    if target.amplitude:
        return f"every target of a process with the {target.kernel} kernel, on average"
    return f"a network of {_units(target)}" if target.units else "a linear rule"


def _inputs(experiment: Spec) -> str:
    """The start of a clause, unless they are the paper's."""
    if not (inputs := experiment.inputs) or experiment.scenario.distribution.standard:
        return ""
    if len(inputs.means or ()) > 1:
        return f"have inputs from a mixture of {len(inputs.means or ())} Gaussians, and "
    return f"have {'uniform' if inputs.kind == 'uniform' else 'Gaussian'} inputs, and "


def _on_data(results: Results) -> Iterator[Finding]:
    if results.focus.spec.data and len(results.rows):
        labels = results.focus.labels
        which = [f"Take the network with {in_words(labels)}."] if labels else []
        future = [*data.in_the_future(results.problem, results.rows)]
        now = data.opening(results.problem, results.rows)
        errors = (
            [*paragraph([*which, *future]), *paragraph(now)]
            if future
            else paragraph([*which, *now])
        )
        yield from under(Topic.PREDICTION, errors)
        if network := data.fitted(results.problem):
            yield from under(Topic.INPUTS, paragraph(examples.what_matters(network)))
        yield from paragraph(examples.warnings(results.study), warns=True)
        yield from under(Topic.READING, paragraph(examples.notes(results.study)))


def _on_truncation(results: Results) -> Iterator[str]:
    """Where a network under the kernel prior has too few units to stand for the kernel."""
    members = [each for each in results.study.experiments if each.spec.prior.kind == "kernel"]
    short = []
    for member in (each for each in members if not each.draw):
        basis = problem_for(member).model.basis
        if not basis:
            continue
        sizes = [P for P, T in member.spec.grid if not stands_for_the_kernel(basis, P, T)]
        if sizes:
            short.append((member, kernel_left_out(basis), min(sizes)))
    if short:
        member, share, size = short[0]
        subject = f"With {in_words(member.setting)}, the" if member.setting else "The"
        others = (
            f" (and likewise in {counted(len(short) - 1, 'more setting')})"
            if len(short) > 1
            else ""
        )
        yield (
            f"{subject} {member.spec.student.units:,} units leave out {percent(share)} of their "
            f"kernel's variance, and that first matters at P = {size:,}{others}. There the errors "
            "are this network's and not the kernel's, so no exponent is given for them. For the "
            "kernel's, set student.units = inf."
        )


def _on_exponents(results: Results) -> Iterator[Finding]:
    """Under the kernel prior more and more modes are learnt, so a curve is not eq. 18's 1/P.

    On a table's own rows the error falls as they are learnt by heart, which is no such exponent.
    """
    specs = [member.spec for member in results.study.experiments]
    if not any(spec.prior.kind == "kernel" and not spec.data for spec in specs):
        return
    found = exponents(results.study, results.samples, results.summary)
    found = found[found["is_the_kernels"].astype(bool)].dropna(axis=1, how="all")
    if found.empty:
        return
    curves = found.to_dict("records")
    places = [{key: row[key] for key in (*results.study.keys, "T")} for row in curves]
    theories = found.columns.intersection(["replica", "cavity", "limit"])
    lines = [
        {key: as_written(value) for key, value in place.items()}
        | {"P": f"{row['P_from']:,} to {row['P_to']:,}"}
        | {"measured": with_error(row["exponent"], row["exponent_se"])}
        | {"mean predictor": _if_known(row, "bayes_exponent")}
        | {name: rough(row[name], 0) for name in theories}
        for place, row in zip(places, curves, strict=True)
    ]
    text = (
        "At the larger P the excess error falls as P⁻ᵇ. This table has the exponent b as it was "
        "measured, for ε_g and for the mean predictor, and as the theories give it for ε_g"
    )
    if "limit" in theories:
        text += ". It tends to the limit as P grows, unless the target is rougher than the kernel"
    yield settings.shortened(f"{text}:", pd.DataFrame(lines), "`analysis.exponents` gives them all")


def _if_known(row: dict[Any, Any], name: str) -> str:
    return with_error(row[name], row[f"{name}_se"]) if pd.notna(row.get(f"{name}_se")) else ""


def _unfinished(results: Results) -> Iterator[str]:
    members = results.study.experiments
    # An adaptive network at T = 0 has only paths, and no samples to wait for.
    wanted = sum(each.spec.sweep.training_sets for each in members if SAMPLES.row_keys(each.spec))
    done = results.samples.drop_duplicates([*members[0].labels, "set"])
    yield from if_partial(len(done), wanted)
    if results.estimates.warnings:
        (member, warning), *others = results.estimates.warnings
        more = f" (and {counted(len(others), 'more experiment')} with a warning)" if others else ""
        which = f" with {in_words(member.labels)}{more}," if member.labels else ""
        yield f"Note that{which} {warning}."
