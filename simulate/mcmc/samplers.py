"""One step of each sampler, on any potential. Each returns the new U and an acceptance.

The acceptance is the probability with which the move was taken, or NaN for a proposal whose
energy blew up, which is rejected and counted.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from simulate.numerics.lanes import LANES, load, store
from simulate.numerics.linalg import copy, dot, times
from simulate.numerics.streams import fill_normal, uniform
from simulate.potentials import Potential
from theory.jit import inlined, spliced
from theory.networks import Array

LANGEVIN, METROPOLIS, MALA, HMC = range(4)
_BLOWN_UP = 1000.0


class Method(NamedTuple):
    """A sampler's defaults on a unit Gaussian in q dimensions."""

    code: int
    acceptance: float  # what tuning aims for
    step: Callable[[int], float]
    thin: Callable[[int], int]  # about the number of steps in which it forgets


METHODS = {
    "langevin": Method(LANGEVIN, 0.9, lambda q: 1.8, lambda q: 1),
    "metropolis": Method(METROPOLIS, 0.28, lambda q: 2.4 / q**0.5, lambda q: q + 2),
    "mala": Method(MALA, 0.6, lambda q: 1.3 / q ** (1 / 3), lambda q: math.ceil(q ** (1 / 3))),
    "hmc": Method(HMC, 0.8, lambda q: 1.4 / q**0.25, lambda q: 1),
}


class Walker(NamedTuple):
    """One chain at one temperature. It moves in y, where position = metric @ y."""

    dimension: int  # the vectors are padded beyond it, with zeros
    position: Array
    gradient: Array
    momentum: Array
    proposal: Array
    proposal_gradient: Array
    metric: Array
    beta: float
    stream: Array


@spliced
def move(
    code: int, potential: Potential, walker: Walker, energy: float, step: float, leapfrogs: float
) -> tuple[float, float]:
    """One step of the sampler `code`. `step` is as the spec's `step_size`."""
    if code == LANGEVIN:
        return langevin(potential, walker, step)
    if code == METROPOLIS:
        return metropolis(potential, walker, energy, step)
    if code == MALA:  # Langevin's proposal is one leapfrog step from a fresh momentum
        step, count = math.sqrt(2 * step), 1
    else:  # a random length, so that no direction is always brought back to where it began
        count = math.ceil(leapfrogs * (0.5 + uniform(walker.stream)))
    return hamiltonian(potential, walker, energy, step, count)


@spliced
def langevin(potential: Potential, walker: Walker, step: float) -> tuple[float, float]:
    """Leimkuhler-Matthews: x' = x - h ∇U + √(h/2) (ξ + ξ'), unbiased on a Gaussian.

    The last noise is carried as momentum = ξ - √(h/2) ∇U. Unlike ξ, that is independent of x
    in equilibrium, so it may stay behind when replicas swap positions.
    """
    half = math.sqrt(step / 2)
    _push(walker.momentum, -half, walker.metric, walker.gradient)
    _push(walker.position, half, walker.metric, walker.momentum)
    fill_normal(walker.stream, walker.momentum[: walker.dimension])
    _push(walker.position, half, walker.metric, walker.momentum)
    energy = potential.evaluate(walker.position, walker.gradient, walker.beta)
    _push(walker.momentum, -half, walker.metric, walker.gradient)
    return energy, 1.0


@spliced
def metropolis(
    potential: Potential, walker: Walker, energy: float, step: float
) -> tuple[float, float]:
    """A Gaussian random walk of standard deviation `step`."""
    fill_normal(walker.stream, walker.momentum[: walker.dimension])
    copy(walker.position, walker.proposal)
    _push(walker.proposal, step, walker.metric, walker.momentum)
    proposed = potential.evaluate(walker.proposal, walker.proposal_gradient, walker.beta)
    return _decide(walker, energy, proposed, min(proposed - energy, _BLOWN_UP / 2))


@spliced
def hamiltonian(
    potential: Potential, walker: Walker, energy: float, step: float, count: int
) -> tuple[float, float]:
    """`count` leapfrog steps from a fresh momentum."""
    momentum, gradient = walker.momentum, walker.proposal_gradient
    fill_normal(walker.stream, momentum[: walker.dimension])
    before, proposed = energy + dot(momentum, momentum) / 2, energy
    copy(walker.position, walker.proposal)
    _push(momentum, -step / 2, walker.metric, walker.gradient)
    for left in range(count, 0, -1):
        _push(walker.proposal, step, walker.metric, momentum)
        proposed = potential.evaluate(walker.proposal, gradient, walker.beta)
        if not proposed - before < _BLOWN_UP:
            return energy, math.nan
        _push(momentum, -step if left > 1 else -step / 2, walker.metric, gradient)
    return _decide(walker, energy, proposed, proposed + dot(momentum, momentum) / 2 - before)


@inlined
def _decide(walker: Walker, energy: float, proposed: float, cost: float) -> tuple[float, float]:
    """Take the proposal with probability min(1, exp(-cost))."""
    if not (cost < _BLOWN_UP and math.isfinite(proposed)):
        return energy, math.nan
    acceptance = math.exp(-cost) if cost > 0 else 1.0
    if uniform(walker.stream) >= acceptance:
        return energy, acceptance
    copy(walker.proposal, walker.position)
    copy(walker.proposal_gradient, walker.gradient)
    return proposed, acceptance


@inlined
def _push(target: Array, scale: float, metric: Array, vector: Array) -> None:
    """target += scale * metric @ vector. A metric is symmetric."""
    for n in range(0, len(target), LANES):
        store(target[None], 0, n, load(target[None], 0, n) + scale * times(metric, vector, n))
