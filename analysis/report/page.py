"""The report of a run: its tables, figures/ and report.html."""

import base64
import contextlib
import logging
import os
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Any, NamedTuple

import jinja2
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
from analysis.report.results import Results, results_of
from analysis.report.tables import full_table, theory_notes
from analysis.report.tuned import TunedResults, in_brief
from analysis.report.verdict import describe, verdict
from simulate.common.progress import if_slow, said_if_slow
from simulate.store.files import as_text
from simulate.store.folder import RunFolder
from simulate.store.tables import SAMPLES
from simulate.sweep.trajectory import retrain_networks

_MOST_ROWS = 500  # of the summary, to show on the page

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
    results, findings = publish_report(folder, tolerance)
    summary = results.summary
    if isinstance(results, Results):
        summary = results.estimates.handed_over(summary)
    return Report(summary, as_paragraphs(findings))


def publish_report(
    folder: str | os.PathLike[str], tolerance: float, executor: Executor | None = None
) -> tuple[Results | TunedResults, list[Finding]]:
    """`write_report`, with the verdict as findings."""
    require_tolerance(tolerance)
    with RunFolder(folder).locked() as run:
        results = results_of(run, executor)
        files = results.files()
        run.add(files)
        with said_if_slow("weighing the results"):
            findings = _findings(run, results, tolerance)
            entries = list(_figures(run, results, tolerance))
        # A figure that the folder has already is kept up to date, since a paper may use it.
        wanted = [e for e in entries if e.telling or f"figures/{e.name}.pdf" in run.record.files]
        files |= _drawn(wanted)
        run.publish(files | {"report.html": _page(run, results, findings, entries, files).encode()})
    return results, findings


def _findings(run: RunFolder, results: Results | TunedResults, tolerance: float) -> list[Finding]:
    if isinstance(results, TunedResults):
        findings = results.findings()
    else:
        findings = [] if results.dynamics is None else dynamics_verdict(results, tolerance)
        if results.in_equilibrium:
            findings += verdict(results.in_equilibrium, tolerance)
    if run.record.kept:
        count = run.record.kept[-1].sets
        findings.append(
            Finding(
                f"Other code made {count:,} of these sets, which --keep-samples kept.", warns=True
            )
        )
    return findings


def _figures(run: RunFolder, results: Results | TunedResults, tolerance: float) -> Iterator[Entry]:
    if isinstance(results, TunedResults):
        yield from results.figures()
        return
    if results.dynamics is not None:
        yield from dynamics_figures(results.dynamics, tolerance)
    if settled := results.in_equilibrium:
        yield from catalogue(settled, _networks(run, settled), tolerance)
        yield from criteria_figure(settled)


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


def _page(
    run: RunFolder,
    results: Results | TunedResults,
    findings: list[Finding],
    entries: list[Entry],
    files: dict[str, bytes],
) -> str:
    images = {entry: files.get(f"figures/{entry.name}.png") for entry in entries if entry.telling}
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("report.html.jinja").render(
        name=as_text(run.path.resolve().name),
        findings=findings,
        figures=[(entry, base64.b64encode(png).decode()) for entry, png in images.items() if png],
        rows=len(results.summary),
        spec=run.record.spec,
        **_numbers(results),
    )


def _numbers(results: Results | TunedResults) -> dict[str, Any]:
    """What the page ends with."""
    summary = results.summary
    if isinstance(results, TunedResults):
        return {"choices": results.choices(), "table": in_brief(summary.head(_MOST_ROWS))}
    return {
        "description": describe(results),
        "table": full_table(summary.head(_MOST_ROWS)) if len(summary) else None,
        "has_data": results.focus.spec.data is not None,
        "has_dynamics": results.dynamics is not None,
        "notes": theory_notes(summary),
    }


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
