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
from simulate.numerics.lanes import LANES, decay, load, matrix, store
from simulate.numerics.streams import normals, streams
from theory.jit import OPTIONS


@numba.njit(**OPTIONS)
def decay_in_place(row):
    for n in range(0, row.shape[1], LANES):
        store(row, 0, n, decay(load(row, 0, n)))


@numba.njit(**OPTIONS)
def factor_both_ways(rows, size, count, gram, root, inverse, product, reflected):
    linalg.add_gram(rows, size, count, gram)
    linalg.cholesky(gram, root, size, size)
    linalg.invert(root, inverse, size)
    linalg.multiply(root, inverse, product, size, size)
    linalg.absorb(reflected, rows, size, count)
    return linalg.condition(root, inverse, size)


def padded_copy(values):
    out = matrix(*values.shape)
    out[:, : values.shape[1]] = values
    return out


def test_decay_matches_exp_over_its_whole_range():
    special = [0.0, 5e-324, 1e-300, 745.1, 745.2, 750.6, 751, 1e300, np.inf, np.nan]
    values = np.concatenate(
        [special, np.geomspace(1e-20, 1, 10_000), np.linspace(0, 760, 1_000_003)]
    )
    row = padded_copy(values[None])
    decay_in_place(row)
    found, expected = row[0, : len(values)], np.exp(-values)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(values))
    assert np.nanmax(np.abs(found - expected) / np.spacing(expected)) <= 2
    assert (found[0], found[8]) == (1, 0)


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


def test_normals_are_numpys_own_tails_included():
    (stream,) = streams([("test",)])
    generator = np.random.SFC64()
    generator.state = generator.state | {"state": {"state": stream.copy()}}
    expected = np.random.Generator(generator).standard_normal(3_000_000)
    assert (np.abs(expected) > 4.5).sum() > 5
    found = np.concatenate([normals(stream, count) for count in (1, 999, 2_999_000)])
    np.testing.assert_allclose(found, expected, rtol=1e-11)


def test_streams_with_neighbouring_keys_are_unrelated():
    draws = np.array(
        [normals(stream, 2) for stream in streams((1, "chain", n) for n in range(20_000))]
    )
    assert len(np.unique(draws)) == draws.size
    assert stats.kstest(draws[:, 0], "norm").pvalue > 1e-4
    assert abs(np.corrcoef(draws[1:, 0], draws[:-1, 0])[0, 1]) < 4 / np.sqrt(len(draws))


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
        "decay or lapack or tails",
    ]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout
