"""Training in time, against reference values, matrix exponentials and an ODE solver."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.spatial.distance import cdist

import simulate
import theory
from simulate import SpecError, load_spec
from simulate.mcmc import paths as stepping
from tests.support import REFERENCE, case, draw_set, follow, run

EXPECTED = (
    pd.read_csv(REFERENCE / "dynamics.csv").set_index(["case", "column", "time"]).sort_index()
)
CASES = ["early-stopping", "from-the-prior"]


def misses(name, paths):
    """From the reference at each time, in combined standard errors."""
    found, wanted = paths.groupby("time")["eps_g"], EXPECTED.loc[name, "eps_g"]
    return (found.mean() - wanted["value"]) / np.hypot(found.sem(), wanted["se"])


def lag(spec, column="eps_g"):
    """A stepping method less `exact`, on the same sets: the mean and its error at each time."""
    table = follow(spec).pivot(index=["time", "set"], columns="method", values=column)
    differences = (table[spec.dynamics.methods[1]] - table["exact"]).groupby("time")
    return differences.mean(), differences.sem()


@pytest.mark.parametrize("method", ["exact", "langevin"])
@pytest.mark.parametrize("name", CASES)
def test_the_reference_paths(name, method):
    paths = follow(case(name, dynamics={"methods": method}))
    assert (paths["status"] == "ok").all()
    assert misses(name, paths).abs().max() < 4


@pytest.mark.parametrize("name", CASES)
def test_the_high_temperature_limit_in_time(name):
    spec = case(name, dynamics={"methods": "exact"}, sweep={"ensembles": "high_t"})
    times, wanted = spec.dynamics.times, EXPECTED.loc[name, "high_t_prior"]["value"].to_numpy()
    basis = simulate.fixed_basis(spec)
    curve = theory.high_t_in_time(basis, *spec.grid[0], times, spec.dynamics.start)
    assert curve.eps_g == pytest.approx(wanted, rel=1e-8)
    assert follow(spec).query("set == 0")["eps_g"].to_numpy() == pytest.approx(wanted, rel=1e-8)
    late = theory.high_t_in_time(basis, *spec.grid[0], 1e12)
    assert late.eps_g == pytest.approx(theory.high_t_prior(basis, *spec.grid[0]).eps_g)


@pytest.mark.parametrize(("method", "step"), [("langevin", None), ("metropolis", 3e-4)])
@pytest.mark.parametrize("factor", [0.5, 1, 2])
def test_a_wrong_clock_is_seen(method, step, factor, monkeypatch):
    advance = stepping.Paths.advance_to
    monkeypatch.setattr(
        stepping.Paths, "advance_to", lambda self, time: advance(self, factor * time)
    )
    dynamics = {"times": [10], "methods": ["exact", method], "step": step}
    sweep = {"temperature": 0.03, "training_sets": 60}
    mean, error = lag(case("early-stopping", dynamics=dynamics, sweep=sweep))
    assert (abs(mean / error).item() < 4) == (factor == 1)


def test_metropolis_approaches_langevin_as_its_step_shrinks():
    def behind(step):
        dynamics = {"times": [20], "methods": ["exact", "metropolis"], "step": step}
        mean, error = lag(case("early-stopping", dynamics=dynamics, sweep={"training_sets": 60}))
        return mean.item(), error.item()

    (coarse, error), (middle, _), (fine, least) = map(behind, [1, 0.03, 1e-3])
    assert coarse > middle + 4 * error > fine + 8 * error
    assert abs(fine) < max(4 * least, coarse / 10)


@given(
    size=st.integers(1, 20),
    temperature=st.sampled_from([0, 1e-3, 1]),
    prior=st.sampled_from([0.5, 3, math.inf]),
    time=st.floats(0, 300).map(lambda time: round(time, 3)),
)
def test_exact_is_the_matrix_exponential(size, temperature, prior, time):
    start = np.linspace(-1, 1, 8)
    spec = case(
        "early-stopping",
        sweep={"examples": size, "temperature": temperature, "training_sets": 1},
        prior={"weights": prior},
        dynamics={"times": time, "methods": "exact", "start": start},
    )
    inputs, labels = draw_set(spec, 0, size)
    features = np.exp(-cdist(inputs, spec.student.centres, "sqeuclidean")) / 8**0.5
    rates = (features.T @ features + temperature / prior**2 * np.eye(8)) / size

    def driven(matrix, force, first):
        """x(time), where x' = force - matrix x."""
        system = np.block([[-matrix, force[:, None]], [np.zeros(len(force) + 1)]])
        return (expm(system * time) @ [*first, 1])[:-1]

    mean = driven(rates, features.T @ labels / size, start)
    both = np.kron(rates, np.eye(8)) + np.kron(np.eye(8), rates)
    spread = driven(both, 2 * temperature / size * np.eye(8).ravel(), np.zeros(64)).reshape(8, 8)
    basis, row = simulate.fixed_basis(spec), follow(spec).iloc[0]
    thermal = np.trace(basis.factor @ spread @ basis.factor.T) / 2
    energy = np.sum((features @ mean - labels) ** 2) + np.trace(features @ spread @ features.T)
    assert row["eps_g"] == pytest.approx(basis.error(mean) + thermal, rel=1e-7)
    assert row["eps_t"] == pytest.approx(energy / (2 * size), rel=1e-6, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "sweep"),
    [
        (
            "unrealizable",
            {"examples": [4, 64], "temperature": [0.01, 1], "ensembles": ["quenched", "high_t"]},
        ),
        ("noisy", {"examples": 32, "temperature": 0}),
        ("table", {"examples": 40}),
    ],
)
def test_late_times_are_the_equilibrium_of_each_set(name, sweep):
    sweep = sweep | {"training_sets": 10, "methods": "exact"}
    spec = case(name, sweep=sweep, dynamics={"times": 1e13, "methods": "exact"})
    both = follow(spec).merge(run(spec), on=["ensemble", "P", "T", "set"])
    assert len(both) == len(run(spec))
    for column in "eps_g", "eps_t":
        assert both[f"{column}_x"].to_numpy() == pytest.approx(both[f"{column}_y"], rel=1e-6)


def test_langevin_on_held_out_rows():
    dynamics = {"times": [1, 30, 1000], "start": "prior"}
    sweep = {"examples": 150, "temperature": 0.3, "ensembles": "held_out", "training_sets": 40}
    for column in "eps_g", "eps_t":
        mean, error = lag(case("table", sweep=sweep, dynamics=dynamics), column)
        assert (mean / error).abs().max() < 4


def test_the_twin_measures_the_bias_of_gradient_flow():
    dynamics = {"times": [30, 100], "step": 2.0}
    paths = follow(
        case("early-stopping", sweep={"temperature": 0, "training_sets": 20}, dynamics=dynamics)
    )
    exact, langevin = (
        paths[paths["method"] == name].groupby("time") for name in ("exact", "langevin")
    )
    for column, measured in ("eps_g", "step_bias"), ("eps_t", "eps_t_step_bias"):
        real = langevin[column].mean() - exact[column].mean()
        assert langevin[measured].mean().to_numpy() == pytest.approx(real, rel=0.15)


def test_adaptive_gradient_flow_is_that_of_an_ode_solver():
    times, first = [1, 10, 100], [0.5, -0.2]
    sweep = {"examples": 32, "temperature": 0, "training_sets": 1}
    spec = case("adaptive-two-units", sweep=sweep, dynamics={"times": times, "start": first})
    inputs, labels = draw_set(spec, 0, 32)

    def per_example(parameters):
        weights, centres, log_widths = np.split(parameters, [2, 6])
        distances = ((inputs[:, None] - centres.reshape(2, 2)) ** 2).sum(axis=2)
        outputs = np.exp(-distances * np.exp(-2 * log_widths)) @ weights / 2**0.5
        return np.mean((outputs - labels) ** 2) / 2

    def downhill(_, parameters):  # by complex steps
        return [-per_example(parameters + 1e-30j * unit).imag * 1e30 for unit in np.eye(8)]

    start = [*first, *np.ravel(spec.student.centres), 0, 0]
    solved = solve_ivp(downhill, (0, 100), start, t_eval=times, rtol=1e-9, atol=1e-12).y.T
    networks = [theory.Network(at[:2], at[2:6].reshape(2, 2), np.exp(at[6:])) for at in solved]
    eps_g = [theory.generalisation_error(network, spec.target.rule) for network in networks]
    paths = follow(spec)
    assert paths["eps_t"].to_numpy() == pytest.approx([*map(per_example, solved)], rel=5e-3)
    assert (abs(paths["eps_g"] - eps_g) < 1.5 * abs(paths["step_bias"])).all()
    assert paths["eps_g"].to_numpy() == pytest.approx(eps_g, rel=5e-3)


@pytest.mark.parametrize("ensemble", ["quenched", "high_t"])
def test_an_adaptive_network_with_one_mode_reaches_hmcs_value(ensemble):
    sweep = {"examples": 40, "temperature": 0.2, "training_sets": 30, "ensembles": ensemble}
    spec = case(
        "adaptive-one-unit",
        sweep=sweep | {"methods": "hmc"},
        sampler={"tempering": False},
        dynamics={"times": [1, 300]},
    )
    paths, settled = follow(spec), run(spec)["eps_g"].to_numpy()
    early, late = (paths[paths["time"] == time]["eps_g"] - settled for time in (1, 300))
    assert abs(late.mean()) < 4 * late.sem()
    assert early.mean() > 10 * early.sem()


def test_a_path_does_not_depend_on_its_block():
    dynamics = {"times": [0, 3], "methods": ["exact", "langevin", "metropolis"]}
    few, many = (
        case("from-the-prior", dynamics=dynamics, sweep={"training_sets": n}) for n in (3, 30)
    )
    pd.testing.assert_frame_equal(follow(few, workers=1), follow(many, workers=2).query("set < 3"))


def test_an_absurd_time_is_refused_at_once_and_exact_reaches_it(tmp_path):
    with pytest.raises(SpecError, match=r"langevin needs about \d\.\de\+1\d steps.*\"exact\""):
        run(case("early-stopping", dynamics={"times": 1e12}), tmp_path / "run")
    assert not (tmp_path / "run").exists()
    paths = follow(case("early-stopping", dynamics={"times": 1e12, "methods": "exact"}))
    assert (paths["status"] == "ok").all()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"dynamics": {}}, "dynamics.times: needed"),
        ({"dynamics.times": [1, -1]}, "entry 2 has -1"),
        ({"dynamics": {"times": 1, "start": [1, 2]}}, "2 weights for 8 units"),
        ({"dynamics": {"times": 1, "start": "prior"}, "prior.weights": math.inf}, "flat prior"),
        ({"dynamics": {"times": 1, "methods": "hmc"}}, 'there is no "hmc"'),
        ({"dynamics": {"times": 1, "methods": "exact"}, "student.adapt": "centres"}, "fixed basis"),
        ({"dynamics": {"times": 1, "methods": "metropolis"}, "sweep.temperature": 0}, "duration"),
    ],
)
def test_bad_dynamics_are_refused(changes, said):
    with pytest.raises(SpecError, match=said):
        load_spec("realizable", changes)


def test_a_folder_goes_on_from_what_each_table_has(tmp_path, caplog):
    def spec(sets):
        sweep = {"training_sets": sets, "methods": "exact"}
        return case("early-stopping", sweep=sweep, dynamics={"times": [0, 5]})

    for sets in 4, 8, 12:
        run(spec(sets), tmp_path, workers=1)
    assert load_spec(tmp_path / "spec.toml") == spec(12)
    min(tmp_path.glob("dynamics/*.parquet")).write_bytes(b"cut short")
    max(tmp_path.glob("samples/*.parquet")).unlink()  # as a kill between the two would leave it
    pd.testing.assert_frame_equal(follow(spec(16), tmp_path), follow(spec(16)))
    pd.testing.assert_frame_equal(simulate.load_dynamics(tmp_path), follow(spec(16)))
    pd.testing.assert_frame_equal(simulate.load_run(tmp_path)[1], run(spec(16)))
    assert len(list(tmp_path.glob("set-aside/*"))) == 1
    assert "cannot be used" in caplog.text
