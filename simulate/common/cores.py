"""How many cores the sweep, the theory, the pilots and the figures may use."""

import contextlib
import contextvars
import os
from collections.abc import Iterator

_chosen_cores = contextvars.ContextVar[int | None]("cores", default=None)


def cores() -> int:
    """How many cores to work on: all that this process may use, unless inside `using_cores`."""
    if chosen := _chosen_cores.get():
        return chosen
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """Make `cores` give this count, in the calling thread. None leaves it as it is."""
    before = _chosen_cores.set(count or _chosen_cores.get())
    try:
        yield
    finally:
        _chosen_cores.reset(before)
