"""The theories of training in time, on an experiment's grid."""

import functools
import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.predictions.equilibrium import (
    floors,
    joined,
    merged_notes,
    over_draws,
    over_points,
    place_on_grid,
)
from simulate.common.errors import SpecError
from simulate.costs import cavity_is_quick
from simulate.loading.sources import Source, load_study
from simulate.methods.dynamics import SGD
from simulate.models.problem import Problem, problem_for
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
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
from theory.students.fixed_basis import FixedBasis

OF_SETS = ["replica", "cavity", "replica_eps_t", "cavity_eps_t"]
OF_FRESH_EXAMPLES = ["on_line", "gradient_flow", "largest_rate"]
THEORIES = [*OF_SETS, "held_out", *OF_FRESH_EXAMPLES]
NOTES = {"quenched": "sets_note", "held_out": "held_out_note", "high_t": "fresh_note"}
_SHOWN = [
    *("P", "T", "time", "alpha", "alpha_beta", "eps_0"),
    *("high_t_prior", *THEORIES, "theory_note", "eps_noise"),
]
TOO_DEAR = "it is left out for a network of this size, as it takes minutes"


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
    if not all(member.spec.dynamics for member in study.experiments):
        raise SpecError("dynamics.times: needed for a theory in time, in every case of a study")
    return over_draws(study, predictions_in_time, _SHOWN)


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
    name, curve = (
        ("replica", replica_in_time)
        if not cavity_is_quick(basis, in_time=True)
        else ("cavity", cavity_in_time)
    )
    stop = best_stopping_time(basis, *point, settings.start, settings.factors, curve=curve)
    note = ""
    if name == "cavity" and math.isfinite(stop.time):
        course = *point, stop.time, settings.start, settings.factors
        note = FLUCTUATES if cavity_fluctuation_in_time(basis, *course) > LARGE_FLUCTUATION else ""
    return {"best_time": stop.time, "eps_g": stop.eps_g, "theory": name, "note": note}


@functools.lru_cache(maxsize=2)
def predictions_in_time(problem: Problem) -> pd.DataFrame:
    """A row for each point and time, with THEORIES, and the NOTES that are about each ensemble."""
    at_point = functools.partial(_rows_at, problem)
    table = pd.concat(over_points(problem.model.basis, at_point, problem.experiment.grid))
    notes = table[[*NOTES.values()]].to_numpy()
    return table.assign(theory_note=[joined(*each) for each in notes])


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


@one_blas_thread()
def _rows_at(problem: Problem, point: Point) -> pd.DataFrame:
    experiment, model = problem
    settings, ensembles = experiment.in_time, experiment.sweep.ensembles
    columns = place_on_grid(experiment, point) | {"time": settings.times}
    columns |= floors(model) | {"high_t_prior": math.nan}
    columns |= dict.fromkeys(THEORIES, math.nan) | dict.fromkeys(NOTES.values(), "")
    if basis := model.basis:
        course = *point, np.array(settings.times), settings.start, settings.factors
        columns["high_t_prior"] = high_t_in_time(basis, *course).eps_g
        if "quenched" in ensembles:
            columns |= _on_sets(basis, course)
        if "held_out" in ensembles and point.examples < basis.population.size:
            columns |= _on_held_out_rows(experiment, basis, course)
    if "high_t" in ensembles and SGD.name in settings.methods:
        columns |= _on_line(problem, point) if basis else _flowing(problem)
    return pd.DataFrame(columns)


def _on_sets(basis: FixedBasis, course: tuple[Any, ...]) -> dict[str, Any]:
    found = {"replica": replica_in_time(basis, *course)}
    notes = {"replica": found["replica"].reason, "cavity": TOO_DEAR}
    if cavity_is_quick(basis, in_time=True):
        found["cavity"] = cavity_in_time(basis, *course)
        notes["cavity"] = _with_doubt(found["cavity"], basis, course)
    columns = {name: each.eps_g for name, each in found.items()}
    columns |= {f"{name}_eps_t": each.eps_t for name, each in found.items()}
    return columns | {"sets_note": _by_time(notes)}


def _on_held_out_rows(
    experiment: Spec, basis: FixedBasis, course: tuple[Any, ...]
) -> dict[str, Any]:
    assert experiment.data
    if experiment.data.groups or not cavity_is_quick(basis, in_time=True):
        reason = "rows of a group are not independent" if experiment.data.groups else TOO_DEAR
        return {"held_out_note": merged_notes({"held_out": reason})}
    found = held_out_in_time(basis, *course)
    notes = _by_time({"held_out": _with_doubt(found, basis, course)})
    return {"held_out": experiment.student.held_out_factor * found.eps_g, "held_out_note": notes}


def _on_line(problem: Problem, point: Point) -> dict[str, Any]:
    settings = problem.experiment.in_time
    learning = on_line_learning(problem, point)
    found = learning.error(SGD.rate(problem.experiment, point), settings.times, settings.factors)
    notes = _by_time({"on_line": found.reason})
    return {
        "on_line": found.eps_g,
        "largest_rate": SGD.largest_rate(problem, point),
        "fresh_note": notes,
    }


def _flowing(problem: Problem) -> dict[str, Any]:
    experiment = problem.experiment
    if experiment.in_time.start == "prior":
        return {"fresh_note": "gradient_flow: each start from the prior has a flow of its own"}
    errors = _flow(problem)
    why_not = np.where(
        np.isnan(errors), "it falls under what float64 resolves, or is too slow to follow", ""
    )
    return {"gradient_flow": errors, "fresh_note": _by_time({"gradient_flow": why_not})}


@functools.lru_cache(maxsize=1)  # it is the same at every point
def _flow(problem: Problem) -> Array:
    experiment, model = problem
    student, settings = experiment.student, experiment.in_time
    weights, _ = first_weights(settings.start, units=student.units, prior=experiment.prior.weights)
    first = Network.of(student.basis, weights)
    return gradient_flow(first, model.population, student.adapt, settings.times)


def _with_doubt(found: Prediction, basis: FixedBasis, course: tuple[Any, ...]) -> Array:
    is_doubted = cavity_fluctuation_in_time(basis, *course) > LARGE_FLUCTUATION
    return np.where((found.reason == "") & is_doubted, FLUCTUATES, found.reason)


def _by_time(notes: dict[str, Any]) -> list[str]:
    """From each theory's notes, or its one note for all times."""
    by_time = zip(*np.broadcast_arrays(*notes.values()), strict=True)
    return [merged_notes(dict(zip(notes, map(str, each), strict=True))) for each in by_time]
