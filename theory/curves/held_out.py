"""The error on rows that were not trained on, at any P: within a table, and beyond it."""

import math
from typing import NamedTuple

import numpy as np

from theory.arrays import Array
from theory.curves.cavity import FLUCTUATES, LARGE_FLUCTUATION
from theory.curves.cavity_equations import (
    Response,
    fluctuation,
    mean_fit,
    solve_fits,
    solve_response,
)
from theory.curves.occupations import WithoutReplacement
from theory.curves.prediction import NO_QUADRATURE, checked_point, require_enough_examples
from theory.no_answer import NoAnswer
from theory.ridge import leave_out
from theory.students.linear_model import LinearModel, nodes_of

_MANY_ROWS = 0.05
_LARGEST_SHARE = 1 / 4  # of the error, from any one row
_FEWEST_GROUPS = 10  # whose scatter measures an error bar
ONE_ROW = "one row makes over a quarter of the error, so even its error bar is rough"


class Forecast(NamedTuple):
    """What `held_out` gives. Its errors are those of having only these N rows to measure on.

    Attributes:
        eps_g: The error on fresh data of a network drawn at the temperature.
        eps_bayes: That of the mean predictor.
        reason: Why they are inf or NaN.
        caution: Why they should not be trusted, though they are numbers.
        largest: The place of the row that makes most of the error.
    """

    eps_g: float
    eps_g_se: float
    eps_bayes: float
    eps_bayes_se: float
    reason: str = ""
    caution: str = ""
    largest: int = 0

    def times(self, factor: float) -> "Forecast":
        """With every error so many times as large."""
        return self._replace(**{name: factor * getattr(self, name) for name in self._fields[:4]})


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
    try:
        response = _response(basis, *checked_point(examples, temperature))
        mean = mean_fit(basis, response)
        misses = solve_fits(mean, mean).misses
        if not misses.mean() >= 0:
            raise NoAnswer("the table has too few rows for its units to forecast so far")
    except NoAnswer as stop:
        return no_forecast(stop)
    drawn = misses + response.thermal * response.own
    return _averaged(drawn, misses, np.arange(len(drawn)), _caution(response, drawn))


def leave_one_group_out(basis: LinearModel, groups: Array, temperature: float) -> Forecast:
    """The exact error on each row, of training on all the other groups.

    The error bars are from the scatter between groups.

    Args:
        groups: Of each row, numbered from 0.
    """
    try:
        response = _response(basis, *checked_point(len(groups), temperature))
        features = response.nodes.features
        residuals = mean_fit(basis, response).residuals
        scales, directions = np.linalg.eigh(response.covariance / response.solved_at)
        roots = features @ (directions * np.sqrt(scales.clip(min=0)))  # H is their Gram matrix
        residuals, leverages = leave_out(roots, residuals, groups)
    except FloatingPointError:
        return no_forecast(NoAnswer("one group alone fixes some weights, so its error is unknown"))
    except NoAnswer as stop:
        return no_forecast(stop)
    drawn = residuals**2 + temperature * leverages
    by_group, caution = np.bincount(groups, drawn), ""
    if drawn.max() > _LARGEST_SHARE * drawn.sum():
        caution = ONE_ROW
    elif len(by_group) < _FEWEST_GROUPS or by_group.max() > drawn.sum() / 2:
        caution = "a few groups make most of the error, so even its error bar is rough"
    return _averaged(drawn, residuals**2, groups, caution)


def no_forecast(stop: NoAnswer) -> Forecast:
    """One that only says why there is none."""
    return Forecast(stop.value, math.nan, stop.value, math.nan, reason=str(stop))


def _response(basis: LinearModel, examples: float, temperature: float) -> Response:
    require_enough_examples(basis, examples, temperature)
    if not (rows := next(iter(nodes_of(basis)), None)):
        raise NoAnswer(NO_QUADRATURE)
    occupation = WithoutReplacement(examples, basis.population.size)
    return solve_response(basis, rows, occupation, temperature)


def _averaged(drawn: Array, misses: Array, groups: Array, caution: str) -> Forecast:
    """From squared errors by row. Groups are taken to be independent, and their rows are not."""

    def mean(squares: Array) -> tuple[float, float]:
        sums = np.bincount(groups, squares - squares.mean())
        error = math.sqrt(len(sums) * np.var(sums, ddof=1)) / len(squares)
        return float(squares.mean()) / 2, error / 2

    return Forecast(
        *mean(drawn), *mean(misses), caution=caution, largest=int(np.abs(drawn).argmax())
    )


def _caution(response: Response, by_row: Array) -> str:
    assert isinstance(response.occupation, WithoutReplacement)
    if response.occupation.bounded(response.solved_at, response.own).mean() > _MANY_ROWS:
        return "many rows stand nearly alone, so the table says little about so large a set"
    if np.abs(by_row).max() > _LARGEST_SHARE * by_row.sum():
        return ONE_ROW
    return FLUCTUATES if fluctuation(response) > LARGE_FLUCTUATION else ""
