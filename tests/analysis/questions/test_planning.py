"""The cavity theory says where it fails, and a plan can be measured."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq

import analysis
import theory
from tests.support import awkward, basis_of, case, one_unit_truth, summary_of


@pytest.mark.parametrize(("size", "temperature"), [(6, 0.01), (40, 0.01), (400, 1.0)])
def test_the_fluctuation_matches_its_formula_on_a_grid(size, temperature):
    inputs = np.linspace(-8, 8, 1601)
    weights = np.exp(-(inputs**2) / 2) / np.exp(-(inputs**2) / 2).sum()
    features = np.exp(-((inputs[:, None] - [-1, 1]) ** 2)) / math.sqrt(2)
    kept = np.ones(len(inputs))
    for _ in range(200):
        inverse = temperature / 100 * np.eye(2) + size * (features.T * weights * kept) @ features
        leverage = np.sum(features * np.linalg.solve(inverse, features.T).T, axis=1)
        kept = 1 / (1 + leverage)
    variance = size * (features @ np.linalg.solve(inverse, features.T)) ** 4 @ (weights * kept**2)
    expected = weights @ (leverage * kept**2 * variance) / (weights @ leverage)
    found = theory.cavity_fluctuation(basis_of("few-sets"), size, temperature)
    assert found == pytest.approx(expected, rel=0.1)  # as its docstring promises


def test_the_cavity_theory_has_a_note_where_it_is_far_too_high():
    summary = summary_of(awkward("cavity-too-high", sweep={"temperature": 0.141}))
    assert list(summary["cavity"] > 20 * summary["eps_g"]) == [True, False]
    assert list(summary["theory_note"].str.contains("cavity: the fluct")) == [True, False]


@pytest.mark.slow
def test_a_doubtful_plan_has_a_note_and_the_measured_one_is_right():
    spec = awkward("figure-1", sweep={"temperature": 0.001})
    plans = analysis.examples_needed(spec, 0.002, measure=True).set_index("theory")
    assert (plans["examples"]["cavity"], "measure it" in plans["note"]["cavity"]) == (42, True)
    assert abs(plans["examples"]["measured"] - 58) <= 1 + 4 * plans["examples_se"]["measured"]


@pytest.mark.parametrize("eps_g", [0.2, 0.11, 0.01])
@pytest.mark.slow
def test_a_measured_plan_matches_a_quadrature(eps_g):
    plan = analysis.examples_needed(case("rare-one-unit"), eps_g, measure=True).iloc[-1]
    truth = 5 if one_unit_truth(5) < eps_g else brentq(lambda n: one_unit_truth(n) - eps_g, 5, 99)
    assert plan["theory"] == "measured"
    margin = 4 * np.nan_to_num(plan["examples_se"])
    assert math.ceil(truth - margin) <= plan["examples"] <= math.ceil(truth + margin)


def test_an_error_under_the_best_students_is_never_reached():
    plans = analysis.examples_needed(case("unrealizable"), 1e-9, measure=True)
    assert set(plans["examples"]) == {math.inf}
