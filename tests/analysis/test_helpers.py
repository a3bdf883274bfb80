"""Figures that other processes save, and the cores that a command may use."""

import subprocess
import sys

import psutil
import pytest
from analysis.figures.printers import printers, send

from analysis.cli import main
from analysis.figures import style
from simulate.sweep import workers

pytestmark = pytest.mark.real_figures


def figure():
    with style.default_settings():
        ax = style.new_axes(xlabel="$P$", xscale="log")
        ax.plot([1, 10, 100], [3, 1, 2], label="a line")
        style.legend_below(ax)
    return ax.figure


@pytest.mark.slow
def test_a_process_saves_the_bytes_that_the_caller_would(tmp_path, monkeypatch):
    (tmp_path / "matplotlibrc").write_text("savefig.facecolor: red\ntext.usetex: True\n")
    (tmp_path / "analysis.py").write_text("raise SystemExit('a script of the user')")
    monkeypatch.chdir(tmp_path)
    expected = style.render("first", figure())
    with printers(cores=2) as pool:
        assert pool.submit(style.render, "first", figure()).result() == expected
        assert send(pool, "first", figure())() == expected


def test_no_process_outlives_a_caller_that_is_killed():
    code = "from analysis.figures.printers import printers\nwith printers(2): input('started\\n')"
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
