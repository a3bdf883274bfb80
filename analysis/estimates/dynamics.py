"""The summary of training in time: dynamics.csv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.estimates.estimator import Summary, estimate_study
from analysis.estimates.rows import error_of_the_sets, has_heavy_tail, label_columns, ranks
from analysis.estimates.summary import noise_trained_on, notes_with_contradictions, summarise_study
from simulate.loading.sources import Source, load_study
from simulate.methods import METHODS
from simulate.rare.tails import Pilots
from simulate.spec.study import Study
from simulate.sweep.workers import Map

_EQUILIBRIUM = {"eps_g": "equilibrium", "eps_g_se": "equilibrium_se", "eps_t": "equilibrium_eps_t"}


def summarise_dynamics(
    spec: Source, paths: pd.DataFrame, samples: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Average paths over their training sets, and set each time beside its theories.

    Args:
        spec: What the paths were made from: a preset's name, a path, a dict, a `Spec` or a `Study`.
        paths: From `simulate.run_dynamics` or `simulate.load_dynamics`, or some of those rows.
        samples: From `simulate.run` or `simulate.load_run`, to compare with equilibrium.

    Returns:
        The table of dynamics.csv, with a row per `ensemble`, `method`, `P`, `T` and `time`, and in
        a study per value of each varied key. Only an "ok" row has `eps_g_se`. With samples, `gain`
        is the `equilibrium` ε_g less that at this time. docs/results.md lists every column.

    Raises:
        ValueError: The paths repeat a set, or come from another student, target, prior or grid.

    Example:
        >>> import simulate
        >>> dynamics = {"times": 1000, "methods": "exact"}
        >>> spec = simulate.load_spec("early-stopping", {"dynamics": dynamics})
        >>> table = summarise_dynamics(spec, simulate.run_dynamics(spec, progress=False))
        >>> table.loc[0, ["eps_g", "cavity", "high_t_prior"]].astype(float).round(3).tolist()
        [0.009, 0.009, 0.001]
    """
    if "time" not in paths:
        raise ValueError("these are not paths, which `simulate.run_dynamics` gives")
    study = load_study(spec)
    equilibrium = None if samples is None else (samples, summarise_study(study, samples).pooled)
    summary = summarise_paths(study, paths, equilibrium)
    return summary.handed_over(summary.pooled)


def summarise_paths(
    study: Study,
    paths: pd.DataFrame,
    equilibrium: tuple[pd.DataFrame, pd.DataFrame] | None,
    pilots: Sequence[Pilots] | None = None,
    map_: Map = map,
) -> Summary:
    """The table of dynamics.csv, as `pooled`, given any samples and their summary."""
    if paths.empty:
        return estimate_study(study, paths)
    if equilibrium is None or not (equilibrium[1]["status"] == "ok").any():
        summary = estimate_study(study, paths, pilots, map_)
        return summary._replace(pooled=_finished(summary.pooled))

    samples, settled = equilibrium
    point = [*study.keys, "ensemble", "P", "T"]
    best = _best_in_equilibrium(settled, point)
    paths = with_settled(paths, samples.merge(best.loc[best["paired"], [*point, "method"]]))
    summary = estimate_study(study, paths, pilots, map_)
    rows = _finished(summary.pooled)
    beside = rows[point].merge(best, how="left")
    rows[[*_EQUILIBRIUM.values()]] = beside[[*_EQUILIBRIUM]]
    # Repeats of `splitting` have sets of their own, so the two errors are independent.
    unpaired = beside["paired"].eq(False) & (rows["status"] == "ok")
    rows.loc[unpaired, "gain"] = rows["equilibrium"] - rows["eps_g"]
    rows.loc[unpaired, "gain_se"] = np.hypot(rows["equilibrium_se"], rows["eps_g_se"])
    return summary._replace(pooled=rows)


def with_settled(paths: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """With the column `settled`: the same set's ε_g, in samples of one method at each point."""
    same_set = [*label_columns(paths), "ensemble", "P", "T", "set"]
    settled = samples[same_set].assign(settled=samples["eps_g"])
    return paths.merge(settled, how="left", on=same_set)


def _best_in_equilibrium(summary: pd.DataFrame, point: list[str]) -> pd.DataFrame:
    """At each point, the "ok" row of the best method that shares the paths' sets, or of any."""
    rows = summary[summary["status"] == "ok"]
    paired = rows["method"].map(lambda name: METHODS[name].one_set_a_row)
    rows = rows.assign(paired=paired, eps_t=rows["eps_t"].mask(has_heavy_tail(rows, "eps_t")))
    best = rows.iloc[np.lexsort([ranks(rows), ~paired])].drop_duplicates(point)
    return best[[*point, "method", "paired", *_EQUILIBRIUM]]


def _finished(rows: pd.DataFrame) -> pd.DataFrame:
    """With the columns that set the measurements against the theories."""
    follows_langevin = rows["method"].isin(["exact", "langevin"])
    theories = rows[["replica", "cavity", "held_out"]].where(follows_langevin, axis=0)
    has_stepped = rows["on_line"].notna() & (rows["steps"] > 0)
    error = error_of_the_sets(rows["eps_g_se"], rows)
    from_on_line = (rows["eps_g"] - rows["on_line"]) / error.where(error > 0)
    return rows.copy().assign(
        eps_noise=noise_trained_on(rows),
        notes=notes_with_contradictions(rows, theories),
        z_exact=rows["z_exact"].mask(has_stepped, from_on_line),
    )
