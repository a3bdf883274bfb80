"""What a report says and draws of training in time."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from analysis.estimates.rows import (
    freshest,
    is_on_line,
    label_columns,
    matching,
    point_columns,
    with_questions,
)
from analysis.figures.dynamics import plot_dynamics
from analysis.figures.series import other_dimensions, thinned, through, without_axes
from analysis.figures.table import Methods
from analysis.predictions.in_time import predicted_stop
from analysis.questions.ranking import compare, contenders
from analysis.questions.stopping import stopping_times
from analysis.report import checks
from analysis.report.entries import Entry
from analysis.report.findings import Finding, Topic, if_partial, paragraph, under
from analysis.report.results import Results
from analysis.report.settings import behind, shortened
from analysis.report.sgd import sgd_verdict
from analysis.report.wording import (
    counted,
    estimate,
    number,
    percent,
    place,
    time_in_words,
    with_error,
)
from simulate.methods.dynamics import SGD
from simulate.models.problem import problem_for
from simulate.spec.study import as_written
from simulate.spec.sweep import Point
from simulate.tasks.ensembles import ENSEMBLES

_MOST_LINES = 24


def dynamics_verdict(results: Results, tolerance: float) -> list[Finding]:
    """The best stopping times, what SGD did, which setting ends best, and how the methods fared."""
    assert results.dynamics is not None
    dynamics = results.dynamics
    others = dynamics[~is_on_line(dynamics)]
    of_stopping = _stopping(results, others, tolerance) if len(others) else []
    of_sgd = sgd_verdict(results)
    findings = [*of_sgd, *of_stopping] if len(others) < len(dynamics) else [*of_stopping, *of_sgd]
    at_the_end = list(_at_the_last_time(results))
    has_schedule = any(
        each.spec.dynamics and each.spec.dynamics.schedule for each in results.study.experiments
    )
    findings = [*at_the_end, *findings] if has_schedule else [*findings, *at_the_end]
    flags = [*_unfinished(results), *checks.flags(dynamics, "dynamics row")]
    checked = [*_methods(dynamics), *checks.other_tails(dynamics, "dynamics row")]
    return under(Topic.TIME, findings) + paragraph(checked) + paragraph(flags, warns=True)


def _stopping(results: Results, dynamics: pd.DataFrame, tolerance: float) -> list[Finding]:
    stops = _leading(stopping_times(dynamics, tolerance))
    stop = _most_telling(stops)
    sentences = list(_headline(stop, tolerance))
    if stop["flagged_times"] and not math.isnan(stop["best_time"]):
        sentences.append(f"That leaves out {counted(stop['flagged_times'], 'flagged time')}.")
    findings = paragraph([*sentences, *_by_theory(results, stop)])
    if len(stops) > 1:
        text = (
            "For each path, the best of the measured times, how far the error there lies under "
            f"equilibrium's, and the time to come within {percent(tolerance)} of equilibrium."
        )
        if len(stops) > _MOST_LINES:
            text += f" These are the first {_MOST_LINES}."
        findings.append(Finding(text, _table(stops.head(_MOST_LINES))))
    return findings


def _by_theory(results: Results, stop: pd.Series) -> Iterator[str]:
    setting = stop[results.study.keys].to_dict()
    member = next(each for each in results.study.experiments if each.setting == setting)
    is_described = stop["ensemble"] == "quenched" and stop["method"] in ("exact", "langevin")
    if not is_described or member.spec.student.adaptive or results.study.draws > 1:
        return
    found = predicted_stop(problem_for(member), Point(int(stop["P"]), float(stop["T"])))
    theory = f"the {found['theory']} theory"
    if found["best_time"] == math.inf:
        yield f"By {theory}, stopping early gains nothing."
    elif math.isfinite(found["best_time"]):
        doubt = f", though {found['note']}" if found["note"] else ""
        yield (
            f"With no simulation, {theory} puts the best time at "
            f"{time_in_words(found['best_time'])}, with the error {found['eps_g']:.3g}{doubt}."
        )


def _at_the_last_time(results: Results) -> Iterator[Finding]:
    """A study's settings side by side, on the sets that they share."""
    assert results.dynamics is not None and results.paths is not None
    rows = results.dynamics
    keys = label_columns(rows)
    if not keys:
        return
    rows = rows[rows["time"] == rows.groupby(keys)["time"].max().min()]
    rows = rows[rows["ensemble"] != "high_t"]
    if rows.empty:
        return
    rows = contenders(rows)
    last = rows.sort_values("P", kind="stable").iloc[-1]
    rivals = matching(rows, last[["P", "T"]])
    if len(rivals) < 2:
        return
    if rivals["eps_g_se"].isna().all():
        yield Finding("The settings are not compared, as none has an error bar at the last time.")
        return
    ranked = compare(results.paths[results.paths["time"] == last["time"]], rivals, "eps_g")
    table = ranked[keys].map(as_written)
    table["eps_g"] = [estimate(row, "eps_g") for _, row in ranked.iterrows()]
    table["median"] = ranked["eps_g_median"].map(number)
    table["above the least by"] = [behind(row) for _, row in ranked.iterrows()]
    where = f"t = {time_in_words(last['time'])}, {place(last[['P', 'T']])}"
    text = f"At {where}, the error is least with {place(ranked.iloc[0], with_point=False)}. "
    if ties := ranked["tied"].sum() - 1:
        text += f"It is within the errors of {counted(ties, 'other setting')}. "
    text += "All settings train on the same sets, so the errors of the differences are paired:"
    yield shortened(text, table, "dynamics.csv has them all")


def _unfinished(results: Results) -> Iterator[str]:
    assert results.paths is not None
    members = results.study.experiments
    wanted = sum(each.spec.sweep.training_sets for each in members if each.spec.dynamics)
    done = len(results.paths.drop_duplicates([*members[0].labels, "set"]))
    yield from if_partial(done, wanted, "have their paths")


def dynamics_figures(dynamics: pd.DataFrame, tolerance: float) -> Iterator[Entry]:
    """Slices through the path that the verdict opens with."""
    dynamics = without_axes(dynamics)
    stop = _most_telling(_leading(stopping_times(dynamics, tolerance)))
    point = stop[[*label_columns(dynamics), "P", "T"]]
    own = matching(dynamics, point)
    dimensions = other_dimensions(dynamics, "time")
    rows = own
    colour = next((name for name in dimensions if dynamics[name].nunique() > 1), None)
    if colour:
        rows = thinned(through(dynamics, own.iloc[0], "time", colour), colour, own.iloc[0])
    lines = "Lines are theories, and the value in equilibrium."
    methods: Methods = "all"
    if colour:
        has_sgd = (rows["method"] == SGD.name).groupby(rows[colour]).any().all()
        methods = SGD.name if has_sgd else None
    for name, y, question in (
        ("generalisation", "eps_g", "How does the generalisation error change with time?"),
        ("training", "eps_t", "How does the training error change with time?"),
    ):
        draw = partial(plot_dynamics, rows, y=y, colour=colour, methods=methods)
        yield Entry(
            f"{name}-in-time",
            question,
            f"In a unit of time the weights move by the mean gradient. {lines}",
            draw,
        )
    for each in with_questions(rows):
        draw = partial(
            plot_dynamics, rows, y=each.name, colour=colour, methods=methods if colour else None
        )
        yield Entry(f"{each.name}-in-time", each.question, each.caption, draw)
    if colour and own["method"].nunique() > 1:
        yield Entry(
            "methods-in-time",
            "Do the methods take the same path?",
            "Langevin should match exact. The others do so only if their steps are short.",
            partial(plot_dynamics, own, methods="all"),
            telling=own["method"].isin(["metropolis", SGD.name]).any()
            or own["z_exact"].abs().max() > 3,
        )


def _leading(stops: pd.DataFrame) -> pd.DataFrame:
    """Langevin's path is exact's, so it is left out where that is known."""
    point = [stops[name] for name in point_columns(stops)]
    has_exact = (stops["method"] == "exact").groupby(point).transform("any")
    return stops[~has_exact | (stops["method"] != "langevin")]


def _most_telling(stops: pd.DataFrame) -> pd.Series:
    """Where stopping pays most, on fresh rows if any are held out, or else the slowest path."""
    order = stops.assign(
        judged=stops["best_time"].notna(),
        fresh=stops["ensemble"] == freshest(stops["ensemble"]),
        drawn=stops["ensemble"] != "high_t",
        share=(stops["gain"] / stops["equilibrium"]).where(stops["pays"], 0.0),
        slow=stops["settled"].fillna(-1.0),
    ).sort_values(["judged", "fresh", "drawn", "share", "slow"], ascending=False, kind="stable")
    return stops.loc[order.index[0]]


def _headline(stop: pd.Series, tolerance: float) -> Iterator[str]:
    where = f"At {place(stop)}"
    if stop["ensemble"] != "quenched":
        where += f", in the {ENSEMBLES[stop['ensemble']].label} ensemble"
    if math.isnan(stop["best_time"]):
        yield f"{where}, no time can be called the best, since flagged ones may be better."
        return
    least = with_error(stop["eps_g"], stop["eps_g_se"])
    time = f"t = {time_in_words(stop['best_time'])}"
    if math.isnan(stop["equilibrium"]):
        yield f"{where}, the generalisation error is least at {time}, where it is {least}."
        yield "There is no equilibrium value to compare it with."
        return
    settled = f"{stop['equilibrium']:.3g}"
    if stop["pays"]:
        share = stop["gain"] / stop["equilibrium"]
        yield f"{where}, training is best stopped at {time}, where the error is {least}."
        yield f"That gains {_gain(stop)}, or {100 * share:.2g}%, on its {settled} in equilibrium."
    elif stop["best_time"] == stop["last_time"] and stop["settled"] == math.inf:
        yield f"{where}, the error is least at the last time, {time}, where it is {least}."
        yield f"In equilibrium it is {settled}."
    elif math.isnan(stop["gain_se"]):
        bar = ", with no error bar" if math.isnan(stop["eps_g_se"]) else ""
        yield f"{where}, the error is least at {time}, where it is {least}{bar}."
        yield f"In equilibrium it is {settled}."
    else:
        yield f"{where}, stopping early gains nothing that can be told from the errors."
        yield f"The least error is {least} at {time}, against {settled} in equilibrium."
    excess = "error" if ENSEMBLES[stop["ensemble"]].holds_out else "excess error"
    yield f"The time to come within {percent(tolerance)} of that {excess} is {_settled(stop)}."


def _settled(stop: pd.Series) -> str:
    if math.isnan(stop["settled"]):
        return "unknown"
    if stop["settled"] == math.inf:
        return f"not seen by {time_in_words(stop['last_time'])}"
    if math.isnan(stop["unsettled"]):
        return f"at most {time_in_words(stop['settled'])}"
    return f"between {time_in_words(stop['unsettled'])} and {time_in_words(stop['settled'])}"


def _table(stops: pd.DataFrame) -> pd.DataFrame:
    varying = [name for name in ("ensemble", "method") if stops[name].nunique() > 1]
    table = stops[[*label_columns(stops), *varying, "P", "T"]].map(as_written)
    rows = [row for _, row in stops.iterrows()]
    table["best time"] = stops["best_time"].map(time_in_words)
    table["eps_g"] = [
        "" if math.isnan(row["eps_g"]) else with_error(row["eps_g"], row["eps_g_se"])
        for row in rows
    ]
    table["gain"] = [*map(_gain, rows)]
    return table.assign(**{"time to equilibrium": [*map(_settled, rows)]})


def _gain(stop: pd.Series) -> str:
    if stop["pays"]:
        return with_error(stop["gain"], stop["gain_se"])
    return "" if math.isnan(stop["gain_se"]) else "none"


def _methods(dynamics: pd.DataFrame) -> Iterator[str]:
    langevin = dynamics.query("method == 'langevin' and status == 'ok' and eps_g > 0")
    if len(z := langevin["z_exact"].dropna()):
        agrees = checks.agreement_with("exact", z)
        yield f"In time, langevin {agrees} at {counted(len(z), 'point')}."
    seen = langevin[langevin["step_bias"].abs() > checks.AGREES * langevin["step_bias_se"]]
    if len(seen):
        bias = 100 * (seen["step_bias"].abs() / seen["eps_g"]).max()
        yield f"Langevin's step bias is up to {bias:.2g}% of the error, and is in the error bars."
