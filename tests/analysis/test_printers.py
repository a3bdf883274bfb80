"""Figures that other processes save, and the cores that a command may use."""

import subprocess
import sys

import psutil
import pytest

from analysis.cli import main
from analysis.figures import style
from analysis.figures.printers import Printers
from simulate.sweep import workers
from tests.support import wait_for

pytestmark = pytest.mark.real_figures


def figure():
    with style.default_settings():
        ax = style.new_axes(xlabel="$P$", xscale="log")
        ax.plot([1, 10, 100], [3, 1, 2], label="a line")
        style.legend_below(ax)
    return ax.figure


def test_a_process_saves_the_bytes_that_the_caller_would(tmp_path, monkeypatch):
    (tmp_path / "matplotlibrc").write_text("savefig.facecolor: red\ntext.usetex: True\n")
    (tmp_path / "analysis.py").write_text("raise SystemExit('a script of the user')")
    monkeypatch.chdir(tmp_path)
    expected = style.render("first", figure())
    with Printers(cores=2) as printers:
        (files,) = printers.render([("first", figure())])
        wait_for(printers._idle.empty)  # the process has it, so the caller cannot take it back
        assert files() == expected


def test_a_process_that_dies_is_an_error_and_no_hang():
    others = set(psutil.Process().children())
    with Printers(cores=2) as printers:
        (process,) = set(psutil.Process().children()) - others
        process.suspend()
        (files,) = printers.render([("first", figure())])
        wait_for(printers._idle.empty)
        process.kill()
        with pytest.raises(OSError, match="try --workers 1"):
            files()


def test_no_process_outlives_a_caller_that_is_killed():
    code = "from analysis.figures.printers import Printers\nwith Printers(2): input('started\\n')"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as caller:
        caller.stdout.readline()
        assert len(psutil.Process(caller.pid).children()) == 1
        caller.kill()
        assert caller.communicate(timeout=120)[1] == b""  # stderr is open until its child ends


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
    assert len(sizes) >= 4  # the sweep, its preparation, the theory and the pilots
    assert set(sizes) == {37}
