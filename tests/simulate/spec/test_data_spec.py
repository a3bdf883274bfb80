"""[data]: tables as people save them, and what is refused before any work."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.cluster.vq import kmeans2, vq

from simulate import SpecError, load_spec, make_table
from simulate.tables.generated import mackey_glass
from simulate.tables.selection import select

SWEEP = {"examples": 4, "temperature": 1}
FRAME = pd.DataFrame(
    {
        "dose": [0.5, -1.25, 2.0, 1500.5, 3.0, 0.125],
        "depth": [10.0, 30, 20, 70, 10, 45],
        "yield": [1.5, 2.5, -0.5, 4.0, 0.001, 7.25],
    }
)
CLEAN = FRAME.to_csv(index=False)
ROWS = CLEAN.partition("\n")[2]


def spec_of(student=None, **data):
    return load_spec({"data": data, "student": student or {"units": 2}, "sweep": SWEEP})


def examples_of(spec):
    table = select(spec.data)
    return np.column_stack([table.inputs, table.labels])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "table.csv"

    def spec(text, encoding="utf-8", **data):
        path.write_bytes(text.encode(encoding))
        return spec_of(**{"file": path, "label": "yield", "standardise": False} | data)

    return spec


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {"label": "Yield"}),
        (CLEAN.replace("\n", "\r"), {"label": -1}),
        (ROWS, {"label": 2}),
        ("Trial 7, second field\n\n" + CLEAN + "\n,,\n", {}),
        ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ","), {}),
        (CLEAN.replace(",", ";").replace(".", ",").replace("1500", "1.500"), {}),
        (CLEAN.replace("1500.5", '"1,500.5"'), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " | "), {}),
        ("# dose depth yield\n" + ROWS.replace(",", " "), {}),
        ("dose,depth,yield\nmg,-,t/ha\n" + ROWS, {}),
        ('"dose\nin mg",depth,yield\n' + ROWS, {}),
        ("400,410,yield\n" + ROWS, {}),
        ("1990,2000,2010\n" + ROWS, {"label": "2010", "header": True}),
        (FRAME.to_csv(), {"ignore": 0}),
        (FRAME.to_string(), {"inputs": ["dose", "depth"]}),
        (FRAME.assign(note="wet; cold, 3 days").to_csv(index=False), {"ignore": "note"}),
        (FRAME.assign(note="a b").to_csv(index=False, sep=" "), {"ignore": "note"}),
        (FRAME.assign(day="2020-01-31 12:00").to_csv(index=False, sep="\t"), {"ignore": "day"}),
        (CLEAN + "1,,3\n?,2,3\n1,2,\n", {"missing": "drop"}),
        ((CLEAN + "1,,3\n,2,3\n").replace(",", "\t"), {"missing": "drop"}),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_examples(read, text, data):
    np.testing.assert_array_equal(examples_of(read(text, **data)), FRAME)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_names_survive_their_encoding(read, encoding):
    assert read(CLEAN.replace("dose", "Wärme °C"), encoding).data.inputs == ("Wärme °C", "depth")


@given(st.sampled_from([",.", ";,", "\t.", " .", "\t,", "|."]), st.booleans(), st.integers(0, 99))
def test_whatever_pandas_writes_comes_back_to_the_last_digit(read, marks, header, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(7, 3)) * 10.0 ** random.integers(-9, 9, 3)
    frame = pd.DataFrame(values, columns=FRAME.columns)
    text = frame.to_csv(sep=marks[0], decimal=marks[1], header=header, index=False)
    np.testing.assert_array_equal(examples_of(read(text, label=-1)), values)


def test_every_format_gives_the_same_experiment(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.to_excel(tmp_path / "a.xlsx", index=False, startrow=3, startcol=2)
    specs = [spec_of(file=path, label="yield") for path in tmp_path.iterdir()]
    assert specs == [spec_of(table=FRAME.astype({"depth": "Int64"}), label="yield")] * 3
    assert [load_spec(tomllib.loads(spec.to_toml())) for spec in specs] == specs


def test_digits_of_another_script_are_text_with_a_row(tmp_path):
    frame = FRAME.astype(object).replace({30: "\N{FULLWIDTH DIGIT THREE}"})
    frame.to_excel(path := tmp_path / "a.xlsx", index=False)
    with pytest.raises(SpecError, match=r'row 3: .* in the column "depth"'):
        spec_of(file=path, label="yield")


def test_a_workbook_of_several_sheets_needs_one_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        (2 * FRAME).to_excel(book, sheet_name="old", index=False)
        FRAME.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(SpecError, match=r'"old", "new"; name one in data\.sheet'):
        spec_of(file=path, label="yield")
    assert spec_of(file=path, label="yield", sheet="new") == spec_of(table=FRAME, label="yield")


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        (CLEAN + "wet,1,2\n", {}, 'line 8: "wet" is not .* column "dose": .*data.ignore'),
        (CLEAN + "1,1e40,2\n", {}, "line 8: .* up to 1e\\+30"),
        (CLEAN + "1,,2\n3,NA,4\n", {}, '"depth" has no value on line 8, or on 1 more: .*"drop"'),
        (CLEAN + "1,2\n", {"missing": "drop"}, "line 8 has 2 values, but the header has 3"),
        (CLEAN + "1,2,3,4\n", {}, "line 8 has 4 values, but the header has 3"),
        ('"a\nb",depth,yield\n' + ROWS + "x,1,2\n", {}, 'line 9: "x"'),
        (CLEAN + CLEAN, {}, 'line 8: "dose" is not a finite number'),
        (CLEAN, {"label": "yeild"}, 'data.label = "yeild": .*Did you mean "yield"'),
        (CLEAN, {"ignore": ["dept"]}, 'data.ignore = .*Did you mean "depth"'),
        (CLEAN, {"label": 3}, "Positions run from 0 to 2"),
        (CLEAN, {"label": None}, 'data.label: needed.*"dose", "depth", "yield"'),
        (CLEAN, {"inputs": ["dose", "yield"]}, "none of them the label"),
        (CLEAN, {"ignore": [0, 1]}, "no input is left"),
        (CLEAN, {"lags": 5}, "data.lags = 5: only 1 complete"),
        (ROWS, {}, "No header was found"),
        ("0,1,2\n" + ROWS, {"label": -1}, "Set data.header"),
        ("dose,dose,yield\n" + ROWS, {}, 'more than one column is named "dose"'),
        (FRAME.assign(site=3).to_csv(index=False), {}, '"site" is constant: .*data.ignore'),
        (FRAME.to_csv(), {}, '"Unnamed: 0" looks like an index'),
        (FRAME.assign(n=[3, 1, 2, 6, 5, 4]).to_csv(index=False), {}, '"n" looks like an index'),
        (FRAME.assign(ID=[3, 10, 2, 60, 5, 4]).to_csv(index=False), {}, '"ID" looks like an index'),
        ('x,yield\n"1,234",5\n17,6\n3,9\n', {}, "line 2: .*or thousands.*data.decimal"),
        ("", {}, "no rows of numbers"),
        ("\0\1\2\x81\x8d" * 50, {"encoding": "latin-1"}, "not text"),
    ],
)
def test_what_is_wrong_is_named_with_the_key_that_settles_it(read, text, data, message):
    with pytest.raises(SpecError, match=message):
        read(text, **data)


def test_the_decimal_key_settles_a_comma(read):
    text = 'x,yield\n"1,234",5\n17,6\n3,9\n'
    assert examples_of(read(text, decimal="."))[0, 0] == 1234
    assert examples_of(read(text, decimal=","))[0, 0] == 1.234


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"student.units": 7}, "7 units need as many distinct rows of inputs, and the table has 6"),
        ({"student.inputs": 3}, "the data have 2 inputs"),
        ({"target.noise": 0.1}, r"takes the place of \[target\]"),
        ({"sweep.ensembles": "held_out", "sweep.examples": 6}, "no P leaves any of the 6 rows"),
        ({"data.file": "absent.csv"}, "cannot read absent.csv"),
    ],
)
def test_keys_that_do_not_suit_the_table(changes, message):
    written = {"data": {"table": FRAME, "label": -1}, "student": {"units": 2}}
    with pytest.raises(SpecError, match=message):
        load_spec(written | {"sweep": SWEEP}, changes)


@pytest.mark.parametrize("changes", [{"student.centres": "rows"}, {"sweep.ensembles": "held_out"}])
def test_what_needs_data_says_so(changes):
    with pytest.raises(SpecError, match=r"needs \[data\]"):
        load_spec("realizable", changes)


def test_a_table_past_the_limits_is_refused(read, monkeypatch):
    monkeypatch.setattr("simulate.tables.cells.MAX_CELLS", 20)
    with pytest.raises(SpecError, match=r"7 rows of up to 3 cells\. The limits are"):
        read(CLEAN)


def test_the_defaults():
    spec = spec_of(table=FRAME, label="yield")
    assert (spec.student.widths, spec.sweep.ensembles) == ((2**0.5,) * 2, ("quenched", "held_out"))
    assert spec.sweep.methods == ("exact", "langevin")
    np.testing.assert_allclose(examples_of(spec), stats.zscore(FRAME), atol=1e-15)
    assert select(spec.data).label_unit == pytest.approx(FRAME["yield"].std(ddof=0))


def test_the_spec_keeps_its_own_copy_of_a_frame():
    frame = FRAME.copy()
    spec = spec_of(table=frame, label="yield")
    frame.iloc[0, 0] = 99.0
    assert spec.data.table.frame.iloc[0, 0] == 0.5
    assert spec_of(table=frame, label="yield") != spec


def test_centres_come_from_the_inputs_alone():
    random = np.random.default_rng(0)
    clusters = np.array([[-5.0, 0.0], [5.0, 1.0]])
    inputs = np.repeat(clusters, 50, axis=0) + 0.1 * random.normal(size=(100, 2))
    frame = pd.DataFrame(inputs).assign(y=random.normal(size=100))

    def centres(table, **student):
        return spec_of(student, table=table, label="y", standardise=False).student.centres

    means = inputs.reshape(2, 50, 2).mean(axis=1)
    np.testing.assert_allclose(sorted(centres(frame, units=2)), means)
    assert centres(frame.assign(y=frame["y"] ** 2)[::-1], units=5) == centres(frame, units=5)
    rows = centres(pd.concat([frame] * 3), units=100, centres="rows")
    assert sorted(rows) == sorted(map(tuple, inputs))


def test_the_order_of_rows_and_columns_does_not_move_the_centres():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=[*"abcy"])
    moved = frame.sort_values("b")[[*"ycba"]]
    first, second = (spec_of({"units": 9}, table=t, label="y").student for t in (frame, moved))
    np.testing.assert_allclose(first.centres, np.fliplr(second.centres), atol=1e-12)


def test_k_means_gives_no_outlier_a_centre_of_its_own():
    inputs = stats.t(3).rvs((120, 3), random_state=0)
    frame = pd.DataFrame(inputs).assign(y=inputs.sum(axis=1))
    centres = spec_of({"units": 12}, table=frame, label="y", standardise=False).student.centres
    assert np.bincount(vq(inputs, np.array(centres))[0], minlength=12).min() > 1
    assert np.bincount(kmeans2(inputs, inputs[:12], 30, minit="matrix")[1]).min() == 1


def test_listed_centres_are_matched_to_the_inputs_by_name():
    student = {"centres": pd.DataFrame({"depth": [1.0, 2.0], "dose": [3.0, 4.0]})}
    assert spec_of(student, table=FRAME, label="yield").student.centres == ((3, 1), (4, 2))


def test_lags_never_reach_across_a_gap(read):
    series = "yield\n1\n4\n9\n16\n\n36\n49\n64\n81\n"
    with pytest.raises(SpecError, match="no value on line 6"):
        read(series, lags=[1, 2])
    expected = [[4, 1, 9], [9, 4, 16], [49, 36, 64], [64, 49, 81]]
    assert examples_of(read(series, lags=[1, 2], missing="drop")).tolist() == expected


@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_a_comment_is_no_gap_in_a_series(read, tmp_path, between):
    lines = ["yield", "1", "4", "9", "# a new sensor\n16", "25"]
    spec = read(between.join(lines), lags=1)
    assert examples_of(spec).tolist() == [[1, 4], [4, 9], [9, 16], [16, 25]]
    (stored := tmp_path / "stored.parquet").write_bytes(spec.data.table.encode())
    assert spec_of(file=stored, lags=1, standardise=False) == spec


def test_the_decimal_key_also_reads_the_text_in_a_frame(tmp_path):
    text = FRAME.assign(dose=["0,500", "-1,250", "2", "1500,500", "3", "0,125"])
    text.to_parquet(tmp_path / "text.parquet")
    for source in {"table": text}, {"file": tmp_path / "text.parquet"}:
        spec = spec_of(**source, label="yield", decimal=",", standardise=False)
        np.testing.assert_array_equal(examples_of(spec), FRAME)


def test_columns_may_be_a_range_of_positions():
    span = {"from": 0, "to": 1, "points": 2, "spacing": "linear"}
    assert spec_of(table=FRAME, label=-1, inputs=span).data.inputs == ("dose", "depth")


def test_a_made_table_has_its_function_its_inputs_and_its_noise():
    inputs = [stats.expon(), stats.multivariate_normal([3, -3]), stats.Uniform(a=0, b=2)]
    clean, noisy = (make_table(lambda x: x[:, 0] * x[:, 3], inputs, 4000, noise=s) for s in (0, 2))
    assert clean["y"].equals(clean["x1"] * clean["x4"])
    z = (clean.mean() - [1, 3, -3, 1, 1]) / clean.sem()
    assert z.abs().max() < 4
    assert stats.kstest(noisy["y"] - clean["y"], stats.norm(scale=2).cdf).pvalue > 1e-4
    with pytest.raises(ValueError, match="a label for each row"):
        make_table(np.sum, inputs, 10)


def test_the_mackey_glass_series_obeys_its_equation_and_never_changes():
    x = mackey_glass()["x"].to_numpy()
    slope = 0.2 * x[:-17] / (1 + x[:-17] ** 10) - 0.1 * x[17:]
    steps = integrate.simpson(np.lib.stride_tricks.sliding_window_view(slope, 3))
    assert np.abs(x[19:] - x[17:-2] - steps).max() < 0.01 * np.abs(steps).max()
    assert load_spec("mackey-glass").data.table.checksum == "2369b47dfeb5a47f"
