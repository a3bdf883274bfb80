"""How well what one training set shows of itself tells its true error, and picks a setting."""

import math

import numpy as np
import pandas as pd

from analysis.estimates.columns import completed
from analysis.estimates.rows import freshest, label_columns, leading
from analysis.questions.ranking import by_point, conditions
from analysis.statistics import average, mean_of
from simulate.methods import METHODS
from theory.arrays import Array

CRITERIA = ("eps_loo", "eps_waic")
_PICKS = ["criterion", "share", "share_se", "cost", "cost_se", "undecided", "settings"]


def with_criteria(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows that have any, on the freshest examples, by the best method that has a row a set."""
    has_them = summary["eps_waic"].notna().groupby(summary["ensemble"]).transform("any")
    rows = summary[has_them]
    if (of_sets := rows["method"].map(lambda name: METHODS[name].one_set_a_row)).any():
        rows = rows[of_sets]
    return leading(rows, freshest(rows["ensemble"].unique())) if len(rows) else rows


def misses(samples: pd.DataFrame, rows: pd.DataFrame, noise: float) -> pd.DataFrame:
    """The rows, with each criterion less ε_g + s²/2, as `<name>_miss` with its paired error.

    That is NaN unless both have an error bar.

    Where it is known, a set's own noise stands for s²/2, since most of the scatter is that.
    """
    of_noise = samples.reindex(columns=["eps_t_target"])["eps_t_target"].fillna(noise**2 / 2)
    truths = by_point(samples.assign(truth=samples["eps_g"] + of_noise), rows, "truth")
    found = {}
    for name in CRITERIA:
        values = by_point(samples, rows, name)
        differences = np.array([values(row) - truths(row) for row in _each(rows)])
        mean = _mean(differences)
        is_trusted = rows[f"{name}_se"].notna() & rows["eps_g_se"].notna()
        found[f"{name}_miss"] = np.where(rows[name].notna(), mean[0], math.nan)
        found[f"{name}_miss_se"] = np.where(is_trusted, mean[1], math.nan)
    return rows.assign(**found)


def judge_criteria(samples: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """How often leave-one-out, WAIC and the evidence pick the best setting from one training set.

    Settings are as in `rank_settings`. The best is that of the least mean ε_g, in each draw.

    Args:
        samples: Of a study with `sweep.criteria`, or of a single run with several T.
        summary: From `summarise` of those samples.

    Returns:
        A row per `P` and `criterion`, and per value of any varied key that is no setting. `share`
        is that of the sets on which it picks the best of the `settings` that it applies to. `cost`
        is the mean ε_g of what it picks, less that of the best. Each has its `_se`. The share needs
        the best's ε_g to have an error bar, and the cost needs every setting's. A set on which it
        has no value for some setting is `undecided`: that counts against its share, and leaves no
        cost.

    Example:
        >>> import analysis, simulate
        >>> sweep = {"examples": 256, "temperature": 0.1, "methods": "exact", "criteria": True}
        >>> study = simulate.load_spec("linear", {"sweep": sweep, "vary.student.widths": [1, 4]})
        >>> samples = simulate.run(study, progress=False)
        >>> judge_criteria(samples, analysis.summarise(study, samples))["share"].tolist()
        [1.0, 1.0, 1.0]
    """
    rows = with_criteria(completed(summary).reset_index(drop=True))
    rows = rows[rows["method"].map(lambda name: METHODS[name].one_set_a_row).astype(bool)]
    if rows.empty:
        raise ValueError('these samples have no criteria by set: set sweep.criteria, with "exact"')
    task = [*conditions(label_columns(rows)), "P"]
    values = {name: by_point(samples, rows, name) for name in ("eps_g", *CRITERIA, "log_evidence")}
    lines = []
    for key, rivals in rows.groupby(task):
        cubes = {name: np.array([*map(of, _each(rivals))]) for name, of in values.items()}
        errors = cubes.pop("eps_g")  # over (setting, draw, set)
        cubes["log_evidence"] *= np.where(rivals["log_evidence"].isna(), math.nan, -1)[
            :, None, None
        ]
        for name, scores in cubes.items():
            if (applies := np.isfinite(scores).any(axis=(1, 2))).sum() > 1:
                is_trusted = rivals["eps_g_se"].notna().to_numpy()[applies]
                found = _picks(scores[applies], errors[applies], is_trusted)
                lines.append([*key, name, *found, applies.sum()])
    return pd.DataFrame(lines, columns=[*task, *_PICKS])


def _each(rows: pd.DataFrame) -> list[pd.Series]:
    return [row for _, row in rows.iterrows()]


def _picks(scores: Array, errors: Array, is_trusted: Array) -> tuple[float, ...]:
    """The share and the cost, each with its error, and the share that is undecided."""
    shared = np.asarray(np.isfinite(errors).all(axis=0))
    best = np.nan_to_num(average(errors, shared), nan=math.inf).argmin(axis=0)[None, :, None]
    picked = np.nan_to_num(scores, nan=math.inf).argmin(axis=0)[None]
    is_decided = np.isfinite(scores).all(axis=0)
    undecided = float(average((~is_decided).ravel(), shared.ravel()))
    share = cost = np.full(2, math.nan)
    if is_trusted[best].all():
        share = _mean(np.where(shared, (picked == best) & is_decided, math.nan))
    if is_trusted.all() and not undecided:
        costs = np.take_along_axis(errors, picked, 0) - np.take_along_axis(errors, best, 0)
        cost = _mean(np.where(shared, costs, math.nan))
    return *share.ravel().tolist(), *cost.ravel().tolist(), undecided


def _mean(values: Array) -> Array:
    """The means and then their errors, of values over (point, draw, set) with NaN for none."""
    present = ~np.isnan(values)
    mean = mean_of(values, present, drawn=np.ones(len(values), dtype=bool))
    return np.array([mean.value, mean.error])
