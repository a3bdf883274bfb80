"""Is SGD a temperature? The T at which Gibbs training has the error that SGD has reached."""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from analysis.statistics import standard_error
from simulate.methods import METHODS
from simulate.models.problem import Problem, problem_of
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Spec
from simulate.spec.sweep import Point
from simulate.sweep.run import run
from simulate.tasks.ensembles import ENSEMBLES
from theory.arrays import Array
from theory.curves import CURVES
from theory.curves.high_temperature import equipartition

_HEATS = np.logspace(-9, 3, 49)  # T/P, as a share of E[y²]
_FINER = 8  # temperatures that are tried, for each of those
_INTERPOLATION = 5e-4  # the error between them, as a share
_AGREES = 3.0  # standard errors
_MOST_SECONDS = 10.0  # for solving the sets at all of those


class Match(NamedTuple):
    """Gibbs training on the same sets, at a temperature that gives SGD's ε_g.

    Attributes:
        temperature: Of two such T, that at which ε_t is nearer too. It is 0 if every T does clearly
            worse than SGD, inf if every T does better, and NaN if there is nothing to compare.
        eps_t: The training error there.
        eps_t_above: SGD's less that. Its error allows for the doubt in T.
        agrees: Whether some T has both of SGD's errors, within three standard errors.
        by: "exact", or the theory that stood in for it.
    """

    temperature: float
    temperature_se: float = math.nan
    eps_t: float = math.nan
    eps_t_above: float = math.nan
    eps_t_above_se: float = math.nan
    agrees: bool = False
    by: str = ""


class _Gibbs(NamedTuple):
    temperatures: Array
    errors: Array  # over (T, set, (ε_g, ε_t)). A theory has one set
    by: str


def matching_temperature(problem: Problem, paths: pd.DataFrame) -> Match:
    """For the rows of one path at one time, in the order of their sets."""
    ensemble, examples = paths["ensemble"].iloc[0], int(paths["P"].iloc[0])
    settled = dataclasses.replace(problem.experiment, dynamics=None)
    temperatures, errors, by = _gibbs(settled, ensemble, examples)
    if errors.shape[1] > 1:
        errors = errors[:, paths["set"].to_numpy()]
    unknown = np.flatnonzero(~np.isfinite(errors[..., 0]).all(axis=1))
    known = slice(unknown.max(initial=-1) + 1, None)
    if len(temperatures[known]) < 4 or len(paths) < 3:
        return Match(math.nan)

    own = paths[["eps_g", "eps_t"]].to_numpy()
    logs = np.log(temperatures[known])
    above = CubicSpline(logs, own - np.nan_to_num(errors[known]))  # over (set, error), of ln T
    gap = CubicSpline(logs, above(logs)[..., 0].mean(axis=1))
    if gap(logs[-1]) > 0:
        return Match(math.inf, by=by)
    has_eps_t = by != "high_t" and ENSEMBLES[ensemble].draws_sets  # or that is just ε_g
    roots = gap.roots(extrapolate=False).tolist()
    found = [_at_root(above, root, own)._replace(by=by) for root in roots]
    if not has_eps_t:
        return Match(*found[-1][:2], by=by) if found else Match(0.0, by=by)

    tried = np.union1d(np.linspace(logs[0], logs[-1], _FINER * len(logs)), roots)
    distances = [_distance(above(log), own) for log in tried]
    if min(distances) < _AGREES**2:
        return _at_both(above, tried[np.argmin(distances)], own)._replace(by=by)
    if found:
        return min(found, key=lambda match: abs(match.eps_t_above))
    dip = tried[np.argmax(gap(tried))]
    if gap(dip) < -_AGREES * standard_error(above(dip)[:, 0]):
        return Match(0.0, by=by)
    return _at_both(above, dip, own)._replace(agrees=False, by=by)


def _at_root(above: CubicSpline, log: float, own: Array) -> Match:
    """Where ε_g agrees. Each set would shift ln T by its own miss, and ε_t along with it."""
    misses, slopes = above(log), above(log, 1).mean(axis=0)
    shifts = misses[:, 0] / slopes[0]
    return Match(
        temperature=math.exp(log),
        temperature_se=math.exp(log) * float(standard_error(shifts)),
        eps_t=np.mean(own[:, 1] - misses[:, 1]),
        eps_t_above=misses[:, 1].mean(),
        eps_t_above_se=float(standard_error(misses[:, 1] - slopes[1] * shifts)),
    )


def _at_both(above: CubicSpline, log: float, own: Array) -> Match:
    """Where the two errors together fix T, as ε_g alone does not near its least."""
    misses, slopes = above(log), above(log, 1).mean(axis=0)
    information = slopes @ np.linalg.solve(_covariance(misses, own), slopes)
    return _at_root(above, log, own)._replace(
        temperature_se=math.exp(log) / math.sqrt(information),
        eps_t_above_se=float(standard_error(misses[:, 1])),
        agrees=True,
    )


def _distance(misses: Array, own: Array) -> float:
    """Mahalanobis's, squared, of the mean misses from 0."""
    mean = misses.mean(axis=0)
    return mean @ np.linalg.solve(_covariance(misses, own), mean)


def _covariance(misses: Array, own: Array) -> Array:
    return np.cov(misses.T) / len(misses) + np.diag((_INTERPOLATION * own.mean(axis=0)) ** 2)


@functools.lru_cache(maxsize=4)
@one_blas_thread()
def _gibbs(experiment: Spec, ensemble: str, examples: int) -> _Gibbs:
    model = problem_of(experiment).model
    temperatures = examples * (model.population.power or 1.0) * _HEATS
    draws_sets, holds_out = ENSEMBLES[ensemble].draws_sets, ENSEMBLES[ensemble].holds_out
    seconds = METHODS["exact"].seconds(experiment, Point(examples, 1.0)) * len(temperatures)
    if model.basis and draws_sets and seconds * experiment.sweep.training_sets < _MOST_SECONDS:
        return _Gibbs(temperatures, _solved(experiment, ensemble, examples, temperatures), "exact")
    if holds_out:
        return _Gibbs(temperatures[:0], np.zeros((0, 1, 2)), "")

    names = ["replica", "asymptotic"] if draws_sets else ["high_t_prior"]
    for name in names:
        found = CURVES[name](model.linear, examples, temperatures) if model.linear else None
        if found and np.isfinite(found.eps_g[-1]):
            return _Gibbs(temperatures, np.column_stack([found.eps_g, found.eps_t])[:, None], name)
    eps_g = model.eps_0 + equipartition(model.free_parameters, examples, 1.0) * temperatures
    return _Gibbs(temperatures, np.column_stack([eps_g, eps_g])[:, None], "high_t")


def _solved(experiment: Spec, ensemble: str, examples: int, temperatures: Array) -> Array:
    changes = {
        "examples": (examples,),
        "temperature": tuple(temperatures.tolist()),
        "methods": ("exact",),
        "ensembles": (ensemble,),
        **dict.fromkeys(["alpha", "alpha_beta", "criteria"]),
    }
    sweep = dataclasses.replace(experiment.sweep, **changes)  # type: ignore[arg-type]
    samples = run(dataclasses.replace(experiment, sweep=sweep), progress=False)
    errors = samples.sort_values(["T", "set"])[["eps_g", "eps_t"]].to_numpy()
    return errors.reshape(len(temperatures), -1, 2)
