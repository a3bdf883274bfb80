"""What a report says of SGD: its rate, what fresh examples are worth, and its temperature."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.estimates.rows import label_columns, matching
from analysis.estimates.temperature import Match, matching_temperature
from analysis.predictions.equilibrium import working_theory
from analysis.predictions.in_time import on_line_learning
from analysis.report.checks import AGREES
from analysis.report.findings import Finding, paragraph
from analysis.report.results import Results
from analysis.report.wording import about, counted, estimate, place, time_in_words, with_error
from simulate.methods.dynamics import SGD
from simulate.models.problem import Problem, problem_for
from simulate.numerics.blas import one_blas_thread
from simulate.spec.study import as_written
from simulate.spec.sweep import Point
from simulate.tasks.ensembles import ENSEMBLES
from theory.curves import CURVES

_MOST_LINES = 12
_MOST_UNITS = 40  # for which the best rate is looked for
_BY = {"exact": "on the same sets", "high_t": "by eq. 18", "high_t_prior": "in the high-T limit"}


class _Path(NamedTuple):
    """The rows of SGD at one point of one setting, in the order of time."""

    rows: pd.DataFrame
    problem: Problem  # of its first draw
    by_set: pd.DataFrame  # that draw's, at the time of `end`

    @property
    def end(self) -> pd.Series:
        """The last row with an error bar, or else the last."""
        trusted = self.rows[self.rows["status"] == "ok"]
        return (trusted if trusted["steps"].any() else self.rows).iloc[-1]

    @property
    def own_error(self) -> str:
        """That of the first draw alone, at the `end`."""
        errors = self.by_set["eps_g"]
        return with_error(errors.mean(), errors.sem())

    @property
    def batch(self) -> int:
        return self.problem.experiment.in_time.examples_per_step

    @property
    def point(self) -> Point:
        return Point(int(self.end["P"]), float(self.end["T"]))

    @property
    def is_fresh(self) -> bool:
        return not ENSEMBLES[self.end["ensemble"]].draws_sets


@one_blas_thread()
def sgd_verdict(results: Results) -> list[Finding]:
    """Nothing, unless the run has paths of SGD."""
    paths = list(_paths(results))
    fresh = [path for path in paths if path.is_fresh]
    findings = []
    if fresh:
        best = min(fresh, key=lambda path: (path.end["status"] != "ok", path.end["eps_g"]))
        findings += paragraph([*_on_line(best), *_agreement(fresh), *_seen_once(best, results)])
    if len(fresh) > 1:
        text = "SGD on fresh examples, at the last time with an error bar, if any has one:"
        findings.append(Finding(text, _table(fresh, [*map(_on_line_cells, fresh)])))

    trusted = [path for path in paths if path.end["status"] == "ok" and path.end["steps"] > 0]
    trusted = sorted(trusted, key=lambda path: path.is_fresh)[:_MOST_LINES]
    matches = [matching_temperature(path.problem, path.by_set) for path in trusted]
    if trusted:
        draws = ["That is for the first draw."] if results.study.draws > 1 else []
        findings += paragraph([*_temperature(trusted[0], matches[0]), *draws])
    if len(trusted) > 1:
        text = "The T at which Gibbs training has SGD's error, and how far SGD's ε_t then is above:"
        cells = [_temperature_cells(*pair) for pair in zip(trusted, matches, strict=True)]
        findings.append(Finding(text, _table(trusted, cells)))
    return findings


def _paths(results: Results) -> Iterator[_Path]:
    assert results.dynamics is not None and results.paths is not None
    rows = results.dynamics[results.dynamics["method"] == SGD.name].sort_values("time")
    paths = results.paths[results.paths["method"] == SGD.name]
    for member in (each for each in results.study.experiments if not each.draw):
        own = matching(rows, member.setting)
        by_set = matching(paths, member.labels)
        for _, of_point in own.groupby(["ensemble", "P", "T"]):
            path = _Path(of_point, problem_for(member), by_set)
            if len(at_end := matching(by_set, path.end[["ensemble", "P", "T", "time"]])):
                yield path._replace(by_set=at_end)


def _on_line(path: _Path) -> Iterator[str]:
    end, schedule = path.end, path.problem.experiment.in_time.schedule
    others = end.drop(["dynamics.rate", "dynamics.batch"], errors="ignore")
    where = place(others, with_point=end["T"] > 0)
    rate = f"{'a last' if schedule and schedule.rate else 'a'} rate of {end['rate']:.3g}"
    how = f"SGD on fresh examples, with {rate} and a batch of {path.batch:,}"
    opening = f"At {where}, {how}" if where else how
    if end["status"] != "ok":
        yield f"{opening}, has no error bar at any time."
    else:
        seen = about(end["steps"] * path.batch)
        yield (
            f"{opening}, has the error {estimate(end, 'eps_g')} "
            f"at t = {time_in_words(end['time'])}, after {seen} examples."
        )
    if math.isfinite(end["gradient_flow"]):
        yield f"Gradient flow, its limit at a small rate, has {end['gradient_flow']:.3g} there."
    if not math.isfinite(end["largest_rate"]):
        return
    yield f"The mean error diverges from a rate of {end['largest_rate']:.3g}."
    if end["draws"] > 1:
        yield "These numbers are means over the draws."
    elif not schedule and (basis := path.problem.model.basis):
        learning = on_line_learning(path.problem, path.point)
        if math.isfinite(level := learning.settled(end["rate"]).eps_g):
            verb = "would in the end settle" if end["on_line"] > 2 * level else "settles"
            yield f"At this rate it {verb} at {level:.3g}, against ε₀ = {basis.floor:.3g}."
        if end["steps"] > 0 and basis.units <= _MOST_UNITS:
            best, eps_g = learning.best_rate(int(end["steps"]))
            yield f"For so many examples the best constant rate is {best:.2g}, giving {eps_g:.3g}."


def _agreement(paths: list[_Path]) -> Iterator[str]:
    if len(z := pd.concat([path.rows["z_exact"] for path in paths]).dropna().abs()):
        relation = "agrees with" if z.max() < AGREES else "departs from"
        points = counted(len(z), "point")
        yield f"It {relation} the exact mean, on_line (largest |z| {z.max():.1f}), at {points}."


def _seen_once(path: _Path, results: Results) -> Iterator[str]:
    """Beside training to equilibrium on as many examples: as measured, or else by theory."""
    experiment, model = path.problem
    rows, end = path.rows, path.end
    examples = end["steps"] * path.batch if experiment.is_on_line else end["P"]
    if not (steps := examples // path.batch) > 0:
        return
    once = math.nan
    if model.basis and not experiment.in_time.schedule and end["draws"] == 1:
        rate = end["rate"]
        once = on_line_learning(path.problem, path.point).error(rate, steps * rate).eps_g
    elif len(rows := rows[rows["status"] == "ok"].drop_duplicates("steps")):
        counts, errors = np.log1p(rows["steps"]), np.log(rows["eps_g"])
        once = math.exp(np.interp(math.log1p(steps), counts, errors, math.nan, math.nan))

    point = end[[*label_columns(rows), "P", "T"]]
    measured = matching(results.summary, point).query("ensemble == 'quenched' and status == 'ok'")
    settled = estimate(measured.iloc[0], "eps_g") if len(measured) else ""
    if not settled and end["draws"] == 1 and (linear := model.linear):
        name = working_theory(linear)
        eps_g = CURVES[name](linear, examples, end["T"]).eps_g
        settled = f"{eps_g:.3g} by the {name} theory" if math.isfinite(eps_g) else ""
    if settled and math.isfinite(once):
        yield (
            f"Seeing {about(examples)} examples once each leaves the error {once:.3g}, where "
            f"training to equilibrium on as many leaves {settled}."
        )


def _temperature(path: _Path, match: Match) -> Iterator[str]:
    end = path.end
    where = place(end, with_point=not path.problem.experiment.is_on_line)
    where = ", ".join(filter(None, [where, f"t = {time_in_words(end['time'])}"]))
    if end["ensemble"] != "quenched":
        where += f", in the {ENSEMBLES[end['ensemble']].label} ensemble"
    opening = f"Is SGD a temperature? At {where}, its error of {path.own_error}"
    by = _BY.get(match.by, f"by the {match.by} theory")
    if math.isnan(match.temperature):
        yield f"{opening} has no Gibbs training to be compared with."
    elif match.temperature in (0, math.inf):
        side = "over" if match.temperature else "under"
        yield f"{opening} is {side} that of Gibbs training at every T, {by}."
    else:
        yield f"{opening} is that of Gibbs training at {_heat(path, match)}, {by}."
    if math.isfinite(match.eps_t_above_se):
        verdict = "So it agrees in that too" if match.agrees else "So no one T describes it"
        yield (
            f"There its training error is {match.eps_t:.3g}, and SGD's differs from that "
            f"by {with_error(match.eps_t_above, match.eps_t_above_se)}. {verdict}."
        )


def _heat(path: _Path, match: Match) -> str:
    """On fresh examples only T/P has a meaning."""
    if match.temperature in (0, math.inf) or math.isnan(match.temperature):
        return "none"
    name, unit = ("T/P", path.end["P"]) if path.is_fresh else ("T", 1)
    return f"{name} = {with_error(match.temperature / unit, match.temperature_se / unit)}"


def _on_line_cells(path: _Path) -> dict[str, str]:
    end = path.end
    cells = {"rate": f"{end['rate']:.3g}", "time": time_in_words(end["time"])}
    cells["eps_g"] = estimate(end, "eps_g")
    theories = end[["on_line", "gradient_flow", "largest_rate"]].dropna()
    return cells | {str(name): f"{value:.3g}" for name, value in theories.items()}


def _temperature_cells(path: _Path, match: Match) -> dict[str, str]:
    cells = {"eps_g": path.own_error, "Gibbs training has it at": _heat(path, match)}
    if math.isfinite(match.eps_t_above_se):
        cells["eps_t above by"] = with_error(match.eps_t_above, match.eps_t_above_se)
        cells["agrees"] = "yes" if match.agrees else "no"
    return cells


def _table(paths: list[_Path], cells: list[dict[str, str]]) -> pd.DataFrame:
    """After the columns that tell the paths apart."""
    ends = pd.DataFrame([path.end for path in paths]).reset_index(drop=True)
    names = [
        name for name in (*label_columns(ends), "ensemble", "P", "T") if ends[name].nunique() > 1
    ]
    table = ends[names].map(as_written).join(pd.DataFrame(cells).fillna(""))
    return table.drop(columns=["rate"] if "dynamics.rate" in names and "rate" in table else [])
