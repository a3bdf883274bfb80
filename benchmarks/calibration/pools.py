"""Many runs from one pool of rows.

Sets are independent, and so are draws, so a run is some of a pool's draws and sets, taken at
random. The truth is the pool's own mean. Where `splitting` climbs, plain sets lack the far tail,
and the truth is the mean of its pool.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

import simulate
from analysis.estimates.dynamics import with_settled
from analysis.estimates.estimator import estimate, estimate_of
from analysis.estimates.points import Points
from analysis.estimates.points_builder import PointsBuilder
from analysis.predictions.forecast import as_rmse
from analysis.statistics import standard_error, widening
from benchmarks.calibration.cases import Case
from simulate.common.status import Status
from simulate.models.problem import problem_for
from simulate.spec.study import Study, as_study
from simulate.sweep.piloting import pilots_of
from theory.arrays import Array

_ROUNDING = 1e-9  # a column that never misses by more is a constant
Truths = dict[tuple[Any, ...], dict[str, float]]  # by a point's keys but its method


def pools_of(case: Case) -> Iterator[tuple[Points, Array]]:
    """Each method's samples, and any paths, with the ε₀ of each draw."""
    for method in case.pools:
        study = as_study(case.spec(method))
        eps_0 = np.array([problem_for(member).model.eps_0 for member in study.experiments])
        samples = simulate.run(study, progress=False)
        yield _gathered(study, samples), eps_0
        if study.experiments[0].spec.dynamics:
            paths = with_settled(simulate.run_dynamics(study, progress=False), samples)
            yield _gathered(study, paths), eps_0


def truths_at(pool: Points, place: int, deeper: Truths) -> dict[str, float]:
    """By column. Those of a pool that climbs are put in `deeper`, for the pools that follow."""
    keys = tuple(pool.keys.iloc[place].drop("method"))
    truths = {each.name: series.values[place].mean() for each, series in pool.series.items()}
    if (pool["levels"][place] > 0).any():
        deeper[keys] = truths
    return truths | deeper.get(keys, {})


def outcomes(
    pool: Points, place: int, truths: dict[str, float], choices: tuple[Array, Array], eps_0: Array
) -> Iterator[dict[str, Any]]:
    """How the runs at one point fare, in each column that has an error bar.

    Args:
        choices: The draws of each run, and its sets, as places in the pool.
    """
    draws, sets = choices
    runs = pool.rearranged(
        lambda cube: cube[place][draws[:, :, None], sets[:, None, :]],
        pool.keys.iloc[[place] * len(draws)].reset_index(drop=True),
        [[pool.sites[place][draw] for draw in own] for own in draws],
    )
    rows = estimate(runs)
    freedom = (draws.shape[1] if draws.shape[1] > 1 else sets.shape[1]) - 1
    mixed = not (pool.status[place] == Status.UNMIXED).any()  # or no flag is known to be needless
    for each in runs.series:
        plain = estimate_of(runs, each).mean
        errors = rows[f"{each.name}_se"], plain.error if mixed else None
        yield from outcome(each.name, plain.value - truths[each.name], *errors, freedom)
    if "eps_bayes" in rows:
        rmse, error = as_rmse(1, rows["eps_bayes"], rows["eps_bayes_se"])
        yield from outcome("rmse", rmse - math.sqrt(2 * truths["eps_bayes"]), error, None, freedom)
    if "step_bias" in pool.columns:
        misses = rows["step_bias"] - pool["step_bias"][place].mean()
        yield from outcome("step_bias", misses, rows["step_bias_se"], None, freedom)
    if draws.shape[1] > 1:
        misses = eps_0[draws].mean(axis=1) - eps_0.mean()
        errors = standard_error(eps_0[draws]) * widening(eps_0[draws])
        yield from outcome("eps_0", misses, errors, None, freedom)


def outcome(
    column: str, misses: Any, errors: Any, plain_errors: Any, freedom: int
) -> Iterator[dict[str, Any]]:
    """Over some runs: how many have an error bar, and how often Student's 95% interval misses.

    Args:
        misses: Each run's value less the truth.
        errors: As the summary gives them, with NaN where it gives none.
        plain_errors: What they would be with no verdict, if there is one.
    """
    reach = stdtrit(freedom, 0.975)
    misses = np.abs(np.asarray(misses))
    errors = np.asarray(errors)
    is_ok = ~np.isnan(errors)
    is_constant = is_ok.all() and not (misses > _ROUNDING).any()
    if is_constant or np.isnan(misses).all():
        return
    yield {
        "column": column,
        "ok": is_ok.mean(),
        "missed": np.mean(~(misses <= reach * errors)[is_ok]) if is_ok.any() else math.nan,
        "plain_missed": (
            math.nan if plain_errors is None else np.mean(~(misses <= reach * plain_errors))
        ),
    }


def _gathered(study: Study, rows: pd.DataFrame) -> Points:
    draw = rows["draw"].to_numpy() if "draw" in rows else np.zeros(len(rows), dtype=int)
    builder = PointsBuilder(rows, draw)
    for member, pilots in zip(study.experiments, pilots_of(study, progress=False), strict=True):
        builder.add_draw(problem_for(member), pilots)
    return builder.points()
