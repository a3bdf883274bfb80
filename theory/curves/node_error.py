"""What the error of a population's nodes does to the errors that are measured on them.

Each repeat of the nodes gives the trained students another mean error, and the scatter of those is
the nodes' standard error. The students are distributed as theory has them, mode by mode.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from theory.arrays import Array
from theory.curves.replica import effective_ridge
from theory.ornstein_uhlenbeck import first_weights
from theory.students.fixed_basis import FixedBasis
from theory.students.repeats import standard_error

MOST_NODE_ERROR = 0.05  # of an excess that the nodes are taken to resolve


class NodeErrors(NamedTuple):
    """Standard errors. They are all 0 where there are closed forms or a table."""

    eps_g: float = 0.0
    eps_bayes: float = 0.0
    excess: float = 0.0
    eps_t: float = 0.0  # these two have one only if training is on the nodes' own energy
    free_energy: float = 0.0


class Training(NamedTuple):
    """On P examples if `quenched`, or else on their mean energy. Infinite time is equilibrium."""

    examples: float
    temperature: float
    quenched: bool
    time: float = math.inf
    start: str | ArrayLike = "zero"


class _Students(NamedTuple):
    """Their weights along each direction of the spectrum."""

    mean: Array
    over_sets: Array  # a variance
    thermal: Array  # likewise
    unlearnt: Array  # the share of the best weight that the mean lacks


def node_errors(basis: FixedBasis, training: Training) -> NodeErrors:
    """Training sets gather around the true best student, so `Repeats.overfit` is in their excess.

    The mean energy is that of the nodes themselves, so there it is in ε_g instead. Training then
    also makes up for the nodes' error in each mode, as far as it has learnt that mode.
    """
    if not (repeats := basis.repeats):
        return NodeErrors()
    students = _students(basis, training)
    shift = students.mean - repeats.best
    left = 1.0 if training.quenched or not basis.certain else students.unlearnt
    gains = np.sum(repeats.modes**2, axis=1)
    outputs = repeats.modes @ shift
    bayes = (np.vecdot(outputs, outputs) + gains @ students.over_sets) / 2
    bayes += np.vecdot(repeats.modes @ (left * shift), repeats.residuals)
    gibbs = bayes + gains @ (left * students.thermal) / 2

    in_excess = math.hypot(training.quenched * repeats.overfit, basis.unsure_part)
    in_errors = math.hypot((not training.quenched) * repeats.overfit, basis.unsure_part)
    errors = NodeErrors(
        eps_g=math.hypot(standard_error(repeats.floors + gibbs), in_errors),
        eps_bayes=math.hypot(standard_error(repeats.floors + bayes), in_errors),
        excess=math.hypot(standard_error(gibbs), in_excess),
    )
    if training.quenched:
        return errors
    return errors._replace(eps_t=errors.eps_g, free_energy=training.examples * errors.eps_g)


@np.errstate(all="ignore")  # a mode that float64 has lost is taken to stay at zero
def _students(basis: FixedBasis, training: Training) -> _Students:
    """As `replica` has them, and on their way there as in `high_t_in_time`."""
    scales, directions, goal = basis.spectrum
    examples, temperature = training.examples, training.temperature
    ridge = temperature / basis.prior**2
    if training.quenched:
        ridge = effective_ridge(basis, examples, temperature)
        temperature = temperature if basis.flat else ridge * basis.prior**2
    rates = scales**2 + ridge / examples
    learnt = scales**2 / rates
    mean = scales * goal / rates
    thermal = temperature / (examples * rates)
    misfit = basis.unexplained + np.nansum(((1 - learnt) * goal) ** 2)
    over_sets = training.quenched * misfit * learnt / (examples * rates)
    if training.time < math.inf:
        first, deviation = first_weights(training.start, units=basis.units, prior=basis.prior)
        kept = np.exp(-rates * training.time)
        mean += kept * (first @ directions - mean)
        thermal += kept**2 * (deviation**2 - thermal)
        over_sets *= (1 - kept) ** 2
        learnt *= 1 - kept
    return _Students(*np.nan_to_num([mean, over_sets, thermal, 1 - learnt], posinf=0, neginf=0))
