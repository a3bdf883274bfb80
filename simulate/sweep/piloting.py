"""Getting a study's pilots: from its folder, from memory, or from the workers."""

import contextlib
import functools
import itertools
import zlib
from collections.abc import Container, Iterator

import cachetools

from simulate.common.cores import cores
from simulate.common.progress import if_slow
from simulate.models.problem import problem_for
from simulate.observables import OBSERVABLES
from simulate.rare.tails import Pilot, Pilots
from simulate.spec.experiment import Spec
from simulate.spec.study import Study
from simulate.spec.sweep import Point
from simulate.store.folder import RunFolder
from simulate.sweep.pilot import run_pilots
from simulate.sweep.workers import Job, Workers, completed, on_threads, source_hash
from simulate.tasks.ensembles import ENSEMBLES

_KEPT_TAILS = 50_000  # of about 2 kB each

# So that a run with no folder, its summary and its figures find each pilot once between them.
_remembered = cachetools.LRUCache[tuple, Pilot](_KEPT_TAILS, lambda pilot: 1 + len(pilot.tails))


def pilots_of(
    study: Study,
    folder: RunFolder | None = None,
    workers: Workers | None = None,
    *,
    only: Container[int] | None = None,
    progress: bool = True,
) -> list[Pilots]:
    """Those of each experiment, at every point of its ensembles of training sets.

    Args:
        folder: The study's, if it has one. If it is locked, it keeps those that it lacked.
        workers: By default, threads on all of the `cores`.
        only: The places of the experiments that are wanted, if not all are.
    """
    is_pooled = study.draws > 1
    found: list[Pilots] = [{} for _ in study.experiments]
    missing: dict[int, list[tuple[str, Point]]] = {}
    for place, member in enumerate(study.experiments):
        stored = folder.stored[place].pilots(_made_by(member.spec, is_pooled)) if folder else {}
        name = _name(member.spec, is_pooled)
        for site in _sites(member.spec) if only is None or place in only else []:
            if pilot := stored.get(site) or _remembered.get((name, site)):
                found[place][site] = _remembered[name, site] = pilot
            else:
                missing.setdefault(place, []).append(site)
        if folder and place not in missing and found[place] not in ({}, stored):
            folder.keep_pilots(place, found[place], _made_by(member.spec, is_pooled))

    def jobs() -> Iterator[Job]:
        for place, sites in missing.items():
            problem = folder.problem(place) if folder else problem_for(study.experiments[place])
            work = [
                functools.partial(
                    run_pilots,
                    ensemble=ensemble,
                    points=[site[1] for site in alike],
                    is_pooled=is_pooled,
                )
                for (ensemble, _), alike in itertools.groupby(sites, _ensemble_and_size)
            ]
            yield Job(place, problem, work)

    with contextlib.ExitStack() as stack:
        workers = workers or stack.enter_context(on_threads(cores()))
        finished = stack.enter_context(contextlib.closing(completed(workers, jobs())))
        count = sum(len({*map(_ensemble_and_size, sites)}) for sites in missing.values())
        for place, pilots in if_slow(finished, "pilots", "size", total=count, shown=progress):
            spec = study.experiments[place].spec
            found[place] |= pilots
            name = _name(spec, is_pooled)
            _remembered.update({(name, site): pilot for site, pilot in pilots.items()})
            if folder and found[place].keys() >= {*missing[place]}:
                folder.keep_pilots(place, found[place], _made_by(spec, is_pooled))
    return found


def _sites(experiment: Spec) -> list[tuple[str, Point]]:
    """The slowest come first, so that the workers end together."""
    ensembles = [ENSEMBLES[name] for name in experiment.sweep.ensembles]
    drawing = [ensemble for ensemble in ensembles if ensemble.draws_sets]
    return [(each.name, point) for each in drawing for point in experiment.grid_of(each)[::-1]]


def _ensemble_and_size(site: tuple[str, Point]) -> tuple[str, int]:
    ensemble, point = site
    return ensemble, point.examples


def _name(experiment: Spec, is_pooled: bool) -> tuple[object, ...]:
    """All that its pilots depend on, but for their sites."""
    splits = "splitting" in experiment.sweep.methods
    return (
        experiment.scenario.fingerprint,
        _in_time(experiment),
        splits,
        is_pooled,
        experiment.sweep.criteria,
        *OBSERVABLES,
    )


def _made_by(experiment: Spec, is_pooled: bool) -> str:
    """What a folder's pilots must be marked with. They are run again if it gains [dynamics]."""
    return source_hash() + _in_time(experiment) + ("-pooled" if is_pooled else "")


def _in_time(experiment: Spec) -> str:
    if not experiment.dynamics:
        return ""
    settings = experiment.dynamics
    schedule = settings.schedule.by_key() if settings.schedule else None
    course = repr((settings.times, settings.start, schedule))
    return f"-{zlib.crc32(course.encode()):08x}"
