import errno
import fcntl
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import analysis
import simulate
from simulate import RunFolderError
from simulate.spec.study import as_study
from simulate.store import parts, record
from simulate.store.folder import RunFolder
from simulate.sweep import shares
from simulate.sweep.block import run_block
from simulate.sweep.workers import source_hash
from tests.support import ROOT, case, run, stored_parts
from theory.compiling import sources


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
    monkeypatch.setattr(shares, "_SHORTEST", 0)
    monkeypatch.setattr(shares, "_SHARES_PER_THREAD", 64)


@pytest.fixture
def computed(monkeypatch):
    """The sets that have been computed since the list was last cleared."""
    every = []

    def counting(problem, sets, **others):
        every.extend(sets)
        return run_block(problem, sets, **others)

    monkeypatch.setattr("simulate.sweep.run.run_block", counting)
    return every


@pytest.fixture
def stored(tmp_path):
    run(spec_of(), tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "spec", [spec_of(), case("adaptive-one-unit", sweep={"training_sets": 3, "examples": 10})]
)
def test_rows_do_not_depend_on_workers_or_blocks(spec, monkeypatch):
    many = run(spec, workers=2)
    monkeypatch.setattr(shares, "_SHORTEST", 1e9)
    monkeypatch.setattr(shares, "_LONGEST", 1e9)
    assert_same(many, run(spec, workers=1))


def test_a_singular_set_does_not_spoil_the_next(monkeypatch):
    student, sweep = (
        {"centres": [[0], [3]], "widths": [1, 0.1]},
        {"examples": 8, "training_sets": 60, "methods": "exact"},
    )
    spec = case("one-unit", student=student, target={"weights": [1, 1]}, sweep=sweep)
    alone = run(spec)
    assert set(alone["status"]) == {"ok", "ill_conditioned"}
    monkeypatch.setattr(shares, "_SHORTEST", 1e9)
    assert_same(run(spec), alone)


@pytest.mark.slow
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
    too_many = as_study(spec_of(80_000))
    RunFolder(stored).begin(too_many, source_hash(), overwrite=False, keep_samples=False)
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
    old_pilots = [path.read_bytes() for path in (stored / "pilots").iterdir()]
    run(spec_of(2, seed=5), stored, overwrite=True)
    assert set(contents(stored)) == {
        *theirs,
        *stored_parts(stored),
        *(stored / "pilots").glob("*.parquet"),
        stored / "run.json",
        stored / "spec.toml",
    }
    assert_same(pd.read_parquet(stored / "samples"), run(spec_of(2, seed=5)))
    assert not set(old_pilots) & {path.read_bytes() for path in (stored / "pilots").iterdir()}


def test_a_folder_that_is_not_ours_is_never_written_over(tmp_path):
    (tmp_path / "spec.toml").write_text("mine")
    with pytest.raises(RunFolderError, match=r"would write over its spec\.toml"):
        run(spec_of(), tmp_path, overwrite=True)
    assert (tmp_path / "spec.toml").read_text() == "mine"


@pytest.mark.slow
def test_samples_of_other_code_are_kept_only_when_asked_and_that_is_recorded(
    stored, computed, monkeypatch
):
    monkeypatch.setattr("simulate.sweep.run.source_hash", lambda: "edited")
    with pytest.raises(RunFolderError, match=r"other code.*--keep-samples"):
        run(spec_of(9), stored)
    assert simulate.load_run(stored)[1]["set"].nunique() == 6

    run(spec_of(9), stored, keep_samples=True)
    run(spec_of(10), stored)
    assert sorted(computed) == [6, 7, 8, 9]
    (kept,) = json.loads((stored / "run.json").read_text())["kept"]
    assert (kept["source_hash"], kept["sets"]) == (source_hash(), 6)
    assert "Other code made 6 of these sets" in analysis.write_report(stored).verdict[-1]


@pytest.mark.slow
def test_only_code_that_makes_samples_is_in_the_source_hash(tmp_path):
    for package in "theory", "simulate":
        shutil.copytree(ROOT / package, tmp_path / package)

    def hash_after_adding(line, *files):
        for file in files:
            (tmp_path / file).write_text((tmp_path / file).read_text() + line)
        code = "from simulate.sweep.workers import source_hash; print(source_hash())"
        return subprocess.check_output(
            [sys.executable, "-c", code], cwd=tmp_path, text=True
        ).strip()

    for_the_reader = [
        "theory/curves/planning.py",
        "theory/curves/cavity.py",
        "simulate/store/folder.py",
    ]
    hash_after_adding("LIMIT = 3\n", *for_the_reader)
    assert hash_after_adding("# a comment\n", "simulate/numerics/linalg.py") == source_hash()
    assert hash_after_adding("LIMIT = 3\n", "simulate/numerics/linalg.py") != source_hash()


def test_the_sweeps_lists_may_be_reordered(stored, computed):
    sweep = spec_of().sweep
    backwards = {"examples": sweep.examples[::-1], "methods": sweep.methods[::-1]}
    reordered = simulate.load_spec(spec_of(7), {"sweep": backwards})
    samples = run(reordered, stored)
    assert computed == [6]
    assert_same(samples, run(reordered))


def rewrite(path, change):
    table = pq.read_table(path)
    stamp = table.schema.metadata[b"rbfcurves.stamp"].decode()
    path.write_bytes(parts.encode(change(table), stamp))


def test_parts_may_have_fewer_or_more_columns_than_today(stored, computed, caplog):
    expected, (first, second, *_) = simulate.load_run(stored)[1], stored_parts(stored)
    rewrite(first, lambda table: table.drop_columns("log_z"))
    rewrite(second, lambda table: table.append_column("novel", pa.repeat(1.0, len(table))))
    samples = run(spec_of(), stored)
    assert (computed, caplog.text) == ([], "")
    assert_same(samples.drop(columns=["log_z", "novel"]), expected.drop(columns="log_z"))
    assert samples.query("set == 0")["log_z"].isna().all()
    assert set(samples.query("novel == 1")["set"]) == {1}


def edit_record(folder, change):
    fields = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(fields | change(fields)))


def test_keys_and_tables_of_a_later_release_are_kept(stored):
    edit_record(stored, lambda _: {"novel": [1]})
    (stored / "novel").mkdir()
    later = shutil.copy(stored_parts(stored)[0], stored / "novel")
    run(spec_of(7), stored)
    assert json.loads((stored / "run.json").read_text())["novel"] == [1]
    assert stored_parts(stored)[0].read_bytes() == (stored / later).read_bytes()


@pytest.mark.parametrize("name", ["1", "1-adaptive", "2"])
@pytest.mark.parametrize(
    "change",
    [
        lambda fields: {"spec": fields["spec"].replace("noise = 0.", "noise = 1.")},
        lambda _: {"versions": None},
        lambda _: {"timings": [3]},
        lambda _: {"format": None},
    ],
)
def test_an_edited_record_is_refused_as_damaged(tmp_path, name, change):
    path = shutil.copytree(ROOT / "tests" / "formats" / name, tmp_path / "run")
    edit_record(path, change)
    for read in simulate.load_run, analysis.load_runs, analysis.write_report:
        with pytest.raises(RunFolderError, match=r"run\.json is damaged"):
            read(path)


def test_a_changed_stamp_loses_no_part(stored):
    before = {path.read_bytes() for path in stored_parts(stored)}
    edit_record(stored, lambda fields: {"experiments": [fields["experiments"][0] | {"stamp": "x"}]})
    with pytest.raises(RunFolderError, match="damaged"):
        run(spec_of(), stored)
    assert {path.read_bytes() for path in stored_parts(stored)} == before


@pytest.mark.parametrize("name", ["data-as-read.parquet", "data-as-read-0123.parquet", "spec.toml"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_folder_that_is_no_run_keeps_any_file_that_a_run_would_write(tmp_path, name, overwrite):
    (tmp_path / name).write_text("mine")
    with pytest.raises(RunFolderError, match=name):
        run(spec_of(), tmp_path, overwrite=overwrite)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_is_named_as_the_cause(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(RunFolderError, match=rf"cannot be locked \({os.strerror(code)}"):
        run(spec_of(), tmp_path)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    samples = run(spec_of(), "~/study")
    assert stored_parts(tmp_path / "study")
    assert_same(simulate.load_run("~/study")[1], samples)


def truncate(path):
    path.write_bytes(path.read_bytes()[:100])


def flip_a_bit(path):
    column = pq.ParquetFile(path).metadata.row_group(0).column(6)
    content = bytearray(path.read_bytes())
    content[column.data_page_offset - 3] ^= 1
    path.write_bytes(content)


def swap_for_another_runs(path):
    run(spec_of(seed=2), path.parents[1] / "other")
    shutil.copy(path.parents[1] / "other" / "samples" / path.name, path)


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, swap_for_another_runs])
def test_a_damaged_part_is_set_aside_and_computed_again(stored, computed, caplog, damage):
    expected, victim = simulate.load_run(stored)[1], stored_parts(stored)[2]
    damage(victim)
    damaged = victim.read_bytes()
    computed.clear()
    assert_same(run(spec_of(), stored), expected)
    assert computed == [2]
    assert f"{victim} cannot be used" in caplog.text
    assert [path.read_bytes() for path in (stored / "set-aside").iterdir()] == [damaged]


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
    edit_record(stored, lambda _: {"format": record.FORMAT + 1})
    for action in lambda: simulate.load_run(stored), lambda: run(spec_of(), stored, overwrite=True):
        with pytest.raises(RunFolderError, match="upgrade rbf-learning-curves"):
            action()


def test_a_damaged_record_is_refused_until_overwritten(stored):
    truncate(stored / "run.json")
    with pytest.raises(RunFolderError, match="--overwrite"):
        run(spec_of(), stored)
    assert_same(run(spec_of(), stored, overwrite=True), run(spec_of()))


@pytest.mark.parametrize(
    ("module", "matters"),
    [
        ("simulate.tables.dates", False),
        ("simulate.spec.student", False),
        ("theory.curves.cavity", False),
        ("simulate.tasks.rule", True),
        ("simulate.mcmc.loop", True),
    ],
)
def test_only_code_that_makes_samples_keeps_a_run_from_going_on(monkeypatch, module, matters):
    before = source_hash()
    texts = sources.sources_of(module.partition(".")[0])
    with monkeypatch.context() as edited:
        edited.setitem(texts, module, texts[module] + b"\nEDITED = 1\n")
        edited.setattr(sources, "_parse", sources._parse.__wrapped__)
        assert (source_hash.__wrapped__() != before) == matters
