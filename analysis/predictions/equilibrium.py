"""The theory on an experiment's grid."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.predictions.forecast import (
    FORECAST,
    RETUNED,
    RIVALS,
    forecast_at,
    label_unit,
    rivals_at,
)
from analysis.statistics import widening
from simulate.common.cores import using_cores
from simulate.common.progress import if_slow, said_if_slow
from simulate.costs import cavity_is_quick
from simulate.loading.sources import Source, load_study
from simulate.models.model import Model
from simulate.models.problem import Problem, problem_for
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Spec
from simulate.spec.study import Study
from simulate.spec.sweep import Point
from simulate.sweep.workers import Item, Result, on_each
from theory.curves import CURVES
from theory.curves.cavity import FLUCTUATES, LARGE_FLUCTUATION, cavity_fluctuation
from theory.curves.high_temperature import equipartition
from theory.students.linear_model import LinearModel
from theory.students.tangent import TOO_WIDE, WIDE, TangentModel

FINITE_SETS = [name for name in CURVES if not name.startswith("high_t")]  # the quenched theories
TRAINING = [f"{name}_eps_t" for name in FINITE_SETS]
MEAN_PREDICTOR = [f"{name}_eps_bayes" for name in CURVES]
_SHOWN = [
    *("P", "T", "alpha", "alpha_beta", "eps_0", *CURVES, *TRAINING, "theory_note"),
    *(*FORECAST, *MEAN_PREDICTOR, "draws", "q", "eps_0_se", *RIVALS, *RETUNED, "eps_noise"),
]
_FEWEST_FOR_THREADS = 24  # parameters


def theory_table(spec: Source) -> pd.DataFrame:
    """Every theory on a sweep's grid, with no simulation.

    Args:
        spec: A preset's name, the path of a TOML file, a dict, a `Spec` or a `Study`.

    Returns:
        A row per (`P`, `T`), with `alpha`, `alpha_beta` and `eps_0`, and each theory's ε_g under
        its own name, its ε_t under `<name>_eps_t`, and its mean predictor's error under
        `<name>_eps_bayes`. `theory_note` says why any is inf or empty, and where `cavity` should
        not be trusted. With [data], `held_out` is ε_g on fresh rows, and `held_out_eps_bayes` and
        `held_out_rmse` are the mean predictor's errors there, each with its `_se`. P may be above
        the table's rows, and they are then a forecast. A study has these rows for each value of
        each varied key, averaged over its `draws`. `eps_0_se` holds their scatter, and the error
        of the nodes where ε₀ has no closed form.

    Example:
        >>> theory_table("realizable").query("P == 32 and T == 1")[["high_t", "cavity"]].round(3)
           high_t  cavity
        3   0.125   0.111
    """
    return over_draws(load_study(spec), predictions, _SHOWN)


def over_draws(
    study: Study, theory: Callable[[Problem], pd.DataFrame], columns: list[str]
) -> pd.DataFrame:
    """These columns of a theory's tables, `averaged` for each setting and `labelled`."""
    members = study.experiments
    tables = []
    firsts: dict[tuple[Any, ...], int] = {}  # by setting, the place of its first draw
    for place, member in enumerate(if_slow(members, "theory", "experiment")):
        first = firsts.setdefault(tuple(member.setting.values()), place)
        tables.append(theory(problem_for(member)).assign(member=first))
    table = pd.concat(tables)
    draws = table.groupby(_point_of(table), sort=False).size().to_numpy()
    table = averaged(table).assign(draws=draws)[["member", *columns]]
    return labelled(table, [member.setting for member in members])


def labelled(table: pd.DataFrame, labels: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """A table after the labels that its column `member` points to, which they replace."""
    own = pd.DataFrame(labels, index=range(len(labels))).iloc[table["member"]]
    parts = own.reset_index(drop=True), table.drop(columns="member").reset_index(drop=True)
    return pd.concat(parts, axis=1)


def averaged(draws: pd.DataFrame) -> pd.DataFrame:
    """The mean over the rows of a table of theory that have the same `member`, P, T and time.

    A theory has a value only if every draw has one. A held-out error bar is the luck of the table,
    which the draws share, together with the scatter between them.
    """
    keys = _point_of(draws)
    groups = draws.groupby(keys, sort=False)
    rows = groups.first(skipna=False)
    if len(rows) == len(draws):
        return rows.reset_index()
    means = draws.select_dtypes(float).columns.difference([*keys, "alpha", "alpha_beta"])
    rows[means] = groups[means].mean(skipna=False)
    widened = groups["eps_0"].agg(lambda values: widening(values.to_numpy()))
    scatter = groups["eps_0"].sem(skipna=False) * widened
    rows["eps_0_se"] = np.hypot(scatter, rows["eps_0_se"].fillna(0)).fillna(rows["eps_0_se"])
    for name in (name for name in FORECAST if f"{name}_se" in draws):
        rows[f"{name}_se"] = np.hypot(rows[f"{name}_se"], groups[name].sem().fillna(0))
    for name in draws.columns[draws.columns.str.endswith("_note")]:
        rows[name] = groups[name].agg(lambda notes: joined(*notes))
    return rows.reset_index()


def _point_of(table: pd.DataFrame) -> list[str]:
    return ["member", *table.columns.intersection(["P", "T", "time"])]


@functools.lru_cache(maxsize=2)
def predictions(problem: Problem) -> pd.DataFrame:
    """`theory_table`, and each theory's excess error, which ε_g - ε₀ may be too coarse to give.

    `limit_note` is the part of `theory_note` that is about the high-temperature theories, and
    `held_out_note` the part about `held_out`. `label_unit` is as in `Selection`.
    """
    with said_if_slow("linearising the network"):
        basis = problem.model.linear
    rows = over_points(basis, functools.partial(_row, problem), problem.experiment.grid)
    student = problem.experiment.student
    return pd.DataFrame(rows).assign(
        label_unit=label_unit(problem.experiment),
        only_theory_is_cross_fitted=bool(student.optimism and not student.tune),
    )


def over_points(
    basis: LinearModel | None, theory_at: Callable[[Item], Result], points: Sequence[Item]
) -> list[Result]:
    """Some theory at each point, on all cores if its products are large enough to share them."""
    is_large = basis and basis.dimension >= _FEWEST_FOR_THREADS
    with using_cores(None if is_large else 1):
        return on_each(theory_at, points, "theory")


def floors(model: Model) -> dict[str, float]:
    """The columns `eps_0`, `eps_0_se` and `eps_noise`, which are the same at every point."""
    noise = model.population.noise
    return {"eps_0": model.eps_0, "eps_0_se": model.eps_0_se, "eps_noise": noise**2 / 2}


def caution(name: str, basis: LinearModel, examples: float, temperature: float) -> str:
    """Why a theory's number at this point should not be trusted, where it can tell that itself."""
    if isinstance(basis, TangentModel) and basis.spread(examples, temperature) > WIDE:
        return "" if name == "high_t" else TOO_WIDE
    if name == "cavity" and cavity_fluctuation(basis, examples, temperature) > LARGE_FLUCTUATION:
        return FLUCTUATES
    return ""


@functools.lru_cache(maxsize=8)
def working_theory(basis: LinearModel) -> str:
    """The best theory that is quick enough to ask at many points."""
    if basis.certain and basis.objection("replica"):
        return "asymptotic"
    with one_blas_thread():
        fails = (
            not cavity_is_quick(basis, in_time=False)
            or CURVES["cavity"](basis, 100 * basis.dimension, 1).reason
        )
    return "replica" if fails else "cavity"


def is_left_out(problem: Problem, name: str) -> bool:
    """Whether a theory, of the error on the table itself, would take a tuned network minutes."""
    basis = problem.model.basis
    return bool(
        name == "cavity"
        and problem.experiment.student.tune
        and basis
        and not cavity_is_quick(basis, in_time=False)
    )


def place_on_grid(experiment: Spec, point: Point) -> dict[str, Any]:
    """The columns `P`, `T`, `alpha`, `alpha_beta` and `q`."""
    size, temperature = point
    alpha = size / experiment.student.parameters
    alpha_beta = alpha / temperature if temperature else math.inf
    if experiment.sweep.alpha_beta:  # the value asked for, so that rows group by it
        alpha_beta = min(experiment.sweep.alpha_beta, key=lambda asked: abs(asked - alpha_beta))
    place = {"P": size, "T": temperature, "alpha": alpha, "alpha_beta": alpha_beta}
    return place | {"q": experiment.student.parameters}


def _row(problem: Problem, point: Point) -> dict[str, Any]:
    experiment, model = problem
    size, temperature = point
    row = place_on_grid(experiment, point)
    excesses = [f"{name}_excess" for name in CURVES]
    row |= dict.fromkeys([*CURVES, *TRAINING, *MEAN_PREDICTOR, *excesses], math.nan)
    row |= floors(model) | forecast_at(problem, size, temperature) | rivals_at(experiment, size)
    bound = "eps_0 is the best found, so an upper bound" if model.eps_0_is_bound else ""
    if not (basis := problem.model.linear):
        excess = equipartition(model.free_parameters, size, temperature)
        row |= {"high_t": model.eps_0 + excess, "high_t_excess": excess}
        note = joined(bound, model.why_not_linear)
        return row | {"theory_note": note, "limit_note": note}

    notes = {}
    for name, curve in CURVES.items():
        if is_left_out(problem, name):
            notes[name] = "it is left out for a tuned network of this size, as it takes minutes"
            continue
        prediction = curve(basis, size, temperature)
        row |= {name: prediction.eps_g, f"{name}_excess": prediction.excess}
        row[f"{name}_eps_bayes"] = prediction.eps_bayes
        if name in FINITE_SETS:
            row[f"{name}_eps_t"] = prediction.eps_t
        notes[name] = prediction.reason or caution(name, basis, size, temperature)
    of_limit = {name: note for name, note in notes.items() if name not in FINITE_SETS}
    of_held_out = {"held_out": row["held_out_note"]}
    return row | {
        "theory_note": joined(bound, merged_notes(notes | of_held_out)),
        "limit_note": joined(bound, merged_notes(of_limit)),
        "held_out_note": merged_notes(of_held_out),
    }


def merged_notes(notes: dict[str, str]) -> str:
    """Each note once, after the names of the theories that it is about."""
    names: dict[str, list[str]] = {}
    for name, note in notes.items():
        names.setdefault(note, []).append(name)
    return "; ".join(f"{', '.join(names[note])}: {note}" for note in names if note)


def joined(*notes: str) -> str:
    """Notes as one, in which each of their parts stands once."""
    return "; ".join(dict.fromkeys(part for note in notes for part in note.split("; ") if part))
