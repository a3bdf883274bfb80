"""Rough forecasts of a sweep's time and memory, to cut it into blocks or to refuse it at once."""

import itertools
import logging
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import psutil

from simulate.common.errors import SpecError
from simulate.ensembles import ENSEMBLES
from simulate.experiment import Experiment
from simulate.mcmc.paths import MOST_STEPS
from simulate.models.problem import kind_of
from simulate.store.tables import PATHS, ResultTable, only_for, tables_of

_SHARES_PER_THREAD, _SHARES_FOR_AN_EXECUTOR, _MAX_BLOCKS = 2, 64, 4096
_SHORTEST, _LONGEST = 0.15, 3.0  # seconds in a block
_LONG = 300.0  # seconds in a run
_PILOT_ROWS = 30  # as many rows as hold the bytes of a point's pilot
_MOST_STEPS_IN_ALL = 10**11
_ROW_BYTES = 600  # in the tables that a run and its summary hold at once

log = logging.getLogger(__name__)


class Share(NamedTuple):
    """An experiment that fills just some tables, and the ordered ranges of sets that it leaves."""

    experiment: Experiment
    done: list[range]

    @property
    def left(self) -> int:
        return self.experiment.sweep.training_sets - sum(map(len, self.done))


def shares_of(experiment: Experiment, held: Mapping[ResultTable, Iterable[range]]) -> list[Share]:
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


def blocks(experiment: Experiment, done: list[range], *, threads: int, later: int) -> list[range]:
    """Cut the sets that are not `done` into blocks, for this many local threads, or 0 for others.

    A block should be long enough to be worth a file and a call of each kernel, and short enough
    to lose. Within those limits each takes a share of the work that is left, which includes that of
    the `later` experiments of a study. So blocks begin large and end small, and the workers finish
    together: guided self-scheduling, after Polychronopoulos & Kuck (1987).
    """
    to_do = _gaps(experiment.sweep.training_sets, done)
    count = sum(map(len, to_do))
    seconds = _seconds_per_set(experiment)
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


def require_feasible(experiments: list[Experiment], *, threads: int) -> None:
    """Raise a SpecError if a run has nothing to simulate, or could not be finished."""
    for experiment in experiments:
        if (most := experiment.sweep.simulate_up_to) and experiment.grid[0].examples > most:
            advice = "`rbfcurves theory` gives the forecast, or raise sweep.simulate_up_to"
            raise SpecError(f"sweep.examples: no P over {most:,} is simulated: {advice}")
    _require_memory(experiments, threads=threads)
    _require_few_steps(experiments)


def warn_if_long(shares: Iterable[Share], *, threads: int) -> None:
    """Say about how long the sets that are not done will take, if that is over some minutes."""
    seconds = sum(_seconds_per_set(each.experiment) * each.left for each in shares if each.left)
    if (wait := seconds / max(threads, 1)) > _LONG:
        span = f"{wait / 60:,.0f} minutes" if wait < 7200 else f"{wait / 3600:,.0f} hours"
        where = f"with {threads} workers" if threads > 1 else "for one worker"
        log.warning("this run will take very roughly %s %s", span, where)


def _require_memory(experiments: list[Experiment], *, threads: int) -> None:
    """Raise a SpecError that names the key to lower, if a run cannot fit in this machine."""
    rows = sum(
        (each.sweep.training_sets + _PILOT_ROWS) * _rows_per_set(each) for each in experiments
    )
    working = (_working_memory(each, threads) for each in experiments)
    needs = max(working, key=lambda each: sum(each.values()))
    needs["sweep.training_sets"] = _ROW_BYTES * rows
    total = sum(needs.values())
    memory = psutil.virtual_memory().total
    if total > memory:
        raise SpecError(
            f"this sweep needs about {total / 1e9:,.0f} GB, "
            f"and the machine has {memory / 1e9:,.0f} GB: "
            f"lower {max(needs, key=needs.__getitem__)}, or use fewer workers"
        )


def _require_few_steps(experiments: list[Experiment]) -> None:
    """Raise a SpecError with the estimate, if a time in [dynamics] needs absurdly many steps."""
    total = seconds = longest = 0.0
    for experiment in experiments:
        sets = experiment.sweep.training_sets
        for key in PATHS.row_keys(experiment):
            method = PATHS.methods[key.method]
            steps = method.steps(experiment, key.point)
            total += steps * method.paths_per_set(experiment, key.point) * sets
            seconds += method.seconds(experiment, key.point) * sets
            if steps > longest:
                longest = steps
                slowest = experiment
                at = key
    if longest > MOST_STEPS or total > _MOST_STEPS_IN_ALL:
        remedies = ["lower the last time"]
        if longest <= MOST_STEPS:
            remedies.append("lower sweep.training_sets")
        if at.method == "sgd":
            remedies.append(
                "raise dynamics.rate, or lower dynamics.batch, of which each example counts"
            )
        elif slowest.in_time.step or at.method == "metropolis":
            remedies.append("raise dynamics.step")
        if not kind_of(slowest.student).units_move:
            remedies.append('set dynamics.methods = ["exact"], which reaches any time')
        advice = ", or ".join(remedies)
        raise SpecError(
            f"dynamics.times: to reach {slowest.in_time.times[-1]:g} at P = {at.examples}, "
            f"T = {at.temperature:g}, {at.method} needs about {longest:.1e} steps a path. The run "
            f"needs {total:.1e} in all, or some {seconds / 3600:,.0f} CPU hours, and the limits "
            f"are {MOST_STEPS:.0e} and {_MOST_STEPS_IN_ALL:.0e}: {advice}"
        )


def _rows_per_set(experiment: Experiment) -> int:
    return sum(len(layout.points(experiment)) for layout in tables_of(experiment))


def _working_memory(experiment: Experiment, threads: int) -> dict[str, int]:
    """The bytes that the threads need, by the key that would lower them."""
    floats = kind_of(experiment.student).working_floats(experiment, _sizes_drawn(experiment))
    of_sets = (key for key in PATHS.row_keys(experiment) if ENSEMBLES[key.ensemble].draws_sets)
    held = max(
        (PATHS.methods[key.method].floats(experiment, key.point) for key in of_sets), default=0
    )
    floats["sweep.examples"] = floats.get("sweep.examples", 0) + held
    busy = min(threads, experiment.sweep.training_sets)
    return {key: 8 * busy * count for key, count in floats.items()}


def _sizes_drawn(experiment: Experiment) -> set[int]:
    ensembles = (ENSEMBLES[name] for name in experiment.sweep.ensembles)
    drawing = (ensemble for ensemble in ensembles if ensemble.draws_sets)
    return {point.examples for ensemble in drawing for point in ensemble.grid(experiment)}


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


def _seconds_per_set(experiment: Experiment) -> float:
    student = experiment.student
    per_example = 1e-9 * (3 * student.inputs + student.units + student.units**2 / 50)
    measuring = sum(
        layout.methods[key.method].seconds(experiment, key.point)
        for layout in tables_of(experiment)
        for key in layout.row_keys(experiment)
    )
    sizes = _sizes_drawn(experiment)
    passed = max(sizes, default=1)
    if (data := experiment.data) and (data.groups or data.time):  # each size has its own test rows
        passed += len(sizes) * len(data.table.frame)
    return per_example * passed + measuring
