"""Categories, dates and lags, and the warnings that name a row or a column."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine

import analysis
import simulate
from analysis.report.examples import warnings, what_was_read
from simulate import SpecError, load_spec
from simulate.spec.study import as_study
from simulate.tables.selection import select
from tests.support import AWKWARD_TABLES, on_table, run

RANDOM = np.random.default_rng(0)
CLEAN = pd.DataFrame(RANDOM.normal(size=(120, 2)), columns=[*"ab"])
CLEAN["y"] = np.sin(2 * CLEAN["a"]) + CLEAN["b"] + 0.3 * RANDOM.normal(size=120)


def examples_of(source, **data):
    table = select(on_table(source, standardise=False, **data).data)
    return np.column_stack([table.inputs, table.labels])


def rmse_of(name, units, **data):
    spec = on_table(AWKWARD_TABLES / name, **data)
    sweep = {"examples": len(select(spec.data).labels), "temperature": 1e-4}
    sweep["ensembles"] = ["quenched", "held_out"]
    spec = load_spec(
        {"data": {"file": AWKWARD_TABLES / name, "label": "y"} | data}
        | {"student": {"units": units}, "sweep": sweep}
    )
    return analysis.theory_table(spec)["held_out_rmse"].item()


def test_a_category_is_encoded_as_pandas_would_and_the_report_says_so():
    table = pd.read_csv(path := AWKWARD_TABLES / "category.csv")
    expected = pd.get_dummies(table, dtype=float)[["a", "b", "smoker_no", "smoker_yes", "y"]]
    np.testing.assert_array_equal(examples_of(path), expected)
    said = " ".join(what_was_read(on_table(path).data))
    assert '"smoker" is encoded as an input of 0 or 1 for each of its 2 levels' in said
    assert rmse_of("category.csv", 15) < rmse_of("category.csv", 15, ignore="smoker") / 3


def test_numbers_are_levels_if_asked_and_a_rare_level_is_no_error():
    table = CLEAN.assign(site=[7] + [1, 2] * 59 + [2], garage=["None", "one"] * 60)
    spec = on_table(table, categories="site")
    names = ["a", "b", "site=1", "site=2", "site=7", "garage=None", "garage=one"]
    assert select(spec.data).input_names == names
    assert set(select(spec.data).inputs[:, 4]) == {0, 1}
    assert spec.student.widths == (2.0,) * spec.student.units
    assert set(run(load_spec(spec, {"sweep.methods": "exact"}))["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("column", "data", "message"),
    [
        ([f"plot {n}" for n in range(120)], {}, "120 different texts .* a name .*data.ignore"),
        (["3 kg", "4 kg"] * 60, {}, '"3 kg" is not a finite number.*list it in data.categories'),
        (["n.d."] * 100 + [*range(20)], {}, 'row 0: "n.d." is not .*data.missing_values'),
        (["2020-01-31", "2020-02-29"] * 60, {}, 'holds dates: set data.time = "c"'),
        (["wet"] * 120, {}, '"c" is constant'),
        (["wet", "dry", None] * 40, {}, '"c" has no value on row 2'),
        (["A"] * 120, {"groups": "c"}, "it has one value"),
        (pd.date_range("2020", periods=120).strftime("%y-%m-%d"), {"time": "c"}, "years are in"),
        ([f"01-Jan-{n % 100:02}" for n in range(30, 150)], {"time": "c"}, "years are in doubt"),
        (["03/04/2020", "04/04/2020"] * 60, {"time": "c"}, "the day come first.*data.day_first"),
        (["13/04/2020", "04/14/2020"] * 60, {"time": "c"}, 'row 1: "04/14/2020" cannot have'),
        (["2020-01-01"] * 119 + ["Total"], {"time": "c"}, 'row 119: "Total" is neither'),
        (["Jan 3", "Jan 4"] * 60, {"time": "c"}, "nor a date with its year"),
        ([*range(119), 5], {"time": "c", "lags": 1}, "rows 5 and 119 have the same time"),
        ([*range(119), 5.5], {"time": "c", "lags": 1}, "rows 5 and 119 are not whole steps"),
    ],
)
def test_a_column_that_cannot_play_its_part_is_named(column, data, message):
    with pytest.raises(SpecError, match=message):
        on_table(CLEAN.assign(c=column), **data)


@pytest.mark.parametrize(
    ("name", "data", "refusal"),
    [
        ("newest-first.csv", {}, "line 3 is out of order"),
        ("date-gaps.csv", {"missing": "drop"}, r"there is a gap before line \d+"),
        ("two-sites.csv", {"groups": "site"}, "lines 2 and 3 have the same time"),
    ],
)
def test_lags_follow_the_dates_and_the_groups(name, data, refusal):
    with pytest.raises(SpecError, match=rf'{refusal}.*data.time = "date"'):
        on_table(AWKWARD_TABLES / name, lags=1)
    table = pd.read_csv(AWKWARD_TABLES / name, parse_dates=["date"])
    yesterday = table.assign(date=table["date"] + pd.Timedelta(days=1))
    keys = [*table.columns.drop("y")]
    expected = yesterday.merge(table, on=keys).sort_values(keys)[["y_x", "y_y"]]
    data = data | {"lags": 1, "time": "date"}
    np.testing.assert_array_equal(examples_of(AWKWARD_TABLES / name, **data), expected)
    assert rmse_of(name, 8, **data) < 0.02


@pytest.mark.parametrize(
    "names",
    [["1.1", "1.10", "1.2"], ["01", "1", "001"], [2**53, 2**53 + 1, 7], ["NA", "EU", "None"]],
)
def test_groups_and_levels_that_are_written_differently_stay_apart(tmp_path, names):
    (table := CLEAN.assign(c=names * 40)).to_csv(path := tmp_path / "a.csv", index=False)
    for source in table, path:
        assert len(set(select(on_table(source, groups="c").data).groups)) == 3
        assert {*select(on_table(source, categories="c").data).levels["c"]} == {*map(str, names)}


@pytest.mark.parametrize(("kind", "code"), [("float32", -999.9), (str, "-999.9")])
def test_a_code_is_met_however_it_is_held(kind, code):
    table = changed(5, a=-999.9).astype({"a": kind})
    assert select(on_table(table, missing_values=code, missing="drop").data).incomplete == 1


def test_a_study_compares_a_table_with_and_without_a_row(tmp_path):
    CLEAN.to_csv(path := tmp_path / "a.csv", index=False)
    written = {
        "data": {"file": path, "label": "y"},
        "student": {"units": 2},
        "sweep": {"examples": 9, "temperature": 1, "methods": "exact", "training_sets": 2},
        "vary": {"data.ignore_rows": [[], [7]]},
    }
    run(written, tmp_path / "run")
    path.unlink()
    study = load_spec(tmp_path / "run" / "spec.toml")
    assert [len(each.spec.data.table.frame) for each in study.experiments] == [120, 119]


def test_a_gap_in_time_is_a_missing_value():
    with pytest.raises(SpecError, match=r'line \d+ lacks a lag, for a gap in .* 1 day.*"drop"'):
        on_table(AWKWARD_TABLES / "date-gaps.csv", lags=1, time="date")


def dates(frequency, form=None, **options):
    every = pd.date_range("2019-12-30", periods=120, freq=frequency, **options)
    return every.strftime(form) if form else every


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (dates("D"), "1 day"),
        (dates("D", "%d/%m/%Y"), "1 day"),
        (dates("D", "%m/%d/%y"), "1 day"),
        (dates("D", "%d.%m.%Y %H:%M"), "1 day"),
        (dates("D", "%Y/%m/%d"), "1 day"),
        (dates("D", "%d %b %Y"), "1 day"),
        (dates("D", "%d-%b-%y"), "1 day"),
        (dates("D", "%A, %B %d, %Y"), "1 day"),
        (dates("D", "%Y%m%d").astype(int), "1 day"),
        (dates("D", tz="Europe/London"), "1 day"),
        (dates("B"), "1 weekday"),
        (dates("B", tz="Asia/Tokyo"), "1 weekday"),
        (dates("W"), "7 days"),
        (dates("ME"), "1 month"),
        (dates("MS", "%Y-%m"), "1 month"),
        (dates("MS", "%b %Y"), "1 month"),
        (dates("MS", "%Y%m").astype(int), "1 month"),
        (dates("QS").to_period("Q"), "3 months"),
        (dates("QS").to_period("Q").strftime("Q%q %Y"), "3 months"),
        (dates("MS", "%YM%m"), "1 month"),
        (dates("90min", "%m/%d/%Y %I:%M %p"), "1.5 hours"),
        (dates("10s", "%Y-%m-%dT%H:%M:%SZ"), "10 seconds"),
        (1900 + np.arange(120), "1"),
        (0.1 * np.arange(120), "0.1"),
    ],
)
def test_times_as_people_write_them_give_the_series_back(times, step):
    table = CLEAN.assign(when=times).drop([50, 51, 52]).sample(frac=1, random_state=0)
    expected = pd.concat([CLEAN["y"].shift(2), CLEAN["y"]], axis=1).drop([0, 1, *range(50, 55)])
    data = {"time": "when", "lags": 2, "missing": "drop"}
    np.testing.assert_array_equal(examples_of(table, **data), expected)
    assert select(on_table(table, **data).data).clock.step.words == step


def test_the_key_day_first_settles_the_order():
    table = pd.DataFrame({"day": ["01/03/2020", "02/02/2020", "03/01/2020"], "a": [5, 7, 6]})
    for day_first, labels in (True, [3, 2, 1]), (False, [1, 2, 3]):
        found = examples_of(table.assign(y=[1, 2, 3]), time="day", day_first=day_first)
        assert found[:, -1].tolist() == labels


def test_an_index_of_dates_is_checked_and_can_be_the_time():
    series = CLEAN[["y"]].set_axis(dates("D"))
    with pytest.raises(SpecError, match=r'out of order. Set data.time = "index"'):
        on_table(series[::-1], lags=1)
    in_order = examples_of(series[::-1], lags=1, time="index")
    np.testing.assert_array_equal(in_order, examples_of(series, lags=1))


def test_rounding_is_no_input():
    with pytest.raises(SpecError, match='"c" is constant'):
        on_table(AWKWARD_TABLES / "nearly-constant.csv")


def test_a_lone_lag_says_how_to_get_them_all():
    said = " ".join(what_was_read(on_table(CLEAN, lags=9).data))
    advice = tomllib.loads(said[said.index("data.lags = ") : said.index("}") + 1])
    assert on_table(CLEAN, **advice["data"]).data.lags == tuple(range(1, 10))


def changed(row, **values):
    table = CLEAN.copy()
    table.loc[row, [*values]] = [*values.values()]
    return table


BLOCKS = np.repeat(np.arange(12), 10)


@pytest.mark.parametrize(
    ("source", "data", "refusal", "remedy"),
    [
        (
            "missing-code.csv",
            {},
            '-9999 stands apart in the column "a", first on line 7',
            {"missing_values": -9999, "missing": "drop"},
        ),
        (
            changed(3, b=999),
            {},
            r"data.missing_values = \[999\]",
            {"missing_values": 999, "missing": "drop"},
        ),
        (
            changed([3, 9, 12], a=-200).assign(
                a=lambda t: t["a"].where(t["a"] < -9, 1000 + 200 * t["a"].abs())
            ),
            {},
            "-200 stands apart",
            {"missing_values": -200, "missing": "drop"},
        ),
        (
            "totals-row.xlsx",
            {"ignore": "plot"},
            r"Row 202 looks like a total.*\[202\]",
            {"ignore_rows": 202},
        ),
        (changed(120, **CLEAN.sum()), {}, "Row 120 looks like a total", {"ignore_rows": 120}),
        ("subjects.csv", {}, 'groups: 20 of them.*data.groups = "subject"', {"groups": "subject"}),
        ("subjects.csv", {"ignore": "subject"}, "looks like groups", {"groups": "subject"}),
        (CLEAN.assign(PatientID=BLOCKS), {}, '"PatientID" looks like', {"groups": "PatientID"}),
        (CLEAN.assign(n=BLOCKS, age=np.cos(BLOCKS)), {}, '"n" looks like', {"groups": "n"}),
    ],
)
def test_what_would_make_the_errors_wrong_needs_its_key(caplog, source, data, refusal, remedy):
    source = AWKWARD_TABLES / source if isinstance(source, str) else source
    with pytest.raises(SpecError, match=refusal):
        on_table(source, **data)
    on_table(source, **data | remedy)
    assert caplog.messages == []

    spec = on_table(source, **data | {next(iter(remedy)): []})
    assert len(select(spec.data).labels) == len(spec.data.table.frame)
    assert not caplog.messages and not warnings(as_study(spec))
    assert simulate.load_spec(spec, {"data.standardise": False}).data.table == spec.data.table


def test_a_key_that_leaves_a_likely_code_in_place_gets_a_warning(caplog):
    on_table(changed(3, b=999), missing_values="n.d.")
    assert "999 stands apart" in caplog.text


def test_a_run_that_was_stored_before_the_question_goes_on(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("simulate.spec.data.likely_mistakes", lambda *_: [])
        spec = on_table(CLEAN.assign(PatientID=BLOCKS))
        run(simulate.load_spec(spec, {"sweep": {"training_sets": 2, "methods": "exact"}}), tmp_path)
    assert simulate.load_spec(tmp_path / "spec.toml", {"prior.weights": 2}).data == spec.data
    settled = on_table(CLEAN.assign(PatientID=BLOCKS), groups=[], missing_values=[], ignore_rows=[])
    assert settled == spec


@pytest.mark.parametrize(
    ("source", "warning", "remedy"),
    [
        (changed(17, y=25), r"Row 17 alone makes .*ignore_rows = \[17\]", {"ignore_rows": 17}),
        (changed(17, a=250.5), 'Row 17 alone .* the variance of "a"', {"ignore_rows": 17}),
        (CLEAN.assign(f=32 + 1.8 * CLEAN["y"].round(1)), '"f" nearly copies', {"ignore": "f"}),
        (CLEAN.assign(c=["Yes", "yes", "no"] * 40), 'both "Yes" and "yes"', {"ignore": "c"}),
    ],
)
def test_a_warning_names_the_place_and_its_key_settles_it(caplog, source, warning, remedy):
    spec = on_table(source)
    assert len(select(spec.data).labels) == len(spec.data.table.frame)
    assert pd.Series(caplog.messages).str.contains(warning).tolist() == [True]
    caplog.clear()
    on_table(source, **remedy)
    assert caplog.messages == []


def test_equal_tables_each_name_their_own_lines(tmp_path, caplog):
    (table := changed(17, y=25)).to_csv(path := tmp_path / "a.csv", index=False)
    assert on_table(table) == on_table(path)
    assert [message[:7] for message in caplog.messages] == ["Row 17 ", "Line 19"]


def test_plain_tables_raise_no_warning(caplog):
    on_table(load_diabetes(as_frame=True, scaled=False).frame, label="target")
    on_table(load_wine(as_frame=True).frame, label="alcohol")
    on_table(CLEAN.assign(rating=["poor", "good", "average"] * 40, dose=[0, 1, 10, 100] * 30))
    on_table(CLEAN.assign(patient_age=20 + BLOCKS[np.argsort(CLEAN["a"])]))
    on_table(CLEAN[["a"]].assign(y=np.sin(CLEAN["a"])))
    for seed in range(30):
        on_table(pd.DataFrame(np.random.default_rng(seed).normal(size=(20 + seed, 3))), label=2)
    assert caplog.messages == []


def test_the_note_on_a_dominant_row_names_it():
    spec = on_table(AWKWARD_TABLES / "totals-row.xlsx", ignore="plot", ignore_rows=[])
    assert "(it is row 202)" in analysis.theory_table(spec)["theory_note"].item()
