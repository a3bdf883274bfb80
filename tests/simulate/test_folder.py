import errno
import json
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import analysis
import simulate
from simulate import RunFolderError, costs, folder, sweep
from tests.support import ROOT, case, run, stored_parts


def spec_of(sets=6, **tables):
    return case("noisy", sweep={"training_sets": sets, "methods": ["exact", "mala"]}, **tables)


def assert_same(found, expected):
    assert_frame_equal(found, expected, check_exact=True)


def contents(path):
    return {
        file: file.read_bytes()
        for file in path.rglob("*")
        if file.is_file() and file.name != ".lock"
    }


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(costs, "_SHORTEST", 0)


@pytest.fixture
def computed(monkeypatch):
    """The sets that have been computed since the list was last cleared."""
    sets, original = [], sweep.run_block
    monkeypatch.setattr(
        sweep, "run_block", lambda *given: sets.extend(given[2]) or original(*given)
    )
    return sets


@pytest.fixture
def stored(tmp_path):
    run(spec_of(), tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "spec", [spec_of(), case("adaptive-one-unit", sweep={"training_sets": 3, "examples": 10})]
)
def test_rows_do_not_depend_on_workers_or_blocks(spec, monkeypatch):
    many = run(spec, workers=2)
    monkeypatch.setattr(costs, "_SHORTEST", 1e9)
    monkeypatch.setattr(costs, "_LONGEST", 1e9)
    assert_same(many, run(spec, workers=1))


def test_a_singular_set_does_not_spoil_the_next(monkeypatch):
    student, sweep = (
        {"centres": [[0], [3]], "widths": [1, 0.1]},
        {"examples": 8, "training_sets": 60, "methods": "exact"},
    )
    spec = case("one-unit", student=student, target={"weights": [1, 1]}, sweep=sweep)
    alone = run(spec)
    assert set(alone["status"]) == {"ok", "ill_conditioned"}
    monkeypatch.setattr(costs, "_SHORTEST", 1e9)
    assert_same(run(spec), alone)


def test_any_executor_gives_the_same_table():
    expected = run(spec_of())
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert_same(run(spec_of(), executor=executor), expected)


def test_plain_pandas_reads_the_samples_and_the_stored_spec_repeats_them(stored):
    assert_same(pd.read_parquet(stored / "samples"), run(stored / "spec.toml"))


def test_more_sets_extend_a_run(stored, computed):
    assert_same(run(spec_of(), stored), simulate.load_run(stored)[1])
    extended = run(spec_of(9), stored)
    assert sorted(computed) == [6, 7, 8]
    assert_same(extended, run(spec_of(9)))


@pytest.mark.parametrize(
    ("other", "keys"),
    [
        (
            spec_of(prior={"weights": 1}, sampler={"steps": 99}),
            "(?s)prior.weights: 3.0 there, 1.0 now.*sampler.steps",
        ),
        (spec_of(5), "sweep.training_sets"),
    ],
)
def test_any_other_change_is_refused_by_name(stored, other, keys):
    before = contents(stored)
    with pytest.raises(RunFolderError, match=keys):
        run(other, stored)
    assert contents(stored) == before


def test_raising_the_sets_too_far_can_be_taken_back(stored, computed):
    folder.RunFolder(stored).begin(spec_of(80_000), overwrite=False)
    assert run(spec_of(7), stored)["set"].max() == 6
    assert computed == [6]


def test_going_on_keeps_notes_in_the_stored_spec(stored):
    noted = "# mine\n" + (stored / "spec.toml").read_text()
    (stored / "spec.toml").write_text(noted)
    run(stored / "spec.toml", stored)
    assert (stored / "spec.toml").read_text() == noted


def test_editing_the_stored_copy_of_the_spec_does_not_fool_it(stored):
    copy = stored / "spec.toml"
    copy.write_text(copy.read_text().replace("noise = 0.2", "noise = 0.3"))
    with pytest.raises(RunFolderError, match=r"target\.noise"):
        run(copy, stored)


def test_overwriting_removes_only_our_own_files(stored):
    analysis.write_report(stored)
    theirs = [stored / name for name in ("notes.txt", "figures/mine.png", "samples/_mine.parquet")]
    for path in theirs:
        path.write_text("mine")
    run(spec_of(2, seed=5), stored, overwrite=True)
    assert set(contents(stored)) == {
        *theirs,
        *stored_parts(stored),
        stored / "run.json",
        stored / "spec.toml",
    }
    assert_same(pd.read_parquet(stored / "samples"), run(spec_of(2, seed=5)))


def test_a_folder_that_is_not_ours_is_never_written_over(tmp_path):
    (tmp_path / "spec.toml").write_text("mine")
    with pytest.raises(RunFolderError, match=r"would write over its spec\.toml"):
        run(spec_of(), tmp_path, overwrite=True)
    assert (tmp_path / "spec.toml").read_text() == "mine"


def test_samples_of_other_code_are_read_but_not_reused(stored, monkeypatch):
    monkeypatch.setattr(folder, "fingerprint", lambda _: "edited")
    with pytest.raises(RunFolderError, match="other code"):
        run(spec_of(9), stored)
    assert simulate.load_run(stored)[1]["set"].nunique() == 6


def truncate(path):
    path.write_bytes(path.read_bytes()[:100])


def flip_a_bit(path):
    import pyarrow.parquet as pq

    column = pq.ParquetFile(path).metadata.row_group(0).column(6)
    content = bytearray(path.read_bytes())
    content[column.data_page_offset - 3] ^= 1
    path.write_bytes(content)


def swap_for_another_runs(path):
    run(spec_of(seed=2), path.parents[1] / "other")
    shutil.copy(path.parents[1] / "other" / "samples" / path.name, path)


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, swap_for_another_runs])
def test_a_damaged_part_is_named_and_computed_again(stored, computed, caplog, damage):
    expected, victim = simulate.load_run(stored)[1], stored_parts(stored)[2]
    damage(victim)
    computed.clear()
    assert_same(run(spec_of(), stored), expected)
    assert computed == [2]
    assert f"{victim} is damaged" in caplog.text


def test_a_full_disk_loses_nothing_that_was_stored(tmp_path, monkeypatch):
    def fsync(_):
        if len(stored_parts(tmp_path)) == 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        run(spec_of(), tmp_path)
    assert len(list((tmp_path / "samples").iterdir())) == 3
    assert_same(run(spec_of(), tmp_path), run(spec_of()))


def test_a_newer_format_is_refused(stored):
    record = json.loads((stored / "run.json").read_text())
    (stored / "run.json").write_text(json.dumps(record | {"format": folder.FORMAT + 1}))
    for action in lambda: simulate.load_run(stored), lambda: run(spec_of(), stored, overwrite=True):
        with pytest.raises(RunFolderError, match="upgrade rbf-learning-curves"):
            action()


def test_a_damaged_record_is_refused_until_overwritten(stored):
    truncate(stored / "run.json")
    with pytest.raises(RunFolderError, match="--overwrite"):
        run(spec_of(), stored)
    assert_same(run(spec_of(), stored, overwrite=True), run(spec_of()))


def test_a_run_stored_in_format_1_opens_whole(tmp_path, caplog):
    path = shutil.copytree(ROOT / "tests" / "formats" / "1", tmp_path / "run")
    then = pd.read_csv(path / "summary.csv")
    assert_same(simulate.load_run(path)[1], pd.read_parquet(path / "samples"))
    now = analysis.write_report(path).summary
    columns = [
        "ensemble",
        "method",
        "P",
        "T",
        "training_sets",
        "eps_g",
        "eps_g_se",
        "eps_t",
        "eps_0",
    ]
    assert_frame_equal(now[columns], then[columns], rtol=1e-9)
    assert not caplog.text
