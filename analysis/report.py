"""The files derived from a run's samples: summary.csv, figures/ and report.html."""

import base64
import os
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd

from analysis.closeness import TOLERANCE
from analysis.figures.catalogue import catalogue
from analysis.figures.style import new_axes, render, styled
from analysis.summary import summarise
from analysis.tables import full_table
from analysis.verdict import describe, verdict
from simulate.folder import RunFolder, RunFolderError, load_run


class Report(NamedTuple):
    summary: pd.DataFrame
    verdict: list[str]


def write_report(folder: str | os.PathLike[str], tolerance: float = TOLERANCE) -> Report:
    """Summarise the samples stored in a run folder, finished or not, and draw them."""
    with RunFolder(Path(folder)).locked() as run:
        spec, samples = load_run(folder)
        if samples.empty:
            raise RunFolderError(f"{folder} has no samples yet: run the sweep first")
        summary = summarise(spec, samples)
        paragraphs = verdict(spec, samples, summary, tolerance)
        files, figures = {"summary.csv": summary.to_csv(index=False).encode()}, []
        for entry in catalogue(spec, summary, tolerance):
            with styled():
                files |= render(f"figures/{entry.name}", entry.draw(ax=new_axes()).figure)
            figures.append((entry, base64.b64encode(files[f"figures/{entry.name}.png"]).decode()))

        pages = jinja2.Environment(loader=jinja2.PackageLoader("analysis", "."), autoescape=True)
        page = pages.get_template("report.html.jinja").render(
            name=run.path.resolve().name,
            experiment=describe(spec),
            verdict=paragraphs,
            figures=figures,
            table=full_table(summary),
            notes=[note for note in summary["theory_note"].unique() if note],
            spec=spec.to_toml(),
        )
        run.open()
        run.publish(files | {"report.html": page.encode()})
    return Report(summary, paragraphs)
