import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import theory
from tests.support import basis_of, case, precise_moments
from theory.populations.gaussian import factorisation


def draw(seed, units, inputs, width):
    random = np.random.default_rng(seed)
    return theory.Network(random.normal(size=units), random.normal(size=(units, inputs)), width)


def precise_optimum(basis):
    with mpmath.workdps(400):
        sigma, cross, power = precise_moments(basis.centres, basis.widths, basis.target)
        weights = mpmath.lu_solve(sigma, cross)
        return float((power - mpmath.fdot(cross, weights)) / 2), np.array(list(weights), float)


@pytest.mark.parametrize(
    ("centres", "width", "target"),
    [
        pytest.param(draw(0, 6, 2, 1).centres, 1.0, draw(1, 4, 2, 1.3), id="ordinary"),
        pytest.param(draw(0, 12, 2, 1).centres, 300.0, draw(1, 4, 2, 1.3), id="very wide"),
        pytest.param(draw(0, 6, 2, 1).centres, 1e-6, draw(1, 4, 2, 1.3), id="very narrow"),
        pytest.param([[0.3], [0.3 + 1e-15], [1.0]], 1.0, draw(1, 4, 1, 0.8), id="nearly equal"),
        pytest.param([[0.3], [25.0]], 1.0, draw(1, 4, 1, 0.8), id="far"),
        pytest.param(draw(0, 5, 300, 1).centres, 17.0, draw(1, 4, 300, 17.0), id="p = 300"),
        pytest.param(draw(0, 5, 300, 1).centres, 1.0, draw(1, 4, 300, 1.0), id="p = 300, narrow"),
    ],
)
def test_the_optimum_has_certain_digits(centres, width, target):
    basis = theory.FixedBasis(centres, width, target)
    eps_0, weights = precise_optimum(basis)
    assert basis.eps_0 == pytest.approx(eps_0, rel=1e-9, abs=0)
    np.testing.assert_allclose(basis.optimal_weights, weights, rtol=1e-7)


@given(st.integers(0, 1000), st.integers(1, 7), st.floats(0.3, 6))
def test_eps_0_is_right_whichever_arithmetic_was_chosen(seed, units, width):
    basis = theory.FixedBasis(draw(seed, units, 2, 1).centres, width, draw(seed + 1, 3, 2, 1.1))
    assert basis.eps_0 == pytest.approx(precise_optimum(basis)[0], rel=1e-9, abs=0)


def test_float64_serves_for_a_tame_basis(monkeypatch):
    monkeypatch.setattr(factorisation, "MAX_BALL_UNITS", 0)
    assert theory.FixedBasis([[-1.0], [1.0]], 1.0, theory.LinearTarget([1.0])).certain


def test_a_realizable_target_has_no_error_at_all():
    target = draw(2, 50, 2, 1.0)
    spare = np.vstack([target.centres[::-1], [[0.0, 0.0]]])
    basis = theory.FixedBasis(spare, 1.0, target)
    assert basis.eps_0 == 0
    assert basis.error(basis.optimal_weights) == 0
    np.testing.assert_allclose(basis.optimal_weights, [*target.weights[::-1] * np.sqrt(51 / 50), 0])


def test_duplicates_lower_the_rank_and_near_duplicates_do_not():
    target = draw(1, 4, 1, 0.8)
    single, twice, near = (
        theory.FixedBasis([[0.0], [1.0], *extra], 1.0, target)
        for extra in ([], [[1.0]], [[1 + 1e-9]])
    )
    assert (twice.rank, near.rank) == (2, 3)
    assert twice.eps_0 == pytest.approx(single.eps_0, rel=1e-9)
    assert near.eps_0 < 0.99 * single.eps_0
    assert theory.high_t(twice, 10, 1).excess == 2 / 20
    assert twice.error(twice.optimal_weights) == pytest.approx(twice.eps_0)


def test_the_least_eigenvalue_keeps_its_digits():
    basis, target = basis_of("close-centres"), case("close-centres").target.rule
    with mpmath.workdps(60):
        sigma = precise_moments(basis.centres, basis.widths, target)[0]
        expected = sorted(map(float, mpmath.eigsy(sigma, eigvals_only=True)))
    np.testing.assert_allclose(np.sort(basis.spectrum.scales**2), expected, rtol=1e-10)


def test_past_the_size_limit_nodes_take_over(monkeypatch):
    target, student = draw(1, 4, 2, 1.0), draw(0, 50, 2, 3.0)
    certain = theory.FixedBasis(student.centres, 3.0, target, prior=1)
    monkeypatch.setattr(factorisation, "MAX_BALL_UNITS", 10)
    basis = theory.FixedBasis(student.centres, 3.0, target, prior=1)
    assert basis.population.node_count
    assert theory.replica(basis, 100, 1).eps_g == pytest.approx(
        theory.replica(certain, 100, 1).eps_g, rel=1e-4
    )
    assert basis.error(student.weights) == pytest.approx(
        theory.generalisation_error(student, target), rel=1e-4
    )


def test_units_that_the_data_never_meet_are_pointed_out():
    target = draw(0, 3, 900, 1.0)
    basis = theory.FixedBasis(target.centres, 1.0, theory.LinearTarget(np.ones(900)), prior=1)
    assert "widths near 30" in basis.warning
    assert theory.high_t_prior(basis, 100, 1).eps_g == pytest.approx(0.5)
