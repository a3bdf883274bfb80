"""A method, a way to follow training, an observable, a population: each one class and one line."""

import math
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import analysis
import simulate
from simulate import sets
from simulate.methods import METHODS
from simulate.methods.dynamics import PATH_METHODS
from simulate.methods.method import Method, Rows
from simulate.models.problem import _model_of
from simulate.numerics.activations import FAR
from simulate.numerics.lanes import padded
from simulate.numerics.streams import uniform
from simulate.observables import OBSERVABLES, Observable
from simulate.sets.population import NOT_GIVEN, DrawablePopulation
from tests.support import SMALL_STUDY, case, run
from theory.jit import compiled_methods
from theory.networks import activations
from theory.populations.population import ROUNDING, Factorisation, Quadrature


class Copy(Method):
    """It repeats `exact`, with a column of its own."""

    columns: ClassVar = {"twice": "mean"}

    def measure(self, task):
        rows, averages, every = Rows(task), task.batch.closed_form(), slice(None)
        rows.fill_errors(
            every, eps=averages.eps, eps_bayes=averages.eps_bayes, energy=averages.energy
        )
        rows.fill(every, eps_g_se=0.0, eps_t_se=0.0, twice=2 * rows.columns["eps_g"])
        return rows

    def seconds(self, experiment, point):
        return 1e-6


class Late(Method):
    """It follows the exact path at half the speed."""

    columns: ClassVar = {"lag": "max"}

    def measure(self, task):
        rows = Rows(task)
        every = np.arange(len(task.batch.sets))
        halved = [time / 2 for time in task.times]
        for when, moment in enumerate(task.batch.relaxation("zero", halved)):
            rows.fill_moment(every, when, moment, lag=halved[when])
        return rows

    def seconds(self, experiment, point):
        return 1e-6


class Overfitting(Observable):
    name = "overfitting"
    label = "generalisation gap"
    question = "How far does the training error flatter?"
    in_time = True

    def values(self, rows):
        return rows["eps_g"] - rows["eps_t"]


def report_of(folder, **changes):
    """A study of three draws: its verdict and page, as one text."""
    sweep = {"examples": [64, 256], "draws": 3, "training_sets": 100}
    in_time = {"dynamics.times": [10, 20, 40], "dynamics.methods": "exact"}
    small = {"student.widths": 1.5, "sweep": sweep} | in_time
    run(simulate.load_spec(SMALL_STUDY, small | changes), folder)
    return " ".join(analysis.write_report(folder).verdict) + (folder / "report.html").read_text()


def drawn(ax, values):
    """Whether a figure has a point at each of these heights."""
    heights = np.concatenate([np.asarray(line.get_ydata(), dtype=float) for line in ax.lines])
    return np.isin(values, heights).all()


def test_a_new_method_reaches_the_pooled_summary_a_plot_and_the_report(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "copy", Copy(name="copy", rank=-1, marker="P"))
    said = report_of(tmp_path, **{"sweep.methods": ["exact", "Copy"]})
    summary = pd.read_csv(tmp_path / "summary.csv")
    exact, copy = (summary[summary["method"] == name] for name in ("exact", "copy"))
    assert list(copy["twice"]) == pytest.approx(list(2 * exact["eps_g"]))
    assert list(copy["eps_g_se"]) == pytest.approx(list(exact["eps_g_se"]))
    ax = analysis.plot_curves(summary, Figure().add_subplot(), methods="all")
    assert "P" in {line.get_marker() for line in ax.lines}
    assert ">copy<" in said


def test_a_new_way_to_follow_training_does_too(tmp_path, monkeypatch):
    monkeypatch.setitem(PATH_METHODS, "late", Late(name="late", rank=3, marker="P"))
    said = report_of(tmp_path, **{"dynamics.methods": ["exact", "late"]})
    dynamics = pd.read_csv(tmp_path / "dynamics.csv")
    exact = dynamics.query("method == 'exact' and time < 40")
    late = dynamics.query("method == 'late' and time > 10")
    for column in "eps_g", "eps_g_se", "gain", "draws":
        assert list(late[column]) == pytest.approx(list(exact[column]))
    assert list(late["lag_max"]) == list(late["time"] / 2)
    ax = analysis.plot_dynamics(dynamics, Figure().add_subplot(), methods="late")
    assert drawn(ax, late["eps_g"])
    assert ">late<" in said


def test_a_new_observable_does_too(tmp_path, monkeypatch):
    monkeypatch.setitem(OBSERVABLES, "overfitting", Overfitting())
    said = report_of(tmp_path)
    for name in "summary", "by_draw", "dynamics":
        rows = pd.read_csv(tmp_path / f"{name}.csv")
        assert list(rows["overfitting"]) == pytest.approx(list(rows["eps_g"] - rows["eps_t"]))
        assert (rows["overfitting_se"] > 0).all()
    summary = pd.read_csv(tmp_path / "summary.csv")
    ax = analysis.plot_curves(summary, Figure().add_subplot(), y="overfitting")
    assert (ax.get_ylabel(), drawn(ax, summary["overfitting"])) == ("generalisation gap", True)
    assert "The generalisation gap is " in said
    assert Overfitting.question in said
    assert len([*tmp_path.glob("figures/overfitting*.pdf")]) == 2  # in equilibrium and in time


@compiled_methods
class RowSource(NamedTuple):
    inputs: np.ndarray
    labels: np.ndarray
    given: np.ndarray

    def begin(self):
        pass

    def draw(self, streams, count, out):
        for n in range(padded(count)):
            row = int(self.quantile(streams) * len(self.labels)) if n < count else -1
            out.labels[0, n] = self.labels[row] if n < count else 0.0
            for d in range(len(out.inputs)):
                out.inputs[d, n] = self.inputs[row, d] if n < count else FAR

    def quantile(self, streams):
        if not len(self.given):
            return uniform(streams[0])
        streams[0, 0, 0] += 1
        return math.erfc(self.given[int(streams[0, 0, 0]) - 1, 0] / 2**0.5) / 2


class FixedRows(DrawablePopulation):
    """Five hundred points of a square, labelled by the target."""

    stream_names, normals_per_example, inputs, noise = ("rows",), 1, 2, 0.0
    mean_energy = error = likely_centres = None  # which only an adaptive network needs

    def __init__(self, target):
        self.x = np.random.default_rng(0).uniform(-1.5, 1.5, size=(500, 2))
        self.y = target.rule(self.x)
        self.power = np.mean(self.y**2)

    def factorise(self, centres, widths, *, realizable):
        rows = np.column_stack([activations(self.x, centres, widths), self.y]) / 500**0.5
        r = np.linalg.qr(rows, mode="r")
        pivots = np.arange(len(centres))
        return Factorisation(r[:-1, :-1], r[:-1, -1], r[-1, -1] ** 2 / 2, pivots, True, ROUNDING)

    def quadratures(self, centres, widths):
        yield Quadrature(self.x, self.y, np.full(500, 1 / 500))

    def hit_rates(self, centres, widths):
        outputs = activations(self.x, centres, widths)
        return np.mean(outputs**2, axis=0) ** 2 / np.mean(outputs**4, axis=0)

    def source(self, *, signal=True, given=NOT_GIVEN):
        return RowSource(self.x, self.y, given)


def test_a_new_population_gets_every_theory_and_method(monkeypatch, request):
    monkeypatch.setitem(sets.POPULATIONS, "target", FixedRows)
    _model_of.cache_clear()
    request.addfinalizer(_model_of.cache_clear)
    sweep = {"examples": 1000, "temperature": 0.1, "training_sets": 100}
    spec = case("unrealizable", sweep=sweep | {"methods": ["splitting", "exact", "langevin"]})
    summary = analysis.summarise(spec, run(spec))

    rows, student = FixedRows(spec.target), spec.student
    design = activations(rows.x, np.array(student.centres), np.array(student.widths))
    assert summary["eps_0"][0] == pytest.approx(np.linalg.lstsq(design, rows.y)[1][0] / 1000)
    assert set(summary["status"]) == {"ok"}
    assert ((summary["eps_g"] - summary["cavity"]).abs() < 4 * summary["eps_g_se"]).all()
    assert summary["z_exact"].abs().max() < 4
