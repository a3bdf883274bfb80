"""Several run folders as one table."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from analysis.estimates.summary import summarise
from simulate.store.files import as_text
from simulate.store.folder import RunFolder

Folder = str | os.PathLike[str]


def load_runs(*folders: Folder | Iterable[Folder]) -> pd.DataFrame:
    """The summaries of several runs, in one table.

    Args:
        folders: Run folders of any release so far, finished or not, or lists of them.

    Returns:
        The rows that `summarise` gives, after a column `run` with the folder's path, and one for
        each spec key that differs between the runs, such as "student.widths". Widths that are the
        same for all units become one number, and other lists become tuples, for `groupby`.
    """
    groups = ([each] if isinstance(each, str | os.PathLike) else each for each in folders)
    paths = [path for group in groups for path in group]
    if not paths:
        raise ValueError("load_runs needs at least one run folder")
    runs = [RunFolder(path).open() for path in paths]
    settings = [run.experiment.by_key() for run in runs]
    for values in settings:
        if "data.table" in values:
            values["data.table"] = repr(values["data.table"])
        for key in values.keys() & {"student.widths", "target.widths"}:
            if len(set(values[key])) == 1:
                values[key] = values[key][0]
    keys = dict.fromkeys(key for values in settings for key in values)
    differing = [key for key in keys if len({values.get(key) for values in settings}) > 1]

    tables = []
    for folder, run, values in zip(paths, runs, settings, strict=True):
        summary = summarise(run.problem(), run.samples())
        labels = {"run": as_text(Path(folder))} | {key: values.get(key) for key in differing}
        tables.append(pd.concat([pd.DataFrame([labels] * len(summary)), summary], axis=1))
    return pd.concat(tables, ignore_index=True)
