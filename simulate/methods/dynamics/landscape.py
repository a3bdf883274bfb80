"""How steep and how curved the training energy is, roughly, before any training."""

import functools
from typing import NamedTuple

import numpy as np

from simulate.experiment import Experiment, Point, Scenario
from simulate.models.model import Start
from simulate.models.problem import kind_of
from simulate.sets import population_of
from simulate.sets.training_sets import TrainingSets
from theory.ornstein_uhlenbeck import first_weights

_EXAMPLES = 256


class Landscape(NamedTuple):
    """Of the energy per example, with the prior. Its curvatures are rates of relaxation."""

    fastest_in_weights: float  # the largest curvature, with the basis as the spec gives it
    fastest: float  # a guess at the largest in any parameter, on the way
    total: float  # a guess at the sum of all the curvatures
    first_error: float  # ε at time 0


def landscape(experiment: Experiment, point: Point) -> Landscape:
    """From a few examples of its own, which are the same for every seed."""
    found = _without_prior(experiment.scenario, experiment.following.start)
    prior = experiment.prior
    narrowest = min(filter(None, [prior.weights, prior.centres, prior.log_widths]))
    pull = point.temperature / (point.examples * narrowest**2)
    return Landscape(
        fastest_in_weights=found.fastest_in_weights + pull,
        fastest=found.fastest + pull,
        total=found.total + pull * experiment.student.parameters,
        first_error=found.first_error,
    )


@functools.lru_cache(maxsize=8)
def _without_prior(scenario: Scenario, start: Start) -> Landscape:
    student = scenario.student
    population = population_of(scenario)
    inputs, labels = TrainingSets(population, seed=-1, numbers=range(1)).draw(0, _EXAMPLES)
    features = scenario.basis.features(inputs)
    weights, spread = first_weights(start, units=student.units, prior=scenario.prior.weights)

    fastest = np.linalg.norm(features, ord=2) ** 2 / _EXAMPLES + np.finfo(float).tiny ** 0.25
    total = np.sum(features**2) / _EXAMPLES
    first_error = (np.mean((features @ weights - labels) ** 2) + spread**2 * total) / 2
    in_basis = 0.0
    if kind_of(student).units_move:  # by its own width, a unit changes the output by its share
        narrowest = min(student.widths) * min(student.scales or [1.0])
        in_basis = 2 * population.power * (1 + 1 / narrowest**2)
    total += in_basis * (1 + student.inputs)
    return Landscape(*map(float, (fastest, fastest + in_basis, total, first_error)))
