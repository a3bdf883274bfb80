"""The report of a run: its tables, figures/ and report.html."""

import contextlib
import logging
import os
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import pandas as pd

from analysis.figures.style import (
    default_settings,
    missing_letters,
    new_axes,
    render,
    warn_of_missing,
)
from analysis.questions.closeness import TOLERANCE, require_tolerance
from analysis.report.catalogue import catalogue
from analysis.report.criteria import criteria_figure
from analysis.report.dynamics import dynamics_figures, dynamics_verdict
from analysis.report.entries import Entry
from analysis.report.findings import Finding, as_paragraphs
from analysis.report.layout import MOST_ROWS, Contents, page
from analysis.report.results import Results, results_of
from analysis.report.tables import full_table, theory_notes
from analysis.report.tuned import TunedResults
from analysis.report.verdict import describe, verdict
from simulate.common.progress import if_slow, said_if_slow
from simulate.store.files import as_text
from simulate.store.folder import RunFolder
from simulate.store.tables import SAMPLES
from simulate.sweep.trajectory import retrain_networks

log = logging.getLogger(__name__)


class Report(NamedTuple):
    """What `write_report` returns: the table of summary.csv, and the verdict's paragraphs."""

    summary: pd.DataFrame
    verdict: list[str]

    def __repr__(self) -> str:
        return f"<Report of {len(self.summary):,} rows: {self.verdict[0]}>"


def write_report(folder: str | os.PathLike[str], tolerance: float = TOLERANCE) -> Report:
    """Write summary.csv, figures/ and report.html from the samples in a run folder.

    A study with several draws also gets by_draw.csv, and a run with [dynamics] dynamics.csv. The
    tables are written first. A figure that cannot be drawn is named in a warning, and left out.

    Args:
        folder: A run folder of any release so far, finished or not.
        tolerance: How near eq. 18 or equilibrium counts as close, as a share of its excess error.

    Returns:
        (summary, verdict): the table that `summarise` gives, and a list of paragraphs. Those of
        several lines are small tables.

    Raises:
        RunFolderError: It is not a run folder, has no samples yet, or is in use.
    """
    summary, findings = publish_report(folder, tolerance)
    return Report(summary, as_paragraphs(findings))


def publish_report(
    folder: str | os.PathLike[str], tolerance: float, executor: Executor | None = None
) -> tuple[pd.DataFrame, list[Finding]]:
    """`write_report`, with the verdict as findings."""
    require_tolerance(tolerance)
    with RunFolder(folder).locked() as run:
        results = results_of(run, executor)
        files = results.files()
        run.add(files)
        with said_if_slow("weighing the results"):
            if isinstance(results, TunedResults):
                summary, contents = results.summary, results.contents()
            else:
                summary = results.estimates.handed_over(results.summary)
                contents = _contents(run, results, tolerance)
        if run.record.kept:
            kept = f"{run.record.kept[-1].sets:,} of these sets, which --keep-samples kept"
            contents.findings.append(Finding(f"Other code made {kept}.", warns=True))
        # A figure that the folder has already is kept up to date, since a paper may use it.
        held = run.record.files
        files |= _drawn(
            [e for e in contents.figures if e.telling or f"figures/{e.name}.pdf" in held]
        )
        name = as_text(run.path.resolve().name)
        text = page(name, contents, files, run.record.spec, len(summary))
        run.publish(files | {"report.html": text.encode()})
    return summary, contents.findings


def _contents(run: RunFolder, results: Results, tolerance: float) -> Contents:
    findings: list[Finding] = []
    figures: list[Entry] = []
    summary = results.summary
    if results.dynamics is not None:
        findings += dynamics_verdict(results, tolerance)
        figures += dynamics_figures(results.dynamics, tolerance)
    if settled := results.in_equilibrium:
        findings += verdict(settled, tolerance)
        figures += [
            *catalogue(settled, _networks(run, settled), tolerance),
            *criteria_figure(settled),
        ]
    numbers = full_table(summary.head(MOST_ROWS)) if len(summary) else summary
    return Contents(findings, figures, Finding(describe(results)), numbers, theory_notes(summary))


def _drawn(entries: list[Entry]) -> dict[str, bytes]:
    """The files of the figures."""
    files: dict[str, bytes] = {}
    missing: set[str] = set()
    for entry in if_slow(entries, "drawing", "figure"):
        with _left_out_if_it_fails(entry), default_settings():
            figure = entry.draw(ax=new_axes()).figure
            missing |= missing_letters(figure)
            files |= render(f"figures/{entry.name}", figure)
    warn_of_missing(missing)
    return files


@contextlib.contextmanager
def _left_out_if_it_fails(entry: Entry) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("the figure %s is left out, as it could not be drawn: %r", entry.name, error)


def _networks(run: RunFolder, results: Results) -> pd.DataFrame | None:
    """The stored networks, if they can be drawn. A folder that lacks them gains them, once."""
    experiment = results.problem.experiment
    if not experiment.student.adaptive or experiment.student.inputs > 2:
        return None
    stored = next(each for each in run.stored if each.member.spec == experiment)
    if not SAMPLES.row_keys(experiment):
        return None
    if stored.networks() is None:
        stored.store({"networks": retrain_networks(results.problem)})
    return stored.networks()
