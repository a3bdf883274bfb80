"""The theories of training in time, on an experiment's grid."""

import functools
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.predictions.theory import (
    WHOLE_POPULATION,
    Found,
    floor,
    handed_over,
    noise,
    over_draws,
    predictions,
    theory,
)
from simulate.common.errors import SpecError
from simulate.costs import cavity_is_quick
from simulate.loading.sources import Source, load_study
from simulate.methods.dynamics import SGD
from simulate.models.problem import Problem, problem_for
from simulate.numerics.blas import one_blas_thread
from simulate.spec.study import Study
from simulate.spec.sweep import Point
from simulate.tables.selection import select
from simulate.tasks.folds import blocks_of
from theory.arrays import Array
from theory.curves.cavity import FLUCTUATES, LARGE_FLUCTUATION
from theory.curves.prediction import Prediction
from theory.dynamics.finite_sets import (
    best_stopping_time,
    cavity_fluctuation_in_time,
    cavity_in_time,
    held_out_in_time,
    replica_in_time,
)
from theory.dynamics.gradient_flow import gradient_flow
from theory.dynamics.high_temperature import high_t_in_time
from theory.dynamics.on_line import OnLine
from theory.networks import Network
from theory.ornstein_uhlenbeck import first_weights


def theory_in_time(spec: Source) -> pd.DataFrame:
    """Every theory at the times of a spec's [dynamics], with no simulation.

    Args:
        spec: A preset's name, the path of a TOML file, a dict, a `Spec` or a `Study`.

    Returns:
        A row per `P`, `T` and `time`, with the theories of dynamics.csv for the spec's ensembles
        and methods. A study has these rows for each setting, averaged over its draws.

    Example:
        >>> table = theory_in_time("early-stopping").query("T == 0.004")
        >>> table.loc[table["cavity"].idxmin(), ["time", "cavity"]].astype(float).round(4).tolist()
        [139.2477, 0.0056]
    """
    study = load_study(spec)
    return handed_over(theory_rows_in_time(study), study.keys, THEORIES_IN_TIME)


def theory_rows_in_time(study: Study) -> pd.DataFrame:
    """`theory_in_time`, with its notes as records."""
    if not all(member.spec.dynamics for member in study.experiments):
        raise SpecError("dynamics.times: needed for a theory in time, in every case of a study")

    def rows_of(problem: Problem) -> pd.DataFrame:
        ensembles, settings = problem.experiment.sweep.ensembles, problem.experiment.in_time
        kinds = list(itertools.product(ensembles, settings.methods))
        own = (each for each in THEORIES_IN_TIME if any(each.describes(*kind) for kind in kinds))
        return predictions(problem, own, settings.times)

    return over_draws(study, rows_of)


def predicted_stops(spec: Source) -> pd.DataFrame:
    """`best_stopping_time` at each point of each setting's first draw, if its basis is fixed."""
    rows = []
    for member in load_study(spec).experiments:
        has_sets = "quenched" in member.spec.sweep.ensembles
        if has_sets and not (member.draw or member.spec.student.adaptive):
            problem = problem_for(member)
            for point in member.spec.grid:
                place = {**member.setting, "P": point.examples, "T": point.temperature}
                rows.append(place | predicted_stop(problem, point))
    return pd.DataFrame(rows)


@one_blas_thread()
def predicted_stop(problem: Problem, point: Point) -> dict[str, Any]:
    """The `best_time` and its `eps_g`, by the best `theory` that is quick enough, with a `note`."""
    basis, settings = problem.model.basis, problem.experiment.in_time
    assert basis
    is_quick = _cavity_is_quick(problem)
    name, curve = ("cavity", cavity_in_time) if is_quick else ("replica", replica_in_time)
    stop = best_stopping_time(basis, *point, settings.start, settings.factors, curve=curve)
    note = ""
    if name == "cavity" and math.isfinite(stop.time):
        course = *point, stop.time, settings.start, settings.factors
        note = FLUCTUATES if cavity_fluctuation_in_time(basis, *course) > LARGE_FLUCTUATION else ""
    return {"best_time": stop.time, "eps_g": stop.eps_g, "theory": name, "note": note}


def on_line_learning(problem: Problem, point: Point) -> OnLine:
    """That of an experiment with a fixed basis, and "sgd" among its methods."""
    basis, settings = problem.model.basis, problem.experiment.in_time
    assert basis and settings.batch
    return OnLine(
        basis,
        batch=settings.batch,
        examples=point.examples,
        temperature=point.temperature,
        start=settings.start,
    )


def _has_basis(problem: Problem) -> bool:
    return problem.model.basis is not None


def _cavity_is_quick(problem: Problem) -> bool:
    assert problem.model.basis
    return cavity_is_quick(problem.model.basis, in_time=True)


_BY_CAVITY = {"applies": _has_basis, "is_quick": _cavity_is_quick}
_ON_FRESH_EXAMPLES: Any = {"ensembles": ("high_t",), "method": SGD.name}


def _course(problem: Problem, point: Point) -> tuple[Any, ...]:
    """The arguments of a curve in time: the basis, P, T, the times, the start and the schedule."""
    settings = problem.experiment.in_time
    return problem.model.basis, *point, np.array(settings.times), settings.start, settings.factors


@theory("high_t_prior", ["high_t_prior"], WHOLE_POPULATION, applies=_has_basis)
def _high_t(problem: Problem, point: Point) -> Found:
    return Found({"high_t_prior": high_t_in_time(*_course(problem, point)).eps_g})


@theory("replica", ["replica", "replica_eps_t"], ("quenched",), applies=_has_basis)
def _replica(problem: Problem, point: Point) -> Found:
    found = replica_in_time(*_course(problem, point))
    return Found({"replica": found.eps_g, "replica_eps_t": found.eps_t}, found.reason)


@theory("cavity", ["cavity", "cavity_eps_t"], ("quenched",), **_BY_CAVITY)
def _cavity(problem: Problem, point: Point) -> Found:
    course = _course(problem, point)
    found = cavity_in_time(*course)
    return Found({"cavity": found.eps_g, "cavity_eps_t": found.eps_t}, _with_doubt(found, course))


@theory("held_out", ["held_out"], ("held_out",), **_BY_CAVITY)
def _held_out(problem: Problem, point: Point) -> Found:
    experiment, model = problem
    assert experiment.data
    if point.examples >= model.population.size:
        return Found({"held_out": math.nan})
    rows = select(experiment.data)
    if len(np.unique(blocks_of(rows))) < len(rows.labels):
        return Found({"held_out": math.nan}, "rows of a group, and copies, are not independent")
    if experiment.student.layout:
        return Found({"held_out": math.nan}, "it needs centres that are listed, and not placed")
    course = _course(problem, point)
    found = held_out_in_time(*course)
    return Found({"held_out": found.eps_g}, _with_doubt(found, course))


def _with_doubt(found: Prediction, course: tuple[Any, ...]) -> Array:
    is_doubted = cavity_fluctuation_in_time(*course) > LARGE_FLUCTUATION
    return np.where((found.reason == "") & is_doubted, FLUCTUATES, found.reason)


@theory("on_line", ["on_line", "largest_rate"], **_ON_FRESH_EXAMPLES, applies=_has_basis)
def _on_line(problem: Problem, point: Point) -> Found:
    settings = problem.experiment.in_time
    rate = SGD.rate(problem.experiment, point)
    found = on_line_learning(problem, point).error(rate, settings.times, settings.factors)
    values = {"on_line": found.eps_g, "largest_rate": SGD.largest_rate(problem, point)}
    return Found(values, found.reason)


@theory(
    "gradient_flow",
    ["gradient_flow"],
    **_ON_FRESH_EXAMPLES,
    applies=lambda problem: not _has_basis(problem),
)
def _gradient_flow(problem: Problem, _: Point) -> Found:
    if problem.experiment.in_time.start == "prior":
        return Found({"gradient_flow": math.nan}, "each start from the prior has a flow of its own")
    errors = _flow(problem)
    why_not = "it falls under what float64 resolves, or is too slow to follow"
    return Found({"gradient_flow": errors}, np.where(np.isnan(errors), why_not, ""))


@functools.lru_cache(maxsize=1)  # it is the same at every point
def _flow(problem: Problem) -> Array:
    experiment, model = problem
    student, settings = experiment.student, experiment.in_time
    weights, _ = first_weights(settings.start, units=student.units, prior=experiment.prior.weights)
    first = Network.of(student.basis, weights)
    return gradient_flow(first, model.population, student.adapt, settings.times)


THEORIES_IN_TIME = (floor, noise, _high_t, _replica, _cavity, _held_out, _on_line, _gradient_flow)
