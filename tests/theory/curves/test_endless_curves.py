import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import analysis
import simulate
import theory
from simulate.models.problem import problem_of
from simulate.tables.selection import select
from tests.support import case, run
from theory.curves import endless


def student_of(name, **changes):
    return problem_of(case(name, **changes)).model.regression


def laplace_spectrum(width, count=20_000):
    """That of exp(-|x - x'| / width) on [0, 1], from its transcendental equation."""
    orders = np.pi * np.arange(count)
    frequencies = optimize.fixed_point(lambda w: orders + 2 * np.arctan2(1, w * width), orders + 1)
    return 2 * width / (1 + (frequencies * width) ** 2)


def assert_same_curves(student, spectrum, sizes, temperature, names, rtol):
    for name in names:
        found = endless.CURVES_OF_KERNELS[name](student, sizes, temperature)
        exact = getattr(theory, name)(spectrum, sizes, temperature)
        for error in "eps_g", "eps_bayes", "eps_t":
            assert_allclose(getattr(found, error), getattr(exact, error), rtol=rtol)


def test_nodes_give_the_curves_of_the_exact_spectrum_in_one_dimension():
    eigenvalues = laplace_spectrum(0.1)
    spectrum = theory.Spectrum(eigenvalues, eigenvalues, prior=1, noise=0.2)
    student = student_of("matched-process")
    assert_same_curves(student, spectrum, [4, 64], 0.04, ["high_t_prior", "replica"], 0.02)
    modes, powers = endless.leading_modes(student)
    assert len(modes) > 50
    assert_allclose([modes[:50], powers[:50]], [eigenvalues[:50]] * 2, rtol=0.02)


def test_and_in_forty_where_the_nodes_own_spectrum_does_not():
    """The Gaussian kernel on Gaussian inputs has a geometric spectrum (Zhu and others, 1998)."""
    inputs, width, degrees = 40, 7.0, np.arange(5)
    root = math.sqrt(1 / 16 + 1 / (2 * width**2))
    ratio = 1 / width**2 / (1 / 4 + 1 / width**2 + root)
    counts = special.comb(inputs + degrees - 1, degrees).astype(int)
    eigenvalues = np.repeat((1 - ratio) ** inputs * ratio**degrees, counts)
    eigenvalues = np.append(eigenvalues, np.full(10**5, (1 - eigenvalues.sum()) / 10**5))
    spectrum = theory.Spectrum(eigenvalues, eigenvalues, prior=1, noise=0.1)
    changes = {"student": {"inputs": inputs, "widths": width}, "target": {"kind": "process"}}
    student = student_of("endless-tanh", **changes)
    assert_same_curves(student, spectrum, [20, 200], 0.01, ["replica"], 0.04)

    raw = theory.Spectrum(*next(student.nodes()).spectrum, prior=1, noise=0.1)
    errors = [theory.replica(each, 200, 0.01).eps_g for each in (raw, spectrum)]
    assert errors[0] / errors[1] != pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_cavity_is_near_the_truth_in_many_dimensions_and_says_where_it_ends():
    changes = {"student": {"inputs": 20, "widths": 6}, "target": {"formula": "tanh(x1) + x2 * x3"}}
    spec = case("endless-tanh", sweep={"examples": [30, 120], "training_sets": 200}, **changes)
    summary = analysis.summarise(spec, run(spec))
    for error, name in ("eps_g", "cavity"), ("eps_bayes",) * 2, ("eps_t",) * 2:
        predicted = summary[name if name == "cavity" else f"cavity_{name}"]
        assert_allclose(predicted, summary[error], rtol=0.05)
    assert (summary["high_t_prior"].fillna(0) < summary["eps_g"] / 2).all()
    beyond = endless.cavity(problem_of(spec).model.regression, 2000, 0.01)
    assert math.isnan(beyond.eps_g) and beyond.reason == endless.TOO_FEW_NODES


def test_on_a_table_every_theory_is_that_of_a_unit_on_each_row():
    x = np.random.default_rng(0).normal(size=(3, 60))
    table = pd.DataFrame({"a": x[0], "b": x[1], "y": np.sin(2 * x[0]) + 0.3 * x[2]})
    written = {
        "data": {"table": table, "label": "y"},
        "student": {"units": math.inf, "kernel": "laplace", "widths": 2.0},
        "prior": {"kind": "kernel", "weights": 1.5},
        "sweep": {"examples": [5, 30, 60, 90], "temperature": 0.5},
    }
    spec = simulate.load_spec(written)
    centres = select(spec.data).inputs
    finite = simulate.load_spec(written, {"student": {"units": 60, "centres": centres}})
    found, expected = analysis.theory_table(spec), analysis.theory_table(finite)
    columns = found.select_dtypes("number").columns
    assert {"cavity_eps_t", "replica_eps_bayes", "high_t_prior", "held_out_se"} <= {*columns}
    assert_allclose(
        found[columns].drop(columns="eps_0_se"),
        expected[columns].drop(columns="eps_0_se"),
        rtol=2e-3,
        atol=1e-12,
    )


def test_the_examples_needed_are_where_the_curve_crosses():
    spec = case("endless-tanh")
    plans = analysis.examples_needed(spec, 0.02).set_index("theory")["examples"]
    assert list(plans.index) == ["high_t_prior", "replica", "cavity"]
    student = problem_of(spec).model.regression
    for name, size in plans.items():
        before, there = endless.CURVES_OF_KERNELS[name](student, [size - 1, size], 0.01).eps_g
        assert before > 0.02 >= there
