"""What a theory declares, and the rows that some theories give on an experiment's grid."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.predictions.notes import Note, together, worded
from analysis.statistics import widening
from simulate.common.cores import using_cores
from simulate.common.progress import if_slow, said_if_slow
from simulate.models.problem import Problem, problem_for
from simulate.spec.experiment import Spec
from simulate.spec.study import Study
from simulate.spec.sweep import Point
from simulate.sweep.workers import Item, Result, on_each
from theory.students.linear_model import LinearModel
from theory.students.regression import Regression

TOO_SLOW = "it is left out for a network of this size, as it takes minutes"
WHOLE_POPULATION = ("quenched", "high_t")  # the ensembles whose errors have an ε₀
_FEWEST_FOR_THREADS = 24  # parameters


class Found(NamedTuple):
    """What a theory gives at one point. In time, each value may be an array over the times.

    Attributes:
        values: By column. One that cannot apply to the experiment is left out.
        reason: Why a value is missing or doubtful, or nothing.
    """

    values: Mapping[str, Any]
    reason: Any = ""


def _always(_: Problem) -> bool:
    return True


@dataclass(frozen=True, kw_only=True)
class Theory:
    """Something that is worked out with no simulation, and set beside the rows that it describes.

    Attributes:
        name: By which its notes are headed.
        columns: All that it can give, in the order of a table.
        at: Its values at one point.
        ensembles: Those whose rows it describes.
        method: The one whose rows it describes, if it is not all of them.
        applies: Whether an experiment has it at all.
        is_quick: Whether it can be afforded at every point. If not, it is empty, with a note.
    """

    name: str
    columns: tuple[str, ...]
    at: Callable[[Problem, Point], Found]
    ensembles: tuple[str, ...]
    method: str = ""
    applies: Callable[[Problem], object] = _always
    is_quick: Callable[[Problem], bool] = _always

    def describes(self, ensemble: str, method: str) -> bool:
        """Whether it belongs beside the rows of this ensemble and method."""
        return ensemble in self.ensembles and self.method in ("", method)


def theory(
    name: str, columns: Sequence[str], ensembles: tuple[str, ...], **others: Any
) -> Callable[[Callable[[Problem, Point], Found]], Theory]:
    """Make a `Theory` of the function that gives its values at one point."""
    return lambda at: Theory(
        name=name, columns=tuple(columns), at=at, ensembles=ensembles, **others
    )


def predictions(
    problem: Problem, theories: Iterable[Theory], times: Sequence[float] = ()
) -> pd.DataFrame:
    """A row for each point of the grid and any times, with those of these theories that apply."""
    found = _found(problem, _applying(problem, theories))
    rows = [row for point in found for row in _rows(problem.experiment, point, found[point], times)]
    return pd.DataFrame(rows)


def beside(
    problem: Problem,
    theories: Iterable[Theory],
    kinds: Sequence[tuple[str, str]],
    times: Sequence[float] = (),
) -> pd.DataFrame:
    """Rows of `predictions` for each (ensemble, method), with the theories that describe it."""
    wanted = (each for each in theories if any(each.describes(*kind) for kind in kinds))
    rows = []
    for point, found in _found(problem, _applying(problem, wanted)).items():
        for ensemble, method in kinds:
            own = {each: found[each] for each in found if each.describes(ensemble, method)}
            kind = {"ensemble": ensemble, "method": method}
            rows += [kind | row for row in _rows(problem.experiment, point, own, times)]
    return pd.DataFrame(rows)


def over_draws(study: Study, rows_of: Callable[[Problem], pd.DataFrame]) -> pd.DataFrame:
    """Each experiment's `predictions`, `averaged` for each setting and `labelled`."""
    members = study.experiments
    tables = []
    firsts: dict[tuple[Any, ...], int] = {}  # by setting, the place of its first draw
    for place, member in enumerate(if_slow(members, "theory", "experiment")):
        first = firsts.setdefault(tuple(member.setting.values()), place)
        tables.append(rows_of(problem_for(member)).assign(member=first))
    table = pd.concat(tables)
    draws = table.groupby(_point_of(table), sort=False).size().to_numpy()
    return labelled(averaged(table).assign(draws=draws), [member.setting for member in members])


def handed_over(table: pd.DataFrame, keys: list[str], theories: Iterable[Theory]) -> pd.DataFrame:
    """A table of `over_draws` as users get it: with its columns in order, and its notes worded."""
    own = [name for each in theories for name in each.columns]
    order = [*keys, "P", "T", "time", *own, "alpha", "alpha_beta", "q", "draws"]
    shown = table[[name for name in order if name in table]]
    return shown.assign(theory_note=table["notes"].map(worded))


def labelled(table: pd.DataFrame, labels: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """A table after the labels that its column `member` points to, which they replace."""
    own = pd.DataFrame(labels, index=range(len(labels))).iloc[table["member"]]
    parts = own.reset_index(drop=True), table.drop(columns="member").reset_index(drop=True)
    return pd.concat(parts, axis=1)


def averaged(draws: pd.DataFrame) -> pd.DataFrame:
    """The mean over the rows of a table of theory that are of the same `member` and point.

    A theory has a value only if every draw has one. The error of a held-out value is the table's
    own sampling error, which the draws share, together with the scatter between them.
    """
    keys = _point_of(draws)
    groups = draws.groupby(keys, sort=False)
    rows = groups.first(skipna=False)
    if len(rows) == len(draws):
        return rows.reset_index()

    means = draws.select_dtypes(float).columns.difference([*keys, "alpha", "alpha_beta"])
    rows[means] = groups[means].mean(skipna=False)
    if "eps_0" in draws:
        widened = groups["eps_0"].agg(lambda values: widening(values.to_numpy()))
        scatter = groups["eps_0"].sem(skipna=False) * widened
        rows["eps_0_se"] = np.hypot(scatter, rows["eps_0_se"].fillna(0)).fillna(rows["eps_0_se"])
    for name in means.drop("eps_0", errors="ignore"):
        if f"{name}_se" in draws:
            rows[f"{name}_se"] = np.hypot(rows[f"{name}_se"], groups[name].sem().fillna(0))
    rows["notes"] = [together(cells) for _, cells in groups["notes"]]
    return rows.reset_index()


def over_points(
    basis: Regression | None, theory_at: Callable[[Item], Result], points: Sequence[Item]
) -> list[Result]:
    """Some theory at each point, on all cores if its products are large enough to share them."""
    is_large = basis and not (
        isinstance(basis, LinearModel) and basis.dimension < _FEWEST_FOR_THREADS
    )
    with using_cores(None if is_large else 1):
        return on_each(theory_at, points, "theory")


@theory("", ["eps_0", "eps_0_se"], WHOLE_POPULATION)
def floor(problem: Problem, _: Point) -> Found:
    """The least error of any student."""
    model = problem.model
    bound = "eps_0 is the best found, so an upper bound" if model.eps_0_is_bound else ""
    return Found({"eps_0": model.eps_0, "eps_0_se": model.eps_0_se}, bound)


@theory("", ["eps_noise"], WHOLE_POPULATION, applies=lambda problem: problem.experiment.target)
def noise(problem: Problem, _: Point) -> Found:
    """What the labels' noise adds to the training error."""
    return Found({"eps_noise": problem.model.population.noise**2 / 2})


def _applying(problem: Problem, theories: Iterable[Theory]) -> tuple[Theory, ...]:
    with said_if_slow("linearising the network"):
        return tuple(each for each in theories if each.applies(problem))


@functools.lru_cache(maxsize=2)
def _found(problem: Problem, theories: tuple[Theory, ...]) -> dict[Point, dict[Theory, Found]]:
    left_out = {
        each: Found(dict.fromkeys(each.columns, math.nan), TOO_SLOW)
        for each in theories
        if not each.is_quick(problem)
    }

    def at_point(point: Point) -> dict[Theory, Found]:
        return {each: left_out.get(each) or each.at(problem, point) for each in theories}

    grid = problem.experiment.grid
    return dict(zip(grid, over_points(problem.model.described, at_point, grid), strict=True))


def _rows(
    experiment: Spec, point: Point, found: Mapping[Theory, Found], times: Sequence[float]
) -> list[dict[str, Any]]:
    """One row for each time, or the one of equilibrium."""
    values = _place_on_grid(experiment, point) | ({"time": times} if times else {})
    for each in found.values():
        values |= each.values
    rows = []
    for when in range(len(times) or 1):
        reasons = {theory: str(_at_time(found[theory].reason, when)) for theory in found}
        notes = tuple(Note(theory.name, reason) for theory, reason in reasons.items() if reason)
        rows.append({name: _at_time(values[name], when) for name in values} | {"notes": notes})
    return rows


def _at_time(value: Any, when: int) -> Any:
    return value[when] if isinstance(value, tuple | np.ndarray) else value


def _place_on_grid(experiment: Spec, point: Point) -> dict[str, Any]:
    size, temperature = point
    if experiment.student.endless:
        return {"P": size, "T": temperature}
    alpha = size / experiment.student.parameters
    alpha_beta = alpha / temperature if temperature else math.inf
    if experiment.sweep.alpha_beta:  # the value asked for, so that rows group by it
        alpha_beta = min(experiment.sweep.alpha_beta, key=lambda asked: abs(asked - alpha_beta))
    place = {"P": size, "T": temperature, "alpha": alpha, "alpha_beta": alpha_beta}
    return place | {"q": experiment.student.parameters}


def _point_of(table: pd.DataFrame) -> list[str]:
    return ["member", *table.columns.intersection(["ensemble", "method", "P", "T", "time"])]
