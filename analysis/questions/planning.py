"""How many examples an error needs: by each theory, and by simulation."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import pandas as pd

from analysis.estimates.summary import summarise
from analysis.predictions import tuned
from analysis.predictions.equilibrium import LEARNING_CURVES, caution
from analysis.predictions.forecast import (
    as_rmse,
    label_unit,
    on_fresh_rows,
    why_no_forecast,
)
from analysis.predictions.notes import Note
from analysis.predictions.theory import labelled
from simulate.common.errors import SpecError
from simulate.common.progress import if_slow
from simulate.loading.sources import Source, load_study
from simulate.methods import METHODS
from simulate.models.model import Model
from simulate.models.problem import Problem, costs_of, problem_for
from simulate.models.tuned import measured_sizes
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Spec
from simulate.spec.study import Study
from simulate.spec.tuned import NO_GIBBS
from simulate.sweep.run import run
from simulate.tasks.ensembles import ENSEMBLES
from theory.curves import planning
from theory.curves.high_temperature import equipartition
from theory.curves.node_error import MOST_NODE_ERROR
from theory.no_answer import NoAnswer

_TESTED_UP_TO = 10
_BRACKET = 1.15  # the ratio of two P between which a learning curve is taken to be a power law


class Plan(NamedTuple):
    """How many examples one theory needs: inf if no number does, and NaN if it cannot say.

    Attributes:
        reasons: Why there is no number, or what to know of it. Some may be empty.
    """

    examples: float
    examples_se: float = math.nan
    reasons: tuple[str, ...] = ()

    def noting(self, *reasons: str) -> "Plan":
        """The same, with these reasons before its own."""
        return self._replace(reasons=(*reasons, *self.reasons))


UNKNOWN = Plan(math.nan)
Plans = dict[str, Plan]  # by the name of a theory


class _Measured(NamedTuple):
    examples: int
    excess: float  # inf where there is no mean
    relative_error: float


def examples_needed(
    spec: Source, eps_g: float | None = None, *, rmse: float | None = None, measure: bool = False
) -> pd.DataFrame:
    """How many examples an error needs, at each of a sweep's temperatures.

    Args:
        spec: A preset's name, the path of a TOML file, a dict, a `Spec` or a `Study`.
        eps_g: The generalisation error to reach.
        rmse: In its place, with [data] and a fixed basis: the mean predictor's RMSE on fresh rows,
            in the label's own units. The row is then "held_out" for a network of these units,
            or "retuned" for one that is tuned again, with a range in its `note`.
        measure: Also find the answer by simulating about six values of P at each T, with the spec's
            `training_sets`. A fixed basis uses `splitting`. Nothing is stored.

    Returns:
        A row per `T` and `theory`. `examples` is the least P from which ε_g stays at or under
        `eps_g`: inf if none does, and empty if the theory cannot say. `note` then says why, and
        also warns where a number should not be trusted. With `measure`, each T has a further row
        whose `theory` is "measured", with the standard error `examples_se`. With [data], the row
        "held_out" is the answer for fresh rows, which may be more than the table has, and
        "measured" is on held-out rows too. The other rows are for the error on the table itself.
        A study has these rows for each value of each varied key, and for each `draw`.
    """
    return with_worded_notes(plans_for(spec, eps_g, rmse=rmse, measure=measure))


def with_worded_notes(plans: pd.DataFrame) -> pd.DataFrame:
    """A table of `plans_for`, with a `note` in place of its records."""
    reasons = ["; ".join(note.reason for note in notes) for notes in plans["notes"]]
    return plans.drop(columns="notes").assign(note=reasons)


def plans_for(
    spec: Source, eps_g: float | None = None, *, rmse: float | None = None, measure: bool = False
) -> pd.DataFrame:
    """`examples_needed`, with its `notes` as records."""
    name, wanted = ("eps_g", eps_g) if rmse is None else ("rmse", rmse)
    if wanted is None or not 0 <= wanted < math.inf:
        raise SpecError(f"{name} = {wanted}: expected a finite number, at least 0")
    if rmse is not None and (eps_g is not None or measure):
        raise SpecError("rmse: give it alone, with no eps_g and nothing to measure")
    plans = _for_an_rmse if rmse is not None else functools.partial(_for_eps_g, measure=measure)
    study = load_study(spec)
    if study.is_tuned:
        return _for_tuned(study, rmse)
    members = study.experiments
    tables = [
        _for_one(problem_for(member), plans, wanted, measure=measure).assign(member=place)
        for place, member in enumerate(if_slow(members, "planning", "experiment"))
    ]
    return labelled(pd.concat(tables), [member.labels for member in members])


def _for_one(problem: Problem, plans: Any, wanted: float, *, measure: bool) -> pd.DataFrame:
    if not (temperatures := problem.experiment.sweep.temperature):
        raise SpecError("sweep.alpha_beta ties T to P: give sweep.temperature to plan at a fixed T")
    rows = [
        (temperature, name, *plan[:2], tuple(Note(name, each) for each in plan.reasons if each))
        for temperature in sorted(temperatures)
        for name, plan in plans(problem, wanted, temperature).items()
    ]
    table = pd.DataFrame(rows, columns=["T", "theory", "examples", "examples_se", "notes"])
    return table if measure else table.drop(columns="examples_se")


def _for_eps_g(problem: Problem, eps_g: float, temperature: float, *, measure: bool) -> Plans:
    experiment, model = problem
    names = [name for name, each in LEARNING_CURVES.items() if each.applies(problem)]
    plans = {name: _by_theory(problem, name, eps_g, temperature) for name in names}
    if experiment.data and model.regression:
        plans["held_out"] = _by_forecast(problem, eps_g, temperature, "eps_g")
    if measure:
        sizes = [plan.examples for plan in plans.values() if plan.examples < math.inf]
        peak = 1 if experiment.student.endless else model.free_parameters
        guess = int(max(sizes[-1] if sizes else 1, peak))
        plans["measured"] = _by_simulation(experiment, model, eps_g, temperature, guess)
    return plans


def _for_an_rmse(problem: Problem, rmse: float, temperature: float) -> Plans:
    experiment, model = problem
    if not (experiment.data and model.regression):
        raise SpecError("rmse: that needs [data] and a fixed basis; give eps_g")
    eps_bayes = (rmse / label_unit(experiment)) ** 2 / 2
    return {"held_out": _by_forecast(problem, eps_bayes, temperature, "eps_bayes")}


def _by_theory(problem: Problem, name: str, eps_g: float, temperature: float) -> Plan:
    model = problem.model
    size = math.inf
    note = ""
    if student := model.described:
        try:
            with one_blas_thread():
                size = planning.examples_needed(student, eps_g, temperature, model.curves[name])
                note = caution(name, model.linear, size, temperature) if size < math.inf else ""
        except NoAnswer as reason:
            return UNKNOWN.noting(str(reason))
    elif eps_g > model.eps_0:
        at_one = equipartition(model.free_parameters, 1, temperature)
        size = math.ceil(at_one / (eps_g - model.eps_0))
    if model.eps_0_se > MOST_NODE_ERROR * abs(eps_g - model.eps_0):
        near = f"eps_0 is {model.eps_0:.4g} ± {model.eps_0_se:.2g}"
        return UNKNOWN.noting(f"{near}, too rough for this: raise inputs.nodes")
    if size == math.inf:
        return _never(model)
    if model.population.size < math.inf:
        optimistic = "on the table itself, so optimistic for fresh rows"
        return Plan(size).noting(optimistic, "" if model.regression else note)
    return Plan(size).noting(note and f"{note}: measure it")


def _by_forecast(problem: Problem, wanted: float, temperature: float, name: str) -> Plan:
    """For a network of these units, until its `eps_g` or its `eps_bayes` is as wanted."""
    assert problem.experiment.data and problem.model.regression
    if reason := why_no_forecast(problem.experiment.data):
        return UNKNOWN.noting(reason)
    at = functools.partial(on_fresh_rows, problem, temperature=temperature)

    def error_at(examples: int) -> tuple[float, ...]:
        found = at(examples)
        value, error = getattr(found, name), getattr(found, f"{name}_se")
        if math.isnan(value):
            raise NoAnswer(f"at P = {examples}: {found.reason}")
        return value - error, value, value + error

    plan = _in_a_range(problem.model.regression.peak, error_at, wanted, "within one standard error")
    if math.isnan(plan.examples):
        return plan
    there = at(min(plan.examples, planning.MAX_EXAMPLES))
    level = (
        there.eps_g
        if name == "eps_g"
        else as_rmse(label_unit(problem.experiment), there.eps_bayes, 0)[0]
    )
    never = f"never reached: the forecast levels off at {level:.4g}"
    return plan.noting(never if plan.examples == math.inf else "", there.caution)


def _for_tuned(study: Study, rmse: float | None) -> pd.DataFrame:
    if rmse is None:
        raise SpecError(f"eps_g: {NO_GIBBS}; give the error as an RMSE, as in rmse=4.5")
    rows = []
    for place, member in enumerate(study.experiments):
        plan = _by_retuning(member.spec, rmse)
        notes = tuple(Note("retuned", each) for each in plan.reasons if each)
        rows.append(
            {"theory": "retuned", "examples": plan.examples, "notes": notes, "member": place}
        )
    return labelled(pd.DataFrame(rows), [member.labels for member in study.experiments])


def _by_retuning(spec: Spec, rmse: float) -> Plan:
    """The forecast starts at the table's own size, so that is the least answer."""
    if reason := tuned.why_no_forecast(spec):
        return UNKNOWN.noting(reason)
    size = measured_sizes(spec)[-1]
    at_its_size = dataclasses.replace(spec, sweep=dataclasses.replace(spec.sweep, examples=(size,)))
    forecast = tuned.forecast_of(spec, run(at_its_size))
    if not forecast:
        return UNKNOWN.noting(tuned.reason_for_none(spec))

    def error_at(examples: int) -> tuple[float, ...]:
        likely, low, high = forecast.with_range(max(examples, size))
        return low, likely, high

    if forecast.likely(size) <= rmse:
        return Plan(size).noting("reached already")
    plan = _in_a_range(size, error_at, rmse, "with a chance of nine in ten", least=size)
    if plan.examples == math.inf:
        level = forecast.likely(planning.MAX_EXAMPLES)
        never = f"no number of rows is likely to reach it: the noise alone is about {level:.3g}"
        return plan.noting(never)
    is_far = plan.examples > _TESTED_UP_TO * size
    doubt = f"that is beyond the {_TESTED_UP_TO} times the rows to which the forecast is tested"
    return plan.noting(doubt if is_far else "")


def _in_a_range(
    peak: int | None, error_at: Any, wanted: float, how_sure: str, least: float = 1
) -> Plan:
    try:
        sizes = planning.fresh_examples_needed(peak, error_at, wanted)
    except NoAnswer as reason:
        return UNKNOWN.noting(str(reason))
    fewest, size, most = (max(each, least) for each in sizes)
    span = f"at least {fewest:,.0f}, and perhaps no number is enough"
    if most < math.inf:
        span = f"between {fewest:,.0f} and {most:,.0f}"
    note = f"{how_sure}, it needs {span}" if fewest < math.inf else ""
    return Plan(size).noting(note)


def _never(model: Model) -> Plan:
    return Plan(math.inf).noting(f"never reached: eps_0 is {model.eps_0:.4g}")


def _by_simulation(
    experiment: Spec, model: Model, eps_g: float, temperature: float, guess: int
) -> Plan:
    """Bracket the answer, halve the bracket, and interpolate on log axes.

    The search starts at P ≥ q, so that it does not stop short of a peak there.
    """
    floor = 0.0 if experiment.data or math.isnan(model.eps_0) else model.eps_0
    allowed = eps_g - floor
    if allowed <= 0:
        return _never(model)
    too_few = enough = None
    size = guess
    task = experiment.held_out(ENSEMBLES[_measured_in(experiment)])
    most = min(costs_of(experiment).most_measured, task.most_examples if task else math.inf)
    while not (too_few and enough and _is_narrow(too_few, enough)):
        if too_few and too_few.examples >= most:
            return UNKNOWN.noting(f"more than the {most:,} that can be simulated")
        try:
            size = int(min(size, most))
            found = _simulate(experiment, size, temperature, floor)
        except NoAnswer as reason:
            return UNKNOWN.noting(str(reason))
        too_few, enough = (too_few, found) if found.excess <= allowed else (found, enough)
        if too_few and enough:
            size = max(math.isqrt(too_few.examples * enough.examples), too_few.examples + 1)
        elif enough and size == 1:
            return Plan(1)
        else:
            size = math.ceil(size * 1.5) if too_few else math.floor(size / 1.5)

    if too_few.excess == math.inf or enough.excess <= 0:  # they are neighbours
        return Plan(enough.examples)
    span = math.log(enough.examples / too_few.examples)
    fall = math.log(too_few.excess / enough.excess)
    share = math.log(too_few.excess / allowed) / fall
    crossing = too_few.examples * math.exp(share * span)
    noise = math.hypot((1 - share) * too_few.relative_error, share * enough.relative_error)
    return Plan(math.ceil(crossing), crossing * noise * span / fall)


def _measured_in(experiment: Spec) -> str:
    if not experiment.data:
        return "quenched"
    return "forward" if experiment.data.is_a_series else "held_out"


def _is_narrow(too_few: _Measured, enough: _Measured) -> bool:
    power_law = too_few.excess < math.inf and enough.excess > 0
    return enough.examples <= max(too_few.examples + 1, power_law * _BRACKET * too_few.examples)


def _simulate(experiment: Spec, size: int, temperature: float, floor: float) -> _Measured:
    method = "splitting"
    if experiment.student.adaptive or experiment.student.endless:
        method = min(experiment.sweep.methods, key=lambda name: METHODS[name].rank)
    sweep = dataclasses.replace(
        experiment.sweep,
        examples=(size,),
        alpha=None,
        temperature=(temperature,),
        methods=(method,),
        ensembles=(_measured_in(experiment),),
    )
    spec = dataclasses.replace(experiment, sweep=sweep, dynamics=None)
    row = summarise(spec, run(spec, progress=False)).iloc[0]
    unbounded = row["status"] == "heavy_tail" and math.isnan(row["eps_g"])
    if unbounded or row["eps_g"] == math.inf:
        return _Measured(size, math.inf, math.nan)
    if row["status"] != "ok":
        raise NoAnswer(f"P = {size} is {row['status']}: {row['advice']}")
    excess = row["eps_g"] - floor
    return _Measured(size, excess, row["eps_g_se"] / excess if excess else 0.0)
