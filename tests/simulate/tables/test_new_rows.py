"""Rows to predict are read as the network's table was, and each gets one answer."""

import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simulate
from simulate import SpecError
from tests.support import run

RANDOM = np.random.default_rng(0)
LINE = pd.DataFrame({"a": RANDOM.uniform(0, 2000, 40).round(1), "b": RANDOM.normal(size=40)})
LINE["y"] = LINE["a"] / 100 + LINE["b"]
WAVE = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60), "y": np.sin(0.6 * np.r_[:60])})


def spec_of(source, **data):
    data |= {"table" if isinstance(source, pd.DataFrame) else "file": source}
    return {
        "data": {"label": "y"} | data,
        "student": {"units": 12, "widths": 2, "centres": "rows"},
        "sweep": {"examples": 20, "temperature": 1e-4, "training_sets": 1, "methods": "exact"},
    }


def fitted(source, **data):
    return simulate.fit(spec_of(source, **data))


def predicted(network, folder, text):
    (folder / "new.csv").write_text(text)
    return network.predict(folder / "new.csv")


@pytest.fixture(scope="module")
def line():
    return fitted(LINE)


@pytest.fixture(scope="module")
def wave():
    return fitted(WAVE, lags=[1, 2])


@pytest.mark.parametrize("data", [{"decimal": ","}, {}])
def test_a_stored_run_keeps_its_decimal_mark(tmp_path, data):
    LINE.to_csv(tmp_path / "table.csv", sep=";", decimal=",", index=False)
    run(spec_of(tmp_path / "table.csv", **data), tmp_path / "run")
    network = simulate.fit(tmp_path / "run")
    expected = network.predict(pd.DataFrame({"a": [1500, 1.5], "b": [0, 0.25]}))
    assert expected[0] > expected[1] + 10
    assert predicted(network, tmp_path, "a;b\n1.500;0\n") == pytest.approx(expected[0])
    assert predicted(network, tmp_path, "a,b\n1.500,0.25\n") == pytest.approx(expected[1])


@pytest.mark.parametrize("levels", [["3.1", "3.10", "3.9"], ["true", "false", "unknown"]])
def test_a_level_is_text_whatever_its_neighbours(tmp_path, levels):
    places = np.arange(40) % 3
    table = LINE[["b"]].assign(kind=np.take(levels, places))
    table.assign(y=10.0 * places).to_csv(tmp_path / "table.csv", index=False)
    network = fitted(tmp_path / "table.csv", categories="kind")
    alone = [predicted(network, tmp_path, f"b,kind\n0,{level}\n")[0] for level in levels]
    assert alone == pytest.approx(network.predict(pd.DataFrame({"b": 0, "kind": levels})))
    assert (np.diff(alone) > 5).all()


@settings(max_examples=25)
@given(st.lists(st.none() | st.integers(0, 39), min_size=1, max_size=6).filter(any))
def test_each_row_gets_its_own_answer_in_its_own_place(line, tmp_path_factory, places):
    """None stands for an empty row."""
    rows = LINE.assign(note="two\nlines", answer=line.predict(LINE))
    rows = rows.reindex([-1 if place is None else place for place in places])
    text = rows[["note", "a", "b"]].to_csv(index=False)
    found = predicted(line, tmp_path_factory.mktemp("rows"), text)
    np.testing.assert_allclose(found, rows["answer"])


def test_so_does_an_empty_line_or_a_workbooks_empty_row(line, tmp_path):
    first, second = line.predict(pd.DataFrame({"a": [5, 900], "b": [1, 2]}))
    found = predicted(line, tmp_path, "a,b\n5,1\n5,1\n\n900,2\n\n \n")
    np.testing.assert_allclose(found, [first, first, np.nan, second])

    book = openpyxl.Workbook()
    for row in ["a", "b"], [], [5, 1], [], [900, 2]:
        book.active.append(row)
    book.save(tmp_path / "new.xlsx")
    np.testing.assert_allclose(line.predict(tmp_path / "new.xlsx"), [np.nan, first, np.nan, second])


def test_a_last_label_that_pandas_left_empty_is_forecast(wave, tmp_path):
    known = WAVE["y"][:6].reindex(range(7))
    found = predicted(wave, tmp_path, known.to_csv(index=False))
    np.testing.assert_allclose(found, [np.nan, np.nan, *WAVE["y"][2:7]], atol=0.02)


@pytest.mark.parametrize(
    ("rows", "message"), [(WAVE[::-1], "out of order"), (WAVE.drop(30), "a gap before row 30")]
)
def test_lags_that_count_rows_need_dates_in_step(wave, rows, message):
    with pytest.raises(SpecError, match=message):
        wave.predict(rows)


def test_two_columns_of_a_name_are_refused_if_it_is_needed(line, tmp_path):
    with pytest.raises(SpecError, match='more than one column is named "a"'):
        predicted(line, tmp_path, "a,b,a\n1,2,3\n")
    assert predicted(line, tmp_path, "a,b,c,c\n1,2,3,4\n") == predicted(line, tmp_path, "a,b\n1,2")


def test_a_header_of_digits_is_one_again(line, tmp_path):
    LINE.set_axis([1, 2, 3], axis=1).to_csv(tmp_path / "table.csv", index=False)
    network = fitted(tmp_path / "table.csv", label="3", header=True)
    assert network.predict(tmp_path / "table.csv") == pytest.approx(line.predict(LINE))


def test_one_of_twenty_inputs_that_is_far_out_is_counted(caplog):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 21)))
    table = table.add_prefix("x").rename(columns={"x0": "y"})
    network, rows = fitted(table[:300]), table[300:].copy()
    caplog.clear()
    network.predict(rows)
    assert not caplog.messages
    rows.loc[310, "x7"] = 10
    network.predict(rows)
    assert "1 of the 200 rows lie far" in caplog.text


def test_a_network_is_the_same_after_pickling():
    network = simulate.fit({"data": {"table": LINE, "label": "y"}})
    copy = pickle.loads(pickle.dumps(network))
    assert copy.spec == network.spec
    np.testing.assert_array_equal(copy.predict(LINE, True), network.predict(LINE, True))
