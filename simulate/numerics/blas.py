"""Holding BLAS to one thread. More would fight the workers, and change the rounding."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator

import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

_ON_OPENMP = ["openmp", "intel", "gnu"]  # as OpenBLAS and MKL name it
_lock = threading.Lock()
_holders = 0
_limit = contextlib.ExitStack()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Every thread that calls BLAS must be inside this.

    Most builds have one limit for the process, which the first thread in sets and the last resets.
    Those on OpenMP have one for each thread.
    """
    global _holders
    with _lock:
        if _holders == 0:
            _in_a_passing_thread(lambda: _limit.enter_context(_controller().limit(limits=1)))
        _holders += 1
    try:
        with _controller().select(threading_layer=_ON_OPENMP).limit(limits=1):
            yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _in_a_passing_thread(_limit.close)


def _in_a_passing_thread(change: Callable[[], object]) -> None:
    """While the thread that set a limit lives, threadpoolctl ignores every other's changes."""
    thread = threading.Thread(target=change)
    thread.start()
    thread.join()


@functools.cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
