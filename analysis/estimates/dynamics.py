"""The summary of training in time: dynamics.csv."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from analysis.estimates.moment import measure_moment
from analysis.estimates.point import QUANTILES
from analysis.estimates.provenance import KEYS, require_own_samples, split_samples
from analysis.estimates.summary import label_columns, summarise
from analysis.theories import place_on_grid, with_labels
from simulate.common.progress import if_slow
from simulate.ensembles import ENSEMBLES
from simulate.experiment import Point
from simulate.methods import METHODS
from simulate.models.problem import Problem, problem_of
from simulate.spec.loading import Source, load_problem_or_study
from simulate.study import Study
from theory.curves.relaxation import high_t_in_time

_EQUILIBRIUM = {"eps_g": "equilibrium", "eps_g_se": "equilibrium_se", "eps_t": "equilibrium_eps_t"}
DYNAMICS_COLUMNS = [
    *(*KEYS, "time", "eps_g", "eps_g_se", "eps_t", "eps_t_se", "status", "high_t_prior"),
    *(*_EQUILIBRIUM.values(), "gain", "gain_se", "eps_0", "excess", "excess_se"),
    *("alpha", "alpha_beta", "training_sets", "flagged_sets"),
    *(f"eps_g_{level}" for level in QUANTILES),
    *("overlap", "overlap_se", "specialisation", "specialisation_se"),
    *("z_exact", "step_bias", "step_bias_se", "steps", "acceptance", "advice"),
]


def summarise_dynamics(
    spec: Source | Problem, paths: pd.DataFrame, samples: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Average paths over their training sets, and set each time beside the high-T limit.

    Args:
        spec: What the paths were made from: a preset's name, a path, a dict, a `Spec` or a `Study`.
        paths: From `simulate.run_dynamics` or `simulate.load_dynamics`, or some of those rows.
        samples: From `simulate.run` or `simulate.load_run`, to compare with equilibrium.

    Returns:
        The table of dynamics.csv, with a row per `ensemble`, `method`, `P`, `T` and `time`, and in
        a study per value of each varied key. Only an "ok" row has `eps_g_se`. With samples, `gain`
        is the `equilibrium` ε_g less that at this time. docs/dynamics.md lists every column.

    Raises:
        ValueError: The paths repeat a set, or come from another student, target, prior or grid.

    Example:
        >>> import simulate
        >>> spec = simulate.load_spec("linear", {"dynamics": {"times": 50, "methods": "exact"}})
        >>> dynamics = summarise_dynamics(spec, simulate.run_dynamics(spec, progress=False))
        >>> dynamics.loc[0, ["eps_g", "high_t_prior"]].astype(float).round(2).tolist()
        [0.18, 0.18]
    """
    if "time" not in paths:
        raise ValueError("these are not paths, which `simulate.run_dynamics` gives")
    loaded = load_problem_or_study(spec)
    if samples is None:
        return dynamics_table(loaded, paths, None)
    return dynamics_table(loaded, paths, (samples, summarise(loaded, samples)))


def dynamics_table(
    spec: Problem | Study,
    paths: pd.DataFrame,
    equilibrium: tuple[pd.DataFrame, pd.DataFrame] | None,
) -> pd.DataFrame:
    """`summarise_dynamics`, given the samples and their summary."""
    paths = _beside_equilibrium(_beside_exact(paths), equilibrium)
    if not isinstance(spec, Study):
        return pd.DataFrame(_rows([(spec, paths)]), columns=DYNAMICS_COLUMNS)
    columns, tables = [*DYNAMICS_COLUMNS, "draws"], []
    parts = if_slow(split_samples(spec, paths), "dynamics", "experiment")
    for setting, group in itertools.groupby(parts, key=lambda part: part[0].setting):
        draws = [(problem_of(member.spec, member.findings), own) for member, own in group]
        tables.append(with_labels(pd.DataFrame(_rows(draws), columns=columns), setting))
    return pd.concat(tables or [pd.DataFrame(columns=[*spec.keys, *columns])], ignore_index=True)


def _rows(draws: list[tuple[Problem, pd.DataFrame]]) -> Iterator[dict[str, Any]]:
    for problem, own in draws:
        _require_own_paths(problem, own)
    paths = pd.concat(own.assign(draw=number) for number, (_, own) in enumerate(draws))
    for (ensemble, method, size, temperature), path in paths.groupby(KEYS, sort=False):
        problems = {number: draws[number][0] for number in path["draw"].unique()}
        point, times = Point(int(size), float(temperature)), np.unique(path["time"])
        theory = np.mean([_theory(each, ensemble, point, times) for each in problems.values()], 0)
        shared = {"ensemble": ensemble, "method": method, "draws": len(problems)}
        shared |= place_on_grid(draws[0][0].experiment, point)
        shared |= path[[*_EQUILIBRIUM.values()]].iloc[0].to_dict()
        for (time, rows), (eps_0, limit) in zip(path.groupby("time"), theory, strict=True):
            theories = {"time": time, "eps_0": eps_0, "high_t_prior": limit}
            yield shared | theories | measure_moment(problems, rows)


def _require_own_paths(problem: Problem, paths: pd.DataFrame) -> None:
    dynamics = problem.experiment.dynamics
    if strangers := set(paths["time"]) - set(dynamics.times if dynamics else ()):
        raise ValueError(f"the paths have the time {min(strangers):g}, which the spec does not")
    require_own_samples(problem, paths)


def _theory(problem: Problem, ensemble: str, point: Point, times: np.ndarray) -> np.ndarray:
    """ε₀ and the high-T limit, in a row for each time. Held-out errors have neither."""
    (experiment, model), found = problem, np.full((len(times), 2), math.nan)
    if not ENSEMBLES[ensemble].holds_out:
        found[:, 0] = model.eps_0
        if model.basis:
            start = experiment.following.start
            found[:, 1] = high_t_in_time(model.basis, *point, times, start).eps_g
    return found


def _beside_exact(paths: pd.DataFrame) -> pd.DataFrame:
    """Add `from_exact`, which is Langevin's ε_g less the exact one on the same set."""
    same = [*label_columns(paths), "ensemble", "P", "T", "time", "set"]
    exact = paths["eps_g"].where(paths["method"] == "exact")
    exact = exact.groupby([paths[name] for name in same], dropna=False).transform("first")
    return paths.assign(from_exact=(paths["eps_g"] - exact).where(paths["method"] == "langevin"))


def _beside_equilibrium(
    paths: pd.DataFrame, equilibrium: tuple[pd.DataFrame, pd.DataFrame] | None
) -> pd.DataFrame:
    """Add each point's equilibrium, and each set's `gain`, by a method that shares the sets."""
    if equilibrium is None or not (equilibrium[1]["status"] == "ok").any():
        return paths.assign(**dict.fromkeys([*_EQUILIBRIUM.values(), "gain"], math.nan))
    samples, summary = equilibrium
    point = [*label_columns(summary), "ensemble", "P", "T"]
    order = {name: (not method.one_set_a_row, method.rank) for name, method in METHODS.items()}
    best = summary[summary["status"] == "ok"].sort_values(
        "method", key=lambda each: each.map(order)
    )
    best = best.drop_duplicates(point)[[*point, "method", *_EQUILIBRIUM]]
    same_set = [*label_columns(samples), "ensemble", "P", "T", "set"]
    settled = samples.merge(best[[*point, "method"]])[[*same_set, "eps_g"]]
    paths = paths.merge(best.drop(columns="method").rename(columns=_EQUILIBRIUM), how="left")
    paths = paths.merge(settled.rename(columns={"eps_g": "gain"}), how="left")
    return paths.assign(gain=paths["gain"] - paths["eps_g"])
