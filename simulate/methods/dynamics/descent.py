"""Paths of stochastic gradient descent (Robbins and Monro, 1951), and their compiled loop:

w ← w - rate [the mean of the batch's gradients - (T/P) ∇ ln p(w)] + √(2T rate/P) ξ
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.mcmc.paths import Paths
from simulate.mcmc.potential import Density
from simulate.models.learner import TILE, Learner, SgdLayout
from simulate.numerics.lanes import LANES, item, load, matrix, padded_copy, stack, store
from simulate.numerics.streams import fill_normal, fill_uniform
from simulate.tasks.population import DrawablePopulation, Examples, Source
from simulate.tasks.training_sets import Sets
from theory.arrays import Array
from theory.compiling.jit import inlined, kernel, routine
from theory.schedule import Schedule


class Supply(NamedTuple):
    """The examples of each system, as its learner wants them.

    Attributes:
        size: P, if the rows are a training set. If it is 0 they are room for a TILE of fresh
            examples for each path.
        source: What draws those.
        streams: For that, over (system, path, stream).
    """

    rows: Array
    labels: Array
    size: int
    source: Source
    streams: Array
    room: Examples


def supply_of_sets(layout: SgdLayout, sets: Sets, size: int) -> Supply:
    """Whole sets, from which batches are drawn with replacement."""
    own = sets.streams()[:, None]
    rows, labels = stack(len(own), size, layout.row_length), np.zeros((len(own), size))
    supply = Supply(rows, labels, size, sets.source(signal=layout.signal), own, layout.room)
    _draw_sets(layout.learner, supply)
    return supply


def fresh_supply(layout: SgdLayout, population: DrawablePopulation, streams: Array) -> Supply:
    """Examples that are each seen once, by one path."""
    count = streams.shape[1] * TILE
    rows, labels = stack(1, count, layout.row_length), np.zeros((1, count))
    return Supply(rows, labels, 0, population.source(signal=layout.signal), streams, layout.room)


class _Stretch(NamedTuple):
    """Some steps at one rate and temperature. The arrays from `before` on are room to work in."""

    steps: int
    batch: int
    rate: float  # for each example of a batch
    shrinkage: Array  # one row: the share of the way to the prior's mean that a step goes
    prior_mean: Array
    noise: float  # its standard deviation
    slots: Array
    stop: Array
    before: Array  # each path's state when its step began
    picks: Array  # over (path, example of a tile): its row
    normals: Array


class DescentPaths(Paths):
    """At a time, they stand where the steps that have ended by then have left them.

    Args:
        streams: Over (system, path), for the noise and for picking from a set.
        temperature_per_example: T/P.
    """

    copies = 1

    def __init__(
        self,
        density: Density,
        positions: Array,
        streams: Array,
        *,
        schedule: Schedule,
        stop: Array,
        layout: SgdLayout,
        supply: Supply,
        rate: float,
        batch: int,
        temperature_per_example: float,
    ) -> None:
        super().__init__(density, positions, schedule=schedule, stop=stop)
        self._layout = layout
        self._supply = supply
        self._streams = streams
        self._temperature_per_example = temperature_per_example
        self._rate = rate
        count = positions.shape[1]
        self._states = padded_copy(np.tile(layout.blank, (len(positions), count, 1)))
        self._states[..., layout.slots] = positions
        self._stretch = _Stretch(
            steps=0,
            batch=batch,
            rate=0.0,
            shrinkage=padded_copy(layout.prior_precision[None]),
            prior_mean=padded_copy(layout.prior_mean[None]),
            noise=0.0,
            slots=layout.slots,
            stop=stop,
            before=matrix(count, len(layout.blank)),
            picks=padded_copy(np.arange(count * TILE, dtype=float).reshape(count, TILE)),
            normals=np.zeros(len(layout.slots)),
        )

    def _advance(self, start: float, end: float) -> None:
        usual = self._stretch
        taken, due = (self._schedule.steps(self._rate, time) for time in (start, end))
        for piece, steps in zip(
            self._schedule.pieces, np.subtract(due, taken).tolist(), strict=True
        ):
            if steps:
                rate = piece.rate * self._rate
                warmth = piece.temperature * self._temperature_per_example * rate
                stretch = usual._replace(
                    steps=steps,
                    rate=rate / usual.batch,
                    shrinkage=warmth * usual.shrinkage,
                    noise=math.sqrt(2 * warmth),
                )
                _descend(self._layout.learner, self._supply, self._states, self._streams, stretch)
                self.steps += steps
        self.positions[:, :, 0, : len(usual.slots)] = self._states[..., usual.slots]


@kernel
def _draw_sets(learner: Learner, supply: Supply) -> None:
    for system in range(len(supply.rows)):
        supply.source.begin()
        for first in range(0, supply.size, TILE):
            count = min(TILE, supply.size - first)
            _draw(learner, supply, supply.streams[system, 0], count, system, first)


@routine
def _draw(
    learner: Learner, supply: Supply, streams: Array, count: int, system: int, first: int
) -> None:
    supply.source.draw(streams, count, supply.room)
    rows, labels = supply.rows[system], supply.labels[system]
    learner.write_rows(supply.room, count, rows[first:], labels[first:])


@kernel
def _descend(
    learner: Learner, supply: Supply, states: Array, streams: Array, stretch: _Stretch
) -> None:
    """A system's paths take turns, so that the CPU can work on one while another waits."""
    picks, rate = stretch.picks, stretch.rate
    is_plain = stretch.batch == 1 and stretch.noise == 0
    for system in range(len(states)):
        after = states[system]
        before = after if is_plain else stretch.before
        own = system if supply.size else 0
        rows, labels = supply.rows[own], supply.labels[own]
        left, left_in_batch = stretch.steps * stretch.batch, 0
        while left and not stretch.stop[0]:
            count = min(TILE, left)
            for path in range(len(after)):
                if supply.size:
                    fill_uniform(streams[system, path], picks[path], supply.size)
                else:
                    _draw(learner, supply, supply.streams[system, path], count, 0, path * TILE)
            for example in range(count):
                if not (is_plain or left_in_batch):
                    _begin_step(stretch, after, streams[system])
                    left_in_batch = stretch.batch
                for path in range(len(after)):
                    row = int(item(picks, path, example))
                    learner.learn(before, after, path, rows, row, item(labels[None], 0, row), rate)
                left_in_batch -= 1
            left -= count


@inlined
def _begin_step(stretch: _Stretch, states: Array, streams: Array) -> None:
    """Keep the states for the batch's gradients, and add the prior's pull and the noise."""
    for path in range(len(states)):
        for n in range(0, states.shape[1], LANES):
            state = load(states, path, n)
            store(stretch.before, path, n, state)
            offset = state - load(stretch.prior_mean, 0, n)
            store(states, path, n, state - load(stretch.shrinkage, 0, n) * offset)
        if stretch.noise:
            fill_normal(streams[path], stretch.normals)
            for place, slot in enumerate(stretch.slots):
                states[path, np.uintp(slot)] += stretch.noise * stretch.normals[place]
