"""The tables that are derived from a run folder's samples and paths."""

import contextlib
import dataclasses
import logging
import os
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from analysis.estimates.dynamics import summarise_paths
from analysis.estimates.estimator import Summary
from analysis.estimates.rows import matching
from analysis.estimates.summary import summarise_study
from analysis.questions.ranking import best_row
from analysis.report.tables import as_csv
from analysis.report.tuned import TunedResults
from simulate.common.errors import RunFolderError
from simulate.models.problem import Problem, problem_for
from simulate.spec.study import CASE, Member, Study
from simulate.store.folder import RunFolder
from simulate.store.tables import PATHS
from simulate.sweep.cluster import workers_of
from simulate.sweep.piloting import pilots_of
from simulate.sweep.workers import Map

_FEWEST_SHARED = 32  # experiments, which take about as long as a worker does to import the package

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    """All that a report is written from."""

    study: Study
    samples: pd.DataFrame
    estimates: Summary
    in_time: Summary | None = None
    paths: pd.DataFrame | None = None

    @property
    def dynamics(self) -> pd.DataFrame | None:
        return self.in_time.pooled if self.in_time else None

    @property
    def summary(self) -> pd.DataFrame:
        return self.estimates.pooled

    @property
    def is_single(self) -> bool:
        """Whether there is one experiment, so that all that is said of it is said of the run."""
        return len(self.study.experiments) == 1

    @cached_property
    def focus(self) -> Member:
        """The experiment that the report looks into: the first draw of the best setting."""
        if self.summary.empty:
            return self.study.experiments[0]
        setting = best_row(self.summary)[self.study.keys].to_dict()
        return next(member for member in self.study.experiments if member.setting == setting)

    @property
    def problem(self) -> Problem:
        """That of the `focus`."""
        return problem_for(self.focus)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The summary of the `focus` alone."""
        labels = self.focus.labels
        return matching(self.estimates.by_draw, labels).drop(columns=list(labels))

    @cached_property
    def in_equilibrium(self) -> "Results | None":
        """What there is to say of that, if anything: less the keys that change only the paths."""
        members = self.study.experiments
        if self.summary.empty or all(each.spec.is_on_line for each in members):
            return None
        idle = [key for key in self.study.keys if key.startswith("dynamics.")]
        settled = {dataclasses.replace(each.spec, dynamics=None) for each in members}
        if CASE in self.study.keys and len(settled) == self.study.draws:
            idle = self.study.keys
        if not idle:
            return self
        held = self.summary[idle].iloc[0]

        def kept(table: pd.DataFrame) -> pd.DataFrame:
            return matching(table, held).drop(columns=idle)

        members = tuple(
            replace(
                each, setting={key: each.setting[key] for key in each.setting if key not in idle}
            )
            for each in members
            if all(each.setting[key] == held[key] for key in idle)
        )
        estimates = self.estimates._replace(
            pooled=kept(self.summary), by_draw=kept(self.estimates.by_draw)
        )
        return Results(replace(self.study, experiments=members), kept(self.samples), estimates)

    def files(self) -> dict[str, bytes]:
        """The CSV files, by name."""
        tables = {"summary.csv": self.estimates.handed_over(self.summary)}
        if self.in_time:
            tables["dynamics.csv"] = self.in_time.handed_over(self.in_time.pooled)
        if self.study.draws > 1:
            tables["by_draw.csv"] = self.estimates.handed_over(self.estimates.by_draw)
        return {name: as_csv(table).encode() for name, table in tables.items()}


def results_of(run: RunFolder, executor: Executor | None = None) -> Results | TunedResults:
    """Summarise a folder that is open and locked. The executor shares a large study's settings."""
    samples = run.samples()
    paths = run.rows(PATHS)
    if samples.empty and paths.empty:
        raise RunFolderError(f"{run.path} has no samples yet: run the sweep first")
    if run.study.is_tuned:
        return TunedResults(run.study, samples)
    pilots = pilots_of(run.study, run)
    run.keep_findings()
    members = run.study.experiments
    # A table is slow to send, and threads already share the large products of its theory.
    is_large = len(members) >= _FEWEST_SHARED and not members[0].spec.data
    with contextlib.ExitStack() as stack:
        map_: Map = stack.enter_context(workers_of(executor)).map if executor and is_large else map
        estimates = summarise_study(run.study, samples, pilots, map_)
        in_time = None
        if len(paths):
            in_time = summarise_paths(run.study, paths, (samples, estimates.pooled), pilots, map_)
    return Results(run.study, samples, estimates, in_time, paths)


def write_tables(
    folder: str | os.PathLike[str], executor: Executor | None = None
) -> Results | TunedResults:
    """Write only the CSV files.

    A page and figures from before stay only if the tables that they show have not changed.
    """
    with RunFolder(folder).locked() as run:
        results = results_of(run, executor)
        files = results.files()
        paths = {run.path / name: content for name, content in files.items()}
        if not all(path.exists() and path.read_bytes() == new for path, new in paths.items()):
            if (run.path / "report.html").exists():
                log.warning("the report and its figures are removed, since they are out of date")
            run.publish(files)
    return results
