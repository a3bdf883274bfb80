"""SGD and schedules, against reference values, exact moments, plain loops and Langevin's path."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import analysis
import simulate
import theory
from simulate import SpecError, load_spec
from simulate.methods.dynamics import descent
from simulate.tasks.table import TableExamples
from tests.support import case, draw_set, expected_in_time, follow, run

COOLING = {"times": [0, 21, 50], "temperature": [30, 0, 1], "rate": [1, 0.5, 2]}


def misses(name, paths):
    """From the reference, in combined standard errors."""
    found = paths.groupby(["ensemble", "method", "time"])["eps_g"].agg(["mean", "sem"])
    both = found.reset_index().merge(expected_in_time(name, "eps_g"))
    assert len(both) == len(found)
    return ((both["mean"] - both["value"]) / np.hypot(both["sem"], both["se"])).abs()


def z_by_time(values, times, expected):
    own = values.groupby(times)
    return ((own.mean() - expected) / own.sem()).abs()


@pytest.mark.parametrize("name", ["sgd", "annealing", "in-time"])
def test_the_reference_paths(name):
    paths = follow(case(name))
    assert (paths["status"] == "ok").all()
    assert misses(name, paths).max() < 4


@pytest.mark.parametrize("wrong", [{"rate": 1.0}, {"rate": 4.0}, {"batch": 1}, {"batch": 4}])
def test_a_rate_or_batch_wrong_by_two_is_seen_in_both_ensembles(wrong):
    paths = follow(case("sgd", dynamics=wrong, sweep={"training_sets": 1600}))
    for _, own in paths.groupby("ensemble"):
        assert misses("sgd", own).max() > 4


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("unrealizable", {"dynamics": {"batch": 3, "start": "prior", "schedule": COOLING}}),
        ("table", {"dynamics": {"batch": 70}}),
        pytest.param("uniform-matern", {"sweep.temperature": 0}, marks=pytest.mark.slow),
    ],
)
def test_fresh_examples_give_the_exact_mean(name, changes):
    sweep = {"examples": 50, "temperature": 0.05, "training_sets": 300, "ensembles": "high_t"}
    spec = case(name, sweep=sweep, dynamics={"times": [5, 30, 200], "rate": 1.5})
    spec = load_spec(spec, changes)
    paths = follow(spec)
    expected = analysis.theory_in_time(spec).set_index("time")["on_line"]
    assert z_by_time(paths["eps_g"], paths["time"], expected).max() < 4


def test_on_a_set_it_is_on_line_learning_from_those_examples():
    sweep = {"examples": 5, "temperature": 0.01, "training_sets": 2, "ensembles": "quenched"}
    spec = case("sgd", sweep=sweep, sampler={"chains": 1000}, dynamics={"times": [20, 300]})
    rows = follow(spec).query("set == 1")
    student = spec.student
    own = theory.FixedBasis(
        student.centres, student.widths, TableExamples(*draw_set(spec, 1, 5)), 3
    )
    learning = theory.OnLine(own, batch=2, examples=5, temperature=0.01)
    z = (rows["eps_t"] - learning.error(2.0, [20, 300]).eps_g) / rows["eps_t_se"]
    assert z.abs().max() < 4


@pytest.mark.parametrize("adapt", [["centres", "widths"], ["centres"], ["widths"]])
def test_an_adaptive_step_is_the_gradient_of_its_example(adapt):
    """A set of one example leaves nothing to chance. Nine units fill more than one register."""
    random = np.random.default_rng(3)
    centres, first, scales = random.normal(size=(9, 2)), random.normal(size=9), np.array([1, 2])
    spec = load_spec(
        {
            "student": {"centres": centres, "widths": 1.3, "adapt": adapt, "scales": scales},
            "target": {"formula": "sin(x1) + x2"},
            "inputs": {"nodes": 1024},
            "sweep": {"examples": 1, "temperature": 0, "training_sets": 1},
            "dynamics": {"times": [0.9, 1.6], "rate": 0.3, "batch": len(adapt), "start": first},
        }
    )
    (point,), (label,) = draw_set(spec, 0, 1)

    def error(parameters):
        weights, places, log_widths = np.split(parameters, [9, 27])
        distances = (((point - places.reshape(9, 2)) / scales) ** 2).sum(axis=1)
        return (np.exp(-distances * np.exp(-2 * log_widths)) @ weights / 3 - label) ** 2 / 2

    at = np.concatenate([first, centres.ravel(), np.full(9, math.log(1.3))])
    moves = np.repeat([True, "centres" in adapt, "widths" in adapt], [9, 18, 9])
    errors = []
    for _ in range(5):
        at = at - 0.3 * moves * [error(at + 1e-30j * unit).imag * 1e30 for unit in np.eye(36)]
        errors.append(error(at))
    assert follow(spec)["eps_t"].tolist() == pytest.approx([errors[2], errors[4]], rel=1e-10)


@pytest.mark.parametrize("ensemble", ["quenched", "high_t"])
@pytest.mark.parametrize(
    ("name", "large"),
    [("in-time", 3.0), pytest.param("adaptive-two-units", 0.6, marks=pytest.mark.slow)],
)
def test_as_its_rate_falls_it_approaches_langevin(name, large, ensemble):
    def lag(rate):
        schedule = {"times": [0, 18], "temperature": [10, 1]}
        dynamics = {"times": [18, 36], "methods": ["langevin", "sgd"], "rate": rate}
        sweep = {"examples": 24, "temperature": 0.01, "training_sets": 60, "ensembles": ensemble}
        paths = follow(case(name, sweep=sweep, dynamics=dynamics | {"schedule": schedule}))
        table = paths.pivot(index=["time", "set"], columns="method", values="eps_g")
        return z_by_time(table["sgd"] - table["langevin"], table.index.get_level_values(0), 0)

    assert lag(large / 200).max() < 4 < lag(large).max()


@pytest.mark.parametrize("adapt", ["weights", ["centres", "widths"]])
def test_a_narrow_prior_holds_it_where_gibbs_training_is(adapt):
    prior = {"weights": 0.3} | ({} if adapt == "weights" else {"centres": 0.3, "log_widths": 0.3})
    spec = {
        "student": {"centres": [[1.0]], "widths": 0.5, "adapt": adapt},
        "target": {"weights": [2.0], "centres": [[0.8]], "widths": 1.0},
        "prior": prior,
        "sweep": {"examples": 10, "temperature": 0.3, "training_sets": 40, "methods": "hmc"},
        "sampler": {"tempering": False},
        "dynamics": {"times": 25, "rate": 0.02},
    }
    paths, settled = follow(spec)["eps_g"], run(spec)["eps_g"]
    assert abs((paths - settled).mean()) < 4 * (paths - settled).sem() < 0.15 * settled.mean()


def test_an_adaptive_network_has_the_gradient_flow_beside_it():
    dynamics = {"times": [0, 2, 20], "methods": ["langevin", "sgd"], "rate": 0.002}
    sweep = {"examples": 1, "temperature": 0, "training_sets": 20, "ensembles": "high_t"}
    spec = case("adaptive-two-units", sweep=sweep, dynamics=dynamics)
    rows = analysis.summarise_dynamics(spec, follow(spec)).pivot(index="time", columns="method")
    flow = rows["gradient_flow"]["sgd"].to_numpy()
    assert rows["eps_g"]["langevin"].to_numpy() == pytest.approx(flow, rel=3e-3)
    assert rows["eps_g"]["sgd"].to_numpy() == pytest.approx(flow, rel=0.02)


@pytest.mark.parametrize("data", [{}, {"groups": "site"}, {"time": "day"}])
def test_it_trains_on_the_very_rows_that_exact_does(data):
    frame = simulate.make_table(lambda x: np.sin(2 * x[:, 0]), [stats.norm()], 90, noise=0.3)
    frame = frame.assign(site=np.arange(90) % 9, day=np.arange(90))
    data = {"table": frame, "label": "y", "inputs": frame.columns[0]} | data
    sweep = {"examples": 12, "temperature": 0, "training_sets": 5}
    dynamics = {"times": 20, "methods": ["exact", "sgd"], "rate": 0.02, "batch": 40}
    spec = {"data": data, "student": {"units": 4}, "sweep": sweep, "dynamics": dynamics}
    table = follow(spec).pivot(index=["ensemble", "set"], columns="method", values="eps_g")
    assert table["sgd"].to_numpy() == pytest.approx(table["exact"].to_numpy(), rel=0.02)
    assert table["exact"].std() > 0.1 * table["exact"].mean()


def test_metropolis_follows_a_schedule():
    schedule = {"times": [0, 6], "temperature": [20, 1], "rate": [10, 1]}
    dynamics = {"times": [6, 10], "methods": ["exact", "metropolis"], "step": 3e-4}
    sweep = {"temperature": 0.03, "training_sets": 60}
    paths = follow(case("early-stopping", sweep=sweep, dynamics=dynamics | {"schedule": schedule}))
    table = paths.pivot(index=["time", "set"], columns="method", values="eps_g")
    assert (
        z_by_time(table["metropolis"] - table["exact"], table.index.get_level_values(0), 0).max()
        < 4
    )
    assert paths["steps"].max() == 2000 + 13334
    steady = follow(case("early-stopping", sweep=sweep, dynamics=dynamics | {"methods": "exact"}))
    assert table["exact"].mean() > 1.3 * steady["eps_g"].mean()


def summary_at(share, ensemble):
    largest = theory.OnLine(simulate.fixed_basis(case("sgd"))).largest_rate
    dynamics = {"rate": share * largest, "batch": 1, "times": [0, 40 * largest]}
    spec = case("sgd", dynamics=dynamics, sweep={"ensembles": ensemble, "training_sets": 30})
    return analysis.summarise_dynamics(spec, follow(spec)), largest


def test_a_diverging_mean_is_flagged_with_the_limit_though_the_paths_look_calm(monkeypatch):
    rows, largest = summary_at(1.02, "high_t")
    assert rows["status"].tolist() == ["ok", "diverged"]
    assert f"from a rate of {largest:.3g}" in rows["advice"][1]
    assert math.isnan(rows["eps_g"][1])
    assert "least stable set" in summary_at(1.02, "quenched")[0]["advice"][1]
    assert summary_at(0.9, "high_t")[0]["status"][1] == "heavy_tail"
    assert summary_at(0.5, "high_t")[0]["status"][1] == "ok"
    monkeypatch.setattr("simulate.methods.dynamics.sgd.population_limit", lambda *_: math.inf)
    assert summary_at(1.02, "high_t")[0]["eps_g_median"][1] < 10


@pytest.mark.parametrize("batch", [1, 64])
@pytest.mark.parametrize(
    "student", [{"inputs": 2, "units": 8}, {"inputs": 6, "units": 2, "widths": 0.7}]
)
def test_on_line_learning_needs_no_p_and_its_default_rate_is_safe(student, batch):
    spec = load_spec({"student": student, "dynamics": {"times": 50, "batch": batch}})
    assert (spec.sweep.ensembles, spec.grid[0].temperature) == (("high_t",), 0)
    assert load_spec(spec, {"seed": 0}) == spec
    largest = theory.OnLine(simulate.fixed_basis(spec), batch=batch).largest_rate
    assert 0.05 < follow(spec)["rate"][0] / largest < 0.2


def test_a_path_depends_neither_on_its_block_nor_on_its_group(monkeypatch):
    few, many = (case("sgd", sweep={"training_sets": n, "temperature": 0.01}) for n in (3, 40))
    expected = follow(many, workers=2).query("set < 3")
    monkeypatch.setattr("simulate.methods.dynamics.sgd._FLOATS_TOGETHER", 1)
    pd.testing.assert_frame_equal(follow(few, workers=1), expected)


def test_memory_does_not_grow_with_the_steps():
    def peak(time):
        tracemalloc.start()
        follow(case("sgd", sweep={"training_sets": 1}, dynamics={"times": time}), workers=1)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(2)
    assert peak(2e5)[0] < peak(200)[0] + 100_000


def test_a_stop_is_heard(monkeypatch):
    descend = descent._descend

    def stopped(*arguments):
        arguments[-1].stop[0] = True
        descend(*arguments)

    monkeypatch.setattr(descent, "_descend", stopped)
    with pytest.raises(InterruptedError):
        follow(case("sgd"), workers=1)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"batch": 0}, "dynamics.batch = 0: expected a whole number from 1"),
        ({"rate": 0}, "dynamics.rate = 0: expected a positive"),
        ({"methods": "exact", "rate": 1}, 'only for the method "sgd"'),
        ({"schedule": {"times": [0, 9, 5], "rate": [1, 2, 3]}}, "5 comes after 9"),
        ({"schedule": {"times": [0, 9], "rate": [1]}}, "has 1 factors, but .* has 2"),
        ({"schedule": {"times": [0, 9], "rate": [1, 0]}}, r"schedule.rate = \[1, 0\]: expected"),
        ({"schedule": {"rate": [1]}}, "schedule.times: needed"),
        ({"schedule": {"times": [1]}}, "give a factor"),
        (
            {"schedule": {"times": [0], "temperature": [9]}},
            "multiply sweep.temperature, which is 0",
        ),
        ({"schedule": {"times": [0], "rates": [9]}}, "did you mean dynamics.schedule.rate"),
        ({"schedule": [1, 2]}, "expected a table"),
    ],
)
def test_bad_keys_are_refused(changes, said):
    with pytest.raises(SpecError, match=said):
        case("sgd", dynamics=changes)


@pytest.mark.parametrize("changes", [{"rate": 1e-30}, {"times": 1e30}, {"batch": 10**7}])
def test_an_absurd_number_of_steps_is_refused_at_once(changes):
    with pytest.raises(SpecError, match=r"sgd needs about .* raise dynamics.rate"):
        follow(case("sgd", dynamics=changes))


@pytest.mark.parametrize("vary", [{}, {"dynamics.rate": [1, 2]}])
def test_a_folder_gains_dynamics_and_keeps_its_samples(vary, tmp_path, caplog):
    sweep = {"training_sets": 6, "temperature": 0.01, "methods": "exact"}
    dynamics = {"times": [0, 60], "methods": ["exact", "sgd"], "schedule": COOLING}
    before = case("noisy", sweep=sweep | {"examples": 16})
    run(before, tmp_path)
    stored = {path: path.stat().st_mtime_ns for path in tmp_path.glob("samples/*.parquet")}
    after = load_spec(before, {"dynamics": dynamics, "sweep.training_sets": 9, "vary": vary})
    pd.testing.assert_frame_equal(follow(after, tmp_path), follow(after))
    pd.testing.assert_frame_equal(simulate.load_run(tmp_path)[1], run(after))
    assert vary or all(path.stat().st_mtime_ns == time for path, time in stored.items())
    assert not caplog.text and load_spec(tmp_path / "spec.toml") == after
    pilots = pd.read_parquet(min(tmp_path.glob("pilots/**/*.parquet")))
    assert {tail["time"] for tail in pilots["tails"][0]} >= {60}
    with pytest.raises(simulate.RunFolderError, match=r"dynamics.times|shrink"):
        run(before, tmp_path)
