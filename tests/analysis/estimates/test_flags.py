"""Each flag is raised where it should be, and comes with advice that helps."""

import math
import re

import numpy as np
import pytest

import analysis
import simulate
from analysis.estimates.tails import pareto_index
from tests.support import awkward, case, run, summary_of

ONE_POINT = {"examples": 256, "temperature": 1, "methods": "exact", "training_sets": 30}


@pytest.mark.parametrize("method", ["exact", "splitting"])
def test_an_infinite_mean_is_flagged_for_every_seed(method):
    sweep = {"examples": [3, 4], "methods": method, "training_sets": 20}
    for seed in range(10):
        summary = summary_of(case("rare-one-unit", seed=seed, sweep=sweep))
        assert set(summary["status"]) == {"heavy_tail"}
        assert summary["advice"].str.contains("is infinite.*prior.weights a finite value").all()
        assert summary["eps_g_se"].isna().all()
        assert summary.eval("eps_g_q05 < eps_g_median < eps_g_q95 < inf").all()
        assert list(summary["eps_t"]) == pytest.approx([1 / 6, 1 / 8])


def test_a_flat_prior_has_no_mean_at_one_more_example_than_units():
    summary = summary_of(awkward("flat-infinite", sweep={"examples": 4}))
    assert set(summary["status"]) == {"heavy_tail"}


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("one-unit", {"examples": [16, 64]}),
        ("realizable", {}),
        ("unrealizable", {"temperature": 1}),
        ("unrealizable", {"examples": 512}),
        ("linear", {"temperature": 1}),
        ("linear", {"examples": 800}),
    ],
)
def test_light_tails_are_not_flagged(name, points):
    for seed in range(5):
        sweep = {"methods": "exact", "training_sets": 200} | points
        assert set(summary_of(case(name, seed=seed, sweep=sweep))["status"]) == {"ok"}


@pytest.mark.parametrize("spec", [case("few-sets"), awkward("tied-tail")])
def test_following_the_advice_gives_an_error_bar(spec):
    (row,) = summary_of(spec).itertuples()
    assert (row.status, 'add "splitting"' in row.advice) == ("heavy_tail", True)
    remedies = [{"sweep.methods": "splitting"}]
    remedies += [{"sweep.training_sets": int(n)} for n in re.findall(r"to (\d+)", row.advice)]
    for remedy in remedies:
        assert list(summary_of(simulate.load_spec(spec, remedy))["status"]) == ["ok"]


def test_sets_that_never_meet_a_unit_get_no_error_bar():
    sweep = {"examples": [16, 20_000], "temperature": 0.001, "training_sets": 100}
    spec = case("realizable", sweep=sweep | {"methods": "exact"}, student={"widths": 0.005})
    summary = summary_of(spec)
    assert list(summary["status"]) == ["heavy_tail", "ok"]
    assert summary.loc[0, ["eps_g_se", "eps_t_se"]].isna().all()
    assert "widen the units" in summary["advice"][0]


def test_sets_whose_errors_are_all_equal_get_a_status():
    spec = {"student": {"units": 4, "inputs": 20}, "sweep": {"examples": 4, "temperature": 1}}
    assert set(summary_of(spec)["status"]) == {"heavy_tail"}


@pytest.mark.parametrize("count", range(25, 30))
def test_under_thirty_sets_the_pareto_fit_is_not_asked(count, monkeypatch):
    monkeypatch.setattr("arviz_stats.base.array_stats", None)
    assert math.isnan(pareto_index(np.random.default_rng(count).exponential(size=count)))


@pytest.mark.parametrize("index", [0.2, 0.6, 1.3])
def test_the_tail_index_of_a_pareto_sample(index):
    found = pareto_index(np.random.default_rng(0).pareto(1 / index, size=100_000))
    assert abs(found - index) < 4 * (1 + index) / np.sqrt(3 * 100_000**0.5)


@pytest.mark.parametrize("factor", [0.5, 2])
def test_one_set_far_from_the_rest_is_a_heavy_tail_whatever_the_pilot_saw(factor):
    spec = case("linear", sweep={"examples": 800, "temperature": 1, "methods": "exact"})
    samples = run(spec)
    assert list(analysis.summarise(spec, samples)["status"]) == ["ok"]
    samples.loc[0, ["eps_g", "excess"]] += 40 * (factor - 1) * samples["excess"].mean()
    assert list(analysis.summarise(spec, samples)["status"]) == ["heavy_tail"]


def test_a_mode_that_dispersed_chains_miss_is_unmixed_and_the_advice_finds_it():
    spec = awkward("missed-mode", sweep={"training_sets": 1}, sampler={"tempering": False})
    (row,) = summary_of(spec).itertuples()
    assert (row.status, 'sampler.start = "target"' in row.advice) == ("unmixed", True)
    (row,) = summary_of(simulate.load_spec(spec, {"sampler.start": "target"})).itertuples()
    assert abs(row.ratio - 1) < 4 * row.ratio_se < 0.2


def test_a_sampler_that_disagrees_with_exact_is_not_ok():
    spec = case("realizable", sweep={"methods": ["exact", "mala"], "training_sets": 50})
    samples = run(spec)
    assert analysis.summarise(spec, samples)["z_exact"].abs().max() < 4
    samples.loc[samples["method"] == "mala", "excess"] *= 1.03
    biased = analysis.summarise(spec, samples).query("method == 'mala'")
    assert (biased["z_exact"] > 6).all()
    assert set(biased["status"]) == {"unmixed"}


def test_repeats_that_disagree_are_unmixed():
    sweep = {"methods": "hmc", "ensembles": "high_t", "examples": 64, "training_sets": 10}
    spec = case("noisy", sweep=sweep)
    samples = run(spec)
    (row,) = analysis.summarise(spec, samples).itertuples()
    assert row.status == "ok"
    samples.loc[0, ["eps_g", "excess"]] *= 2
    assert list(analysis.summarise(spec, samples)["status"]) == ["unmixed"]


def test_the_lowest_status_of_the_table_takes_precedence():
    spec = case("noisy", sweep={"methods": "exact", "examples": 64, "training_sets": 4})
    samples = run(spec).assign(status=["unmixed", "ill_conditioned", "diverged", "ok"])
    (row,) = analysis.summarise(spec, samples).itertuples()
    assert (row.status, row.flagged_sets, math.isnan(row.eps_g)) == ("ill_conditioned", 3, True)


def test_at_zero_temperature_the_high_t_ensemble_is_the_best_student():
    summary = summary_of(awkward("zero-temperature-limit"))
    assert set(summary["status"]) == {"ok"}
    assert list(summary["eps_g"]) == pytest.approx(list(summary["eps_0"]), rel=1e-12)
    assert set(summary["theory_note"]) == {""}


def test_one_flagged_set_of_one_draw_flags_the_pool_and_no_other_draw():
    study = simulate.load_spec("realizable", {"sweep": ONE_POINT | {"draws": 3}})
    samples = run(study)
    samples.loc[len(samples) - 1, "status"] = "unmixed"
    (pool,) = analysis.summarise(study, samples).itertuples()
    assert (pool.status, pool.flagged_sets, math.isnan(pool.eps_g_se)) == ("unmixed", 1, True)
    by_draw = analysis.summarise(study, samples, by_draw=True)
    assert list(by_draw["status"]) == ["ok", "ok", "unmixed"]


def test_a_draw_whose_mean_is_out_of_reach_flags_the_pool():
    sweep = ONE_POINT | {"examples": 9, "draws": 2}
    (pool,) = summary_of(
        simulate.load_spec("realizable", {"sweep": sweep, "prior.weights": math.inf})
    ).itertuples()
    assert (pool.status, math.isnan(pool.eps_g_se)) == ("heavy_tail", True)


def test_a_mean_predictors_error_that_is_lost_in_the_chains_noise_has_no_heavy_tail():
    spec = case("realizable", sweep=ONE_POINT | {"methods": "mala"})
    samples = run(spec)
    noise = np.random.default_rng(0).normal(size=len(samples))
    samples["eps_bayes"] = 1e-3 * (noise - noise.mean() + 0.1)
    assert analysis.summarise(spec, samples)["eps_bayes_se"][0] == pytest.approx(
        samples["eps_bayes"].sem()
    )
