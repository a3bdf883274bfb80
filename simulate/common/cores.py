"""How many cores the sweep, the theory, the pilots and the figures may use."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

_chosen_cores = contextvars.ContextVar[int | None]("cores", default=None)


def cores() -> int:
    """All that this process's affinity and its container's quota allow, unless `using_cores`."""
    if chosen := _chosen_cores.get():
        return chosen
    import joblib  # slow to import

    return joblib.cpu_count()


def using_cores(count: int | None) -> contextlib.AbstractContextManager[None]:
    """Make `cores` give this count, in the calling thread. None leaves it as it is."""
    return holding(_chosen_cores, count or _chosen_cores.get())


@contextlib.contextmanager
def holding(variable: contextvars.ContextVar[Any], value: object) -> Iterator[None]:
    """Set a variable for as long as the context lasts."""
    before = variable.set(value)
    try:
        yield
    finally:
        variable.reset(before)
