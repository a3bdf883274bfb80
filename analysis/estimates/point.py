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
from simulate.models.model import ORDER_PARAMETERS
from simulate.models.problem import Problem

QUANTILES = {"median": 0.5, "q05": 0.05, "q25": 0.25, "q75": 0.75, "q95": 0.95}
WITH_QUANTILES = ("eps_g", "excess", "eps_bayes")
_FEWEST_ROUND_TRIPS = 2  # on a set, on average, for the rungs to be in equilibrium with each other
_HOLDS_OUT = {name: ensemble.holds_out for name, ensemble in ENSEMBLES.items()}


def with_derived_columns(problem: Problem, samples: pd.DataFrame) -> pd.DataFrame:
    """Add what each set gives beyond its stored columns.

    `rough_excess` is what sets and methods are compared by. It is `excess`, where ε₀ is known.
    """
    model, held_out = problem.model, samples["ensemble"].map(_HOLDS_OUT).astype(bool)
    if model.eps_0_is_bound:  # the search may have ended elsewhere when the samples were made
        samples = samples.assign(excess=(samples["eps_g"] - model.eps_0).mask(held_out))
    offset = np.where(held_out, 0.0, model.eps_offset)
    frozen = (samples["P"] * samples["eps_t"]).where(samples["log_z"].notna())
    proper = problem.experiment.prior.weights < math.inf
    absent = (name for name in ("log_z_se", *ORDER_PARAMETERS) if name not in samples)
    return samples.assign(
        **dict.fromkeys(absent, math.nan),
        free_energy=frozen.where(samples["T"] == 0, -samples["T"] * samples["log_z"]),
        log_evidence=log_evidence(samples) if proper else math.nan,
        eps_bayes_single=samples.get("eps_bayes_single", math.nan),
        eps_offset=offset,
        eps_bayes=samples.get("eps_bayes", math.nan),
        rough_excess=samples["excess"].fillna(samples["eps_g"] - offset),
    )


def log_evidence(samples: pd.DataFrame) -> pd.Series:
    """ln p(labels | inputs) = ln Z - (P/2) ln 2πT, for noise of variance T and a proper prior."""
    has_labels = samples["ensemble"].map(
        {name: each.draws_sets for name, each in ENSEMBLES.items()}
    )
    temperature = samples["T"].where(has_labels.astype(bool) & (samples["T"] > 0))
    return samples["log_z"] - samples["P"] / 2 * np.log(2 * math.pi * temperature)


def measure(problem: Problem, sets: pd.DataFrame, exact: pd.DataFrame | None) -> dict[str, Any]:
    """A point's statistics, without those that its status does not allow.

    Args:
        sets: Its rows, from `with_derived_columns`.
        exact: The rows of the method `exact` on the same sets, to check a sampler against.
    """
    row = {"training_sets": len(sets)} | diagnostics(sets)
    if not sets["status"].isin(["ok", "heavy_tail", "unmixed"]).all():
        row["status"], row["advice"] = judge(problem, sets, {})
        return row | {"eps_g": math.inf if (sets["eps_g"] == math.inf).any() else math.nan}

    drawn = ENSEMBLES[sets["ensemble"].iloc[0]].draws_sets
    for name in "eps_g", "eps_t", "excess":
        row[name] = sets[name].mean(skipna=False)
    for name in "eps_bayes", *ORDER_PARAMETERS:
        row[name] = sets[name].mean(skipna=False)
        row[f"{name}_se"] = standard_error(sets[name].to_numpy())
    row |= _from_log_z(problem, sets, drawn=drawn)
    row["eps_g_se"] = _standard_error(sets["rough_excess"], sets["eps_g_se"], drawn=drawn)
    row["eps_t_se"] = _standard_error(sets["eps_t"], sets["eps_t_se"], drawn=drawn)
    row["excess_se"] = math.nan if math.isnan(row["excess"]) else row["eps_g_se"]
    row |= over_single_sets(sets, drawn=drawn)
    if sets["step_bias"].notna().all():
        row["step_bias"] = sets["step_bias"].mean()
        of_two_chains = 2**0.5 * sets["eps_g_se"]
        row["step_bias_se"] = _standard_error(sets["step_bias"], of_two_chains, drawn=False)
    if exact is not None:
        row["z_exact"] = paired_z(sets, exact, "rough_excess", "eps_g_se")

    row["status"], row["advice"] = judge(problem, sets, row)
    withhold_errors(row)
    if drawn and rarely_hit(problem, sets):
        row["eps_t_se"] = math.nan
    return row


def _from_log_z(problem: Problem, sets: pd.DataFrame, *, drawn: bool) -> dict[str, Any]:
    """The free energy and the evidence, or why an adaptive network has neither."""
    if problem.experiment.student.adaptive:
        if not problem.experiment.sampler.tempering:
            return {"free_energy_note": "no ladder reaches the prior: set sampler.tempering = true"}
        if sets["log_z"].isna().any():
            return {"free_energy_note": "the samples hold no ln Z: run them again"}
        if sets["round_trips"].mean() < _FEWEST_ROUND_TRIPS:
            return {"free_energy_note": "replicas seldom reach the prior: raise sampler.steps"}
    row: dict[str, Any] = {"free_energy_note": ""}
    for name, scale in ("free_energy", sets["T"]), ("log_evidence", 1.0):
        if not math.isnan(mean := sets[name].mean(skipna=False)):
            own_errors = scale * sets["log_z_se"]
            row |= {name: mean, f"{name}_se": _standard_error(sets[name], own_errors, drawn=drawn)}
    return row


def diagnostics(sets: pd.DataFrame) -> dict[str, Any]:
    """How the sets and their chains fared."""
    return {
        "flagged_sets": int((sets["status"] != "ok").sum()),
        "ess_min": sets["ess"].min(),
        "r_hat_max": sets["r_hat"].max(),
        "divergences": sets["divergences"].sum(min_count=1),
        **sets[["acceptance", "rungs", "swap_rate", "round_trips"]].mean(),
    }


def withhold_errors(row: dict[str, Any]) -> None:
    """Remove the error bars that a row's status does not allow."""
    if row["status"] != "ok":
        row |= dict.fromkeys(["eps_g_se", "excess_se", "eps_bayes_se", "draw_share"], math.nan)
    if row["status"] == "unmixed":
        chained = "eps_t", "free_energy", "log_evidence", *ORDER_PARAMETERS
        row |= {f"{name}_se": math.nan for name in chained}


def paired_z(sets: pd.DataFrame, exact: pd.DataFrame, column: str, se_column: str) -> float:
    """A sampler less `exact`, in standard errors. On the same sets, only the chains' count."""
    expected = exact.set_index("set")[column].reindex(sets["set"])
    difference = (sets.set_index("set")[column] - expected).sum(skipna=False)
    error = np.hypot.reduce(sets[se_column].to_numpy(), initial=0.0)
    return float(difference / error) if error else math.nan


def over_single_sets(sets: pd.DataFrame, *, drawn: bool) -> dict[str, float]:
    """The quantiles and the tail of single sets, even where a row is a mean over many."""
    suffix = "" if METHODS[sets["method"].iloc[0]].one_set_a_row else "_single"
    eps_g, excess = sets[f"eps_g{suffix}"], sets[f"excess{suffix}"]
    found: dict[str, float] = {}
    for name in WITH_QUANTILES:
        values = sets[f"{name}{suffix}"].quantile([*QUANTILES.values()])
        found |= {f"{name}_{level}": value for level, value in zip(QUANTILES, values, strict=True)}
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
