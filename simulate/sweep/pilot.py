"""The unit of a pilot's work: every temperature at one size, as a pure function of the problem."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from simulate.methods import METHODS
from simulate.methods.dynamics import PATH_METHODS
from simulate.methods.method import Request
from simulate.models.model import Offers
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.observables import EPS_G, OBSERVABLES, Measured, observables_of
from simulate.rare.extreme_rows import ExtremeRows, joint_weights
from simulate.rare.particles import SCORE, SetFunction
from simulate.rare.plan import make_plan
from simulate.rare.set_function import set_function
from simulate.rare.survey import (
    FEWEST_SETS,
    GROSS,
    Survey,
    in_groups,
    is_calm,
    plain_count,
    plain_normals,
    survey,
)
from simulate.rare.tails import Pilot, Pilots, Quantity, Tail, tail_of
from simulate.spec.sweep import Point
from simulate.tasks.ensembles import ENSEMBLES, Ensemble
from simulate.tasks.table import TableExamples
from simulate.tasks.training_sets import GivenSets
from theory.arrays import Array

_AFFORDABLE = 6e-4  # seconds a set
_AFFORDABLE_FOR_SPLITTING = 5e-3
_MAX_NORMALS = 2**16  # in one set, since a pilot holds a few hundred sets at once
_EXTREME_SETS = 128
# Of each kind, where sets are expensive and the pilot looks only for extreme rows.
_FEW_SETS, _FEWEST_SETS, _SECONDS_FOR_FEW = 48, 6, 1.0
_ROUNDING = 1e-9  # as a share of the median error
_COLUMNS_TOGETHER = 512  # of the points that share their sets, each of which has up to 8,192 values


@one_blas_thread()
def run_pilots(
    problem: Problem, ensemble: str, points: list[Point], stop: Array, *, is_pooled: bool = False
) -> Pilots:
    """The pilots of some points that differ only in T, and so share their plain sets.

    Args:
        is_pooled: Whether the experiment is one of several draws. The scatter of those hides all
            but a gross tail, so the first few sets are enough, and only such a tail is climbed.
    """
    piloting = _Piloting(problem, ENSEMBLES[ensemble], points[0].examples, stop, is_pooled)
    together = max(_COLUMNS_TOGETHER // len(piloting.quantities), 1)
    found = {(ensemble, point): Pilot({}) for point in points}
    points = [point for point in points if piloting.extreme or piloting.is_affordable(point)]
    for first in range(0, len(points), together):
        some = points[first : first + together]
        found |= {(ensemble, point): pilot for point, pilot in piloting.pilots(some).items()}
    return found


class _Piloting:
    """Sets of one size, from one ensemble."""

    def __init__(
        self, problem: Problem, ensemble: Ensemble, size: int, stop: Array, is_pooled: bool
    ) -> None:
        if folds := problem.experiment.folds(ensemble):
            # The last fold serves every size, and stands for all.
            problem = problem.in_fold(folds[-1])
        self._problem = problem
        self._ensemble = ensemble
        self._stop = stop
        experiment, model = problem
        self._task = problem.task(ensemble)
        self._population = self._task.population
        self._shape = self._task.normals_of_a_set(size)
        self._splits = "splitting" in experiment.sweep.methods
        self._is_brief = is_pooled and not self._splits
        self._criteria = experiment.sweep.criteria
        has_exact_paths = Offers.CLOSED_FORM in model.offers
        self._times = experiment.dynamics.times if experiment.dynamics and has_exact_paths else ()
        self.quantities = [Quantity(each.name) for each in observables_of(in_time=False)]
        for each in observables_of(in_time=True):
            self.quantities += [Quantity(each.name, time) for time in self._times]
        self.extreme = None
        if isinstance(self._population, TableExamples) and not self._task.rows_listed:
            rows = ExtremeRows(model, self._population, size)
            self.extreme = rows if rows.matter else None

    def is_affordable(self, point: Point) -> bool:
        """Whether it gets a whole pilot."""
        limit = _AFFORDABLE_FOR_SPLITTING if self._splits else _AFFORDABLE
        is_quick = self._seconds(point) <= limit
        return is_quick and math.prod(self._shape) <= _MAX_NORMALS

    def pilots(self, points: list[Point]) -> dict[Point, Pilot]:
        """Of points that are affordable, or else have extreme rows.

        They begin with few sets, and take more where those leave doubt. A plan for `splitting`
        needs them all.
        """
        most = {point: self._most_sets(point) for point in points}
        counts = most if self._splits else {each: min(most[each], FEWEST_SETS) for each in points}
        plain = self._plain(counts)
        if not self._is_brief:
            unsure = (
                each for each in points if counts[each] < most[each] and not is_calm(plain[each])
            )
            plain |= self._plain({point: most[point] for point in unsure})
        extreme = [plain[point][:0] for point in points]
        if self.extreme:
            groups = in_groups(self._shape, min(_EXTREME_SETS, max(most.values())))
            extreme = list(self._observe(points, map(self.extreme.sets, groups)))
        return {
            point: self._pilot(point, plain[point], own)
            for point, own in zip(points, extreme, strict=True)
        }

    def _most_sets(self, point: Point) -> int:
        return plain_count(self._scoring(point)) if self.is_affordable(point) else self._few(point)

    def _plain(self, counts: dict[Point, int]) -> dict[Point, Array]:
        """The columns of `_observe`, on so many of the plain sets at each point."""
        if not counts:
            return {}
        normals = plain_normals(self._shape, max(counts.values()))
        found = self._observe([*counts], (GivenSets(self._population, some) for some in normals))
        return {point: own[: counts[point]] for point, own in zip(counts, found, strict=True)}

    def _pilot(self, point: Point, plain: Array, extreme: Array) -> Pilot:
        def observe(normals: Array) -> Array:
            return self._observe([point], [GivenSets(self._population, normals)])[0]

        found = Survey.of_plain_sets(plain)._replace(reached=True)
        is_whole = self.is_affordable(point)
        if is_whole and not (self._is_brief and found.is_light(found.scores, GROSS)):
            found = survey(self._scoring(point), plain, observe)
        joint = found
        if len(extreme):
            values = np.vstack([found.values, extreme])
            joint = Survey(values, joint_weights(found.weights, values[:, -1]), (), found.reached)

        tails = self._tails(joint, found)
        if not is_whole:
            return Pilot({key: tail._replace(good_for=0) for key, tail in tails.items()})
        if not self._splits:
            return Pilot(tails)
        function = set_function(self._problem.model, self._task, point, self._stop, criteria=False)
        plan = make_plan(function, found)
        if plan.levels:
            tails |= self._tails_under(plan.levels[0].score, joint, len(found.values))
        elif len(extreme) and np.isfinite(joint.scores).all():
            # A batch of plain sets must be large enough to meet the extreme rows.
            plan = make_plan(function, joint)
        return Pilot(tails, plan)

    def _tails(self, joint: Survey, climb: Survey) -> dict[Quantity, Tail]:
        rounding = _ROUNDING * np.median(np.nan_to_num(joint.scores[:_FEW_SETS], posinf=0.0))
        tails = {}
        for place, quantity in enumerate(self.quantities):
            if np.isfinite(values := joint.values[:, place]).any():
                is_bounded = not OBSERVABLES[quantity.observable].unbounded
                reached = is_bounded or _holds_the_mean(climb, climb.values[:, place])
                tails[quantity] = tail_of(
                    values,
                    joint.weights,
                    reached=reached,
                    rounding=max(rounding, _ROUNDING * np.abs(values[np.isfinite(values)]).min()),
                )
        return tails

    def _tails_under(self, level: float, joint: Survey, climbed: int) -> dict[Quantity, Tail]:
        """Moves may never meet an extreme row, so the extreme sets keep their own values."""
        values = joint.values.copy()
        passing = np.flatnonzero(values[:climbed, SCORE] > level)
        values[passing] = np.average(values[passing], axis=0, weights=joint.weights[passing])
        tails = self._tails(joint._replace(values=values), joint)
        return {key._replace(under_levels=True): tails[key] for key in tails if key.time is None}

    def _scoring(self, point: Point) -> SetFunction:
        """ε_g alone, which is all that a climb's moves need."""

        def evaluate(normals: Array) -> Array:
            requests = self._requests([point], GivenSets(self._population, normals), criteria=False)
            return np.concatenate([EPS_G.above_floor(self._measured(t)) for t in requests])[:, None]

        return SetFunction(evaluate, self._shape, self._seconds(point))

    def _few(self, point: Point) -> int:
        if (seconds := self._seconds(point)) == math.inf:  # a linearised set stands in, cheaply
            return _FEW_SETS
        return int(np.clip(_SECONDS_FOR_FEW / seconds, _FEWEST_SETS, _FEW_SETS))

    def _seconds(self, point: Point) -> float:
        return self._problem.model.pilot_seconds(self._task, point)

    def _observe(self, points: Sequence[Point], groups: Iterable[GivenSets]) -> Array:
        """Over (point, set, column): the quantities, and then a set's odds of being extreme."""
        found: dict[Point, list[Array]] = {point: [] for point in points}
        for sets in groups:
            odds = self.extreme.odds(sets) if self.extreme else np.ones(len(sets.normals))
            for request in self._requests(points, sets, criteria=self._criteria):
                columns = (
                    *self._values(request),
                    odds[request.batch.sets.start : request.batch.sets.stop],
                )
                found[request.batch.point].append(np.column_stack(columns))
        return np.array([np.vstack(parts) for parts in found.values()])

    def _requests(
        self, points: Sequence[Point], sets: GivenSets, *, criteria: bool
    ) -> Iterator[Request]:
        for batch in self._problem.model.on_given_sets(
            self._task, sets, points, self._stop, criteria=criteria
        ):
            yield Request(self._problem, self._ensemble, batch, self._stop)

    @np.errstate(invalid="ignore")  # an improper set has an infinite error
    def _values(self, request: Request) -> list[Array]:
        settled = self._measured(request)
        values = [each.above_floor(settled) for each in observables_of(in_time=False)]
        if self._times:
            in_time = self._measured(request._replace(times=self._times), settled["eps_g"])
            for each in observables_of(in_time=True):
                values += list(each.above_floor(in_time).reshape(-1, len(self._times)).T)
        return values

    def _measured(self, request: Request, settled: Array | None = None) -> Measured:
        rows = (PATH_METHODS if request.times else METHODS)["exact"].measure(request)
        columns = {name: values.ravel() for name, values in rows.columns.items()}
        size, temperature = request.batch.point
        columns["P"] = np.full(rows.status.size, size)
        columns["T"] = np.full(rows.status.size, temperature)
        if settled is not None:
            columns["settled"] = np.repeat(settled, len(request.times))
        return Measured(self._problem, self._ensemble, columns)


def _holds_the_mean(climb: Survey, values: Array) -> bool:
    """Where the mean of ε_g is out of reach, that of a column with a lighter tail need not be."""
    if climb.reached:
        return True
    has_no_equilibrium = not np.isfinite(climb.scores).all()
    return bool(np.isfinite(values).all() and (has_no_equilibrium or climb.is_light(values)))
