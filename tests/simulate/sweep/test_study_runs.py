"""A study is its experiments' own runs, however it was stopped, grown or distributed."""

import json
import multiprocessing
import re
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import analysis
import simulate
from analysis.report.results import write_tables
from simulate import RunFolderError, SpecError, load_spec
from tests.support import COMMAND, LOOPBACK, REFERENCE, SMALL_STUDY, run, wait_for

LABELS = ["student.widths", "draw"]


def assert_single_runs(study, samples):
    groups = samples.groupby(LABELS, sort=False)
    assert len(groups) == len(study.experiments)
    for member in study.experiments:
        own = groups.get_group(tuple(member.labels.values())).drop(columns=LABELS)
        assert_frame_equal(own.reset_index(drop=True), run(member.spec), check_exact=True)


def parts(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("samples/*/sets-*.parquet")}


def test_it_grows_by_values_draws_and_sets_without_redoing_any(tmp_path):
    changes, stored = {"sweep.methods": ["exact", "langevin"], "sweep.training_sets": 3}, {}
    for change in (
        {},
        {"vary.student.widths": [0.4, 1.5, 0.7]},
        {"sweep.draws": 2},
        {"sweep.training_sets": 5},
    ):
        study = load_spec(SMALL_STUDY, changes := changes | change)
        samples = run(study, tmp_path)
        assert stored.items() < parts(tmp_path).items()
        stored = parts(tmp_path)
    assert_single_runs(study, samples)
    assert simulate.load_run(tmp_path)[0] == study
    assert_frame_equal(simulate.load_run(tmp_path)[1], samples)
    assert len(pd.read_parquet(tmp_path / "samples")) == len(samples)


def test_a_single_run_grows_into_a_study_which_cannot_shrink(tmp_path):
    run(load_spec(SMALL_STUDY, {"student.widths": 1.5}), tmp_path)
    study = load_spec(SMALL_STUDY)
    assert_single_runs(study, run(study, tmp_path))
    assert [
        each["sets"] for each in json.loads((tmp_path / "run.json").read_text())["timings"]
    ] == [20, 20]
    with pytest.raises(RunFolderError, match="can grow, but not shrink"):
        run(load_spec(SMALL_STUDY, {"vary.student.widths": [0.7, 3]}), tmp_path)


@pytest.mark.slow
def test_it_goes_on_after_a_kill(tmp_path):
    slow = {"methods": "metropolis", "examples": 16, "training_sets": 8, "draws": 2}
    study = load_spec(SMALL_STUDY, {"sweep": slow, "sampler.steps": 100_000})
    expected = run(study)  # which also compiles
    (tmp_path / "in.toml").write_text(study.to_toml())
    command = [*COMMAND, "run", "in.toml", "--out", "run", "--workers", "1"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_for(lambda: parts(tmp_path / "run"))
        process.send_signal(signal.SIGKILL)
    kept = parts(tmp_path / "run")
    assert 0 < len(simulate.load_run(tmp_path / "run")[1]) < len(expected)
    assert_frame_equal(run(study, tmp_path / "run"), expected, check_exact=True)
    assert kept.items() < parts(tmp_path / "run").items()


def test_on_dask_it_gives_the_local_table_under_one_bar(capsys):
    study = load_spec(SMALL_STUDY, {"sweep.draws": 2})
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, **LOOPBACK}
    with LocalCluster(**options) as local, Client(local) as client:
        samples = simulate.run(study, executor=client.get_executor())
    assert_single_runs(study, samples)
    progress = capsys.readouterr().err
    assert (progress.count(" 0/80 "), progress.count(" 0/20 "), "80/80" in progress) == (1, 0, True)


@pytest.mark.slow
def test_a_folder_goes_on_without_the_files_that_its_study_varies(tmp_path):
    table = pd.read_csv(REFERENCE / "table.csv")
    files = [str(tmp_path / name) for name in ("a.csv", "b.csv")]
    table[:100].to_csv(files[0], index=False)
    table[100:].to_csv(files[1], index=False)
    sweep = {"examples": 50, "temperature": 0.1, "methods": "exact", "training_sets": 3}
    spec = {"data.label": -1, "student.units": 3, "sweep": sweep, "vary.data.file": files}
    run(spec, tmp_path / "run")
    more = {"sweep.training_sets": 5}
    expected = run(load_spec(spec, more))
    (tmp_path / "a.csv").unlink()
    found = run(load_spec(tmp_path / "run" / "spec.toml", more), tmp_path / "run")
    assert_frame_equal(found, expected, check_exact=True)


def test_a_forecast_far_beyond_a_table_costs_no_simulation():
    table = pd.read_csv(REFERENCE / "table.csv")[:60]
    sweep = {"examples": [30, 1e11], "temperature": 0.1, "methods": "exact"}
    spec = {"data": {"table": table, "label": -1}, "student": {"units": 3}, "sweep": sweep}
    assert set(run(spec)["P"]) == {30}
    assert analysis.theory_table(spec)["held_out"].notna().all()
    with pytest.raises(SpecError, match="`rbfcurves theory` gives the forecast"):
        run(load_spec(spec, {"sweep.examples": 1e11}))


@pytest.mark.parametrize(("examples", "said"), [(1e11, "very roughly [\\d,]+ hours"), (100, "^$")])
def test_a_long_run_first_says_about_how_long(monkeypatch, caplog, examples, said):
    monkeypatch.setattr("simulate.sweep.run.completed", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        run(load_spec("linear", {"sweep": {"examples": examples, "methods": "exact"}}))
    assert re.search(said, caplog.text)


@pytest.mark.slow
def test_a_large_study_has_the_same_tables_on_any_executor(tmp_path):
    study = load_spec(SMALL_STUDY, {"vary.prior.weights": range(1, 17), "sweep.training_sets": 3})
    run(study, tmp_path)
    alone = write_tables(tmp_path).files()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert write_tables(tmp_path, executor).files() == alone
        assert multiprocessing.active_children()
