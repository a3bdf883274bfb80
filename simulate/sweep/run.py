"""Running a sweep. Only the calling process writes files."""

import collections
import contextlib
import logging
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from simulate.common.cores import cores, using_cores
from simulate.common.errors import SpecError
from simulate.common.progress import progress_bar, said_if_slow
from simulate.ensembles import ENSEMBLES
from simulate.experiment import Experiment, Point
from simulate.methods import METHODS
from simulate.models.problem import Problem, problem_of
from simulate.numerics.blas import one_blas_thread
from simulate.spec.loading import Source, load_spec
from simulate.store.folder import RunFolder
from simulate.store.tables import PATHS, SAMPLES, ResultTable
from simulate.study import Member, Study, in_words, members_of
from simulate.sweep import cluster, costs
from simulate.sweep.block import source_hash
from simulate.sweep.workers import (
    Job,
    Workers,
    at_each_point,
    completed_blocks,
    on_executor,
    on_threads,
)
from theory.networks import Array

log = logging.getLogger(__name__)


class _Options(NamedTuple):
    workers: int | None
    executor: Executor | None
    overwrite: bool
    keep_samples: bool
    progress: bool


def run(
    spec: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    keep_samples: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Train on every set of a sweep, by each of its methods, at each P and T.

    The table is the same whatever the workers, and however often the run was stopped.

    Args:
        spec: A preset's name, the path of a TOML file, a dict, a `Spec` or a `Study`.
        out: A run folder. Results are stored there as they finish, and what is stored already is
            not done again. That includes the paths of any [dynamics]. Without one, nothing is
            written.
        workers: How many threads to use. The default is one per core.
        executor: In place of threads, any `concurrent.futures` executor, such as a Dask client's
            `get_executor()`.
        overwrite: Discard the run that `out` holds.
        keep_samples: Go on from samples in `out` that another version of the code made.
        progress: Show a progress bar on stderr.

    Returns:
        The samples: a row for each set, ensemble, method, P and T, with that set's thermal averages
        `eps_g` = ⟨ε⟩ and `eps_t` = ⟨E⟩/P, a `status`, and diagnostics. `analysis.summarise`
        averages them over sets. A study's rows start with a column for each varied key, and `draw`.

    Raises:
        SpecError: The spec is wrong, or needs more memory than the machine has, or more steps
            than the limit.
        RunFolderError: `out` holds something else, or is in use.

    Example:
        >>> sweep = {"examples": [16, 64], "temperature": 0.1, "methods": "exact"}
        >>> samples = run({"student": {"inputs": 2, "units": 4}, "sweep": sweep}, progress=False)
        >>> samples.groupby("P")["eps_g"].mean().round(4).to_dict()
        {16: 0.0449, 64: 0.0037}
    """
    options = _Options(workers, executor, overwrite, keep_samples, progress)
    return _sweep(load_spec(spec), out, options, wanted=SAMPLES)


def run_dynamics(
    spec: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    keep_samples: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Follow training in time on every set of a sweep, as the spec's [dynamics] asks.

    It takes the arguments of `run`. With `out` the two fill the same folder with both of their
    tables, so whichever is called second only reads.

    Returns:
        The paths: a row for each set, ensemble, method, P, T and `time`, with `eps_g` and `eps_t`
        averaged over the thermal noise. `analysis.summarise_dynamics` averages them over sets.

    Example:
        >>> dynamics = {"times": [0, 100, 1e6], "methods": "exact"}
        >>> spec = load_spec("early-stopping", {"dynamics": dynamics, "sweep.temperature": 0.004})
        >>> run_dynamics(spec, progress=False).groupby("time")["eps_g"].mean().round(3).to_dict()
        {0.0: 0.032, 100.0: 0.005, 1000000.0: 0.021}
    """
    spec = load_spec(spec)
    if not all(member.spec.dynamics for member in members_of(spec)):
        raise SpecError("dynamics.times: needed to follow training, as in [0, 1, 10, 100]")
    options = _Options(workers, executor, overwrite, keep_samples, progress)
    return _sweep(spec, out, options, wanted=PATHS)


def _sweep(
    spec: Experiment | Study,
    out: str | os.PathLike[str] | None,
    options: _Options,
    *,
    wanted: ResultTable,
) -> pd.DataFrame:
    workers, executor, overwrite, keep_samples, progress = options
    if workers is not None and (executor is not None or workers < 1):
        raise ValueError("workers must be at least 1, and cannot be given with an executor")
    if overwrite and keep_samples:
        raise ValueError("overwrite discards the samples that keep_samples keeps: choose one")
    threads = 0 if executor else workers or cores()
    members = members_of(spec)
    if out is None:
        members = tuple(replace(each, spec=_only_for(wanted, each.spec)) for each in members)
    costs.require_memory([member.spec for member in members], threads=threads)
    costs.require_few_steps([member.spec for member in members])

    with contextlib.ExitStack() as stack:
        folder, done = None, [dict[range, pa.Table]() for _ in members]
        if out is not None:
            folder = stack.enter_context(RunFolder(out).locked(create=True))
            held = folder.begin(spec, source_hash(), overwrite=overwrite, keep_samples=keep_samples)
            done = [tables[wanted] for tables in held]

        started, total = time.monotonic(), sum(each.spec.sweep.training_sets for each in members)
        stored = sum(len(sets) for blocks in done for sets in blocks)
        bar = progress_bar(total=total, initial=stored, desc="training", unit="set", shown=progress)
        stack.enter_context(bar)
        if stored < total:
            stack.enter_context(one_blas_thread())  # once, since each change takes a millisecond
            pool = stack.enter_context(_workers(threads, executor))
            finished = completed_blocks(pool, _jobs(members, done, folder, threads, progress))
            for place, tables in stack.enter_context(contextlib.closing(finished)):
                if folder:
                    folder.stored[place].store(tables)
                sets, rows = tables[wanted.name]
                done[place][sets] = rows
                bar.update(len(sets))
            if folder:
                folder.note_timing(total - stored, time.monotonic() - started)
    return wanted.concatenate(zip(members, done, strict=True))


def _only_for(table: ResultTable, experiment: Experiment) -> Experiment:
    """Without the work for the other table, which no folder would keep."""
    if table is SAMPLES:
        return experiment.model_copy(update={"dynamics": None})
    sweep = experiment.sweep.model_copy(update={"methods": ()})
    return experiment.model_copy(update={"sweep": sweep})


def _jobs(
    members: Sequence[Member],
    done: list[dict[range, pa.Table]],
    folder: RunFolder | None,
    threads: int,
    progress: bool,
) -> Iterator[Job]:
    """Each experiment's model is made only when its turn comes, while the workers are busy."""
    warned = {""}
    for place, member in enumerate(members):
        later = len(members) - 1 - place
        blocks = costs.blocks(member.spec, list(done[place]), threads=threads, later=later)
        if blocks:
            with said_if_slow("finding the best student", shown=progress):
                problem = (
                    folder.problem(place) if folder else problem_of(member.spec, member.findings)
                )
            if problem.model.warning not in warned:
                setting = f" ({in_words(member.labels)})" if member.labels else ""
                log.warning(problem.model.warning + setting)
                warned.add(problem.model.warning)
            with using_cores(threads):
                _prepare_methods(problem, progress=progress)
            yield Job(place, problem, blocks)


def _prepare_methods(problem: Problem, *, progress: bool) -> None:
    def prepare(point: Point, stop: Array) -> None:
        for key in keys[point]:
            METHODS[key.method].prepare(problem, ENSEMBLES[key.ensemble], point, stop)

    keys = collections.defaultdict(list)
    for key in SAMPLES.row_keys(problem.experiment):
        keys[Point(key.examples, key.temperature)].append(key)
    at_each_point(prepare, keys, doing="pilots" if progress else "")


def _workers(threads: int, executor: Executor | None) -> contextlib.AbstractContextManager[Workers]:
    if executor is None:
        return on_threads(threads)
    return (cluster.on_dask if cluster.is_dask(executor) else on_executor)(executor)
