"""Running a sweep's blocks on an executor. Only this process writes files."""

import contextlib
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from simulate import costs
from simulate.block import run_block
from simulate.errors import ClusterError
from simulate.experiment import Spec
from simulate.folder import RunFolder, code_hash
from simulate.problem import FixedProblem, Problem, blas, problem_of
from simulate.spec.loading import Source, load_spec
from theory.networks import Array

log = logging.getLogger(__name__)


def run(
    spec: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Train on every set of the sweep, and return the samples table.

    With `out`, results are stored there as they finish, and what is stored already is not done
    again. The work runs on `workers` threads (by default one per core) or on your `executor`;
    the table is the same either way.
    """
    spec = load_spec(spec)
    if workers is not None and (executor is not None or workers < 1):
        raise ValueError("workers must be at least 1, and cannot be given with an executor")
    workers = workers or _cores()
    costs.require_memory(spec, 0 if executor else workers)
    tables: dict[range, pa.Table] = {}
    with contextlib.ExitStack() as stack:
        if out is not None:
            folder = stack.enter_context(RunFolder(Path(out)).locked(create=True))
            tables = folder.begin(spec, overwrite)
        started, total = time.monotonic(), spec.sweep.training_sets
        blocks = costs.blocks(spec, costs.gaps(total, list(tables)))
        bar = stack.enter_context(_progress_bar(total, sum(map(len, tables)), progress))

        def keep(sets: range, table: pa.Table) -> None:
            if out is not None:
                folder.store(sets, table)
            tables[sets] = table
            bar.update(len(sets))

        if blocks:
            _compute(spec, blocks, workers, executor, keep)
            if out is not None:
                folder.note_timing(sum(map(len, blocks)), time.monotonic() - started)
    return pa.concat_tables(tables[sets] for sets in sorted(tables, key=min)).to_pandas()


@contextlib.contextmanager
def stoppable_threads(workers: int) -> Iterator[tuple[Executor, Array]]:
    """Threads, and a flag that their kernels poll. Leaving early, as on Ctrl-C, stops them."""
    pool, stop = ThreadPoolExecutor(workers), np.zeros(1, dtype=np.bool_)
    try:
        with blas().limit(limits=1):
            yield pool, stop
    finally:
        stop[0] = True
        pool.shutdown(wait=False, cancel_futures=True)


def _compute(
    spec: Spec,
    blocks: list[range],
    workers: int,
    executor: Executor | None,
    keep: Callable[[range, pa.Table], None],
) -> None:
    problem = problem_of(spec)
    if isinstance(problem, FixedProblem) and problem.basis.warning:
        log.warning(problem.basis.warning)
    with stoppable_threads(workers) as (threads, stop):
        submit = (executor or threads).submit
        waiting = {submit(_task, code_hash(), spec, problem, sets, stop): sets for sets in blocks}
        try:
            for future in as_completed(waiting):
                keep(waiting.pop(future), future.result())
        finally:
            for future in waiting:
                future.cancel()


def _task(callers_code: str, spec: Spec, problem: Problem, sets: range, stop: Array) -> pa.Table:
    """Wherever it runs, a block is computed by the caller's code with one BLAS thread."""
    if code_hash() != callers_code:
        raise ClusterError("a worker has another version of rbf-learning-curves: install the same")
    blas().limit(limits=1)
    return run_block(spec, problem, sets, stop)


def _progress_bar(total: int, done: int, shown: bool) -> tqdm:
    pause = 0.2 if sys.stderr.isatty() else 30  # spare the logs of batch jobs
    options = {"unit": "set", "desc": "training", "mininterval": pause, "maxinterval": 300}
    return tqdm(total=total, initial=done, disable=not shown, **options)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
