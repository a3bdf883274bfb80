"""Thermal averages by one sampler: warm up, measure, diagnose, and try harder where needed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from simulate.common.status import Status
from simulate.mcmc.chains import Draws
from simulate.mcmc.potential import Density
from simulate.mcmc.run import DRAWS, Measurement, Run
from simulate.mcmc.samplers.sampler import Sampler
from simulate.mcmc.settings import Settings
from simulate.mcmc.start import first_chains
from simulate.numerics.streams import Key
from theory.arrays import Array

_MAX_R_HAT, _MIN_ESS = 1.1, 100.0
_TRIAL_R_HAT, _TRIAL_ESS = 1.05, 150.0
_HOPELESS_R_HAT = 2.0
_EFFORTS = (1, 3, 9, 27)  # multiples of the first length of warm-up and of measurement


@dataclass
class ThermalAverages:
    """Arrays over systems. Those of a system whose chains failed hold NaN.

    Attributes:
        status: OK, UNMIXED, DIVERGED or ILL_CONDITIONED.
        mean: Over (system, column), up to the last column that is `Density.averaged`.
        error: The standard errors of `mean`.
        variance: Of each of those columns.
        half_means: Of the watched columns, over (system, half of a chain, column).
        diagnostics: By the name of their column in the samples table.
        draws: The latest draws, if the density holds one system and its chains did not fail.
    """

    status: Array
    mean: Array
    error: Array
    variance: Array
    half_means: Array
    diagnostics: dict[str, Array] = field(default_factory=dict)
    draws: Draws | None = None

    def fill(self, chosen: Array, measurement: Measurement, mixed: Array) -> None:
        """Take the `chosen` systems' results from a measurement."""
        self.status[chosen] = np.where(mixed, Status.OK, Status.UNMIXED)[chosen]
        self.mean[chosen] = measurement.estimates.mean[chosen]
        self.error[chosen] = measurement.estimates.error[chosen]
        self.variance[chosen] = measurement.estimates.variance[chosen]
        self.half_means[chosen] = measurement.half_means[chosen]
        for name, values in measurement.diagnostics.items():
            column = self.diagnostics.setdefault(name, np.full(len(chosen), math.nan))
            column[chosen] = values[chosen]
        if chosen.all() and len(chosen) == 1:
            self.draws = measurement.draws


def thermalise(
    density: Density,
    sampler: Sampler,
    settings: Settings,
    *,
    keys: Sequence[Key],
    stop: Array,
    keep_every: int | None = None,
) -> ThermalAverages:
    """Sample every system of a density. No system's result depends on which others are there.

    Args:
        keys: For each system, what names its random streams.
        stop: A flag. InterruptedError is raised soon after `stop[0]` is set.
        keep_every: Keep all draws, this many steps apart, and not only the latest.
    """
    chains = first_chains(density, sampler, settings, keys)
    blank = np.full((density.systems, 1 + density.averaged), math.nan)
    averages = ThermalAverages(
        status=np.full(density.systems, Status.OK),
        mean=blank,
        error=blank.copy(),
        variance=blank.copy(),
        half_means=np.full((density.systems, 2 * settings.chains, density.watched), math.nan),
    )
    if density.gaussian:  # a step past the limit diverges for certain, however slowly
        reach = chains.step_sizes[:, 0, 0] * density.stiffness(chains.betas)[:, 0]
        averages.status[reach >= sampler.stability_limit] = Status.DIVERGED

    stable = averages.status == Status.OK
    for standard_normal in True, False:
        run = Run(
            density=density,
            sampler=sampler,
            settings=settings,
            chains=chains,
            stop=stop,
            active=stable & (density.standard_normal == standard_normal),
            status=averages.status,
            standard_normal=standard_normal,
        )
        _sample_until_mixed(run, averages, keep_every)
    return averages


def _sample_until_mixed(run: Run, averages: ThermalAverages, keep_every: int | None) -> None:
    """Unless the steps are given, a trial run finds how long the chains must be.

    Its draws are not part of the measurement, since stopping when they look calm would bias
    them.
    """
    efforts = _EFFORTS if run.settings.steps is None else _EFFORTS[:1]
    for effort in efforts:
        if not run.active.any():
            return
        run.warm_up(effort)
        steps = run.settings.steps or effort * DRAWS * run.correlation_time
        last_try = np.full(len(run.active), effort == efforts[-1])
        ready = run.active
        if run.needs_trial and effort != efforts[-1]:
            trial = run.measure(run.active, steps // 2).estimates
            last_try = (effort > _EFFORTS[1]) & (trial.worst_r_hat > _HOPELESS_R_HAT)
            ready = run.active & (last_try | trial.mixed(_TRIAL_R_HAT, _TRIAL_ESS))
            if last_try.any():
                run.bridges.clear()  # the trial was not in equilibrium
        if ready.any():
            measurement = run.measure(ready, steps, keep_every)
            mixed = measurement.estimates.mixed(_MAX_R_HAT, _MIN_ESS)
            finished = ready & run.active & (mixed | last_try)
            averages.fill(finished, measurement, mixed)
            run.active = run.active & ~finished
