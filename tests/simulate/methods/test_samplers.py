"""One harness for every sampler, on a fixed basis."""

import math

import numpy as np
import pytest

import analysis
import simulate
import theory
from simulate.mcmc import start
from tests.support import SAMPLERS, basis_of, case, pooled, reference_z, run, z_against

EVERY_METHOD = ["exact", *SAMPLERS]
HARD = {"prior": {"weights": math.inf}}


def by_method(samples):
    return dict(iter(samples.groupby("method")))


@pytest.mark.parametrize(
    ("name", "sweep"),
    [
        ("realizable", {}),
        ("unrealizable", {}),
        ("noisy", {}),
        ("linear", {"training_sets": 100}),
        pytest.param("fifty-units", {"training_sets": 100}, marks=pytest.mark.slow),
        ("one-unit", {"examples": [16, 64], "training_sets": 400}),
    ],
)
def test_every_method_matches_the_reference(name, sweep):
    samples = run(case(name, sweep=sweep | {"methods": EVERY_METHOD}))
    assert set(samples["status"]) == {"ok"}
    methods = by_method(samples)
    for column in "eps_g", "eps_t":
        assert reference_z(name, samples, column).abs().max() < 4
        for method in SAMPLERS:  # far sharper: the same sets, and honest thermal errors
            z = z_against(methods[method], methods["exact"][column], column)
            assert 0.8 < z.std() < 1.25
            difference = (
                methods[method][column].to_numpy() / methods["exact"][column].to_numpy() - 1
            )
            assert abs(difference.mean()) < 4 * difference.std() / np.sqrt(len(z))


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize("name", ["unrealizable", "linear"])
def test_the_high_t_ensemble_gives_high_t_prior(name, method):
    sweep = {
        "methods": method,
        "ensembles": "high_t",
        "examples": 50,
        "temperature": 1,
        "training_sets": 30,
    }
    samples, basis = run(case(name, sweep=sweep)), basis_of(name)
    assert abs(pooled(z_against(samples, theory.high_t_prior(basis, 50, 1).eps_g))) < 4
    assert abs(pooled(z_against(samples, theory.high_t_prior(basis, 50, 1.05).eps_g))) > 4
    np.testing.assert_allclose(samples["eps_t"], samples["eps_g"], rtol=1e-9)


@pytest.mark.parametrize("precondition", [True, False])
@pytest.mark.parametrize("step", [0.05, 0.5, 1.9])
@pytest.mark.parametrize("method", ["langevin", "mala"])
def test_the_variance_is_exact_at_any_stable_step(method, step, precondition):
    """One unit at P = √5 T has unit curvature, so ε_g is T/2P times the variance."""
    sweep = {
        "methods": method,
        "ensembles": "high_t",
        "examples": 10,
        "temperature": 10 / 5**0.5,
        "training_sets": 10,
    }
    sampler = {"step_size": step, "steps": 20_000, "warmup": 500, "precondition": precondition}
    samples = run(case("one-unit", sweep=sweep, sampler=sampler))
    assert abs(pooled(z_against(samples, 0.5 / 5**0.5))) < 4
    euler = 0.5 / 5**0.5 / (1 - step / 2)
    assert abs(pooled(z_against(samples, euler))) > (4 if step > 0.1 else 2)


@pytest.mark.parametrize(
    ("method", "step", "status"),
    [
        ("langevin", 2.0, "diverged"),
        ("langevin", 50, "diverged"),
        ("mala", 50, "unmixed"),
        ("hmc", 50, "unmixed"),
        ("metropolis", 1e6, "unmixed"),
        ("metropolis", 1e-9, "unmixed"),
        ("langevin", 1e-9, "unmixed"),
    ],
)
def test_a_bad_step_is_flagged(method, step, status):
    sweep = {"methods": method, "examples": 64, "temperature": 1, "training_sets": 2}
    assert set(run(case("realizable", sweep=sweep, sampler={"step_size": step}))["status"]) == {
        status
    }


def test_one_diverged_set_in_twenty_flags_the_point():
    sweep = {"methods": ["exact", "langevin"], "examples": 16, "training_sets": 20}
    exact = run(case("one-unit", sweep=sweep | {"methods": "exact"}))
    curvatures = np.sort(0.5 / 5**0.5 / exact["eps_g"])
    spec = case(
        "one-unit",
        sweep=sweep,
        sampler={"precondition": False, "step_size": 2 / curvatures[-2:].mean()},
    )
    samples = run(spec)
    assert (samples["status"] == "diverged").sum() == 1
    summary = analysis.summarise(spec, samples).set_index("method")
    assert list(summary["status"]) == ["ok", "diverged"]
    assert summary["training_sets"].eq(20).all()
    assert summary.loc["langevin", ["eps_g", "eps_g_se", "eps_t"]].isna().all()


def test_plain_dynamics_are_right_where_they_can_mix():
    sweep = {"methods": EVERY_METHOD, "examples": 40, "temperature": 1, "training_sets": 8}
    samples = run(
        case("unrealizable", sweep=sweep, prior={"weights": 1}, sampler={"precondition": False})
    )
    methods = by_method(samples)
    assert set(samples["status"]) == {"ok"}
    for method in SAMPLERS:
        assert abs(pooled(z_against(methods[method], methods["exact"]["eps_g"]))) < 4


def test_the_hard_network_is_right_by_default_and_flagged_without_preconditioning():
    sweep = {"methods": EVERY_METHOD, "examples": 200, "temperature": 0.001, "training_sets": 12}
    methods = by_method(run(case("fifty-units", sweep=sweep, **HARD)))
    for method in SAMPLERS:
        assert set(methods[method]["status"]) == {"ok"}
        assert np.abs(z_against(methods[method], methods["exact"]["eps_g"])).max() < 4.5

    for origin in "dispersed", "target":
        plain = {"precondition": False, "start": origin}
        spec = case(
            "fifty-units",
            sweep=sweep | {"methods": SAMPLERS, "training_sets": 1},
            sampler=plain,
            **HARD,
        )
        assert set(run(spec)["status"]) == {"unmixed"}


@pytest.mark.slow
def test_ten_thousand_healthy_sets_raise_no_false_alarm():
    sweep = {"methods": SAMPLERS, "examples": 16, "training_sets": 10_000}
    assert set(run(case("one-unit", sweep=sweep))["status"]) == {"ok"}


def test_no_two_chains_share_a_stream(monkeypatch):
    seen = []

    def recording(make):
        def record(*given):
            made = make(*given)
            seen.extend(map(bytes, made.reshape(-1, *made.shape[-2:])))
            return made

        return record

    monkeypatch.setattr(start, "streams", recording(start.streams))
    run(
        case(
            "realizable",
            sweep={"methods": SAMPLERS, "ensembles": ["quenched", "high_t"], "training_sets": 3},
        )
    )
    assert len(set(seen)) == len(seen) >= 4 * 2 * 4 * 3 * 4


@pytest.mark.parametrize("precondition", [True, False])
def test_a_trajectory_holds_what_its_weights_imply(precondition):
    spec = case("noisy", sampler={"steps": 50, "chains": 3, "precondition": precondition})
    trajectory = simulate.train(spec, 30, 0.1, "metropolis", training_set=2, thin=4)
    posterior = trajectory.posterior
    assert posterior["weights"].shape == (3, 13, 8)
    assert list(trajectory.step[[0, -2, -1]]) == [4, 48, 50]
    network = theory.Network(posterior["weights"][2, 7], spec.student.centres, spec.student.widths)
    assert posterior["eps"][2, 7] == pytest.approx(
        theory.generalisation_error(network, spec.target.rule)
    )
    assert posterior["energy"][2, 7] == pytest.approx(
        np.sum((network(trajectory.inputs) - trajectory.labels) ** 2) / 2
    )
    assert trajectory.averages["eps_g"] == pytest.approx(posterior["eps"].mean())


def test_a_trajectory_replays_the_sweep():
    spec = case("noisy", sweep={"methods": "hmc", "examples": 64, "training_sets": 3})
    assert simulate.train(spec, 64, 0.04, training_set=2).averages["eps_g"] == pytest.approx(
        run(spec)["eps_g"][2]
    )


def test_a_point_with_no_trajectory_says_why():
    with pytest.raises(ArithmeticError, match="improper"):
        simulate.train(case("realizable", **HARD), 3, 1.0)


def test_thinning_is_not_rounded():
    with pytest.raises(simulate.SpecError, match=r"thin = 2\.9"):
        simulate.train(case("noisy"), 30, 0.1, thin=2.9)
