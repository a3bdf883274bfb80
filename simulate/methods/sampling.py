"""Thermal averages by running a sampler to equilibrium on each set."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from simulate.common.status import Status
from simulate.costs import CALL_SECONDS
from simulate.mcmc.driver import ThermalAverages, thermalise
from simulate.mcmc.run import DRAWS
from simulate.mcmc.samplers.hamiltonian import HMC
from simulate.mcmc.samplers.sampler import Sampler
from simulate.methods.columns import ORDER_PARAMETERS
from simulate.methods.method import ONE_SET_COLUMNS, Columns, Method, Request, Rows
from simulate.models.model import ENERGY, EPS, Offers, Posterior
from simulate.models.problem import costs_of
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
from theory.arrays import Array

_ORDERED_DRAWS = 64  # of each chain, whose order parameters are averaged


@dataclass(frozen=True, kw_only=True)
class Sampling(Method):
    """One sampler, as a method."""

    sampler: Sampler
    matches_exact = True
    shorter_steps = "lower sampler.step_size, or use hmc"
    columns: ClassVar[Columns] = {
        **dict.fromkeys(["eps_bayes", "log_z", "log_z_se", *ORDER_PARAMETERS, *ONE_SET_COLUMNS]),
        "pareto_k": "max",
        "acceptance": "mean",
        "ess": "min",
        "r_hat": "max",
        **dict.fromkeys(["equipartition", "steps", "step_size"]),
        "divergences": "sum",
        "step_bias": None,
        "rungs": "mean",
        "swap_rate": "mean",
        "swap_rate_min": None,
        "round_trips": "mean",
    }

    def columns_for(self, experiment: Spec) -> set[str]:
        """A sampler with no accept-reject test has no acceptance, and off a Gaussian a bias."""
        columns = super().columns_for(experiment)
        if self.sampler.adjusted:
            columns.remove("acceptance")
        if not (self.sampler.adjusted and experiment.student.adaptive):
            columns.remove("step_bias")
        return columns

    def measure(self, request: Request) -> Rows:
        rows = Rows(request)
        experiment, model = request.problem
        for places, posterior in request.batch.posteriors(experiment.sampler):
            averages = self.sample(request, rows, places, posterior)
            if experiment.student.adaptive and places[0] == 0 and averages.draws:
                rows.networks = posterior.parameters(averages.draws)
        if Offers.CLOSED_FORM in model.offers:
            sound = (
                request.batch.status == Status.OK
            )  # these are the set's own, whatever samples it
            rows.fill_one_set(sound, request.batch.closed_form().at(sound))
        return rows

    def sample(
        self,
        request: Request,
        rows: Rows,
        places: Array,
        posterior: Posterior,
        *,
        keep_every: int | None = None,
    ) -> ThermalAverages:
        """Sample the sets at these places in the batch, and fill in their rows."""
        experiment = request.problem.experiment
        point = request.batch.point
        shared = experiment.seed, "chain", request.ensemble.name, self.name, *point
        keys = [(*shared, request.batch.sets[place]) for place in places]
        settings = experiment.sampler
        averages = thermalise(
            posterior, self.sampler, settings, keys=keys, stop=request.stop, keep_every=keep_every
        )
        mean, error = averages.mean, averages.error
        rows.status[places] = averages.status
        rows.fill_errors(
            places,
            eps=mean[:, EPS] + posterior.eps_offset,
            eps_bayes=posterior.mean_predictor_error(averages),
            energy=mean[:, ENERGY] + posterior.energy_offset,
        )
        rows.fill(places, eps_g_se=error[:, EPS], eps_t_se=error[:, ENERGY] / point.examples)
        rows.fill(places, **averages.diagnostics)
        criteria = experiment.sweep.criteria and request.ensemble.draws_sets
        rows.fill(places, **posterior.from_one_set(averages, request.stop, criteria=criteria))
        if averages.draws:
            found = posterior.order_parameters(averages.draws.thinned(_ORDERED_DRAWS))
            rows.fill(places, **{name: values.mean() for name, values in found.items()})

        if self.sampler.adjusted and not posterior.gaussian and averages.draws:
            # Off a Gaussian its step leaves a bias, which HMC on the same set shows.
            unbiased = thermalise(
                posterior,
                HMC,
                dataclasses.replace(settings, step_size=None),
                keys=[(*key, "check") for key in keys],
                stop=request.stop,
            )
            rows.status[places] = np.maximum(averages.status, unbiased.status)
            rows.fill(places, step_bias=mean[:, EPS] - unbiased.mean[:, EPS])
            for name in unbiased.diagnostics.keys() & {"log_z", "log_z_se"}:
                rows.fill(places, **{name: unbiased.diagnostics[name]})
        return averages

    def seconds(self, experiment: Spec, point: Point) -> float:
        settings = experiment.sampler
        memory = self.sampler.correlation_time(experiment.student.parameters)
        steps = settings.chains * (settings.steps or DRAWS * (1 + memory))
        costs = costs_of(experiment)
        gradients = steps * costs.sampling_effort(settings)
        return CALL_SECONDS + gradients * costs.gradient_seconds(point.examples)

    def advice(self, status: Status, experiment: Spec) -> str:
        if status != Status.UNMIXED:
            return super().advice(status, experiment)
        settings = experiment.sampler
        has_modes = experiment.student.adaptive
        remedies = {
            "set sampler.precondition = true": not settings.precondition,
            "set sampler.tempering = true": has_modes and not settings.tempering,
            "leave sampler.step_size to tune itself": settings.step_size is not None,
            "use the method hmc": has_modes and "hmc" not in experiment.sweep.methods,
            "raise sampler.steps and sampler.warmup": True,
            'set sampler.start = "target" if chains from the prior cannot find the best fit': (
                has_modes and settings.start == "dispersed"
            ),
        }
        return ", or ".join(remedy for remedy, applies in remedies.items() if applies)
