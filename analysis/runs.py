"""Several run folders as one table."""

import os
from pathlib import Path

import pandas as pd

from analysis.summary import summarise
from simulate.folder import load_run


def load_runs(*folders: str | os.PathLike[str]) -> pd.DataFrame:
    """The summaries of these runs, with a column `run` and one for each spec key that differs.

    A key's column has its dotted name, such as "student.widths". Widths that are the same for
    all units become one number, and other lists become tuples, so that `groupby` takes them.
    """
    if not folders:
        raise ValueError("load_runs needs at least one run folder")
    runs = [load_run(folder) for folder in folders]
    settings = [spec.by_key() for spec, _ in runs]
    for values in settings:
        for key in values.keys() & {"student.widths", "target.widths"}:
            if len(set(values[key])) == 1:
                values[key] = values[key][0]
    keys = dict.fromkeys(key for values in settings for key in values)
    differing = [key for key in keys if len({values.get(key) for values in settings}) > 1]

    tables = []
    for folder, (spec, samples), values in zip(folders, runs, settings, strict=True):
        summary = summarise(spec, samples)
        labels = {"run": str(Path(folder))} | {key: values.get(key) for key in differing}
        tables.append(pd.concat([pd.DataFrame([labels] * len(summary)), summary], axis=1))
    return pd.concat(tables, ignore_index=True)
