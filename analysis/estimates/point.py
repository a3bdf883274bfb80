"""The estimates at one point of a sweep, by one method, from its rows of samples."""

import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.estimates.flags import judge
from analysis.estimates.statistics import standard_error, tail
from analysis.estimates.tails import rarely_hit
from simulate.ensembles import ENSEMBLES
from simulate.methods import METHODS
from simulate.models.problem import Problem

QUANTILES = {f"eps_g_q{percent:02d}": percent / 100 for percent in (5, 25, 75, 95)}
_HOLDS_OUT = {name: ensemble.holds_out for name, ensemble in ENSEMBLES.items()}


def with_rough_excess(problem: Problem, samples: pd.DataFrame) -> pd.DataFrame:
    """Add the column that sets and methods are compared by. It is `excess`, where ε₀ is known."""
    model, held_out = problem.model, samples["ensemble"].map(_HOLDS_OUT).astype(bool)
    if model.eps_0_is_bound:  # the search may have ended elsewhere when the samples were made
        samples = samples.assign(excess=(samples["eps_g"] - model.eps_0).mask(held_out))
    offset = np.where(held_out, 0.0, model.eps_offset)
    return samples.assign(
        eps_offset=offset,
        eps_bayes=samples.get("eps_bayes", math.nan),
        rough_excess=samples["excess"].fillna(samples["eps_g"] - offset),
    )


def measure(problem: Problem, sets: pd.DataFrame, exact: pd.DataFrame | None) -> dict[str, Any]:
    """A point's statistics, without those that its status does not allow.

    Args:
        sets: Its rows, from `with_rough_excess`.
        exact: The rows of the method `exact` on the same sets, to check a sampler against.
    """
    row: dict[str, Any] = {
        "training_sets": len(sets),
        "flagged_sets": int((sets["status"] != "ok").sum()),
        "ess_min": sets["ess"].min(),
        "r_hat_max": sets["r_hat"].max(),
        "divergences": sets["divergences"].sum(min_count=1),
        **sets[["acceptance", "rungs", "swap_rate", "round_trips"]].mean(),
    }
    if not sets["status"].isin(["ok", "heavy_tail", "unmixed"]).all():
        row["status"], row["advice"] = judge(problem, sets, {})
        return row | {"eps_g": math.inf if (sets["eps_g"] == math.inf).any() else math.nan}

    drawn = ENSEMBLES[sets["ensemble"].iloc[0]].draws_sets
    for name in "eps_g", "eps_t", "excess", "eps_bayes":
        row[name] = sets[name].mean(skipna=False)
    row["eps_g_se"] = _standard_error(sets["rough_excess"], sets["eps_g_se"], drawn=drawn)
    row["eps_t_se"] = _standard_error(sets["eps_t"], sets["eps_t_se"], drawn=drawn)
    row["eps_bayes_se"] = standard_error(sets["eps_bayes"].to_numpy())
    row |= _over_single_sets(sets, drawn=drawn)
    if sets["step_bias"].notna().all():
        row["step_bias"] = sets["step_bias"].mean()
        of_two_chains = 2**0.5 * sets["eps_g_se"]
        row["step_bias_se"] = _standard_error(sets["step_bias"], of_two_chains, drawn=False)
    if exact is not None:
        row["z_exact"] = paired_z(sets, exact, "rough_excess", "eps_g_se")
    if sets["log_z"].notna().all():
        size, temperature = sets["P"].iloc[0], sets["T"].iloc[0]
        free = (-temperature * sets["log_z"] if temperature else size * sets["eps_t"]).to_numpy()
        row["free_energy"], row["free_energy_se"] = free.mean(), standard_error(free)

    row["status"], row["advice"] = judge(problem, sets, row)
    if row["status"] != "ok":
        row["eps_g_se"] = row["eps_bayes_se"] = math.nan
    if row["status"] == "unmixed" or (drawn and rarely_hit(problem, sets)):
        row["eps_t_se"] = math.nan
    return row


def paired_z(sets: pd.DataFrame, exact: pd.DataFrame, column: str, se_column: str) -> float:
    """A sampler less `exact`, in standard errors. On the same sets, only the chains' count."""
    expected = exact.set_index("set")[column].reindex(sets["set"])
    difference = (sets.set_index("set")[column] - expected).sum(skipna=False)
    error = np.hypot.reduce(sets[se_column].to_numpy(), initial=0.0)
    return float(difference / error) if error else math.nan


def _over_single_sets(sets: pd.DataFrame, *, drawn: bool) -> dict[str, float]:
    """The quantiles and the tail of single sets, even where a row is a mean over many."""
    suffix = "" if METHODS[sets["method"].iloc[0]].one_set_a_row else "_single"
    eps_g, excess = sets[f"eps_g{suffix}"], sets[f"excess{suffix}"]
    found = {"eps_g_median": eps_g.median(), "excess_median": excess.median()}
    found |= dict(zip(QUANTILES, eps_g.quantile([*QUANTILES.values()]), strict=True))
    if drawn:
        upper = tail(excess.fillna(eps_g - sets["eps_offset"]).to_numpy())
        found |= {"tail_index": upper.k_hat, "largest_share": upper.largest_share}
    return found


def _standard_error(values: pd.Series, own_errors: pd.Series, *, drawn: bool) -> float:
    """The scatter over rows includes any error of a row's own, which is therefore its floor.

    One `drawn` training set says nothing of the scatter, but one repeat of a chain needs none.
    """
    floor = np.hypot.reduce(own_errors.fillna(0.0).to_numpy(), initial=0.0) / len(own_errors)
    larger = np.maximum if drawn else np.fmax
    return float(larger(standard_error(values.to_numpy()), floor))
