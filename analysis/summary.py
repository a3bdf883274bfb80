"""From samples to the summary: quenched means, their errors, the theory, and the gaps."""

import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.flags import judge, rarely_met
from analysis.predictions import QUENCHED, TRAINING, predictions
from analysis.statistics import standard_error, tail
from simulate.experiment import Spec
from simulate.problem import problem_of
from simulate.spec.loading import Source, load_spec
from theory.curves import CURVES

KEYS = ["ensemble", "method", "P", "T"]
_QUANTILES = {f"eps_g_q{percent:02d}": percent / 100 for percent in (5, 25, 75, 95)}
COLUMNS = [
    *(*KEYS, "alpha", "alpha_beta", "training_sets"),
    *("eps_g", "eps_g_se", "eps_g_median", "eps_t", "eps_t_se", "status", "eps_0", *CURVES),
    *(
        "excess",
        "excess_median",
        "ratio",
        "ratio_se",
        "gap",
        "gap_prior",
        "gap_t_eff",
        "gap_t_eff_se",
    ),
    *("gap_kappa", "gap_kappa_se", "learning_coefficient", "learning_coefficient_se", "z_exact"),
    *(*_QUANTILES, "tail_index", "largest_share", "free_energy", "free_energy_se", *TRAINING),
    *(
        "flagged_sets",
        "acceptance",
        "ess_min",
        "r_hat_max",
        "divergences",
        "step_bias",
        "step_bias_se",
    ),
    *("rungs", "swap_rate", "round_trips", "advice", "theory_note"),
]


def summarise(spec: Source, samples: pd.DataFrame) -> pd.DataFrame:
    """The table of summary.csv: a row per ensemble, method, P and T."""
    spec = load_spec(spec)
    theory = predictions(spec).set_index(["P", "T"], drop=False)
    # Where ε₀ is unknown there is no excess, and a rough one serves to compare sets and methods.
    rough = samples["eps_g"] - problem_of(spec).floor
    samples = samples.assign(error=samples["excess"].fillna(rough))
    groups = dict(iter(samples.groupby(KEYS, sort=False)))
    rows = []
    for (ensemble, method, *point), sets in groups.items():
        if tuple(point) not in theory.index:
            raise ValueError(f"the samples have (P, T) = {tuple(point)}, which the spec does not")
        row = {"ensemble": ensemble, "method": method} | theory.loc[tuple(point)].to_dict()
        if ensemble == "high_t":
            row |= dict.fromkeys([*QUENCHED, *TRAINING], math.nan)
        exact = groups.get((ensemble, "exact", *point)) if method != "exact" else None
        row |= measure(spec, sets, exact)
        rows.append(row | _gaps(row, sets))
    return pd.DataFrame(rows, columns=COLUMNS)


def measure(spec: Spec, sets: pd.DataFrame, exact: pd.DataFrame | None) -> dict[str, Any]:
    """The statistics of one point, without those that its status does not allow."""
    row: dict[str, Any] = {
        "training_sets": len(sets),
        "flagged_sets": int((sets["status"] != "ok").sum()),
        "ess_min": sets["ess"].min(),
        "r_hat_max": sets["r_hat"].max(),
        "divergences": sets["divergences"].sum(min_count=1),
        **sets[["acceptance", "rungs", "swap_rate", "round_trips"]].mean(),
    }
    if not sets["status"].isin(["ok", "unmixed"]).all():
        row["status"], row["advice"] = judge(spec, sets, {}, False)
        return row | {"eps_g": math.inf if (sets["eps_g"] == math.inf).any() else math.nan}

    quenched = sets["ensemble"].iloc[0] == "quenched"
    for name in "eps_g", "eps_t", "excess":
        row[name] = sets[name].mean()
    row["eps_g_se"] = _error(sets["error"], sets["eps_g_se"], quenched)
    row["eps_t_se"] = _error(sets["eps_t"], sets["eps_t_se"], quenched)
    row["eps_g_median"], row["excess_median"] = sets["eps_g"].median(), sets["excess"].median()
    row |= dict(zip(_QUANTILES, sets["eps_g"].quantile([*_QUANTILES.values()]), strict=True))
    if sets["step_bias"].notna().all():
        row["step_bias"] = sets["step_bias"].mean()
        row["step_bias_se"] = _error(sets["step_bias"], 2**0.5 * sets["eps_g_se"], False)
    if exact is not None:
        row["z_exact"] = _paired_z(sets, exact)
    if sets["log_z"].notna().all():
        size, temperature = sets["P"].iloc[0], sets["T"].iloc[0]
        free = (-temperature * sets["log_z"] if temperature else size * sets["eps_t"]).to_numpy()
        row["free_energy"], row["free_energy_se"] = free.mean(), standard_error(free)
    heavy = False
    if quenched:
        row["tail_index"], row["largest_share"], heavy = tail(sets["error"].to_numpy())

    row["status"], row["advice"] = judge(spec, sets, row, heavy)
    if row["status"] != "ok":
        row["eps_g_se"] = math.nan
    if row["status"] == "unmixed" or rarely_met(spec, sets):
        row["eps_t_se"] = math.nan
    return row


def _error(values: pd.Series, thermal: pd.Series, quenched: bool) -> float:
    """The scatter over sets includes the chains' own errors, which are therefore its floor.

    One training set says nothing of the scatter, but one repeat of the high-T ensemble needs none.
    """
    floor = np.hypot.reduce(thermal.to_numpy(), initial=0.0) / len(thermal)
    larger = np.maximum if quenched else np.fmax
    return float(larger(standard_error(values.to_numpy()), floor))


def _paired_z(sets: pd.DataFrame, exact: pd.DataFrame) -> float:
    """Both saw the same sets, so they differ by the chains' errors alone."""
    difference = sets.set_index("set")["error"] - exact.set_index("set")["error"].reindex(
        sets["set"]
    )
    error = np.hypot.reduce(sets["eps_g_se"].to_numpy(), initial=0.0)
    return float(difference.sum(skipna=False) / error) if error else math.nan


def _gaps(row: dict[str, Any], sets: pd.DataFrame) -> dict[str, float]:
    """Eq. 18 → `high_t_prior` → these sets, labelled by the best student → these sets.

    The three steps are the dropped prior, P against κ, and T against T_eff. They add up exactly.
    """
    if row["status"] != "ok" or row["excess"] < 0:  # training can beat the best ε₀ found
        return {}
    limit, kept, excess = row["high_t_excess"], row["high_t_prior_excess"], row["excess"]
    gaps = {"gap": excess - limit, "gap_prior": kept - limit}
    if row["T"] > 0:
        for name, scale in ("ratio", 1 / limit), ("learning_coefficient", row["P"] / row["T"]):
            gaps |= {name: excess * scale, f"{name}_se": row["eps_g_se"] * scale}
    clean = sets["excess_clean"].to_numpy()
    for name, values in (
        ("gap_kappa", clean - kept),
        ("gap_t_eff", sets["excess"].to_numpy() - clean),
    ):
        gaps |= {name: values.mean(), f"{name}_se": standard_error(values)}
    return gaps


def leading(summary: pd.DataFrame, ensemble: str | None = None) -> pd.DataFrame:
    """The most exact method's rows, in `ensemble` or else in the quenched one if it was run."""
    rows = summary[summary["ensemble"] == (ensemble or max(summary["ensemble"]))]
    order = ["exact", "hmc", "mala", "metropolis", "langevin"]
    return rows[rows["method"] == min(rows["method"], key=order.index, default="")]
