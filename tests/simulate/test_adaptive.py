import numba
import numpy as np
import pytest
from arviz_stats.base import array_stats

import analysis
import simulate
import theory
from benchmarks.cases import ADAPTIVE
from simulate.mcmc.driver import thermalise
from simulate.potentials.adaptive import adaptive_landscape
from simulate.potentials.examples import examples
from simulate.training_sets import draw_set
from tests.support import SAMPLERS, case, pooled, reference_z, run
from theory.populations.gaussian.energy import mean_energy

GO_ON = np.zeros(1, dtype=bool)
BOTH = ["centres", "widths"]


@numba.njit
def evaluate(potential, position, beta):
    gradient = np.empty_like(position)
    return potential.evaluate(position, gradient, beta), gradient


def landscape_of(spec, ensemble, number=0):
    (size, heat), rule, units = spec.grid[0], spec.target.rule, spec.student.units
    source = mean_energy(rule.terms, units=units, examples=size)
    if ensemble == "quenched":
        source = examples(
            units, size, *draw_set(spec.seed, number, size, rule.terms, spec.target.noise)
        )
    return adaptive_landscape(spec, source, size, heat, rule)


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
def test_gradients_match_finite_differences(ensemble, collapsed, adapt, target):
    landscape = landscape_of(small(adapt, target, precondition=collapsed), ensemble)
    position = 0.5 * np.random.default_rng(0).normal(size=landscape.dimension)

    def value(shift):
        return evaluate(landscape.potential, position + shift, 5.0)[0]

    differences = [(value(step) - value(-step)) / 2e-6 for step in 1e-6 * np.eye(len(position))]
    np.testing.assert_allclose(
        evaluate(landscape.potential, position, 5.0)[1], differences, rtol=1e-5, atol=1e-6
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
        thermalise(landscape_of(spec, "quenched", n), "hmc", spec.sampler, (n,), GO_ON)
        for n in range(6)
    ]
    means, errors = (
        np.array([getattr(o.estimates, name)[:2] for o in outcomes]) for name in ("mean", "error")
    )
    expected = exact[["eps_g", "eps_t"]].to_numpy() * [1, 40]
    assert abs(pooled(((means - expected) / errors).ravel())) < 4 * 2**0.5  # the two are correlated
    assert abs(pooled((means - 1.1 * expected)[:, 0] / errors[:, 0])) > 4


@pytest.mark.parametrize("method", SAMPLERS)
def test_one_unit_matches_the_reference(method):
    spec = case("adaptive-one-unit", sweep={"methods": method, "training_sets": 40})
    samples = run(spec)
    assert set(samples["status"]) == {"ok"}
    assert reference_z("adaptive-one-unit", samples, "eps_g").abs().max() < 4
    assert samples["step_bias"].notna().all() == (method == "langevin")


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
    landscape = landscape_of(spec, "high_t")

    def starts(stream, count):
        positions = landscape.starts(stream, count)
        positions[::2] = positions[::2, [1, 0, 4, 5, 2, 3, 7, 6]]
        return positions

    relabelled = type(landscape)(**vars(landscape) | {"starts": starts})
    outcome = thermalise(relabelled, "hmc", spec.sampler, (0,), GO_ON)
    first_centre = outcome.log.positions[:, 0, :, 2].mean(axis=1)
    assert first_centre[0] > 0.5 > -0.5 > first_centre[1]
    assert outcome.status == 0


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
    assert abs(row.eps_g - row.step_bias - 0.110696) < 4 * row.step_bias_se < abs(row.step_bias)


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
