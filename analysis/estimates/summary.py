"""The summary of equilibrium: each point's estimates, beside the theory and the gap to it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.estimates.estimator import Summary, estimate_study
from analysis.estimates.rows import error_of_the_sets, has_heavy_tail, point_columns
from analysis.predictions.equilibrium import FINITE_SETS
from analysis.predictions.forecast import as_rmse
from analysis.predictions.notes import Note, Notes
from analysis.predictions.tuned import summarise_tuned
from simulate.loading.sources import Source, load_study
from simulate.rare.tails import Pilots
from simulate.spec.study import Study
from simulate.sweep.workers import Map

CONTRADICTED = "the measured mean contradicts it"
_CLEAR, _FAR = 4.0, 0.15  # standard errors, and a share of the excess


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
        It has the columns that can apply to the spec, and docs/results.md lists them all.
        A tuned table has a row per `ensemble` and `P`, with its RMSE beside the baselines.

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
    study = load_study(spec)
    if study.is_tuned:
        return summarise_tuned(study, samples)
    summary = summarise_study(study, samples)
    return summary.handed_over(summary.by_draw if by_draw else summary.pooled)


def summarise_study(
    study: Study, samples: pd.DataFrame, pilots: Sequence[Pilots] | None = None, map_: Map = map
) -> Summary:
    """The tables of summary.csv and by_draw.csv. An experiment with no samples has no rows."""
    if "time" in samples:
        raise ValueError("these are paths, which `summarise_dynamics` takes")
    summary = estimate_study(study, samples, pilots, map_)
    if samples.empty:
        return summary
    return summary._replace(pooled=_finished(summary.pooled), by_draw=_finished(summary.by_draw))


def _finished(rows: pd.DataFrame) -> pd.DataFrame:
    """With the columns that set the measurements against the theories."""
    rmse, rmse_se = as_rmse(rows["label_unit"], rows["eps_bayes"], rows["eps_bayes_se"])
    is_held_out = rows["ensemble"] == "held_out"
    theories = rows[FINITE_SETS].assign(held_out=rows["held_out"].where(is_held_out))
    return rows.copy().assign(
        rmse=rmse,
        rmse_se=rmse_se,
        eps_noise=noise_trained_on(rows),
        notes=notes_with_contradictions(rows, theories),
        **_gaps_to_the_limit(rows),
    )


def noise_trained_on(rows: pd.DataFrame) -> pd.Series:
    """`eps_noise`, which is 0 in the high-T ensemble, since that has no labels."""
    return rows["eps_noise"] * (rows["ensemble"] != "high_t")


def notes_with_contradictions(rows: pd.DataFrame, theories: pd.DataFrame) -> list[Notes]:
    """Each row's `notes`, and one for each of these theories that a mean at its point rules out."""
    error = error_of_the_sets(rows["eps_g_se"], rows)
    allowed = np.maximum(_CLEAR * error, _FAR * rows["excess"].fillna(rows["eps_g"]).abs())
    misses = theories.sub(rows["eps_g"], axis=0).abs()
    is_off = misses.gt(allowed + 1e-9 * rows["eps_g"].abs(), axis=0) & np.isfinite(misses)
    point = [rows[name] for name in point_columns(rows)]
    is_off = is_off.groupby(point, dropna=False).transform("any")
    return [
        (*notes, *(Note(name, CONTRADICTED) for name in is_off.columns[own]))
        for notes, own in zip(rows["notes"], is_off.to_numpy(), strict=True)
    ]


def _gaps_to_the_limit(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Eq. 18 → `high_t_prior` → these sets, labelled by the best student → these sets.

    The three steps are the dropped prior, P against κ, and T against T_eff. They add up exactly.
    """
    is_trusted = (rows["status"] == "ok") & ~has_heavy_tail(rows, "excess")
    excess = rows["excess"].where(is_trusted & (rows["excess"] >= 0))  # ε₀ may be only a bound
    of_limits = rows.reindex(columns=["high_t_excess", "high_t_prior_excess"])
    limit = of_limits["high_t_excess"].where(excess.notna())
    scale = (1 / limit).where(rows["T"] > 0)
    return {
        "ratio": excess * scale,
        "ratio_se": rows["excess_se"] * scale,
        "gap": excess - limit,
        "gap_prior": of_limits["high_t_prior_excess"] - limit,
    }
