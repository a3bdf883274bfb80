"""Several run folders as one table."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.estimates.columns import every_column
from analysis.estimates.summary import summarise_study
from analysis.predictions.theory import labelled
from analysis.predictions.tuned import summarise_tuned
from simulate.spec.study import Study
from simulate.store.files import as_text
from simulate.store.folder import RunFolder
from simulate.store.tables import SAMPLES
from simulate.sweep.piloting import pilots_of

Folder = str | os.PathLike[str]


def load_runs(*folders: Folder | Iterable[Folder]) -> pd.DataFrame:
    """The summaries of several runs, in one table.

    Args:
        folders: Run folders of any release so far, finished or not, or lists of them.

    Returns:
        The rows that `summarise` gives, after a column `run` with the folder's path, and one for
        each spec key that differs between the runs, such as "student.widths". Widths that are the
        same for all units become one number, and other lists become tuples, for `groupby`.
        A study keeps the columns of its own varied keys.
    """
    groups = ([each] if isinstance(each, str | os.PathLike) else each for each in folders)
    paths = [path for group in groups for path in group]
    if not paths:
        raise ValueError("load_runs needs at least one run folder")
    runs = [RunFolder(path).open() for path in paths]
    shared = [_shared_values(run.study) for run in runs]
    keys = dict.fromkeys(key for values in shared for key in values)
    varied = [key for run in runs for key in run.study.keys]
    differing = [key for key in keys if len({values.get(key) for values in shared}) > 1]
    columns = list(dict.fromkeys([*varied, *differing]))

    tables = []
    for folder, run, values in zip(paths, runs, shared, strict=True):
        summary = _summary_of(run)
        labels = {key: values.get(key) for key in columns if key not in summary}
        table = labelled(summary.assign(member=0), [{"run": as_text(Path(folder))} | labels])
        tables.append(table)
    joined = pd.concat(tables, ignore_index=True)
    order = dict.fromkeys(["run", *columns, *every_column(SAMPLES), *joined])
    return joined[[name for name in order if name in joined]]


def _summary_of(run: RunFolder) -> pd.DataFrame:
    if run.study.is_tuned:
        return summarise_tuned(run.study, run.samples())
    estimates = summarise_study(run.study, run.samples(), pilots_of(run.study, run))
    return estimates.handed_over(estimates.pooled)


def _shared_values(study: Study) -> dict[str, Any]:
    """The keys that are the same in all of a run's experiments."""
    first, *others = (member.spec.in_columns() for member in study.experiments)
    return {
        key: value for key, value in first.items() if all(each.get(key) == value for each in others)
    }
