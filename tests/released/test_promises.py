"""Programs written against a release keep working, and its seeds keep their training sets."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simulate
import theory
from tests.released import rows
from tests.support import case, run

HERE = Path(__file__).parent
EXACT = pd.read_csv(HERE / "exact-0.1.0.csv")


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
    pd.testing.assert_series_equal(
        rows.numbers().sort_index(), then.sort_index(), rtol=1e-7, atol=1e-20
    )
