"""Handing blocks to threads or to any executor, a few at a time."""

import contextlib
import functools
import itertools
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import NamedTuple, TypeVar

import numpy as np

from simulate.common.cores import cores
from simulate.common.errors import ClusterError
from simulate.common.progress import if_slow
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.sweep.block import Tables, run_block, source_hash
from theory.networks import Array

TASKS_PER_THREAD = 2  # so that none waits for its next block
_TASKS_FOR_AN_EXECUTOR = 256  # whose size is unknown


Item = TypeVar("Item")
Result = TypeVar("Result")
Submit = Callable[[range], Future[Tables]]  # a block of one problem


class Job(NamedTuple):
    """The blocks that one experiment of a run still needs."""

    place: int  # among the run's experiments
    problem: Problem
    blocks: list[range]


class Workers(NamedTuple):
    """Somewhere that blocks can be computed."""

    take: Callable[[Job], Submit]  # hands a job's problem over
    capacity: Callable[[], int]  # how many blocks to have submitted at once, which may change


def completed_blocks(
    workers: Workers, jobs: Iterable[Job]
) -> Generator[tuple[int, Tables], None, None]:
    """The place of each block's job and its tables, as they finish.

    A job is drawn from `jobs` only once there is room for it. Closing this cancels the blocks that
    have not begun.
    """

    def submissions() -> Iterator[tuple[Future[Tables], int]]:
        for job in jobs:
            submit = workers.take(job)
            yield from ((submit(sets), job.place) for sets in job.blocks)

    waiting, running = submissions(), dict[Future[Tables], int]()
    try:
        while True:
            running.update(itertools.islice(waiting, max(workers.capacity() - len(running), 0)))
            if not running:
                return
            # The timeout lets a cluster that has grown be given more before anything finishes.
            for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()


@contextlib.contextmanager
def stop_flag() -> Iterator[Array]:
    """A flag that kernels poll, since they ignore Ctrl-C. Leaving the context sets it."""
    stop = np.zeros(1, dtype=np.bool_)
    try:
        yield stop
    finally:
        stop[0] = True


@contextlib.contextmanager
def stoppable_threads(count: int) -> Iterator[tuple[Executor, Array]]:
    """Threads and their `stop_flag`. Leaving early, as on Ctrl-C, does not wait for them."""
    threads = ThreadPoolExecutor(count)
    try:
        with stop_flag() as stop:
            yield threads, stop
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def at_each_point(
    work: Callable[[Item, Array], Result], points: Iterable[Item], *, doing: str = ""
) -> list[Result]:
    """`work(point, stop)` for every point, on as many `stoppable_threads` as there are `cores`.

    Args:
        doing: The name of its progress bar, if it is to have one.
    """
    with one_blas_thread(), stoppable_threads(cores()) as (pool, stop):
        futures = [pool.submit(one_blas_thread()(work), point, stop) for point in points]
        return [each.result() for each in (if_slow(futures, doing, "point") if doing else futures)]


@contextlib.contextmanager
def on_threads(count: int) -> Iterator[Workers]:
    """Threads of this process."""
    with stoppable_threads(count) as (threads, stop):

        def take(job: Job) -> Submit:
            return lambda sets: threads.submit(run_block, job.problem, sets, stop)

        yield Workers(take, capacity=lambda: TASKS_PER_THREAD * count)


@contextlib.contextmanager
def on_executor(executor: Executor) -> Iterator[Workers]:
    """Any executor. It has no way to share data, so each task carries the pickled problem."""

    def take(job: Job) -> Submit:
        pickled = pickle.dumps(job.problem)
        return lambda sets: executor.submit(run_remotely, source_hash(), pickled, sets, stop)

    with stop_flag() as stop:
        yield Workers(take, capacity=lambda: _TASKS_FOR_AN_EXECUTOR)


def run_remotely(callers_hash: str, pickled: bytes, sets: range, stop: Array) -> Tables:
    """What another process runs. It unpickles nothing until it knows that its code is the same."""
    if source_hash() != callers_hash:
        raise ClusterError("a worker has another version of rbf-learning-curves: install the same")
    return run_block(_unpickle(pickled), sets, stop)


_unpickle = functools.lru_cache(maxsize=2)(pickle.loads)  # the blocks of two jobs can interleave
