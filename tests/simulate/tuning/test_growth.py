"""The power law of a tuned network's forecast, against scikit-learn's variance on fresh rows."""

import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from simulate.tuning.growth import growth_of
from simulate.tuning.process import Sample
from theory.basis import Basis

ROWS, NOISE, TABLES = 120, 0.05, 12


@pytest.mark.parametrize(("kernel", "smoothness"), [("laplace", 0.5), ("matern32", 1.5)])
def test_the_power_law_passes_through_the_error_with_half_the_rows(kernel, smoothness):
    random, shape = np.random.default_rng(0), kernels.Matern(1.0, nu=smoothness)

    def drawn(count):
        return random.uniform(0, 4, (count, 1))

    def unlearnt_with(count):
        """One row of a table is left out, so its process has seen one fewer."""
        peer = GaussianProcessRegressor(shape, alpha=NOISE, optimizer=None)
        peer.fit(drawn(count - 1), np.zeros(count - 1))
        return np.mean(peer.predict(drawn(500), return_std=True)[1] ** 2)

    misses, falls = [], []
    for _ in range(TABLES):
        inputs = drawn(ROWS)
        labels = random.multivariate_normal(np.zeros(ROWS), shape(inputs) + NOISE * np.eye(ROWS))
        basis = Basis(inputs, 1.0, kernel=kernel, prior_kind="kernel")
        growth = growth_of(basis, NOISE, Sample(inputs, labels))
        half, whole = (NOISE + unlearnt_with(count) for count in (ROWS // 2, ROWS))
        misses.append(np.log(growth.retuned(ROWS / 2) / (half / whole)))
        falls.append(np.log(half / whole))
    assert abs(np.mean(misses)) < 4 * stats.sem(misses) < np.mean(falls)
