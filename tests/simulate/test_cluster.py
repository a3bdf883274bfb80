import socket
import subprocess
import sys

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

from analysis.cli import main
from simulate import cluster, sweep
from simulate.errors import ClusterError
from tests.support import COMMAND, case, run, stored_parts, wait_for


def test_a_cluster_that_loses_a_worker_gives_the_local_table(tmp_path):
    grid = {"methods": ["exact", "metropolis"], "examples": 64, "training_sets": 40}
    spec = case("noisy", sweep=grid, sampler={"steps": 60_000})
    expected = run(spec)
    (tmp_path / "in.toml").write_text(spec.to_toml())
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as workers, Client(workers) as client:
        victim = psutil.Process(next(iter(client.run(lambda: psutil.Process().pid).values())))
        command = [
            *COMMAND,
            "run",
            "in.toml",
            "--out",
            "run",
            "--scheduler",
            workers.scheduler_address,
        ]
        with subprocess.Popen(command, cwd=tmp_path) as process:
            wait_for(lambda: stored_parts(tmp_path / "run") or process.poll() is not None)
            victim.kill()
            assert len(pd.read_parquet(tmp_path / "run" / "samples")) < len(expected)
            assert process.wait(timeout=180) == 0
    assert_frame_equal(pd.read_parquet(tmp_path / "run" / "samples"), expected, check_exact=True)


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
    monkeypatch.setattr(sweep, "code_hash", lambda: next(hashes))
    with pytest.raises(ClusterError, match="another version"):
        run(case("noisy", sweep={"training_sets": 1}))
