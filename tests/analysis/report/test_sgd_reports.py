"""What is said of SGD, of schedules, and of the theories in time."""

import re

import numpy as np
import pandas as pd
import pytest

import analysis
import simulate
import theory
from analysis.cli import main
from analysis.predictions.in_time import on_line_learning
from simulate.models.problem import problem_of
from tests.support import REFERENCE, case, follow, run


def verdict_of(spec, folder):
    run(spec, folder)
    return " ".join(analysis.write_report(folder).verdict)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"dynamics.rate": 12}, "has no error bar at any time"),
        ({"dynamics.schedule": {"times": [0, 12], "rate": [12, 0.5]}}, "a last rate of 0.5"),
        ({"sweep.draws": 2}, "These numbers are means over the draws"),
    ],
)
def test_awkward_on_line_runs_are_reported(changes, said, tmp_path):
    spec = {"student": {"inputs": 2, "units": 8}, "target": {"noise": 0.2}}
    dynamics = {"dynamics.times": [100, 1000], "dynamics.rate": 1, "sweep.training_sets": 50}
    found = verdict_of(simulate.load_spec(spec, dynamics | changes), tmp_path)
    assert said in found and ("diverged" in found) == ("dynamics.rate" in changes)


@pytest.mark.slow
def test_the_report_on_sgd(tmp_path):
    spec = case("sgd", sweep={"training_sets": 100})
    said = verdict_of(spec, tmp_path)
    learning = on_line_learning(problem_of(spec), spec.grid[0])
    assert f"diverges from a rate of {learning.largest_rate:.3g}." in said
    assert f"settles at {learning.settled(2).eps_g:.3g}," in said
    assert f"best constant rate is {learning.best_rate(1000).rate:.2g}," in said
    assert f"32 examples once each leaves the error {learning.error(2, 32).eps_g:.3g}," in said
    assert "agrees with the exact mean" in said
    rows = pd.read_csv(tmp_path / "dynamics.csv").groupby("ensemble").count()
    assert rows[["on_line", "cavity"]].to_numpy().tolist() == [[4, 0], [0, 4]]


def test_on_line_learning_is_reported_with_no_word_of_p(tmp_path):
    student = {"inputs": 1, "units": 3}
    spec = {"student": student, "target": {"noise": 0.1}, "dynamics": {"times": [9, 99], "rate": 1}}
    assert not re.search(r"\bP = ", verdict_of(spec, tmp_path))


@pytest.mark.slow
def test_schedules_are_compared_on_the_same_sets(tmp_path):
    cases = {"steady": {}, "hot": {"dynamics.schedule": {"times": [0], "temperature": [300]}}}
    dynamics = {"times": [30, 300], "methods": "exact"}
    spec = case("in-time", sweep={"training_sets": 40}, dynamics=dynamics, cases=cases)
    said = verdict_of(spec, tmp_path)
    assert said.startswith("At t = 300, P = 64, T = 0.004, the error is least with case = steady.")
    page = (tmp_path / "report.html").read_text()
    assert page.index("above the least by") < page.index("<img")
    assert "runner-up" not in said  # of equilibrium, which is the same in both


def test_a_theory_that_the_paths_contradict_has_a_note():
    spec = case("in-time", dynamics={"times": [30, 3000]})
    paths = follow(spec)
    paths.loc[paths["time"] == 3000, ["eps_g", "excess"]] *= 1.5
    notes = analysis.summarise_dynamics(spec, paths)["theory_note"]
    assert ["contradicts" in note for note in notes] == [False, True]


def test_rare_slow_paths_take_the_error_bar_of_a_falling_error():
    """With no noise the error is a product of random factors, so its mean is that of a few."""
    student = {"centres": [[0.0]], "widths": 1.0}
    spec = simulate.load_spec({"student": student, "dynamics": {"times": [2, 60], "rate": 1.0}})
    rows = analysis.summarise_dynamics(spec, follow(spec))
    assert rows["status"].tolist() == ["ok", "heavy_tail"]
    assert abs(rows["z_exact"][0]) < 4 and rows["eps_g_median"][1] < rows["on_line"][1] / 10


def test_the_command_gives_the_best_time_with_no_simulation(capsys):
    assert main(["theory", str(REFERENCE / "in-time.toml"), "--in-time"]) == 0
    basis = simulate.fixed_basis(case("in-time"))
    best = float(capsys.readouterr().out.split()[-3])
    times = best * np.array([0.7, 1, 1.4])
    assert theory.cavity_in_time(basis, 64, 0.004, times).eps_g.argmin() == 1
    assert main(["theory", "linear", "--in-time"]) == 2
