"""The compiled loop that takes a Langevin path, and a coarse copy on its noise, to a later time.

A mode that is still relaxing at time τ has a rate near 1/τ. So a step of GRADE × τ leaves about
the same relative bias at every time, and steps may grow until stability bounds them. They are held
constant over a *stretch*, which starts from fresh noise. Its first step then lasts only half of
its size, in its drift and its noise alike.
"""

import math
from typing import NamedTuple

from simulate.mcmc.chains import Chains, Info
from simulate.mcmc.loop import state_of
from simulate.mcmc.potential import Potential
from simulate.mcmc.samplers.langevin import after_noise, before_noise
from simulate.mcmc.samplers.sampler import State, push
from simulate.numerics.linalg import clear, copy, dot
from simulate.numerics.streams import fill_normal
from theory.arrays import Array
from theory.compiling.jit import kernel, spliced

GRADE = 2e-3
_STRETCH = 256  # whole steps
_POWER_ITERATIONS, _NUDGE = 4, 1e-5


class Pace(NamedTuple):
    """How paths get from `start` to `end`. A path that needs over `most_steps` is given up."""

    start: float
    end: float
    step: float  # of the coarse copy, or NaN to choose it
    reach: float  # the largest step × curvature to choose
    stiffness: Array  # each system's largest curvature, or the least to allow for if it is measured
    measures_stiffness: bool
    stiffest: Array  # the direction in which it was last found, for each position
    steps: Array  # taken by each path and its coarse copy together, over (system, chain)
    most_steps: int
    stop: Array


@kernel
def advance_coupled(potential: Potential, chains: Chains, info: Info, pace: Pace) -> None:
    """Rung 0 is the path and rung 1 its coarse copy. A lost path leaves NaN in `info.energies`."""
    systems, count = pace.steps.shape
    for index in range(systems * count):
        system, chain = index // count, index % count
        energies, now = info.energies[system, chain], pace.start
        path = state_of(chains, info, system, chain, 0)
        coarse = state_of(chains, info, system, chain, 1)
        while now < pace.end and math.isfinite(energies[0] + energies[1]) and not pace.stop[0]:
            fill_normal(path.stream, path.momentum[: path.dimension])
            copy(path.momentum, coarse.momentum)
            stiffness = pace.stiffness[system]
            for rung in range(2):
                state = coarse if rung else path
                potential.evaluate(system, state.position, state.gradient, state.beta)
                if pace.measures_stiffness:
                    direction = pace.stiffest[system, chain, rung]
                    stiffness = max(stiffness, _largest_curvature(potential, state, direction))

            size = pace.step
            if math.isnan(size):
                size = min(pace.reach / stiffness, GRADE * max(now, 1 / stiffness))
            left = pace.end - now
            if not (pace.steps[system, chain] < pace.most_steps and left / size < 1e15):
                energies[0] = math.nan
                break
            stretches = math.ceil(left / size / _STRETCH)
            length = left / max(stretches, 1)
            steps = math.ceil(length / size + 0.5)
            energies[0], energies[1] = _stretch(potential, path, coarse, length, steps)
            if steps > 2 and length / (steps - 0.5) * stiffness >= 2:  # its steps are unstable
                energies[0] = math.nan
            pace.steps[system, chain] += 3 * steps
            now = now + length if stretches > 1 else pace.end


@spliced
def _stretch(
    potential: Potential, path: State, coarse: State, length: float, steps: int
) -> tuple[float, float]:
    """Take `steps` steps of the coarse copy, and twice as many of the path. Returns their U."""
    half, whole = length / (2 * steps - 0.5), length / (steps - 0.5)
    energy = coarse_energy = 0.0
    for _ in range(steps):
        before_noise(coarse, whole)
        clear(coarse.momentum[None])
        for _ in range(2):
            before_noise(path, half)
            fill_normal(path.stream, path.momentum[: path.dimension])
            push(coarse.momentum, math.sqrt(0.5), coarse.metric, path.momentum, coarse.momentum)
            energy = after_noise(potential, path, half)
        coarse_energy = after_noise(potential, coarse, whole)
    return energy, coarse_energy


@spliced
def _largest_curvature(potential: Potential, state: State, direction: Array) -> float:
    """By power iteration on differences of ∇U, from the last direction and a little noise."""
    push(direction, 0.1 / math.sqrt(state.dimension), state.metric, state.momentum, direction)
    curvature = math.sqrt(dot(direction, direction))
    for _ in range(_POWER_ITERATIONS):
        push(state.position, _NUDGE / curvature, state.metric, direction, state.proposal)
        potential.evaluate(state.system, state.proposal, state.proposal_gradient, state.beta)
        for i in range(state.dimension):
            direction[i] = (state.proposal_gradient[i] - state.gradient[i]) / _NUDGE
        curvature = math.sqrt(dot(direction, direction)) + 1e-150
    for i in range(state.dimension):
        direction[i] /= curvature
    return curvature
