"""The summary of equilibrium: each point's estimates, beside the theory and the gap to it."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.estimates.estimator import Summary, columns_of, estimate_study
from analysis.estimates.rows import (
    error_of_the_sets,
    has_heavy_tail,
    label_columns,
    point_columns,
)
from analysis.predictions.equilibrium import (
    FINITE_SETS,
    MEAN_PREDICTOR,
    TRAINING,
    joined,
    predictions,
)
from analysis.predictions.forecast import FORECAST, RETUNED, RIVALS, as_rmse
from simulate.loading.sources import Source, load_study
from simulate.rare.tails import Pilots
from simulate.spec.study import Study
from simulate.store.tables import SAMPLES
from simulate.tasks.ensembles import ENSEMBLES, FORWARD
from theory.curves import CURVES

CONTRADICTED = "the measured mean contradicts it"
_CLEAR, _FAR = 4.0, 0.15  # standard errors, and a share of the excess
# The order of the columns is promised. Those of later observables and methods follow these.
_FIRST_COLUMNS = f"""
    ensemble method P T alpha alpha_beta training_sets eps_g eps_g_se eps_g_median eps_t eps_t_se
    status eps_0 {" ".join(CURVES)} excess excess_median ratio ratio_se gap gap_prior gap_t_eff
    gap_t_eff_se gap_kappa gap_kappa_se learning_coefficient learning_coefficient_se z_exact
    eps_g_q05 eps_g_q25 eps_g_q75 eps_g_q95 tail_index largest_share free_energy free_energy_se
    {" ".join(TRAINING)} flagged_sets acceptance ess_min r_hat_max divergences step_bias
    step_bias_se rungs swap_rate round_trips advice theory_note eps_bayes eps_bayes_se rmse rmse_se
    {" ".join(FORECAST)} excess_se log_evidence log_evidence_se {" ".join(MEAN_PREDICTOR)}
    excess_q05 excess_q25 excess_q75 excess_q95 eps_bayes_median eps_bayes_q05 eps_bayes_q25
    eps_bayes_q75 eps_bayes_q95 overlap overlap_se specialisation specialisation_se
    free_energy_note draws draw_share q eps_0_se heavy_tails node_error
    {" ".join([*RIVALS, *RETUNED])} eps_noise
""".split()


def summarise(spec: Source, samples: pd.DataFrame, *, by_draw: bool = False) -> pd.DataFrame:
    """Average samples over their training sets, and set each point beside the theory.

    Args:
        spec: What the samples were made from: a preset's name, a path, a dict, a `Spec` or a
            `Study`.
        samples: From `simulate.run` or `simulate.load_run`, or some of those rows.
        by_draw: For a study, give each `draw` its own rows, as by_draw.csv does. By default the
            draws are pooled, and the errors include the scatter between them.

    Returns:
        The table of summary.csv, with a row per `ensemble`, `method`, `P` and `T`, and in a study
        per value of each varied key. Look at `status` first: only an "ok" row has `eps_g_se`, the
        standard error of ε_g = ⟨⟨ε⟩⟩. Any other mean can be trusted if it has its own `_se`.
        `ratio` is (ε_g - ε₀) / (qT/2P), which is 1 where eq. 18 holds.
        docs/results.md lists every column.

    Raises:
        ValueError: The samples repeat a set, or come from another student, target, prior or grid.

    Example:
        >>> import simulate
        >>> sweep = {"examples": 256, "temperature": 0.1, "methods": "exact"}
        >>> spec = simulate.load_spec("realizable", {"sweep": sweep})
        >>> summary = summarise(spec, simulate.run(spec, progress=False))
        >>> summary[["P", "status", "ratio", "ratio_se"]].round(3)
             P status  ratio  ratio_se
        0  256     ok  1.024     0.003
    """
    summary = summarise_study(load_study(spec), samples)
    return summary.by_draw if by_draw else summary.pooled


def summarise_study(
    study: Study, samples: pd.DataFrame, pilots: Sequence[Pilots] | None = None
) -> Summary:
    """The tables of summary.csv and by_draw.csv. An experiment with no samples has no rows."""
    if "time" in samples:
        raise ValueError("these are paths, which `summarise_dynamics` takes")
    if samples.empty:
        pooled = pd.DataFrame(columns=[*study.keys, *summary_columns()])
        by_draw = pd.DataFrame(columns=[*study.experiments[0].labels, *summary_columns()])
        return Summary(pooled, by_draw, [])
    pooled, by_draw, warnings = estimate_study(study, samples, predictions, pilots)
    return Summary(_finished(pooled), _finished(by_draw), warnings)


def summary_columns() -> list[str]:
    """All that follow the labels."""
    return list(dict.fromkeys([*_FIRST_COLUMNS, *columns_of(SAMPLES)]))


def _finished(rows: pd.DataFrame) -> pd.DataFrame:
    rows = _with_own_theories(rows.copy())
    rows["rmse"], rows["rmse_se"] = as_rmse(
        rows["label_unit"], rows["eps_bayes"], rows["eps_bayes_se"]
    )
    is_alike = (rows["ensemble"] == "held_out") & ~rows["only_theory_is_cross_fitted"]
    theories = rows[FINITE_SETS].assign(held_out=rows["held_out"].where(is_alike))
    rows["theory_note"] = notes_with_contradictions(rows, theories)
    rows = rows.assign(**_gaps_to_the_limit(rows))
    return rows.reindex(columns=[*label_columns(rows), *summary_columns()])


def _with_own_theories(rows: pd.DataFrame) -> pd.DataFrame:
    """Less the theories that are about another ensemble than the row's."""
    of_population = ["eps_0", "eps_0_se", *CURVES, *TRAINING, *MEAN_PREDICTOR]
    of_sets = [*FINITE_SETS, *TRAINING, *FORECAST, *(f"{name}_eps_bayes" for name in FINITE_SETS)]
    for name, ensemble in ENSEMBLES.items():
        own = rows["ensemble"] == name
        if ensemble.holds_out:
            rows.loc[own, of_population] = math.nan
            rows.loc[own, "theory_note"] = rows[f"{name}_note"]
        elif not ensemble.draws_sets:
            rows.loc[own, of_sets] = math.nan
            rows.loc[own, "eps_noise"] = 0.0
            rows.loc[own, "theory_note"] = rows["limit_note"]
    is_forward = rows["ensemble"] == FORWARD.name
    rows.loc[is_forward, [*FORECAST, "linear_rmse"]] = math.nan
    rows.loc[~is_forward, "last_value_rmse"] = math.nan
    return rows


def notes_with_contradictions(rows: pd.DataFrame, theories: pd.DataFrame) -> list[str]:
    """Each row's `theory_note`, and which of these theories any mean at its point rules out."""
    error = error_of_the_sets(rows["eps_g_se"], rows)
    allowed = np.maximum(_CLEAR * error, _FAR * rows["excess"].fillna(rows["eps_g"]).abs())
    misses = theories.sub(rows["eps_g"], axis=0).abs()
    is_off = misses.gt(allowed + 1e-9 * rows["eps_g"].abs(), axis=0) & np.isfinite(misses)
    point = [rows[name] for name in point_columns(rows)]
    is_off = is_off.groupby(point, dropna=False).transform("any")
    names = [", ".join(is_off.columns[row]) for row in is_off.to_numpy()]
    said = [f"{each}: {CONTRADICTED}" if each else "" for each in names]
    return [*map(joined, rows["theory_note"], said)]


def _gaps_to_the_limit(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Eq. 18 → `high_t_prior` → these sets, labelled by the best student → these sets.

    The three steps are the dropped prior, P against κ, and T against T_eff. They add up exactly.
    """
    is_trusted = (rows["status"] == "ok") & ~has_heavy_tail(rows, "excess")
    excess = rows["excess"].where(is_trusted & (rows["excess"] >= 0))  # ε₀ may be only a bound
    limit = rows["high_t_excess"].where(excess.notna())
    gaps = {"gap": excess - limit, "gap_prior": rows["high_t_prior_excess"] - limit}
    for name, scale in ("ratio", 1 / limit), ("learning_coefficient", rows["P"] / rows["T"]):
        scale = scale.where((rows["T"] > 0) & excess.notna())
        gaps |= {name: excess * scale, f"{name}_se": rows["excess_se"] * scale}
    return gaps
