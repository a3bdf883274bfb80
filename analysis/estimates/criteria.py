"""How well what one training set shows of itself tells its true error, and picks a setting."""

import math

import numpy as np
import pandas as pd

from analysis.estimates.rows import freshest, label_columns, leading
from analysis.estimates.selection import by_point, conditions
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

    Where it is known, a set's own noise stands for s²/2, since most of the scatter is that.
    """
    of_noise = samples["eps_t_target"].fillna(noise**2 / 2)
    truths = by_point(samples.assign(truth=samples["eps_g"] + of_noise), rows, "truth")
    found = {}
    for name in CRITERIA:
        values = by_point(samples, rows, name)
        differences = np.array([values(row) - truths(row) for _, row in rows.iterrows()])
        mean = _mean(differences)
        is_trusted = rows[f"{name}_se"].notna() & rows["eps_g_se"].notna()
        found[f"{name}_miss"] = np.where(is_trusted, mean[0], math.nan)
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
        is that of the sets on which it picks the best of the `settings`. `cost` is the mean ε_g of
        what it picks, less that of the best. Each has its `_se`. A set on which it has no value for
        some setting is `undecided`: that counts against its share, and leaves no cost.

    Example:
        >>> import analysis, simulate
        >>> sweep = {"examples": 256, "temperature": 0.1, "methods": "exact", "criteria": True}
        >>> study = simulate.load_spec("linear", {"sweep": sweep, "vary.student.widths": [1, 4]})
        >>> samples = simulate.run(study, progress=False)
        >>> judge_criteria(samples, analysis.summarise(study, samples))["share"].tolist()
        [1.0, 1.0, 1.0]
    """
    rows = with_criteria(summary.reset_index(drop=True))
    rows = rows[rows["method"].map(lambda name: METHODS[name].one_set_a_row).astype(bool)]
    if rows.empty:
        raise ValueError('these samples have no criteria by set: set sweep.criteria, with "exact"')
    task = [*conditions(label_columns(rows)), "P"]
    values = {name: by_point(samples, rows, name) for name in ("eps_g", *CRITERIA, "log_evidence")}
    lines = []
    for key, rivals in rows.groupby(task):
        cubes = {
            name: np.array([of(row) for _, row in rivals.iterrows()]) for name, of in values.items()
        }
        errors = cubes.pop("eps_g")  # over (setting, draw, set)
        cubes["log_evidence"] *= -1
        for name, scores in cubes.items():
            if len(rivals) > 1 and np.isfinite(scores).any():
                lines.append([*key, name, *_picks(scores, errors), len(rivals)])
    return pd.DataFrame(lines, columns=[*task, *_PICKS])


def _picks(scores: Array, errors: Array) -> tuple[float, ...]:
    shared = np.asarray(np.isfinite(errors).all(axis=0))
    best = np.nan_to_num(average(errors, shared), nan=math.inf).argmin(axis=0)[None, :, None]
    picked = np.nan_to_num(scores, nan=math.inf).argmin(axis=0)[None]
    is_decided = np.isfinite(scores).all(axis=0)
    share = _mean(np.where(shared, (picked == best) & is_decided, math.nan))
    costs = np.take_along_axis(errors, picked, 0) - np.take_along_axis(errors, best, 0)
    undecided = float(average((~is_decided).ravel(), shared.ravel()))
    cost = _mean(np.where(shared, costs, math.nan)) * (math.nan if undecided else 1)
    return *share.ravel().tolist(), *cost.ravel().tolist(), undecided


def _mean(values: Array) -> Array:
    """The means and then their errors, of values over (point, draw, set) with NaN for none."""
    present = ~np.isnan(values)
    mean = mean_of(values, present, drawn=np.ones(len(values), dtype=bool))
    return np.array([mean.value, mean.error])
