"""The report of a run: its tables, figures/ and report.html."""

import base64
import os
from concurrent.futures import Executor
from typing import NamedTuple

import jinja2
import pandas as pd

from analysis.estimates.closeness import TOLERANCE
from analysis.figures.printers import send
from analysis.figures.style import default_settings, new_axes
from analysis.report.catalogue import Entry, catalogue
from analysis.report.dynamics import dynamics_figures, dynamics_verdict
from analysis.report.findings import Finding, as_paragraphs
from analysis.report.results import Results, results_of
from analysis.report.study import describe_study, problem_for, study_verdict
from analysis.report.study_catalogue import study_catalogue
from analysis.report.tables import full_table, theory_notes
from analysis.report.verdict import describe, verdict
from simulate.common.progress import if_slow, said_if_slow
from simulate.models.problem import Problem
from simulate.store.files import as_text
from simulate.store.folder import RunFolder
from simulate.study import Study
from simulate.sweep.trajectory import retrain_networks

_MOST_ROWS = 500  # of the summary, to show on the page


class Report(NamedTuple):
    """What `write_report` returns: the table of summary.csv, and the verdict's paragraphs."""

    summary: pd.DataFrame
    verdict: list[str]

    def __repr__(self) -> str:
        return f"<Report of {len(self.summary):,} rows: {self.verdict[0]}>"


class _Contents(NamedTuple):
    description: str
    findings: list[Finding]
    figures: list[Entry]


def write_report(folder: str | os.PathLike[str], tolerance: float = TOLERANCE) -> Report:
    """Write summary.csv, figures/ and report.html from the samples in a run folder.

    A study with several draws also gets by_draw.csv, and a run with [dynamics] dynamics.csv.

    Args:
        folder: A run folder of any release so far, finished or not.
        tolerance: How near eq. 18 or equilibrium counts as close, as a share of its excess error.

    Returns:
        (summary, verdict): the table that `summarise` gives, and a list of paragraphs. Those of
        several lines are small tables.

    Raises:
        RunFolderError: It is not a run folder, has no samples yet, or is in use.
    """
    return publish_report(folder, tolerance, None)


def publish_report(
    folder: str | os.PathLike[str], tolerance: float, pool: Executor | None
) -> Report:
    """`write_report`, with printers that may have been started while the sweep ran."""
    with RunFolder(folder).locked() as run:
        results = results_of(run.open())
        with said_if_slow("weighing the results"):
            contents = _contents(run, results, tolerance)
        files = results.files()
        # A figure that the folder has already is kept up to date, since a paper may use it.
        drawn = [
            entry
            for entry in contents.figures
            if entry.telling or f"figures/{entry.name}.pdf" in run.record.files
        ]
        with default_settings():
            pending = [
                send(pool, f"figures/{entry.name}", entry.draw(ax=new_axes()).figure)
                for entry in if_slow(drawn, "drawing", "figure")
            ]
        for files_of_figure in if_slow(pending[::-1], "saving", "figure"):
            files |= files_of_figure()
        run.publish(files | {"report.html": _page(run, results, contents, files).encode()})
    return Report(results.summary, as_paragraphs(contents.findings))


def _contents(run: RunFolder, results: Results, tolerance: float) -> _Contents:
    spec, samples, summary = results.spec, results.samples, results.summary
    if samples.empty:  # as for an adaptive network at T = 0
        first = spec if isinstance(spec, Problem) else problem_for(spec.experiments[0])
        contents = _Contents(describe(first), [], [])
    elif isinstance(spec, Study):
        assert results.study
        contents = _Contents(
            describe_study(spec, summary),
            study_verdict(spec, samples, results.study, tolerance),
            list(study_catalogue(spec, results.study, tolerance)),
        )
    else:
        contents = _Contents(
            describe(spec),
            verdict(spec, samples, summary, tolerance),
            list(catalogue(spec, summary, _networks(run, spec), tolerance)),
        )
    if results.dynamics is not None:
        contents.findings[:0] = dynamics_verdict(results.dynamics, tolerance)
        contents.figures[:0] = dynamics_figures(results.dynamics)
    if run.record.kept:
        count = run.record.kept[-1].sets
        kept = f"Other code made {count:,} of these sets, which --keep-samples kept."
        contents.findings.append(Finding(kept))
    return contents


def _page(run: RunFolder, results: Results, contents: _Contents, files: dict[str, bytes]) -> str:
    summary = results.summary
    figures = [
        (entry, base64.b64encode(files[f"figures/{entry.name}.png"]).decode())
        for entry in contents.figures
        if entry.telling
    ]
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("report.html.jinja").render(
        name=as_text(run.path.resolve().name),
        description=contents.description,
        findings=contents.findings,
        figures=figures,
        table=full_table(summary.head(_MOST_ROWS)) if len(summary) else None,
        has_dynamics=results.dynamics is not None,
        rows=len(summary),
        notes=theory_notes(summary),
        spec=run.record.spec,
    )


def _networks(run: RunFolder, problem: Problem) -> pd.DataFrame | None:
    """The stored networks, if they can be drawn. A run of format 1 gains them here, once."""
    student = problem.experiment.student
    if not student.adaptive or student.inputs > 2:
        return None
    (stored,) = run.stored
    if stored.table("networks") is None:
        stored.store({"networks": retrain_networks(problem)})
    return stored.table("networks")
