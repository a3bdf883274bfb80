"""The files derived from a run's samples: summary.csv, figures/ and report.html."""

import base64
import os
from typing import NamedTuple

import jinja2
import pandas as pd

from analysis.estimates.closeness import TOLERANCE
from analysis.estimates.summary import summarise
from analysis.figures.style import new_axes, render, styled
from analysis.report.catalogue import catalogue
from analysis.report.tables import full_table, theory_notes
from analysis.report.verdict import Finding, as_paragraphs, describe, verdict
from simulate.errors import RunFolderError
from simulate.models.problem import Problem
from simulate.store.files import as_text
from simulate.store.folder import RunFolder
from simulate.sweep.trajectory import retrain_networks


class Report(NamedTuple):
    """What `write_report` returns: the table of summary.csv, and the verdict's paragraphs."""

    summary: pd.DataFrame
    verdict: list[str]


def write_report(folder: str | os.PathLike[str], tolerance: float = TOLERANCE) -> Report:
    """Write summary.csv, figures/ and report.html from the samples in a run folder.

    Args:
        folder: A run folder of any release so far, finished or not.
        tolerance: How near eq. 18 counts as close, as a share of its excess error.

    Returns:
        (summary, verdict): the table that `summarise` gives, and a list of paragraphs. Those of
        several lines are small tables.

    Raises:
        RunFolderError: It is not a run folder, has no samples yet, or is in use.
    """
    with RunFolder(folder).locked() as run:
        samples = run.open().samples()
        if samples.empty:
            raise RunFolderError(f"{run.path} has no samples yet: run the sweep first")
        problem = run.problem()
        summary = summarise(problem, samples)
        findings = verdict(problem, samples, summary, tolerance)
        if run.record.kept:
            count = run.record.kept[-1].sets
            kept = f"Other code made {count:,} of these sets, which --keep-samples kept."
            findings.append(Finding(kept))

        files, figures = {"summary.csv": summary.to_csv(index=False).encode()}, []
        for entry in catalogue(problem, summary, _networks(run, problem), tolerance):
            with styled():
                files |= render(f"figures/{entry.name}", entry.draw(ax=new_axes()).figure)
            figures.append((entry, base64.b64encode(files[f"figures/{entry.name}.png"]).decode()))

        leading = 1 if problem.experiment.data else 0  # the held-out curve comes before all else
        pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
        page = pages.get_template("report.html.jinja").render(
            name=as_text(run.path.resolve().name),
            experiment=describe(problem),
            findings=findings,
            leading_figures=figures[:leading],
            figures=figures[leading:],
            table=full_table(summary),
            notes=theory_notes(summary),
            spec=run.record.spec,
        )
        run.publish(files | {"report.html": page.encode()})
    return Report(summary, as_paragraphs(findings))


def _networks(run: RunFolder, problem: Problem) -> pd.DataFrame | None:
    """The stored networks, if they can be drawn. A run of format 1 gains them here, once."""
    student = problem.experiment.student
    if not student.adaptive or student.inputs > 2:
        return None
    (stored,) = run.stored
    if stored.table("networks") is None:
        stored.store({"networks": retrain_networks(problem)})
    return stored.table("networks")
