"""Replica exchange, on a ladder of temperatures from the one asked for up to the prior itself.

Even and odd pairs of rungs swap in turn, which makes replicas drift along the ladder instead of
diffusing. That, and the spacing of the rungs, follow Syed, Bouchard-Côté, Deligiannidis and Doucet.
"""

import math

import numpy as np

from simulate.mcmc.chains import Chains, Info
from simulate.mcmc.potential import Potential
from simulate.numerics.linalg import copy
from simulate.numerics.streams import uniform
from theory.arrays import Array
from theory.compiling.jit import inlined, spliced

MAX_RUNGS = 48
_REJECTION = 0.5  # of swaps; the best for a ladder that replicas drift along
_DESCENDING, _ASCENDING = 1, 2


def first_ladder(beta: float, prior_beta: float, dimension: int) -> Array:
    """Rungs from β down to the prior itself, β = 0, evenly spaced in ln(β + prior_beta)."""
    span = math.log1p(beta / prior_beta)
    rungs = min(2 + math.ceil(span * math.sqrt(dimension) / 2.5), MAX_RUNGS)
    return _betas(np.linspace(span, 0, rungs), beta, prior_beta)


def respace_ladder(chains: Chains, rates: Array, prior_beta: float) -> Chains:
    """Choose the rungs, and how many, so that every pair rejects about half of its swaps."""
    barrier = np.concatenate([[0], np.cumsum(np.maximum(1 - rates, 0.01))])
    rungs = min(1 + math.ceil(barrier[-1] / _REJECTION), MAX_RUNGS)
    marks = np.linspace(0, barrier[-1], rungs)
    heights = np.interp(marks, barrier, np.log1p(chains.betas / prior_beta))
    nearest = np.rint(np.interp(marks, barrier, np.arange(len(barrier)))).astype(int)
    over_rungs = ("positions", "momenta", "step_sizes", "metrics", "headings")
    copied = {name: getattr(chains, name).take(nearest, axis=2) for name in over_rungs}
    return chains._replace(betas=_betas(heights, chains.betas[0], prior_beta), **copied)


def swap_rates(info: Info, draws: int) -> Array:
    """The acceptance between each rung and the next, over (system, pair). Even pairs go first."""
    sums = info.swaps[..., :-1].mean(axis=1)
    return sums / ((draws + 1 - np.arange(sums.shape[1]) % 2) // 2)


def log_partition(bridges: Array) -> tuple[Array, Array]:
    """Each system's ln Z, which is 0 for the prior, and its standard error, from `Info.bridges`.

    A swap evaluates both rungs' U at both positions, which is all that the geometric bridge of
    Meng and Wong (1996) needs. With Δ = U_cold - U_hot,

        Z_cold / Z_hot = ⟨exp(-Δ/2)⟩_hot / ⟨exp(Δ/2)⟩_cold.

    The error is a jackknife over the parts of each chain.
    """
    systems, count, parts, rungs, _ = bridges.shape
    groups = bridges.reshape(systems, count * parts, rungs, 2)[:, :, :-1]

    def from_groups(some: Array) -> Array:
        sums = np.logaddexp.reduce(some, axis=1)
        return np.sum(sums[..., 0] - sums[..., 1], axis=1)

    with np.errstate(invalid="ignore"):  # a failed system has no sums
        without = [from_groups(np.delete(groups, n, axis=1)) for n in range(count * parts)]
        return from_groups(groups), np.std(without, axis=0) * math.sqrt(count * parts - 1)


@spliced
def exchange(
    potential: Potential, chains: Chains, info: Info, which: tuple[int, int], when: tuple[int, int]
) -> None:
    """Offer swaps to the even or the odd pairs of rungs of one (system, chain).

    Args:
        when: The number of the draw, and how many the window has.
    """
    (system, chain), (draw, draws) = which, when
    bridges = info.bridges[system, chain, draw * info.bridges.shape[2] // draws]
    positions, headings = chains.positions[system, chain], chains.headings[system, chain]
    energies, scratch = info.energies[system, chain], info.scratch
    proposals, gradients = scratch.proposals, scratch.proposal_gradients
    for cold in range(draw % 2, len(positions) - 1, 2):
        hot = cold + 1
        copy(positions[hot], proposals[0])
        copy(positions[cold], proposals[1])
        cooled = potential.evaluate(system, proposals[0], gradients[0], chains.betas[cold])
        heated = potential.evaluate(system, proposals[1], gradients[1], chains.betas[hot])
        bridges[cold, 0] = _log_sum(bridges[cold, 0], (energies[hot] - cooled) / 2)
        bridges[cold, 1] = _log_sum(bridges[cold, 1], (energies[cold] - heated) / 2)
        gain = energies[cold] + energies[hot] - cooled - heated
        acceptance = math.exp(min(gain, 0.0)) if math.isfinite(gain) else 0.0
        info.swaps[system, chain, cold] += acceptance
        if uniform(chains.streams[system, chain]) < acceptance:
            for row in range(2):
                copy(proposals[row], positions[cold + row])
                copy(gradients[row], scratch.gradients[cold + row])
            energies[cold], energies[hot] = cooled, heated
            headings[cold], headings[hot] = headings[hot], headings[cold]
    if headings[0] == _DESCENDING:
        info.round_trips[system, chain] += 1
    headings[0] = _ASCENDING
    if headings[-1] == _ASCENDING:
        headings[-1] = _DESCENDING


@inlined
def _log_sum(total: float, term: float) -> float:
    """ln(e^total + e^term). A term that float64 could not evaluate is a position of no weight."""
    if not math.isfinite(term):
        return total
    return max(total, term) + math.log1p(math.exp(-abs(total - term)))


def _betas(heights: Array, beta: float, prior_beta: float) -> Array:
    return np.concatenate([[beta], prior_beta * np.expm1(heights[1:])])
