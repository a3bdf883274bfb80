"""The tables that are derived from a run folder's samples and paths."""

import os
from typing import NamedTuple

import pandas as pd

from analysis.estimates.dynamics import dynamics_table
from analysis.estimates.summary import StudySummary, summarise, summarise_study
from simulate.common.errors import RunFolderError
from simulate.models.problem import Problem
from simulate.store.folder import RunFolder
from simulate.store.tables import PATHS, SAMPLES
from simulate.study import Study


class Results(NamedTuple):
    """All that a report is written from."""

    spec: Problem | Study
    samples: pd.DataFrame
    summary: pd.DataFrame
    study: StudySummary | None
    dynamics: pd.DataFrame | None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By the names of their CSV files."""
        tables = {"summary.csv": self.summary, "dynamics.csv": self.dynamics}
        if self.study and isinstance(self.spec, Study) and self.spec.draws > 1:
            tables["by_draw.csv"] = self.study.by_draw
        return {name: table for name, table in tables.items() if table is not None}

    def files(self) -> dict[str, bytes]:
        """Those files' contents."""
        return {name: table.to_csv(index=False).encode() for name, table in self.tables.items()}


def results_of(run: RunFolder) -> Results:
    """Summarise a folder that is open and locked."""
    samples, paths = run.rows(SAMPLES), run.rows(PATHS)
    if samples.empty and paths.empty:
        raise RunFolderError(f"{run.path} has no samples yet: run the sweep first")
    spec = run.spec if isinstance(run.spec, Study) else run.problem()
    study = summarise_study(spec, samples) if isinstance(spec, Study) else None
    summary = study.pooled if study else summarise(spec, samples)
    dynamics = dynamics_table(spec, paths, (samples, summary)) if len(paths) else None
    return Results(spec, samples, summary, study, dynamics)


def write_tables(folder: str | os.PathLike[str]) -> Results:
    """Write only the CSV files.

    A page and figures from before stay only if the tables that they show have not changed.
    """
    with RunFolder(folder).locked() as run:
        results = results_of(run.open())
        files = results.files()
        paths = {run.path / name: content for name, content in files.items()}
        if not all(path.exists() and path.read_bytes() == new for path, new in paths.items()):
            run.publish(files)
    return results
