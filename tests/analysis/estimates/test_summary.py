import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import analysis
import simulate
from analysis.statistics import jackknife, mean_of
from tests.support import basis_of, case, run

FLAT = {"weights": math.inf}


def study(name, sweep, **tables):
    spec = case(name, sweep={"methods": "exact"} | sweep, **tables)
    samples = run(spec)
    return spec, samples, analysis.summarise(spec, samples)


def test_the_answer_comes_first_and_is_the_plain_statistics():
    _, samples, summary = study("unrealizable", {"training_sets": 50})
    assert " ".join(summary.columns[:7]) == "ensemble method P T status eps_g eps_g_se"
    row, sets = summary.iloc[-1], samples.query("P == 512 and T == 1")["eps_g"]
    assert list(row[["eps_g", "eps_g_se", "eps_g_median"]]) == pytest.approx(
        [sets.mean(), sets.sem(), sets.median()]
    )
    assert row["ratio"] == pytest.approx((row["eps_g"] - row["eps_0"]) * 2 * 512 / 8)


def test_the_jackknife_allows_for_shared_sets():
    shared = np.random.default_rng(0).normal(size=(50, 1))
    _, error = jackknife(np.repeat(shared, 9, axis=1), np.mean)
    assert error == pytest.approx(shared.std(ddof=1) / 50**0.5)


def test_one_set_has_no_error_bar():
    assert (
        study("noisy", {"training_sets": 1, "methods": ["exact", "hmc"]})[2]["eps_g_se"]
        .isna()
        .all()
    )


def test_the_causes_match_the_expansion():
    (row,) = study(
        "unrealizable", {"examples": 4000, "temperature": 0.01, "training_sets": 2000}, prior=FLAT
    )[2].itertuples()
    basis = basis_of("unrealizable")
    kappa, t_eff = basis.kappa, basis.t_eff
    assert row.gap_prior == pytest.approx(0, abs=1e-18)
    assert abs(row.gap_t_eff - 8 * t_eff / 8000) < 4 * row.gap_t_eff_se < 0.2 * row.gap_t_eff
    assert abs(row.gap_kappa - 8 * 0.01 / 8000 * kappa / 4000) < 4 * row.gap_kappa_se


def test_each_cause_is_the_step_between_two_separate_runs():
    sweep = {"examples": 40, "temperature": 0.05, "training_sets": 2000}
    spec, _, summary = study("unrealizable", sweep)
    student, weights = spec.student, basis_of("unrealizable").optimal_weights
    best = {"units": 8, "weights": weights, "centres": student.centres, "widths": student.widths}
    by_the_best = study("unrealizable", sweep, target=best)[2]["excess"][0]
    high_t = study("unrealizable", sweep | {"ensembles": "high_t", "training_sets": 1})[2]
    steps = np.diff([8 * 0.05 / 80, high_t["excess"][0], by_the_best, summary["excess"][0]])
    assert list(summary.loc[0, ["gap_prior", "gap_kappa", "gap_t_eff"]]) == pytest.approx(steps)


@pytest.mark.parametrize("prior", [1, 10, math.inf])
@pytest.mark.parametrize("name", ["close-centres", "far-centre", "wide-units", "nearly-realizable"])
def test_the_high_t_ensemble_owes_its_gap_to_the_prior_alone(name, prior):
    sweep = {"ensembles": "high_t", "examples": 20_000, "temperature": 0.001, "training_sets": 1}
    (row,) = study(name, sweep, prior={"weights": prior})[2].itertuples()
    parts = np.array([row.gap_kappa, row.gap_t_eff]) / row.excess
    assert (np.abs(parts) < 1e-3).all() or (name == "wide-units" and np.isnan(parts).all())


def test_a_realizable_target_owes_nothing_to_t_eff():
    summary = study("realizable", {})[2]
    assert (summary["gap_t_eff"].abs() < 1e-12 * summary["excess"]).all()
    assert (summary["gap_prior"] < 0).all()


def test_the_measured_onset_brackets_the_predicted_one():
    sweep = {"examples": [32, 64, 128, 256, 512], "temperature": 1, "training_sets": 2000}
    spec, _, summary = study("realizable", sweep, prior=FLAT)
    (onset,) = analysis.high_t_onset(spec, summary).itertuples()
    assert onset.measured_low / 2 < onset.predicted <= onset.measured_high < math.inf
    assert analysis.high_t_onset(spec, summary, 0.001)["measured"][0] == math.inf


def test_an_accidental_crossing_is_no_onset():
    spec, _, summary = study(
        "realizable", {"examples": [100, 200, 300, 400], "temperature": 1, "training_sets": 2}
    )
    summary = summary.assign(ratio=[1.0, 1.5, 1.09, 1.0], ratio_se=0.01)
    (onset,) = analysis.high_t_onset(spec, summary).itertuples()
    assert (onset.measured_low, onset.measured, onset.measured_high) == (300, 300, 400)


def test_the_ranking_puts_cavity_first_and_eq_18_far_behind():
    ranks = analysis.rank_theories(*study("linear", {"training_sets": 2000})).set_index("theory")
    assert ranks.index[0] == "cavity"
    assert ranks["error"]["high_t"] > 10 * ranks["error"]["cavity"]
    assert (ranks["error_se"] > 0).all()


def test_runs_load_into_one_frame_with_what_differs(tmp_path):
    for width in 0.8, 1.2:
        changes = {
            "student.widths": width,
            "sweep": {"training_sets": 3, "methods": "exact", "examples": 64},
        }
        run(simulate.load_spec("unrealizable", changes), tmp_path / str(width))
    both = analysis.load_runs(*sorted(tmp_path.iterdir()))
    assert list(both.columns[:3]) == ["run", "student.widths", "ensemble"]
    assert both.groupby("student.widths").size().to_dict() == {0.8: 4, 1.2: 4}
    alone = analysis.summarise(*simulate.load_run(tmp_path / "1.2"))
    pd.testing.assert_frame_equal(both.iloc[4:, 2:].reset_index(drop=True), alone)


@pytest.mark.parametrize(
    "change", [{"target.noise": 0.3}, {"prior.weights": 1}, {"sweep.examples": 65}]
)
def test_samples_of_another_spec_are_refused(change):
    spec, samples, _ = study("noisy", {"examples": 64, "training_sets": 4})
    with pytest.raises(ValueError, match="spec"):
        analysis.summarise(simulate.load_spec(spec, change), samples)


def test_samples_that_name_no_scenario_are_checked_by_their_eps_0():
    spec, samples, summary = study("unrealizable", {"examples": 64, "training_sets": 4})
    bare = samples.drop(columns="scenario")
    pd.testing.assert_frame_equal(analysis.summarise(spec, bare), summary)
    with pytest.raises(ValueError, match="another student, target or prior"):
        analysis.summarise(simulate.load_spec(spec, {"student.widths": 0.9}), bare)


def test_repeated_samples_are_refused_and_fewer_are_not():
    spec, samples, _ = study("noisy", {"examples": 64, "training_sets": 4})
    with pytest.raises(ValueError, match="set 0 more than once"):
        analysis.summarise(spec, pd.concat([samples, samples]))
    assert list(analysis.summarise(spec, samples[1:])["training_sets"]) == [3]


def test_the_quantiles_are_those_of_the_sets():
    _, samples, summary = study("noisy", {"examples": 64, "training_sets": 50})
    for name in "eps_g", "excess", "eps_bayes":
        columns = [f"{name}_{level}" for level in ("q05", "q25", "median", "q75", "q95")]
        expected = np.quantile(samples[name], [0.05, 0.25, 0.5, 0.75, 0.95])
        assert list(summary.loc[0, columns]) == pytest.approx(expected)


def test_repeats_that_agree_by_chance_keep_their_own_errors():
    sweep = {"examples": 64, "methods": "hmc", "ensembles": "high_t", "training_sets": 2}
    spec, samples, _ = study("noisy", sweep)
    samples[["eps_g", "excess"]] = samples["eps_g"].mean()
    expected = np.hypot(*samples["eps_g_se"]) / 2
    assert analysis.summarise(spec, samples)["eps_g_se"][0] == pytest.approx(expected)


@given(st.integers(2, 6), st.integers(2, 9), st.floats(-200, 200), st.integers(0, 99))
def test_an_error_scales_with_its_values_and_ignores_their_order(draws, sets, power, seed):
    values = np.random.default_rng(seed).normal(size=(1, draws, sets))
    options = {"present": np.ones(values.shape, dtype=bool), "drawn": np.ones(1, dtype=bool)}
    plain = mean_of(values, **options)
    other = mean_of(10**power * values[:, ::-1, ::-1], **options)
    assert other.error / 10**power == pytest.approx(plain.error)
    assert plain.error >= (1 - 1e-9) * max(stats.sem(values[0].mean(axis)) for axis in (0, 1))
