"""How many threads work, and how many BLAS may start under each."""

import builtins
import io
import os
import threading
from types import SimpleNamespace

from threadpoolctl import ThreadpoolController

from simulate.common.cores import cores, using_cores
from simulate.numerics import blas
from simulate.sweep.workers import on_each


def test_a_containers_quota_limits_the_cores(monkeypatch):
    quota, exists, opened = "/sys/fs/cgroup/cpu.max", os.path.exists, builtins.open
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or exists(path))
    monkeypatch.setattr(
        builtins,
        "open",
        lambda path, *a, **k: (
            io.StringIO("300000 100000") if path == quota else opened(path, *a, **k)
        ),
    )
    assert cores() == 3


def test_a_blas_with_a_limit_for_each_thread_is_held_in_every_worker(monkeypatch):
    own = threading.local()
    about = {"user_api": "blas", "prefix": "libopenblas", "filepath": "fake"}
    about |= {"internal_api": "openblas", "threading_layer": "openmp"}
    library = SimpleNamespace(
        **about,
        info=lambda **_: about | {"num_threads": getattr(own, "limit", 8)},
        set_num_threads=lambda count: setattr(own, "limit", count),
    )
    monkeypatch.setattr(
        blas, "_controller", lambda: ThreadpoolController._from_controllers([library])
    )
    with using_cores(2):
        assert on_each(lambda _: library.info()["num_threads"], range(4), "") == [1] * 4
    assert library.info()["num_threads"] == 8
