"""Progress bars, on stderr."""

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from tqdm import tqdm

_PATIENCE, _SELDOM = 2.0, 30.0  # seconds


def progress_bar(items: Iterable[Any] | None = None, *, shown: bool = True, **options: Any) -> tqdm:
    """An embedded interpreter may have no stderr, or one that can do nothing but write."""
    bar = tqdm(
        items, disable=not shown or sys.stderr is None, mininterval=0.2, maxinterval=300, **options
    )
    if not getattr(sys.stderr, "isatty", lambda: False)():  # spare the logs of batch jobs
        bar.mininterval = _SELDOM
        if "delay" in options and not bar.disable:
            bar.last_print_t -= _SELDOM  # but do not put off the first line
    return bar


def if_slow(items: Iterable[Any], doing: str, unit: str, **options: Any) -> Iterable[Any]:
    """The items, with a bar once they have taken two seconds. It goes when they are done."""
    options |= {"delay": _PATIENCE, "leave": False, "smoothing": 0}
    return progress_bar(items, desc=doing, unit=unit, **options)


@contextlib.contextmanager
def said_if_slow(doing: str) -> Iterator[None]:
    """For work that cannot be counted: a line that names it, once it has taken two seconds."""
    timer = threading.Timer(_PATIENCE, tqdm.write, [f"{doing}...", sys.stderr])
    if sys.stderr is not None:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
