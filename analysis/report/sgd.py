"""What a report says of SGD on fresh examples: its rate, and what those are worth."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.estimates.rows import is_on_line, label_columns, matching
from analysis.predictions.equilibrium import working_theory
from analysis.predictions.in_time import on_line_learning
from analysis.report.checks import agreement_with
from analysis.report.findings import Finding, paragraph
from analysis.report.results import Results
from analysis.report.wording import about, counted, estimate, place, time_in_words
from simulate.models.problem import Problem, problem_for
from simulate.numerics.blas import one_blas_thread
from simulate.spec.study import as_written
from simulate.spec.sweep import Point
from theory.curves import CURVES

_MOST_UNITS = 40  # for which the best rate is looked for


class _Path(NamedTuple):
    """The rows of on-line SGD at one point of one setting, in the order of time."""

    rows: pd.DataFrame
    problem: Problem  # of its first draw

    @property
    def end(self) -> pd.Series:
        """The last row with an error bar, or else the last."""
        trusted = self.rows[self.rows["status"] == "ok"]
        return (trusted if trusted["steps"].any() else self.rows).iloc[-1]

    @property
    def batch(self) -> int:
        return self.problem.experiment.in_time.examples_per_step

    @property
    def point(self) -> Point:
        return Point(int(self.end["P"]), float(self.end["T"]))


@one_blas_thread()
def sgd_verdict(results: Results) -> list[Finding]:
    """Nothing, unless the run has paths of SGD on fresh examples."""
    paths = list(_paths(results))
    if not paths:
        return []
    best = min(paths, key=lambda path: (path.end["status"] != "ok", path.end["eps_g"]))
    findings = paragraph([*_on_line(best), *_agreement(paths), *_seen_once(best, results)])
    if len(paths) > 1:
        text = "SGD on fresh examples, at the last time with an error bar, if any has one:"
        findings.append(Finding(text, _table(paths, [*map(_on_line_cells, paths)])))
    return findings


def _paths(results: Results) -> Iterator[_Path]:
    assert results.dynamics is not None
    rows = results.dynamics[is_on_line(results.dynamics)].sort_values("time")
    for member in (each for each in results.study.experiments if not each.draw):
        for _, of_point in matching(rows, member.setting).groupby(["P", "T"]):
            yield _Path(of_point, problem_for(member))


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
    if len(z := pd.concat([path.rows["z_exact"] for path in paths]).dropna()):
        yield f"It {agreement_with('the exact mean, on_line', z)}, at {counted(len(z), 'point')}."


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


def _on_line_cells(path: _Path) -> dict[str, str]:
    end = path.end
    cells = {"rate": f"{end['rate']:.3g}", "time": time_in_words(end["time"])}
    cells["eps_g"] = estimate(end, "eps_g")
    theories = end[["on_line", "gradient_flow", "largest_rate"]].dropna()
    return cells | {str(name): f"{value:.3g}" for name, value in theories.items()}


def _table(paths: list[_Path], cells: list[dict[str, str]]) -> pd.DataFrame:
    """After the columns that tell the paths apart."""
    ends = pd.DataFrame([path.end for path in paths]).reset_index(drop=True)
    names = [name for name in (*label_columns(ends), "P", "T") if ends[name].nunique() > 1]
    table = ends[names].map(as_written).join(pd.DataFrame(cells).fillna(""))
    return table.drop(columns=["rate"] if "dynamics.rate" in names and "rate" in table else [])
