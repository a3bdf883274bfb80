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
    assert wanted["eps_0_se"].isna().all() and "node_error" not in wanted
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


@pytest.mark.slow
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
    assert advice[1] == "8,192 nodes cannot resolve this excess: raise inputs.nodes"
    assert statuses(2**19)[0] == ["ok", "ok"]


POLE = {"inputs.low": 0, "student.inputs": 1, "target.formula": "x1**-0.45"}
NARROW = {"inputs.covariance": 1.001, "student.inputs": 50, "student.widths": 2, "target.noise": 1}


@pytest.mark.parametrize("changes", [POLE, NARROW | {"target.units": 3}, NARROW])
@pytest.mark.slow
def test_a_sum_that_few_nodes_carry_has_no_error_bar(changes, caplog):
    sweep = EXACT | {"examples": 200, "temperature": 0.04}
    summary = summary_of(simulate.load_spec({"student.units": 8, "sweep": sweep} | changes))
    assert set(summary["status"]) == {"ill_conditioned"}
    assert not (summary["eps_0_se"] > 0).any()
    assert "a few of the nodes carry" in caplog.text or "almost never meet" in caplog.text


def test_no_plan_is_made_for_a_goal_within_the_error_of_eps_0():
    spec = case("linear", **{"target.formula": "z", "inputs.nodes": 2**12, "sweep.temperature": 1})
    basis = simulate.fixed_basis(spec)
    for errors in -1, 3:
        plans = analysis.examples_needed(spec, basis.eps_0 + errors * basis.eps_0_se)
        assert plans["examples"].isna().all()
        assert "raise inputs.nodes" in plans["note"][0]
    assert analysis.examples_needed(spec, basis.eps_0 + 30 * basis.eps_0_se)["examples"][0] > 1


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
