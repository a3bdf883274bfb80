"""Thermal averages of one landscape by one sampler: warm up, measure, diagnose, try harder."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simulate.experiment import SamplerSettings as Sampler
from simulate.mcmc import tuning
from simulate.mcmc.chains import Chains, Leg, Log, advance
from simulate.mcmc.diagnostics import Estimates, estimate, new_tally
from simulate.mcmc.landscape import Landscape
from simulate.mcmc.samplers import LANGEVIN, MALA, METHODS
from simulate.mcmc.start import first_chains
from simulate.numerics.streams import Key
from simulate.potentials import EXCESS, VIRIAL, WATCHED
from simulate.status import Status
from theory.networks import Array

DRAWS = 512  # per chain, by default
_MAX_R_HAT, _MIN_ESS = 1.1, 100.0
_PILOT_R_HAT, _PILOT_ESS = 1.05, 150.0
_HOPELESS_R_HAT = 2.0
_EFFORTS = (1, 3, 9, 27)
_WINDOWS = np.array([1, 1, 2, 2, 4, 6, 10, 6]) / 32  # shares of the warm-up
_RING = 32
_MAX_WINDOW_DRAWS = 512
_NO_TALLY = new_tally(1, 1, 0)


class Outcome(NamedTuple):
    """A measurement. `log` holds the draws at rung 0 that were kept."""

    status: Status
    diagnostics: dict[str, float]
    estimates: Estimates | None = None
    log: Log | None = None


class _Failed(ArithmeticError):
    """Its argument is the status."""


def thermalise(
    landscape: Landscape,
    method: str,
    settings: Sampler,
    key: Key,
    stop: Array,
    trace: int | None = None,
) -> Outcome:
    """Sample with streams named by `key`. With `trace`, keep a draw every so many steps.

    Unless `settings.steps` is given, a pilot finds how long the chains must be. The pilot is not
    part of the measurement, since stopping when the draws look calm would bias them.
    """
    chains = first_chains(landscape, method, settings, key)
    if method == "langevin" and chains.steps[0, 0] * landscape.stiffness >= 2:
        return Outcome(Status.DIVERGED, {})  # for certain, however slowly
    run = _Run(landscape, method, settings, stop, chains)
    try:
        efforts = _EFFORTS if settings.steps is None else _EFFORTS[:1]
        for effort in efforts:
            run.warm_up(effort)
            steps = settings.steps or effort * DRAWS * run.thin
            last = effort == efforts[-1]
            if not (last or run.foreseeable):
                pilot = run.measure(steps // 2).estimates
                assert pilot is not None
                last = effort > _EFFORTS[1] and pilot.worst_r_hat > _HOPELESS_R_HAT
                if not (last or pilot.mixed(_PILOT_R_HAT, _PILOT_ESS)):
                    continue
            outcome = run.measure(steps, trace)
            if last or outcome.status == Status.OK:
                break
    except _Failed as failure:
        return Outcome(failure.args[0], {})
    return outcome


@dataclass
class _Run:
    landscape: Landscape
    method: str
    settings: Sampler
    stop: Array
    chains: Chains

    @property
    def thin(self) -> int:
        """The default number of steps between draws."""
        dimension = self.landscape.dimension
        if self.method == "langevin" and not self.landscape.whitened:
            return 3 * METHODS["mala"].thin(dimension)
        return METHODS[self.method].thin(dimension)

    @property
    def foreseeable(self) -> bool:
        """Whether it is known beforehand how fast the chains forget."""
        return self.landscape.whitened and self.settings.step_size is None

    def warm_up(self, effort: int) -> None:
        """Tune the steps. Off a Gaussian, also learn the metric and the ladder between windows."""
        landscape, settings, method = self.landscape, self.settings, METHODS[self.method]
        default = DRAWS // 8 * self.thin * effort
        if not self.foreseeable:
            default = max(4 * default, (settings.steps or 0) // 4)
        steps = default if settings.warmup is None else settings.warmup
        code, acceptance = method.code, method.acceptance
        if settings.step_size is not None or (code == LANGEVIN and landscape.stiffness):
            acceptance = math.nan
        elif code == LANGEVIN:
            code = MALA  # the same proposal, and its acceptance shows how large a step is safe
        if landscape.stiffness:
            self._advance(code, steps, self.thin, acceptance)
            return

        ends = np.rint(steps * np.cumsum(_WINDOWS)).astype(int)
        for window, length in enumerate(np.diff(ends, prepend=0).tolist()):
            thin = max(min(self.thin, length // 8), -(-length // _MAX_WINDOW_DRAWS), 1)
            draws = -(-length // thin)
            log = self._advance(code, length, thin, acceptance, kept=max(draws, 1))
            if draws < 4 or window == len(_WINDOWS) - 1:
                continue
            if settings.precondition:
                self.chains = tuning.learn_metric(self.chains, log)
            if settings.tempering and 2 <= window < len(_WINDOWS) - 2:
                rates = _swap_rates(log, draws)
                self.chains = tuning.respace_ladder(self.chains, rates, landscape.prior_beta)

    def measure(self, steps: int, trace: int | None = None) -> Outcome:
        landscape, count = self.landscape, self.settings.chains
        thin = trace or max(min(self.thin, steps // DRAWS), 1)
        draws, columns = -(-steps // thin), WATCHED + landscape.watched
        tally = new_tally(count, draws, columns)
        leg = self._leg(METHODS[self.method].code, steps, thin, math.nan)
        kept = draws if trace else _RING
        columns += landscape.recorded
        log = _finite(
            advance(landscape.potential, self.chains, leg, tally, self.stop, kept, columns)
        )
        estimates = estimate(tally)
        if not math.isfinite(estimates.error.sum()):
            raise _Failed(Status.ILL_CONDITIONED)  # the chains are finite, but ε's square is not
        acceptance = log.acceptance[:, 0].sum() / (count * steps)
        diagnostics = {
            "acceptance": math.nan if leg.code == LANGEVIN else acceptance,
            "ess": estimates.ess[EXCESS],
            "r_hat": estimates.worst_r_hat,
            "equipartition": estimates.mean[VIRIAL],
            "steps": steps,
            "step_size": self.chains.steps[:, 0].sum() / count,
            "divergences": log.blown_up[:, 0].sum(),
        }
        if self.settings.tempering:
            rates = _swap_rates(log, draws)
            diagnostics |= {
                "rungs": len(self.chains.betas),
                "swap_rate": rates.mean(),
                "swap_rate_min": rates.min(),
                "round_trips": log.round_trips.sum(),
            }
        status = Status.OK if estimates.mixed(_MAX_R_HAT, _MIN_ESS) else Status.UNMIXED
        return Outcome(status, diagnostics, estimates, log)

    def _advance(self, code: int, steps: int, thin: int, acceptance: float, kept: int = 1) -> Log:
        leg = self._leg(code, steps, thin, acceptance)
        return _finite(
            advance(self.landscape.potential, self.chains, leg, _NO_TALLY, self.stop, kept, 0)
        )

    def _leg(self, code: int, steps: int, thin: int, acceptance: float) -> Leg:
        # A quarter turn is the time in which HMC forgets a unit Gaussian; plain scales are unknown.
        duration = math.pi / 2 if self.settings.precondition else math.inf
        return Leg(code, steps, thin, duration, acceptance)


def _finite(log: Log) -> Log:
    if not math.isfinite(log.energies.sum()):
        raise _Failed(Status.DIVERGED)
    return log


def _swap_rates(log: Log, draws: int) -> Array:
    """The acceptance between each rung and the next. Even pairs go first."""
    sums = log.swaps[:, :-1].mean(axis=0)
    return sums / ((draws + 1 - np.arange(len(sums)) % 2) // 2)
