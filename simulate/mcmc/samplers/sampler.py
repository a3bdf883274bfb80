"""What a sampler is, and the pieces that all of their steps are made from."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from simulate.mcmc.potential import Potential
from simulate.numerics.lanes import LANES, load, store, total, zeros
from simulate.numerics.linalg import copy, dot, times
from simulate.numerics.streams import uniform
from theory.arrays import Array
from theory.compiling.jit import inlined, routine

DIVERGENT = 1000.0  # a proposal whose energy rises by this much has blown up


class State(NamedTuple):
    """One chain at one temperature. It moves in y, where position = metric @ y."""

    system: int
    dimension: int  # the vectors are padded beyond it, with zeros
    beta: float
    position: Array
    gradient: Array  # of U at `position`
    momentum: Array
    proposal: Array
    proposal_gradient: Array
    metric: Array  # symmetric, or with no rows for the identity
    time_scale: float  # the inverse frequency of U in y, or a share of it; inf if it is unknown
    stream: Array


class Move(Protocol):
    """A step, as a NamedTuple under `theory.compiling.jit.compiled_methods`."""

    def step(
        self, potential: Potential, state: State, energy: float, size: float
    ) -> tuple[float, float]:
        """Advance `state`, whose U is `energy`, by one step of this size.

        Returns the new U, and the probability with which the move was taken. That is NaN for a
        proposal that blew up, which is rejected.
        """


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """A move, with its defaults on a standard normal density, as functions of the dimension.

    Attributes:
        move: The step.
        first_size: The step size to begin with.
        size_power: The step size goes as the curvature to the power -`size_power`.
        correlation_time: About the number of steps in which a chain forgets where it was.
        acceptance: The rate that tuning aims for.
        adjusted: For a move with no accept-reject test, the sampler that adds one to the same
            proposal. Its acceptance shows how large a step is safe.
        stability_limit: The step size × curvature from which chains are sure to blow up.
    """

    move: Move
    first_size: Callable[[int], float]
    size_power: float
    correlation_time: Callable[[int], int]
    acceptance: float
    adjusted: "Sampler | None" = None
    stability_limit: float = math.inf


@inlined
def push(start: Array, scale: float, metric: Array, vector: Array, end: Array) -> float:
    """end = start + scale * metric @ vector, where `end` may be `start`. Returns |end|²."""
    if len(metric):
        return _push_through(start, scale, metric, vector, end)
    squares = zeros()
    for n in range(0, len(end), LANES):
        moved = load(start[None], 0, n) + scale * load(vector[None], 0, n)
        store(end[None], 0, n, moved)
        squares += moved * moved
    return total(squares)


@routine
def _push_through(start: Array, scale: float, metric: Array, vector: Array, end: Array) -> float:
    for n in range(0, len(end), LANES):
        store(end[None], 0, n, load(start[None], 0, n) + scale * times(metric, vector, n))
    return dot(end, end)


@inlined
def accept_or_reject(
    state: State, energy: float, proposed: float, cost: float
) -> tuple[float, float]:
    """Take the proposal, whose U is `proposed`, with probability min(1, exp(-cost))."""
    if not (cost < DIVERGENT and math.isfinite(proposed)):
        return energy, math.nan
    acceptance = math.exp(-cost) if cost > 0 else 1.0
    if uniform(state.stream) >= acceptance:
        return energy, acceptance
    copy(state.proposal, state.position)
    copy(state.proposal_gradient, state.gradient)
    return proposed, acceptance
