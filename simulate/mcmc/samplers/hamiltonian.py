"""Hamiltonian Monte Carlo (Duane, Kennedy, Pendleton and Roweth), and MALA as its shortest case."""

import math
from typing import NamedTuple

from simulate.mcmc.potential import Potential
from simulate.mcmc.samplers.sampler import DIVERGENT, Sampler, State, accept_or_reject, push
from simulate.numerics.linalg import dot
from simulate.numerics.streams import fill_normal, uniform
from theory.compiling.jit import compiled_methods, spliced_method

_MAX_MEAN_LEAPFROGS = 64.0


@compiled_methods
class Leapfrog(NamedTuple):
    """Leapfrog steps from a fresh momentum, accepted by the change in the total energy.

    A trajectory lasts about a quarter of a period, in which a Gaussian is forgotten. Its length is
    random, so that no direction is always brought back to where it began.
    """

    single: bool  # one leapfrog step of √(2 size), which is Langevin's proposal with h = size

    @spliced_method
    def step(
        self, potential: Potential, state: State, energy: float, size: float
    ) -> tuple[float, float]:
        if self.single:
            size, leapfrogs = math.sqrt(2 * size), 1
        else:
            on_average = min(math.pi / 2 * state.time_scale / size, _MAX_MEAN_LEAPFROGS)
            leapfrogs = math.ceil(on_average * (0.5 + uniform(state.stream)))

        momentum, gradient = state.momentum, state.proposal_gradient
        fill_normal(state.stream, momentum[: state.dimension])
        before, proposed = energy + dot(momentum, momentum) / 2, energy
        push(momentum, -size / 2, state.metric, state.gradient, momentum)
        position, squared = state.position, 0.0
        for left in range(leapfrogs, 0, -1):
            push(position, size, state.metric, momentum, state.proposal)
            position = state.proposal
            proposed = potential.evaluate(state.system, position, gradient, state.beta)
            if not proposed - before < DIVERGENT:
                return energy, math.nan
            squared = push(
                momentum, -size if left > 1 else -size / 2, state.metric, gradient, momentum
            )
        after = proposed + squared / 2
        return accept_or_reject(state, energy, proposed, after - before)


HMC = Sampler(
    move=Leapfrog(single=False),
    first_size=lambda dimension: 1.4 / dimension**0.25,
    size_power=0.5,
    correlation_time=lambda dimension: 1,
    acceptance=0.8,
)
MALA = Sampler(
    move=Leapfrog(single=True),
    first_size=lambda dimension: 1.3 / dimension ** (1 / 3),
    size_power=1.0,
    correlation_time=lambda dimension: math.ceil(dimension ** (1 / 3)),
    acceptance=0.6,
)
