"""Theory against experiment, and each method against the others: `rbfcurves validate`."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.estimates.summary import summarise
from analysis.statistics import standard_error
from simulate.loading.sources import load_experiment
from simulate.methods import METHODS
from simulate.methods.sampling import Sampling
from simulate.models.adaptive.model import AdaptiveModel
from simulate.models.problem import Problem, population_of
from simulate.spec.experiment import Spec
from simulate.sweep.block import run_block
from simulate.sweep.run import run
from simulate.sweep.trajectory import train
from simulate.sweep.workers import stoppable_threads
from theory.networks import Network

MAX_Z = 4.0
_SAMPLERS = [name for name, method in METHODS.items() if isinstance(method, Sampling)]
_TARGETS = ("realizable", "unrealizable", "linear")
# So many examples that the cavity theory's own error is far below the noise.
_MANY_EXAMPLES = {
    "examples": 4096,
    "temperature": 0.5,
    "training_sets": 100,
    "methods": ["exact", *_SAMPLERS],
    "ensembles": ["quenched", "high_t"],
}
# So few examples that the prior, the noise and the misfit all matter, and plain dynamics can mix.
_SMALL_CASE = {
    "seed": 4,
    "student.units": 3,
    "target.noise": 0.2,
    "prior.weights": 1.0,
    "sweep": {"examples": 12, "temperature": 0.3, "training_sets": 100},
}


class Check(NamedTuple):
    check: str
    measured: float
    expected: float
    z: float  # NaN if what was measured is flagged


def validate() -> pd.DataFrame:
    """A row per check. It has `passed` unless it is off by MAX_Z standard errors, or is flagged."""
    checks = {}
    for seed, target in enumerate(_TARGETS, 1):  # a seed each, or they would share their noise
        experiment = load_experiment(target, {"seed": seed, "sweep": _MANY_EXAMPLES})
        checks[target] = [*_against_theory(experiment), _test_error(experiment)]
    checks["small"] = [*_against_exact(load_experiment("unrealizable", _SMALL_CASE))]
    table = pd.DataFrame(
        {"target": target, **check._asdict()} for target in checks for check in checks[target]
    )
    return table.assign(passed=table["z"].abs() < MAX_Z)


def _against_theory(experiment: Spec) -> Iterator[Check]:
    samples = run(experiment, progress=False)
    summary = summarise(experiment, samples).set_index(["ensemble", "method"])

    def against(name: str, row: pd.Series, column: str, theory: str) -> Check:
        z = (row[column] - row[theory]) / row[f"{column}_se"]
        return Check(f"{name} against {theory}", row[column], row[theory], z)

    exact = summary.loc["quenched", "exact"]
    yield against("exact eps_g", exact, "eps_g", "cavity")
    yield against("exact eps_t", exact, "eps_t", "cavity_eps_t")
    for method in _SAMPLERS:
        row = summary.loc["quenched", method]
        z = row["z_exact"] if row["status"] == "ok" else math.nan
        yield Check(f"{method} against exact", row["eps_g"], exact["eps_g"], z)
        yield against(f"{method} at high T", summary.loc["high_t", method], "eps_g", "high_t_prior")


def _test_error(experiment: Spec) -> Check:
    """Build a trained network from its definition, and try it on fresh inputs."""
    student = experiment.student
    posterior = train(experiment, *experiment.grid[0]).posterior
    network = Network(posterior["weights"][0, -1], student.centres, student.widths)
    inputs = np.random.default_rng(experiment.seed).normal(size=(100_000, student.inputs))
    assert experiment.target
    losses = (network(inputs) - experiment.target.rule(inputs)) ** 2 / 2
    expected = posterior["eps"][0, -1]
    z = (losses.mean() - expected) / float(standard_error(losses))
    return Check("test error against the closed form", losses.mean(), expected, z)


def _against_exact(experiment: Spec) -> Iterator[Check]:
    samples = run(
        load_experiment(experiment, {"sweep.methods": ["exact", *_SAMPLERS]}), progress=False
    )
    by_method = dict(iter(samples.groupby("method", sort=False)))
    exact = by_method.pop("exact")
    by_method["plain mala on the raw examples"] = _from_raw_examples(experiment)
    for name, sets in by_method.items():
        mixed = (sets["status"] == "ok").all()
        for column in "eps_g", "eps_t":
            means = sets[column].mean(), exact[column].mean()
            noise = np.linalg.norm(sets[f"{column}_se"]) / len(sets)  # the sets are the same
            z = (means[0] - means[1]) / noise if mixed else math.nan
            yield Check(f"{name}: {column} against exact", *means, z)


def _from_raw_examples(experiment: Spec) -> pd.DataFrame:
    """Train as an adaptive network is trained: on the weights themselves, example by example.

    That shares nothing with `exact` but the sets: no sufficient statistics, and no Gaussian.
    """
    plain = load_experiment(experiment, {"sweep.methods": "mala", "sampler.precondition": False})
    problem = Problem(plain, AdaptiveModel(plain.scenario, population_of(plain.scenario)))
    with stoppable_threads(1) as (threads, stop):
        tables = threads.submit(run_block, problem, range(plain.sweep.training_sets), stop).result()
    _, samples = tables["samples"]
    return samples.to_pandas()
