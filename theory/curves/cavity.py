"""The cavity solution, which assumes nothing about the distribution of the features."""

import contextlib
import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from theory.curves.cavity_equations import (
    Fits,
    Response,
    any_node_adds,
    fluctuation,
    mean_fit,
    solve_fits,
    solve_response,
)
from theory.curves.occupations import Continuum, Occupation, WithReplacement
from theory.curves.prediction import (
    NO_QUADRATURE,
    PERFECT,
    Errors,
    Values,
    at_each,
    curve,
    interpolates_exactly,
)
from theory.no_answer import NoAnswer
from theory.students.linear_model import LinearModel, nodes_of

LARGE_FLUCTUATION = 0.02
FLUCTUATES = "the fluctuations that it neglects are large, so it can be far too low or too high"
_LARGEST_SHARE = 0.02  # of the answer, from any one node of a quadrature


@curve
def cavity(basis: LinearModel, examples: float, temperature: float) -> Errors:
    """The cavity solution, which assumes nothing about the distribution of the features.

    An example added to a network trained on the rest keeps a share d = 1 / (1 + ψ'Gψ) of its
    residual, and counts with that weight. With λ = T/σ_α², asking this of every example gives

        G = (λ + P E[d ψψ'])⁻¹,    m = P G E[d ψ y]
        C = P G E[d² R ψψ'] G,     R = (y - ψ'm)² + s² + ψ'Cψ
        ε_g = ε(m) + tr(ΣC)/2 + T tr(ΣG)/2

    where m and C are the mean and covariance of the fit over training sets. On a table it also
    allows for a row's being drawn more than once.
    """
    if interpolates_exactly(basis, examples, temperature):
        return PERFECT
    return _solver(basis)(examples, temperature).errors


def cavity_fluctuation(basis: LinearModel, examples: Values, temperature: Values) -> Values:
    """How much the leverages vary between training sets, which `cavity` takes to be nothing.

    With K(x, z) = ψ(x)'Gψ(z), the leverage h = K(x, x) and d = 1 / (1 + h),

        φ = E_x[h d² v] / E[h],    v(x) = P E_z[d(z)² K(x, z)⁴]

    Above φ = 0.02 the cavity theory is often far off, in either direction.

    Args:
        basis: The student, with its target, prior and label noise.
        examples: P, the size of a training set, or an array of them. It need not be whole.
        temperature: T, which may be 0, or an array that broadcasts with `examples`.

    Returns:
        φ, to about a tenth of itself, or NaN where the cavity equations have no solution.
    """

    def at_point(examples: float, temperature: float) -> float:
        if interpolates_exactly(basis, examples, temperature):
            return 0.0
        try:
            return fluctuation(_solver(basis)(examples, temperature).response)
        except NoAnswer:
            return math.nan

    return at_each(at_point, examples, temperature)


def independent_draws(basis: LinearModel, examples: float) -> Occupation:
    """How often each node is in a set of the quenched ensemble."""
    drawing = WithReplacement if basis.population.size < math.inf else Continuum
    return drawing(examples, basis.population.size)


@lru_cache(maxsize=8)
def settled_level(basis: LinearModel, examples: float, temperature: float) -> int:
    """Which of `nodes_of` the basis `cavity` has its answer on, or the finest if it has none."""
    with contextlib.suppress(NoAnswer):
        return _solver(basis)(examples, temperature).level
    if not (sound := [level for level, nodes in enumerate(nodes_of(basis)) if nodes.sound]):
        raise NoAnswer(NO_QUADRATURE)
    return sound[-1]


class _Solution(NamedTuple):
    response: Response
    fits: Fits
    errors: Errors
    level: int


@lru_cache(maxsize=1)  # since each solution holds on to the basis's nodes
def _solver(basis: LinearModel) -> Callable[[float, float], _Solution]:
    """`_solve`, with a memory for `cavity_fluctuation` on each of several threads."""
    return lru_cache(maxsize=16)(partial(_solve, basis))


def _solve(basis: LinearModel, examples: float, temperature: float) -> _Solution:
    """On finer and finer nodes, each from the solution on the last, until the answer settles."""
    occupation = independent_draws(basis, examples)
    basis.require_enough_examples(occupation.distinct, temperature)
    coarser: _Solution | None = None
    outcome: _Solution | NoAnswer = NoAnswer(NO_QUADRATURE)
    for level, nodes in enumerate(nodes_of(basis)):
        try:
            near = coarser.response if coarser else None
            response = solve_response(basis, nodes, occupation, temperature, near)
            found = _Solution(response, *_fits_and_errors(basis, response, coarser), level)
        except NoAnswer as failure:
            coarser, outcome = None, failure
            continue
        if coarser and nodes.agree(coarser.errors.excess, found.errors.excess):
            return found
        coarser, outcome = found, found if nodes.sound else NoAnswer(NO_QUADRATURE)
    if isinstance(outcome, NoAnswer):
        raise outcome
    return outcome


def errors_of(basis: LinearModel, response: Response) -> Errors:
    """Those in equilibrium, given G."""
    return _fits_and_errors(basis, response, None)[1]


def _fits_and_errors(
    basis: LinearModel, response: Response, coarser: _Solution | None
) -> tuple[Fits, Errors]:
    nodes = response.nodes
    mean = mean_fit(basis, response)
    fits = solve_fits(mean, mean, near=coarser.fits if coarser else None)
    of_the_mean = mean.bias @ mean.bias + fits.scatter.trace()
    of_the_mean += np.sum(basis.spectrum.goal[~nodes.resolved] ** 2)
    thermal = response.thermal * response.covariance.trace()
    excess = of_the_mean + thermal + response.variance[~nodes.resolved].sum()
    is_quadrature = not response.occupation.discrete
    if is_quadrature and any_node_adds(response, fits, _LARGEST_SHARE * excess):
        raise NoAnswer("rare inputs dominate the cavity average, which may be infinite")
    eps_t = (fits.trained + response.thermal * response.trained_leverage) / 2
    return fits, Errors(excess / 2, excess_bayes=of_the_mean / 2, eps_t=eps_t)
