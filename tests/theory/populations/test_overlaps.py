import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import theory
from tests.support import printed_overlaps
from theory.populations.gaussian.overlaps import hit_rates

RANDOM = np.random.default_rng(0)
STUDENT = theory.Network(RANDOM.normal(size=3), RANDOM.normal(size=(3, 2)), [0.7, 1.0, 2.5])
TEACHER = theory.Network(
    RANDOM.normal(size=5), RANDOM.normal(size=(5, 2)), RANDOM.uniform(0.6, 2, 5)
)
LINEAR = theory.LinearTarget([0.4, -1.3])

TICKS = np.linspace(-9, 9, 181)
PLANE = np.stack(np.meshgrid(TICKS, TICKS), axis=-1).reshape(-1, 2)
MASS = np.exp(-(PLANE**2).sum(axis=1) / 2) * (TICKS[1] - TICKS[0]) ** 2 / (2 * np.pi)


def bumps(network):
    return np.exp(-((PLANE[:, None] - network.centres) ** 2).sum(axis=-1) / network.widths**2)


def outputs(rule):
    if rule is LINEAR:
        return PLANE @ rule.gamma / np.sqrt(2)
    return bumps(rule) @ rule.weights / np.sqrt(len(rule.weights))


def test_i_matches_quadrature():
    found = theory.overlap_i(STUDENT.centres, STUDENT.widths, TEACHER.centres, TEACHER.widths)
    np.testing.assert_allclose(found, bumps(STUDENT).T * MASS @ bumps(TEACHER), rtol=1e-11)


def test_j_matches_quadrature():
    found = theory.overlap_j(STUDENT.centres, STUDENT.widths, LINEAR.gamma)
    np.testing.assert_allclose(found, bumps(STUDENT).T * MASS @ PLANE @ LINEAR.gamma, rtol=1e-11)


def test_hit_rates_match_quadrature():
    expected = (MASS @ bumps(STUDENT) ** 2) ** 2 / (MASS @ bumps(STUDENT) ** 4)
    np.testing.assert_allclose(hit_rates(STUDENT.centres, STUDENT.widths), expected, rtol=1e-11)


@pytest.mark.parametrize("target", [TEACHER, LINEAR])
def test_error_matches_quadrature(target):
    expected = MASS @ (outputs(STUDENT) - outputs(target)) ** 2 / 2
    assert theory.generalisation_error(STUDENT, target) == pytest.approx(expected, rel=1e-11)
    basis = theory.FixedBasis(STUDENT.centres, STUDENT.widths, target)
    assert basis.error(STUDENT.weights) == pytest.approx(expected, rel=1e-11)
    np.testing.assert_allclose(target(PLANE), outputs(target), atol=1e-14)


@pytest.mark.parametrize(("inputs", "width"), [(2, 1e-7), (2, 1e6), (400, 1.0), (400, 20.0)])
def test_i_keeps_its_digits_where_the_printed_form_does_not(inputs, width):
    centres = np.random.default_rng(1).normal(size=inputs) + np.array([[0], [min(width, 0.1) / 2]])
    with mpmath.workdps(80):
        expected = np.array(
            printed_overlaps(centres, [width] * 2, centres, [width] * 2).tolist(), float
        )
    np.testing.assert_allclose(
        theory.overlap_i(centres, width, centres, width), expected, rtol=1e-12
    )


@given(
    arrays(float, (4, 3), elements=st.floats(-4, 4)),
    arrays(float, 4, elements=st.floats(0.05, 20)),
)
def test_overlaps_form_a_gram_matrix(centres, widths):
    gram = theory.overlap_i(centres, widths, centres, widths)
    np.testing.assert_allclose(gram, gram.T, rtol=1e-12)
    assert np.linalg.eigvalsh(gram)[0] > -1e-14 * gram.max()
    assert gram.max() <= 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: theory.Network([1], [[0]], 0), "widths must be positive"),
        (lambda: theory.Network([1, 2], [[0]], 1), "2 weights for 1 centres"),
        (lambda: theory.Network([1], [0], 1), "centres must be a 2-d array"),
        (lambda: theory.Network([np.nan], [[0]], 1), "weights must be finite"),
        (lambda: theory.generalisation_error(STUDENT, theory.LinearTarget([1])), "inputs differ"),
        (lambda: theory.FixedBasis([[0, 0]], 1, LINEAR, prior=0), "prior must be positive"),
        (lambda: theory.high_t(theory.FixedBasis([[0, 0]], 1, LINEAR), 5, -1), "temperature"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
