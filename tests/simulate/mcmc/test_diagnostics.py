import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from simulate.mcmc.diagnostics import add_draws, blank_sums, estimate


def diagnose(draws, piece=10**9):
    """The estimates for draws over (chain, draw), as the second of two systems."""
    chains, length = draws.shape
    sums = blank_sums(systems=2, chains=chains, draws=length, averaged=0, watched=0)
    for chain, series in enumerate(draws):
        for first in range(0, length, piece):
            add_draws(sums, 1, chain, first, series[first : first + piece, None].copy())
    return type(found := estimate(sums))(*(column[1, 0] for column in found))


def autoregressive(correlation, length, seed=0):
    noise = np.random.default_rng(seed).normal(size=(4, length + 1000))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[:, 1000:]


@pytest.mark.parametrize("correlation", [-0.5, 0.0, 0.9, 0.98])
def test_the_error_allows_for_autocorrelation(correlation):
    variances = np.array(
        [diagnose(autoregressive(correlation, 4000, seed)).error ** 2 for seed in range(100)]
    )
    expected = (1 + correlation) / (1 - correlation) / 16_000
    # Geyer's truncation errs on the safe side, by about a tenth.
    assert (
        -4 * variances.std() / 10
        < variances.mean() - expected
        < 0.1 * expected + 4 * variances.std() / 10
    )


def test_r_hat_and_ess_match_arviz():
    draws = autoregressive(0.9, 4000) + np.array([[0], [0], [0], [0.3]])
    assert diagnose(draws).r_hat == pytest.approx(array_stats.rhat(draws, method="split"), rel=1e-9)
    chains = [autoregressive(0.9, 4000, seed) for seed in range(30)]
    ratios = np.array(
        [diagnose(draws).ess / array_stats.ess(draws, method="mean") for draws in chains]
    )
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / np.sqrt(30)


@given(st.sampled_from([1e-18, 1e18]), st.floats(-1e6, 1e6), st.integers(1, 700))
def test_nothing_depends_on_scale_offset_or_chunks(scale, offset, piece):
    draws = autoregressive(0.8, 601)
    plain, changed = diagnose(draws), diagnose(scale * (draws + offset), piece)
    assert (changed.ess, changed.r_hat, changed.error / scale) == pytest.approx(
        (plain.ess, plain.r_hat, plain.error), rel=1e-6
    )
    assert plain.mean == pytest.approx(draws.mean())


def test_one_stuck_chain_is_seen_even_at_the_mean():
    draws = autoregressive(0.0, 1000)
    assert diagnose(draws).r_hat < 1.01
    draws[2] = 0.001
    assert diagnose(draws).r_hat == np.inf


def test_a_constant_chain_has_no_effective_samples():
    assert np.isnan(diagnose(np.full((4, 100), 0.3)).ess)
