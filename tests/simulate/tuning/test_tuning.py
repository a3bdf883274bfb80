"""A table with no settings: what is chosen, how true its error is, and what it predicts."""

import io
import math
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import analysis
import simulate
from analysis.cli import main
from simulate import SpecError, load_spec
from tests.support import run

SOILS = {"clay": 0.0, "loam": 15.0, "sand": -10.0}


def field(rows, seed=0):
    """The noise has a standard deviation of 3, and `junk` plays no part."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"rain": random.uniform(200, 900, rows), "junk": random.normal(size=rows)})
    table["soil"] = random.choice([*SOILS], rows)
    crop = 100 + 20 * np.sin(table["rain"] / 100) + table["soil"].map(SOILS)
    return table.assign(crop=crop + 3 * random.normal(size=rows))


FIELD, FRESH = field(80), field(4000, seed=1)
WRITTEN = {"data": {"table": FIELD, "label": "crop"}}


@pytest.fixture(scope="module")
def network():
    return simulate.fit(WRITTEN)


def rmse_on(network, table, label):
    return math.sqrt(np.mean((network.predict(table) - table[label]) ** 2))


def now_of(spec, **changes):
    size = len(spec.data.table.frame)
    return analysis.theory_table(load_spec(spec, changes | {"sweep.examples": size})).iloc[0]


@pytest.mark.parametrize(
    "changes", [{}, {"student.kernel": "gaussian", "prior.kind": "independent"}]
)
def test_a_resolved_spec_shows_every_choice_and_is_not_tuned_again(tmp_path, monkeypatch, changes):
    FIELD.to_csv(tmp_path / "field.csv", index=False)
    spec = load_spec({"data": {"file": tmp_path / "field.csv", "label": "crop"}}, changes)
    assert spec.student.tune and spec.sweep.examples == (10, 20, 40, 64, 80, 160, 800)
    monkeypatch.setattr("simulate.tuning.choosing.Recipe.choose", None)
    assert load_spec(tomllib.loads(spec.to_toml())) == spec
    study = load_spec(spec, {"vary": {"prior.weights": [1, 2]}})
    assert [each.spec.student for each in study.experiments] == [spec.student] * 2


@pytest.mark.parametrize(
    "given",
    [
        {"student.kernel": "laplace"},
        {"student.units": 25, "student.tune": True},
        {"student.units": 25, "student.centres": "kmeans", "student.tune": True},
        {"student.scales": (1.0, 9.0, 2.0, 2.0, 2.0)},
        {"prior.kind": "independent"},
        {"prior.weights": 7.0},
        {"sweep.temperature": (0.3,), "sweep.examples": (30,), "sweep.training_sets": 7},
    ],
)
def test_keys_that_are_given_are_kept_and_the_others_suit_them(given):
    network = simulate.fit(WRITTEN | given)
    resolved = network.spec.by_key()
    assert all(resolved[key] == value for key, value in given.items() if value != "kmeans")
    line = LinearRegression().fit(pd.get_dummies(FIELD.drop(columns="crop")), FIELD["crop"])
    misses = line.predict(pd.get_dummies(FRESH.drop(columns="crop"))) - FRESH["crop"]
    assert rmse_on(network, FRESH, "crop") < math.sqrt(np.mean(misses**2)) / 2


def test_a_spec_that_gives_its_units_is_not_tuned():
    spec = load_spec(WRITTEN | {"student.units": 9, "sweep": {"examples": 9, "temperature": 1}})
    assert (spec.student.tune, spec.student.kernel, spec.student.scales) == (
        False,
        "gaussian",
        (1,) * spec.student.inputs,
    )
    assert (spec.prior.kind, spec.prior.weights) == ("independent", 10)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.table": FIELD[:9]}, "9 examples are too few, and 10 are needed"),
        ({"data.table": FIELD.assign(crop=1.0)}, '"crop" is constant: there is nothing to learn'),
        ({"student.tune": True, "student.adapt": "centres"}, "chooses a fixed basis"),
        ({"sweep.temperature": 0}, "prior.weights: needed, since at T = 0"),
        ({"student.tune": False}, "student.units: needed"),
        ({"prior.weights": math.inf}, "sweep.temperature: needed, since under a flat prior"),
    ],
)
def test_what_cannot_be_tuned_is_refused(changes, message):
    with pytest.raises(SpecError, match=message):
        load_spec(WRITTEN, changes)


def test_a_failed_optimisation_is_named(monkeypatch):
    monkeypatch.setattr("simulate.tuning.process.lapack.dpotrf", lambda matrix, **_: (matrix, 1))
    with pytest.raises(SpecError, match=r"no network could be chosen, as the covariance"):
        load_spec(WRITTEN)


@pytest.mark.slow
def test_neither_the_theory_nor_the_simulation_flatters_a_network_tuned_on_little():
    """Forty rows have ten inputs, of which one matters a little."""
    population = simulate.make_table(lambda x: x[:, 0] / 2, [stats.norm()] * 10, 3000, noise=1.0)
    found = []
    for first in range(0, 1000, 40):
        sweep = {"examples": 36, "ensembles": "held_out", "training_sets": 100}
        spec = load_spec(
            {"data": {"table": population[first : first + 40], "label": "y"}, "sweep": sweep}
        )
        truth = rmse_on(simulate.fit(spec), population[1000:], "y") ** 2
        unit = spec.data.table.frame["y"].var(ddof=0)
        for factor in spec.student.optimism, 1.0:
            own = load_spec(
                spec, {"student.optimism": factor, "sweep.ensembles": ["quenched", "held_out"]}
            )
            simulated = run(own).query("ensemble == 'held_out'")["eps_bayes"].mean()
            found.append([now_of(own)["held_out_rmse"] ** 2 - truth, 2 * unit * simulated - truth])
    z = stats.ttest_1samp(np.reshape(found, (-1, 2, 2)), 0).statistic
    assert np.abs(z[0]).max() < 4
    assert z[1].max() < -4


def test_a_lucky_placing_of_centres_is_not_taken_for_flattery():
    """Forty centres among 1,897 rows flatter by about 2%, and placings differ by far more."""
    factors = [load_spec("mackey-glass", {"seed": seed}).student.optimism for seed in range(6)]
    assert max(abs(factor - 1) for factor in factors) < 2 * 40 / 1897


@pytest.mark.slow
def test_centres_by_k_means_do_not_flatter_the_theory_and_change_no_sample():
    inputs = [stats.uniform(-2, 4)] * 6
    population = simulate.make_table(lambda x: np.sin(x).sum(axis=1), inputs, 6000, noise=0.3)
    sweep = {"examples": 80, "temperature": 0.1, "methods": "exact", "training_sets": 3}
    found = []
    for first in range(0, 3200, 80):
        data = {"table": population[first : first + 80], "label": "y"}
        spec = load_spec({"data": data, "student": {"units": 20, "widths": 1.5}, "sweep": sweep})
        truth = rmse_on(simulate.fit(spec), population[3200:], "y")
        rmse = now_of(spec)["held_out_rmse"]
        found.append([rmse - truth, rmse / math.sqrt(spec.student.optimism) - truth])
    corrected, plain = stats.ttest_1samp(found, 0).statistic
    assert abs(corrected) < 4 < -plain

    listed = load_spec(spec, {"student.centres": spec.student.centres, "sweep.examples": 40})
    assert listed.student.optimism is None
    placed = load_spec(spec, {"sweep.examples": 40})
    pd.testing.assert_frame_equal(run(placed), run(listed))
    assert placed.scenario.fingerprint == listed.scenario.fingerprint


def test_tuning_does_not_learn_groups_by_heart():
    def patients(count, seed):
        random, who = np.random.default_rng(seed), np.repeat(np.arange(count), 6)
        x = random.uniform(-2, 2, count)[who] + 0.01 * random.normal(size=len(who))
        y = np.sin(x) + random.normal(size=count)[who] + 0.05 * random.normal(size=len(who))
        return pd.DataFrame({"who": who, "x": x, "y": y})

    data, fresh = {"table": patients(40, 0), "label": "y", "inputs": "x"}, patients(2000, 1)
    grouped, plain = (simulate.fit({"data": data | {"groups": own}}) for own in ("who", []))
    truth = rmse_on(grouped, fresh, "y")
    assert truth < 0.9 * rmse_on(plain, fresh, "y")
    now = now_of(grouped.spec)
    assert abs(now["held_out_rmse"] - truth) < 4 * now["held_out_rmse_se"]
    assert "retuned_rmse" not in now


def test_with_a_unit_at_every_row_it_predicts_as_scikit_learns_process():
    keys = {"student.units": 80, "student.tune": True, "student.kernel": "matern32"}
    network = simulate.fit(WRITTEN | keys | {"data.ignore": "soil", "data.standardise": False})
    student, (temperature,) = network.spec.student, network.spec.sweep.temperature
    shape = kernels.Matern(np.array(student.scales), nu=1.5)
    peer = GaussianProcessRegressor(
        network.spec.prior.weights**2 * shape, alpha=temperature, optimizer=None
    )
    assert student.units == 80
    peer.fit(FIELD[["rain", "junk"]], FIELD["crop"])
    mean, sd = network.predict(FRESH[:50], return_std=True)
    expected, spread = peer.predict(FRESH[["rain", "junk"]][:50], return_std=True)
    np.testing.assert_allclose(mean, expected, rtol=1e-5)
    ratios = sd / np.sqrt(spread**2 + temperature)
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-4)


@pytest.mark.slow
def test_the_standard_deviation_is_that_of_a_new_label():
    logs = []
    for seed in range(10, 22):
        network = simulate.fit({"data": {"table": field(80, seed), "label": "crop"}})
        mean, sd = network.predict(FRESH, return_std=True)
        logs.append(np.log(np.mean(((mean - FRESH["crop"]) / sd) ** 2)))
    assert abs(np.mean(logs)) < 4 * stats.sem(logs) < math.log(1.5)


def test_columns_are_matched_by_name_from_a_frame_or_a_file(network, tmp_path):
    rows = FRESH[:6]
    others = rows[["soil", "junk", "rain"]].rename(columns=str.upper).assign(note="x")[::-1]
    others.to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    for source in others, tmp_path / "new.csv":
        np.testing.assert_allclose(network.predict(source), network.predict(rows)[::-1])
    assert network.predict(rows[:1]) == pytest.approx(network.predict(rows)[0])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRESH.drop(columns="rain"), 'there is no column "rain"'),
        (FRESH.replace({"loam": "peat"}), r'row \d+: "peat" is no level of "soil".*"clay", "loam"'),
        (FRESH[:2].assign(rain=[300, None]), '"rain" has no value on row 1'),
        (FRESH[:2].assign(rain=["300", "wet"]), 'row 1: "wet" is not a finite number'),
    ],
)
def test_rows_that_cannot_be_predicted_are_named(network, rows, message):
    with pytest.raises(SpecError, match=message):
        network.predict(rows)


def test_rows_far_from_the_table_are_counted_and_are_less_sure(network, caplog):
    rows = FRESH[:20].assign(junk=0.0)
    near = network.predict(rows, return_std=True)[1]
    assert not caplog.messages
    rows.loc[[4, 7], "rain"] = 3000
    far = network.predict(rows, return_std=True)[1]
    assert "2 of the 20 rows lie far from all that were trained on, first row 4" in caplog.text
    assert far[4] > 4 * near[4]


def test_a_table_with_no_header_is_predicted_by_position_or_refused(tmp_path):
    table = field(40)[["rain", "junk", "crop"]].set_axis(range(3), axis=1)
    table.to_csv(tmp_path / "bare.csv", index=False, header=False)
    table.to_csv(tmp_path / "numbered.csv", index=False)
    table[[0, 1]].to_csv(tmp_path / "inputs.csv", index=False, header=False)
    network = simulate.fit({"data": {"file": str(tmp_path / "bare.csv"), "label": -1}})
    assert len(network.predict(tmp_path / "bare.csv")) == 40
    with pytest.raises(SpecError, match=r"is line 1 .* a header"):
        network.predict(tmp_path / "numbered.csv")
    with pytest.raises(SpecError, match="all 3 columns in place, and has 2"):
        network.predict(tmp_path / "inputs.csv")


def test_a_series_is_predicted_from_its_lags_up_to_a_label_that_is_not_yet_known():
    series = pd.DataFrame({"t": range(130), "y": np.sin(0.6 * np.arange(130))})
    network = simulate.fit(
        {"data": {"table": series[:100], "label": "y", "time": "t", "lags": [1, 2]}}
    )
    later = series[100:].copy()
    later.loc[129, "y"] = np.nan
    found = network.predict(later[::-1])[::-1]
    assert np.isnan(found[:2]).all()
    np.testing.assert_allclose(found[2:], series["y"][102:], atol=0.01)


def test_new_rows_are_lagged_by_the_steps_and_dates_of_training(caplog):
    days = pd.bdate_range("2024-01-01", periods=70).strftime("%d/%m/%Y")
    series = pd.DataFrame({"t": days, "y": np.sin(0.6 * np.arange(70))})
    network = simulate.fit({"data": {"table": series, "label": "y", "time": "t", "lags": [1, 2]}})
    over_a_weekend = series[23:26]  # 1, 2 and 5 February
    assert network.predict(over_a_weekend)[-1] == pytest.approx(series["y"][25], abs=0.01)
    assert np.isnan(network.predict(series[::5])).all()
    assert "14 rows lack a value or a lag" in caplog.text


def test_a_network_that_is_no_longer_the_tuned_one_says_nothing_of_retuning(network):
    assert now_of(network.spec)["retuned_rmse"] > 0
    assert math.isnan(now_of(network.spec, **{"sweep.temperature": 30})["retuned_rmse"])


def test_where_nothing_is_learnt_the_range_allows_that_nothing_will_be():
    for seed in range(8):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(30, 21)))
        spec = {"data": {"table": table, "label": -1}, "sweep": {"examples": [30, 300]}}
        now, later = analysis.theory_table(spec).itertuples()
        assert not later.retuned_rmse_high < now.held_out_rmse


def test_a_label_far_from_zero_is_warned_of_unless_it_is_standardised(caplog):
    simulate.fit(
        {
            "data": {
                "table": FIELD.assign(crop=FIELD["crop"] + 1000),
                "label": "crop",
                "standardise": False,
            }
        }
    )
    assert "set data.standardise = true" in caplog.text


def test_the_inputs_that_matter_are_those_of_the_rule(network):
    effects = network.importances
    assert effects.index.tolist() == ["rain", "soil", "junk"]
    of_rain = 20 * np.sin(FIELD["rain"] / 100).std()
    assert effects["rain"] == pytest.approx(of_rain, rel=4 / math.sqrt(2 * 80))


def test_the_straight_line_is_scikit_learns(network):
    inputs = pd.get_dummies(FIELD.drop(columns="crop"))
    found = cross_val_predict(LinearRegression(), inputs, FIELD["crop"], cv=LeaveOneOut())
    expected = math.sqrt(np.mean((found - FIELD["crop"]) ** 2))
    assert now_of(network.spec)["linear_rmse"] == pytest.approx(expected)


def test_a_plan_for_an_rmse_is_a_range_or_never(network):
    later = analysis.theory_table(load_spec(network.spec, {"sweep.examples": 400})).iloc[0]
    plans = analysis.examples_needed(network.spec, rmse=later["retuned_rmse"]).set_index("theory")
    assert plans.loc["retuned", "examples"] == pytest.approx(400, abs=1)
    assert (
        "nine in ten, it needs at least 80, and perhaps no number" in plans.loc["retuned", "note"]
    )
    plans = analysis.examples_needed(network.spec, rmse=later["held_out_rmse"]).set_index("theory")
    assert plans.loc["held_out", "examples"] == pytest.approx(400, abs=1)
    never = analysis.examples_needed(network.spec, rmse=1.0).set_index("theory").loc["retuned"]
    assert never["examples"] == math.inf and "no number of rows is likely" in never["note"]


@pytest.mark.slow
def test_both_forecasts_hold_at_ten_times_the_rows_where_the_error_now_does_not():
    def rule(x):
        return np.sin(3 * x[:, 0]) * x[:, 1] + x[:, 2] ** 2

    population = simulate.make_table(rule, [stats.uniform(-2, 4)] * 3, 6000, noise=0.3)
    data, fresh = {"label": "y", "standardise": False}, population[3000:]
    grown = simulate.fit({"data": data | {"table": population[2000:3000]}})
    found = []
    for first in range(0, 2000, 100):
        spec = load_spec(
            {
                "data": data | {"table": population[first : first + 100]},
                "sweep.examples": [100, 1000],
            }
        )
        now, later = analysis.theory_table(spec).itertuples()
        fixed = simulate.fit(load_spec(spec, {"data.table": population[2000:3000]}))
        truths = rmse_on(fixed, fresh, "y"), rmse_on(grown, fresh, "y")
        covers = later.retuned_rmse_low < truths[1] < later.retuned_rmse_high
        ratios = later.held_out_rmse / truths[0], now.held_out_rmse / truths[0]
        found.append(
            [
                *np.log(ratios),
                covers,
                math.log(later.retuned_rmse_high / later.retuned_rmse),
                math.log(later.retuned_rmse / truths[1]),
            ]
        )
    fixed, unchanged, covered, reach, misses = np.transpose(found)
    assert abs(fixed.mean()) < 4 * stats.sem(fixed) < unchanged.mean()
    assert stats.binomtest(int(covered.sum()), 20, 0.9).pvalue > 1e-4
    assert reach.mean() / 1.645 < 3 * math.sqrt(np.mean(misses**2))


@pytest.mark.slow
def test_one_command_goes_from_a_file_to_a_report_and_another_predicts(tmp_path, capsys, network):
    FIELD.to_csv(file := tmp_path / "field.csv", index=False)
    folder, few = str(tmp_path / "run"), "--set=sweep.training_sets=20"
    assert main(["run", str(file), "--out", folder]) == 2
    assert "name its --label" in capsys.readouterr().err
    assert main(["run", str(file), "--label", "crop", "--out", folder, few]) == 0
    opening = " ".join(capsys.readouterr().out.split("\n\n")[0].split())
    for phrase in 'predicts "crop"', "the mean has", "straight line", "twice the rows", "noise":
        assert phrase in opening
    assert not any(word in opening for word in ("ε", "T =", "eq. 18"))
    assert all(
        (tmp_path / "run" / "figures" / f"{name}.png").exists()
        for name in ("inputs", "predictions")
    )
    summary = pd.read_csv(tmp_path / "run" / "summary.csv").set_index("P")
    assert (
        summary.loc[800, "retuned_rmse"]
        < summary.loc[80, "retuned_rmse"]
        < summary.loc[80, "linear_rmse"]
    )

    assert main(["theory", str(file), "--label", "crop", "--examples-for", "rmse=0.1"]) == 0
    assert "no number of rows" in capsys.readouterr().out
    FRESH[:9].drop(columns="crop").to_csv(file, index=False)
    assert main(["predict", folder, str(file)]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(printed.T, network.predict(FRESH[:9], return_std=True))
