"""Holding BLAS to one thread. More would fight the workers, and change the rounding."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator

import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders = 0
_limit = contextlib.ExitStack()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is global to the process, so the first thread in sets it, and the last resets."""
    global _holders
    with _lock:
        if _holders == 0:
            _in_a_passing_thread(lambda: _limit.enter_context(_controller().limit(limits=1)))
        _holders += 1
    try:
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
