"""A point's status, from its sets' own and from what only all of them together can show."""

import pandas as pd
from scipy.special import chdtrc

from analysis.estimates.tails import doubt
from simulate.common.status import STATUSES
from simulate.ensembles import ENSEMBLES
from simulate.experiment import Experiment
from simulate.models.problem import Problem

_MAX_Z = 6.0
_MAX_SCATTER = 4.0  # of repeats, as a multiple of the variance that each claims
_ADVICE = {
    "diverged": "lower sampler.step_size, or use mala or hmc",
    "ill_conditioned": "raise T, lower prior.weights, or use fewer or narrower units",
    "improper": "give prior.weights a finite value, or use P ≥ k and no duplicate units",
}


def judge(problem: Problem, sets: pd.DataFrame, found: dict[str, float]) -> tuple[str, str]:
    """The status, and what to change. `found` holds the point's statistics."""
    status = max(sets["status"].unique(), key=STATUSES.index)
    if status in _ADVICE:
        return status, _ADVICE[status]
    mixing = _how_to_mix(problem.experiment)
    if status == "unmixed":
        return status, mixing
    if abs(found.get("z_exact", 0)) > _MAX_Z:
        return "unmixed", f"the sampler disagrees with exact: {mixing}"
    if abs(found.get("step_bias", 0)) > max(4 * found.get("step_bias_se", 0), found["eps_g_se"]):
        return "unmixed", "the step's bias exceeds the error: lower sampler.step_size, or use hmc"
    if ENSEMBLES[sets["ensemble"].iloc[0]].draws_sets:
        advice = doubt(problem, sets, unreached=status == "heavy_tail")
        return "heavy_tail" if advice else "ok", advice
    if _repeats_disagree(sets):
        return "unmixed", f"independent repeats disagree: {mixing}"
    return "ok", ""


def _repeats_disagree(sets: pd.DataFrame) -> bool:
    claimed, freedom = (sets["eps_g_se"] ** 2).mean(), len(sets) - 1
    if not (claimed > 0 and freedom):
        return False
    scatter = sets["eps_g"].var() / claimed
    return bool(scatter > _MAX_SCATTER and chdtrc(freedom, scatter * freedom) < 1e-6)


def _how_to_mix(experiment: Experiment) -> str:
    sampler, adaptive = experiment.sampler, experiment.student.adaptive
    remedies = {
        "set sampler.precondition = true": not sampler.precondition,
        "set sampler.tempering = true": adaptive and not sampler.tempering,
        "leave sampler.step_size to tune itself": sampler.step_size is not None,
        "use the method hmc": adaptive and "hmc" not in experiment.sweep.methods,
        "raise sampler.steps and sampler.warmup": True,
        'set sampler.start = "target" if chains from the prior cannot find the best fit': (
            adaptive and sampler.start == "dispersed"
        ),
    }
    return ", or ".join(remedy for remedy, applies in remedies.items() if applies)
