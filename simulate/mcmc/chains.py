"""The arrays that describe chains: where they are, what they are to do, and what they did."""

import math
from typing import NamedTuple

import numpy as np

from simulate.numerics.lanes import stack
from theory.arrays import Array

_PARTS = 4  # of a window, between which the error of ln Z is judged


class Chains(NamedTuple):
    """Arrays over (system, chain, rung). Rung 0 is at the β asked for; the others are hotter."""

    dimension: int  # vectors are padded beyond it, as by `lanes.matrix`
    time_scale: float  # as in `State`
    positions: Array
    momenta: Array
    step_sizes: Array
    metrics: Array  # with no rows for the identity
    headings: Array  # the end of the ladder that each replica touched last
    betas: Array  # over rung
    streams: Array  # over (system, chain)


class Window(NamedTuple):
    """A stretch of `steps` steps for the `active` systems, with a draw after every `thin`."""

    active: Array
    steps: int
    thin: int
    tune_to: float = math.nan  # the acceptance rate that step sizes are tuned towards, if any


class Draws(NamedTuple):
    """The latest draws of the last system to be advanced, in a ring of slots."""

    positions: Array  # over (chain, rung, slot, coordinate)
    gradients: Array
    values: Array  # what was observed at rung 0, over (chain, slot, column)

    def thinned(self, most: int) -> "Draws":
        """Up to this many of each chain's, evenly spaced."""
        some = slice(None, None, math.ceil(self.values.shape[1] / most))
        return Draws(self.positions[:, :, some], self.gradients[:, :, some], self.values[:, some])


class Scratch(NamedTuple):
    """Vectors for the chain that is being advanced."""

    gradients: Array  # over (rung, coordinate)
    proposals: Array  # two rows, since a swap proposes a position to each of two rungs
    proposal_gradients: Array


class Info(NamedTuple):
    """What a window did, over (system, chain, rung)."""

    energies: Array  # the latest U, or NaN once a chain has blown up
    acceptance: Array  # summed over steps
    divergences: Array
    swaps: Array  # the acceptance of swaps with the next rung, summed over attempts
    bridges: Array  # for `tempering.log_partition`, over (system, chain, part, rung, side)
    round_trips: Array  # over (system, chain)
    draws: Draws
    scratch: Scratch


def blank_info(chains: Chains, *, slots: int, columns: int) -> Info:
    """Room for a window that keeps `slots` draws, and observes `columns` values at each."""
    systems, count, rungs = shape = chains.step_sizes.shape

    def vectors(*outer: int) -> Array:
        return stack(*outer, chains.dimension)

    return Info(
        energies=np.zeros(shape),
        acceptance=np.zeros(shape),
        divergences=np.zeros(shape),
        swaps=np.zeros(shape),
        bridges=np.full((systems, count, _PARTS if rungs > 1 else 0, rungs, 2), -math.inf),
        round_trips=np.zeros((systems, count)),
        draws=Draws(
            positions=vectors(count, rungs, slots),
            gradients=vectors(count, rungs, slots),
            values=np.zeros((count, slots, columns)),
        ),
        scratch=Scratch(
            gradients=vectors(rungs), proposals=vectors(2), proposal_gradients=vectors(2)
        ),
    )
