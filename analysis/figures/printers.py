"""Laying out and saving figures on several cores.

Matplotlib holds the interpreter's lock, so that takes processes. Those of `multiprocessing` would
import the user's script again, and would outlive a run that is killed. These are plain children
that read figures from a pipe, and end when it closes.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, Self

Files = dict[str, bytes]  # by name

_MOST = 4  # a report has about eight figures, and each process takes 100 MB
_CLOSED = BrokenPipeError, EOFError, pickle.UnpicklingError  # when the other end of a pipe has gone


class Printers(contextlib.ExitStack):
    """The calling thread, and a process for each further core. They start with the context."""

    def __init__(self, cores: int = 1) -> None:
        super().__init__()
        self._count = min(cores - 1, _MOST)
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        self._threads = ThreadPoolExecutor(max(self._count, 1))
        self.callback(self._threads.shutdown, wait=False, cancel_futures=True)
        for _ in range(self._count):
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the caller to answer
            )
            self.enter_context(process)
            self.callback(process.kill)
            self._idle.put(process)
        return self

    def render(self, figures: Iterable[tuple[str, Any]]) -> list[Callable[[], Files]]:
        """Hand named figures over, and get for each a call that gives its `style.render`.

        The calls come in reverse, so that the caller renders figures from the end of the queue
        while the processes take them from its start.
        """
        from analysis.figures.style import render

        def files_of(name: str, figure: Any) -> Callable[[], Files]:
            if not self._count:
                return lambda: render(name, figure)
            sent = self._threads.submit(self._in_a_process, pickle.dumps((name, figure)))
            return lambda: render(name, figure) if sent.cancel() else sent.result()

        return [files_of(*each) for each in figures][::-1]

    def _in_a_process(self, request: bytes) -> Files:
        process = self._idle.get()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(request)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except _CLOSED:
            raise OSError("a process that saves figures has ended: try --workers 1") from None
        finally:
            self._idle.put(process)


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    from analysis.figures.style import default_settings, new_axes, render

    with default_settings():  # so that fonts and backends are loaded before they are needed
        render("", new_axes(xlabel="$P$").figure)
    with contextlib.suppress(*_CLOSED):
        while True:
            pickle.dump(render(*pickle.load(requests)), replies)
            replies.flush()


if __name__ == "__main__":
    _serve(sys.stdin.buffer, sys.stdout.buffer)
