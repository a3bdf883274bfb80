"""From samples to the summary: each point's estimates, beside the theory and the gap to it."""

import math
from typing import Any

import pandas as pd

from analysis.estimates.point import QUANTILES, measure, with_rough_excess
from analysis.estimates.provenance import KEYS, require_own_samples
from analysis.estimates.statistics import standard_error
from analysis.estimates.tails import pilots
from analysis.forecast import FORECAST, as_rmse
from analysis.theories import FINITE_SETS, TRAINING, predictions
from simulate.ensembles import ENSEMBLES, Ensemble
from simulate.experiment import Point
from simulate.methods import METHODS
from simulate.models.problem import Problem
from simulate.spec.loading import Source, load_problem
from theory.curves import CURVES

COLUMNS = [
    *(*KEYS, "alpha", "alpha_beta", "training_sets"),
    *("eps_g", "eps_g_se", "eps_g_median", "eps_t", "eps_t_se", "status", "eps_0", *CURVES),
    *("excess", "excess_median", "ratio", "ratio_se", "gap", "gap_prior"),
    *("gap_t_eff", "gap_t_eff_se", "gap_kappa", "gap_kappa_se"),
    *("learning_coefficient", "learning_coefficient_se", "z_exact"),
    *(*QUANTILES, "tail_index", "largest_share", "free_energy", "free_energy_se", *TRAINING),
    *("flagged_sets", "acceptance", "ess_min", "r_hat_max", "divergences"),
    *("step_bias", "step_bias_se", "rungs", "swap_rate", "round_trips", "advice", "theory_note"),
    *("eps_bayes", "eps_bayes_se", "rmse", "rmse_se", *FORECAST),
]


def summarise(spec: Source | Problem, samples: pd.DataFrame) -> pd.DataFrame:
    """Average samples over their training sets, and set each point beside the theory.

    Args:
        spec: What the samples were made from: a preset's name, a path, a dict, or a `Spec`.
        samples: From `simulate.run` or `simulate.load_run`, or some of those rows.

    Returns:
        The table of summary.csv, with a row per `ensemble`, `method`, `P` and `T`. Look at `status`
        first: only an "ok" row has `eps_g_se`, the standard error of ε_g = ⟨⟨ε⟩⟩. `ratio` is
        (ε_g - ε₀) / (qT/2P), which is 1 where eq. 18 holds. docs/results.md lists every column.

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
    problem = load_problem(spec)
    require_own_samples(problem, samples)
    theory = predictions(problem).set_index(["P", "T"], drop=False)
    groups = dict(iter(with_rough_excess(problem, samples).groupby(KEYS, sort=False)))
    for name in (name for name, ensemble in ENSEMBLES.items() if ensemble.draws_sets):
        pilots(
            problem, name, {Point(int(key[2]), float(key[3])) for key in groups if key[0] == name}
        )
    rows = []
    for (ensemble, method, *point), sets in groups.items():
        row = {"ensemble": ensemble, "method": method}
        row |= _theories_of(ENSEMBLES[ensemble], theory.loc[tuple(point)].to_dict())
        checked = method != "exact" and METHODS[method].one_set_a_row
        exact = groups.get((ensemble, "exact", *point)) if checked else None
        row |= measure(problem, sets, exact)
        errors = (row.get(name, math.nan) for name in ("eps_bayes", "eps_bayes_se"))
        row["rmse"], row["rmse_se"] = as_rmse(problem.experiment, *errors)
        rows.append(row | _gaps(row, sets))
    return pd.DataFrame(rows, columns=COLUMNS)


def leading(summary: pd.DataFrame, ensemble: str | None = None) -> pd.DataFrame:
    """The rows of the best method that was run, in `ensemble` or else in the first that was."""
    ensemble = ensemble or min(summary["ensemble"], key=list(ENSEMBLES).index)
    rows = summary[summary["ensemble"] == ensemble]
    best = min(rows["method"], key=lambda name: METHODS[name].rank, default="")
    return rows[rows["method"] == best]


def comparable(summary: pd.DataFrame) -> pd.DataFrame:
    """The `leading` rows among the ensembles and methods with a ratio to eq. 18, if any has."""
    has_ratio = summary["ratio"].notna().groupby([summary["ensemble"], summary["method"]])
    candidates = summary[has_ratio.transform("any")]
    return leading(candidates if len(candidates) else summary)


def _theories_of(ensemble: Ensemble, theory: dict[str, Any]) -> dict[str, Any]:
    """A row of `predictions`, less the theories that are about another ensemble."""
    if ensemble.holds_out:
        others = ["eps_0", *CURVES, *TRAINING, *(f"{name}_excess" for name in CURVES)]
        return theory | dict.fromkeys(others, math.nan) | {"theory_note": theory["held_out_note"]}
    if not ensemble.draws_sets:
        others = [*FINITE_SETS, *TRAINING, *FORECAST]
        return theory | dict.fromkeys(others, math.nan) | {"theory_note": theory["limit_note"]}
    return theory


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
