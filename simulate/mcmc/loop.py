"""The one compiled loop that advances chains, whatever their move and their potential."""

import math
from typing import NamedTuple

from simulate.mcmc.chains import Chains, Info, Window
from simulate.mcmc.diagnostics import RunningSums, add_draws, blank_sums
from simulate.mcmc.potential import VIRIAL, Potential
from simulate.mcmc.samplers.sampler import Move, State
from simulate.mcmc.tempering import exchange
from simulate.numerics.linalg import copy, dot
from theory.arrays import Array
from theory.compiling.jit import kernel, spliced

# Of a trajectory's length, on every rung but the coldest. Swaps renew the hot ones as well.
_HOT_SHARE = 0.5
_NO_SUMS = blank_sums(systems=1, chains=1, draws=1, averaged=0, watched=0)


class Dynamics(NamedTuple):
    """How chains move, and a flag that ends the loop soon after `stop[0]` is set."""

    move: Move
    potential: Potential
    stop: Array


def advance(
    dynamics: Dynamics, chains: Chains, window: Window, info: Info, sums: RunningSums | None = None
) -> None:
    """Run a window, filling `info`. If that has columns, each draw is observed into `sums`."""
    _advance(dynamics, chains, window, info, sums or _NO_SUMS)
    if dynamics.stop[0]:
        raise InterruptedError("the chains were stopped")


@kernel
def _advance(
    dynamics: Dynamics, chains: Chains, window: Window, info: Info, sums: RunningSums
) -> None:
    systems, count, rungs = chains.step_sizes.shape
    potential, slots = dynamics.potential, info.draws.positions.shape[2]
    draws = (window.steps + window.thin - 1) // window.thin
    tunes = not math.isnan(window.tune_to)
    for index in range(systems * count):
        system, chain = index // count, index % count
        if not window.active[system]:
            continue
        energies, step_sizes = info.energies[system, chain], chains.step_sizes[system, chain]
        for rung in range(rungs):
            position, gradient = chains.positions[system, chain, rung], info.scratch.gradients[rung]
            energies[rung] = potential.evaluate(system, position, gradient, chains.betas[rung])

        slot, finite = 0, True
        for draw in range(draws):
            steps = min(window.thin, window.steps - draw * window.thin)
            # Robbins and Monro's, in ln of the step size.
            gain = 3 / (draw + 3) ** 0.8 if tunes else 0.0
            for rung in range(rungs):
                state = state_of(chains, info, system, chain, rung)
                energy, size, accepted = energies[rung], step_sizes[rung], 0.0
                for _ in range(steps):
                    if dynamics.stop[0]:
                        return
                    energy, acceptance = dynamics.move.step(potential, state, energy, size)
                    if math.isnan(acceptance):
                        info.divergences[system, chain, rung] += 1
                    else:
                        accepted += acceptance
                finite = finite and math.isfinite(energy)
                energies[rung] = energy
                info.acceptance[system, chain, rung] += accepted
                if tunes:
                    step_sizes[rung] *= math.exp(gain * (accepted / steps - window.tune_to))
                copy(state.position, info.draws.positions[chain, rung, slot])
                copy(state.gradient, info.draws.gradients[chain, rung, slot])
            if not finite:
                energies[0] = math.nan
                break
            if rungs > 1:
                exchange(potential, chains, info, (system, chain), (draw, draws))

            slot += 1
            if slot == slots or draw == draws - 1:
                if info.draws.values.shape[2]:
                    values = _observe(potential, chains, info, (system, chain), slot)
                    add_draws(sums, system, chain, draw + 1 - slot, values)
                slot = 0


@spliced
def state_of(chains: Chains, info: Info, system: int, chain: int, rung: int) -> State:
    """One chain at one rung, as a move takes it."""
    return State(
        system=system,
        dimension=chains.dimension,
        beta=chains.betas[rung],
        position=chains.positions[system, chain, rung],
        gradient=info.scratch.gradients[rung],
        momentum=chains.momenta[system, chain, rung],
        proposal=info.scratch.proposals[0],
        proposal_gradient=info.scratch.proposal_gradients[0],
        metric=chains.metrics[system, chain, rung],
        time_scale=chains.time_scale * (_HOT_SHARE if rung else 1.0),
        stream=chains.streams[system, chain],
    )


@spliced
def _observe(
    potential: Potential, chains: Chains, info: Info, which: tuple[int, int], filled: int
) -> Array:
    """The values at the draws in the first `filled` slots. Many at once cost less each."""
    system, chain = which
    positions, values = info.draws.positions[chain, 0, :filled], info.draws.values[chain, :filled]
    potential.observe(system, positions, chains.betas[0], values)
    for slot in range(filled):
        virial = dot(positions[slot], info.draws.gradients[chain, 0, slot])
        values[slot, VIRIAL] = virial / chains.dimension
    return values
