"""Saving figures on several cores. That takes processes, since Matplotlib holds the GIL."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from typing import Any

_MOST = 4  # a report has about eight figures, and each process takes 100 MB


@contextlib.contextmanager
def printers(cores: int) -> Iterator[Executor | None]:
    """A process for each core but the caller's. They start now, to be ready when figures are."""
    count = min(cores - 1, _MOST)
    if not count:
        yield None
        return
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _prepare) as pool:
        for _ in range(count):
            pool.submit(int)
        yield pool


def send(pool: Executor | None, name: str, figure: Any) -> Callable[[], dict[str, bytes]]:
    """A call that gives the figure's `style.render`, and makes it if no process has begun to."""
    from analysis.figures.style import render

    sent = pool.submit(render, name, figure) if pool else None
    return lambda: render(name, figure) if sent is None or sent.cancel() else sent.result()


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller to answer
    threading.Thread(target=_end_with_the_caller, daemon=True).start()
    from analysis.figures.style import default_settings, new_axes, render

    with default_settings():  # so that fonts and backends are loaded before they are needed
        render("", new_axes(xlabel="$P$").figure)


def _end_with_the_caller() -> None:
    """A pool's processes would outlive a run that is killed."""
    caller = multiprocessing.parent_process()
    assert caller
    caller.join()
    os._exit(1)
