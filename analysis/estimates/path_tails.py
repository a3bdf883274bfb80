"""Whether a mean over sets holds at one time, judged by a pilot of exact paths on other sets."""

import functools
import math

import numpy as np
import pandas as pd

from analysis.estimates.statistics import tail
from analysis.estimates.tails import MAX_MISS_RATE, rarely_hit
from simulate.ensembles import ENSEMBLES
from simulate.experiment import Point
from simulate.methods.dynamics import PATH_METHODS
from simulate.methods.method import Task
from simulate.models.fixed.model import FixedModel
from simulate.models.fixed.rare_sets import seconds_per_set
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.sets.training_sets import TrainingSets
from simulate.splitting.distribution import Distribution
from simulate.sweep.workers import stop_flag
from theory.networks import Array

_FEWEST_SETS, _MOST_SETS, _SECONDS = 512, 8192, 0.3  # of a pilot
_AFFORDABLE = 1.5e-3  # seconds a set


def unseen_error(problem: Problem, rows: pd.DataFrame) -> float:
    """Zero if these rows' plain error bar holds. If not, the real one, or inf where unknown."""
    first = rows.iloc[0]
    if not first["time"]:  # training has not looked at the sets yet
        return 0.0
    if rarely_hit(problem, rows):
        return math.inf
    pilot = _pilot(problem, first["ensemble"], Point(int(first["P"]), float(first["T"])))
    if (values := pilot.get(first["time"])) is None:
        return math.inf if tail(rows["excess"].fillna(rows["eps_g"]).to_numpy()).heavy else 0.0
    if not np.isfinite(values).all() or tail(values).heavy:
        return math.inf  # the pilot has not reached the mean either
    distribution = Distribution.of(values, np.ones(len(values)))
    if distribution.miss_rate(len(rows)) <= MAX_MISS_RATE:
        return 0.0
    return distribution.spread * distribution.mean / math.sqrt(len(rows))


@functools.lru_cache(maxsize=64)
def _pilot(problem: Problem, ensemble: str, point: Point) -> dict[float, Array]:
    """The excess errors at each time, if a pilot can be had."""
    (experiment, model), exact = problem, PATH_METHODS["exact"]
    if not isinstance(model, FixedModel) or not experiment.dynamics:
        return {}
    # The times are not counted, so that a status does not depend on which others are listed.
    seconds = seconds_per_set(model, point)
    if seconds > _AFFORDABLE:
        return {}
    count = int(np.clip(_SECONDS / seconds, _FEWEST_SETS, _MOST_SETS))
    sets = TrainingSets(ENSEMBLES[ensemble].population(model), seed=-1, numbers=range(count))
    excesses = []
    with one_blas_thread(), stop_flag() as stop:
        for batch in model.on_sets(sets, [point], stop):
            columns = exact.measure(
                Task(problem, ENSEMBLES[ensemble], batch, stop, experiment.dynamics.times)
            ).columns
            excesses.append(
                np.where(np.isnan(columns["excess"]), columns["eps_g"], columns["excess"])
            )
    return dict(zip(experiment.dynamics.times, np.vstack(excesses).T, strict=True))
