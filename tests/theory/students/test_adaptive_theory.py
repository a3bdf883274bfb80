"""The tangent model and the order parameters, against quadrature and plain definitions."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import analysis
import simulate
import theory
from simulate.models.problem import problem_of
from tests.support import EXPECTED, case

TARGET = theory.Network([1.0, -2.0, 0.5], [[-1.0, 0.3], [0.8, 0.0], [0.1, 1.5]], [0.7, 1.0, 1.4])
NODES, MASSES = np.polynomial.hermite_e.hermegauss(200)


def test_the_cavity_theory_of_the_reference_network():
    table = analysis.theory_table(case("adaptive-two-units"))
    wanted = EXPECTED.query("case == 'adaptive-two-units'").set_index("P")
    assert ((table.set_index("P")["cavity"] - wanted["value"]).abs() < 4 * wanted["se"]).all()
    assert table[["high_t_prior", "asymptotic", "replica"]].notna().all(axis=None)


@pytest.mark.parametrize("adapt", ["centres", "widths", ["centres", "widths"]])
def test_a_realizable_hessian_is_the_second_moment_of_the_features(adapt):
    spec = {
        "student": {"centres": [[-1.0], [0.7]], "widths": [0.8, 1.3], "adapt": adapt},
        "target": {"weights": [2.0, -1.0]},
        "sweep": {"examples": 10, "temperature": 1},
    }
    tangent = problem_of(simulate.load_spec(spec)).model.linear
    features = tangent.features(NODES[:, None])
    moments = features.T * (MASSES / MASSES.sum()) @ features
    assert tangent.factor.T @ tangent.factor == pytest.approx(moments, rel=1e-6, abs=1e-8)


def test_an_unrealizable_target_has_the_sandwich_formula():
    spec = simulate.load_spec(
        {
            "student": {"centres": [[0.0]], "adapt": ["centres", "widths"]},
            "target": {"weights": [2, 1], "centres": [-0.5, 0.9], "widths": 0.7, "noise": 0.1},
            "sweep": {"examples": 1000, "temperature": 0.01},
        }
    )
    best, masses = problem_of(spec).model.fit.network, MASSES / MASSES.sum()
    optimum, steps = np.array([*best.weights, *best.centres[0], *best.widths]), 1e-4 * np.eye(3)

    def misses(at):
        return at[0] * np.exp(-(((NODES - at[1]) / at[2]) ** 2)) - spec.target.rule(NODES[:, None])

    def slopes(at):
        return np.array([misses(at + h) - misses(at - h) for h in steps]) / 2e-4

    def gradient(at):
        return slopes(at) @ (masses * misses(at))

    hessian = np.array([gradient(optimum + h) - gradient(optimum - h) for h in steps]) / 2e-4
    scatter = slopes(optimum) * masses * (misses(optimum) ** 2 + 0.01) @ slopes(optimum).T
    row = analysis.theory_table(spec).iloc[0]
    wanted = (3 * 0.01 + np.trace(np.linalg.solve(hessian, scatter))) / 2000
    assert row["asymptotic"] - row["eps_0"] == pytest.approx(wanted, rel=0.01)
    assert not {"cavity", "replica", "asymptotic_eps_bayes"} & {*row.index}


def test_where_there_is_no_tangent_theory_it_says_why():
    table = analysis.theory_table("spare-units")
    assert not {"high_t_prior", "asymptotic", "replica", "cavity"} & {*table}
    assert table["theory_note"].str.contains("singular").all()
    notes = analysis.theory_table(case("adaptive-two-units", sweep={"temperature": [1e-3, 10]}))
    assert (notes["theory_note"].str.contains("too wide") == (notes["T"] == 10)).all()


def test_planning_inverts_the_tangent_theory():
    spec = case("adaptive-two-units")
    wanted = analysis.theory_table(spec).set_index("P").loc[128, "cavity"]
    plan = analysis.examples_needed(spec, wanted * (1 + 1e-6)).set_index("theory")
    assert plan.loc["cavity", "examples"] == 128


@given(seed=st.integers(0, 10**6), units=st.integers(3, 5))
def test_order_parameters_are_those_of_the_best_matching_whatever_the_labels(seed, units):
    random = np.random.default_rng(seed)
    own, theirs = (
        (random.normal(size=(units, 2)), random.uniform(0.5, 2, units)),
        (TARGET.centres, TARGET.widths),
    )
    norms = np.outer(
        theory.overlap_i(*own, *own).diagonal(), theory.overlap_i(*theirs, *theirs).diagonal()
    )
    cosines = theory.overlap_i(*own, *theirs) / np.sqrt(norms)
    matched = max(cosines[rows, range(3)].sum() for rows in itertools.permutations(range(units), 3))
    wanted = matched / 3, matched / 3 - (cosines.sum() - matched) / (cosines.size - 3)
    order = random.permutation(units)
    assert theory.order_parameters(*own, TARGET) == pytest.approx(wanted)
    assert theory.order_parameters(own[0][order], own[1][order], TARGET) == pytest.approx(wanted)


def test_a_copy_has_overlap_one_and_like_units_are_not_specialised():
    assert theory.order_parameters(
        TARGET.centres[::-1], TARGET.widths[::-1], TARGET
    ).overlap == pytest.approx(1)
    for units in 2, 3, 5:
        found = theory.order_parameters([[0.2, 40.0 * (units == 5)]] * units, 0.9, TARGET)
        assert found.specialisation == pytest.approx(0, abs=1e-15)
