"""The Gibbs density of an adaptive network on one set: its prior, its starts and its draws."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simulate.mcmc.chains import Draws
from simulate.mcmc.driver import ThermalAverages
from simulate.models.adaptive.criteria import criteria_of
from simulate.models.adaptive.potential import AdaptivePotential
from simulate.models.model import ENERGY, Posterior, Start
from simulate.numerics.lanes import matrix
from simulate.numerics.streams import normals
from simulate.spec.experiment import Scenario
from simulate.spec.sweep import Point
from simulate.tasks.task import ErrorWeights
from theory.arrays import Array
from theory.networks import Network
from theory.populations.energy import Energy, units_at
from theory.populations.population import Population
from theory.students.matching import matched

PARTS = ("weights", "centres", "widths")  # of a network
_MEAN_DRAWS, _MEAN_UNITS = 128, 1024  # at most, in the network that stands for the thermal mean
_CRITERIA_DRAWS = 256  # of each chain
_TYPICAL_COST = 3.0  # -ln p(w) for each parameter, which the prior's own draws seldom exceed


class Objective(NamedTuple):
    """What is trained on, and how an error is then measured: in kernels, and for any network.

    Attributes:
        eps_t_target: The training error of a copy of the target, or NaN if no student is one.
    """

    energy: Energy
    measured: Population
    error_weights: ErrorWeights
    error_of: Callable[[Network], float]
    eps_t_target: float


class AdaptivePosterior(Posterior):
    """p(w) exp(-E/T) for this objective, under a scenario's priors.

    Args:
        collapsed: Whether the weights are carried as standard normals; see `potential`.
        best: The best network known.
        dispersed: Whether chains start from the prior, and not from `best`. The first still starts
            there, so that R-hat shows if the others have missed its mode.
    """

    gaussian = False
    potential: AdaptivePotential

    def __init__(
        self,
        scenario: Scenario,
        population: Population,
        objective: Objective,
        *,
        point: Point,
        collapsed: bool,
        best: Network,
        dispersed: bool,
    ) -> None:
        self._student, prior = scenario.student, scenario.prior
        self._collapsed = collapsed
        self._target = scenario.target
        self._population = population
        self._basis = best.basis  # for its scales and its number of units
        energy, measured, error_weights, self._error_of, self._eps_t_target = objective
        self._examples = point.examples
        units, inputs = self._student.units, self._student.inputs
        centres, widths = np.array(self._student.centres), np.array(self._student.widths)
        self._prior_mean = self._position(
            weights=0.0, centres=np.array(prior.centres_mean), log_widths=np.log(widths)
        )
        self.scales = self._position(
            weights=1.0 if collapsed else prior.weights,
            centres=prior.centres,
            log_widths=prior.log_widths,
        )
        self.systems, self.dimension, self.beta = 1, len(self.scales), 1 / point.temperature
        self.watched, self.recorded = inputs + 2, units
        self.standard_normal = np.array([False])
        self.eps_offset = self.energy_offset = np.zeros(1)
        self.prior_beta = 1 / (point.examples * (population.power + prior.weights**2 / 4))
        self._best_position = self._position(
            weights=best.weights, centres=best.centres, log_widths=np.log(best.widths)
        )
        self._starts_at_best: int | None = None  # all
        if dispersed:  # the search for the best fit knew nothing of the prior
            spreads = self._position(
                weights=prior.weights, centres=prior.centres, log_widths=prior.log_widths
            )
            cost = np.sum(((self._best_position - self._prior_mean) / spreads) ** 2) / 2
            gain = self.beta * point.examples * population.power / 2  # at most, over zero weights
            self._starts_at_best = int(cost < gain + _TYPICAL_COST * self.dimension)
        self.potential = AdaptivePotential(
            training=energy,
            generalisation=measured.mean_energy(self._basis, examples=1),
            error_weights=error_weights,
            units=units_at(centres, widths),
            moves_centres="centres" in self._student.adapt,
            moves_widths="widths" in self._student.adapt,
            collapsed=collapsed,
            ridge=units / prior.weights**2,
            prior_mean=self._prior_mean,
            prior_precision=1 / self.scales**2,
            amplitudes=np.zeros(units),
            gram=matrix(units, units + 1),
            root=matrix(units, units + 1),
            inverse=matrix(units, units + 1),
            covariance=matrix(units, units + 1),
        )

    def at_temperature(self, temperature: float) -> "AdaptivePosterior":
        other = copy.copy(self)
        other.beta = 1 / temperature
        return other

    def stiffness(self, betas: Array) -> Array:
        return (1 + betas / self.prior_beta)[None]

    def starts(self, streams: Array, count: int) -> Array:
        positions = self._prior_mean + self.scales * normals(streams, count, self.dimension)
        first = self._student.units if self._collapsed else 0  # z has no memory of the weights
        positions[:, : self._starts_at_best, first:] = self._best_position[first:]
        return positions

    def first_positions(self, start: Start, streams: Array, count: int) -> Array:
        """Centres and widths start as the spec gives them, unless they are drawn from the prior."""
        if start == "prior":
            return self._prior_mean + self.scales * normals(streams, count, self.dimension)
        student = self._student
        position = self._position(
            weights=0.0 if isinstance(start, str) else np.array(start),
            centres=np.array(student.centres),
            log_widths=np.log(student.widths),
        )
        return np.tile(position, (1, count, 1))

    def parameters(self, draws: Draws) -> dict[str, Array]:
        units, inputs = self._student.units, self._student.inputs
        positions = draws.positions[:, 0, :, : self.dimension]
        found = {"weights": draws.values[..., -units:]}
        if "centres" in self._student.adapt:
            centres = positions[..., units : units * (1 + inputs)]
            found["centres"] = centres.reshape(*positions.shape[:2], units, inputs)
        if "widths" in self._student.adapt:
            found["widths"] = np.exp(positions[..., -units:])
        return found

    def order_parameters(self, draws: Draws) -> dict[str, Array]:
        target = self._target.rule if self._target and self._student.adaptive else None
        if not isinstance(target, Network):
            return {}
        networks = self._networks(draws)
        centres, widths = networks["centres"], networks["widths"]
        return matched(
            self._population.cosines(centres, widths, self._basis, target.basis)
        )._asdict()

    def mean_predictor_error(self, averages: ThermalAverages) -> Array:
        """E[(f₁ - y)(f₂ - y)] / 2, where f₁ and f₂ are the mean outputs of two different chains.

        The mean of some networks is one network with all of their units, so labels do not matter.
        The error of a chain's own mean would hold that mean's variance, and is taken out.
        """
        if averages.draws is None or (count := len(averages.draws.values)) < 2:
            return np.array([math.nan])
        each = max(min(_MEAN_DRAWS, _MEAN_UNITS // self._student.units) // count, 1)
        networks = self._networks(averages.draws.thinned(each))

        def of_mean(chains: slice) -> float:
            weights, centres, widths = (networks[name][chains] for name in PARTS)
            weights = weights.ravel() / math.sqrt(weights[..., 0].size)
            units = self._basis.moved(centres.reshape(len(weights), -1), widths.ravel())
            return self._error_of(Network.of(units, weights))

        alone = sum(of_mean(slice(chain, chain + 1)) for chain in range(count))
        return np.array([(count**2 * of_mean(slice(None)) - alone) / (count * (count - 1))])

    def from_one_set(
        self, averages: ThermalAverages, stop: Array, *, criteria: bool
    ) -> dict[str, Any]:
        found = {"specific_heat": averages.variance[0, ENERGY] * self.beta**2}
        found["eps_t_target"] = self._eps_t_target
        if criteria and averages.draws:
            positions = averages.draws.thinned(_CRITERIA_DRAWS).positions[:, 0]
            left_out, penalty, pareto_k = criteria_of(
                self.potential, np.concatenate(positions), self.beta, stop
            )
            eps_waic = averages.mean[0, ENERGY] / self._examples + penalty
            found |= {"eps_loo": left_out, "eps_waic": eps_waic, "pareto_k": pareto_k}
        return found

    def _networks(self, draws: Draws) -> dict[str, Array]:
        """`parameters`, and those that do not adapt."""
        found = self.parameters(draws)
        for name in {*PARTS} - found.keys():
            fixed = np.array(getattr(self._student, name))
            found[name] = np.broadcast_to(fixed, (*found["weights"].shape[:2], *fixed.shape))
        return found

    def _position(
        self,
        *,
        weights: Array | float,
        centres: Array | float | None,
        log_widths: Array | float | None,
    ) -> Array:
        """Lay out those of these that adapt. One number stands for all of its kind."""
        units, inputs = self._student.units, self._student.inputs
        parts = {
            "weights": np.full(units, weights),
            "centres": np.full((units, inputs), centres),
            "widths": np.full(units, log_widths),
        }
        return np.concatenate([parts[name].ravel() for name in self._student.adapt])
