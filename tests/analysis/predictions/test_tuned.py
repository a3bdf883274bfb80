"""What a tuned table claims, against scikit-learn's cross-validation and against fresh rows."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import analysis
import simulate
from benchmarks.claims import one_table
from benchmarks.troubles import TROUBLES
from simulate import RBFRegressor, load_spec
from tests.support import AWKWARD_TABLES, run, summary_of
from theory.mean_square import mean_square


def spec_of(name, seed=0, **changes):
    table, _ = TROUBLES[name].table(np.random.default_rng(seed))
    data = {"table": table.reset_index(drop=True), "label": "y"} | TROUBLES[name].data
    return load_spec({"data": data, "sweep.examples": 10 * len(table)}, changes)


def now_of(file, **data):
    spec = {"data": {"file": AWKWARD_TABLES / file, "label": "y"} | data, "sweep.examples": 10**4}
    return summary_of(spec).iloc[0]


def test_each_rmse_is_scikit_learns_on_the_same_folds():
    spec = spec_of("Rounded copies")
    samples = run(spec)
    table, folds = spec.data.table.frame, PredefinedSplit(samples.sort_values("row")["set"])
    found = analysis.summarise(spec, samples).iloc[0]
    for name, model in ("rmse", RBFRegressor()), ("linear_rmse", LinearRegression()):
        predictions = cross_val_predict(model, table.drop(columns="y"), table["y"], cv=folds)
        assert found[name] == pytest.approx(np.sqrt(np.mean((predictions - table["y"]) ** 2)))


def test_the_interval_of_a_mean_square_holds_for_few_groups_where_the_plain_one_does_not():
    random, groups = np.random.default_rng(0), np.arange(60) // 5
    misses = []
    for _ in range(1000):
        squares = (random.normal(size=12)[groups] + 0.2 * random.normal(size=60)) ** 2
        mean, error = mean_square(squares, groups)
        plain = stats.sem(squares.reshape(12, 5).mean(axis=1))
        misses.append(
            abs(mean**0.5 - 1.04**0.5) > 1.96 * np.array([error, plain]) / (2 * mean**0.5)
        )
    widened, plain = np.mean(misses, axis=0)
    assert widened < 0.05 + 4 * math.sqrt(0.05 / 1000) < plain


@pytest.mark.parametrize(("name", "status"), [("5 groups", "few_blocks"), ("20 groups", "ok")])
def test_a_few_groups_get_no_error_bar_and_no_groups_get_a_forecast(name, status):
    now, later = summary_of(spec_of(name)).itertuples()
    assert (now.status, math.isnan(now.held_out_rmse_se)) == (status, status != "ok")
    assert later.status == "no_forecast" and "retuned_rmse" not in later._fields


def test_a_label_with_a_long_tail_gets_no_error_bar():
    now, later = summary_of(spec_of("A log-normal label")).itertuples()
    assert now.status == "heavy_tail" and math.isnan(now.held_out_rmse_se)
    assert later.status == "no_forecast" and math.isnan(later.retuned_rmse)


def test_a_growing_series_is_predicted_from_its_past_as_well_as_by_an_autoregression():
    now = now_of("growing.csv", time="t", lags=[1, 2, 3])
    assert now["rmse"] == pytest.approx(now["linear_rmse"], rel=0.1)


def test_an_error_that_rises_with_time_has_no_bar_and_is_carried_forward():
    rows = pd.concat([summary_of(spec_of("A growing series", seed))[:1] for seed in range(3)])
    rising = rows[rows["status"] == "rising"]
    assert len(rising) >= 2 and rising["rmse_se"].isna().all()
    assert (rising["held_out_rmse"] > 1.3 * rising["rmse"]).all()


@pytest.mark.slow
def test_no_growing_series_is_carried_far_off_by_a_transformed_label():
    kind = TROUBLES["A growing series"]
    for seed in range(40):
        table, (future, *_) = kind.table(np.random.default_rng([2027, seed, 1]))
        network = simulate.fit({"data": {"table": table, "label": "y"} | kind.data})
        misses = network.predict(future) - future["y"]
        assert misses.abs().mean() < 3 * future["y"].diff().abs().mean()


def test_rows_of_one_time_are_one_block():
    random, times = np.random.default_rng(0), np.arange(100) // 20
    x = random.normal(size=100)
    table = pd.DataFrame({"t": times, "x": x, "y": x + random.normal(size=5)[times]})
    data = {"table": table, "label": "y", "time": "t"}
    assert summary_of({"data": data, "sweep.examples": 100})["status"].item() == "few_blocks"


def test_lags_alone_are_measured_forward():
    now = now_of("walk.csv", lags=[1, 2])
    assert now["ensemble"] == "forward"
    assert now["rmse"] == pytest.approx(now["last_value_rmse"], rel=0.05)


def test_the_samples_of_another_table_are_refused():
    samples = run(spec_of("Noise alone", sweep={"training_sets": 1}))
    with pytest.raises(ValueError, match="another table"):
        analysis.summarise(spec_of("Noise alone", seed=1), samples)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["The sum of 35 inputs", "Noise alone", "Every row twice", "A random walk"]
)
def test_the_claim_is_the_error_on_fresh_rows_and_its_bar_is_honest(name):
    found = pd.DataFrame([one_table(TROUBLES[name], number, 1) for number in range(20)])
    misses = found["held_out_rmse"] - found["true"]
    assert abs(misses.mean()) < 4 * misses.sem() < 0.2 * found["true"].mean()
    outside = (misses.abs() > 1.96 * found["held_out_rmse_se"]).sum()
    assert stats.binomtest(outside, 20, 0.05, alternative="greater").pvalue > 1e-3
    assert found["held_out_rmse_se"].mean() < 2.5 * misses.std()
    if noise := {"The sum of 35 inputs": 2.0, "Noise alone": 1.0}.get(name):
        under = (found["retuned_rmse_high"] < noise).sum()
        assert stats.binomtest(under, 20, 0.05, alternative="greater").pvalue > 1e-3


@pytest.mark.slow
def test_the_forecast_holds_at_ten_times_the_rows_where_the_error_now_does_not():
    def rule(x):
        return np.sin(3 * x[:, 0]) * x[:, 1] + x[:, 2] ** 2

    population = simulate.make_table(rule, [stats.uniform(-2, 4)] * 3, 6000, noise=0.3)
    grown = simulate.fit({"data": {"table": population[2000:3000], "label": "y"}})
    truth = np.sqrt(np.mean((grown.predict(population[3000:]) - population["y"][3000:]) ** 2))
    tables = (population[first : first + 100] for first in range(0, 2000, 100))
    specs = ({"data": {"table": t, "label": "y"}, "sweep.examples": [100, 1000]} for t in tables)
    found = pd.concat(map(analysis.theory_table, specs))
    now, later = (rows for _, rows in found.groupby("P"))
    holds = (later["retuned_rmse_low"] < truth) & (truth < later["retuned_rmse_high"])
    assert stats.binomtest(holds.sum(), 20, 0.9, alternative="less").pvalue > 1e-3
    assert stats.binomtest((now["retuned_rmse_low"] < truth).sum(), 20, 0.9).pvalue < 1e-3
    misses = np.log(later["retuned_rmse"] / truth)
    assert np.abs(misses).mean() < np.log(now["held_out_rmse"] / truth).mean() / 2
