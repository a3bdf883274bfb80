"""Workers in other processes: on this machine, or on a dask.distributed scheduler."""

import contextlib
import itertools
import logging
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from typing import Any

from simulate.common.cores import cores
from simulate.common.errors import ClusterError
from simulate.models.problem import Problem
from simulate.sweep.workers import (
    TASKS_PER_THREAD,
    Submit,
    Workers,
    on_executor,
    source_hash,
    stop_flag,
)

_TIMEOUT, _POLL = 5, 0.2  # seconds

log = logging.getLogger(__name__)


@contextlib.contextmanager
def connect(address: str) -> Iterator[Executor]:
    """An executor on the scheduler at this address."""
    try:
        from distributed import Client
    except ImportError:
        install = 'pip install ".[cluster]" in the project\'s folder'
        raise ClusterError(
            f"--scheduler needs dask.distributed, the extra `cluster`: {install}"
        ) from None
    try:
        client = Client(address, timeout=_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        advice = "start one with `dask scheduler`, and give its address as tcp://HOST:PORT"
        raise ClusterError(f"cannot reach a scheduler at {address} ({error}): {advice}") from None
    with client:
        yield client.get_executor()


def local_processes() -> Executor | None:
    """A process on each core, for work that holds the GIL. They start when first needed."""
    from joblib.externals.loky import get_reusable_executor

    if cores() == 1:
        return None
    return get_reusable_executor(
        cores(), timeout=_TIMEOUT, initializer=_serve, initargs=(os.getpid(),)
    )


def _serve(caller: int) -> None:
    """Leave Ctrl-C to the caller, and end when it does, even with a result that nobody reads."""

    def watch() -> None:
        while os.getppid() == caller:
            time.sleep(_POLL)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def workers_of(executor: Executor) -> contextlib.AbstractContextManager[Workers]:
    """Those of any executor. One that came from a dask Client can share a problem among tasks."""
    is_dask = type(executor).__module__.startswith("distributed.")
    return _on_dask(executor) if is_dask else on_executor(executor)


@contextlib.contextmanager
def _on_dask(executor: Any) -> Iterator[Workers]:
    """A problem is sent once, and tasks refer to it. The scheduler need not have this package."""
    from distributed import KilledWorker

    # Being local, this is pickled by value, so a worker without the package can still say so.
    def compute(*arguments: object) -> object:
        from distributed import get_worker

        try:
            from simulate.sweep.workers import run_remotely
        except ImportError as error:
            raise ImportError(f"{get_worker().address} cannot import it ({error})") from None
        return run_remotely(*arguments)  # type: ignore[arg-type]

    client = executor._client
    if not client.nthreads():
        log.warning("the scheduler has no workers yet: waiting for some to join")

    turns = itertools.count()

    def next_worker() -> dict[str, Any]:
        """A preference for each in turn, or tasks would queue on the one that has the problem."""
        addresses = sorted(client.nthreads())
        if not addresses:
            return {}
        return {"workers": addresses[next(turns) % len(addresses)], "allow_other_workers": True}

    def take(problem: Problem) -> Submit:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Unlike scattered data, a task's result is made again if the workers that hold it die.
            pickled = client.submit(bytes, pickle.dumps(problem), pure=False)
        return lambda work: executor.submit(
            compute, source_hash(), pickled, pickle.dumps(work), stop, pure=False, **next_worker()
        )

    try:
        with stop_flag() as stop:
            yield Workers(take, lambda: TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1))
    except ImportError as error:
        needs = "every worker needs this version of rbf-learning-curves installed"
        raise ClusterError(f"{needs}, and {error}") from None
    except (CancelledError, KilledWorker) as error:
        advice = "what had finished is stored, so run the same command again"
        raise ClusterError(f"the cluster lost the work ({error!r}): {advice}") from None
