"""Which setting is best at each P, and whether the others can be told from it."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from scipy.special import stdtr

from analysis.estimates.columns import completed
from analysis.estimates.rows import KEYS, freshest, label_columns, leading
from analysis.statistics import Mean, average, freedom_of, mean_of, widening
from simulate.observables import log_evidence
from simulate.spec.study import CASE
from simulate.tasks.ensembles import ENSEMBLES
from theory.arrays import Array

CRITERIA = ("eps_bayes", "eps_g", "log_evidence")
AXES = ("sweep.examples", "sweep.alpha", "sweep.temperature", "sweep.alpha_beta")
_FEATURES = ("data.inputs", "data.ignore", "data.lags")
_OF_THE_ROW = ("status", "ensemble", "method")
_CHANCE = 0.05  # that the setting which is truly the best is not among the tied

ByDrawAndSet = Callable[[pd.Series], Array]  # of a summary's row, by draw and set


def choices(keys: Iterable[str]) -> list[str]:
    """The varied keys that a modeller may choose: a case, the student, prior and features."""
    return [
        key
        for key in keys
        if key.startswith(("student.", "prior.", CASE, *_FEATURES)) and key != "student.inputs"
    ]


def conditions(keys: Iterable[str]) -> list[str]:
    """Those that change the task or its measurement, so that settings compete only within one."""
    return [key for key in keys if not choices([key]) and key not in AXES]


def contenders(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows by which settings are judged: on fresh examples, by each setting's best method."""
    return leading(summary, freshest(summary["ensemble"].unique()))


def main_error(summary: pd.DataFrame) -> str:
    """The mean predictor's error if every setting has it and some can be trusted, or else ε_g."""
    rows = contenders(summary).query("status == 'ok'")
    has_it = rows["eps_bayes"].notna().all() and rows["eps_bayes_se"].notna().any()
    return "eps_bayes" if has_it else "eps_g"


def best_row(summary: pd.DataFrame) -> pd.Series:
    """The row that the report's tables and figures pass through.

    It has the least error at the largest P that has an error bar, in the first of the conditions.
    """
    rows = contenders(summary)
    by = main_error(summary)
    if rows[f"{by}_se"].notna().any():
        rows = rows.dropna(subset=f"{by}_se")
    for key in conditions(label_columns(rows)):
        rows = rows[rows[key] == rows[key].iloc[0]]
    return rows.sort_values(["P", by], ascending=[False, True], kind="stable").iloc[0]


def rank_settings(
    samples: pd.DataFrame, summary: pd.DataFrame, by: str | None = None
) -> pd.DataFrame:
    """Order the settings at each P, with each one's distance from the best and its paired error.

    A setting is a T and a case, with a value of each varied key of the student, the prior or the
    features. Any other varied key, such as "target.noise", gets an order for each of its values.
    With data, the held-out rows are used.

    Args:
        samples: Of a study, or of a single run with several T.
        summary: From `summarise` of those samples.
        by: "eps_bayes" or "eps_g", of which the least is best, or "log_evidence", of which the
            greatest is. The default is "eps_bayes" where every setting has it, and else "eps_g".

    Returns:
        A row per `P` and setting, the best first, with the column `by` and its `_se`. `behind` is
        its distance from the best, and `behind_se` is the error of that, which is usually far less
        than either's own since they share their sets and draws. `tied` says that it cannot be told
        from the best with 95% confidence, allowing for how many are compared. `t_statistic` is what
        that tests: `behind` over its error, or over several draws the mean logarithm of the ratio
        of the two errors over its own. Settings with no error bar come last, with no `behind`.

    Example:
        >>> import analysis, simulate
        >>> sweep = {"examples": 256, "temperature": 0.1, "methods": "exact"}
        >>> study = simulate.load_spec("linear", {"sweep": sweep, "vary.student.widths": [1, 4]})
        >>> samples = simulate.run(study, progress=False)
        >>> rank_settings(samples, analysis.summarise(study, samples))["student.widths"].tolist()
        [4.0, 1.0]
    """
    summary = completed(summary)
    by = by or main_error(summary)
    if by not in CRITERIA:
        raise ValueError(f"by must be one of {', '.join(CRITERIA)}, not {by!r}")
    keys = label_columns(summary)
    rows = contenders(summary.reset_index(drop=True))
    if missing := set(keys) - set(samples.columns):
        raise ValueError(
            f"the samples have no column {min(missing)}, so they are not this summary's"
        )
    groups = rows.groupby([*conditions(keys), "P"])
    values = by_point(samples, rows, by)
    ranked = [_compared(values, rivals, by) for _, rivals in groups]
    first = list(dict.fromkeys([*conditions(keys), "P", *keys, "T"]))
    rest = [by, f"{by}_se", "behind", "behind_se", "tied", "t_statistic", *_OF_THE_ROW]
    return pd.concat(ranked, ignore_index=True)[[*first, *rest]]


def compare(samples: pd.DataFrame, rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """Any rows of a summary, the best first, with the columns that `rank_settings` adds."""
    return _compared(by_point(samples, rows, by), rows, by)


def by_point(samples: pd.DataFrame, rows: pd.DataFrame, by: str) -> ByDrawAndSet:
    """What gives the samples' values of a column, for any of these rows of their summary."""
    own = samples.reindex(columns=["P", "T", "log_z", by])  # of which the last two may not apply
    values = log_evidence(own) if by == "log_evidence" else own[by]
    samples = samples.assign(value=values, draw=samples.get("draw", 0))
    point = [*label_columns(rows), *KEYS]
    groups = samples.groupby(point).indices
    draws, sets = (pd.factorize(samples[name], sort=True)[0] for name in ("draw", "set"))

    def by_draw_and_set(row: pd.Series) -> Array:
        own = groups[tuple(row[point])]
        found = np.full((draws.max() + 1, sets.max() + 1), math.nan)
        found[draws[own], sets[own]] = samples["value"].to_numpy()[own]
        return found

    return by_draw_and_set


def _compared(values: ByDrawAndSet, rivals: pd.DataFrame, by: str) -> pd.DataFrame:
    """Each judged rival is compared with the best on the draws and sets that both have."""
    is_judged = rivals[f"{by}_se"].notna()
    ordered = rivals[is_judged].sort_values(by, ascending=by != "log_evidence", kind="stable")
    rest = rivals[~is_judged].assign(
        behind=math.nan, behind_se=math.nan, tied=False, t_statistic=math.nan
    )
    if ordered.empty:
        return rest
    own = np.array([values(row) for _, row in ordered.iterrows()])
    differences = own[0] - own if by == "log_evidence" else own - own[0]
    present = ~np.isnan(differences)
    drawn = np.array([ENSEMBLES[name].draws_sets for name in ordered["ensemble"]])
    behind = mean_of(differences, present, drawn=drawn, widened=widening(average(own, present)))
    if own.shape[1] > 1:
        scales = (
            _evidence_scales(differences, present)
            if by == "log_evidence"
            else _scales(own, present)
        )
        differences = differences / scales
    tested = mean_of(differences, present, drawn=drawn)
    if by != "log_evidence":
        behind, tested = _with_node_errors(
            ordered["node_error"].fillna(0).to_numpy(), behind, tested
        )
    with np.errstate(all="ignore"):
        statistics = tested.value / tested.error
    tied = _tied(statistics, freedom_of(present)) & present.any(axis=(1, 2))
    ordered = ordered.assign(
        behind=behind.value + 0.0, behind_se=behind.error, tied=tied, t_statistic=statistics
    )
    return pd.concat([ordered, rest])


@np.errstate(all="ignore")
def _with_node_errors(own: Array, behind: Mean, tested: Mean) -> tuple[Mean, Mean]:
    """Rivals may have different nodes, so the errors of those are not taken to cancel."""
    added = np.hypot(own, own[0]) * (np.arange(len(own)) > 0)
    as_tested = np.nan_to_num(added * tested.value / behind.value)
    return (
        behind._replace(error=np.hypot(behind.error, added)),
        tested._replace(error=np.hypot(tested.error, as_tested)),
    )


@np.errstate(all="ignore")
def _scales(errors: Array, present: Array) -> Array:
    """What turns each draw's mean difference from the best into the logarithm of their ratio.

    Draws can differ in scale many times over. In plain differences the largest would then be all
    that counts, and a setting that is worse in every draw could not be told from the best.
    """
    own = average(errors, present)
    best = average(np.broadcast_to(errors[0], errors.shape), present)
    if (own <= 0).any() or (best <= 0).any():
        return np.ones(1)
    return np.where(own == best, own, (own - best) / np.log(own / best))[..., None]


@np.errstate(all="ignore")
def _evidence_scales(differences: Array, present: Array) -> Array:
    """Likewise into its arcsinh, which is a logarithm beyond one nat, and has a sign."""
    nats = average(differences, present)
    return np.where(nats == 0, 1.0, nats / np.arcsinh(nats))[..., None]


def _tied(statistics: Array, freedom: Array) -> Array:
    """Which cannot be told from the first, allowing for how many there are (Holm, 1979)."""
    chances = np.nan_to_num(2 * stdtr(freedom, -statistics), nan=1.0)[1:]
    order = np.argsort(chances)
    is_clear = np.logical_and.accumulate(chances[order] < _CHANCE / np.arange(len(order), 0, -1))
    tied = np.ones(len(freedom), dtype=bool)
    tied[1 + order] = ~is_clear
    return tied
