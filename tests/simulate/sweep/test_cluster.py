import functools
import os
import pickle
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

from analysis.cli import main
from simulate.common.errors import ClusterError
from simulate.models.problem import problem_of
from simulate.sweep import block, cluster, workers
from tests.support import COMMAND, GO_ON, LOOPBACK, case, follow, run, stored_parts, wait_for

pytestmark = pytest.mark.slow


def blas_threads():
    """Not OpenMP's, which is there once another test has imported scikit-learn."""
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    """As a process starts: no living thread has set the limit."""

    def limit(count):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(threadpool_limits, count, "blas").result()

    limit(2)
    yield
    limit(1)


def test_a_cluster_that_loses_a_worker_gives_the_local_table(tmp_path):
    grid = {"methods": ["exact", "metropolis"], "examples": 64, "training_sets": 40}
    spec = case("noisy", sweep=grid, sampler={"steps": 60_000}, dynamics={"times": [0, 10]})
    expected = run(spec)
    (tmp_path / "in.toml").write_text(spec.to_toml())
    options = {"n_workers": 2, "threads_per_worker": 1, **LOOPBACK}
    with LocalCluster(**options) as local, Client(local) as client:
        victim = psutil.Process(next(iter(client.run(lambda: psutil.Process().pid).values())))
        command = [
            *COMMAND,
            "run",
            "in.toml",
            "--out",
            "run",
            "--scheduler",
            local.scheduler_address,
        ]
        with subprocess.Popen(command, cwd=tmp_path) as process:
            wait_for(lambda: stored_parts(tmp_path / "run") or process.poll() is not None)
            victim.kill()
            assert len(pd.read_parquet(tmp_path / "run" / "samples")) < len(expected)
            assert process.wait(timeout=180) == 0
    assert_frame_equal(pd.read_parquet(tmp_path / "run" / "samples"), expected, check_exact=True)
    assert_frame_equal(
        pd.read_parquet(tmp_path / "run" / "dynamics"), follow(spec), check_exact=True
    )


def test_an_unreachable_scheduler_is_a_clear_error(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "_TIMEOUT", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert (
            main(["run", "realizable", "--out", str(tmp_path / "run"), "--scheduler", address]) == 2
        )
    assert f"cannot reach a scheduler at {address}" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_a_clear_error(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["run", "realizable", "--scheduler", "unused"]) == 2
    assert "the extra `cluster`" in capsys.readouterr().err


def test_a_worker_with_other_code_is_refused(monkeypatch):
    hashes = iter(range(10**6))
    monkeypatch.setattr(workers, "source_hash", lambda: next(hashes))
    with ThreadPoolExecutor(1) as executor, pytest.raises(ClusterError, match="another version"):
        run(case("noisy", sweep={"training_sets": 1}), executor=executor)


def test_the_problem_is_sent_once_and_few_tasks_are_in_flight(
    monkeypatch, tmp_path, two_blas_threads
):
    spec = case("fifty-units", sweep={"methods": "exact", "training_sets": 32})
    monkeypatch.setattr("simulate.sweep.shares._SHORTEST", 0)
    run(spec, tmp_path)  # so that its pilots are known, and only blocks are sent
    sizes, futures, in_flight = [], [], []
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **LOOPBACK) as local,
        Client(local) as client,
    ):
        submit = client.submit

        def counting(function, *arguments, **options):
            sizes.append(len(pickle.dumps(arguments)))
            in_flight.append(sum(not future.done() for future in futures[1:]))
            futures.append(submit(function, *arguments, **options))
            return futures[-1]

        monkeypatch.setattr(client, "submit", counting)
        samples = run(spec, executor=client.get_executor())
        assert blas_threads() == {2}
        assert all(worker.state.executed_count > 2 for worker in local.workers.values())
    assert_frame_equal(samples, run(spec), check_exact=True)
    assert (len(sizes), max(in_flight) < 4) == (33, True)
    assert sizes[0] > 8 * 50**2 > 10 * max(sizes[1:])


def test_blas_has_one_thread_until_the_last_of_two_runs_ends(monkeypatch, two_blas_threads):
    both_in, first_out, seen = threading.Barrier(2), threading.Event(), []
    builder = block.TableBuilder.table

    def table(self):
        """It runs just after a block has let go of the limit."""
        first_out.set()
        return builder(self)

    def add(self, key, sets, rows):
        if both_in.wait(60):  # which is true for just one of the two
            assert first_out.wait(60)
        seen.append(blas_threads())

    monkeypatch.setattr(block.TableBuilder, "table", table)
    monkeypatch.setattr(block.TableBuilder, "add", add)
    sweep = {"methods": "exact", "examples": 64, "temperature": 1, "training_sets": 1}
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(run, [case("noisy", sweep=sweep)] * 2))
        assert (seen, blas_threads()) == ([{1}, {1}], {2})


def test_a_worker_makes_the_same_repeats_of_splitting(tmp_path):
    spec = case("rare-one-unit", sweep={"examples": [4, 5], "training_sets": 4})
    options = {"n_workers": 1, "threads_per_worker": 2, **LOOPBACK}
    with LocalCluster(**options) as local, Client(local) as client:
        samples = run(spec, tmp_path, executor=client.get_executor())  # which keeps the pilots
    assert_frame_equal(samples, run(spec), check_exact=True)


def test_a_worker_makes_the_same_nodes_and_takes_a_formula():
    sweep = {"examples": 60, "training_sets": 4, "methods": ["exact", "splitting"]}
    spec = case("uniform-matern", sweep=sweep, inputs={"nodes": 2**16})
    assert len(pickle.dumps(problem_of(spec))) < 2**18  # so without its nodes
    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, **LOOPBACK}
    with LocalCluster(**options) as local, Client(local) as client:
        samples = run(spec, executor=client.get_executor())
    assert_frame_equal(samples, run(spec), check_exact=True)


def test_a_caller_with_narrower_vectors_gets_the_local_table(tmp_path):
    spec = case("fifty-units", sweep={"methods": ["exact", "langevin"], "training_sets": 8})
    (tmp_path / "in.toml").write_text(spec.to_toml())
    code = (
        "import pickle, sys; from simulate.loading.sources import load_problem;"
        "sys.stdout.buffer.write(pickle.dumps(load_problem('in.toml')))"
    )
    narrow = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    sent = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=narrow)
    work = pickle.dumps(functools.partial(block.run_block, sets=range(8)))
    _, table = pickle.loads(workers.run_remotely(workers.source_hash(), sent, work, GO_ON))[
        "samples"
    ]
    assert set(table["status"].to_pylist()) == {"ok"}
    assert_frame_equal(table.to_pandas(), run(spec), rtol=1e-6)


WITHOUT_THE_PACKAGE = """
import sys
sys.modules.update(theory=None, simulate=None, analysis=None)
from distributed import LocalCluster
options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp", "processes": False}
with LocalCluster(n_workers=int(sys.argv[1]), **options) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("bare_workers", [1, 0])
def test_workers_need_the_package_and_the_scheduler_does_not(tmp_path, bare_workers):
    spec = case("noisy", sweep={"methods": "exact", "training_sets": 2})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    bare = [sys.executable, "-c", WITHOUT_THE_PACKAGE, str(bare_workers)]
    with subprocess.Popen(bare, **pipes) as scheduler:
        address = scheduler.stdout.readline().strip()
        with cluster.connect(address) as executor:
            if bare_workers:
                with pytest.raises(ClusterError, match=r"needs.*installed.*127\.0\.0\.1"):
                    run(spec, executor=executor)
                return
            options = "--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"
            command = [sys.executable, "-m", "distributed.cli.dask_worker", address, *options]
            with subprocess.Popen(command, cwd=tmp_path) as worker:
                try:
                    assert_frame_equal(run(spec, executor=executor), run(spec), check_exact=True)
                finally:
                    worker.kill()
