"""A table with no settings: its spec, its run folder, and what it predicts."""

import io
import math
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import analysis
import simulate
from analysis.cli import main
from analysis.questions.planning import plans_for
from analysis.report.plans import in_brief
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


def test_loading_tunes_nothing_and_the_spec_reads_back(tmp_path, monkeypatch):
    monkeypatch.delattr(simulate.RBFRegressor, "fit")
    FIELD.to_csv(tmp_path / "field.csv", index=False)
    spec = load_spec({"data": {"file": tmp_path / "field.csv", "label": "crop"}})
    assert spec.student.tune and spec.sweep.examples == (10, 20, 40, 80, 160, 800)
    assert (spec.student.centres, spec.student.kernel, spec.sweep.temperature) == (None,) * 3
    assert load_spec(tomllib.loads(spec.to_toml())) == spec


@pytest.mark.parametrize(
    ("given", "holds"),
    [
        ({"student.kernel": "laplace"}, lambda found: found.choices_.process.kernel == "laplace"),
        ({"student.units": 25, "student.tune": True}, lambda found: found.n_units_ == 25),
        (
            {"student.units": 25, "student.centres": "kmeans", "student.tune": True},
            lambda found: (found.n_units_, found.centres) == (25, "kmeans"),
        ),
        (
            {"student.scales": (1.0, 9.0, 2.0, 2.0, 2.0), "student.widths": 2},
            lambda found: np.allclose(found.choices_.process.lengths, [2, 18, 4, 4, 4]),
        ),
        (
            {"student.scales": (1.0, 9.0, 2.0, 2.0, 2.0)},
            lambda found: np.isclose(np.divide(*found.choices_.process.lengths[1::-1]), 9),
        ),
        ({"prior.kind": "independent"}, lambda found: found.prior == "independent"),
        (
            {"prior.weights": 2.0, "sweep.temperature": (0.2, 9.0)},
            lambda found: found.ridge_ == 0.05,
        ),
    ],
)
def test_keys_that_are_given_are_kept_and_the_others_suit_them(given, holds):
    network = simulate.fit(WRITTEN | given)
    assert holds(network.regressor)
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
        ({"sweep.methods": "langevin"}, "is not trained at a temperature"),
        ({"sweep.ensembles": "quenched"}, "give student.units"),
        ({"sweep.alpha": 2}, "is not trained at a temperature"),
        ({"sampler.chains": 2}, "is not trained at a temperature"),
        ({"dynamics.times": 2}, "is not trained at a temperature"),
        (
            {
                "vary.student.tune": [True, False],
                "student.units": 3,
                "sweep.examples": 9,
                "sweep.temperature": 1,
            },
            "Run them apart",
        ),
        ({"data.table": FIELD.assign(g=FIELD.index > 0), "data.groups": "g"}, "only one left"),
        ({"student.tune": False}, "student.units: needed"),
        ({"prior.weights": math.inf}, "sweep.temperature: needed, since under a flat prior"),
    ],
)
def test_what_cannot_be_tuned_is_refused(changes, message):
    with pytest.raises(SpecError, match=message):
        load_spec(WRITTEN, changes)


def test_what_needs_a_temperature_says_so():
    for call in simulate.fixed_basis, lambda spec: analysis.examples_needed(spec, 0.1):
        with pytest.raises(SpecError, match="is not trained at a temperature"):
            call(WRITTEN)


def test_a_run_grows_and_is_resumed_and_its_folder_predicts_with_no_search(
    tmp_path, monkeypatch, network
):
    spec = load_spec(WRITTEN, {"sweep.examples": 20, "sweep.training_sets": 12})
    run(load_spec(spec, {"sweep.training_sets": 3}), tmp_path)
    (tmp_path / "samples" / "sets-00000001-00000001.parquet").unlink()
    samples = run(spec, tmp_path, workers=1)
    pd.testing.assert_frame_equal(samples, run(spec))
    pd.testing.assert_frame_equal(samples, simulate.load_run(tmp_path)[1])
    monkeypatch.delattr("simulate.tuning.choosing.Search.choose")
    found = simulate.fit(tmp_path).predict(FRESH[:9], return_std=True)
    np.testing.assert_array_equal(found, network.predict(FRESH[:9], return_std=True))
    assert len(analysis.load_runs(tmp_path)) == len(analysis.write_report(tmp_path).summary) == 2


def test_a_study_of_tuned_tables_ranks_its_settings(tmp_path):
    cases = {"dry": {"data.ignore": "rain"}, "wet": {"data.ignore": "junk"}}
    run(WRITTEN | {"cases": cases, "sweep.examples": 80}, tmp_path)
    summary, verdict = analysis.write_report(tmp_path)
    dry, wet = summary.set_index("case").loc[["dry", "wet"], "rmse"]
    assert dry > 2 * wet and verdict[2].startswith(
        "What follows is for the first of these, with case = wet."
    )
    plans = analysis.examples_needed(WRITTEN | {"cases": cases}, rmse=1.0)
    assert len(list(in_brief(plans_for(WRITTEN | {"cases": cases}, rmse=1.0), {"rmse": 1.0}))) > 3
    assert list(plans["case"]) == ["dry", "wet"]
    for call in analysis.plot_generalisation, lambda rows: analysis.rank_settings(rows, rows):
        with pytest.raises(ValueError, match="plot_held_out"):
            call(summary)


def test_different_labels_are_not_ranked_by_their_units(tmp_path):
    table = field(60).assign(tonnes=lambda rows: rows["crop"] / 1000)
    data = {"table": table, "label": "crop", "inputs": "rain"}
    run({"data": data, "vary.data.label": ["crop", "tonnes"], "sweep.examples": 60}, tmp_path)
    verdict = analysis.write_report(tmp_path).verdict
    assert "Only those with the same data.label can be compared" in verdict[0]
    assert "with data.label = crop" in verdict[2]

    cases = {"large": {"data.label": "crop"}, "small": {"data.label": "tonnes"}}
    run({"data": data, "cases": cases, "sweep.examples": 60}, tmp_path / "cases")
    verdict = analysis.write_report(tmp_path / "cases").verdict
    assert "Only those with the same data.label can be compared" in verdict[0]
    assert "with case = large" in verdict[2]


def test_wild_labels_are_named_by_their_rows(caplog):
    table = field(150)
    table.loc[[5, 60, 61, 99, 120, 140], "crop"] += [300, -250, 400, 350, -300, 280]
    simulate.fit({"data": {"table": table, "label": "crop"}})
    assert "on 6 of them: row 5, 60, 61, 99, 120, 140." in caplog.text


def test_tuning_does_not_learn_groups_by_heart():
    def patients(count, seed):
        random, who = np.random.default_rng(seed), np.repeat(np.arange(count), 6)
        x = random.uniform(-2, 2, count)[who] + 0.01 * random.normal(size=len(who))
        y = np.sin(x) + random.normal(size=count)[who] + 0.05 * random.normal(size=len(who))
        return pd.DataFrame({"who": who, "x": x, "y": y})

    data, fresh = {"table": patients(40, 0), "label": "y", "inputs": "x"}, patients(2000, 1)
    grouped, plain = (simulate.fit({"data": data | {"groups": own}}) for own in ("who", []))
    truth = rmse_on(grouped, fresh, "y")
    assert truth < rmse_on(plain, fresh, "y")
    now, by_rows = (
        analysis.theory_table(load_spec(each.spec, {"sweep.examples": 240})).iloc[0]
        for each in (grouped, plain)
    )
    assert abs(now["held_out_rmse"] - truth) < 4 * now["held_out_rmse_se"]
    assert by_rows["held_out_rmse"] + 4 * by_rows["held_out_rmse_se"] < truth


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


def test_a_network_whose_ridge_is_given_says_nothing_of_retuning():
    changes = {"sweep.temperature": 30, "prior.weights": 1, "sweep.examples": 800}
    later = analysis.theory_table(load_spec(WRITTEN, changes)).iloc[0]
    assert later["status"] == "no_forecast" and "retuned_rmse" not in later


def test_the_inputs_that_matter_are_those_of_the_rule(network):
    effects = network.importances
    assert effects.index.tolist() == ["rain", "soil", "junk"]
    of_rain = 20 * np.sin(FIELD["rain"] / 100).std()
    assert effects["rain"] == pytest.approx(of_rain, rel=4 / math.sqrt(2 * 80))


def test_a_plan_for_an_rmse_is_a_range_or_never(network):
    later = analysis.theory_table(load_spec(network.spec, {"sweep.examples": 400})).iloc[0]
    plans = analysis.examples_needed(network.spec, rmse=later["retuned_rmse"]).set_index("theory")
    assert plans.loc["retuned", "examples"] == pytest.approx(400, abs=1)
    assert "nine in ten, it needs at least" in plans.loc["retuned", "note"]
    never = analysis.examples_needed(network.spec, rmse=1.0).set_index("theory").loc["retuned"]
    assert never["examples"] == math.inf and "no number of rows is likely" in never["note"]


@pytest.mark.slow
def test_one_command_goes_from_a_file_to_a_report_and_another_predicts(tmp_path, capsys, network):
    FIELD.to_csv(file := tmp_path / "field.csv", index=False)
    folder, few = str(tmp_path / "run"), "--set=sweep.training_sets=20"
    assert main(["run", str(file), "--out", folder]) == 2
    assert "name its --label" in capsys.readouterr().err
    assert main(["run", str(file), "--label", "crop", "--out", folder, few]) == 0
    printed = capsys.readouterr().out
    opening = " ".join(printed.split())
    assert printed.count("\n") <= 16
    for phrase in 'predicts "crop"', "the mean has", "linear regression", "twice the rows":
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
