import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulate import SpecError, load_spec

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
        (CLEAN + "nan,1\n", 'line 4: "nan" is not a finite number'),
        ("O.5,1.5\n" + CLEAN, 'line 1: "O.5" is not a finite number'),
        (CLEAN + "#DIV/0!,1.5\n", 'line 4: "#DIV/0!" is not a finite number'),
        ("#N/A\n0.5\n1.5\n", 'line 1: "#N/A" is not a finite number'),
        ("x,y\n0.5,\n1.5,\n", 'the column "y" has no value on line 2'),
        ("x2,x1\n" + CLEAN, "read from left to right"),
        (",1.5\n" + CLEAN, 'line 1: "" is not a finite number'),
        ("0.5;1,234\n1.5;2.5\n", "has a comma, in a file with decimal points"),
    ],
)
def test_damage_is_never_passed_over(read, text, message):
    with pytest.raises(SpecError, match=message):
        read(text)


def test_another_encoding_is_named(read):
    with pytest.raises(SpecError, match="save it as CSV UTF-8"):
        read(CLEAN, "utf-16")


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
