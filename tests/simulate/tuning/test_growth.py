"""The power law of a tuned network's forecast, against scikit-learn's variance on fresh rows."""

import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from analysis.predictions.tuned import Forecast
from simulate.tuning.growth import growth_of
from simulate.tuning.process import Process

ROWS, NOISE, TABLES = 120, 0.05, 12


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(
    ("kernel", "smoothness", "length", "inputs"),
    [("laplace", 0.5, 1.0, 1), ("matern32", 1.5, 1.0, 1), ("matern32", 1.5, 1000.0, 8)],
    ids=["rough", "smooth", "a plane"],
)
def test_the_power_law_gives_the_error_with_four_times_the_rows(kernel, smoothness, length, inputs):
    random = np.random.default_rng(0)
    shape = kernels.Matern(length, nu=smoothness) + kernels.DotProduct(0.0) * (1 / inputs) + 1

    def drawn(count):
        return random.uniform(-2, 2, (count, inputs))

    def error_with(count):
        peer = GaussianProcessRegressor(shape, alpha=NOISE, optimizer=None)
        peer.fit(drawn(count), np.zeros(count))
        return NOISE + np.mean(peer.predict(drawn(500), return_std=True)[1] ** 2)

    forecasts, doubled, truths = [], [], []
    for _ in range(TABLES):
        growth = growth_of(drawn(ROWS), Process(kernel, np.full(inputs, length), NOISE, 1.0))
        forecast = Forecast(1.0, 0.1, ROWS, *growth)
        forecasts.append(forecast.likely(4 * ROWS) ** 2)
        doubled.append(forecast._replace(exponent=2 * growth.exponent).likely(4 * ROWS) ** 2)
        truths.append(error_with(4 * ROWS) / error_with(ROWS))
    # A power law is not exact, so it is only asked to be far nearer than one of twice the power.
    assert abs(np.mean(forecasts) - np.mean(truths)) < (np.mean(truths) - np.mean(doubled)) / 2
    assert stats.ttest_ind(doubled, truths).statistic < -4
