"""How many cores the sweep, the theory, the pilots and the figures may use."""

import contextlib
import contextvars
from collections.abc import Iterator

_chosen_cores = contextvars.ContextVar[int | None]("cores", default=None)


def cores() -> int:
    """All that this process's affinity and its container's quota allow, unless `using_cores`."""
    if chosen := _chosen_cores.get():
        return chosen
    import joblib  # slow to import

    return joblib.cpu_count()


@contextlib.contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """Make `cores` give this count, in the calling thread. None leaves it as it is."""
    before = _chosen_cores.set(count or _chosen_cores.get())
    try:
        yield
    finally:
        _chosen_cores.reset(before)
