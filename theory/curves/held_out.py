"""The error on rows that were not trained on, at any P: within a table, and beyond it."""

import math
from typing import NamedTuple

import numpy as np

from theory.arrays import Array
from theory.curves.cavity import FLUCTUATES, LARGE_FLUCTUATION
from theory.curves.cavity_equations import Response, fluctuation, solve_fits, solve_response
from theory.curves.occupations import WithoutReplacement
from theory.curves.prediction import NO_QUADRATURE, NoAnswer, checked_point, require_enough_examples
from theory.linear_model import LinearModel, nodes_of

_MANY_ROWS = 0.05
_LARGEST_SHARE = 1 / 4  # of the error, from any one row


class Forecast(NamedTuple):
    """What `held_out` gives. Its errors are those of having only these N rows to measure on.

    Attributes:
        eps_g: The error on fresh data of a network drawn at the temperature.
        eps_bayes: That of the mean predictor.
        reason: Why they are inf or NaN.
        caution: Why they should not be trusted, though they are numbers.
    """

    eps_g: float
    eps_g_se: float
    eps_bayes: float
    eps_bayes_se: float
    reason: str = ""
    caution: str = ""


def held_out(basis: LinearModel, examples: float, temperature: float) -> Forecast:
    """The cavity solution for P of a table's N rows, drawn without replacement.

        ε_g = mean(Q + T h) / 2,    ε_bayes = mean(Q) / 2

    Here Q is a row's mean squared residual, and h its leverage, on the sets that it is not in. At
    P = N this is exactly leave-one-out. For P > N it forecasts the error with more such rows.

    Args:
        basis: The student and its prior, on a population of rows. Its ε₀ is not needed.
        examples: P, the size of a training set. It need not be whole.
        temperature: T, which may be 0.
    """
    examples, temperature = checked_point(examples, temperature)
    try:
        require_enough_examples(basis, examples, temperature)
        if not (rows := next(iter(nodes_of(basis)), None)):
            raise NoAnswer(NO_QUADRATURE)
        occupation = WithoutReplacement(examples, basis.population.size)
        response = solve_response(basis, rows, occupation, temperature)
        misses = solve_fits(basis, response).misses
        if not misses.mean() >= 0:
            raise NoAnswer("the table has too few rows for its units to forecast so far")
    except NoAnswer as stop:
        return Forecast(stop.value, math.nan, stop.value, math.nan, reason=str(stop))
    drawn = misses + response.thermal * response.own
    return Forecast(*_mean(drawn / 2), *_mean(misses / 2), caution=_caution(response, drawn))


def _mean(by_row: Array) -> tuple[float, float]:
    return float(by_row.mean()), float(np.std(by_row, ddof=1) / math.sqrt(len(by_row)))


def _caution(response: Response, by_row: Array) -> str:
    assert isinstance(response.occupation, WithoutReplacement)
    if response.occupation.bounded(response.solved_at, response.own).mean() > _MANY_ROWS:
        return "many rows stand nearly alone, so the table says little about so large a set"
    if np.abs(by_row).max() > _LARGEST_SHARE * by_row.sum():
        return "one row makes over a quarter of the error, so even its error bar is rough"
    return FLUCTUATES if fluctuation(response) > LARGE_FLUCTUATION else ""
