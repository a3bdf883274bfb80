import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from simulate.numerics import linalg
from simulate.numerics.elementary import decay, halved, log, sine_and_cosine
from simulate.numerics.lanes import LANES, load, matrix, padded_copy, store
from simulate.numerics.streams import normals, streams
from theory.compiling.jit import OPTIONS


@numba.njit(**OPTIONS)
def apply_to_first_row(rows):
    for n in range(0, rows.shape[1], LANES):
        values = load(rows, 0, n)
        sine, cosine = sine_and_cosine(values)
        for row, result in enumerate((decay(values), log(values), sine, cosine, halved(values))):
            store(rows, row, n, result)


def elementary(values):
    """Their decay, log, sine and cosine, and 2 to the power of minus each."""
    rows = padded_copy(np.tile(values, (5, 1)))
    apply_to_first_row(rows)
    return rows[:, : len(values)]


@numba.njit(**OPTIONS)
def factor_both_ways(rows, size, count, gram, root, inverse, product, reflected):
    linalg.add_products(rows, rows, count, gram, linalg.UPPER)
    linalg.cholesky(gram, root, size, size)
    linalg.invert(root, inverse, size)
    linalg.multiply(root, inverse, product, size, size)
    linalg.absorb(reflected, rows, size, count)
    return linalg.condition(root, inverse, size)


@pytest.mark.parametrize(("row", "exact"), [(0, np.exp), (4, np.exp2)])
def test_the_exponentials_are_right_over_their_whole_range(row, exact):
    special = [0.0, 5e-324, 1e-300, 745.1, 745.2, 750.6, 1083, 1e300, np.inf, np.nan]
    values = np.concatenate(
        [special, np.geomspace(1e-20, 1, 10_000), np.linspace(0, 1100, 1_000_003)]
    )
    found, expected = elementary(values)[row], exact(-values)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(values))
    assert np.nanmax(np.abs(found - expected) / np.spacing(expected)) <= 2
    assert (found[0], found[8]) == (1, 0)


@numba.njit(**OPTIONS)
def products_of_a_triangle(triangle, size, squared, gram):
    linalg.multiply(triangle, triangle, squared, size, size, linalg.BOTH_UPPER)
    linalg.add_products(triangle, triangle, size, gram, linalg.BOTH_UPPER)


@given(st.integers(1, 70))
def test_only_the_zeros_of_triangles_are_skipped(size):
    triangle = np.triu(np.random.default_rng(size).normal(size=(size, size)))
    squared, gram = matrix(size, size), matrix(size, size)
    products_of_a_triangle(padded_copy(triangle), size, squared, gram)
    np.testing.assert_allclose(squared[:, :size], triangle @ triangle, atol=1e-12)
    np.testing.assert_allclose(gram[:, :size], np.triu(triangle @ triangle.T), atol=1e-12)


@given(st.integers(1, 40), st.integers(3, 70))
def test_the_factorisations_match_lapack(size, extra):
    values = np.random.default_rng(size).normal(size=(size, size + extra))
    outputs = [matrix(size, size) for _ in range(5)]
    condition = factor_both_ways(padded_copy(values), size, size + extra, *outputs)
    gram, root, inverse, product, reflected = (output[:, :size] for output in outputs)
    expected = np.linalg.cholesky(values @ values.T, upper=True)
    np.testing.assert_allclose(gram, np.triu(values @ values.T), atol=1e-11)
    np.testing.assert_allclose(root, expected, atol=1e-11)
    np.testing.assert_allclose(inverse, np.linalg.inv(expected), atol=1e-11)
    np.testing.assert_allclose(product, np.eye(size), atol=1e-11)
    np.testing.assert_allclose(
        reflected * np.sign(reflected.diagonal())[:, None], expected, atol=1e-11
    )
    scaled = expected / np.linalg.norm(expected, axis=0)
    assert condition == pytest.approx(np.linalg.norm(np.linalg.inv(scaled)))


def test_log_matches_the_library_over_its_whole_range():
    values = np.concatenate(
        [
            np.geomspace(2.3e-308, 1e308, 300_000),
            np.linspace(0.5, 1, 300_000),
            1 - np.arange(99) / 2**52,
        ]
    )
    assert (
        np.abs(elementary(values)[1] - np.log(values)) <= 4 * np.spacing(np.abs(np.log(values)))
    ).all()


def test_sine_and_cosine_match_the_library_over_their_whole_range():
    angles = np.linspace(-np.pi / 2, np.pi / 2, 300_001)
    np.testing.assert_allclose(
        elementary(angles)[2:4], [np.sin(angles), np.cos(angles)], rtol=0, atol=6e-16
    )


def test_normals_are_box_muller_on_numpys_generator():
    (stream,) = streams([("test",)])
    words = []
    for state in stream.view(np.uint64)[:4].T:
        generator = np.random.SFC64()
        generator.state = generator.state | {"state": {"state": state.copy()}}
        words.append(generator.random_raw(8 * 1000))
    radial, angular = np.transpose(words).reshape(1000, 2, 4, 16).swapaxes(0, 1)
    radius, angle = (
        np.sqrt(-2 * np.log(1 - (radial >> 12) / 2**52)),
        np.pi * ((angular >> 12) / 2**52 - 0.5),
    )
    expected = np.stack(
        [radius * np.sin(angle), radius * np.cos(angle) * (-1.0) ** (angular & 1)], axis=2
    )
    found = np.concatenate([normals(stream[None], count)[0] for count in (1, 999, 127_000)])
    np.testing.assert_allclose(found, expected.ravel(), rtol=0, atol=1e-14)


def test_normals_have_the_right_body_and_tails():
    draws = normals(streams([("tails",)]), 10_000_000)[0]
    edges = np.concatenate([[-np.inf], np.arange(-4.5, 4.6, 0.25), [np.inf]])
    counts = np.histogram(draws, edges)[0]
    assert stats.chisquare(counts, len(draws) * np.diff(stats.norm.cdf(edges))).pvalue > 1e-4
    assert (
        stats.chisquare(counts, len(draws) * np.diff(stats.norm.cdf(edges / 1.003))).pvalue < 1e-4
    )
    for lag in 1, 16, 32:  # the next lane, the other half of a pair, and the next pair
        assert abs(np.corrcoef(draws[lag:] ** 2, draws[:-lag] ** 2)[0, 1]) < 4 / np.sqrt(len(draws))


def test_streams_with_neighbouring_keys_are_unrelated():
    draws = normals(streams((1, "chain", n) for n in range(20_000)), 2)
    assert len(np.unique(draws)) == draws.size
    assert stats.kstest(draws[:, 0], "norm").pvalue > 1e-4
    assert abs(np.corrcoef(draws[1:, 0], draws[:-1, 0])[0, 1]) < 4 / np.sqrt(len(draws))


def test_a_key_means_the_same_in_python_and_in_numpy():
    plain, typed = streams([(3, "chain", 0.5), (np.int64(3), np.str_("chain"), np.float64(0.5))])
    assert plain.tobytes() == typed.tobytes()


@pytest.mark.slow
def test_they_work_on_a_cpu_with_no_vector_extensions():
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "range or lapack or box_muller",
    ]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "6 passed" in done.stdout, done.stdout
