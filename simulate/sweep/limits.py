"""Refusing a sweep that could not be finished, and warning of a long one, before any work."""

import logging
from collections.abc import Iterable

import psutil

from simulate.common.errors import SpecError
from simulate.costs import PILOT_ROWS, ROW_BYTES
from simulate.mcmc.paths import MOST_STEPS
from simulate.models.problem import costs_of
from simulate.spec.experiment import Spec
from simulate.store.tables import PATHS, tables_of
from simulate.sweep.shares import Share, seconds_per_set, sizes_drawn
from simulate.tasks.ensembles import ENSEMBLES

_LONG = 300.0  # seconds in a run
_MOST_STEPS_IN_ALL = 10**11

log = logging.getLogger(__name__)


def require_feasible(experiments: list[Spec], *, threads: int) -> None:
    """Raise a SpecError if a run has nothing to simulate, or could not be finished."""
    for experiment in experiments:
        if (most := experiment.sweep.simulate_up_to) and experiment.grid[0].examples > most:
            advice = "`rbfcurves theory` gives the forecast, or raise sweep.simulate_up_to"
            raise SpecError(f"sweep.examples: no P over {most:,} is simulated: {advice}")
    _require_memory(experiments, threads=threads)
    _require_few_steps(experiments)


def warn_if_long(shares: Iterable[Share], *, threads: int) -> None:
    """Say about how long the sets that are left and their theory will take, if that is minutes."""
    left = [each for each in shares if each.left]
    seconds = sum(seconds_per_set(each.experiment) * each.left for each in left)
    seconds += sum(costs_of(each.experiment).theory_seconds(each.experiment) for each in left)
    if (wait := seconds / max(threads, 1)) > _LONG:
        span = f"{wait / 60:,.0f} minutes" if wait < 7200 else f"{wait / 3600:,.0f} hours"
        where = f"with {threads} workers" if threads > 1 else "for one worker"
        log.warning("this run will take very roughly %s %s", span, where)


def _require_memory(experiments: list[Spec], *, threads: int) -> None:
    """Raise a SpecError that names the key to lower, if a run cannot fit in this machine."""
    rows = sum(
        (each.sweep.training_sets + PILOT_ROWS) * _rows_per_set(each) for each in experiments
    )
    working = (_working_memory(each, threads) for each in experiments)
    needs = max(working, key=lambda each: sum(each.values()))
    needs["sweep.training_sets"] = ROW_BYTES * rows
    total = sum(needs.values())
    memory = psutil.virtual_memory().total
    if total > memory:
        raise SpecError(
            f"this sweep needs about {total / 1e9:,.0f} GB, "
            f"and the machine has {memory / 1e9:,.0f} GB: "
            f"lower {max(needs, key=needs.__getitem__)}, or use fewer workers"
        )


def _require_few_steps(experiments: list[Spec]) -> None:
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
        if not slowest.student.adaptive:
            remedies.append('set dynamics.methods = ["exact"], which reaches any time')
        advice = ", or ".join(remedies)
        raise SpecError(
            f"dynamics.times: to reach {slowest.in_time.times[-1]:g} at P = {at.examples}, "
            f"T = {at.temperature:g}, {at.method} needs about {longest:.1e} steps a path. The run "
            f"needs {total:.1e} in all, or some {seconds / 3600:,.0f} CPU hours, and the limits "
            f"are {MOST_STEPS:.0e} and {_MOST_STEPS_IN_ALL:.0e}: {advice}"
        )


def _rows_per_set(experiment: Spec) -> int:
    return sum(len(layout.points(experiment)) for layout in tables_of(experiment))


def _working_memory(experiment: Spec, threads: int) -> dict[str, int]:
    """The bytes that the threads need, by the key that would lower them."""
    sizes = {size for own in sizes_drawn(experiment).values() for size in own}
    floats = costs_of(experiment).working_floats(experiment, sizes)
    of_sets = (key for key in PATHS.row_keys(experiment) if ENSEMBLES[key.ensemble].draws_sets)
    held = max(
        (PATHS.methods[key.method].floats(experiment, key.point) for key in of_sets), default=0
    )
    floats["sweep.examples"] = floats.get("sweep.examples", 0) + held
    busy = min(threads, experiment.sweep.training_sets)
    return {key: 8 * busy * count for key, count in floats.items()}
