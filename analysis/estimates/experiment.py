"""The summary of one experiment: each point's estimates, beside the theory and the gap to it."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.estimates.point import QUANTILES, measure, with_derived_columns
from analysis.estimates.provenance import KEYS, require_own_samples
from analysis.estimates.statistics import standard_error
from analysis.estimates.tails import pilots
from analysis.forecast import FORECAST, as_rmse
from analysis.theories import FINITE_SETS, MEAN_PREDICTOR, TRAINING, predictions
from simulate.ensembles import ENSEMBLES, Ensemble
from simulate.experiment import Point
from simulate.methods import METHODS
from simulate.models.problem import Problem
from theory.curves import CURVES

_QUARTILES_AND_TAILS = [level for level in QUANTILES if level != "median"]
COLUMNS = [
    *(*KEYS, "alpha", "alpha_beta", "training_sets"),
    *("eps_g", "eps_g_se", "eps_g_median", "eps_t", "eps_t_se", "status", "eps_0", *CURVES),
    *("excess", "excess_median", "ratio", "ratio_se", "gap", "gap_prior"),
    *("gap_t_eff", "gap_t_eff_se", "gap_kappa", "gap_kappa_se"),
    *("learning_coefficient", "learning_coefficient_se", "z_exact"),
    *(f"eps_g_{level}" for level in _QUARTILES_AND_TAILS),
    *("tail_index", "largest_share", "free_energy", "free_energy_se", *TRAINING),
    *("flagged_sets", "acceptance", "ess_min", "r_hat_max", "divergences"),
    *("step_bias", "step_bias_se", "rungs", "swap_rate", "round_trips", "advice", "theory_note"),
    *("eps_bayes", "eps_bayes_se", "rmse", "rmse_se", *FORECAST),
    *("excess_se", "log_evidence", "log_evidence_se", *MEAN_PREDICTOR),
    *(f"excess_{level}" for level in _QUARTILES_AND_TAILS),
    *(f"eps_bayes_{level}" for level in QUANTILES),
    *("overlap", "overlap_se", "specialisation", "specialisation_se", "free_energy_note"),
]


class Estimate(NamedTuple):
    """A row of the summary, with the rows of samples that it comes from."""

    row: dict[str, Any]
    sets: pd.DataFrame
    problem: Problem


def summarise_experiment(problem: Problem, samples: pd.DataFrame) -> pd.DataFrame:
    """`summarise`, for one experiment."""
    return pd.DataFrame(
        [point.row for point in estimate(problem, samples).values()], columns=COLUMNS
    )


def estimate(problem: Problem, samples: pd.DataFrame) -> dict[tuple[Any, ...], Estimate]:
    """By its ensemble, method, P and T, each point that has samples."""
    if "time" in samples:
        raise ValueError("these are paths, which `summarise_dynamics` takes")
    require_own_samples(problem, samples)
    theory = predictions(problem).set_index(["P", "T"], drop=False)
    groups = dict(iter(with_derived_columns(problem, samples).groupby(KEYS, sort=False)))
    for name in (name for name, ensemble in ENSEMBLES.items() if ensemble.draws_sets):
        pilots(
            problem, name, {Point(int(key[2]), float(key[3])) for key in groups if key[0] == name}
        )
    found = {}
    for (ensemble, method, *point), sets in groups.items():
        row = {"ensemble": ensemble, "method": method}
        row |= _theories_of(ENSEMBLES[ensemble], theory.loc[tuple(point)].to_dict())
        checked = method != "exact" and METHODS[method].one_set_a_row
        exact = groups.get((ensemble, "exact", *point)) if checked else None
        row |= measure(problem, sets, exact)
        errors = (row.get(name, math.nan) for name in ("eps_bayes", "eps_bayes_se"))
        row["rmse"], row["rmse_se"] = as_rmse(problem.experiment, *errors)
        sets = sets.assign(
            gap_kappa=sets["excess_clean"] - row["high_t_prior_excess"],
            gap_t_eff=sets["excess"] - sets["excess_clean"],
        )
        for name in "gap_kappa", "gap_t_eff":
            values = sets[name].to_numpy()
            with np.errstate(invalid="ignore"):  # an improper set has an infinite excess
                row[name], row[f"{name}_se"] = values.mean(), standard_error(values)
        found[ensemble, method, *point] = Estimate(row | gaps_to_the_limit(row), sets, problem)
    return found


def _theories_of(ensemble: Ensemble, theory: dict[str, Any]) -> dict[str, Any]:
    """A row of `predictions`, less the theories that are about another ensemble."""
    if ensemble.holds_out:
        others = [
            "eps_0",
            *CURVES,
            *TRAINING,
            *MEAN_PREDICTOR,
            *(f"{name}_excess" for name in CURVES),
        ]
        return theory | dict.fromkeys(others, math.nan) | {"theory_note": theory["held_out_note"]}
    if not ensemble.draws_sets:
        others = [*FINITE_SETS, *TRAINING, *FORECAST]
        others += [f"{name}_eps_bayes" for name in FINITE_SETS]
        return theory | dict.fromkeys(others, math.nan) | {"theory_note": theory["limit_note"]}
    return theory


def gaps_to_the_limit(row: dict[str, Any]) -> dict[str, float]:
    """Eq. 18 → `high_t_prior` → these sets, labelled by the best student → these sets.

    The three steps are the dropped prior, P against κ, and T against T_eff. They add up exactly.
    The row has the last two already, which it loses unless it is "ok".
    """
    if row["status"] != "ok" or row["excess"] < 0:  # training can beat the best ε₀ found
        return dict.fromkeys(["gap_kappa", "gap_kappa_se", "gap_t_eff", "gap_t_eff_se"], math.nan)
    limit, kept, excess = row["high_t_excess"], row["high_t_prior_excess"], row["excess"]
    gaps = {"gap": excess - limit, "gap_prior": kept - limit}
    if row["T"] > 0:
        for name, scale in ("ratio", 1 / limit), ("learning_coefficient", row["P"] / row["T"]):
            gaps |= {name: excess * scale, f"{name}_se": row["excess_se"] * scale}
    return gaps
