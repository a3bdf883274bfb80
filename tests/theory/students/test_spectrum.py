"""A student of eigenvalues alone, against a whole basis, simulation and known exponents."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import theory
from tests.support import basis_of
from theory import Spectrum

RANKS = np.arange(1.0, 201)


@pytest.mark.parametrize("curve", ["high_t", "high_t_prior", "annealed", "replica"])
@pytest.mark.parametrize("name", ["unrealizable", "noisy"])
def test_it_has_the_curves_of_the_basis_whose_spectrum_it_is(name, curve):
    basis = basis_of(name)
    arrays = np.append(basis.eigenvalues, 0), np.append(basis.target_powers, 2 * basis.eps_0)
    student = Spectrum(*(each[::-1] for each in arrays), basis.prior, basis.noise)
    point = [[3], [40], [900]], [0, 0.01, 2]
    found, expected = (getattr(theory, curve)(each, *point) for each in (student, basis))
    for column in "eps_g", "eps_t", "eps_bayes":
        np.testing.assert_allclose(getattr(found, column), getattr(expected, column), rtol=1e-9)


@pytest.mark.parametrize("curve", ["high_t_in_time", "replica_in_time"])
def test_it_has_their_curves_in_time_too(curve):
    basis = basis_of("realizable")
    student = Spectrum(basis.eigenvalues, basis.target_powers, basis.prior)
    found, expected = (getattr(theory, curve)(each, 40, 0.1, [0, 30]) for each in (student, basis))
    np.testing.assert_allclose(found.eps_g, expected.eps_g, rtol=1e-7)


def test_replica_is_ridge_regression_on_gaussian_features_where_the_high_t_limit_is_not():
    random, eigenvalues, powers = np.random.default_rng(0), RANKS**-1.2, RANKS**-1.5
    errors = []
    for _ in range(100):
        white = random.normal(size=(60, 200))
        features, labels = (
            white * eigenvalues**0.5,
            white @ powers**0.5 + 0.3 * random.normal(size=60),
        )
        weights = np.linalg.solve(features @ features.T + 0.05 * np.eye(60), labels) @ features
        errors.append(np.sum((weights * eigenvalues**0.5 - powers**0.5) ** 2) / 2)
    student = Spectrum(eigenvalues, powers, prior=1, noise=0.3)
    for curve, agrees in (theory.replica, True), (theory.high_t_prior, False):
        z = stats.ttest_1samp(errors, curve(student, 60, 0.05).eps_bayes).statistic
        assert (abs(z) < 4) == agrees


@pytest.mark.parametrize(("capacity", "source"), [(2.0, 0.5), (1.5, 0.8), (1.5, 2.0)])
def test_with_no_ridge_or_noise_the_exponent_is_that_of_cui_and_others(capacity, source):
    ranks = np.arange(1.0, 10**6 + 1)
    student = Spectrum(ranks**-capacity, ranks ** -(1 + 2 * capacity * source), prior=1)
    few, many = theory.replica(student, [300, 600], 0).eps_bayes
    assert math.log2(few / many) == pytest.approx(2 * capacity * min(source, 1), rel=0.05)


@given(st.floats(0.5, 3), st.floats(1, 1000), st.floats(0.01, 1))
def test_a_target_from_the_prior_makes_a_draw_twice_as_bad_as_the_mean(capacity, examples, noise):
    student = Spectrum(RANKS**-capacity, RANKS**-capacity, prior=1, noise=noise)
    found = theory.replica(student, examples, noise**2)
    assert (found.eps_g, found.eps_t) == pytest.approx((2 * found.eps_bayes, noise**2 / 2))


@pytest.mark.parametrize("curve", ["asymptotic", "cavity", "cavity_in_time"])
def test_a_curve_that_needs_more_says_so(curve):
    point = (400, 0.1, 5.0) if curve.endswith("time") else (400, 0.1)
    found = getattr(theory, curve)(Spectrum(1 / RANKS, 1 / RANKS, prior=1), *point)
    assert math.isnan(found.eps_g) and "only their eigenvalues" in found.reason


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 2], [1]),
        ([1, -1], [1, 1]),
        ([0], [1]),
        ([1], [math.nan]),
        ([1], [1], 0),
        ([1], [1], 1, -1),
    ],
)
def test_what_is_no_spectrum_is_refused(arguments):
    with pytest.raises(ValueError, match=r"eigenvalues|target_powers|prior|noise"):
        Spectrum(*arguments)
