"""Which of an experiment's sets are left to do, and how they are cut into blocks."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from simulate.costs import CALL_SECONDS
from simulate.models.problem import costs_of
from simulate.spec.experiment import Spec
from simulate.store.tables import ResultTable, only_for, tables_of
from simulate.tasks.ensembles import ENSEMBLES, Ensemble

_SHARES_PER_THREAD, _SHARES_FOR_AN_EXECUTOR, _MAX_BLOCKS = 2, 64, 4096
_SHORTEST, _LONGEST = 0.15, 3.0  # seconds in a block


class Share(NamedTuple):
    """An experiment that fills just some tables, and the ordered ranges of sets that it leaves."""

    experiment: Spec
    done: list[range]

    @property
    def left(self) -> int:
        return self.experiment.sweep.training_sets - sum(map(len, self.done))


def shares_of(experiment: Spec, held: Mapping[ResultTable, Iterable[range]]) -> list[Share]:
    """What is left to do, given the blocks that each table has.

    A set that one table has already, as when a folder gains [dynamics], needs only the other.
    """
    count = experiment.sweep.training_sets
    layouts = tables_of(experiment)
    missing = {each: _gaps(count, sorted(held.get(each, ()), key=_start)) for each in layouts}
    if len(layouts) == 1:
        return [Share(experiment, _gaps(count, missing[layouts[0]]))]
    done = {each: _gaps(count, gaps) for each, gaps in missing.items()}
    shares = [Share(experiment, _union(*done.values()))]
    for own, other in itertools.permutations(layouts):
        shares.append(Share(only_for(own, experiment), _union(done[own], missing[other])))
    return shares


def blocks_of(experiment: Spec, done: list[range], *, threads: int, later: int) -> list[range]:
    """Cut the sets that are not `done` into blocks, for this many local threads, or 0 for others.

    A block should be long enough to be worth a file and a call of each kernel, and short enough
    to lose. Within those limits each takes a share of the work that is left, which includes that of
    the `later` experiments of a study. So blocks begin large and end small, and the workers finish
    together: guided self-scheduling, after Polychronopoulos & Kuck (1987).
    """
    to_do = _gaps(experiment.sweep.training_sets, done)
    count = sum(map(len, to_do))
    seconds = seconds_per_set(experiment)
    shares = _SHARES_PER_THREAD * threads or _SHARES_FOR_AN_EXECUTOR
    cut = []
    left = count * (1 + later)
    for gap in to_do:
        while gap:
            size = min(max(left / shares, _SHORTEST / seconds), _LONGEST / seconds)
            size = math.ceil(max(size, count / _MAX_BLOCKS))
            cut.append(gap[:size])
            gap = gap[size:]
            left = left - len(cut[-1])
    return cut


def seconds_per_set(experiment: Spec) -> float:
    """Roughly how long one set takes, by every method and at every point."""
    costs = costs_of(experiment)
    seconds = sum(
        layout.methods[key.method].seconds(experiment, key.point)
        for layout in tables_of(experiment)
        for key in layout.row_keys(experiment)
    )
    for ensemble, sizes in sizes_drawn(experiment).items():
        task = experiment.held_out(ensemble)
        rows_listed = task.rows_listed if task else 0
        if task and experiment.folds(ensemble):
            rows_listed = int(task.population.size)
        passes = sizes if rows_listed else sizes[-1:]  # nested sets share one pass
        seconds += sum(costs.drawing_seconds(size, rows_listed) for size in passes)
    return seconds or CALL_SECONDS


def sizes_drawn(experiment: Spec) -> dict[Ensemble, list[int]]:
    """The increasing P of each ensemble that has training sets."""
    ensembles = (ENSEMBLES[name] for name in experiment.sweep.ensembles)
    return {
        ensemble: sorted({point.examples for point in experiment.grid_of(ensemble)})
        for ensemble in ensembles
        if ensemble.draws_sets
    }


def _gaps(count: int, done: list[range]) -> list[range]:
    """The sets below `count` that are in none of the disjoint, ordered ranges `done`."""
    ends = itertools.pairwise([range(0), *done, range(count, count)])
    return [gap for before, after in ends if (gap := range(before.stop, after.start))]


def _union(*lists: list[range]) -> list[range]:
    joined: list[range] = []
    for sets in sorted(itertools.chain(*lists), key=_start):
        if joined and sets.start <= joined[-1].stop:
            before = joined.pop()
            sets = range(before.start, max(before.stop, sets.stop))
        joined.append(sets)
    return joined


def _start(sets: range) -> int:
    return sets.start
