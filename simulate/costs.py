"""Rough forecasts of a sweep's time and memory, to cut it into blocks or to refuse it at once."""

import itertools
import math

import psutil

from simulate.errors import SpecError
from simulate.experiment import Spec
from simulate.mcmc.driver import DRAWS
from simulate.mcmc.tuning import MAX_RUNGS
from simulate.samples import cells

_BLOCKS, _MAX_BLOCKS = 64, 4096
_SHORTEST, _LONGEST = 0.03, 3.0  # seconds in a block
_ROW_BYTES = 600  # in the tables that a run and its summary hold at once


def blocks(spec: Spec, sets: list[range]) -> list[range]:
    """Cut the sets to do into blocks: long enough to be worth a file, short enough to lose."""
    count, seconds = sum(map(len, sets)), _seconds_per_set(spec)
    size = min(max(count / _BLOCKS, _SHORTEST / seconds), _LONGEST / seconds)
    size = math.ceil(max(size, count / _MAX_BLOCKS))
    return [run[first : first + size] for run in sets for first in range(0, len(run), size)]


def gaps(count: int, done: list[range]) -> list[range]:
    """The sets below `count` that are in none of the disjoint, ordered ranges `done`."""
    ends = itertools.pairwise([range(0), *done, range(count, count)])
    return [gap for before, after in ends if (gap := range(before.stop, after.start))]


def require_memory(spec: Spec, local_workers: int) -> None:
    student, chains = spec.student, spec.sampler.chains
    sizes, count = {point.examples for point in spec.grid}, student.parameters
    needs = {"sweep.training_sets": _ROW_BYTES * spec.sweep.training_sets * len(cells(spec))}
    each = 8 * min(local_workers, spec.sweep.training_sets)
    if student.adaptive:
        rungs = MAX_RUNGS if spec.sampler.tempering else 1
        needs["sampler.chains"] = each * chains * rungs * count * (12 * count + 4 * DRAWS)
        if "quenched" in spec.sweep.ensembles:
            needs["sweep.examples"] = (
                each * max(sizes) * (2 * student.units + 3 * student.inputs + 8)
            )
    else:
        needs["student.units"] = each * (len(sizes) + 12) * count**2
    total, memory = sum(needs.values()), psutil.virtual_memory().total
    if total > memory:
        raise SpecError(
            f"this sweep needs about {total / 1e9:,.0f} GB, "
            f"and the machine has {memory / 1e9:,.0f} GB: "
            f"lower {max(needs, key=needs.__getitem__)}, or use fewer workers"
        )


def _seconds_per_set(spec: Spec) -> float:
    student, sampler = spec.student, spec.sampler
    units, count = student.units, student.parameters
    nanoseconds = spec.grid[-1].examples * (3 * student.inputs + units + units**2 / 50)
    for _, method, point in cells(spec):
        nanoseconds += 1000 + units**3 / 3
        if method != "exact":
            steps = sampler.steps or DRAWS * (count if method == "metropolis" else 2)
            step = 50 + 4 * count if sampler.precondition else 20 * count**2
            if student.adaptive:
                step = (10 + 90 * sampler.tempering) * (500 + point.examples * units)
            nanoseconds += 2e5 + sampler.chains * steps * step
    return nanoseconds / 1e9
