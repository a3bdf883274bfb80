"""The random walk of Metropolis, Rosenbluth, Rosenbluth, Teller and Teller."""

from typing import NamedTuple

from simulate.mcmc.potential import Potential
from simulate.mcmc.samplers.sampler import DIVERGENT, Sampler, State, accept_or_reject, push
from simulate.numerics.streams import fill_normal
from theory.compiling.jit import compiled_methods, spliced_method


@compiled_methods
class RandomWalk(NamedTuple):
    """Propose x' = x + size × ξ, and accept it with probability min(1, exp(U - U'))."""

    @spliced_method
    def step(
        self, potential: Potential, state: State, energy: float, size: float
    ) -> tuple[float, float]:
        fill_normal(state.stream, state.momentum[: state.dimension])
        push(state.position, size, state.metric, state.momentum, state.proposal)
        proposed = potential.evaluate(
            state.system, state.proposal, state.proposal_gradient, state.beta
        )
        # A blind proposal that lands far up the potential is a plain rejection, not a divergence.
        return accept_or_reject(state, energy, proposed, min(proposed - energy, DIVERGENT / 2))


METROPOLIS = Sampler(
    move=RandomWalk(),
    first_size=lambda dimension: 2.4 / dimension**0.5,
    size_power=0.5,
    correlation_time=lambda dimension: dimension + 2,
    acceptance=0.28,
)
