"""A point's status, from its sets' own and from what only all of them together can show."""

import pandas as pd
from scipy.special import chdtrc

from simulate.ensembles import ENSEMBLES
from simulate.experiment import Experiment
from simulate.models.problem import Problem
from simulate.status import STATUSES

_MAX_Z = 6.0
_MIN_HITS = 10  # expected on one unit, over all the sets
_MAX_SCATTER = 4.0  # of repeats, as a multiple of the variance that each claims


def judge(
    problem: Problem, sets: pd.DataFrame, found: dict[str, float], *, heavy: bool
) -> tuple[str, str]:
    """The status, and what to change. `found` holds the point's statistics."""
    experiment = problem.experiment
    status = max(sets["status"].unique(), key=STATUSES.index)
    if status != "ok":
        return status, _advice(experiment, status)
    if abs(found.get("z_exact", 0)) > _MAX_Z:
        return "unmixed", f"the sampler disagrees with exact: {_advice(experiment, 'unmixed')}"
    if abs(found.get("step_bias", 0)) > max(4 * found.get("step_bias_se", 0), found["eps_g_se"]):
        return "unmixed", "the step's bias exceeds the error: lower sampler.step_size, or use hmc"
    if not _draws_sets(sets) and _repeats_disagree(sets):
        return "unmixed", f"independent repeats disagree: {_advice(experiment, 'unmixed')}"
    if rarely_hit(problem, sets):
        return "heavy_tail", "too few examples met any unit: widen the units, or raise P"
    return ("heavy_tail", _advice(experiment, "heavy_tail")) if heavy else ("ok", "")


def rarely_hit(problem: Problem, sets: pd.DataFrame) -> bool:
    """Whether the scatter comes from examples so rare that these sets may hold none of them."""
    basis = problem.model.basis
    if not basis or not _draws_sets(sets):
        return False
    return bool(basis.hit_rate * sets["P"].iloc[0] * len(sets) < _MIN_HITS)


def _draws_sets(sets: pd.DataFrame) -> bool:
    return ENSEMBLES[sets["ensemble"].iloc[0]].draws_sets


def _repeats_disagree(sets: pd.DataFrame) -> bool:
    claimed, freedom = (sets["eps_g_se"] ** 2).mean(), len(sets) - 1
    if not (claimed > 0 and freedom):
        return False
    scatter = sets["eps_g"].var() / claimed
    return bool(scatter > _MAX_SCATTER and chdtrc(freedom, scatter * freedom) < 1e-6)


def _advice(experiment: Experiment, status: str) -> str:
    sampler, adaptive = experiment.sampler, experiment.student.adaptive
    if status == "heavy_tail" and experiment.sweep.training_sets < 100:
        return "use the median and quantiles; for a mean, raise sweep.training_sets or P"
    if status == "unmixed":
        remedies = {
            "set sampler.precondition = true": not sampler.precondition,
            "set sampler.tempering = true": adaptive and not sampler.tempering,
            "leave sampler.step_size to tune itself": sampler.step_size is not None,
            "use the method hmc": adaptive and "hmc" not in experiment.sweep.methods,
            "raise sampler.steps and sampler.warmup": True,
        }
        return ", or ".join(remedy for remedy, applies in remedies.items() if applies)
    return {
        "heavy_tail": "use the median and quantiles; for a mean, raise P or lower prior.weights",
        "diverged": "lower sampler.step_size, or use mala or hmc",
        "ill_conditioned": "raise T, lower prior.weights, or use fewer or narrower units",
        "improper": "give prior.weights a finite value, or use P ≥ k and no duplicate units",
    }[status]
