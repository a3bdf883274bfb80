"""Runs that releases stored. The folders in tests/formats must never be made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import analysis
import simulate
from analysis.cli import main
from simulate.methods import sampling
from simulate.models import problem
from simulate.models.adaptive import model
from tests.support import ROOT, run, stored_parts

pytestmark = pytest.mark.slow

STUDIES = {"2-study", "2-cases", "2-locked", "2-varied-kernel", "3-study"}
FORMATS = sorted(
    {path.name for path in (ROOT / "tests" / "formats").iterdir()} - STUDIES - {"3-tuned"}
)
KEYS = ["ensemble", "method", "P", "T", "training_sets"]
MEANS = ["eps_g", "eps_t", "eps_g_median"]


@pytest.fixture(params=FORMATS)
def stored(request, tmp_path):
    return shutil.copytree(ROOT / "tests" / "formats" / request.param, tmp_path / "run")


def test_it_opens_whole(stored, caplog):
    then, raw = pd.read_csv(stored / "summary.csv"), pd.read_parquet(stored / "samples")
    derived = json.loads((stored / "run.json").read_text())["files"]
    spec, samples = simulate.load_run(stored)
    assert spec == simulate.load_spec(stored / "spec.toml")
    assert_frame_equal(samples[raw.columns], raw, check_exact=True)
    for now in (
        analysis.summarise(spec, raw),
        analysis.load_runs(stored),
        analysis.write_report(stored).summary,
    ):
        assert_frame_equal(now[KEYS + MEANS], then[KEYS + MEANS], rtol=1e-9)
        assert_frame_equal(now[["eps_0", "excess"]], then[["eps_0", "excess"]], rtol=1e-7)
        ok = (now["status"] == "ok") & (then["status"] == "ok")
        assert ok.any()
        assert_frame_equal(now[["eps_g_se"]][ok], then[["eps_g_se"]][ok], rtol=1e-9)
    # The causes are drawn from quenched points that are ok, and four sets may no longer make one.
    ratios = now.query("ensemble == 'quenched'").filter(["ratio"])
    excused = {"causes"} if ratios.isna().all(axis=None) else set()
    excused |= set() if spec.realizable else {"learning-coefficient"}
    assert {Path(name).stem for name in derived if not (stored / name).exists()} <= excused
    assert_frame_equal(simulate.load_run(stored)[1], samples)  # after the report has migrated it
    assert not caplog.text


@pytest.mark.parametrize("name", ["2-in-time", "2-adaptive-in-time", "2-sgd", "3"])
def test_paths_open_whole_and_grow(name, tmp_path, caplog):
    stored = shutil.copytree(ROOT / "tests" / "formats" / name, tmp_path / "run")
    point = ["ensemble", "method", "P", "T", "time"]

    def in_order(table):
        return table.sort_values([*point, *{"set"} & {*table}], ignore_index=True)

    raw = in_order(pd.read_parquet(stored / "dynamics"))
    then = in_order(pd.read_csv(stored / "dynamics.csv"))
    assert_frame_equal(in_order(simulate.load_dynamics(stored))[raw.columns], raw, check_exact=True)
    command = ["run", str(stored / "spec.toml"), "--out", str(stored), "--keep-samples"]
    assert main([*command, "--no-report"]) == 0
    now = in_order(pd.read_csv(stored / "dynamics.csv"))
    others = ["excess", "high_t_prior", "step_bias", "steps", "acceptance"]
    columns = [*point, *MEANS, *then.filter(others).dropna(axis=1, how="all")]
    assert_frame_equal(now[columns], then[columns], rtol=1e-7)

    sets = raw["set"].max() + 1
    assert main([*command, "--no-report", f"--set=sweep.training_sets={sets + 1}"]) == 0
    grown = simulate.load_dynamics(stored)
    assert_frame_equal(in_order(grown[grown["set"] < sets])[raw.columns], raw, check_exact=True)
    assert grown["set"].max() == sets
    assert not caplog.text


def test_it_can_be_extended(stored):
    spec, before = simulate.load_run(stored)
    parts = {path: path.read_bytes() for path in stored_parts(stored)}
    sets = spec.sweep.training_sets
    command = ["run", str(stored / "spec.toml"), "--out", str(stored), "--keep-samples"]
    status = main([*command, "--set", f"sweep.training_sets={sets + 1}"])
    if "origin.tuned" in spec.given:  # its samples have a factor that new ones would lack
        assert status == 2 and stored_parts(stored) == list(parts)
        return
    assert status == 0

    larger, after = simulate.load_run(stored)
    assert all(path.read_bytes() == content for path, content in parts.items())
    assert_frame_equal(after[: len(before)], before)
    # A chain starts at the stored best fit, whose last digits are those of another CPU.
    added, fresh = after[len(before) :], run(larger)[len(before) :]
    assert_frame_equal(added[[*KEYS[:4], "set", "status"]], fresh[[*KEYS[:4], "set", "status"]])
    thermal = 4 * 2**0.5 * fresh["eps_g_se"].fillna(0) * spec.student.adaptive
    assert ((added["eps_g"] - fresh["eps_g"]).abs() <= thermal + 1e-7 * fresh["eps_g"]).all()
    assert set(pd.read_csv(stored / "summary.csv")["training_sets"]) == {sets + 1}


def test_a_study_with_data_and_dynamics_opens_whole_and_grows(tmp_path, caplog):
    stored = shutil.copytree(ROOT / "tests" / "formats" / "2-study", tmp_path / "run")
    then = {
        name: pd.read_csv(stored / name) for name in ("summary.csv", "by_draw.csv", "dynamics.csv")
    }
    study, samples = simulate.load_run(stored)
    paths = simulate.load_dynamics(stored)
    for now, name in (samples, "samples"), (paths, "dynamics"):
        raw = pd.read_parquet(stored / name)
        assert_frame_equal(now[raw.columns], raw, check_exact=True)
    analysis.write_report(stored)
    for name, table in then.items():
        columns = [*study.keys, *KEYS, *MEANS]
        assert_frame_equal(pd.read_csv(stored / name)[columns], table[columns], rtol=1e-9)

    command = ["run", str(stored / "spec.toml"), "--out", str(stored), "--keep-samples"]
    assert main([*command, "--no-report", "--set", "sweep.draws=3"]) == 0
    grown = simulate.load_dynamics(stored)
    assert_frame_equal(grown[grown["draw"] < 2].reset_index(drop=True), paths)
    assert set(pd.read_csv(stored / "dynamics.csv")["draws"]) == {3}
    assert not (stored / "report.html").exists()  # which showed two draws
    assert caplog.messages == ["the report and its figures are removed, since they are out of date"]


def test_a_study_of_cases_opens_whole_and_grows(tmp_path):
    stored = shutil.copytree(ROOT / "tests" / "formats" / "2-cases", tmp_path / "run")
    then, raw = pd.read_csv(stored / "summary.csv"), pd.read_parquet(stored / "samples")
    columns = ["case", *KEYS, *MEANS]
    assert_frame_equal(analysis.write_report(stored).summary[columns], then[columns], rtol=1e-9)

    command = ["run", str(stored / "spec.toml"), "--out", str(stored), "--keep-samples"]
    assert main([*command, "--no-report", "--set", "cases.more.student.units=3"]) == 0
    grown = simulate.load_run(stored)[1]
    assert_frame_equal(grown[raw.columns][: len(raw)], raw, check_exact=True)
    assert set(grown["case"]) == {"few", "wide", "more"}


def test_a_report_neither_fits_nor_trains_again(tmp_path, monkeypatch):
    spec = simulate.load_run(ROOT / "tests" / "formats" / "1-adaptive")[0]
    samples = run(spec, tmp_path)
    problem._model_of.cache_clear()
    monkeypatch.delattr(model, "search")
    monkeypatch.delattr(sampling, "thermalise")
    summary = analysis.write_report(tmp_path).summary
    assert summary["eps_0"][0] == pytest.approx(samples["eps_g"][0] - samples["excess"][0])
    assert summary["eps_0"][0] > 0
    assert (tmp_path / "figures" / "networks.png").exists()
    assert len(analysis.load_runs([tmp_path])) == len(summary)


def test_the_stored_networks_are_draws_of_the_sweeps_own_chains(tmp_path):
    spec = simulate.load_run(ROOT / "tests" / "formats" / "1-adaptive")[0]
    run(spec, tmp_path)
    networks = pd.read_parquet(tmp_path / "networks").query("ensemble == 'quenched'")
    posterior = simulate.train(spec, *spec.grid[0]).posterior
    assert len(networks) == 24
    assert networks["weight"].iloc[-1] == posterior["weights"][-1, -1, 0]
    assert networks["centre"].iloc[-1] == posterior["centres"][-1, -1, 0]


@pytest.mark.parametrize("name", ["2-locked", "2-varied-kernel", "3-study"])
def test_a_study_that_varies_a_key_to_its_default_opens_whole_and_grows(name, tmp_path):
    """The release that stored the first two could not read them."""
    stored = shutil.copytree(ROOT / "tests" / "formats" / name, tmp_path / "run")
    raw = pd.read_parquet(stored / "samples")
    study, samples = simulate.load_run(stored)
    assert study == simulate.load_spec(stored / "spec.toml")
    assert_frame_equal(samples[raw.columns], raw, check_exact=True)
    means = raw.groupby(study.keys[0], sort=False)["eps_g"].mean()
    assert list(analysis.write_report(stored).summary["eps_g"]) == pytest.approx(list(means))

    larger = simulate.load_spec(stored / "spec.toml", {"sweep.training_sets": 5})
    grown = run(larger, stored, keep_samples=True)
    assert list(grown["eps_g"]) == pytest.approx(list(run(larger)["eps_g"]))
    assert len(analysis.summarise(larger, grown)) == 2


@pytest.mark.parametrize("name", ["2-tuned", "2-placed"])
def test_a_table_that_chose_its_network_predicts_and_is_judged_as_it_was(name):
    folder = ROOT / "tests" / "formats" / name
    then = pd.read_csv(ROOT / "tests" / "released" / "predictions-0.3.0.csv", index_col="folder")
    for source in folder, folder / "spec.toml":
        network = simulate.fit(source)
        found = network.predict(network.data.table.frame[:8], return_std=True)
        assert np.transpose(found) == pytest.approx(then.loc[name].to_numpy())
    expected = pd.read_csv(folder / "summary.csv")["held_out_rmse"]
    assert list(analysis.load_runs(folder)["held_out_rmse"]) == pytest.approx(
        list(expected), nan_ok=True
    )


def test_a_tuned_table_opens_whole_and_predicts_as_it_did(tmp_path, caplog):
    stored = shutil.copytree(ROOT / "tests" / "formats" / "3-tuned", tmp_path / "run")
    then, raw = pd.read_csv(stored / "summary.csv"), pd.read_parquet(stored / "samples")
    spec, samples = simulate.load_run(stored)
    assert spec == simulate.load_spec(stored / "spec.toml")
    assert_frame_equal(samples, raw)
    columns = ["P", "rmse", "linear_rmse"]
    assert_frame_equal(analysis.write_report(stored).summary[columns], then[columns])
    found = simulate.fit(stored).predict(spec.data.table.frame, return_std=True)
    assert np.transpose(found) == pytest.approx(pd.read_csv(stored / "predicted.csv"), rel=1e-5)
    assert not caplog.text


def test_a_stored_run_keeps_its_prior_on_the_centres():
    folder = ROOT / "tests" / "formats" / "2-shifted"
    spec, samples = simulate.load_run(folder)
    assert (spec.prior.centres, *spec.prior.centres_mean) == pytest.approx((2 * 5**0.5, 0))
    then = pd.read_csv(folder / "summary.csv")["high_t_prior"]
    assert list(analysis.summarise(spec, samples)["high_t_prior"]) == pytest.approx(list(then))
    with pytest.raises(ValueError, match="another student, target or prior"):
        analysis.summarise(simulate.load_spec(spec, {"prior.centres_mean": 2}), samples)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("2-tuned", {"data.missing_values": [0]}),
        ("2-formula", {"inputs.kind": "gaussian", "inputs.means": 3}),
    ],
)
def test_a_spec_that_does_not_say_what_was_derived_keeps_its_examples(name, changes):
    folder = ROOT / "tests" / "formats" / name
    for source in folder / "spec.toml", simulate.load_run(folder)[0]:
        with pytest.raises(simulate.SpecError, match="does not record"):
            simulate.load_spec(source, changes)
