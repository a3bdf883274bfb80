import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulate import SpecError, load_spec
from tests.support import ROOT

CENTRES = ((0.5, -1.25), (2.0, 0.001), (-0.75, 3.0))
CLEAN = "0.5,-1.25\n2.0,1e-3\n-0.75,3\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spec")
    (folder / "spec.toml").write_text(
        'student.centres = "Centers.csv"\nsweep = {examples = 9, temperature = 1}'
    )

    def centres(text, encoding="utf-8", **student):
        (folder / "Centers.csv").write_bytes(text.encode(encoding))
        return load_spec(folder / "spec.toml", {"student": student}).student.centres

    return centres


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "x1,x2\n" + CLEAN,
        "Centres of run 3, in metres\n\nx,y\n" + CLEAN,
        "2026 centres\n" + CLEAN,
        "Centres,\n,\n" + CLEAN.replace("\n", ",\n\n"),
        "# written by savetxt\n" + CLEAN.replace(",", " "),
        CLEAN.replace(",", ";").replace(".", ","),
        "x;y\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "   ").replace(".", ","),
        CLEAN.replace(",", " , "),
        '"0,5","-1,25"\n"2,0","0,001"\n"-0,75","3"\n',
        pd.DataFrame(CENTRES).to_csv(),
        pd.DataFrame(CENTRES, columns=["x", "y"], index=[7, 3, 5]).to_csv(),
        pd.DataFrame(CENTRES).to_csv(sep="\t"),
        pd.DataFrame(CENTRES).to_csv(sep=";", decimal=","),
        pd.DataFrame(CENTRES).to_csv(sep=" "),
        pd.DataFrame(CENTRES, columns=["x1", "x2"]).to_string(),
        "My centres\n" + CLEAN.replace(",", " "),
        "x,y\nmm,mm\n" + CLEAN,
        "x,y\n-,-\n" + CLEAN,
        CLEAN.replace(",", "\t\t"),
        CLEAN.replace(",", ",\t"),
        CLEAN.replace("-", "−"),
        "name,x,y\na,0.5,-1.25\nb,2.0,1e-3\nc,-0.75,3\n",
    ],
)
def test_files_as_people_write_them(read, text):
    assert read(text) == CENTRES


@pytest.mark.parametrize(
    ("text", "cause", "student", "expected"),
    [
        ("0,5\n1,25\n", "decimal comma", {"inputs": 1}, ((0.5,), (1.25,))),
        ("0,5\n3,25\n", "decimal comma", {"inputs": 2}, ((0, 5), (3, 25))),
        ("0,0.5\n1,1.5\n", "an index or a coordinate", {"inputs": 1}, ((0.5,), (1.5,))),
        ("0,0.5\n1,1.5\n", "an index or a coordinate", {"inputs": 2}, ((0, 0.5), (1, 1.5))),
        ("0,1\n0.5,2.5\n", "a header or a centre", {"units": 1}, ((0.5, 2.5),)),
        ("0,1\n0.5,2.5\n", "a header or a centre", {"units": 2}, ((0, 1), (0.5, 2.5))),
        ("x,width\n0.5,2\n", 'include "width"', {"inputs": 1}, ((0.5,),)),
        ("x,width\n0.5,2\n", 'include "width"', {"inputs": 2}, ((0.5, 2),)),
    ],
)
def test_what_is_ambiguous_is_named_and_the_spec_can_settle_it(
    read, text, cause, student, expected
):
    with pytest.raises(SpecError, match=cause):
        read(text)
    assert read(text, **student) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("x,y\n", "no rows of numbers"),
        (CLEAN + "1.0\n", "line 4 has 1 values, but line 1 has 2"),
        (CLEAN + "nan,1\n", 'the column "0" has no value on line 4'),
        ("O.5,1.5\n" + CLEAN, 'line 1: "O.5" is not a finite number'),
        (CLEAN + "#DIV/0!,1.5\n", "no value on line 4"),
        ("#N/A\n0.5\n1.5\n", "no value on line 1"),
        ("x,y\n0.5,\n1.5,\n", 'the column "y" has no value on line 2'),
        ("x2,x1\n" + CLEAN, "read from left to right"),
        (",1.5\n" + CLEAN, "no value on line 1"),
        (CLEAN + "inf,1\n", 'line 4: "inf" is not a finite number'),
        (CLEAN + '"1,2\n' + CLEAN, "line 4 opens a quotation"),
        ("x,y\n1%,0.5\n2%,1.5\n", 'line 2: "1%" is not a finite number'),
        ("0.5;1,234\n1.5;2.5\n", "has a comma, in a file with decimal points"),
    ],
)
def test_damage_is_never_passed_over(read, text, message):
    with pytest.raises(SpecError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(read, encoding):
    assert read("x (°),y (µm)\n" + CLEAN, encoding) == CENTRES


def test_whole_numbers_that_look_like_a_header_or_an_index_are_kept(read):
    assert read("0,1\n1,0\n0,0\n1,1\n", inputs=2) == ((0, 1), (1, 0), (0, 0), (1, 1))
    assert read("Centres\n1 0.5\n3 0.75\n") == ((1, 0.5), (3, 0.75))


def centres_of(source, **student):
    sweep = {"examples": 9, "temperature": 1}
    return load_spec({"student": {"centres": source, **student}, "sweep": sweep}).student.centres


def test_workbooks_and_frames(tmp_path):
    frame = pd.DataFrame(CENTRES, columns=["x", "y"])
    frame.to_excel(tmp_path / "centres.xlsx", startrow=2, startcol=1)
    assert centres_of(tmp_path / "centres.xlsx") == centres_of(frame) == CENTRES


FOUR = ((-1.25, 0.5), (0.75, -0.375), (1.625, 2.25), (-0.5, -1.75))


@pytest.mark.parametrize(
    ("name", "student", "expected"),
    [
        ("blank-cell-first.csv", {}, 'the column "x2" has no value on line 2'),
        ("blank-cell-last.csv", {}, 'the column "x2" has no value on line 5'),
        ("extra-cell.txt", {}, "line 5 has 4 values, but the header has 3"),
        ("null-first-row.csv", {}, 'the column "x" has no value on line 2'),
        ("en-dashes.csv", {}, ((-0.5, -1.25), (2, 0.1), (0.75, 3))),
        ("column-named-no.csv", {}, ((0.31, 1.8, 2.2), (0.45, 1.6, 0.9))),
        ("names-decimal-commas.txt", {}, ((-1.25,), (0.75,), (1.625,))),
        ("numbered-header.csv", {}, "is line 1 .* a header or a centre"),
        ("numbered-header.csv", {"units": 4}, ((-1, -1), (-1, 1), (1, -1), (1, 1))),
        ("r-row-names.csv", {}, FOUR),
        ("reset-index.csv", {}, FOUR),
        ("two-indexes.csv", {}, FOUR),
        ("width-column.csv", {}, 'do the coordinates include "width"'),
        ("width-column.csv", {"inputs": 2}, FOUR),
    ],
)
def test_no_row_or_column_vanishes_or_appears(name, student, expected):
    path = ROOT / "tests" / "awkward" / "centres" / name
    if isinstance(expected, str):
        with pytest.raises(SpecError, match=expected):
            centres_of(path, **student)
    else:
        assert centres_of(path, **student) == expected


@given(
    st.integers(1, 6),
    st.integers(1, 4),
    st.sampled_from([",.", ";,", "\t.", " .", "\t,"]),
    st.booleans(),
    st.booleans(),
)
def test_whatever_pandas_writes_comes_back(read, units, inputs, marks, header, index):
    centres = np.random.default_rng(units).normal(size=(units, inputs))
    text = pd.DataFrame(centres).to_csv(sep=marks[0], decimal=marks[1], header=header, index=index)
    np.testing.assert_array_equal(read(text, units=units, inputs=inputs), centres)


def test_widths_and_weights_beside_the_centres_are_left_out_together():
    table = pd.DataFrame(FOUR, columns=["x1", "x2"]).assign(width=1.5, weight=[3.0, 1, 4, 1])
    with pytest.raises(SpecError, match="inputs to 2 if not, or to 4 if they do"):
        centres_of(table, inputs=3)
    np.testing.assert_array_equal(centres_of(table, inputs=2), FOUR)
    np.testing.assert_array_equal(centres_of(table, inputs=4), table)
