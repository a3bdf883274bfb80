"""The learning coefficient and the singular fluctuation, and the verdicts on the criteria."""

import math

import numpy as np
import pandas as pd
import pytest

import analysis
import simulate
from analysis.questions.criteria import misses
from analysis.report.singular import coefficients
from simulate.models.problem import problem_of
from tests.support import SMALL_STUDY, awkward, case, run, summary_of
from theory.students.singular import known_rlct


def regular(noise, **changes):
    sweep = {"examples": 512, "temperature": [0.01, 0.04, 0.16], "training_sets": 24}
    return awkward("noisy-coefficient", sweep=sweep | changes, target={"noise": noise})


def assert_regular(rows, half):
    for name in "rlct", "singular_fluctuation":
        assert ((rows[name] - half).abs() < 4 * rows[f"{name}_se"] + 0.02 * half).all()
        assert (rows[f"{name}_se"] < 0.08 * half).all()


@pytest.mark.parametrize("noise", [0.2, 0])
def test_a_regular_network_has_half_its_parameters_for_both(noise):
    rows = summary_of(regular(noise))
    assert_regular(rows, 1.5)
    assert "learning_coefficient" not in rows


def test_so_has_it_in_the_high_temperature_ensemble():
    assert_regular(summary_of(regular(0.2, ensembles="high_t", training_sets=10)), 1.5)


def test_so_has_a_fixed_basis():
    sweep = {
        "examples": 8192,
        "temperature": [0.0025, 0.04],
        "methods": "exact",
        "training_sets": 30,
    }
    rows = summary_of(case("noisy", sweep=sweep, prior={"weights": math.inf}))
    assert_regular(rows, 4)
    assert rows["specific_heat"].tolist() == pytest.approx([4] * len(rows))
    assert rows["specific_heat_se"].notna().all()


def test_the_verdict_gives_the_true_coefficient(tmp_path):
    run(regular(0.2, temperature=0.01, examples=[128, 512]), tmp_path)
    summary, verdict = analysis.write_report(tmp_path)
    (row,) = analysis.learning_coefficient(tmp_path / "spec.toml", summary).itertuples()
    assert (row.value, row.regular) == (summary["rlct"][1], 1.5)
    assert f"the learning coefficient is {row.value:.2f}"[:-1] in " ".join(verdict)
    assert "depends on the prior" not in " ".join(verdict)
    drawn = analysis.plot_learning_coefficient(summary).containers[0][0].get_ydata()
    assert list(drawn) == summary["rlct"].tolist()


def test_a_coefficient_that_the_prior_still_holds_is_said_to_drift():
    spec = regular(0, ensembles="high_t", examples=[4, 64], temperature=1, training_sets=6)
    assert "still drifting" in " ".join(coefficients(problem_of(spec), summary_of(spec)))


def test_spare_units_that_can_fit_the_noise_need_many_sets():
    sweep = {"examples": 100, "temperature": [0.03, 0.04], "training_sets": 4}
    assert summary_of(regular(0.2, **sweep))["specific_heat_se"].notna().all()

    cold, warm = summary_of(case("one-spare-unit", sweep=sweep)).itertuples()
    assert cold.advice.endswith("a spare unit fits the noise: raise sweep.training_sets to 50")
    assert warm.advice.endswith("to 20")
    assert math.isnan(cold.rlct_se)
    assert math.isnan(warm.specific_heat_se)
    assert warm.rlct_se > 0


@pytest.mark.parametrize(("preset", "has_error"), [("realizable", True), ("unrealizable", False)])
def test_the_specific_heat_over_draws_needs_a_realizable_target(preset, has_error):
    sweep = {"examples": 256, "temperature": 0.1, "methods": "exact", "ensembles": "quenched"}
    study = simulate.load_spec(preset, {"sweep": sweep | {"draws": 3, "training_sets": 30}})
    (row,) = analysis.summarise(study, simulate.run(study)).itertuples()
    assert row.specific_heat > 0
    assert (row.specific_heat_se > 0) == has_error


def test_an_unrealizable_target_has_no_coefficient():
    spec = case("unrealizable", sweep={"methods": "exact", "training_sets": 20})
    summary = summary_of(spec)
    assert not {"rlct", "singular_fluctuation"} & {*summary}
    found = analysis.learning_coefficient(spec, summary)
    assert found["value"].isna().all() and found["note"].str.contains("no such coefficient").all()


@pytest.mark.parametrize("name", ["noisy", "realizable"])
def test_samples_without_the_targets_energy_have_it_only_if_there_is_no_noise(name):
    spec = case(name, sweep={"methods": "exact", "examples": 256, "ensembles": "quenched"})
    rows = analysis.summarise(spec, run(spec).drop(columns="eps_t_target"))
    assert rows["rlct"].isna().all() == (name == "noisy")


def test_the_known_coefficients():
    known = [known_rlct(spare_units=n, prior_on_centres=1, width=1) for n in range(4)]
    assert known == pytest.approx([1, 5 / 4, 3 / 2, 5 / 3])
    assert math.isnan(known_rlct(spare_units=1, prior_on_centres=3, width=1))


def test_how_often_a_criterion_picks_the_best_is_counted_set_by_set(tmp_path):
    study = simulate.load_spec(SMALL_STUDY, {"sweep": {"criteria": True, "training_sets": 80}})
    samples = run(study, tmp_path)
    summary, verdict = analysis.write_report(tmp_path)
    found = analysis.judge_criteria(samples, summary).set_index(["P", "criterion"])
    table = samples.query("P == 16").pivot(index="set", columns="student.widths")
    best = table["eps_g"].mean().idxmin()
    picks = {name: table[name].idxmin(axis=1) for name in ("eps_loo", "eps_waic")}
    for name, picked in (picks | {"log_evidence": table["log_z"].idxmax(axis=1)}).items():
        costs = pd.Series([table["eps_g"].loc[at] for at in picked.items()]) - table["eps_g"][best]
        expected = (picked == best).mean(), (picked == best).sem(), costs.mean(), costs.sem()
        assert found.loc[16, name].iloc[:4].tolist() == pytest.approx(expected)
    assert "picks the best" in " ".join(verdict) and (tmp_path / "figures/criteria.png").exists()

    samples.loc[samples["set"] < 20, "eps_loo"] = np.nan
    lacking = analysis.judge_criteria(samples, summary).query("criterion == 'eps_loo'")
    assert (lacking["undecided"] == 0.25).all() and lacking["cost"].isna().all()


def test_waic_is_too_low_with_few_examples_and_right_with_many(tmp_path):
    sweep = {"examples": [12, 1024], "temperature": 0.1, "criteria": True, "methods": "exact"}
    spec = case("noisy", sweep=sweep | {"ensembles": "quenched"}, prior={"weights": 2})
    samples = run(spec, tmp_path)
    rows = misses(samples, analysis.summarise(spec, samples), spec.target.noise)
    few, many = (row for _, row in rows.sort_values("P").iterrows())
    assert few["eps_waic_miss"] < -max(3 * few["eps_waic_miss_se"], 0.1 * few["eps_g"])
    assert abs(many["eps_waic_miss"]) < 4 * many["eps_waic_miss_se"] < 0.1 * many["eps_g"]


def test_a_criterion_is_judged_only_on_the_settings_that_it_applies_to():
    sweep = {
        "criteria": True,
        "examples": [4, 256],
        "temperature": [0, 0.1, 1],
        "training_sets": 30,
    }
    study = simulate.load_spec(SMALL_STUDY, {"sweep": sweep, "vary.prior.weights": [2, math.inf]})
    samples = run(study)
    summary = analysis.summarise(study, samples)
    found = analysis.judge_criteria(samples, summary).set_index(["P", "criterion"])
    assert found.loc[256, "settings"].to_dict() == {
        "eps_loo": 12,
        "eps_waic": 12,
        "log_evidence": 4,
    }
    assert (found.loc[256, "undecided"] == 0).all() and math.isnan(found["cost"][4, "eps_waic"])
    with pytest.raises(ValueError, match="these rows differ in"):
        analysis.learning_coefficient(study.experiments[0].spec, summary)


def test_neighbouring_sizes_cannot_show_a_drift():
    spec = case("noisy", sweep={"examples": [100, 101], "temperature": 0.1, "methods": "exact"})
    assert analysis.learning_coefficient(spec, summary_of(spec))["drift"].isna().all()
