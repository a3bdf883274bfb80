"""The error on rows that were not trained on, at any P: within a table, and beyond it."""

import math
from collections.abc import Sequence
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
from theory.curves.endless import rows_left_out, rows_of
from theory.curves.kernel_equations import LeftOut
from theory.curves.occupations import WithoutReplacement
from theory.curves.prediction import NO_QUADRATURE, checked_point
from theory.mean_square import TOO_FEW, mean_square
from theory.no_answer import NoAnswer
from theory.ridge import leave_out
from theory.students.endless import EndlessNetwork
from theory.students.linear_model import LinearModel, nodes_of
from theory.students.regression import Regression

_MANY_ROWS = 0.05
_LARGEST_SHARE = 1 / 4  # of the error, from any one row
_ALONE = "many rows stand nearly alone, so the table says little about so large a set"
ONE_ROW = "one row makes over a quarter of the error, so even its error bar is rough"
# Students on one table. For each row, each says whether that row's error is taken from it.
Folds = Sequence[tuple[Regression, Array]]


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


def held_out(folds: Folds, places: Array, examples: float, temperature: float) -> Forecast:
    """The cavity solution for P of a table's N rows, drawn without replacement.

        ε_g = mean(Q + T h) / 2,    ε_bayes = mean(Q) / 2

    Here Q is a row's mean squared residual, and h its leverage, on the sets that it is not in. At
    P = N this is exactly leave-one-out. For P > N it forecasts the error with more such rows.

    Args:
        folds: Their ε₀ is not needed. Several differ by where their centres fell, and the table's
            own student will differ from them as much, so their scatter is part of the error bar.
        places: Those of the N rows. Any others are copies, which are neither drawn nor tested on.
        examples: P, the size of a training set. It need not be whole.
        temperature: T, which may be 0.
    """
    point = checked_point(examples, temperature)
    drawn, misses = np.empty((2, len(places)))
    cautions, of_students = [], []
    try:
        for basis, is_tested in folds:
            (of_all, thermal), caution = _by_row(basis, places, *point)
            if not of_all.mean() >= 0:
                raise NoAnswer("the table has too few rows for its units to forecast so far")
            own = is_tested[places]
            misses[own], drawn[own] = of_all[own], (of_all + thermal)[own]
            cautions.append(caution)
            of_students.append(of_all.mean() / 2)
    except NoAnswer as stop:
        return no_forecast(stop)
    found = _averaged(drawn, misses, None, max(cautions))
    between = np.std(of_students, ddof=1) if len(folds) > 1 else 0.0
    return found._replace(
        eps_g_se=math.hypot(found.eps_g_se, between),
        eps_bayes_se=math.hypot(found.eps_bayes_se, between),
        largest=int(places[found.largest]),
    )


def leave_one_group_out(folds: Folds, groups: Array, temperature: float) -> Forecast:
    """The exact error on each row, of training on all the other groups.

    The error bars are from the scatter between groups.

    Args:
        groups: Of each row, numbered from 0.
    """
    drawn, misses = np.empty((2, len(groups)))
    try:
        for basis, own in folds:
            roots, fitted = _fit_to_all_rows(basis, len(groups), temperature)
            residuals, leverages = leave_out(roots, fitted, groups)
            misses[own], drawn[own] = residuals[own] ** 2, temperature * leverages[own]
    except FloatingPointError:
        return no_forecast(NoAnswer("one group alone fixes some weights, so its error is unknown"))
    except NoAnswer as stop:
        return no_forecast(stop)
    return _averaged(drawn + misses, misses, groups, "")


def no_forecast(stop: NoAnswer) -> Forecast:
    """One that only says why there is none."""
    return Forecast(stop.value, math.nan, stop.value, math.nan, reason=str(stop))


def _by_row(
    student: Regression, places: Array, examples: float, temperature: float
) -> tuple[LeftOut, str]:
    """Each of those rows' errors on the sets that it is not in, and any reason to doubt them."""
    occupation = WithoutReplacement(examples, len(places))
    if isinstance(student, EndlessNetwork):
        found = rows_left_out(student, places, examples, temperature)
        bounded, doubt = occupation.bounded(temperature, found.own), ""
    else:
        assert isinstance(student, LinearModel)
        response = _response(student, places, examples, temperature)
        mean, own = mean_fit(student, response), response.own[places]
        found = LeftOut(solve_fits(mean, mean).misses[places], response.thermal * own)
        bounded = occupation.bounded(response.solved_at, own)
        doubt = FLUCTUATES if fluctuation(response) > LARGE_FLUCTUATION else ""
    return found, _ALONE if bounded.mean() > _MANY_ROWS else doubt


def _fit_to_all_rows(student: Regression, rows: int, temperature: float) -> tuple[Array, Array]:
    """A root of its hat matrix, and its residuals."""
    if isinstance(student, EndlessNetwork):
        table = rows_of(student)
        eigenvalues, modes = np.linalg.eigh(student.prior**2 * table.kernel)
        roots = modes * np.sqrt(np.abs(eigenvalues) / (np.abs(eigenvalues) + temperature))
        return roots, table.labels[:, 0] - roots @ (table.labels[:, 0] @ roots)
    assert isinstance(student, LinearModel)
    response = _response(student, np.arange(rows), rows, temperature)
    scales, directions = np.linalg.eigh(response.covariance / response.solved_at)
    roots = response.nodes.features @ (directions * np.sqrt(scales.clip(min=0)))
    return roots, mean_fit(student, response).residuals


def _response(basis: LinearModel, places: Array, examples: float, temperature: float) -> Response:
    basis.require_enough_examples(examples, temperature)
    if not (rows := next(iter(nodes_of(basis)), None)):
        raise NoAnswer(NO_QUADRATURE)
    weights = np.bincount(places, minlength=len(rows.weights)) / len(places)
    occupation = WithoutReplacement(examples, len(places))
    return solve_response(basis, rows._replace(weights=weights), occupation, temperature)


def _averaged(drawn: Array, misses: Array, groups: Array | None, caution: str) -> Forecast:
    """From squared errors by row."""
    of_draws, of_the_mean = (
        (half.mean(), half.std(ddof=1) / math.sqrt(len(half)))
        if groups is None
        else mean_square(half, groups)
        for half in (drawn / 2, misses / 2)
    )
    if math.isnan(of_draws[1]):
        caution = f"it has no error bar, as {TOO_FEW}"
    elif caution != _ALONE and np.abs(drawn).max() > _LARGEST_SHARE * drawn.sum():
        caution = ONE_ROW
    largest = int(np.abs(drawn).argmax())
    return Forecast(*of_draws, *of_the_mean)._replace(caution=caution, largest=largest)
