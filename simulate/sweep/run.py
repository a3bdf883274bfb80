"""Running a sweep. Only the calling process writes files."""

import collections
import contextlib
import logging
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor

import pandas as pd
import pyarrow as pa

from simulate.ensembles import ENSEMBLES
from simulate.experiment import Point
from simulate.methods import METHODS
from simulate.models.problem import Problem, problem_of
from simulate.numerics.blas import one_blas_thread
from simulate.progress import progress_bar
from simulate.spec.loading import Source, load_spec
from simulate.store.folder import RunFolder
from simulate.store.samples import concatenate, row_keys
from simulate.study import Member, in_words, members_of
from simulate.sweep import cluster, costs
from simulate.sweep.block import source_hash
from simulate.sweep.workers import (
    Job,
    Workers,
    at_each_point,
    completed_blocks,
    cores,
    on_executor,
    on_threads,
)
from theory.networks import Array

log = logging.getLogger(__name__)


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
            not done again. Without one, nothing is written.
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
        SpecError: The spec is wrong, or needs more memory than the machine has.
        RunFolderError: `out` holds something else, or is in use.

    Example:
        >>> sweep = {"examples": [16, 64], "temperature": 0.1, "methods": "exact"}
        >>> samples = run({"student": {"inputs": 2, "units": 4}, "sweep": sweep}, progress=False)
        >>> samples.groupby("P")["eps_g"].mean().round(4).to_dict()
        {16: 0.0449, 64: 0.0037}
    """
    spec = load_spec(spec)
    if workers is not None and (executor is not None or workers < 1):
        raise ValueError("workers must be at least 1, and cannot be given with an executor")
    if overwrite and keep_samples:
        raise ValueError("overwrite discards the samples that keep_samples keeps: choose one")
    threads = 0 if executor else workers or cores()
    members = members_of(spec)
    costs.require_memory([member.spec for member in members], threads=threads)

    with contextlib.ExitStack() as stack:
        folder, done = None, [dict[range, pa.Table]() for _ in members]
        if out is not None:
            folder = stack.enter_context(RunFolder(out).locked(create=True))
            done = folder.begin(spec, source_hash(), overwrite=overwrite, keep_samples=keep_samples)

        started, total = time.monotonic(), sum(each.spec.sweep.training_sets for each in members)
        stored = sum(len(sets) for blocks in done for sets in blocks)
        bar = progress_bar(total=total, initial=stored, desc="training", unit="set", shown=progress)
        stack.enter_context(bar)
        if stored < total:
            stack.enter_context(one_blas_thread())  # once, since each change takes a millisecond
            pool = stack.enter_context(_workers(threads, executor))
            finished = completed_blocks(pool, _jobs(members, done, folder, threads))
            for place, tables in stack.enter_context(contextlib.closing(finished)):
                if folder:
                    folder.stored[place].store(tables)
                sets, samples = tables["samples"]
                done[place][sets] = samples
                bar.update(len(sets))
            if folder:
                folder.note_timing(total - stored, time.monotonic() - started)
    return concatenate(zip(members, done, strict=True))


def _jobs(
    members: Sequence[Member],
    done: list[dict[range, pa.Table]],
    folder: RunFolder | None,
    threads: int,
) -> Iterator[Job]:
    """Each experiment's model is made only when its turn comes, while the workers are busy."""
    warned = {""}
    for place, member in enumerate(members):
        blocks = costs.blocks(member.spec, list(done[place]), threads=threads, among=len(members))
        if blocks:
            problem = folder.problem(place) if folder else problem_of(member.spec, member.findings)
            if problem.model.warning not in warned:
                log.warning(
                    problem.model.warning + (f" ({in_words(member.labels)})" * bool(member.labels))
                )
                warned.add(problem.model.warning)
            _prepare_methods(problem, threads or cores())
            yield Job(place, problem, blocks)


def _prepare_methods(problem: Problem, threads: int) -> None:
    def prepare(point: Point, stop: Array) -> None:
        for key in keys[point]:
            METHODS[key.method].prepare(problem, ENSEMBLES[key.ensemble], point, stop)

    keys = collections.defaultdict(list)
    for key in row_keys(problem.experiment):
        keys[Point(key.examples, key.temperature)].append(key)
    at_each_point(prepare, keys, threads=threads)


def _workers(threads: int, executor: Executor | None) -> contextlib.AbstractContextManager[Workers]:
    if executor is None:
        return on_threads(threads)
    return (cluster.on_dask if cluster.is_dask(executor) else on_executor)(executor)
