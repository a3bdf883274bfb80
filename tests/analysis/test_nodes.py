"""The error of the nodes, against the closed forms of the same setting."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import analysis
import simulate
from benchmarks.nodes import as_formula, misses
from tests.support import case, run, summary_of

EXACT = {"methods": "exact", "ensembles": ["quenched", "high_t"], "training_sets": 50}


@pytest.mark.parametrize("name", ["linear", "unrealizable"])
def test_the_papers_setting_as_a_formula_gives_the_closed_forms(name):
    closed = case(name, sweep=EXACT | {"examples": 512, "temperature": 0.1})
    written = simulate.load_spec(closed, {"target.formula": as_formula(closed.target)})
    found, wanted = summary_of(written), summary_of(closed)
    assert set(found["status"]) == {"ok"}
    assert wanted[["eps_0_se", "node_error"]].isna().all(axis=None)
    assert ((found["eps_0"] - wanted["eps_0"]).abs() < 4 * found["eps_0_se"]).all()
    assert (found["eps_0_se"] < 1e-3 * found["eps_0"]).all()
    for column in "eps_g", "eps_bayes", "high_t", "high_t_prior":
        assert ((found[column] - wanted[column]).abs() < 4 * found["node_error"]).all()
    assert found["eps_t"][0] == pytest.approx(wanted["eps_t"][0], rel=1e-9)  # the same sets
    assert abs(found["eps_t"][1] - wanted["eps_t"][1]) < 4 * found["eps_t_se"][1]
    assert abs(found["free_energy"][1] - wanted["free_energy"][1]) < 4 * found["free_energy_se"][1]
    for curve in "asymptotic", "annealed", "replica", "cavity":
        excesses = (rows[curve][0] - rows["eps_0"][0] for rows in (found, wanted))
        assert next(excesses) == pytest.approx(next(excesses), rel=0.02)


def test_the_stated_errors_are_neither_too_small_nor_too_large():
    found = pd.DataFrame(miss for seed in range(30) for miss in misses(seed, most_nodes=2**13))
    sizes = found["z"].pow(2).groupby(found["column"]).mean() ** 0.5
    low, high = stats.f.ppf([1e-4, 1 - 1e-4], 30, 15 * 30) ** 0.5 * stats.t.std(15)
    assert sizes.between(low, high).all(), sizes
    assert 0.5 < low < high < 2


def test_an_excess_that_the_nodes_cannot_resolve_is_flagged():
    def statuses(nodes):
        sweep = {"examples": [200, 200_000], "methods": "exact", "training_sets": 30}
        changes = {"target.formula": "z", "inputs.nodes": nodes, "sweep.temperature": 0.001}
        summary = summary_of(case("linear", sweep=sweep, **changes))
        return list(summary["status"]), list(summary["advice"])

    status, advice = statuses(2**13)
    assert status == ["ok", "ill_conditioned"]
    assert advice[1] == "8,192 nodes cannot resolve so small an excess: raise inputs.nodes"
    assert statuses(2**19)[0] == ["ok", "ok"]


def test_the_nodes_error_is_in_every_error_bar_that_it_moves():
    sweep = EXACT | {"examples": 20_000, "temperature": 10, "ensembles": "quenched", "draws": 2}
    changes = {"vary.student.widths": [2, 2.001], "target.gamma": "gaussian", "sweep": sweep}
    study = case("linear", **changes, **{"inputs.nodes": 2**14, "inputs.covariance": 1.1})
    samples = run(study)
    rows = analysis.summarise(study, samples, by_draw=True)
    of_sets = samples.groupby(["student.widths", "draw"])["eps_g"].sem().to_numpy()
    assert (rows["node_error"] > 3 * of_sets).all()
    assert list(rows["eps_g_se"]) == pytest.approx(list(np.hypot(of_sets, rows["node_error"])))
    pooled = analysis.summarise(study, samples)
    assert (pooled["eps_0_se"] > rows["eps_0_se"].max()).all()
    first = rows.query("draw == 0").drop(columns="draw")
    ranks = analysis.rank_settings(samples.query("draw == 0"), first)
    assert ranks["behind_se"][1] > first["node_error"].max()
    assert ranks["tied"].all()
