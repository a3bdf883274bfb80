"""Langevin dynamics, by the integrator of Leimkuhler and Matthews."""

import math
from typing import NamedTuple

from simulate.mcmc.potential import Potential
from simulate.mcmc.samplers.hamiltonian import MALA
from simulate.mcmc.samplers.sampler import Sampler, State, push
from simulate.numerics.streams import fill_normal
from theory.compiling.jit import compiled_methods, inlined, spliced, spliced_method


@compiled_methods
class LeimkuhlerMatthews(NamedTuple):
    """x' = x - h ∇U + √(h/2) (ξ + ξ'), with h = size. On a Gaussian it has no bias.

    The last noise is carried as momentum = ξ - √(h/2) ∇U. Unlike ξ, that is independent of x
    in equilibrium, so it may stay behind when replicas swap positions.
    """

    @spliced_method
    def step(
        self, potential: Potential, state: State, energy: float, size: float
    ) -> tuple[float, float]:
        before_noise(state, size)
        fill_normal(state.stream, state.momentum[: state.dimension])
        return after_noise(potential, state, size), 1.0


@inlined
def before_noise(state: State, size: float) -> None:
    """The first half of a step."""
    half = math.sqrt(size / 2)
    push(state.momentum, -half, state.metric, state.gradient, state.momentum)
    push(state.position, half, state.metric, state.momentum, state.position)


@spliced
def after_noise(potential: Potential, state: State, size: float) -> float:
    """The second half, once `momentum` holds the new noise. Returns the new U."""
    half = math.sqrt(size / 2)
    push(state.position, half, state.metric, state.momentum, state.position)
    energy = potential.evaluate(state.system, state.position, state.gradient, state.beta)
    push(state.momentum, -half, state.metric, state.gradient, state.momentum)
    return energy


LANGEVIN = Sampler(
    move=LeimkuhlerMatthews(),
    first_size=lambda dimension: 1.8,
    size_power=1.0,
    correlation_time=lambda dimension: 1,
    acceptance=0.9,
    adjusted=MALA,
    stability_limit=2 - 1e-9,  # 2, but for the rounding of a curvature
)
