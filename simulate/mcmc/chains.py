"""The state of a set's chains, and the one compiled loop that advances it."""

import math
from typing import NamedTuple

import numpy as np

from simulate.mcmc.diagnostics import Tally, count_draws
from simulate.mcmc.samplers import Walker, move
from simulate.numerics.lanes import matrix
from simulate.numerics.linalg import copy, dot
from simulate.numerics.streams import uniform
from simulate.potentials import VIRIAL, Potential
from theory.jit import kernel, spliced
from theory.networks import Array

_DESCENDING, _ASCENDING = 1, 2
_MAX_LEAPFROGS = 64.0


class Chains(NamedTuple):
    """Arrays over (chain, rung). Rung 0 has the temperature asked for; the others are hotter."""

    dimension: int  # vectors are padded beyond it, as by `lanes.matrix`
    positions: Array
    momenta: Array
    steps: Array
    metrics: Array  # with no rows for the identity
    headings: Array  # the end of the ladder that each replica touched last
    betas: Array  # by rung
    streams: Array  # by chain


class Leg(NamedTuple):
    """A stretch of `steps` steps, with a draw after every `thin`."""

    code: int
    steps: int
    thin: int
    duration: float  # of an HMC trajectory, on average
    acceptance: float = math.nan  # if given, the step sizes are tuned towards it


class Log(NamedTuple):
    """What a leg leaves, over (chain, rung). The draws are a ring: only the latest are kept."""

    positions: Array
    gradients: Array
    values: Array  # what was observed at rung 0
    acceptance: Array  # summed over steps
    blown_up: Array
    swaps: Array  # the acceptance of swaps with the next rung, summed over attempts
    round_trips: Array  # by chain
    energies: Array  # the latest U
    scratch: Array  # four vectors to work in, then the latest gradient of each rung


def advance(
    potential: Potential,
    chains: Chains,
    leg: Leg,
    tally: Tally,
    stop: Array,
    kept: int,
    columns: int,
) -> Log:
    """Run a leg, keeping the last `kept` draws. With no `columns`, nothing is observed."""
    count, rungs, _ = chains.positions.shape
    vectors = matrix(2 * count * rungs * kept + rungs + 4, chains.dimension)
    scratch, draws = vectors[: rungs + 4], vectors[rungs + 4 :]
    positions, gradients = draws.reshape(2, count, rungs, kept, -1)
    acceptance, blown_up, swaps, energies = np.zeros((4, count, rungs))
    values, trips = np.zeros((count, kept, columns)), np.zeros(count)
    log = Log(positions, gradients, values, acceptance, blown_up, swaps, trips, energies, scratch)
    _advance(potential, chains, leg, log, tally, stop)
    if stop[0]:
        raise InterruptedError("the sweep was stopped")
    return log


@kernel
def _advance(
    potential: Potential, chains: Chains, leg: Leg, log: Log, tally: Tally, stop: Array
) -> None:
    count, rungs, kept, _ = log.positions.shape
    draws, gradients = (leg.steps + leg.thin - 1) // leg.thin, log.scratch[4:]
    for chain in range(count):
        positions, energies = chains.positions[chain], log.energies[chain]
        for rung in range(rungs):
            energies[rung] = potential.evaluate(
                positions[rung], gradients[rung], chains.betas[rung]
            )
        slot = 0
        for draw in range(draws):
            length = min(leg.thin, leg.steps - draw * leg.thin)
            for rung in range(rungs):
                walker = Walker(
                    chains.dimension,
                    positions[rung],
                    gradients[rung],
                    chains.momenta[chain, rung],
                    log.scratch[0],
                    log.scratch[1],
                    chains.metrics[chain, rung],
                    chains.betas[rung],
                    chains.streams[chain],
                )
                step, energy, accepted = chains.steps[chain, rung], energies[rung], 0.0
                leapfrogs = min(leg.duration / step, _MAX_LEAPFROGS)
                for _ in range(length):
                    if stop[0]:
                        return
                    energy, acceptance = move(leg.code, potential, walker, energy, step, leapfrogs)
                    if math.isnan(acceptance):
                        log.blown_up[chain, rung] += 1
                    else:
                        accepted += acceptance
                if not math.isfinite(energy):
                    energies[rung] = math.nan
                    return
                energies[rung] = energy
                log.acceptance[chain, rung] += accepted
                if not math.isnan(leg.acceptance):  # Robbins-Monro, in ln of the step
                    miss = accepted / length - leg.acceptance
                    chains.steps[chain, rung] *= math.exp(3 * miss / (draw + 3) ** 0.8)
                copy(walker.position, log.positions[chain, rung, slot])
                copy(walker.gradient, log.gradients[chain, rung, slot])
            if rungs > 1:
                _exchange(potential, chains, chain, draw % 2, log)

            slot += 1
            if slot == kept or draw == draws - 1:
                if log.values.shape[2]:
                    seen, values = log.positions[chain, 0, :slot], log.values[chain, :slot]
                    potential.observe(seen, chains.betas[0], values)
                    for n in range(slot):
                        values[n, VIRIAL] = (
                            dot(seen[n], log.gradients[chain, 0, n]) / chains.dimension
                        )
                    count_draws(tally, chain, draw + 1 - slot, values)
                slot = 0


@spliced
def _exchange(potential: Potential, chains: Chains, chain: int, parity: int, log: Log) -> None:
    """Offer swaps to the even or the odd pairs of rungs.

    Taking the two in turn makes replicas drift along the ladder instead of diffusing.
    """
    positions, headings = chains.positions[chain], chains.headings[chain]
    energies, scratch, gradients = log.energies[chain], log.scratch, log.scratch[4:]
    for cold in range(parity, len(positions) - 1, 2):
        hot = cold + 1
        copy(positions[hot], scratch[0])
        copy(positions[cold], scratch[2])
        cooled = potential.evaluate(scratch[0], scratch[1], chains.betas[cold])
        heated = potential.evaluate(scratch[2], scratch[3], chains.betas[hot])
        gain = energies[cold] + energies[hot] - cooled - heated
        acceptance = math.exp(min(gain, 0.0)) if math.isfinite(gain) else 0.0
        log.swaps[chain, cold] += acceptance
        if uniform(chains.streams[chain]) < acceptance:
            for rung, row in (cold, 0), (hot, 2):
                copy(scratch[row], positions[rung])
                copy(scratch[row + 1], gradients[rung])
            energies[cold], energies[hot] = cooled, heated
            headings[cold], headings[hot] = headings[hot], headings[cold]
    if headings[0] == _DESCENDING:
        log.round_trips[chain] += 1
    headings[0] = _ASCENDING
    if headings[-1] == _ASCENDING:
        headings[-1] = _DESCENDING
