"""How steep and how curved the training energy is, roughly, before any training."""

import functools
from typing import NamedTuple

import numpy as np

from simulate.models.model import Start
from simulate.models.problem import population_of
from simulate.spec.experiment import Scenario, Spec
from simulate.spec.sweep import Point
from simulate.tasks.task import Task
from theory.arrays import Array
from theory.dynamics.stability import largest_rate
from theory.ornstein_uhlenbeck import first_weights

_EXAMPLES = 256
_NODES = 2048
_RARE = 1e-6  # a probability


class Curvature(NamedTuple):
    """Of the energy per example, with the prior. Its curvatures are rates of relaxation."""

    fastest_in_weights: float  # the largest curvature, with the basis as the spec gives it
    fastest: float  # a guess at the largest in any parameter, on the way
    total: float  # a guess at the sum of all the curvatures
    first_error: float  # ε at time 0


class _Sample(NamedTuple):
    """A few examples, which are the same for every seed."""

    features: Array
    labels: Array
    power: float  # E[y²]


def curvature(experiment: Spec, point: Point) -> Curvature:
    found = _without_prior(experiment.scenario, experiment.in_time.start)
    pull = _pull(experiment, point)
    return Curvature(
        fastest_in_weights=found.fastest_in_weights + pull,
        fastest=found.fastest + pull,
        total=found.total + pull * experiment.student.parameters,
        first_error=found.first_error,
    )


def guess_at_largest_rate(experiment: Spec, point: Point, *, on_sets: bool) -> float:
    """Of SGD. Where units move, one may come to make the largest label by itself.

    A set is no smoother than a batch of its size, and may hold an example on a narrow unit's peak.
    """
    scenario = experiment.scenario
    batch = experiment.in_time.examples_per_step
    of_peaks = _RARE
    if on_sets:
        batch = min(batch, point.examples)
        of_peaks = max(1 / point.examples, _RARE)
    in_weights = _largest_in_weights(scenario, batch, _pull(experiment, point), of_peaks)
    sample = _sample_of(scenario)
    in_basis = _bending(scenario) * (2 * sample.power + np.max(sample.labels**2) / batch)
    return float(1 / (1 / in_weights + in_basis / 2))


def _pull(experiment: Spec, point: Point) -> float:
    prior = experiment.prior
    narrowest = min(filter(None, [prior.weights, prior.centres, prior.log_widths]))
    return point.temperature / (point.examples * narrowest**2)


@functools.lru_cache(maxsize=8)
def _sample_of(scenario: Scenario) -> _Sample:
    population = population_of(scenario)
    inputs, labels = Task(population).examples(seed=-1, number=0, size=_EXAMPLES)
    return _Sample(scenario.basis.features(inputs), labels, population.power)


@functools.lru_cache(maxsize=8)
def _without_prior(scenario: Scenario, start: Start) -> Curvature:
    student = scenario.student
    features, labels, power = _sample_of(scenario)
    weights, spread = first_weights(start, units=student.units, prior=scenario.prior.weights)

    fastest = np.linalg.norm(features, ord=2) ** 2 / _EXAMPLES + np.finfo(float).tiny ** 0.25
    total = np.sum(features**2) / _EXAMPLES
    first_error = (np.mean((features @ weights - labels) ** 2) + spread**2 * total) / 2
    in_basis = 2 * power * _bending(scenario)
    total += in_basis * (1 + student.inputs)
    return Curvature(*map(float, (fastest, fastest + in_basis, total, first_error)))


@functools.lru_cache(maxsize=64)
def _largest_in_weights(scenario: Scenario, batch: int, pull: float, of_peaks: float) -> float:
    """On some nodes, and on the centres too, which together have the probability `of_peaks`."""
    basis = scenario.basis
    inputs, _, weights, _ = next(population_of(scenario).quadratures(basis))
    some = np.random.default_rng(0).permutation(len(weights))[:_NODES]
    peaks = basis.centres[:_NODES]
    weights = np.append(weights[some] / weights[some].sum(), [of_peaks / len(peaks)] * len(peaks))
    features = basis.features(np.vstack([inputs[some], peaks]))
    return largest_rate(features, weights / weights.sum(), batch=batch, pull=pull)


def _bending(scenario: Scenario) -> float:
    """The curvature in a centre and a width, for an output of 1: a unit falls within its width."""
    student = scenario.student
    if not student.adaptive:
        return 0.0
    return 1 + 1 / (min(student.widths) * min(student.scales)) ** 2
