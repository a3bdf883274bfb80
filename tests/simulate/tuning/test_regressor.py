"""The tuned network as a scikit-learn estimator, against that library and against fresh rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import GroupKFold, cross_val_score, learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.troubles import TROUBLES
from simulate import RBFRegressor
from simulate.tuning.scaling import RootScaling, Scaling

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * RANDOM.normal(size=80)


def fitted(name, seed):
    """A network on one table of a kind, and the inputs and labels of fresh rows."""
    table, (fresh,) = TROUBLES[name].table(np.random.default_rng(seed))
    network = RBFRegressor().fit(table.drop(columns="y"), table["y"])
    return network, fresh.drop(columns="y"), fresh["y"].to_numpy()


@parametrize_with_checks([RBFRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_with_cross_validation_and_learning_curves():
    pipeline = make_pipeline(StandardScaler(), RBFRegressor())
    groups = np.arange(80) // 4
    routed = {"rbfregressor__groups": groups}
    scores = cross_val_score(pipeline, X, Y, groups=groups, cv=GroupKFold(3), params=routed)
    assert scores.min() > 0.9
    _, _, scores = learning_curve(RBFRegressor(), X, Y, train_sizes=[8, 50], cv=3)
    assert (scores[0] < scores[1]).all()


def test_it_predicts_the_same_after_pickling_and_from_its_choices_alone(monkeypatch):
    network = RBFRegressor().fit(X, Y)
    expected = network.predict(X[:5] + 0.1, return_std=True)
    monkeypatch.delattr("simulate.tuning.choosing.Search.choose")
    for other in (
        pickle.loads(pickle.dumps(network)),
        RBFRegressor(choices=network.choices_).fit(X, Y),
    ):
        np.testing.assert_array_equal(other.predict(X[:5] + 0.1, return_std=True), expected)


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_with_a_unit_at_every_row_it_is_scikit_learns_process():
    network = RBFRegressor(kernel="matern32", units=80, ridge=0.02).fit(X, Y)
    process, scaler = network.choices_.process, StandardScaler().fit(X)
    line = process.linear / 2 * kernels.DotProduct(0.0) + 1
    shape = kernels.Matern(process.lengths, nu=1.5) + line + kernels.WhiteKernel(0.02)
    peer = GaussianProcessRegressor(shape, alpha=0, optimizer=None, normalize_y=True)
    fresh = 2 * RANDOM.normal(size=(30, 2))
    expected, spread = peer.fit(scaler.transform(X), Y).predict(scaler.transform(fresh), True)
    mean, sd = network.predict(fresh, return_std=True)
    np.testing.assert_allclose(mean, expected, atol=1e-7)
    np.testing.assert_allclose(sd / sd[0], spread / spread[0], rtol=1e-6)


@settings(max_examples=8)
@given(st.floats(-6, 6), st.floats(-1000, 1000), st.floats(-6, 6))
def test_the_units_of_the_columns_change_no_prediction(log_unit, origin, log_label_unit):
    unit, label_unit = 10**log_unit, 10**log_label_unit
    expected = RBFRegressor().fit(X[:40], Y[:40]).predict(X[40:])
    moved = (X + origin) * unit
    found = RBFRegressor().fit(moved[:40], (Y[:40] + origin) * label_unit).predict(moved[40:])
    np.testing.assert_allclose(found / label_unit - origin, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("Fine ripples", 0.3),
        ("Inputs over five decades", 0.12),
        ("The sum of 35 inputs", 2.9),
        ("Noise alone", 1.1),
        ("A log-normal label", 42),
        ("Rounded copies", 0.65),
    ],
)
def test_the_error_on_fresh_rows_is_near_what_the_rule_allows(name, most):
    errors = []
    for seed in range(5):
        network, inputs, labels = fitted(name, seed)
        errors.append(np.sqrt(np.mean((network.predict(inputs) - labels) ** 2)))
    assert np.median(errors) < most


def test_a_value_outside_a_logarithms_domain_gets_an_answer_and_a_wider_sd():
    network, inputs, _ = fitted("Inputs over five decades", 0)
    assert network.choices_.transformed.all()
    mean, sd = network.predict(inputs[:3].assign(x0=[1.0, 0.0, -5.0]), return_std=True)
    assert np.isfinite(mean).all() and sd[0] < sd[1] < sd[2]


def test_the_logarithm_of_a_label_gives_log_normal_moments_and_no_explosion():
    labels = np.exp(Y)[:, None]
    scaling = Scaling(labels, np.array([True]))
    (near, far), (sd, _) = scaling.moments(np.array([0.5, 30.0]), np.array([0.04, 0.04]))
    expected = stats.lognorm(0.2 * Y.std(), scale=np.exp(Y.mean() + 0.5 * Y.std()))
    assert (near, sd) == pytest.approx((expected.mean(), expected.std()))
    assert labels.max() < far < 200 * labels.max()


def test_the_root_of_a_label_gives_the_moments_of_a_square():
    roots = 3 + Y
    scaling = RootScaling(roots[:, None] ** 2, np.array([True]))
    (mean,), (sd,) = scaling.moments(np.array([0.5]), np.array([0.25]))
    spread = 0.5 * np.abs(roots).std()
    centre = np.abs(roots).mean() + spread
    expected = stats.ncx2(1, (centre / spread) ** 2, scale=spread**2)
    assert (mean, sd) == pytest.approx((expected.mean(), expected.std()))


def test_the_sd_follows_the_noise_and_stays_even_where_that_is():
    covered = []
    for seed in range(8):
        network, inputs, labels = fitted("Uneven noise", seed)
        mean, sd = network.predict(inputs, return_std=True)
        is_noisy, misses = inputs["x0"] > 0.8, np.abs(mean - labels)
        evenly = misses < 1.96 * np.sqrt(np.mean(sd**2))
        covered.append([(misses < 1.96 * sd)[is_noisy].mean(), evenly[is_noisy].mean()])
    own, even = stats.ttest_1samp(covered, 0.95).statistic
    assert abs(own) < 4 < -even
    assert not any(fitted("Fine ripples", seed)[0].uneven_noise_ for seed in range(3))


def test_wild_labels_are_found_and_no_others():
    table, _ = TROUBLES["Every row twice"]._replace(rows=200, spoil=lambda t: t).table(RANDOM)
    inputs, labels, wild = table.drop(columns="y"), table["y"].copy(), np.arange(3, 200, 25)
    assert not len(RBFRegressor().fit(inputs, labels).wild_rows_)
    labels[wild] += np.resize([100, -60], len(wild))
    np.testing.assert_array_equal(RBFRegressor().fit(inputs, labels).wild_rows_, wild)


def test_copies_of_rows_change_nothing():
    twice = RBFRegressor().fit(np.vstack([X, X.round(3)]), np.r_[Y, Y.round(3)])
    np.testing.assert_allclose(twice.predict(X + 0.1), RBFRegressor().fit(X, Y).predict(X + 0.1))


def test_a_long_table_is_trained_on_all_of_its_rows():
    x = np.random.default_rng(1).normal(size=(12_000, 1))
    noise = np.random.default_rng(2).normal(size=12_000)
    network = RBFRegressor(kernel="matern52", lengths=1000.0).fit(x, 2 * x[:, 0] + noise)
    slope, origin = np.polyfit(x[:, 0], 2 * x[:, 0] + noise, 1)
    np.testing.assert_allclose(network.predict([[0.0], [1.0]]), [origin, origin + slope], atol=2e-3)


def test_a_constant_label_and_a_constant_input_are_learnt():
    inputs = pd.DataFrame({"a": X[:, 0], "b": 3.0})
    mean, sd = RBFRegressor().fit(inputs, np.full(80, 0.1)).predict(inputs[:2], return_std=True)
    assert (*mean, *sd) == pytest.approx((0.1, 0.1, 0, 0))


@pytest.mark.parametrize(
    "arguments",
    [
        {"kernel": "cubic"},
        {"lengths": [1, 2, 3]},
        {"lengths": 0},
        {"ties": [0]},
        {"units": 0},
        {"centres": "anywhere"},
        {"ridge": -1},
        {"prior": "flat"},
    ],
)
def test_a_wrong_argument_is_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        RBFRegressor(**arguments).fit(X, Y)


@pytest.mark.parametrize("power", [-200, -90, 90, 200])
def test_extreme_units_give_the_same_network_or_are_refused(power):
    inputs, labels, unit = X[:40], Y[:40], 10.0**power
    if abs(power) > 100:
        with pytest.raises(ValueError, match="must lie between"):
            RBFRegressor().fit(inputs, unit * labels)
        return
    plain = RBFRegressor().fit(inputs, labels).predict(inputs, return_std=True)
    scaled = RBFRegressor().fit(unit * inputs, unit * labels).predict(unit * inputs, True)
    np.testing.assert_allclose(np.divide(scaled, unit), plain, rtol=1e-4)
