"""Chains that are followed in time, on a potential's own coordinates.

Time here is that of dx = -∇U dτ + √2 dW. So a Langevin step of size h lasts h, and a Metropolis
step of standard deviation s lasts s²/2.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from simulate.mcmc.chains import Chains, Draws, Window, blank_info
from simulate.mcmc.loop import Dynamics, advance
from simulate.mcmc.potential import Density, Potential
from simulate.mcmc.samplers.metropolis import METROPOLIS
from simulate.mcmc.twins import Pace, advance_twins
from simulate.numerics.lanes import padded_copy
from theory.arrays import Array
from theory.jit import kernel

MOST_STEPS = 10**8  # on one path
# Step size × curvature: near the limit of 2 where the curvature is constant, and far from it else.
REACH = {True: 1.8, False: 0.5}


class Paths(ABC):
    """Several paths on each system of a density, all at one time.

    Args:
        positions: Where they start, over (system, chain, coordinate).
        streams: Over (system, chain).
        step: The longest that a step may last.
        stop: A flag. InterruptedError is raised soon after `stop[0]` is set.

    Attributes:
        steps: How many each path has taken, over (system, chain).
        copies: How many copies of each path there are. They lie where rungs would.
    """

    copies: ClassVar[int]

    def __init__(
        self, density: Density, positions: Array, streams: Array, *, step: float, stop: Array
    ) -> None:
        shape = *positions.shape[:2], self.copies
        copied = padded_copy(np.repeat(positions[:, :, None], self.copies, axis=2))
        self._density, self._step, self._stop, self._now = density, step, stop, 0.0
        self._chains = Chains(
            dimension=density.dimension,
            time_scale=math.inf,
            positions=copied,
            momenta=padded_copy(np.zeros((*shape, density.dimension))),
            step_sizes=np.zeros(shape),
            metrics=np.empty((*shape, 0, 0)),
            headings=np.zeros(shape, dtype=np.int64),
            betas=np.full(self.copies, density.beta),
            streams=streams,
        )
        self._info = blank_info(self._chains, slots=1, columns=0)
        self.steps = np.zeros(shape[:2])

    def advance_to(self, time: float) -> None:
        """Take as many steps as end on this very time."""
        if time > self._now:
            self._advance(self._now, time)
            self._now = time

    @property
    def blown_up(self) -> Array:
        """For each system, whether any of its paths has been lost."""
        return ~np.isfinite(self._info.energies.sum(axis=(1, 2)))

    @property
    def acceptance(self) -> Array:
        """The share of each system's steps so far that were accepted, where they can be refused."""
        return np.full(len(self.steps), math.nan)

    def observe(self) -> list[Draws]:
        """Where each system's paths are, with the copies in place of draws."""
        density, positions = self._density, self._chains.positions
        columns = 1 + density.averaged + density.watched + density.recorded
        values = np.zeros((*positions.shape[:3], columns))
        _observe(density.potential, positions, density.beta, values)
        return [
            Draws(positions=own[:, None], gradients=np.empty(0), values=observed)
            for own, observed in zip(positions, values, strict=True)
        ]

    @abstractmethod
    def _advance(self, start: float, end: float) -> None: ...


class MetropolisPaths(Paths):
    """Random walks with a constant step. They follow Langevin's path only while s |∇U| is small."""

    copies = 1

    @property
    def acceptance(self) -> Array:
        steps = self.steps.sum(axis=1)
        return self._info.acceptance.sum(axis=(1, 2)) / np.where(steps > 0, steps, math.nan)

    def _advance(self, start: float, end: float) -> None:
        count = math.ceil((end - start) / self._step * (1 - 1e-12))
        self._chains.step_sizes[:] = math.sqrt(2 * (end - start) / count)
        dynamics = Dynamics(METROPOLIS.move, self._density.potential, self._stop)
        advance(dynamics, self._chains, Window(~self.blown_up, count, thin=count), self._info)
        self.steps += count


class LangevinPaths(Paths):
    """Each path takes half steps, and has a twin that takes whole ones on the same noise.

    The bias is of first order in the step, so the twin's distance from the path is the path's own
    bias. If `step` is NaN, steps are chosen as `twins` describes.

    Args:
        least_stiffness: The curvature to allow for where U is not quadratic, even if less is seen.
    """

    copies = 2

    def __init__(
        self,
        density: Density,
        positions: Array,
        streams: Array,
        *,
        step: float,
        stop: Array,
        least_stiffness: float,
    ) -> None:
        super().__init__(density, positions, streams, step=step, stop=stop)
        stiffness = np.full(density.systems, least_stiffness)
        if density.gaussian:
            stiffness = np.ascontiguousarray(density.stiffness(self._chains.betas)[:, 0])
        self._pace = Pace(
            start=0.0,
            end=0.0,
            step=step,
            reach=REACH[density.gaussian],
            stiffness=stiffness,
            measures_stiffness=not density.gaussian,
            stiffest=self._chains.momenta.copy(),
            steps=self.steps,
            most_steps=10 * MOST_STEPS,
            stop=stop,
        )

    def _advance(self, start: float, end: float) -> None:
        pace = self._pace._replace(start=start, end=end)
        advance_twins(self._density.potential, self._chains, self._info, pace)
        if self._stop[0]:
            raise InterruptedError("the paths were stopped")


@kernel
def _observe(potential: Potential, positions: Array, beta: float, values: Array) -> None:
    for system in range(positions.shape[0]):
        for chain in range(positions.shape[1]):
            potential.observe(system, positions[system, chain], beta, values[system, chain])
