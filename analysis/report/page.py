"""The files derived from a run's samples: summary.csv, figures/ and report.html."""

import base64
import os
from typing import NamedTuple

import jinja2
import pandas as pd

from analysis.estimates.closeness import TOLERANCE
from analysis.estimates.dynamics import dynamics_table
from analysis.estimates.summary import summarise, summarise_study
from analysis.figures.style import default_settings, new_axes, render
from analysis.report.catalogue import Entry, catalogue
from analysis.report.dynamics import dynamics_figures, dynamics_verdict
from analysis.report.findings import Finding, as_paragraphs
from analysis.report.study import describe_study, problem_for, study_verdict
from analysis.report.study_catalogue import study_catalogue
from analysis.report.tables import full_table, theory_notes
from analysis.report.verdict import describe, verdict
from simulate.errors import RunFolderError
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
    tables: dict[str, pd.DataFrame]  # by the names of their files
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
    with RunFolder(folder).locked() as run:
        samples, paths = run.open().rows("samples"), run.rows("dynamics")
        if samples.empty and paths.empty:
            raise RunFolderError(f"{run.path} has no samples yet: run the sweep first")
        spec = run.spec if isinstance(run.spec, Study) else run.problem()
        if samples.empty:  # as for an adaptive network at T = 0
            first = spec if isinstance(spec, Problem) else problem_for(spec.experiments[0])
            contents = _Contents({"summary.csv": summarise(spec, samples)}, describe(first), [], [])
        elif isinstance(spec, Study):
            contents = _of_study(spec, samples, tolerance)
        else:
            contents = _of_experiment(run, samples, tolerance)
        if len(paths):
            dynamics = dynamics_table(spec, paths, (samples, contents.tables["summary.csv"]))
            contents.tables["dynamics.csv"] = dynamics
            contents.findings[:0] = dynamics_verdict(dynamics, tolerance)
            contents.figures[:0] = dynamics_figures(dynamics)
        if run.record.kept:
            count = run.record.kept[-1].sets
            kept = f"Other code made {count:,} of these sets, which --keep-samples kept."
            contents.findings.append(Finding(kept))

        files = {
            name: table.to_csv(index=False).encode() for name, table in contents.tables.items()
        }
        for entry in contents.figures:
            # A figure that the folder has already is kept up to date, since a paper may use it.
            if entry.telling or f"figures/{entry.name}.pdf" in run.record.files:
                with default_settings():
                    files |= render(f"figures/{entry.name}", entry.draw(ax=new_axes()).figure)
        run.publish(files | {"report.html": _page(run, contents, files).encode()})
    return Report(contents.tables["summary.csv"], as_paragraphs(contents.findings))


def _of_experiment(run: RunFolder, samples: pd.DataFrame, tolerance: float) -> _Contents:
    problem = run.problem()
    summary = summarise(problem, samples)
    return _Contents(
        {"summary.csv": summary},
        describe(problem),
        verdict(problem, samples, summary, tolerance),
        list(catalogue(problem, summary, _networks(run, problem), tolerance)),
    )


def _of_study(study: Study, samples: pd.DataFrame, tolerance: float) -> _Contents:
    tables = summarise_study(study, samples)
    return _Contents(
        {"summary.csv": tables.pooled}
        | ({"by_draw.csv": tables.by_draw} if study.draws > 1 else {}),
        describe_study(study, tables.pooled),
        study_verdict(study, samples, tables, tolerance),
        list(study_catalogue(study, tables, tolerance)),
    )


def _page(run: RunFolder, contents: _Contents, files: dict[str, bytes]) -> str:
    summary = contents.tables["summary.csv"]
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
        has_dynamics="dynamics.csv" in contents.tables,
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
