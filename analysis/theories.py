"""The theory on an experiment's grid."""

import functools
import math
from typing import Any

import pandas as pd

from analysis.forecast import FORECAST, forecast_at
from simulate.experiment import Point
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.spec.loading import Source, load_problem
from theory.curves import CURVES
from theory.curves.cavity import FLUCTUATES, LARGE_FLUCTUATION, cavity_fluctuation
from theory.curves.high_temperature import equipartition
from theory.fixed_basis import FixedBasis

FINITE_SETS = [name for name in CURVES if not name.startswith("high_t")]  # the quenched theories
TRAINING = [f"{name}_eps_t" for name in FINITE_SETS]
_CAVITY_UNITS = 100  # beyond this, a search or a map by the cavity method takes minutes
_CAVITY_PRODUCTS = 10**7  # likewise, for a table's rows × units²


def theory_table(spec: Source) -> pd.DataFrame:
    """Every theory on a sweep's grid, with no simulation.

    Args:
        spec: A preset's name, the path of a TOML file, a dict, or a `Spec`.

    Returns:
        A row per (`P`, `T`), with `alpha`, `alpha_beta` and `eps_0`, and each theory's ε_g under
        its own name and its ε_t under `<name>_eps_t`. `theory_note` says why any is inf or empty,
        and where `cavity` should not be trusted. With [data], `held_out` is ε_g on fresh rows, and
        `held_out_eps_bayes` and `held_out_rmse` are the mean predictor's errors there, each with
        its `_se`. P may be above the table's rows, and they are then a forecast.

    Example:
        >>> theory_table("realizable").query("P == 32 and T == 1")[["high_t", "cavity"]].round(3)
           high_t  cavity
        3   0.125   0.111
    """
    columns = ["P", "T", "alpha", "alpha_beta", "eps_0", *CURVES, *TRAINING, "theory_note"]
    return predictions(load_problem(spec))[[*columns, *FORECAST]]


@functools.lru_cache(maxsize=8)
def predictions(problem: Problem) -> pd.DataFrame:
    """`theory_table`, and each theory's excess error, which ε_g - ε₀ may be too coarse to give.

    `limit_note` is the part of `theory_note` that is about the high-temperature theories, and
    `held_out_note` the part about `held_out`.
    """
    with one_blas_thread():
        return pd.DataFrame([_row(problem, point) for point in problem.experiment.grid])


def caution(name: str, basis: FixedBasis, examples: float, temperature: float) -> str:
    """Why a theory's number at this point should not be trusted, where it can tell that itself."""
    if name == "cavity" and cavity_fluctuation(basis, examples, temperature) > LARGE_FLUCTUATION:
        return FLUCTUATES
    return ""


def working_theory(basis: FixedBasis) -> str:
    """The best theory that is quick enough to ask at many points."""
    dear = (
        basis.units > _CAVITY_UNITS
        or _CAVITY_PRODUCTS < basis.population.size * basis.units**2 < math.inf
    )
    if not dear and not CURVES["cavity"](basis, 100 * basis.units, 1).reason:
        return "cavity"
    return "replica"


def _row(problem: Problem, point: Point) -> dict[str, Any]:
    (experiment, model), (size, temperature) = problem, point
    alpha = size / experiment.student.parameters
    alpha_beta = alpha / temperature if temperature else math.inf
    if experiment.sweep.alpha_beta:  # the value asked for, so that rows group by it
        alpha_beta = min(experiment.sweep.alpha_beta, key=lambda asked: abs(asked - alpha_beta))
    row: dict[str, Any] = {"P": size, "T": temperature, "alpha": alpha, "alpha_beta": alpha_beta}
    row |= dict.fromkeys([*CURVES, *TRAINING, *(f"{name}_excess" for name in CURVES)], math.nan)
    row |= {"eps_0": model.eps_0} | forecast_at(problem, size, temperature)
    if not model.basis:
        excess = equipartition(model.free_parameters, size, temperature)
        note = "eps_0 is the best found, so an upper bound; " if model.eps_0_is_bound else ""
        note += "the other theories need a fixed basis"
        row |= {"high_t": model.eps_0 + excess, "high_t_excess": excess}
        return row | {"theory_note": note, "limit_note": note}

    notes = {}
    for name, curve in CURVES.items():
        prediction = curve(model.basis, size, temperature)
        row |= {name: prediction.eps_g, f"{name}_excess": prediction.excess}
        if name in FINITE_SETS:
            row[f"{name}_eps_t"] = prediction.eps_t
        notes[name] = prediction.reason or caution(name, model.basis, size, temperature)
    of_limit = {name: note for name, note in notes.items() if name not in FINITE_SETS}
    of_held_out = {"held_out": row["held_out_note"]}
    return row | {
        "theory_note": _merged(notes | of_held_out),
        "limit_note": _merged(of_limit),
        "held_out_note": _merged(of_held_out),
    }


def _merged(notes: dict[str, str]) -> str:
    """Each note once, after the names of the theories that it is about."""
    names: dict[str, list[str]] = {}
    for name, note in notes.items():
        names.setdefault(note, []).append(name)
    return "; ".join(f"{', '.join(names[note])}: {note}" for note in names if note)
