"""Pilots are simulation: workers run them, and a folder keeps them."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import analysis
from simulate import load_spec
from simulate.models.problem import problem_of
from simulate.rare.tails import Quantity
from simulate.sweep import piloting
from simulate.sweep.pilot import run_pilots
from tests.support import GO_ON, awkward, case, features_of, run

SPEC = case("rare-peak", sweep={"methods": ["exact", "splitting"], "training_sets": 4})


@pytest.fixture
def piloted(monkeypatch):
    """The points that have been piloted, by a process that remembers none."""
    every = []

    def counting(problem, points, **others):
        every.extend(points)
        return run_pilots(problem, points=points, **others)

    monkeypatch.setattr(piloting, "run_pilots", counting)
    piloting._remembered.clear()
    return every


def test_a_folder_keeps_its_pilots_and_finds_them_again_if_they_are_lost(tmp_path, piloted):
    run(SPEC, tmp_path)
    assert sorted(piloted) == sorted(SPEC.grid)
    expected = analysis.load_runs(tmp_path)
    for is_lost in False, True:
        if is_lost:
            shutil.rmtree(tmp_path / "pilots")
        piloted.clear()
        piloting._remembered.clear()
        assert_frame_equal(analysis.load_runs(tmp_path), expected, check_exact=True)
        assert bool(piloted) == is_lost


def test_an_executor_runs_the_pilots():
    class Counting(ThreadPoolExecutor):
        tasks = 0

        def submit(self, *arguments):
            self.tasks += b"run_pilots" in arguments[3]
            return super().submit(*arguments)

    piloting._remembered.clear()
    with Counting(1) as executor:
        run(load_spec(SPEC, {"sweep.methods": "exact"}), executor=executor)
    assert executor.tasks == len(SPEC.sweep.examples)


@pytest.mark.parametrize("held_out", [1, 2])
def test_a_pilot_weighs_an_outlier_as_every_set_enumerated_does(held_out):
    inputs = np.random.default_rng(0).uniform(-2, 2, size=3000 if held_out == 1 else 150)
    labels = np.sin(inputs) + np.append(30, np.zeros(len(inputs) - 1))
    sweep = {"examples": len(inputs) - held_out, "temperature": 0}
    table = pd.DataFrame({"x": inputs, "y": labels})
    spec = awkward("outlier-held-out", data={"table": table}, sweep=sweep)
    features, _ = features_of(spec)
    residuals = labels - features @ np.linalg.lstsq(features, labels)[0]
    whitened = np.linalg.qr(features).Q
    left_out = np.array([*itertools.combinations(range(len(inputs)), held_out)])
    hats = whitened[left_out] @ whitened[left_out].swapaxes(1, 2)
    misses = np.linalg.solve(np.eye(held_out) - hats, residuals[left_out, None])
    errors = np.mean(misses**2, axis=(1, 2)) / 2

    (pilot,) = run_pilots(problem_of(spec), "held_out", spec.grid, GO_ON).values()
    found = pilot.tails[Quantity("eps_g")].distribution
    assert found.mean == pytest.approx(errors.mean(), rel=0.2)
    assert found.deviation == pytest.approx(errors.std(), rel=0.2)
    assert np.median(errors) < errors.mean() / 10
