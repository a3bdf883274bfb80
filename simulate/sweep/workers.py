"""Handing work to threads or to any executor, a few at a time."""

import contextlib
import functools
import itertools
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simulate.common.cores import cores, using_cores
from simulate.common.errors import ClusterError
from simulate.common.progress import if_slow
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from theory.arrays import Array
from theory.compiling.sources import fingerprint

TASKS_PER_THREAD = 2  # so that none waits for its next task
_TASKS_FOR_AN_EXECUTOR = 256  # whose size is unknown
_ANOTHER_VERSION = "a worker has another version of rbf-learning-curves: install the same"
# What the makers of samples import, though it makes none. A run folder records the resolved spec
# and its table, however they were made, and a table gives the same examples in every release.
_MAKES_NO_SAMPLE = [
    "simulate.common",
    "simulate.spec",
    "simulate.store",
    "simulate.tables",
    "theory.curves",
    "theory.populations.gaussian.quadrature",
    "theory.students.whitening",
]


Item = TypeVar("Item")
Result = TypeVar("Result")
Work = Callable[..., Any]  # a pure function that can be pickled, called as work(problem, stop=flag)
Submit = Callable[[Work], Future[Any]]  # some work on one problem
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # as the built-in is


class Job(NamedTuple):
    """The blocks of sets, or the pilots, that one experiment of a run still needs."""

    place: int  # among the run's experiments
    problem: Any  # a `Problem`, or whatever else its work shares
    work: Sequence[Work]


class Workers(NamedTuple):
    """Somewhere that work can be done."""

    take: Callable[[Problem], Submit]  # hands a problem over
    capacity: Callable[[], int]  # how many tasks to have submitted at once, which may change
    unpack: Callable[[Any], Any] = pickle.loads  # a task's result, as `run_remotely` gives it

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The function of each item, in order. Both are pickled, if the workers are elsewhere."""
        work = functools.partial(_apply, function, _code_of(function.__module__))
        jobs = (Job(place, item, [work]) for place, item in enumerate(items))
        early: dict[int, Result] = {}
        with contextlib.closing(completed(self, jobs)) as finished:
            for place in range(len(items)):
                while place not in early:
                    early.update([next(finished)])
                yield early.pop(place)


def completed(workers: Workers, jobs: Iterable[Job]) -> Generator[tuple[int, Any], None, None]:
    """The place of each task's job and its result, as they finish.

    A job is drawn from `jobs` only once there is room for it. Closing this cancels the tasks that
    have not begun.
    """

    def submissions() -> Iterator[tuple[Future[Any], int]]:
        for job in jobs:
            submit = workers.take(job.problem)
            yield from ((submit(work), job.place) for work in job.work)

    waiting = submissions()
    running: dict[Future[Any], int] = {}
    try:
        while True:
            running.update(itertools.islice(waiting, max(workers.capacity() - len(running), 0)))
            if not running:
                return
            # The timeout lets a cluster that has grown be given more before anything finishes.
            for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), workers.unpack(future.result())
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


def on_each(function: Callable[[Item], Result], items: Iterable[Item], doing: str) -> list[Result]:
    """The function of every item, on all of the `cores`, under a progress bar named `doing`."""
    with one_blas_thread(), stoppable_threads(cores()) as (pool, _):
        futures = [pool.submit(one_blas_thread()(function), item) for item in items]
        return [future.result() for future in if_slow(futures, doing, "point")]


@contextlib.contextmanager
def on_threads(count: int) -> Iterator[Workers]:
    """Threads of this process. BLAS is held throughout, since each change takes a millisecond."""
    with one_blas_thread(), stoppable_threads(count) as (threads, stop):

        def take(problem: Problem) -> Submit:
            return lambda work: threads.submit(work, problem, stop=stop)

        yield Workers(take, capacity=lambda: TASKS_PER_THREAD * count, unpack=lambda result: result)


@contextlib.contextmanager
def on_executor(executor: Executor) -> Iterator[Workers]:
    """Any executor. It has no way to share data, so each task carries the pickled problem."""

    def take(problem: Problem) -> Submit:
        sent = source_hash(), pickle.dumps(problem)
        return lambda work: executor.submit(run_remotely, *sent, pickle.dumps(work), stop)

    with stop_flag() as stop:
        yield Workers(take, capacity=lambda: _TASKS_FOR_AN_EXECUTOR)


def run_remotely(callers_hash: str, problem: bytes, work: bytes, stop: Array) -> bytes:
    """What another process runs. It unpickles nothing until it knows that its code is the same.

    The result is pickled here, since Dask's own format turns named tuples into plain ones.
    """
    if source_hash() != callers_hash:
        raise ClusterError(_ANOTHER_VERSION)
    return pickle.dumps(pickle.loads(work)(_unpickle(problem), stop=stop))


def _apply(
    function: Callable[[Item], Result], callers_code: str, item: Item, stop: Array
) -> Result:
    """A worker may make the same samples as its caller, and yet have another such function."""
    if _code_of(function.__module__) != callers_code:
        raise ClusterError(_ANOTHER_VERSION)
    with using_cores(1):
        return function(item)


@functools.cache
def _code_of(module: str) -> str:
    return fingerprint([module, "simulate.observables"])


@functools.cache
def source_hash() -> str:
    """Names the code that makes samples and pilots."""
    makers = ["simulate.sweep.block", "simulate.sweep.pilot", "simulate.models.tuned"]
    return fingerprint(makers, ignoring=_MAKES_NO_SAMPLE)


_unpickle = functools.lru_cache(maxsize=2)(pickle.loads)  # the tasks of two jobs can interleave
