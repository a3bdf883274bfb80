"""Chains that are followed in time, on a potential's own coordinates.

The samplers' own time is that of dx = -∇U dτ + √2 dW. So a Langevin step of size h lasts h, and a
Metropolis step of standard deviation s lasts s²/2. A `Stage` relates it to the time of the paths.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from simulate.mcmc.chains import Chains, Draws, Window, blank_info
from simulate.mcmc.coupled import Pace, advance_coupled
from simulate.mcmc.loop import Dynamics, advance
from simulate.mcmc.potential import Density, Potential
from simulate.mcmc.samplers.metropolis import METROPOLIS
from simulate.numerics.lanes import padded_copy
from theory.arrays import Array
from theory.compiling.jit import kernel
from theory.schedule import Piece, Schedule

MOST_STEPS = 10**8  # on one path
# Step size × curvature: near the limit of 2 where the curvature is constant, and far from it else.
REACH = {True: 1.8, False: 0.5}


class Paths(ABC):
    """Several paths on each system of a density, all at one time.

    Args:
        density: What observes them.
        positions: Where they start, over (system, chain, coordinate).
        stop: A flag. InterruptedError is raised soon after `stop[0]` is set.

    Attributes:
        positions: Where they are, over (system, chain, copy, coordinate).
        steps: How many each path has taken, over (system, chain).
        copies: How many copies of each path there are. They lie where rungs would.
    """

    copies: ClassVar[int]

    def __init__(
        self, density: Density, positions: Array, *, schedule: Schedule, stop: Array
    ) -> None:
        self._density = density
        self._schedule = schedule
        self._stop = stop
        self._now = 0.0
        self.positions = padded_copy(np.repeat(positions[:, :, None], self.copies, axis=2))
        self.steps = np.zeros(positions.shape[:2])

    def advance_to(self, time: float) -> None:
        """Go on to a later time."""
        if time > self._now:
            self._advance(self._now, time)
            self._now = time
        if self._stop[0]:
            raise InterruptedError("the paths were stopped")

    @property
    def blown_up(self) -> Array:
        """For each system, whether any of its paths has been lost."""
        return ~np.isfinite(self.positions.sum(axis=(1, 2, 3)))

    @property
    def acceptance(self) -> Array:
        """The share of each system's steps so far that were accepted, where they can be refused."""
        return np.full(len(self.steps), math.nan)

    def observe(self) -> list[Draws]:
        """Where each system's paths are, with the copies in place of draws."""
        density = self._density
        columns = 1 + density.averaged + density.watched + density.recorded
        values = np.zeros((*self.positions.shape[:3], columns))
        _observe(density.potential, self.positions, density.beta, values)
        return [
            Draws(positions=own[:, None], gradients=np.empty(0), values=observed)
            for own, observed in zip(self.positions, values, strict=True)
        ]

    @abstractmethod
    def _advance(self, start: float, end: float) -> None: ...


class Stage(NamedTuple):
    """How a sampler's paths move during one piece of a schedule.

    Attributes:
        density: At that piece's temperature.
        clock: The samplers' time in a unit of that of the paths.
        step: The longest that a step may last.
        least_stiffness: The curvature to allow for where U is not quadratic, even if less is seen.
    """

    density: Density
    clock: float
    step: float
    least_stiffness: float


class SamplerPaths(Paths):
    """They take a sampler's steps, as many as end on each time, and on each change of stage.

    Args:
        streams: Over (system, chain).
    """

    def __init__(
        self,
        density: Density,
        positions: Array,
        streams: Array,
        *,
        schedule: Schedule,
        stop: Array,
        stage_of: Callable[[Piece], Stage],
    ) -> None:
        super().__init__(density, positions, schedule=schedule, stop=stop)
        shape = self.positions.shape[:3]
        self._stage_of = functools.lru_cache(maxsize=1)(stage_of)
        self._chains = Chains(
            dimension=density.dimension,
            time_scale=math.inf,
            positions=self.positions,
            momenta=padded_copy(np.zeros((*shape, density.dimension))),
            step_sizes=np.zeros(shape),
            metrics=np.empty((*shape, 0, 0)),
            headings=np.zeros(shape, dtype=np.int64),
            betas=np.full(self.copies, density.beta),
            streams=streams,
        )
        self._info = blank_info(self._chains, slots=1, columns=0)
        self._stiffest = self._chains.momenta.copy()

    @property
    def blown_up(self) -> Array:
        return ~np.isfinite(self._info.energies.sum(axis=(1, 2)))

    def _advance(self, start: float, end: float) -> None:
        for piece in self._schedule.pieces:
            if piece.start < end and start < piece.end:
                stage = self._stage_of(piece)
                self._chains.betas[:] = stage.density.beta
                span = max(start, piece.start), min(end, piece.end)
                self._take_steps(stage, *((time - piece.start) * stage.clock for time in span))

    @abstractmethod
    def _take_steps(self, stage: Stage, start: float, end: float) -> None:
        """Between two of the samplers' times, counted from when the stage began."""


class MetropolisPaths(SamplerPaths):
    """Random walks with a constant step. They follow Langevin's path only while s |∇U| is small."""

    copies = 1

    @property
    def acceptance(self) -> Array:
        steps = self.steps.sum(axis=1)
        return self._info.acceptance.sum(axis=(1, 2)) / np.where(steps > 0, steps, math.nan)

    def _take_steps(self, stage: Stage, start: float, end: float) -> None:
        count = max(math.ceil((end - start) / (stage.step * stage.clock) * (1 - 1e-12)), 1)
        self._chains.step_sizes[:] = math.sqrt(2 * (end - start) / count)
        dynamics = Dynamics(METROPOLIS.move, stage.density.potential, self._stop)
        advance(dynamics, self._chains, Window(~self.blown_up, count, thin=count), self._info)
        self.steps += count


class LangevinPaths(SamplerPaths):
    """Each path takes half steps, and a coarse copy of it takes whole ones on the same noise.

    The bias is of first order in the step, so the copy's distance from the path is the path's own
    bias. If a stage's `step` is NaN, steps are chosen as `coupled` describes.
    """

    copies = 2

    def _take_steps(self, stage: Stage, start: float, end: float) -> None:
        density = stage.density
        stiffness = np.full(density.systems, stage.least_stiffness / stage.clock)
        if density.gaussian:
            stiffness = np.ascontiguousarray(density.stiffness(self._chains.betas)[:, 0])
        pace = Pace(
            start=start,
            end=end,
            step=stage.step * stage.clock,
            reach=REACH[density.gaussian],
            stiffness=stiffness,
            measures_stiffness=not density.gaussian,
            stiffest=self._stiffest,
            steps=self.steps,
            most_steps=10 * MOST_STEPS,
            stop=self._stop,
        )
        advance_coupled(density.potential, self._chains, self._info, pace)


@kernel
def _observe(potential: Potential, positions: Array, beta: float, values: Array) -> None:
    for system in range(positions.shape[0]):
        for chain in range(positions.shape[1]):
            potential.observe(system, positions[system, chain], beta, values[system, chain])
