"""An error bar is neither too short nor too long, as `summarise` gives it: a short calibration."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import analysis
from analysis.estimates.summary import summarise_study
from analysis.statistics import standard_error
from benchmarks.calibration.__main__ import cells_of
from benchmarks.calibration.cases import Case
from simulate import load_spec
from simulate.spec.study import as_study
from tests.support import EXPECTED, SMALL_STUDY, awkward, case, one_unit_truth, reference_eps_g, run

RUNS = 50


def many_runs(spec, sets, summarise=analysis.summarise, count=RUNS):
    """The summaries of runs that share no set."""
    spec = load_spec(spec, {"sweep.training_sets": count * sets})
    samples = run(spec)
    return pd.concat(summarise(spec, own) for _, own in samples.groupby(samples["set"] // sets))


def missed(runs, column, truth):
    """The share of all runs that have an error bar whose 95% interval misses."""
    reach = stats.t.ppf(0.975, runs["training_sets"] - 1) * runs[f"{column}_se"]
    return ((runs[column] - truth).abs() > reach).mean()


def is_honest(share):
    return share < 0.09 + 3 * math.sqrt(0.09 * 0.91 / RUNS)


def assert_errors_are_the_scatter(runs, column):
    typical = np.sqrt(np.mean(runs[f"{column}_se"].to_numpy() ** 2))
    assert abs(math.log(typical / runs[column].std())) < 4 / math.sqrt(2 * len(runs)), column


def test_the_quadrature_for_one_unit_matches_the_references():
    for row in EXPECTED.query("case == 'rare-one-unit'").itertuples():
        assert one_unit_truth(row.P) == pytest.approx(row.value, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "method"), [(16, "exact"), (5, "splitting")])
def test_ok_error_bars_cover_the_truth(size, method):
    runs = many_runs(case("one-unit", sweep={"methods": method, "examples": size}), 10)
    assert set(runs["status"]) == {"ok"}
    assert is_honest(missed(runs, "eps_g", one_unit_truth(size)))


@pytest.mark.slow
def test_every_error_bar_is_the_scatter_of_its_column():
    sweep = {"methods": "exact", "examples": 512, "temperature": 0.1}
    runs = many_runs(case("unrealizable", sweep=sweep), 60)
    columns = "eps_g eps_t excess ratio eps_bayes rmse free_energy"
    for column in *columns.split(), "log_evidence", "gap_kappa", "gap_t_eff":
        assert_errors_are_the_scatter(runs, column)


@pytest.mark.slow
def test_calm_runs_are_flagged_where_their_error_bars_fail():
    def without_pilots(spec, samples):
        return summarise_study(as_study(spec), samples, [{}]).pooled

    truth = reference_eps_g("few-sets", "quenched", 8, 0.01)
    assert set(many_runs(case("few-sets"), 20, count=10)["status"]) == {"heavy_tail"}
    by_sample = many_runs(case("few-sets"), 20, without_pilots).query("status == 'ok'")
    assert not is_honest(missed(by_sample, "eps_g", truth))


def test_the_pooled_error_is_that_of_a_two_way_analysis_of_variance():
    """Three sources of scatter are put in by hand, in turn the largest."""
    sweep = {"examples": 256, "temperature": 1, "draws": 12, "training_sets": 30}
    study = load_spec(SMALL_STUDY, {"student.widths": 1.5, "sweep": sweep})
    samples = run(study)
    random = np.random.default_rng(0)
    widened = 1 + (0.8 + 3.5 * np.log(samples.groupby("draw")["eps_g"].mean()).std()) / 12**0.5
    for of_draws, of_sets, of_both in (1, 0.1, 0.1), (0.1, 2, 0.1), (1, 1.5, 3):
        values = of_draws * random.normal(size=(12, 1)) + of_sets * random.normal(size=30)
        values = 1 + 1e-3 * (values + of_both * random.normal(size=(12, 30)))
        rest = values - values.mean(axis=0) - values.mean(axis=1)[:, None] + values.mean()
        squares = 30 * values.mean(axis=1).var(ddof=1), 12 * values.mean(axis=0).var(ddof=1)
        total = widened**2 * squares[0] + squares[1] - np.sum(rest**2) / (11 * 29)
        expected = math.sqrt(total / values.size)
        (row,) = analysis.summarise(study, samples.assign(eps_t=values.ravel())).itertuples()
        assert row.eps_t_se == pytest.approx(expected, rel=0.01)

    by_draw = samples.groupby("draw")["eps_g"].mean()
    share = (widened * by_draw.sem() / row.eps_g_se) ** 2
    assert row.draw_share == pytest.approx(share, abs=0.02)


@pytest.mark.slow
def test_pooled_intervals_cover_the_mean_over_seeds_and_those_of_one_draw_do_not():
    sweep = {"examples": 128, "temperature": 1, "draws": 8, "training_sets": 20}
    study = load_spec(SMALL_STUDY, {"student.widths": 1.5, "sweep": sweep, "vary.seed": range(50)})
    samples = run(study)
    every = analysis.summarise(study, samples)
    runs = every.query("status == 'ok'").assign(training_sets=8)  # for Student's t
    assert len(runs) > 35
    for column in "eps_g", "eps_t", "excess", "eps_0":
        assert is_honest(missed(runs, column, every[column].mean()))
        too_short = runs.assign(**{f"{column}_se": runs[f"{column}_se"] / 6})
        assert not is_honest(missed(too_short, column, every[column].mean()))
    single = analysis.summarise(study, samples, by_draw=True)
    assert missed(single, "eps_g", every["eps_g"].mean()) > 0.4


def test_a_held_out_outlier_that_a_run_never_meets_is_flagged():
    """With one row held out there are 2,000 sets in all, whose mean is the leave-one-out error."""
    spec = awkward("outlier-held-out", sweep={"methods": ["exact", "splitting"]})
    truth = analysis.theory_table(load_spec(spec, {"sweep.examples": [1999, 2000]}))["held_out"][1]
    assert truth == pytest.approx(0.233, abs=0.001)
    for seed in range(2):
        own = load_spec(spec, {"seed": seed, "sweep.training_sets": 10})
        exact, split = analysis.summarise(own, run(own)).itertuples()
        assert (exact.status, math.isnan(exact.eps_g_se)) == ("heavy_tail", True)
        assert not abs(split.eps_g - truth) > 4 * split.eps_g_se


def test_an_outlier_that_is_seldom_trained_on_takes_only_the_error_bars_that_it_spoils():
    spec = awkward("outlier-trained-on")
    truth = run(load_spec(spec, {"seed": 1, "sweep.training_sets": 20_000}))[["eps_g", "eps_t"]]
    runs = many_runs(spec, 20, count=12)
    assert runs[["eps_t_se", "free_energy_se", "log_evidence_se"]].isna().all(axis=None)
    assert runs["heavy_tails"].str.contains("eps_t.*log_evidence").all()
    assert (runs["eps_t"] < 0.7 * truth["eps_t"].mean()).mean() > 0.3  # the flag is needed
    assert is_honest(missed(runs, "eps_g", truth["eps_g"].mean()))


def test_a_regular_adaptive_network_with_a_light_tail_is_ok():
    spec = awkward("light-tail-flagged", sweep={"examples": 128, "training_sets": 120})
    samples = run(spec)
    runs = [analysis.summarise(spec, own) for _, own in samples.groupby(samples["set"] // 40)]
    assert set(pd.concat(runs)["status"]) == {"ok"}


def test_make_calibrate_sees_error_bars_that_are_halved(monkeypatch):
    small = Case("", "reference/noisy", {"P": 512}, {"exact": 2000}, [(1, 50)])
    assert cells_of(small, 200)["missed"].between(0.01, 0.12).all()
    monkeypatch.setattr("analysis.statistics.standard_error", lambda *a: standard_error(*a) / 2)
    assert cells_of(small, 40)["missed"].min() > 0.12


@pytest.mark.parametrize(("size", "status"), [(6, "heavy_tail"), (24, "ok")])
def test_the_flag_follows_how_often_a_plain_interval_misses(size, status):
    spec = case("one-unit", sweep={"methods": "exact", "examples": size, "training_sets": 40_000})
    samples = run(spec)
    runs = samples["eps_g"].to_numpy().reshape(-1, 10)
    misses = np.mean(stats.ttest_1samp(runs, one_unit_truth(size), axis=1).pvalue < 0.05)
    assert 0.12 < misses < 0.25 if status == "heavy_tail" else misses < 0.07
    calmest = np.argmin(runs.std(axis=1))
    summary = analysis.summarise(spec, samples[samples["set"] // 10 == calmest])
    assert list(summary["status"]) == [status]
