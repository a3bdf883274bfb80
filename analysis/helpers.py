"""Sharing a report's work, which threads cannot do, since Matplotlib and pandas hold the GIL.

The helpers are other processes, or a cluster. Outside the contexts here there are none, and the
caller does all of the work, with the same results.
"""

import contextlib
import contextvars
import functools
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from typing import Any, TypeVar

from tqdm import tqdm

from simulate.common.cores import holding, using_cores
from theory.compiling.sources import fingerprint

Result = TypeVar("Result")

_MOST = 4  # processes. A report has about eight figures, and each process takes up to 300 MB
_processes = contextvars.ContextVar[Executor | None]("processes", default=None)
_cluster = contextvars.ContextVar[Executor | None]("cluster", default=None)


@contextlib.contextmanager
def processes(cores: int, prepare: Callable[[], None] | None = None) -> Iterator[None]:
    """A helper for each core but the caller's.

    Args:
        prepare: What each does first. They then start now, to be ready when the work is.
    """
    if not (count := min(cores - 1, _MOST)):
        yield
        return
    spawning = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(count, spawning, _begin, (prepare,))
    try:
        for _ in range(count if prepare else 0):
            pool.submit(int)
        with holding(_processes, pool):
            yield
    except KeyboardInterrupt:  # they ignore it, and may have long work in hand
        for helper in list(pool._processes.values()):
            helper.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def cluster(executor: Executor | None) -> contextlib.AbstractContextManager[None]:
    """Let this executor, if there is one, take the work that may go `anywhere`."""
    return holding(_cluster, executor)


def offer(work: Callable[[], Result], *, anywhere: bool = False) -> Callable[[], Result]:
    """Queue some work. The call that is returned gives its result, and does it if no helper has.

    Helpers take from the front of the queue, so the caller should start from its end.

    Args:
        work: A pure function that can be pickled.
        anywhere: Whether it is safe on a cluster's threads, which drawing is not.
    """
    sent: Future[Any]
    try:
        if anywhere and (executor := _cluster.get()):
            sent = executor.submit(_if_alike, _own_code(), pickle.dumps(work))
        elif executor := _processes.get():
            sent = executor.submit(_on_one_core, work)
        else:
            return work
    except BrokenExecutor:
        return work

    def result() -> Result:
        if sent.cancel():
            # Or a pool of Python 3.11 that lost a helper would fail on this, and hang.
            sent.set_exception = lambda _: None  # type: ignore[method-assign, assignment]
            return work()
        # Work that failed is done again here, so a lost helper costs only time.
        return work() if sent.exception() else pickle.loads(sent.result())

    return result


def collect_seldom() -> None:
    """The libraries hold so many objects that, by default, a tenth of the time goes on garbage."""
    gc.set_threshold(50_000)


def _on_one_core(work: Callable[[], object]) -> bytes:
    """The result is pickled here, since Dask's own format turns named tuples into plain ones."""
    with using_cores(1):
        return pickle.dumps(work())


def _if_alike(callers_code: str, work: bytes) -> bytes:
    """A worker's samples can be ours while its analysis is not, so this is a check of its own."""
    if _own_code() != callers_code:
        raise ImportError("this worker has another version of rbf-learning-curves")
    return _on_one_core(pickle.loads(work))


@functools.cache
def _own_code() -> str:
    return fingerprint(["analysis.report.results", "simulate.observables"])


def _begin(prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller to answer
    threading.Thread(target=_end_with_the_caller, daemon=True).start()
    sys.stderr = None  # only the caller shows progress
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed helper would leak
    collect_seldom()
    if prepare:
        prepare()


def _end_with_the_caller() -> None:
    """A pool's processes would outlive a run that is killed."""
    caller = multiprocessing.parent_process()
    assert caller
    caller.join()
    os._exit(1)
