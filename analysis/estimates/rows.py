"""Choosing among the rows of a summary."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from simulate.methods.dynamics import SGD
from simulate.observables import Observable, observables_of
from simulate.spec.study import is_label
from simulate.store.tables import layout_of
from simulate.tasks.ensembles import ENSEMBLES

KEYS = ["ensemble", "method", "P", "T"]
_DERIVED_FROM = {"ratio": "excess", "rmse": "eps_bayes"}


def matching(table: pd.DataFrame, labels: pd.Series | Mapping[str, Any]) -> pd.DataFrame:
    """The rows that have these values in the columns that `labels` names."""
    values = pd.Series(labels, dtype=object)
    return table[(table[values.index] == values).all(axis=1)]


def on_the_population(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows whose errors are over the whole population. Held-out ones have no ε₀."""
    held_out = [name for name, ensemble in ENSEMBLES.items() if ensemble.holds_out]
    return summary[~summary["ensemble"].isin(held_out)]


def is_frozen_limit(rows: Any) -> Any:
    """Whether training is on ε itself at T = 0, where P changes nothing: for rows, or for one."""
    return (rows.get("ensemble") == "high_t") & (rows["T"] == 0)


def is_on_line(rows: pd.DataFrame) -> pd.Series:
    """Whether each is of SGD on fresh examples."""
    return (rows["ensemble"] == "high_t") & (rows["method"] == SGD.name)


def error_of_the_sets(error: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """An error bar less the draws' share, which a theory that is averaged over them has too."""
    return error * np.sqrt(1 - rows["draw_share"].fillna(0).clip(upper=1))


def freshest(ensembles: Iterable[str]) -> str | None:
    """Of these, the one whose errors are most like those on new data, if any holds rows out."""
    held_out = (name for name in ensembles if ENSEMBLES[name].holds_out)
    return max(held_out, key=list(ENSEMBLES).index, default=None)


def is_of_a_table(rows: pd.DataFrame) -> bool:
    """Whether they have an ensemble or a theory that only [data] has."""
    has_theory = rows.filter(["held_out", "linear_rmse"]).notna().any(axis=None)
    return bool(has_theory or freshest(rows["ensemble"].unique()))


def label_columns(table: pd.DataFrame) -> list[str]:
    """Those that say which experiment a row is of: varied keys, `case`, `draw` and `run`."""
    return [name for name in table.columns if is_label(name)]


def point_columns(rows: pd.DataFrame) -> list[str]:
    """Those that tell one method's rows apart."""
    return [*label_columns(rows), "ensemble", "P", "T", *rows.columns.intersection(["time"])]


def ranks(rows: pd.DataFrame) -> pd.Series:
    """Each row's `Method.rank`."""
    return rows["method"].map({name: each.rank for name, each in layout_of(rows).methods.items()})


def leading(summary: pd.DataFrame, ensemble: str | None = None) -> pd.DataFrame:
    """The rows of each experiment's best method, in `ensemble` or else in the first one run."""
    ensemble = ensemble or min(summary["ensemble"], key=list(ENSEMBLES).index)
    rows = summary[summary["ensemble"] == ensemble]
    rank = ranks(rows)
    experiments = [rows[name] for name in ("ensemble", *label_columns(rows))]
    return rows[rank == rank.groupby(experiments, dropna=False, sort=False).transform("min")]


def comparable(summary: pd.DataFrame) -> pd.DataFrame:
    """The `leading` rows among the ensembles and methods with a ratio to eq. 18, if any has."""
    has_ratio = summary["ratio"].notna().groupby([summary["ensemble"], summary["method"]])
    candidates = summary[has_ratio.transform("any")]
    return leading(candidates if len(candidates) else summary)


def has_heavy_tail(rows: Any, name: str) -> Any:
    """Whether rare sets dominate a column's mean: for a summary's rows, or for one of them."""
    wanted = _DERIVED_FROM.get(name, name)
    is_among = np.vectorize(lambda names: wanted in str(names).split(", "), otypes=[bool])
    return is_among(rows["heavy_tails"])


def with_questions(summary: pd.DataFrame) -> list[Observable]:
    """The observables that ask for a place in the report, and have an error bar in these rows."""
    asking = (each for each in observables_of(in_time="time" in summary) if each.question)
    return [each for each in asking if summary[f"{each.name}_se"].notna().any()]
