"""The theories of equilibrium."""

import functools

import pandas as pd

from analysis.predictions import forecast
from analysis.predictions.theory import (
    WHOLE_POPULATION,
    Found,
    Theory,
    floor,
    handed_over,
    noise,
    over_draws,
    predictions,
    theory,
)
from analysis.predictions.tuned import on_the_sweep
from simulate.costs import cavity_is_quick
from simulate.loading.sources import Source, load_study
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.spec.study import Study
from simulate.spec.sweep import Point
from theory.curves import CURVES
from theory.curves.cavity import FLUCTUATES, LARGE_FLUCTUATION, cavity_fluctuation
from theory.students.linear_model import LinearModel
from theory.students.tangent import TOO_WIDE, WIDE, TangentModel

FINITE_SETS = [name for name in CURVES if not name.startswith("high_t")]  # the quenched theories


def theory_table(spec: Source) -> pd.DataFrame:
    """Every theory on a sweep's grid, with no simulation.

    Args:
        spec: A preset's name, the path of a TOML file, a dict, a `Spec` or a `Study`.

    Returns:
        A row per (`P`, `T`), with `eps_0`, and for each theory that applies its ε_g under
        its own name, its ε_t under `<name>_eps_t`, and its mean predictor's error under
        `<name>_eps_bayes`. `theory_note` says why any is inf or empty, and where `cavity` should
        not be trusted. With [data], `held_out` is ε_g on fresh rows, and `held_out_eps_bayes` and
        `held_out_rmse` are the mean predictor's errors there, each with its `_se`. P may be above
        the table's rows, and they are then a forecast. A study has these rows for each value of
        each varied key, averaged over its `draws`. `eps_0_se` holds their scatter, and the error
        of the nodes where ε₀ has no closed form. A tuned table has no theory apart from its folds,
        so those are run, and it gets the rows that `summarise` would give.

    Example:
        >>> theory_table("realizable").query("P == 32 and T == 1")[["high_t", "cavity"]].round(3)
           high_t  cavity
        3   0.125   0.111
    """
    study = load_study(spec)
    if study.is_tuned:
        return on_the_sweep(study)
    return handed_over(theory_rows(study), study.keys, THEORIES)


def theory_rows(study: Study) -> pd.DataFrame:
    """`theory_table`, with its notes as records."""
    return over_draws(study, lambda problem: predictions(problem, THEORIES))


def caution(name: str, basis: LinearModel | None, examples: float, temperature: float) -> str:
    """Why a theory's number at this point should not be trusted, where it can tell that itself."""
    if not basis:
        return ""
    if isinstance(basis, TangentModel) and basis.spread(examples, temperature) > WIDE:
        return "" if name == "high_t" else TOO_WIDE
    if name == "cavity" and cavity_fluctuation(basis, examples, temperature) > LARGE_FLUCTUATION:
        return FLUCTUATES
    return ""


@functools.lru_cache(maxsize=8)
@one_blas_thread()
def working_theory(basis: LinearModel) -> str:
    """The best theory that is quick enough to ask at many points."""
    if basis.certain and basis.objection("replica"):
        return "asymptotic"
    if not cavity_is_quick(basis, in_time=False):
        return "replica"
    return "replica" if CURVES["cavity"](basis, 100 * basis.dimension, 1).reason else "cavity"


def _curve_at(name: str, problem: Problem, point: Point) -> Found:
    """`<name>_excess` is no column of a summary, but ε_g - ε₀ may be too coarse to give it."""
    model = problem.model
    prediction = model.curves[name](model.described, *point)
    values = {name: prediction.eps_g, f"{name}_excess": prediction.excess}
    if name in FINITE_SETS:
        values[f"{name}_eps_t"] = prediction.eps_t
    if model.described and model.described.has_mean_predictor:
        values[f"{name}_eps_bayes"] = prediction.eps_bayes
    return Found(values, prediction.reason or caution(name, model.linear, *point))


def _curve(name: str) -> Theory:
    of_sets = name in FINITE_SETS
    return Theory(
        name=name,
        columns=(name, *([f"{name}_eps_t"] if of_sets else []), f"{name}_eps_bayes"),
        at=functools.partial(_curve_at, name),
        ensembles=("quenched",) if of_sets else WHOLE_POPULATION,
        applies=lambda problem: name in problem.model.curves,
    )


@theory("", [], WHOLE_POPULATION, applies=lambda problem: not problem.model.linear)
def _no_tangent(problem: Problem, _: Point) -> Found:
    return Found({}, problem.model.why_not_linear)


LEARNING_CURVES = {name: _curve(name) for name in CURVES}
THEORIES = (floor, noise, *LEARNING_CURVES.values(), _no_tangent, *forecast.THEORIES)
