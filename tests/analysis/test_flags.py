"""An `ok` can be believed, and a flag comes with advice that helps."""

import math
import re

import numpy as np
import pytest

import analysis
import simulate
from analysis.estimates.point import with_derived_columns
from analysis.estimates.statistics import tail
from benchmarks.calibration import one_unit_truth, outcome
from simulate.models.problem import problem_of
from tests.support import EXPECTED, awkward, case, reference_eps_g, run, summary_of

RUNS = 300


def calibrate(spec, truth, sets):
    """A short `make calibrate`, for a spec with one point."""
    problem = problem_of(spec)
    return outcome(problem, with_derived_columns(problem, run(spec)), truth, sets=sets, runs=RUNS)


def one_unit(size, method="exact", pool=30_000):
    return case("one-unit", sweep={"methods": method, "examples": size, "training_sets": pool})


def is_honest(found):
    return found.missed < 0.09 + 3 * math.sqrt(0.09 * 0.91 / RUNS)


def test_the_quadrature_for_one_unit_matches_the_references():
    for row in EXPECTED.query("case == 'rare-one-unit'").itertuples():
        assert one_unit_truth(row.P) == pytest.approx(row.value, rel=1e-5)


@pytest.mark.parametrize(
    ("size", "method", "pool", "sets"),
    [(16, "exact", 30_000, 200), (16, "exact", 30_000, 10), (5, "splitting", 1000, 10)],
)
def test_ok_error_bars_cover_the_truth(size, method, pool, sets):
    found = calibrate(one_unit(size, method, pool), one_unit_truth(size), sets)
    assert found.ok == 1
    assert is_honest(found)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "truth", "sets"),
    [
        (one_unit(5), one_unit_truth(5), 200),
        (
            case("few-sets", sweep={"training_sets": 30_000}),
            reference_eps_g("few-sets", "quenched", 8, 0.01),
            20,
        ),
    ],
)
def test_calm_runs_are_flagged_where_their_error_bars_fail(spec, truth, sets, monkeypatch):
    assert calibrate(spec, truth, sets).ok == 0
    monkeypatch.setattr("analysis.estimates.tails.pilots", lambda *_: {})  # judge by the sample
    by_sample = calibrate(spec, truth, sets)
    assert by_sample.ok > 0
    assert not is_honest(by_sample)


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
    assert math.isnan(tail(np.random.default_rng(count).exponential(size=count)).k_hat)


@pytest.mark.parametrize("index", [0.2, 0.6, 1.3])
def test_the_tail_index_of_a_pareto_sample(index):
    found = tail(np.random.default_rng(0).pareto(1 / index, size=100_000))
    assert abs(found.k_hat - index) < 4 * (1 + index) / np.sqrt(3 * 100_000**0.5)
    assert found.heavy == (index > 0.5)


def test_one_set_far_below_the_rest_is_a_heavy_tail_too():
    calm = 1 + 0.001 * np.random.default_rng(0).normal(size=200)
    assert not tail(calm).heavy
    assert tail(np.append(calm, 0.9)).heavy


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
    assert (row.status, math.isnan(row.cavity)) == ("ok", True)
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
