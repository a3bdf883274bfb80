"""A run on a table: its folder, and its report."""

import html
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import analysis
import simulate
from analysis.cli import main
from simulate import RunFolderError
from tests.support import run

LABEL, INPUT = r"$\cost$ <b>", "a<script>$_^$"
TABLE = simulate.make_table(lambda x: 50 * np.tanh(x[:, 0]), stats.norm(), 60, noise=5)
TABLE = TABLE.set_axis([INPUT, LABEL], axis=1)
SPEC = """
data = { file = "field.csv", label = -1, ignore = "note", missing = "drop" }
student.units = 4
sweep = { examples = [30, 200], temperature = 0.1, training_sets = 50, methods = "exact" }
"""


@pytest.fixture
def spec_file(tmp_path):
    untidy = pd.concat([TABLE, TABLE[:3], TABLE[:2].assign(**{INPUT: np.nan})])
    untidy.insert(0, "note", "dry")
    (tmp_path / "field.csv").write_text("Second trial\n" + untidy.to_csv(index=False))
    (tmp_path / "field.toml").write_text(SPEC)
    return tmp_path / "field.toml"


@pytest.mark.slow
def test_a_run_is_moved_reported_and_extended_without_its_file(spec_file, tmp_path):
    unbroken = run(simulate.load_spec(spec_file, {"sweep.training_sets": 70}))
    run(spec_file, tmp_path / "first")
    (tmp_path / "field.csv").unlink()
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    more = "--set=sweep.training_sets=70"
    assert main(["run", str(moved / "spec.toml"), "--out", str(moved), more]) == 0
    assert_frame_equal(simulate.load_run(moved)[1], unbroken)
    assert len(pd.read_parquet(moved / "data-as-read.parquet")) == 65


def test_a_changed_table_is_refused_but_not_one_that_was_saved_again(spec_file, tmp_path):
    before, file = run(spec_file, tmp_path / "run"), tmp_path / "field.csv"
    file.write_text(file.read_text().replace(",", ";"))
    assert_frame_equal(run(spec_file, tmp_path / "run"), before)
    file.write_text(file.read_text() + "dry;1;2\n")
    with pytest.raises(RunFolderError, match="the table has changed"):
        run(spec_file, tmp_path / "run")


def test_a_lost_copy_of_the_table_is_named_and_can_be_restored(spec_file, tmp_path):
    before = run(spec_file, tmp_path / "run")
    (tmp_path / "run" / "data-as-read.parquet").write_bytes(b"PAR1")
    with pytest.raises(RunFolderError, match=r"data-as-read\.parquet is missing or damaged"):
        simulate.load_run(tmp_path / "run")
    run(spec_file, tmp_path / "run")
    assert_frame_equal(simulate.load_run(tmp_path / "run")[1], before)


@pytest.mark.slow
def test_the_report_says_what_was_read_and_keeps_names_as_text(spec_file, tmp_path):
    run(spec_file, tmp_path / "run")
    summary, verdict = analysis.write_report(tmp_path / "run")
    assert summary.query("ensemble == 'held_out'")["P"].tolist() == [30]
    assert summary.query("P == 200")["held_out_se"].notna().all()
    assert "forecast for this network on 630 examples" in verdict[0]
    for phrase in (
        "65 rows of 3 columns",
        'Not used: "note"',
        'line 1 ("Second trial")',
        "having dropped 2 with a missing value",
        "Copies of other examples make up 3 of them",
    ):
        assert phrase in " ".join(verdict)

    page = (tmp_path / "run" / "report.html").read_text()
    assert not any(name in page for name in ("<script>", "<b>"))
    assert all(html.escape(name) in page for name in (LABEL, INPUT))
    assert page.index("figures/forecast.pdf") < page.index("figures/ratio.pdf")
    label = analysis.plot_held_out(spec_file, summary).yaxis.label
    assert LABEL in label.get_text()
    assert not label.get_parse_math()


@pytest.mark.slow
def test_an_adaptive_network_on_a_time_series_is_reported_on_its_future(tmp_path):
    series = pd.DataFrame({LABEL: np.sin(0.7 * np.arange(40))})
    written = {
        "data": {"table": series, "lags": 1},
        "student": {"units": 1, "adapt": ["centres"]},
        "sweep": {"examples": 20, "temperature": 1, "training_sets": 5},
    }
    run(written, tmp_path)
    verdict = " ".join(analysis.write_report(tmp_path).verdict)
    assert verdict.startswith("Trained on 20 consecutive examples") and "last value" in verdict
    assert (tmp_path / "figures" / "networks.png").exists()


@pytest.mark.slow
def test_the_memory_of_a_summary_does_not_grow_with_the_draws():
    rows, units = 10_000, 10
    inputs = np.random.default_rng(0).normal(size=rows)
    data = {"table": pd.DataFrame({"x": inputs, "y": np.sin(inputs)}), "label": "y"}
    sweep = {"examples": 100, "temperature": 0.1, "methods": "exact", "training_sets": 5}
    kept = []
    for draws in 2, 7:
        student = {"units": units, "widths": 0.3 + draws / 100}
        spec = simulate.load_spec(
            {"data": data, "student": student, "sweep": sweep | {"draws": draws}}
        )
        samples = run(spec)
        tracemalloc.start()
        analysis.summarise(spec, samples)
        kept.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert kept[1] - kept[0] < 2 * 8 * rows * units  # the features of two draws, and not of five
