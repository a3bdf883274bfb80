"""The summary of training in time: dynamics.csv."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.estimates.estimator import columns_of, estimate_study
from analysis.estimates.rows import (
    error_of_the_sets,
    has_heavy_tail,
    is_on_line,
    label_columns,
    ranks,
)
from analysis.estimates.summary import notes_with_contradictions, summarise_study
from analysis.predictions.in_time import (
    NOTES,
    OF_FRESH_EXAMPLES,
    OF_SETS,
    THEORIES,
    predictions_in_time,
)
from simulate.loading.sources import Source, load_study
from simulate.methods import METHODS
from simulate.rare.tails import Pilots
from simulate.spec.study import Study
from simulate.store.tables import PATHS
from simulate.tasks.ensembles import ENSEMBLES

_EQUILIBRIUM = {"eps_g": "equilibrium", "eps_g_se": "equilibrium_se", "eps_t": "equilibrium_eps_t"}
# The order of the columns is promised. Those of later observables and methods follow these.
_FIRST_COLUMNS = f"""
    ensemble method P T time eps_g eps_g_se eps_t eps_t_se status high_t_prior equilibrium
    equilibrium_se equilibrium_eps_t gain gain_se eps_0 excess excess_se alpha alpha_beta
    training_sets flagged_sets eps_g_median eps_g_q05 eps_g_q25 eps_g_q75 eps_g_q95 overlap
    overlap_se specialisation specialisation_se z_exact step_bias step_bias_se steps acceptance
    advice draws draw_share q eps_0_se heavy_tails node_error {" ".join(THEORIES)} theory_note
    eps_noise
""".split()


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
        is the `equilibrium` ε_g less that at this time. docs/dynamics.md lists every column.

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
    if samples is None:
        return dynamics_table(study, paths, None)
    return dynamics_table(study, paths, (samples, summarise_study(study, samples).pooled))


def dynamics_table(
    study: Study,
    paths: pd.DataFrame,
    equilibrium: tuple[pd.DataFrame, pd.DataFrame] | None,
    pilots: Sequence[Pilots] | None = None,
) -> pd.DataFrame:
    """`summarise_dynamics`, given the samples and their summary."""
    columns = [*study.keys, *dynamics_columns()]
    if paths.empty:
        return pd.DataFrame(columns=columns)
    if equilibrium is None or not (equilibrium[1]["status"] == "ok").any():
        return _estimates(study, paths, pilots).reindex(columns=columns)

    samples, summary = equilibrium
    point = [*study.keys, "ensemble", "P", "T"]
    best = _best_in_equilibrium(summary, point)
    paths = with_settled(paths, samples.merge(best.loc[best["paired"], [*point, "method"]]))
    rows = _estimates(study, paths, pilots).reindex(columns=columns)
    beside = rows[point].merge(best, how="left")
    rows[[*_EQUILIBRIUM.values()]] = beside[[*_EQUILIBRIUM]]

    # Repeats of `splitting` have sets of their own, so the two errors are independent.
    unpaired = beside["paired"].eq(False) & (rows["status"] == "ok")
    rows.loc[unpaired, "gain"] = rows["equilibrium"] - rows["eps_g"]
    rows.loc[unpaired, "gain_se"] = np.hypot(rows["equilibrium_se"], rows["eps_g_se"])
    return rows


def with_settled(paths: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """With the column `settled`: the same set's ε_g, in samples of one method at each point."""
    same_set = [*label_columns(paths), "ensemble", "P", "T", "set"]
    settled = samples[same_set].assign(settled=samples["eps_g"])
    return paths.merge(settled, how="left", on=same_set)


def dynamics_columns() -> list[str]:
    """All that follow the labels."""
    return list(dict.fromkeys([*_FIRST_COLUMNS, *columns_of(PATHS)]))


def _best_in_equilibrium(summary: pd.DataFrame, point: list[str]) -> pd.DataFrame:
    """At each point, the "ok" row of the best method that shares the paths' sets, or of any."""
    rows = summary[summary["status"] == "ok"]
    paired = rows["method"].map(lambda name: METHODS[name].one_set_a_row)
    rows = rows.assign(paired=paired, eps_t=rows["eps_t"].mask(has_heavy_tail(rows, "eps_t")))
    best = rows.iloc[np.lexsort([ranks(rows), ~paired])].drop_duplicates(point)
    return best[[*point, "method", "paired", *_EQUILIBRIUM]]


def _estimates(study: Study, paths: pd.DataFrame, pilots: Sequence[Pilots] | None) -> pd.DataFrame:
    rows = _with_own_theories(estimate_study(study, paths, predictions_in_time, pilots).pooled)
    follows_langevin = rows["method"].isin(["exact", "langevin"])
    theories = rows[["replica", "cavity", "held_out"]].where(follows_langevin, axis=0)
    rows["theory_note"] = notes_with_contradictions(rows, theories)
    has_stepped = rows["on_line"].notna() & (rows.get("steps", 0) > 0)
    error = error_of_the_sets(rows["eps_g_se"], rows)
    rows.loc[has_stepped, "z_exact"] = (rows["eps_g"] - rows["on_line"]) / error.where(error > 0)
    return rows


def _with_own_theories(rows: pd.DataFrame) -> pd.DataFrame:
    """Less the theories that are about another ensemble or method than the row's."""
    rows = rows.assign(theory_note="")
    for own, theories, note in (
        (rows["ensemble"] == "quenched", OF_SETS, NOTES["quenched"]),
        (rows["ensemble"] == "held_out", ["held_out"], NOTES["held_out"]),
        (is_on_line(rows), OF_FRESH_EXAMPLES, NOTES["high_t"]),
    ):
        rows.loc[~own, theories] = math.nan
        rows.loc[own, "theory_note"] = rows[note]
    held_out = rows["ensemble"].map(lambda name: ENSEMBLES[name].holds_out)
    rows.loc[held_out, ["eps_0", "eps_0_se", "high_t_prior"]] = math.nan
    rows.loc[rows["ensemble"] == "high_t", "eps_noise"] = 0.0
    return rows
