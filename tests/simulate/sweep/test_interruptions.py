"""The real command, stopped in the ways that overnight runs are."""

import contextlib
import resource
import signal
import subprocess
import sys

import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

from simulate.common.cores import cores
from tests.support import COMMAND, case, rbfcurves, run, stored_parts, wait_for

SWEEP = {"methods": "metropolis", "examples": 64, "training_sets": 40}
SLOW = case("noisy", sweep=SWEEP, sampler={"steps": 60_000})


@pytest.fixture(scope="module")
def unbroken():
    return run(SLOW)


@contextlib.contextmanager
def running(spec, folder):
    (folder / "in.toml").write_text(spec.to_toml())
    command = [*COMMAND, "run", "in.toml", "--out", "run", "--workers", "1"]

    def as_in_a_terminal():  # a shell's background jobs inherit a deaf ear to Ctrl-C
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    options = {"stderr": subprocess.PIPE, "text": True, "preexec_fn": as_in_a_terminal}
    with subprocess.Popen(command, cwd=folder, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_goes_on_from_what_is_stored(tmp_path, unbroken, blow):
    with running(SLOW, tmp_path) as process:
        wait_for(lambda: stored_parts(tmp_path / "run"))
        process.send_signal(blow)
        assert process.wait() == (130 if blow == signal.SIGINT else -blow)
    kept = {path: path.stat().st_mtime_ns for path in stored_parts(tmp_path / "run")}
    assert len(pd.read_parquet(tmp_path / "run" / "samples")) < len(unbroken)

    assert rbfcurves("run", "in.toml", "--out", "run", cwd=tmp_path).returncode == 0
    assert_frame_equal(pd.read_parquet(tmp_path / "run" / "samples"), unbroken, check_exact=True)
    assert all(path.stat().st_mtime_ns == time for path, time in kept.items())


@pytest.mark.parametrize(
    "tables", [{"sampler": {"steps": 1e10}}, {"sweep": SWEEP | {"examples": 1e12}}]
)
@pytest.mark.usefixtures("unbroken")  # which leaves the kernels compiled
@pytest.mark.slow
def test_ctrl_c_stops_an_endless_kernel_and_a_second_process_is_refused(tmp_path, tables):
    with running(case("noisy", **{"sweep": SWEEP} | tables), tmp_path) as process:
        wait_for(lambda: (tmp_path / "run" / "spec.toml").exists())
        second = rbfcurves("run", "in.toml", "--out", "run", "--overwrite", cwd=tmp_path)
        assert (second.returncode, "in use by another process" in second.stderr) == (2, True)
        wait_for(lambda: psutil.Process(process.pid).cpu_times().user > 2.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130  # the kernel would run for hours
        assert "Traceback" not in process.stderr.read()


@pytest.mark.usefixtures("unbroken")
@pytest.mark.slow
def test_a_write_that_fails_is_explained_and_leaves_no_part(tmp_path):
    (tmp_path / "in.toml").write_text(SLOW.to_toml())

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    done = rbfcurves("run", "in.toml", "--out", "run", cwd=tmp_path, preexec_fn=little_room)
    assert done.returncode == 1
    assert "run the same command again" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.glob("run/*/*"))


@pytest.mark.slow
@pytest.mark.skipif(cores() == 1, reason="one core starts no other process")
def test_local_processes_end_with_their_caller_even_when_busy():
    """They hold its output open, so `run` returns only once they have ended."""
    code = """
import os, time
from simulate.sweep.cluster import local_processes
pool = local_processes()
print(pool.submit(os.getpid).result(), flush=True)
pool.submit(time.sleep, 600)
time.sleep(1)
os._exit(0)
"""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, timeout=120, check=True
    )
    assert int(done.stdout)
