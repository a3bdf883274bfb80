"""The normal equations in a table's modes, against Householder's reflections on its units."""

import math

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import simulate
from simulate.models.fixed import table_modes
from tests.support import run


def spec_of(width, **changes):
    x = np.random.default_rng(0).uniform(size=(4, 500))
    table = pd.DataFrame(x[:3].T, columns=[*"abc"]).assign(y=np.sin(4 * x[0]) * x[1] + 0.1 * x[3])
    written = {
        "data": {"table": table, "label": "y"},
        "student": {"units": 130, "centres": "rows", "widths": width},
        "sweep": {"examples": [40, 450], "temperature": [1e-3, 1e4], "training_sets": 2},
    }
    written["sweep"]["methods"] = "exact"
    return simulate.load_spec(written, changes)


def both_ways(spec, monkeypatch):
    solved, solve = [], table_modes.TableModes._solved
    monkeypatch.setattr(
        table_modes.TableModes, "_solved", lambda *all: solved.append(solve(*all)) or solved[-1]
    )
    by_modes = run(spec)
    monkeypatch.setattr(table_modes, "_FEWEST_UNITS", math.inf)
    return by_modes, run(spec), np.mean([*map(bool, solved)])


@pytest.mark.parametrize("width", [0.4, 2.5])
@pytest.mark.parametrize("is_listed", [False, True])
def test_every_column_agrees_on_the_table_and_held_out(width, is_listed, monkeypatch):
    spec = spec_of(width)
    if is_listed:  # so that the held-out error is Nε - E, and not on the rows of a fold
        spec = spec_of(width, **{"student.centres": spec.student.centres})
    by_modes, by_reflections, share_solved = both_ways(spec, monkeypatch)
    assert share_solved == 1
    assert_frame_equal(by_modes, by_reflections, rtol=1e-5, atol=0)


def test_a_set_that_would_lose_digits_is_left_to_reflections(monkeypatch):
    spec = spec_of(1.0, **{"sweep.temperature": 1e-11, "sweep.ensembles": "quenched"})
    by_modes, by_reflections, share_solved = both_ways(spec, monkeypatch)
    assert share_solved == 0.5
    assert_frame_equal(by_modes, by_reflections, rtol=1e-5, atol=0)


def test_a_sampler_and_the_paths_still_get_their_sets():
    sweep = {"examples": 450, "temperature": 0.1, "methods": ["exact", "langevin"]}
    dynamics = {"times": 1e14, "methods": "exact"}
    spec = spec_of(1.0, sweep=sweep | {"ensembles": "quenched"}, dynamics=dynamics)
    exact, sampled = (rows.reset_index() for _, rows in run(spec).groupby("method"))
    assert (abs(sampled["eps_g"] - exact["eps_g"]) < 4 * sampled["eps_g_se"]).all()
    paths = simulate.run_dynamics(spec, progress=False)
    np.testing.assert_allclose(paths["eps_g"], exact["eps_g"], rtol=1e-5)
