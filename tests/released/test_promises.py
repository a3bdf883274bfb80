"""Programs written against a release keep working, and its seeds keep their training sets."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simulate
import theory
from tests.released import interface, rows
from tests.support import case, run

HERE = Path(__file__).parent
RELEASES = [json.loads(path.read_text()) for path in sorted(HERE.glob("interface-*.json"))]
EXACT = pd.read_csv(HERE / "exact-0.1.0.csv")


def accepts_the_same_calls(then, now):
    """Old parameters keep their place, kind and any default. New ones need a default."""
    needed = [name for name, _, default in then if default is None]
    now = [[name, kind, None if name in needed else default] for name, kind, default in now]
    positional = [parameter for parameter in then if parameter[1] != "KEYWORD_ONLY"]
    added = [parameter for parameter in now if parameter not in then]
    return (
        now[: len(positional)] == positional
        and all(parameter in now for parameter in then)
        and all(default is not None for _, _, default in added)
    )


def test_a_changed_signature_would_be_seen():
    spec, out = ["spec", "POSITIONAL_OR_KEYWORD", None], ["out", "POSITIONAL_OR_KEYWORD", "None"]
    assert accepts_the_same_calls([spec], [spec, out])
    assert accepts_the_same_calls([[*out[:2], None]], [out])
    assert not accepts_the_same_calls([out], [[*out[:2], None]])
    assert not accepts_the_same_calls([spec, out], [out, spec])
    assert not accepts_the_same_calls([spec, out], [spec])
    assert not accepts_the_same_calls([out], [out, spec])


@pytest.mark.parametrize("release", RELEASES)
def test_names_and_signatures(release):
    now = interface.signatures()
    for name, then in release["signatures"].items():
        assert accepts_the_same_calls(then, now[name]), name


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("part", ["flags", "keys"])
def test_flags_and_keys(release, part):
    now = getattr(interface, part)()
    for name, then in release[part].items():
        assert set(then) <= set(now[name]), name


@pytest.mark.parametrize("release", RELEASES)
def test_columns_keep_their_names_and_order(release):
    now = interface.columns()
    for table, then in release["columns"].items():
        assert [column for column in now[table] if column in then] == then, table


def test_the_documented_attributes():
    spec = simulate.load_spec("unrealizable")
    assert isinstance(spec, simulate.Spec)
    assert spec.grid[0] == (spec.grid[0].examples, spec.grid[0].temperature) == (32, 0.001)
    assert spec.to_toml().startswith("seed = 1\n")
    basis = theory.FixedBasis(spec.student.centres, spec.student.widths, spec.target.rule)
    assert (basis.rank, basis.realizable, basis.warning) == (8, False, "")
    assert basis.error(basis.optimal_weights) == pytest.approx(basis.eps_0)
    assert theory.best_fit([[0.0]], 1.0, theory.Network([1], [[1]], 1))._fields == (
        "network",
        "eps_0",
        "realizable",
    )
    assert issubclass(simulate.SpecError, ValueError)
    assert simulate.SpecError("one", "two").problems == ("one", "two")


@pytest.mark.parametrize("name", EXACT["case"].unique())
def test_a_seed_gives_the_exact_rows_that_it_gave(name):
    sweep = {
        "methods": "exact",
        "training_sets": 2,
        "examples": [3, 100, 700],
        "temperature": [0, 0.1],
        "ensembles": ["quenched", "high_t"],
    }
    now, then = run(case(name, sweep=sweep)).query("set == 1"), EXACT.query("case == @name")
    # The high-T ensemble at T = 0 was wrongly flagged then, and now gives ε₀.
    now, then = (each.query("ensemble == 'quenched' or T > 0") for each in (now, then))
    assert list(now["status"]) == list(then["status"])
    # A perfect fit has an ε_t of rounding alone, whose digits differ between CPUs.
    # So do those of `excess_clean` for wide units, whose best student has weights that cancel.
    # Close centres are at the edge of the Gram matrix's range, where it keeps seven digits.
    digits = 1e-7 if name == "close-centres" else 1e-9
    for column in "eps_g", "eps_t", "excess", "log_z", *["excess_clean"] * (name != "wide-units"):
        np.testing.assert_allclose(now[column], then[column], rtol=digits, atol=1e-25)


def test_a_seed_gives_the_centres_draws_and_paths_that_it_gave():
    then = pd.read_csv(HERE / "rows-0.2.0.csv", index_col="name")["value"]
    pd.testing.assert_series_equal(rows.numbers(), then, rtol=1e-7, atol=1e-20)
