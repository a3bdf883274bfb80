"""Which setting is best at each P, and whether the others can be told from it."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from analysis.estimates.point import log_evidence
from analysis.estimates.provenance import KEYS
from analysis.estimates.statistics import crossed_error
from analysis.estimates.summary import label_columns, leading

CRITERIA = ("eps_bayes", "eps_g", "log_evidence")
AXES = ("sweep.examples", "sweep.alpha", "sweep.temperature", "sweep.alpha_beta")
_FEATURES = ("data.inputs", "data.ignore", "data.lags")
_NOT_JUDGED = {"behind": math.nan, "behind_se": math.nan, "tied": False}

_Values = Callable[[pd.Series], pd.DataFrame]  # of a summary's row, by draw and set


def choices(keys: Iterable[str]) -> list[str]:
    """The varied keys that a modeller may choose: the student's, the prior's, and its features."""
    return [
        key
        for key in keys
        if key.startswith(("student.", "prior.", *_FEATURES)) and key != "student.inputs"
    ]


def conditions(keys: Iterable[str]) -> list[str]:
    """Those that change the task or its measurement, so that settings compete only within one."""
    return [key for key in keys if not choices([key]) and key not in AXES]


def contenders(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows by which settings are judged: on fresh examples, by each setting's best method."""
    return leading(summary, "held_out" if (summary["ensemble"] == "held_out").any() else None)


def main_error(summary: pd.DataFrame) -> str:
    """The mean predictor's error if every setting has it, and otherwise ε_g."""
    rows = contenders(summary).query("status == 'ok'")
    return "eps_bayes" if len(rows) and rows["eps_bayes"].notna().all() else "eps_g"


def rank_settings(
    samples: pd.DataFrame, summary: pd.DataFrame, by: str | None = None
) -> pd.DataFrame:
    """Order the settings at each P, with each one's distance from the best and its paired error.

    A setting is a T, with a value of each varied key of the student, the prior or the features.
    Any other varied key, such as "target.noise", gets an order for each of its values. With data,
    the held-out rows are used.

    Args:
        samples: Of a study, or of a single run with several T.
        summary: From `summarise` of those samples.
        by: "eps_bayes" or "eps_g", of which the least is best, or "log_evidence", of which the
            greatest is. The default is "eps_bayes" where every setting has it, and else "eps_g".

    Returns:
        A row per `P` and setting, the best first, with the column `by` and its `_se`. `behind` is
        its distance from the best, and `behind_se` is the error of that, which is usually far less
        than either's own since they share their sets and draws. `tied` says that zero is within
        the 95% interval of `behind`. Settings with no error bar come last, with no `behind`.

    Example:
        >>> import analysis, simulate
        >>> sweep = {"examples": 256, "temperature": 0.1, "methods": "exact"}
        >>> study = simulate.load_spec("linear", {"sweep": sweep, "vary.student.widths": [1, 4]})
        >>> samples = simulate.run(study, progress=False)
        >>> rank_settings(samples, analysis.summarise(study, samples))["student.widths"].tolist()
        [4.0, 1.0]
    """
    by = by or main_error(summary)
    if by not in CRITERIA:
        raise ValueError(f"by must be one of {', '.join(CRITERIA)}, not {by!r}")
    keys, rows = label_columns(summary), contenders(summary.reset_index(drop=True))
    if missing := set(keys) - set(samples.columns):
        raise ValueError(
            f"the samples have no column {min(missing)}, so they are not this summary's"
        )
    groups = rows.groupby([*conditions(keys), "P"])
    by_point = _by_point(samples, rows, by)
    ranked = [_compared(by_point, rivals, by) for _, rivals in groups]
    first = list(dict.fromkeys([*conditions(keys), "P", *keys, "T"]))
    rest = [by, f"{by}_se", "behind", "behind_se", "tied", "status", "ensemble", "method"]
    return pd.concat(ranked, ignore_index=True)[[*first, *rest]]


def compare(samples: pd.DataFrame, rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """Any rows of a summary, the best first, with the columns that `rank_settings` adds."""
    return _compared(_by_point(samples, rows, by), rows, by)


def _by_point(samples: pd.DataFrame, rows: pd.DataFrame, by: str) -> _Values:
    samples = samples.assign(log_evidence=log_evidence(samples), draw=samples.get("draw", 0))
    point = [*label_columns(rows), *KEYS]
    groups = samples[list(dict.fromkeys([*point, "draw", "set", by]))].groupby(point)

    def values(row: pd.Series) -> pd.DataFrame:
        return groups.get_group(tuple(row[point])).pivot(index="draw", columns="set", values=by)

    return values


def _compared(values: _Values, rivals: pd.DataFrame, by: str) -> pd.DataFrame:
    judged = rivals[f"{by}_se"].notna()
    ordered = rivals[judged].sort_values(by, ascending=by != "log_evidence", kind="stable")
    best = values(ordered.iloc[0]) if len(ordered) else None
    gaps = [_behind(row, values(row) - best, by) for _, row in ordered.iterrows()]
    rows = pd.concat([ordered, rivals[~judged]])
    return rows.join(pd.DataFrame(gaps + [_NOT_JUDGED] * (len(rows) - len(gaps)), rows.index))


def _behind(row: pd.Series, differences: pd.DataFrame, by: str) -> dict[str, Any]:
    """From the differences on each (draw, set) that both settings have."""
    differences = differences.dropna(how="all").dropna(axis=1, how="all")
    if differences.empty:
        return _NOT_JUDGED
    behind = differences.mean(axis=1).mean() * (-1 if by == "log_evidence" else 1) + 0.0
    error = crossed_error(differences, drawn=row["ensemble"] != "high_t").total
    freedom = min((count - 1 for count in differences.shape if count > 1), default=1)
    return {
        "behind": behind,
        "behind_se": error,
        "tied": not behind > stdtrit(freedom, 0.975) * error,
    }
