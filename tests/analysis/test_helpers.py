"""The work that other processes do for a report, and the cores that a command may use."""

import contextlib
import functools
import itertools
import os
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from unittest import mock

import psutil
import pytest
from distributed import Client
from pandas.testing import assert_frame_equal

from analysis import helpers, summarise
from analysis.cli import main
from analysis.estimates import estimator
from analysis.figures import style
from simulate import load_spec
from simulate.sweep import workers
from tests.support import LOOPBACK, SMALL_STUDY, run

pytestmark = pytest.mark.real_figures


def figure():
    with style.default_settings():
        ax = style.new_axes(xlabel="$P$", xscale="log")
        ax.plot([1, 10, 100], [3, 1, 2], label="a line")
        style.legend_below(ax)
    return ax.figure


def from_a_helper(work):
    """The caller waits, and does not take the work back."""
    with mock.patch.object(Future, "cancel", return_value=False):
        return helpers.offer(work, anywhere=True)()


@pytest.mark.slow
def test_a_process_saves_the_bytes_that_the_caller_would(tmp_path, monkeypatch):
    (tmp_path / "matplotlibrc").write_text("savefig.facecolor: red\ntext.usetex: True\n")
    (tmp_path / "analysis.py").write_text("raise SystemExit('a script of the user')")
    monkeypatch.chdir(tmp_path)
    expected = style.render("first", figure())
    with helpers.processes(cores=2):
        assert from_a_helper(functools.partial(style.render, "first", figure())) == expected


@pytest.mark.slow
@pytest.mark.parametrize("on_a_cluster", [False, True])
def test_helpers_give_the_summary_that_the_caller_would(on_a_cluster, monkeypatch):
    study = load_spec(SMALL_STUDY, {"sweep.draws": 2})
    samples = run(study)
    expected = summarise(study, samples, by_draw=True)
    monkeypatch.setattr(estimator, "_FEWEST_SHARED", 1)
    monkeypatch.setattr(
        estimator, "PointsBuilder", gathered := mock.Mock(wraps=estimator.PointsBuilder)
    )
    monkeypatch.setattr(Future, "cancel", lambda _: False)
    with contextlib.ExitStack() as stack:
        if on_a_cluster:
            client = stack.enter_context(Client(n_workers=1, **LOOPBACK))
            stack.enter_context(helpers.cluster(client.get_executor()))
        else:
            stack.enter_context(helpers.processes(cores=2))
        assert_frame_equal(summarise(study, samples, by_draw=True), expected, check_exact=True)
    assert gathered.call_count == 1  # the caller took one of the two settings


def test_the_work_of_a_lost_helper_is_done_by_the_caller():
    with helpers.processes(cores=2):
        helper = from_a_helper(os.getpid)
        assert helper != os.getpid()
        psutil.Process(helper).kill()
        assert [from_a_helper(os.getpid) for _ in range(2)] == [os.getpid()] * 2


def test_a_cluster_with_other_code_is_not_believed(monkeypatch):
    versions = itertools.count()
    with ThreadPoolExecutor(1) as threads, helpers.cluster(threads):
        assert from_a_helper(threading.get_ident) != threading.get_ident()
        monkeypatch.setattr(helpers, "_own_code", lambda: next(versions))
        assert from_a_helper(threading.get_ident) == threading.get_ident()


def test_no_process_outlives_a_caller_that_is_killed():
    code = "from analysis.helpers import processes\nwith processes(2, int): input('started\\n')"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as caller:
        caller.stdout.readline()
        assert psutil.Process(caller.pid).children()
        caller.kill()
        assert b"Traceback" not in caller.communicate(timeout=120)[1]  # open until all have ended


def test_workers_bounds_the_threads_of_every_phase(tmp_path, monkeypatch):
    sizes, pool = [], workers.ThreadPoolExecutor
    monkeypatch.setattr(workers, "ThreadPoolExecutor", lambda n: sizes.append(n) or pool(n))
    changes = [
        "student.units=24",
        "sweep.examples=96",
        "sweep.temperature=1",
        "sweep.methods=exact",
    ]
    arguments = ["linear", "--out", str(tmp_path), *(f"--set={each}" for each in changes)]
    assert main(["run", *arguments, "--no-report", "--workers", "37"]) == 0
    assert len(sizes) >= 3  # the sweep with its pilots, the theory, and any pilots that are missing
    assert set(sizes) == {37}
