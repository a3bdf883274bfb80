"""Each new method, observable, population or kernel is one small class and one line."""

import math
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

import analysis
import simulate
import theory
from simulate.methods import METHODS
from simulate.methods.dynamics import PATH_METHODS
from simulate.methods.method import Method, Rows
from simulate.models.problem import _model_of
from simulate.numerics.activations import FAR
from simulate.numerics.lanes import padded
from simulate.numerics.streams import uniform
from simulate.observables import OBSERVABLES, Observable
from simulate.tasks.labels import Labeller, labeller_of
from simulate.tasks.population import NOT_GIVEN, DrawableNodes
from tests.support import SMALL_STUDY, run
from theory.basis import KERNELS, Kernel
from theory.compiling.jit import compiled_methods
from theory.populations.population import Quadrature

pytestmark = pytest.mark.slow


class Copy(Method):
    """It repeats `exact`, with a column of its own."""

    columns: ClassVar = {"twice": "mean"}

    def measure(self, request):
        rows, averages, every = Rows(request), request.batch.closed_form(), slice(None)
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

    def measure(self, request):
        rows = Rows(request)
        every = np.arange(len(request.batch.sets))
        halved = [time / 2 for time in request.times]
        for when, moment in enumerate(request.batch.relaxation("zero", halved, theory.Schedule())):
            rows.fill_moment(every, when, moment, lag=halved[when])
        return rows

    def seconds(self, experiment, point):
        return 1e-6


class Overfitting(Observable):
    name = "overfitting"
    label = "generalisation gap"
    question = "How far does the training error fall short?"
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
    assert Overfitting.question in said
    assert len([*tmp_path.glob("figures/overfitting*.pdf")]) == 2  # in equilibrium and in time


@compiled_methods
class CircleSource(NamedTuple):
    rule: Labeller
    given: np.ndarray

    def begin(self):
        pass

    def draw(self, streams, count, out):
        for n in range(count):
            angle = 2 * math.pi * self.turn(streams)
            out.inputs[0, n] = math.cos(angle)
            out.inputs[1, n] = math.sin(angle)
        out.inputs[:, count : padded(count)] = FAR
        self.rule.label(out.inputs, count, out.labels)
        out.labels[0, count : padded(count)] = 0.0

    def turn(self, streams):
        if not len(self.given):
            return uniform(streams[0])
        streams[0, 0, 0] += 1
        return math.erfc(self.given[int(streams[0, 0, 0]) - 1, 0] / 2**0.5) / 2


def on_the_circle(count):
    angles = np.linspace(0, 2 * math.pi, count, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])


class Circle(DrawableNodes):
    """Inputs on the unit circle, where evenly spaced nodes are as good as exact."""

    stream_names = ("angles",)
    normals_per_example = 1
    noise = 0.0

    def __init__(self, scenario):
        self.rule = scenario.target.rule
        inputs = on_the_circle(256)
        super().__init__(Quadrature(inputs, self.rule(inputs), np.full(256, 1 / 256)))

    def source(self, *, signal=True, given=NOT_GIVEN):
        return CircleSource(labeller_of(self.rule, self.inputs), given)


def assert_has_every_theory_and_method(folder, changes, *, inputs, phi):
    """ε₀ is checked by least squares on these inputs, with phi(r) written out."""
    sweep = {"examples": 1000, "training_sets": 100, "methods": ["splitting", "exact", "langevin"]}
    changes |= {"sweep": sweep | {"draws": 2}, "dynamics.times": [1e9], "dynamics.methods": "exact"}
    study = simulate.load_spec(SMALL_STUDY, {"student.widths": 1.5} | changes)
    run(study, folder)
    analysis.write_report(folder)
    rows = pd.read_csv(folder / "by_draw.csv")
    assert set(rows["status"]) == {"ok"}
    assert ((rows["eps_g"] - rows["cavity"]).abs() < 4 * rows["eps_g_se"]).all()
    assert rows["z_exact"].abs().max() < 4

    spec = study.experiments[0].spec
    design = phi(cdist(inputs, spec.student.centres) / 1.5)
    (residual,) = np.linalg.lstsq(design, spec.target.rule(inputs))[1]
    assert rows["eps_0"][0] == pytest.approx(residual / (2 * len(inputs)), rel=1e-3)

    summary = pd.read_csv(folder / "summary.csv").query("method == 'exact'")
    assert list(pd.read_csv(folder / "dynamics.csv")["eps_g"]) == pytest.approx([*summary["eps_g"]])
    assert drawn(analysis.plot_curves(summary, Figure().add_subplot()), summary["eps_g"])
    assert "spectrum" in (folder / "report.html").read_text()


def test_a_new_population_does_too(tmp_path, monkeypatch, request):
    monkeypatch.setattr("simulate.models.problem.population_of", Circle)
    _model_of.cache_clear()
    request.addfinalizer(_model_of.cache_clear)
    changes = {"target.noise": 0}
    assert_has_every_theory_and_method(
        tmp_path, changes, inputs=on_the_circle(1000), phi=lambda r: np.exp(-(r**2))
    )


def test_a_new_kernel_does_too(tmp_path, monkeypatch):
    monkeypatch.setitem(KERNELS, "cauchy", Kernel("1 / (1 + r**2)"))
    changes = {"student.kernel": "cauchy", "inputs.kind": "uniform", "inputs.nodes": 2**14}
    ticks = (np.arange(300) + 0.5) / 300
    square = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
    assert_has_every_theory_and_method(
        tmp_path, changes, inputs=square, phi=lambda r: 1 / (1 + r**2)
    )
