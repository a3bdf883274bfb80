"""The two phases of a run of chains: warming up, and measuring."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simulate.common.status import Status
from simulate.mcmc.chains import Chains, Draws, Info, Window, blank_info
from simulate.mcmc.diagnostics import Estimates, RunningSums, blank_sums, estimate, half_means
from simulate.mcmc.loop import Dynamics, advance
from simulate.mcmc.metric import learn_metric
from simulate.mcmc.potential import VIRIAL, Density
from simulate.mcmc.samplers.sampler import Sampler
from simulate.mcmc.settings import Settings
from simulate.mcmc.tempering import log_partition, respace_ladder, swap_rates
from theory.arrays import Array

DRAWS = 512  # per chain, by default
_WINDOWS = np.array([1, 1, 2, 2, 4, 6, 10, 6]) / 32  # shares of the warm-up
_MAX_WINDOW_DRAWS = 512
_BRIEF_STEPS = 10  # in a unit of time, while a poor metric keeps the steps small
_SLOTS = 32  # draws that are observed together


class Measurement(NamedTuple):
    """What one window of draws says of each system that took part in it."""

    estimates: Estimates
    half_means: Array
    diagnostics: dict[str, Array]
    draws: Draws


@dataclass(kw_only=True)
class Run:
    """Chains on some of a density's systems.

    Attributes:
        active: The systems still being worked on. One whose chains fail leaves it.
        status: Where the failure of a system is written.
        standard_normal: Whether these are the systems that are `Density.standard_normal`.
        bridges: Those of the trial and the measurement. A trial is judged by the coldest rung
            alone, while ln Z comes from every rung, so it can use both.
    """

    density: Density
    sampler: Sampler
    settings: Settings
    chains: Chains
    stop: Array
    active: Array
    status: Array
    standard_normal: bool
    bridges: list[Array] = field(default_factory=list)

    @property
    def correlation_time(self) -> int:
        """The default number of steps between draws."""
        dimension, adjusted = self.density.dimension, self.sampler.adjusted
        if adjusted and not self.standard_normal:  # its steps are then shorter than that one's
            return 3 * adjusted.correlation_time(dimension)
        return self.sampler.correlation_time(dimension)

    @property
    def needs_trial(self) -> bool:
        """Whether only a trial can tell how fast the chains forget."""
        return not self.standard_normal or self.settings.step_size is not None

    def warm_up(self, effort: int) -> None:
        """Tune the steps. Off a Gaussian, also learn the metric and the ladder between windows."""
        density, settings, sampler = self.density, self.settings, self.sampler
        self.bridges.clear()
        default = DRAWS // 8 * self.correlation_time * effort
        if self.needs_trial:
            default = max(4 * default, (settings.steps or 0) // 4)
        steps = default if settings.warmup is None else settings.warmup

        tune_to = sampler.acceptance
        if settings.step_size is not None or (sampler.adjusted and density.gaussian):
            tune_to = math.nan  # the step is given, or is known from the curvature
        elif sampler.adjusted:
            sampler = sampler.adjusted
        if density.gaussian:
            self._advance(sampler, Window(self.active, steps, self.correlation_time, tune_to))
            return

        ends = np.rint(steps * np.cumsum(_WINDOWS)).astype(int)
        for number, length in enumerate(np.diff(ends, prepend=0).tolist()):
            thin = min(self.correlation_time, length // 8)
            thin = max(thin, math.ceil(length / _MAX_WINDOW_DRAWS), 1)
            draws = math.ceil(length / thin)
            window = Window(self.active, length, thin, tune_to)
            is_last = number == len(_WINDOWS) - 1
            info = self._advance(sampler, window, slots=draws, brief=not is_last)
            if draws < 4 or is_last or not self.active.any():
                continue
            if settings.precondition:
                self.chains = learn_metric(self.chains, info.draws)
            if settings.tempering and 2 <= number < len(_WINDOWS) - 2:
                (rates,) = swap_rates(info, draws)
                self.chains = respace_ladder(self.chains, rates, density.prior_beta)

    def measure(self, chosen: Array, steps: int, keep_every: int | None = None) -> Measurement:
        """Advance the `chosen` systems. With `keep_every`, keep a draw that often, to the end."""
        density = self.density
        thin = keep_every or max(min(self.correlation_time, steps // DRAWS), 1)
        draws = math.ceil(steps / thin)
        sums = blank_sums(
            systems=density.systems,
            chains=self.settings.chains,
            draws=draws,
            averaged=density.averaged,
            watched=density.watched,
        )
        slots = draws if keep_every else min(draws, _SLOTS if density.gaussian else DRAWS)
        info = self._advance(self.sampler, Window(chosen, steps, thin), slots=slots, sums=sums)
        estimates = estimate(sums)
        overflowed = ~np.isfinite(estimates.error).all(axis=1)  # the square of a finite value can
        self._fail(chosen & overflowed, Status.ILL_CONDITIONED)

        acceptance = info.acceptance[..., 0].mean(axis=1) / steps
        diagnostics = {
            "acceptance": acceptance * math.nan if self.sampler.adjusted else acceptance,
            "ess": estimates.ess[:, VIRIAL + 1],
            "r_hat": estimates.worst_r_hat,
            "equipartition": estimates.mean[:, VIRIAL],
            "steps": np.full(density.systems, steps),
            "step_size": self.chains.step_sizes[..., 0].mean(axis=1),
            "divergences": info.divergences[..., 0].sum(axis=1),
        }
        if self.settings.tempering:
            rates = swap_rates(info, draws)
            self.bridges.append(info.bridges)
            log_z = log_partition(np.concatenate(self.bridges, axis=2))
            diagnostics["log_z"], diagnostics["log_z_se"] = log_z
            diagnostics |= {
                "rungs": np.full(density.systems, len(self.chains.betas)),
                "swap_rate": rates.mean(axis=1),
                "swap_rate_min": rates.min(axis=1),
                "round_trips": info.round_trips.sum(axis=1),
            }
        return Measurement(estimates, half_means(sums), diagnostics, info.draws)

    def _advance(
        self,
        sampler: Sampler,
        window: Window,
        slots: int = 1,
        sums: RunningSums | None = None,
        *,
        brief: bool = False,
    ) -> Info:
        """If `brief`, HMC's trajectories are cut short, which is enough to learn a metric."""
        chains = self.chains
        if brief and self.settings.precondition:
            longest = _BRIEF_STEPS * float(np.median(chains.step_sizes))
            chains = chains._replace(time_scale=min(chains.time_scale, longest))
        columns = sums.origin.shape[1] + self.density.recorded if sums else 0
        info = blank_info(self.chains, slots=max(slots, 1), columns=columns)
        dynamics = Dynamics(sampler.move, self.density.potential, self.stop)
        advance(dynamics, chains, window, info, sums)
        self._fail(~np.isfinite(info.energies.sum(axis=(1, 2))), Status.DIVERGED)
        return info

    def _fail(self, failed: Array, status: Status) -> None:
        self.status[failed & self.active] = status
        self.active = self.active & ~failed
