"""An executor on a dask.distributed scheduler."""

import contextlib
import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor

from simulate.errors import ClusterError

_TIMEOUT = 5  # seconds

log = logging.getLogger(__name__)


@contextlib.contextmanager
def connect(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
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
        if not client.nthreads():
            log.warning("the scheduler has no workers yet: waiting for some to join")
        try:
            yield client.get_executor(pure=False)  # or dask would hash each call's arguments
        except (CancelledError, KilledWorker) as error:
            advice = "what had finished is stored, so run the same command again"
            raise ClusterError(f"the cluster lost the work ({error!r}): {advice}") from None
