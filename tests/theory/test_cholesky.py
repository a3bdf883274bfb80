import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from theory.cholesky import Cholesky, multiply


def covariance_of(size):
    rows = np.random.default_rng(size).normal(size=(size, size + 2))
    return rows @ rows.T + np.eye(size)


def with_rubbish_above(matrix, padding):
    """Only the lower triangle may be read, and rows may be longer than the matrix is wide."""
    room = np.full((len(matrix), len(matrix) + padding), np.nan)
    lower = np.tril_indices(len(matrix))
    room[lower] = matrix[lower]
    return room[:, : len(matrix)]


@given(st.integers(1, 40), st.integers(0, 5))
def test_every_leading_block_is_solved_as_if_it_were_alone(size, padding):
    covariance, labels = covariance_of(size), np.arange(size)
    factor = Cholesky(with_rubbish_above(covariance, padding))
    assert_allclose(factor.solve(labels), np.linalg.solve(covariance, labels), atol=1e-10)
    assert_allclose(np.tril(factor.whiten(covariance.copy())), np.eye(size), atol=1e-10)
    root, sizes = factor.inverted(), sorted({1, size // 2 + 1, size})
    for count, precisions in zip(sizes, root.precisions(sizes), strict=True):
        block = covariance[:count, :count]
        assert_allclose(precisions[:count], np.linalg.inv(block).diagonal())
        assert 2 * factor.log_pivots[:count].sum() == pytest.approx(np.linalg.slogdet(block)[1])
    lower = np.linalg.cholesky(covariance)
    assert_allclose(multiply(root.lower, lower.copy()), np.eye(size), atol=1e-10)
    assert_allclose(root.inverse(), np.tril(np.linalg.inv(covariance)), atol=1e-12)


@pytest.mark.parametrize("rank", [1, 7, 300, 599])
def test_the_rows_before_one_that_fails_keep_their_factor(rank):
    covariance = covariance_of(600)
    covariance[rank, rank] = 0.0
    factor = Cholesky(covariance.copy())
    assert factor.rank == rank
    expected = np.linalg.inv(np.linalg.cholesky(covariance[:rank, :rank]))
    assert_allclose(factor.inverted().lower, expected, atol=1e-12)
    with pytest.raises(np.linalg.LinAlgError):
        Cholesky.of_all(covariance)
