"""The theories in time, against reference values, their own equilibria, and exact paths."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import analysis
import simulate
import theory
from tests.support import basis_of, case, expected_in_time, follow
from theory.dynamics.expansion import expand, pole_at
from theory.ornstein_uhlenbeck import Course

COOLING = {"times": [0, 100, 1000], "temperature": [100, 10, 1]}
CURVES = {"replica": theory.replica_in_time, "cavity": theory.cavity_in_time}


def test_the_reference_values_of_the_cavity_theory():
    wanted = expected_in_time("in-time", "cavity")
    found = theory.cavity_in_time(basis_of("in-time"), 64, 0.004, wanted["time"]).eps_g
    assert (abs(found - wanted["value"]) < wanted["se"]).all()


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize(
    ("source", "examples", "temperature", "start"),
    [("unrealizable", 64, 0.01, "prior"), ("noisy", 40, 0, "zero"), ("table", 60, 0.1, "zero")],
)
def test_late_times_are_the_equilibrium(name, source, examples, temperature, start):
    basis = basis_of(source)
    late = CURVES[name](basis, examples, temperature, 1e12, start)
    settled = getattr(theory, name)(basis, examples, temperature)
    for field in "excess", "eps_t", "eps_bayes":
        assert getattr(late, field) == pytest.approx(getattr(settled, field), rel=2e-4)


def test_the_doubt_grows_to_that_of_equilibrium():
    basis = basis_of("in-time")
    early, late = theory.cavity_fluctuation_in_time(basis, 16, 0.004, [3, 1e12])
    assert early < 0.02 < late == pytest.approx(theory.cavity_fluctuation(basis, 16, 0.004))


@pytest.mark.parametrize(
    ("source", "examples", "dynamics"),
    [
        ("in-time", 64, {"start": "prior"}),
        ("in-time", 64, {"start": [3, -3, 0, 1, 2, -2, 1, 0]}),
        ("in-time", 64, {"schedule": COOLING}),
        pytest.param("table", 150, {"start": [1.0]}, marks=pytest.mark.slow),
        ("table", 150, {}),
    ],
)
def test_the_cavity_theory_follows_exact_paths(source, examples, dynamics):
    dynamics = dynamics | {"times": [0, 10, 105, 2000], "methods": "exact"}
    sweep = {"examples": examples, "temperature": 0.004, "training_sets": 4000}
    spec = case(source, sweep=sweep, dynamics=dynamics)
    rows = follow(spec).groupby(["ensemble", "time"])[["eps_g", "eps_t"]].agg(["mean", "sem"])
    table = analysis.theory_in_time(spec).set_index("time")
    checked = [("quenched", "eps_g", "cavity"), ("quenched", "eps_t", "cavity_eps_t")]
    checked += [("held_out", "eps_g", "held_out")] if spec.data else []
    for ensemble, column, name in checked:
        mean, error = (rows.loc[ensemble, column][each] for each in ("mean", "sem"))
        assert (abs(table[name] - mean) < 0.02 * mean + 4 * error).all()
        assert column == "eps_t" or abs(table["high_t_prior"] / mean - 1).max() > 0.05


@pytest.mark.parametrize("start", ["zero", "prior", [1.0, -2.0, 0.5]])
def test_replica_is_exact_for_many_gaussian_features(start):
    """Each of three modes is repeated 80 times, and P is 1.5 times their number."""
    copies, examples, temperature, time = 80, 360, 0.3, 40.0
    basis = theory.FixedBasis([[-1.0], [0.0], [1.0]], 1.0, theory.LinearTarget([1.0]), 2.0, 0.5)
    scales, directions, goal = basis.spectrum
    first, deviation = (np.zeros(3), 2.0 * (start == "prior"))
    if not isinstance(start, str):
        first = np.array(start) @ directions
    size = copies**0.5
    course = Course(examples / copies, temperature, time, 2.0, first, deviation, theory.Schedule())
    random, errors = np.random.default_rng(0), []
    for _ in range(60):
        features = random.normal(size=(examples, 3 * copies)) * np.repeat(scales, copies) / size
        best = np.repeat(goal / scales, copies)
        labels = features @ best + (2 * basis.floor + 0.25) ** 0.5 * random.normal(size=examples)
        curvatures, modes = np.linalg.eigh(features.T @ features / course.examples)
        kept, gained, _, variances = course.relax(curvatures)
        force = labels @ features @ modes / course.examples
        misses = modes @ (kept * (np.repeat(first, copies) @ modes) + gained * force) - best
        excess = np.repeat(scales**2, copies) @ (misses**2 + modes**2 @ variances) / (2 * copies)
        errors.append(excess)
    found = theory.replica_in_time(basis, course.examples, temperature, time, start).excess
    assert abs(found - np.mean(errors)) < 4 * np.std(errors) / 60**0.5 < 0.08 * found


@given(
    time=st.floats(-3, 9).map(lambda power: 10**power),
    temperature=st.sampled_from([0, 1e-4, 1]),
    change=st.sampled_from([0.5, 0.999]),
    curvature=st.floats(-12, 3).map(lambda power: 10**power),
)
def test_the_poles_add_up_to_the_course(time, temperature, change, curvature):
    schedule = theory.Schedule([0, change * time], [30, 1])
    course = Course(20, temperature, time, 3.0, np.zeros(1), 3.0, schedule)
    kept, gained, _, _ = course.relax(np.array([curvature]))
    found = expand(course)
    left = [
        2 * sum(c * pole_at(at) / (curvature + pole_at(at)) for at, c in terms.items()).real
        for terms in (found.of_labels, found.of_start)
    ]
    assert left == pytest.approx([1 - curvature * gained.item(), kept.item()], abs=1e-4)


def test_the_best_time_is_that_of_exact_paths():
    times = np.geomspace(30, 3000, 11)
    spec = case("in-time", sweep={"examples": 32, "training_sets": 3000}, dynamics={"times": times})
    measured = follow(spec).groupby("time")["eps_g"].mean()
    stop = theory.best_stopping_time(simulate.fixed_basis(spec), 32, 0.004)
    assert 1 / 1.6 < stop.time / measured.idxmin() < 1.6
    assert stop.eps_g == pytest.approx(measured.min(), rel=0.04)
    quick = {"curve": theory.replica_in_time}
    assert (
        theory.best_stopping_time(basis_of("realizable"), 256, 1e-3, "prior", **quick).time
        == math.inf
    )


def test_an_error_under_its_resolution_has_no_number():
    found = theory.replica_in_time(basis_of("realizable"), 200, 0, [10, 1e12])
    assert found.eps_g[0] > 0 and math.isnan(found.eps_g[1]) and "resolve" in found.reason[1]


def test_the_reference_values_of_on_line_learning():
    wanted = expected_in_time("sgd", "on_line")
    found = theory.OnLine(basis_of("sgd"), batch=2).error(2.0, wanted["time"]).eps_g
    assert (abs(found - wanted["value"]) < wanted["se"]).all()


def three_rows():
    frame = pd.DataFrame({"x": [-1, 0.2, 1.5], "y": [0.3, -1, 2]})
    student = {"centres": [[-0.5], [0.7]], "widths": 1.2}
    spec = {"data": {"table": frame, "label": "y"}, "student": student, "prior": {"weights": 0.8}}
    basis = simulate.fixed_basis(spec | {"sweep": {"examples": 2, "temperature": 0}})
    return basis, basis.features(basis.population.nodes.inputs), basis.population.nodes.labels


@pytest.mark.parametrize(("batch", "heat"), [(1, 0), (2, 0), (2, 0.05)])
def test_on_line_is_the_mean_over_every_sequence_of_examples(batch, heat):
    basis, features, labels = three_rows()
    schedule, start = theory.Schedule([0, 2], [2, 0.5], rate=[1, 0.4]), [0.3, -1.0]
    steps = [(1.5, 2 * heat), (1.5, 2 * heat), (0.6, heat / 2)]  # the second straddles the change
    errors = []
    for rows in itertools.product(range(3), repeat=3 * batch):
        mean, spread = np.array(start), np.zeros((2, 2))
        for (rate, warmth), own in zip(steps, np.reshape(rows, (3, batch)), strict=True):
            curvature = features[own].T @ features[own] / batch + warmth / 0.64 * np.eye(2)
            step = np.eye(2) - rate * curvature
            mean = step @ mean + rate * labels[own] @ features[own] / batch
            spread = step @ spread @ step + 2 * warmth * rate * np.eye(2)
        errors.append(
            np.mean((features @ mean - labels) ** 2 + np.vecdot(features @ spread, features))
        )
    learning = theory.OnLine(basis, batch=batch, examples=10, temperature=10 * heat, start=start)
    assert learning.error(1.5, 4.1, schedule).eps_g == pytest.approx(np.mean(errors) / 2, rel=1e-10)


@pytest.mark.parametrize(("batch", "temperature"), [(1, 0), (5, 0), (2, 0.3)])
def test_the_error_settles_under_the_largest_rate_and_diverges_over_it(batch, temperature):
    learning = theory.OnLine(basis_of("sgd"), batch=batch, temperature=temperature)
    under, over = learning.largest_rate * np.array([0.995, 1.005])
    assert learning.error(under, 1e11).eps_g == pytest.approx(
        learning.settled(under).eps_g, rel=1e-4
    )
    assert learning.error(over, 1e11).eps_g == learning.settled(over).eps_g == math.inf


def test_the_largest_rate_of_one_unit_is_not_the_gaussian_one():
    basis = theory.FixedBasis([[0.0]], 1.0, theory.LinearTarget([1.0]))
    assert theory.OnLine(basis).largest_rate == pytest.approx(2 * 3 / 5**0.5, rel=1e-4)  # 2Eφ²/Eφ⁴


def test_a_small_rate_settles_in_proportion_to_the_trace():
    basis = basis_of("sgd")
    expected = 1e-3 * 0.2**2 * basis.eigenvalues.sum() / (4 * 3)
    assert theory.OnLine(basis, batch=3).settled(1e-3).excess == pytest.approx(expected, rel=1e-3)


def test_no_rate_beats_the_best():
    learning = theory.OnLine(basis_of("sgd"))
    best = learning.best_rate(300)
    others = [learning.error(rate, 300 * rate).eps_g for rate in np.geomspace(0.01, 7, 60)]
    assert best.eps_g == pytest.approx(min(others), rel=2e-3) and best.eps_g < 1.0001 * min(others)


@pytest.mark.parametrize(
    "arguments", [([1, 1], [1, 2]), ([2, 1], [1, 2]), ([0, 1], [1]), ([0], [-1]), ([0], [1], [0])]
)
def test_a_bad_schedule_is_refused(arguments):
    with pytest.raises(ValueError, match=r"schedule|factor"):
        theory.Schedule(*arguments)
