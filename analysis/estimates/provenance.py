"""Whose rows a table holds, and whether they can be summarised under that experiment."""

import numpy as np
import pandas as pd

from simulate.models.problem import Problem
from simulate.spec.study import Study, in_words
from simulate.store.migration import are_earlier_rows_of
from simulate.store.tables import layout_of
from theory.arrays import Array


def split_rows(study: Study, table: pd.DataFrame) -> dict[int, Array]:
    """By its place in the study, the positions of each experiment's rows, if it has any.

    Raises:
        ValueError: Some rows are nobody's, or are repeated.
    """
    labels = list(study.experiments[0].labels)
    if missing := [name for name in labels if name not in table]:
        raise ValueError(f"the samples have no column {missing[0]}, so they are not this study's")
    _require_distinct(table, labels)
    groups = table.groupby([np.zeros(len(table)), *labels], sort=False, dropna=False).indices
    groups = {key[1:] if labels else (): positions for key, positions in groups.items()}
    owners = {tuple(member.labels.values()): at for at, member in enumerate(study.experiments)}
    for values in groups.keys() - owners.keys():
        stranger = in_words(dict(zip(labels, values, strict=True)))
        raise ValueError(f"the samples have {stranger}, which the study does not")
    return {place: groups[values] for values, place in owners.items() if values in groups}


def require_own_rows(problem: Problem, rows: pd.DataFrame) -> None:
    """Raise ValueError if they were made for another scenario, grid or time."""
    experiment = problem.experiment
    points = set(zip(rows["P"].tolist(), rows["T"].tolist(), strict=True))
    if strangers := points - set(experiment.grid):
        raise ValueError(f"the samples have (P, T) = {min(strangers)}, which the spec does not")
    if times := set(rows.get("time", ())) - set(layout_of(rows).times(experiment)):
        raise ValueError(f"the paths have the time {min(times):g}, which the spec does not")
    if not _same_scenario(problem, rows):
        raise ValueError(
            "the samples were made with another student, target or prior than this spec's. "
            "`simulate.load_run` gives a folder's samples with their own spec"
        )


def _require_distinct(table: pd.DataFrame, labels: list[str]) -> None:
    repeated = table[table.duplicated([*labels, *layout_of(table).keys, "set"])]
    if len(repeated) and "draw" in table and not labels:
        raise ValueError("these are the samples of a study, and the spec is a single experiment")
    if len(repeated):
        first = repeated.iloc[0]
        raise ValueError(
            f"the samples hold set {first['set']} more than once at P = {first['P']}, "
            f"T = {first['T']:g}, which would shrink the error bars. "
            "To pool runs of different seeds, give their sets different numbers"
        )


def _same_scenario(problem: Problem, rows: pd.DataFrame) -> bool:
    others = rows
    if "scenario" in rows:
        names = rows["scenario"]
        others = rows[names.notna() & (names != problem.experiment.scenario.fingerprint)]
    return others.empty or are_earlier_rows_of(problem, others)
