import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import analysis
from simulate.models.problem import problem_of
from simulate.numerics.streams import streams
from simulate.rare import particles
from simulate.rare.distribution import Distribution
from simulate.rare.particles import Particles, SetFunction, copies_above
from simulate.rare.plan import _with_levels, make_plan
from simulate.rare.repeats import estimate_means
from simulate.rare.survey import plain_count, plain_normals, survey
from simulate.rare.tails import Quantity
from simulate.spec.sweep import Point
from simulate.sweep.pilot import run_pilots
from tests.support import EXPECTED, GO_ON, case, reference_z, run


def pareto(index):
    """A score that exceeds s with the chance s^(-1/index), beside the square of one normal."""

    def evaluate(sets):
        chance = stats.chi2.cdf((sets**2).sum(axis=(1, 2)), 6)
        return np.column_stack([chance**-index, sets[:, 0, 0] ** 2])

    return SetFunction(evaluate, (6, 1), 1e-5)


def surveyed(function):
    plain = map(function.evaluate, plain_normals(function.shape, plain_count(function)))
    return survey(function, np.vstack([*plain]), function.evaluate)


def repeats_z(function, plan, expected):
    means = estimate_means(function, plan, streams(("test", number) for number in range(300)))
    return (means.mean(axis=0) - expected) / stats.sem(means)


@pytest.mark.parametrize("index", [0.1, 0.5, 0.75])
def test_repeats_find_the_means_of_a_pareto_score_and_of_another_column(index):
    plan = make_plan(pareto(index), surveyed(pareto(index)))
    assert bool(plan.levels) == (index > 0.1)
    assert np.abs(repeats_z(pareto(index), plan, [1 / (1 - index), 1])).max() < 4


def test_moves_that_slip_under_their_level_would_be_seen(monkeypatch):
    def half_the_level(*given, level, finest):
        return particles.move_above(*given, level=level / 2, finest=finest)

    plan = make_plan(pareto(0.75), surveyed(pareto(0.75)))
    monkeypatch.setattr("simulate.rare.repeats.move_above", half_the_level)
    assert repeats_z(pareto(0.75), plan, [4, 1])[0] < -8


@pytest.mark.parametrize("index", [1.0, 1.5])
def test_a_survey_does_not_reach_an_infinite_mean(index):
    assert not surveyed(pareto(index)).reached


def test_a_survey_follows_a_tail_far_beyond_its_plain_sets():
    found = surveyed(pareto(0.75)).distribution
    decades = -np.log10(found.survival[:-5])
    assert decades.max() > 10
    miss = np.log(found.survival * found.values ** (1 / 0.75))[:-5]
    assert (np.abs(miss) < 0.15 + 4 * np.sqrt(decades.clip(0)) / 5).all()  # 0.15 is a bin's width


def test_climbs_that_end_on_a_light_tail_have_its_mean_and_variance():
    """A log-normal tail is too long for 512 plain sets. Each shape has a stream of its own."""

    def evaluate(sets):
        return np.exp(0.8 * sets.sum(axis=1) / sets.shape[1] ** 0.5)

    found = [surveyed(SetFunction(evaluate, (size, 1), 1e-3)) for size in range(4, 64)]
    assert all(each.reached for each in found)
    assert 1 < np.median([len(each.levels) for each in found]) < 6  # the mean alone would take 7
    for power in 1, 2:
        moments = [each.weights @ each.scores**power for each in found]
        assert abs(np.mean(moments) - math.exp(0.32 * power**2)) < 4 * stats.sem(moments)


def test_temperatures_that_share_their_plain_sets_get_the_pilots_that_they_would_alone():
    problem = problem_of(case("noisy"))
    for size in 3, 40:
        points = [Point(size, temperature) for temperature in (0, 0.02, 1)]
        for site, shared in run_pilots(problem, "quenched", points, GO_ON).items():
            alone = run_pilots(problem, "quenched", [site[1]], GO_ON)[site]
            tails = (each.tails[Quantity("eps_g")].distribution.values for each in (shared, alone))
            np.testing.assert_array_equal(*tails)


def test_tied_scores_are_counted():
    function = SetFunction(lambda sets: 10.0 ** (sets > 1.5).sum(axis=1), (6, 1), 1e-5)
    plan = _with_levels(function, surveyed(function), affordable=3000)  # plain sets cost no more
    assert plan.levels
    assert abs(repeats_z(function, plan, (1 + 9 * stats.norm.sf(1.5)) ** 6)[0]) < 4


@given(st.lists(st.booleans(), min_size=1, max_size=30).filter(any), st.integers(1, 50))
def test_copies_are_shared_evenly_among_the_survivors(above, count):
    numbers = np.arange(len(above)).reshape(1, -1, 1, 1)
    before = Particles(numbers, np.array(above, dtype=float).reshape(1, -1, 1))
    copies = copies_above(before, 0.5, streams([(count, *above)]), count).sets.ravel()
    shares = np.bincount(copies, minlength=len(above))
    assert shares[above].sum() == count
    assert np.ptp(shares[above]) <= 1


@given(st.lists(st.tuples(st.floats(0, 1e9), st.floats(1e-12, 1)), min_size=1, max_size=300))
def test_merging_a_sample_keeps_its_mean(sample):
    values, weights = np.array(sample).T
    merged = Distribution.of(values, weights)
    assert merged.mean == pytest.approx(np.average(values, weights=weights), rel=1e-12)


@pytest.mark.parametrize("count", [10, 100])
def test_the_miss_rate_is_that_of_direct_trials(count):
    generator = np.random.default_rng(1)
    runs = generator.lognormal(sigma=1.5, size=(10_000, count))
    direct = np.mean(stats.ttest_1samp(runs, math.exp(1.5**2 / 2), axis=1).pvalue < 0.05)
    found = Distribution.of(runs.ravel(), np.ones(runs.size)).coverage(count).miss_rate
    assert abs(found - direct) < 4 * math.sqrt(direct * (1 / 2000 + 1 / 10_000)) < direct - 0.05


@pytest.mark.parametrize("name", ["rare-one-unit", "rare-peak", "few-sets"])
@pytest.mark.slow
def test_reference_values(name):
    spec = case(name, sweep={"methods": "splitting", "training_sets": 200})
    summary = analysis.summarise(spec, run(spec)).merge(EXPECTED.query("case == @name"))
    infinite, finite = summary.query("value == inf"), summary.query("value < inf")
    assert len(summary) == len(spec.grid)
    assert set(finite["status"]) == {"ok"}
    assert (finite["eps_g_se"] < 0.03 * finite["excess"]).all()
    assert (abs(finite.eval("(eps_g - value) / sqrt(eps_g_se**2 + se**2)")) < 4).all()
    assert (infinite["status"] == "heavy_tail").all()
    assert infinite["advice"].str.contains("is infinite").all()
    assert infinite["eps_g"].isna().all()


@pytest.mark.parametrize("name", ["noisy", "linear"])
def test_where_tails_are_light_it_is_batches_of_plain_sets(name):
    samples = run(case(name, sweep={"methods": "splitting", "training_sets": 100}))
    assert (samples["levels"] == 0).all()
    for column in "eps_g", "eps_t":
        assert reference_z(name, samples, column).abs().max() < 4


@pytest.mark.parametrize(("size", "temperature"), [(4, 0.001), (96, 0), (32, 0.001)])
@pytest.mark.slow
def test_every_mean_matches_many_plain_sets(size, temperature):
    sweep = {"examples": size, "temperature": temperature, "training_sets": 100}
    tables = {"target": {"noise": 0.02}, "prior": {"weights": 3}}
    split = run(case("rare-peak", sweep=sweep, **tables))
    many = {"methods": "exact", "training_sets": 200_000}
    plain = run(case("rare-peak", sweep=sweep | many, **tables))
    columns = ["eps_g", "eps_t", *["excess_clean", "log_z"] * (temperature > 0)]
    z = stats.ttest_ind(split[columns], plain[columns], equal_var=False).statistic
    assert np.abs(z).max() < 4


def test_quantiles_are_those_of_the_sweeps_own_single_sets():
    spec = case("rare-peak", sweep={"methods": ["exact", "splitting"], "examples": 32})
    exact, split = analysis.summarise(spec, run(spec)).sort_values("method").to_dict("records")
    for column in "eps_g_q05", "eps_g_median", "eps_g_q95", "excess_median", "tail_index":
        assert split[column] == exact[column]
    assert (exact["status"], split["status"]) == ("heavy_tail", "ok")
    assert "row of splitting" in exact["advice"]


def test_repeats_extend_and_depend_on_the_seed_alone(tmp_path):
    def spec(sets, seed=1):
        return case("rare-one-unit", seed=seed, sweep={"examples": 5, "training_sets": sets})

    run(spec(3), tmp_path, workers=1)
    extended = run(spec(8), tmp_path, workers=2)
    pd.testing.assert_frame_equal(extended, run(spec(8), workers=1), check_exact=True)
    assert (extended["levels"] > 0).all()
    assert pd.concat([extended, run(spec(8, seed=2))])["eps_g"].is_unique


@pytest.mark.parametrize("chance", [0.02, 0.04, 0.06, 0.1, 0.13, 0.2])
def test_sets_of_two_kinds_pass_only_where_the_binomials_interval_holds(chance):
    """Whatever a pilot makes of their chance, to within a tenth."""
    rare = np.arange(51)
    errors = np.sqrt(rare * (50 - rare) / 49) / 50
    misses = np.abs(rare / 50 - chance) > stats.t.ppf(0.975, 49) * errors
    exact = stats.binom.pmf(rare, 50, chance) @ misses
    for seen in 0.9 * chance, chance, 1.1 * chance:
        found = Distribution(np.array([0.0, 1.0]), np.array([1 - seen, seen])).coverage(50)
        assert exact < 0.12 if found.miss_rate <= 0.09 else chance < 0.2
