"""Running a sweep. Only the calling process writes files."""

import collections
import contextlib
import logging
import os
import sys
import time
from concurrent.futures import Executor

import pandas as pd
from tqdm import tqdm

from simulate.ensembles import ENSEMBLES
from simulate.experiment import Point
from simulate.methods import METHODS
from simulate.models.problem import Problem, problem_of
from simulate.spec.loading import Source, load_spec
from simulate.store.folder import RunFolder
from simulate.store.samples import concatenate, row_keys
from simulate.sweep import cluster, costs
from simulate.sweep.block import source_hash
from simulate.sweep.workers import (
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
        spec: A preset's name, the path of a TOML file, a dict, or a `Spec`.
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
        averages them over sets.

    Raises:
        SpecError: The spec is wrong, or needs more memory than the machine has.
        RunFolderError: `out` holds something else, or is in use.

    Example:
        >>> sweep = {"examples": [16, 64], "temperature": 0.1, "methods": "exact"}
        >>> samples = run({"student": {"inputs": 2, "units": 4}, "sweep": sweep}, progress=False)
        >>> samples.groupby("P")["eps_g"].mean().round(4).to_dict()
        {16: 0.0449, 64: 0.0037}
    """
    experiment = load_spec(spec)
    if workers is not None and (executor is not None or workers < 1):
        raise ValueError("workers must be at least 1, and cannot be given with an executor")
    if overwrite and keep_samples:
        raise ValueError("overwrite discards the samples that keep_samples keeps: choose one")
    threads = 0 if executor else workers or cores()
    costs.require_memory(experiment, threads=threads)

    with contextlib.ExitStack() as stack:
        folder, done = None, {}
        if out is None:
            problem = problem_of(experiment)
        else:
            folder = stack.enter_context(RunFolder(out).locked(create=True))
            done = folder.begin(
                experiment, source_hash(), overwrite=overwrite, keep_samples=keep_samples
            )
            problem = folder.problem()
            folder.store_findings(problem)

        started, blocks = time.monotonic(), costs.blocks(experiment, list(done), threads=threads)
        total = experiment.sweep.training_sets
        if blocks and problem.model.warning:
            log.warning(problem.model.warning)
        bar = stack.enter_context(_progress_bar(total, sum(map(len, done)), shown=progress))
        if blocks:
            _prepare_methods(problem, threads or cores())
            pool = stack.enter_context(_workers(problem, threads, executor))
            finished = stack.enter_context(contextlib.closing(completed_blocks(pool, blocks)))
            for sets, tables in finished:
                if folder:
                    folder.store(tables)
                _, done[sets] = tables["samples"]
                bar.update(len(sets))
            if folder:
                folder.note_timing(sum(map(len, blocks)), time.monotonic() - started)
    return concatenate(done).to_pandas()


def _prepare_methods(problem: Problem, threads: int) -> None:
    def prepare(point: Point, stop: Array) -> None:
        for key in keys[point]:
            METHODS[key.method].prepare(problem, ENSEMBLES[key.ensemble], point, stop)

    keys = collections.defaultdict(list)
    for key in row_keys(problem.experiment):
        keys[Point(key.examples, key.temperature)].append(key)
    at_each_point(prepare, keys, threads=threads)


def _workers(
    problem: Problem, threads: int, executor: Executor | None
) -> contextlib.AbstractContextManager[Workers]:
    if executor is None:
        return on_threads(problem, threads)
    return (cluster.on_dask if cluster.is_dask(executor) else on_executor)(problem, executor)


def _progress_bar(total: int, done: int, *, shown: bool) -> tqdm:
    """An embedded interpreter may have no stderr, or one that can do nothing but write."""
    interactive = getattr(sys.stderr, "isatty", lambda: False)()
    return tqdm(
        total=total,
        initial=done,
        disable=not shown or sys.stderr is None,
        unit="set",
        desc="training",
        mininterval=0.2 if interactive else 30,  # spare the logs of batch jobs
        maxinterval=300,
    )
