"""An adaptive network's free energy, mean predictor and order parameters, and its theory."""

import numpy as np
import pytest

import analysis
import simulate
import theory
from simulate import load_spec
from tests.support import EXPECTED, SAMPLERS, case, follow, reference_z, run, summary_of

HELD = {"student.adapt": "widths", "prior.log_widths": 1e-6}


def with_free_energy(samples):
    return samples.assign(free_energy=-samples["T"] * samples["log_z"])


def test_the_free_energy_of_one_unit():
    samples = run(case("adaptive-one-unit", sweep={"methods": "hmc", "training_sets": 12}))
    assert (
        reference_z("adaptive-one-unit", with_free_energy(samples), "free_energy").abs().max() < 4
    )
    repeats = samples.query("ensemble == 'high_t'").groupby(["P", "T"])
    scatter = (repeats["log_z"].var() / repeats["log_z_se"].apply(lambda se: np.mean(se**2))).mean()
    assert abs(scatter - 1) < 4 * np.sqrt(2 / 44)


@pytest.mark.slow
def test_ln_z_across_several_modes():
    summary = summary_of(
        case("adaptive-three-bumps", sweep={"methods": "hmc", "training_sets": 32})
    )
    wanted = EXPECTED.query("case == 'adaptive-three-bumps' and column == 'free_energy'")
    both = summary.merge(wanted, on="T")
    miss = both["free_energy"] - both["value"]
    assert len(both) == 3
    assert (miss / both["T"]).abs().max() < 0.1
    assert (miss / np.hypot(both["free_energy_se"], both["se"])).abs().max() < 4


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.slow
def test_a_basis_that_is_held_matches_exact(method):
    fixed = {
        "student": {"centres": [[0.0], [1.0]]},
        "target": {"kind": "linear", "noise": 0.2},
        "prior": {"weights": 1.0},
        "sweep": {"examples": 12, "temperature": 0.3, "training_sets": 10, "methods": "exact"},
    }
    held = load_spec(fixed, HELD | {"sweep.methods": method})
    found, exact = run(held), run(fixed)
    for column in "log_z", "eps_bayes":
        miss = found[column] - exact[column]
        assert abs(miss.mean()) < 4 * miss.sem()
    confused = found["eps_g"] - exact["eps_bayes"]
    assert confused.mean() > 4 * confused.sem()


@pytest.mark.slow
def test_the_mean_predictor_on_held_out_rows():
    sweep = {"examples": 40, "temperature": 0.3, "training_sets": 8, "ensembles": "held_out"}
    student = {"units": 2, "centres": case("table").student.centres[:2], "widths": 1.5}
    fixed = case("table", student=student, sweep=sweep | {"methods": "exact"})
    changes = HELD | {"sampler.tempering": False}
    held = load_spec(fixed, changes | {"sweep.methods": "hmc"})
    found, exact = run(held), run(fixed)
    miss = found["eps_bayes"] - exact["eps_bayes"]
    assert abs(miss.mean()) < 4 * miss.sem() < (exact["eps_g"] - exact["eps_bayes"]).mean()


def test_the_slope_of_ln_z_in_one_over_t_is_the_energy():
    """Eq. 4. Over ln β, Simpson's rule needs only three points."""
    sweep = {"examples": 40, "temperature": [0.4, 0.2, 0.1], "training_sets": 8, "methods": "hmc"}
    samples = run(case("adaptive-one-unit", sweep=sweep | {"ensembles": "quenched"}))
    table = samples.assign(work=40 * samples["eps_t"] / samples["T"]).pivot(
        index="set", columns="T"
    )
    integral = table["work"] @ np.array([1, 4, 1]) * np.log(2) / 3
    miss = table["log_z"][0.4] - table["log_z"][0.1] - integral
    assert abs(miss.mean()) < 4 * miss.sem() < integral.mean() / 10


def test_without_a_ladder_there_is_no_free_energy_and_a_reason():
    sweep = {"examples": 40, "temperature": 0.2, "training_sets": 2, "methods": "hmc"}
    summary = summary_of(case("adaptive-one-unit", sweep=sweep, sampler={"tempering": False}))
    assert not {"free_energy", "log_evidence"} & {*summary}
    assert summary["free_energy_note"].str.contains("sampler.tempering").all()


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"sweep.examples": 64}, "cavity"),
        ({"sweep.examples": 64, "target.noise": 0.1}, "cavity"),
        (
            {"sweep.examples": 48, "student.adapt": "centres", "student.widths": [0.9, 1.2]},
            "cavity",
        ),
        (
            {
                "sweep.examples": 400,
                "student": {"units": 1, "centres": [[0.0, 0.0]], "widths": 1.0},
                "target.weights": [2.0, 1.5],
            },
            "asymptotic",
        ),
    ],
    ids=["preset", "noisy", "centres", "unrealizable"],
)
def test_the_tangent_theory_matches_training(changes, name):
    start = {"sampler.tempering": False, "sampler.start": "target", "sweep.training_sets": 60}
    spec = load_spec(case("adaptive-two-units"), start | changes)
    found, row = run(spec)["eps_g"], analysis.theory_table(spec).iloc[0]
    assert abs(row[name] - found.mean()) < max(
        0.05 * (found.mean() - row["eps_0"]), 4 * found.sem()
    )
    assert found.mean() - row["high_t"] > 4 * found.sem()  # which eq. 18 does not


def test_order_parameters_in_trajectories_and_in_time():
    sweep = {"examples": 256, "training_sets": 1}
    spec = case(
        "adaptive-two-units",
        sweep=sweep,
        sampler={"tempering": False, "start": "target"},
        dynamics={"times": [0, 1000]},
    )
    trajectory, target = simulate.train(spec, 256, 0.01), spec.target.rule
    draws = trajectory.posterior
    last = theory.order_parameters(draws["centres"][1, -1], draws["widths"][1, -1], target)
    assert (draws["overlap"][1, -1], draws["specialisation"][1, -1]) == pytest.approx(last)
    assert trajectory.averages["overlap"] == pytest.approx(draws["overlap"].mean(), abs=1e-3)
    path = analysis.summarise_dynamics(spec, follow(spec))
    first = theory.order_parameters(spec.student.centres, 1.0, target)
    assert path.loc[0, ["overlap", "specialisation"]].tolist() == pytest.approx(first)
    assert path.loc[1, "overlap"] > 0.99
