"""Is SGD a temperature? The T at which Gibbs training has the error that SGD has reached."""

import functools
import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from analysis.statistics import standard_error
from simulate.ensembles import ENSEMBLES
from simulate.experiment import Experiment, Point
from simulate.methods import METHODS
from simulate.models.problem import Problem, problem_of
from simulate.numerics.blas import one_blas_thread
from simulate.sweep.run import run
from theory.arrays import Array
from theory.curves import CURVES
from theory.curves.high_temperature import equipartition

_HEATS = np.logspace(-9, 3, 49)  # T/P, as a share of E[y²]
_MOST_SECONDS = 10.0  # for solving the sets at all of those


class Match(NamedTuple):
    """Gibbs training on the same sets, at the temperature that gives SGD's ε_g.

    Attributes:
        temperature: The highest such T. It is 0 if every T does worse than SGD, inf if every T does
            better, and NaN if Gibbs training has no error to compare.
        eps_t: Its training error there.
        eps_t_above: SGD's less that. Its error allows for the doubt in T.
        by: "exact", or the theory that stood in for it.
    """

    temperature: float
    temperature_se: float = math.nan
    eps_t: float = math.nan
    eps_t_above: float = math.nan
    eps_t_above_se: float = math.nan
    by: str = ""


class _Gibbs(NamedTuple):
    temperatures: Array
    errors: Array  # over (T, set, (ε_g, ε_t)). A theory has one set
    by: str


def matching_temperature(problem: Problem, paths: pd.DataFrame) -> Match:
    """For the rows of one path at one time, in the order of their sets."""
    ensemble, examples = paths["ensemble"].iloc[0], int(paths["P"].iloc[0])
    settled = problem.experiment.model_copy(update={"dynamics": None})
    temperatures, errors, by = _gibbs(settled, ensemble, examples)
    if errors.shape[1] > 1:
        errors = errors[:, paths["set"].to_numpy()]
    unknown = np.flatnonzero(~np.isfinite(errors[..., 0]).all(axis=1))
    known = slice(unknown.max(initial=-1) + 1, None)
    if len(temperatures[known]) < 4:
        return Match(math.nan)

    logs, errors = np.log(temperatures[known]), np.nan_to_num(errors[known])
    own = paths[["eps_g", "eps_t"]].to_numpy()
    mean = CubicSpline(logs, errors.mean(axis=1))
    gap = CubicSpline(logs, errors[..., 0].mean(axis=1) - own[:, 0].mean())
    if gap(logs[-1]) < 0:
        return Match(math.inf, by=by)
    if not len(roots := gap.roots(extrapolate=False)):
        return Match(0.0, by=by)
    root = roots.max()
    slopes = mean(root, 1)
    above = own - CubicSpline(logs, errors)(root)
    shifts = above[:, 0] / slopes[0]  # in ln T, as each set would have it
    temperature = math.exp(root)
    match = Match(temperature, temperature * float(standard_error(shifts)), by=by)
    if by == "high_t" or not ENSEMBLES[ensemble].draws_sets:  # which have no ε_t of their own
        return match
    return match._replace(
        eps_t=mean(root)[1],
        eps_t_above=above[:, 1].mean(),
        eps_t_above_se=float(standard_error(above[:, 1] - slopes[1] * shifts)),
    )


@functools.lru_cache(maxsize=4)
@one_blas_thread()
def _gibbs(experiment: Experiment, ensemble: str, examples: int) -> _Gibbs:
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


def _solved(experiment: Experiment, ensemble: str, examples: int, temperatures: Array) -> Array:
    changes: dict[str, object] = {
        "examples": (examples,),
        "temperature": tuple(temperatures.tolist()),
    }
    changes |= {"alpha": None, "alpha_beta": None, "methods": ("exact",), "ensembles": (ensemble,)}
    changes["criteria"] = None
    sweep = experiment.sweep.model_copy(update=changes)
    samples = run(experiment.model_copy(update={"sweep": sweep}), progress=False)
    errors = samples.sort_values(["T", "set"])[["eps_g", "eps_t"]].to_numpy()
    return errors.reshape(len(temperatures), -1, 2)
