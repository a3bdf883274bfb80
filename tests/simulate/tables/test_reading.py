"""Every row and cell of a table is read as it was written, or the table is refused."""

import bz2
import csv
import datetime
import gzip
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.report.examples import what_was_read
from simulate import SpecError, load_spec
from simulate.tables.reading import Options, read_file
from tests.support import AWKWARD_TABLES, on_table, run

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)).round(6), columns=[*"aby"])


def frame_of(file, **data):
    return on_table(file, **data).data.table.frame.reset_index(drop=True)


@pytest.mark.parametrize(
    ("name", "data", "shape", "first"),
    [
        ("hash-in-cell.csv", {}, (7, 3), ["#2 oil", 1.5, 2.1]),
        ("hash-in-quotes.csv", {"ignore": "note"}, (40, 4), [6.096, 5.572, 7.062, "x"]),
        ("break-in-first-row.csv", {}, (200, 4), ["wet\nretested", 21.04, 59.14, 34.3]),
        ("thousands-points.csv", {"decimal": ","}, (200, 3), [210, 591, 1132]),
        ("thousands-points.csv", {"decimal": "."}, (200, 3), [210, 591, 1.132]),
        ("typed-numbers.xlsx", {"decimal": ","}, (40, 3), [6.096, 5.572, 7.062]),
        ("typed-and-text.xlsx", {}, (40, 3), [6.096, 5.57, 7.062]),
        ("typed-and-text.xlsx", {"decimal": ","}, (40, 3), [6.096, 5.57, 7.062]),
        ("error-rows.xlsx", {"missing": "drop"}, (42, 3), [6.096, 5.572, 7.062]),
        ("formula-rows.xlsx", {"missing": "drop"}, (40, 3), [6.096, 5.572, 7.062]),
        ("strict.xlsx", {}, (40, 3), [6.096, 5.572, 7.062]),
        ("empty-fill.xlsx", {}, (40, 3), [6.096, 5.572, 7.062]),
        ("far-cell.xlsx", {"sheet": "data"}, (50, 2), [0.357380410658956, 0.349821362039514]),
    ],
)
def test_every_row_is_read_as_it_was_written(name, data, shape, first):
    frame = frame_of(AWKWARD_TABLES / name, **data)
    assert (frame.shape, frame.iloc[0].tolist()) == (shape, first)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("inch-marks.tsv", {}, "line 7 opens a quotation that runs over rows, to line 17"),
        (
            "thousands-points.csv",
            {},
            '"1.132": is that a decimal point, or thousands.*data.decimal',
        ),
        ("error-rows.xlsx", {}, r'"y" has no value on row \d+, or on 1 more'),
        ("formula-rows.xlsx", {}, "no value on row 22, .*60 formulas, from row 22, were never"),
        ("error-column.xlsx", {"label": -1}, 'the column "2" has no value on row 1'),
        ("far-cell.xlsx", {}, 'its sheets are "data", "notes"'),
        ("never-computed.xlsx", {}, "10 formulas, from row 2, were never computed"),
        ("huge-duration.xlsx", {}, "formatted as a date or a duration"),
    ],
)
def test_what_cannot_be_read_whole_is_named(name, data, message):
    with pytest.raises(SpecError, match=message):
        on_table(AWKWARD_TABLES / name, **data)


@pytest.mark.parametrize(
    ("encoding", "levels"), [("cp850", ["grün", "grön"]), ("shift-jis", ["広島", "仙台"])]
)
def test_an_encoding_that_would_lose_letters_is_refused(tmp_path, encoding, levels):
    FRAME.assign(c=levels * 15).to_csv(tmp_path / "t.csv", index=False, encoding=encoding)
    with pytest.raises(SpecError, match="its encoding"):
        on_table(tmp_path / "t.csv")


@pytest.mark.parametrize(("names", "label"), [([1, 2, 3], -1), ([7, 2, 5], "2")])
def test_a_header_of_digits_is_asked_about(tmp_path, names, label):
    FRAME.set_axis(names, axis=1).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(SpecError, match=r"is line 1 .* a header"):
        on_table(tmp_path / "t.csv", label=label)
    assert frame_of(tmp_path / "t.csv", label=label, header=True)["2"].equals(FRAME["b"])


@pytest.mark.parametrize("first", [[0, 1, 2], [1, 2, 3], [7, 2, 5]])
def test_a_runs_own_copy_is_not_asked_about_its_header_again(tmp_path, first):
    np.savetxt(tmp_path / "t.csv", [first, *FRAME.to_numpy()], delimiter=",")
    spec = on_table(tmp_path / "t.csv", label=-1, header=False)
    spec = load_spec(spec, {"sweep": {"methods": "exact", "training_sets": 1}})
    run(spec, tmp_path / "run")
    assert load_spec(tmp_path / "run" / "spec.toml") == spec


def test_an_ignored_column_has_no_say_in_the_decimal_mark(tmp_path):
    table = FRAME.assign(note=["7.521", "see above"] * 15)
    table.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    assert frame_of(tmp_path / "t.csv", ignore="note").equals(table)


@pytest.mark.parametrize(
    ("line", "count", "message"),
    [(b"1," * 2**22, 1, "line 1 is over"), (b"1," * 20_000 + b"\n", 9, "reaches 1 rows")],
    ids=["long", "wide"],
)
def test_a_line_past_the_limits_is_refused_at_once(tmp_path, line, count, message):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(line * count))
    with pytest.raises(SpecError, match=message):
        on_table(tmp_path / "t.csv.gz")


@pytest.mark.parametrize("name", ["degrees-cp1252.txt", "degrees-utf8.txt"])
def test_a_name_of_one_odd_letter_survives_its_encoding(name):
    assert on_table(AWKWARD_TABLES / name).data.inputs == ("°C", "%")


def test_a_header_that_is_one_short_stands_over_row_names():
    student = {"centres": AWKWARD_TABLES / "short-header.txt"}
    spec = load_spec({"student": student, "sweep": {"examples": 4, "temperature": 1}})
    assert spec.student.centres == ((0.25, -1.5), (1.75, 0.5), (-0.75, 1.25))


@pytest.mark.parametrize("cell", ["a\N{LINE SEPARATOR}b", "a\vb", "x" * 140_000, "a\n\n# b"])
def test_any_text_stays_in_its_cell(tmp_path, cell):
    table = pd.concat([pd.Series([cell, *["ok"] * 29], name="note"), FRAME], axis=1)
    table.to_csv(path := tmp_path / "a.csv", index=False)
    pd.testing.assert_frame_equal(frame_of(path), table)


def test_a_row_that_was_commented_out_is_still_a_comment(tmp_path):
    (path := tmp_path / "a.csv").write_text(FRAME.to_csv(index=False) + "#1.5,2,3\n# 4,5,6\n")
    assert on_table(path).data.table.comments == [32, 33]


def as_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for (row, place), cell in np.ndenumerate(np.vstack([frame.columns, frame.astype(object)])):
        if cell == "#REF!":
            sheet.row(row).set_cell_error(place, 0x17)
        else:
            sheet.write(row, place, cell)
    book.save(path)


def as_zip(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", frame.to_csv(index=False))


def as_folder(frame, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for part in range(15):
        frame[2 * part : 2 * part + 2].to_parquet(path / f"part.{part}.parquet", index=False)


def compressed(compress):
    return lambda frame, path: path.write_bytes(compress(frame.to_csv(index=False).encode()))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.xls", as_xls),
        ("a.ods", lambda frame, path: frame.to_excel(path, index=False, engine="odf")),
        ("a.csv.gz", compressed(gzip.compress)),
        ("a.csv.bz2", compressed(bz2.compress)),
        ("a.csv.xz", compressed(lzma.compress)),
        ("a.csv.zst", compressed(lambda data: pa.compress(data, "zstd", asbytes=True))),
        ("a.zip", as_zip),
        ("a", as_folder),
    ],
)
def test_other_formats_are_read_and_their_damage_is_named(tmp_path, name, write):
    write(FRAME, path := tmp_path / name)
    pd.testing.assert_frame_equal(frame_of(path), FRAME)
    damaged = path / "part.3.parquet" if path.is_dir() else path
    damaged.write_bytes(damaged.read_bytes()[:200])
    with pytest.raises(SpecError, match="cannot be read"):
        on_table(path)


def test_a_last_column_of_errors_in_an_xls_is_still_the_last_column(tmp_path):
    as_xls(
        FRAME.assign(y="#REF!").set_axis([1.5, 2.5, "#REF!"], axis=1), path := tmp_path / "a.xls"
    )
    with pytest.raises(SpecError, match='the column "2" has no value on row 1'):
        on_table(path, label=-1)


def test_a_parquet_folder_loses_no_column_and_takes_no_stray_file(tmp_path):
    table = FRAME.assign(site=["north"] * 10 + ["south"] * 20)
    table.to_parquet(tmp_path, partition_cols=["site"], index=False)
    pd.testing.assert_frame_equal(frame_of(tmp_path), table)
    FRAME[:2].assign(c=1.0).to_parquet(tmp_path / "site=south" / "z.parquet", index=False)
    with pytest.raises(SpecError, match='"c" has no value on row 0, or on 29 more'):
        on_table(tmp_path)
    (tmp_path / "z.parquet.tmp").touch()
    with pytest.raises(SpecError, match=r"this holds z\.parquet\.tmp"):
        on_table(tmp_path)


def test_columns_of_any_type_can_be_ignored(tmp_path):
    others = {"bytes": b"\xff\xfe", "list": [[1, 2]] * 30, "day": datetime.date(2020, 1, 1)}
    FRAME.assign(**others).to_parquet(path := tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(frame_of(path, ignore=[*others])[[*"aby"]], FRAME)


def test_an_index_is_passed_over_and_can_be_named():
    path = AWKWARD_TABLES / "indexed.parquet"
    plain = on_table(path, label=-1)
    assert (plain.data.label, plain.data.inputs) == ("y", ("b",))
    assert 'index, unless a key names it: "a"' in " ".join(what_was_read(plain.data))
    table = pd.read_parquet(path)
    assert plain == on_table(table.reset_index(drop=True))

    named = on_table(path, inputs=["a", "b"])
    assert named == on_table(table, inputs=["a", "b"])
    assert (
        named.data.table != on_table(table.set_axis(2 * table.index), inputs=["a", "b"]).data.table
    )


def test_rows_and_codes_that_are_named_leave_a_column_of_numbers(tmp_path):
    lines = FRAME.to_csv(index=False) + "n.d.,1,2\n3,-200,4\nSource: ours\n"
    (path := tmp_path / "a.csv").write_text(lines)
    spec = on_table(path, ignore_rows=34, missing_values=["n.d.", -200], missing="drop")
    assert spec.student.centres == on_table(FRAME).student.centres
    assert "line 34 (in data.ignore_rows)" in " ".join(what_was_read(spec.data))
    with pytest.raises(SpecError, match="has line 40, where there is nothing"):
        on_table(path, ignore_rows=[34, 40])


TEXT = st.text("abé中 ,;|\t\n\"'#=%.-12\\\N{LINE SEPARATOR}", min_size=1, max_size=8)
WORDS = TEXT.map(str.strip).filter(lambda text: any(letter in text for letter in "abé中"))
NAMES = WORDS.map(lambda name: " ".join(name.split()))


def by_csv_module(frame, path, **options):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows([frame.columns, *frame.itertuples(index=False)])


def by_openpyxl(frame, path):
    book = openpyxl.Workbook()
    for row in [[*frame.columns], *frame.itertuples(index=False)]:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s" if isinstance(cell.value, str) else "n"  # and not a formula
    book.save(path)


def by_pandas(**options):
    return "a.csv", lambda frame, path: frame.to_csv(path, index=False, **options)


WRITERS = [
    by_pandas(),
    by_pandas(sep=";", decimal=","),
    by_pandas(sep="\t", encoding="utf-16"),
    by_pandas(sep="|", lineterminator="\r\n", encoding="utf-8-sig"),
    by_pandas(quoting=csv.QUOTE_NONNUMERIC, sep=" "),
    ("a.csv", by_csv_module),
    ("a.csv", lambda frame, path: by_csv_module(frame, path, dialect="unix")),
    ("a.tsv", lambda frame, path: by_csv_module(frame, path, dialect="excel-tab")),
    ("a.csv", lambda frame, path: pa.csv.write_csv(pa.table(frame), path)),
    ("a.xlsx", by_openpyxl),
    ("a.parquet", lambda frame, path: pq.write_table(pa.table(frame), path)),
]


@st.composite
def frames(draw):
    names = draw(st.lists(NAMES, min_size=2, max_size=4, unique_by=str.casefold))
    rows = draw(st.integers(3, 8))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    label = draw(st.sampled_from(names))
    columns = {}
    for name in names:
        kind = draw(st.sampled_from(["real", "whole"] + ["text"] * 2 * (name != label)))
        numbers = random.normal(size=rows) * 10.0 ** random.integers(-3, 6)
        columns[name] = numbers.round(9) if kind == "real" else numbers.round().astype(int) + 5
        if kind == "text":
            columns[name] = draw(st.lists(WORDS, min_size=rows, max_size=rows))
    return pd.DataFrame(columns), label


def test_what_any_library_writes_is_read_back_equal_or_is_refused(tmp_path):
    outcomes = []

    @settings(max_examples=150)
    @given(frames(), st.sampled_from(WRITERS))
    def check(table, writer):
        (frame, label), (name, write) = table, writer
        write(frame, tmp_path / name)
        try:
            read = read_file(
                tmp_path / name, Options(is_name=lambda cell: " ".join(cell.split()) == label)
            )
        except ValueError as error:
            outcomes.append(str(error))
        else:
            found = read.frame.reset_index(drop=True)
            if frame.columns[0] == f"# {found.columns[0]}":  # which is also how np.savetxt starts
                found.columns = [frame.columns[0], *found.columns[1:]]
            pd.testing.assert_frame_equal(found, frame, check_dtype=False, rtol=1e-15)
            outcomes.append("")

    check()
    assert all("line" in cause or "decimal" in cause for cause in outcomes if cause)
    assert outcomes.count("") > 0.95 * len(outcomes)


UNDER_A_CAP = """
import resource, sys
import simulate

simulate.load_spec("realizable")
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for line in sys.stdin:
    spec = {"data": eval(line), "student": {"units": 1}, "sweep": {"alpha": 4, "temperature": 1}}
    try:
        print("read", simulate.load_spec(spec).data.table.frame.shape)
    except simulate.SpecError as error:
        print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_oversize_files_are_refused_and_unused_columns_are_passed_within_2_gb(tmp_path):
    for corner in "XFD1048576", "CQ1000000":
        book = openpyxl.Workbook()
        book.active.append(["a", "y"])
        book.active[corner] = 1
        book.save(tmp_path / f"{corner}.xlsx")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 2)), columns=[*"ay"])
    table.to_csv(tmp_path / "long.csv", index=False)
    notes = pa.DictionaryArray.from_arrays(np.zeros(len(table), "int32"), ["x" * 100_000])
    wordy = pa.table(table).add_column(0, "note", notes)
    pq.write_table(wordy, tmp_path / "wordy.parquet", store_schema=False)
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"1" * 10**6 + b"\n") * 10_000)
    (tmp_path / "one-line.csv.gz").write_bytes(gzip.compress(b"1" * 10**7) * 130)
    (tmp_path / "tall.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6) * 400)
    cases = [
        ({"file": "XFD1048576.xlsx"}, "1,048,576 rows of up to 16,384 cells"),
        ({"file": "CQ1000000.xlsx"}, "1,000,000 rows of up to 95 cells"),
        ({"file": "long.csv", "lags": [*range(1, 9001)]}, "100,000 rows of 9,000 inputs"),
        ({"file": "wordy.parquet", "ignore": 0, "label": 2}, "read (100000, 2)"),
        ({"file": "wordy.parquet"}, "over 2,000,000,000 bytes"),
        ({"file": "bomb.csv.gz"}, "over 2,000,000,000 bytes"),
        ({"file": "one-line.csv.gz"}, "line 1 is over 4,194,304 bytes"),
        ({"file": "tall.csv.gz"}, "The limits are 2,000,000 rows"),
    ]
    asked = "\n".join(repr({"label": "y"} | data) for data, _ in cases)
    command = [sys.executable, "-c", UNDER_A_CAP]
    done = subprocess.run(command, input=asked, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for said, (_, expected) in zip(done.stdout.splitlines(), cases, strict=True):
        assert expected in said
