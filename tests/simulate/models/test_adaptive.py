import numba
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import analysis
import simulate
import theory
from benchmarks.cases import ADAPTIVE
from simulate.mcmc.driver import thermalise
from simulate.mcmc.samplers.hamiltonian import HMC
from simulate.models.adaptive.model import AdaptiveModel
from simulate.models.model import ENERGY, EPS
from simulate.models.problem import Problem, population_of
from simulate.tasks.ensembles import ENSEMBLES
from tests.support import (
    GO_ON,
    SAMPLERS,
    awkward,
    case,
    follow,
    pooled,
    reference_eps_g,
    reference_z,
    run,
    summary_of,
)

BOTH = ["centres", "widths"]


@numba.njit
def evaluate(potential, position, beta):
    gradient = np.empty_like(position)
    return potential.evaluate(0, position, gradient, beta), gradient


def posterior_of(spec, ensemble, number=0):
    """At the grid's first point. The student stands in for the best fit, to spare the search."""
    student = spec.student
    network = {"weights": [0] * student.units, "centres": student.centres, "widths": student.widths}
    findings = {"eps_0": 0.0, "best_fit": network, "realizable": False}
    searched = None if spec.sampler.start == "target" else findings
    model = AdaptiveModel(spec.scenario, population_of(spec.scenario), searched)
    batches = Problem(spec, model).batches(ENSEMBLES[ensemble], range(number, number + 1), GO_ON)
    ((_, posterior),) = next(batches)[1].posteriors(spec.sampler)
    return posterior


def small(adapt, target, **sampler):
    student = {"inputs": 2, "units": 3, "widths": [0.8, 1.0, 1.5], "adapt": adapt}
    sweep = {"examples": 37, "temperature": 0.2}
    return simulate.load_spec(
        {"student": student, "target": target, "sweep": sweep, "sampler": sampler}
    )


@pytest.mark.parametrize("target", [{"units": 2, "widths": 1.2, "noise": 0.1}, {"kind": "linear"}])
@pytest.mark.parametrize("adapt", [["centres"], ["widths"], BOTH])
@pytest.mark.parametrize("collapsed", [True, False])
@pytest.mark.parametrize("ensemble", ["quenched", "high_t"])
@pytest.mark.slow
def test_gradients_match_finite_differences(ensemble, collapsed, adapt, target):
    posterior = posterior_of(small(adapt, target, precondition=collapsed), ensemble)
    position = 0.5 * np.random.default_rng(0).normal(size=posterior.dimension)

    def value(shift):
        return evaluate(posterior.potential, position + shift, 5.0)[0]

    differences = [(value(step) - value(-step)) / 2e-6 for step in 1e-6 * np.eye(len(position))]
    np.testing.assert_allclose(
        evaluate(posterior.potential, position, 5.0)[1], differences, rtol=1e-5, atol=1e-6
    )


@pytest.mark.parametrize("target", [{"units": 2, "widths": 1.2, "noise": 0.1}, {"kind": "linear"}])
def test_the_compiled_error_and_energy_are_those_of_the_network(target):
    spec = small(BOTH, target, steps=16, warmup=16)
    trajectory = simulate.train(spec, 37, 0.2)
    draw = {name: values[1, 9] for name, values in trajectory.posterior.items()}
    network = theory.Network(draw["weights"], draw["centres"], draw["widths"])
    assert draw["eps"] == pytest.approx(theory.generalisation_error(network, spec.target.rule))
    assert draw["energy"] == pytest.approx(
        np.sum((network(trajectory.inputs) - trajectory.labels) ** 2) / 2
    )


@pytest.mark.parametrize("collapsed", [True, False])
def test_with_the_basis_frozen_the_per_example_potential_reproduces_exact(collapsed):
    sweep = {"methods": "exact", "examples": 40, "temperature": 0.5, "training_sets": 6}
    spec = case("noisy", sweep=sweep, prior={"weights": 1.0}, sampler={"precondition": collapsed})
    exact = run(spec)
    outcomes = [
        thermalise(posterior_of(spec, "quenched", n), HMC, spec.sampler, keys=[(n,)], stop=GO_ON)
        for n in range(6)
    ]
    means = np.array([outcome.mean[0, [EPS, ENERGY]] for outcome in outcomes])
    errors = np.array([outcome.error[0, [EPS, ENERGY]] for outcome in outcomes])
    expected = exact[["eps_g", "eps_t"]].to_numpy() * [1, 40]
    assert abs(pooled(((means - expected) / errors).ravel())) < 4 * 2**0.5  # the two are correlated
    assert abs(pooled((means - 1.1 * expected)[:, 0] / errors[:, 0])) > 4


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.slow
def test_one_unit_matches_the_reference(method):
    sweep = {"training_sets": 40}
    if (
        method != "hmc"
    ):  # the others are slower, and each ensemble has kernels of its own to compile
        sweep = {"training_sets": 12, "ensembles": "quenched"}
    samples = run(case("adaptive-one-unit", sweep=sweep | {"methods": method}))
    assert set(samples["status"]) == {"ok"}
    assert reference_z("adaptive-one-unit", samples, "eps_g").abs().max() < 4
    assert (
        samples["step_bias"].notna().all() if method == "langevin" else "step_bias" not in samples
    )


@pytest.mark.slow
def test_replica_exchange_weighs_several_modes_rightly():
    samples = run(case("adaptive-three-bumps", sweep={"training_sets": 16}))
    assert set(samples["status"]) == {"ok"}
    assert reference_z("adaptive-three-bumps", samples, "eps_g").abs().max() < 4
    assert samples["round_trips"].min() > 0
    assert samples["swap_rate"].between(0.35, 0.8).all()


def test_without_it_chains_in_different_modes_are_unmixed():
    spec = case(
        "adaptive-three-bumps",
        sweep={"temperature": 0.002, "training_sets": 4},
        sampler={"tempering": False},
    )
    (row,) = analysis.summarise(spec, run(spec)).itertuples()
    assert row.status == "unmixed"
    assert np.isnan(row.eps_g_se)
    assert "sampler.tempering = true" in row.advice


def test_relabelled_units_alone_raise_no_alarm():
    spec = simulate.load_spec(
        "adaptive", {"sweep.examples": 512, "sampler": {"tempering": False, "start": "target"}}
    )
    posterior = posterior_of(spec, "high_t")
    at_the_target = posterior.starts

    def starts(streams, count):
        positions = at_the_target(streams, count)
        positions[:, ::2] = positions[:, ::2][..., [1, 0, 4, 5, 2, 3, 7, 6]]
        return positions

    posterior.starts = starts
    outcome = thermalise(posterior, HMC, spec.sampler, keys=[(0,)], stop=GO_ON)
    first_centre = outcome.draws.positions[:, 0, :, 2].mean(axis=1)
    assert first_centre[0] > 0.5 > -0.5 > first_centre[1]
    assert outcome.status[0] == 0


@pytest.mark.slow
def test_a_large_langevin_step_has_its_bias_reported():
    sweep = {
        "methods": "langevin",
        "ensembles": "high_t",
        "examples": 10,
        "temperature": 1,
        "training_sets": 20,
    }
    spec = case("adaptive-one-unit", sweep=sweep, sampler={"step_size": 0.9, "tempering": False})
    samples = run(spec)
    (row,) = analysis.summarise(spec, samples).itertuples()
    assert row.status == "unmixed"
    truth = reference_eps_g("adaptive-one-unit", "high_t", 10, 1)
    assert abs(row.eps_g - row.step_bias - truth) < 4 * row.step_bias_se < abs(row.step_bias)


@pytest.mark.parametrize(("preset", "regular"), [("adaptive", True), ("spare-units", False)])
def test_the_learning_coefficient(preset, regular):
    spec = simulate.load_spec(
        preset, {"sweep": {"ensembles": "high_t", "examples": 512, "training_sets": 6}}
    )
    (row,) = analysis.learning_coefficient(spec, analysis.summarise(spec, run(spec))).itertuples()
    assert row.regular == spec.student.parameters / 2
    if regular:
        assert abs(row.value - row.regular) < 4 * row.se < 0.1 * row.regular
    else:  # switching the spare units off bounds it
        assert row.value < (3 + 2) / 2 + 4 * row.se < 0.7 * row.regular


@pytest.mark.slow
def test_forty_eight_parameters_converge_from_the_target():
    spec = simulate.load_spec(ADAPTIVE)
    trajectory = simulate.train(spec, 1024, 0.01)
    assert (spec.student.parameters, trajectory.averages["status"]) == (48, "ok")
    for name in "energy", "eps":
        assert array_stats.rhat(trajectory.posterior[name]) < 1.02
        assert array_stats.ess(trajectory.posterior[name], method="bulk") > 200
    assert 'start = "target"' in spec.to_toml()


def test_a_temperature_too_low_for_float64_is_flagged():
    spec = case("adaptive-one-unit", sweep={"temperature": 1e-15, "training_sets": 1})
    assert set(run(spec)["status"]) == {"ill_conditioned"}


def test_moving_the_inputs_moves_the_prior_on_the_centres_with_them():
    short = {"sweep.training_sets": 2, "sampler.steps": 400, "student.centres": [[20.0]]}
    short |= {"dynamics": {"times": [1000], "methods": "sgd", "rate": 0.05}}
    moved = awkward("shifted-inputs", **short)
    at_zero = {"inputs.means": 0, "student.centres": [[0.0]], "target.centres": [[0.3]]}
    plain = awkward("shifted-inputs", **short | at_zero | {"inputs.covariance": 1 + 1e-12})
    assert (moved.prior.centres, moved.prior.centres_mean) == (2, (20,))
    here, there = summary_of(plain).iloc[0], summary_of(moved).iloc[0]
    assert there["high_t_prior"] == pytest.approx(here["high_t_prior"], rel=1e-4)
    assert there["log_evidence"] == pytest.approx(here["log_evidence"], abs=1)
    np.testing.assert_allclose(follow(moved)["eps_g"], follow(plain)["eps_g"], rtol=1e-3)

    about_zero = simulate.load_spec(moved, {"prior.centres_mean": 0})
    assert summary_of(about_zero)["log_evidence"][0] < here["log_evidence"] - 10


def test_the_prior_on_the_centres_is_in_a_tables_own_units():
    x = np.linspace(90, 110, 50)
    data = {"table": pd.DataFrame({"x": x, "y": np.sin(x)}), "label": "y", "standardise": False}
    keys = {"student": {"units": 2, "adapt": "centres"}, "sweep": {"examples": 9, "temperature": 1}}
    prior = simulate.load_spec(keys | {"data": data}).prior
    assert (prior.centres, *prior.centres_mean) == pytest.approx((2 * x.std(), 100))
