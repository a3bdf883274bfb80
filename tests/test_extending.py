"""A new method or population is one class and one line that registers it."""

import math
from typing import ClassVar, NamedTuple

import numpy as np
import pytest

import analysis
import simulate
from simulate import sets
from simulate.methods import METHODS
from simulate.methods.method import Method, Rows
from simulate.models.problem import _model_of
from simulate.numerics.activations import FAR
from simulate.numerics.lanes import padded
from simulate.numerics.streams import uniform
from simulate.sets.population import NOT_GIVEN, DrawablePopulation
from tests.support import case, run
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


def test_a_new_method_reaches_the_spec_the_store_and_the_report(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "copy", Copy(name="copy", rank=0, marker="P"))
    run(case("noisy", sweep={"methods": ["exact", "Copy"], "examples": 512}), tmp_path)
    exact, copy = (rows for _, rows in simulate.load_run(tmp_path)[1].groupby("method", sort=False))
    assert list(copy["twice"]) == list(2 * exact["eps_g"])
    assert list(analysis.write_report(tmp_path).summary["method"]) == ["exact", "copy"]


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
