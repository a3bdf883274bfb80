"""Our side: `simulate.run`, as `rbfcurves run` calls it, with its measurements and diagnostics."""

import functools
import logging
import time
from typing import Any

import numba
import numpy as np

import simulate
from benchmarks import cases
from benchmarks.cases import Attempt, effective_samples, over_draws, over_sets, timed
from simulate.models.model import Posterior
from simulate.models.problem import problem_of
from simulate.tables.selection import select
from simulate.tasks.ensembles import ENSEMBLES
from simulate.tasks.training_sets import TrainingSets

_LENGTH = {"sampler.steps": cases.STEPS, "sampler.warmup": cases.WARMUP}

# The peers share a table's centres, so here a seed is meant to change only the sets.
logging.getLogger("simulate.loading").setLevel(logging.ERROR)


def _run(spec: simulate.Spec, workers: int = 1) -> tuple[Any, float]:
    return timed(lambda: simulate.run(spec, workers=workers, progress=False))


def steps(seed: int, method: str) -> Attempt:
    """The warm-up is timed, but only the steps after it are counted."""
    spec = simulate.load_spec(cases.FIXED, {"seed": seed, "sweep.methods": method, **_LENGTH})
    samples, seconds = _run(spec)
    return over_sets(cases.SETS * cases.CHAINS * cases.STEPS / seconds, samples["eps_g"])


def fixed_ess(seed: int, method: str) -> Attempt:
    """The sweep is timed. `train` then replays the same chains, for ArviZ to count."""
    spec = simulate.load_spec(cases.FIXED, {"seed": seed, "sweep.methods": method, **_LENGTH})
    samples, seconds = _run(spec)
    replays = (
        simulate.train(spec, *spec.grid[0], method, training_set=n) for n in range(cases.SETS)
    )
    ess = sum(effective_samples(replay.posterior["eps"]) for replay in replays)
    return over_sets(ess / seconds, samples["eps_g"])


def relaxation(seed: int) -> Attempt:
    """Every step counts, the coarse copy's too. The answer is the error at the last time."""
    spec = simulate.load_spec(cases.FIXED, {"seed": seed, "dynamics": cases.RELAXATION})
    paths, seconds = timed(lambda: simulate.run_dynamics(spec, workers=1, progress=False))
    last = paths[paths["time"] == paths["time"].max()]
    return over_sets(cases.CHAINS * last["steps"].sum() / seconds, last["eps_g"])


def sgd(seed: int, name: str) -> Attempt:
    """Drawing the sets and their features is timed too. The answer is the last error."""
    spec = simulate.load_spec(cases.FIXED, {"seed": seed} | cases.sgd_case(name))
    paths, seconds = timed(lambda: simulate.run_dynamics(spec, workers=1, progress=False))
    return over_sets(cases.CHAINS * paths["steps"].sum() / seconds, paths["eps_g"])


def exact(seed: int, examples: int, variant: str = "") -> Attempt:
    """The model is kept from the untimed first call, so a variant's nodes are not counted."""
    sweep = {"methods": "exact", "examples": examples, "training_sets": cases.EXACT_SETS[examples]}
    changes = {"seed": seed, "sweep": sweep, "target.follow": True} | cases.VARIANTS.get(
        variant, {}
    )
    samples, seconds = _run(simulate.load_spec(cases.FIXED, changes))
    return over_sets(len(samples) / seconds, samples["eps_g"])


def kernel(seed: int) -> Attempt:
    """The answer is ε_g, averaged over the sizes."""
    samples, seconds = _run(simulate.load_spec(cases.KERNEL, {"seed": seed}))
    by_set = samples.groupby("set")["eps_g"].mean()
    return over_sets(len(by_set) / seconds, by_set)


def held_out(seed: int) -> Attempt:
    """The answer is the mean predictor's error, averaged over the sizes."""
    sweep = {"methods": "exact", "ensembles": "held_out"}
    spec = simulate.load_spec(_table_spec(), {"seed": seed, "sweep": sweep})
    samples, seconds = _run(spec)
    return over_sets(len(samples) / seconds, samples.groupby("set")["eps_bayes"].mean())


def many_units(seed: int, width: float) -> Attempt:
    """The model is kept from the untimed first call."""
    sweep = {"methods": "exact", "ensembles": "quenched"}
    samples, seconds = _run(
        simulate.load_spec(_many_units_spec(width), {"seed": seed, "sweep": sweep})
    )
    return over_sets(len(samples) / seconds, samples["eps_g"])


@functools.cache
def many_units_table() -> tuple[Any, Any, Any]:
    """Its inputs, labels and centres, for the peer."""
    spec = _many_units_spec()
    table = select(spec.data)  # type: ignore[arg-type]
    return table.inputs, table.labels, np.array(spec.student.centres)


def _many_units_spec(width: float = 2.0) -> simulate.Spec:
    return simulate.load_spec(cases.many_units_case(width))


def tuning(seed: int) -> Attempt:
    """From a table to a network that predicts. The answer is its error on fresh rows."""
    trained, tested = cases.tuning_tables(seed)
    network, seconds = timed(lambda: simulate.fit({"data": {"table": trained, "label": "y"}}))
    return over_sets(1 / seconds, (network.predict(tested) - tested["y"]) ** 2 / 2)


def table_features() -> tuple[Any, Any]:
    """The ψ and the labels of that table, ready-made for the peer."""
    spec = _table_spec()
    table = select(spec.data)  # type: ignore[arg-type]
    return spec.student.basis.features(table.inputs), table.labels


def _table_spec() -> simulate.Spec:
    """Its centres are listed, since the peer gets one set of features ready-made."""
    written = cases.table_case(cases.TABLE_ROWS)
    centres = simulate.load_spec(written).student.centres
    return simulate.load_spec(written, {"student.centres": centres})


def adaptive_set() -> tuple[Any, Any]:
    """The training set of the adaptive rows, for the peers to share."""
    spec = simulate.load_spec(cases.ADAPTIVE)
    sets = TrainingSets(problem_of(spec).model.population, spec.seed, range(1))
    inputs, labels = next(sets.examples(spec.grid[0].examples))
    return inputs.T, labels


def first_posterior(spec: simulate.Spec) -> Posterior:
    """The density of set 0, at the grid's first point."""
    _, batch = next(problem_of(spec).batches(ENSEMBLES["quenched"], range(1), np.zeros(1, bool)))
    ((_, posterior),) = batch.posteriors(spec.sampler)
    return posterior


@numba.njit(_nrt=False)
def _evaluate(potential: Any, position: Any, gradient: Any, beta: float, count: int) -> None:
    for _ in range(count):
        potential.evaluate(0, position, gradient, beta)


def gradient(seed: int) -> Attempt:
    """The answer is the gradient's length at the target, with its centres moved a little."""
    spec = simulate.load_spec(cases.ADAPTIVE, {"sampler.precondition": False})
    posterior, target = first_posterior(spec), spec.target
    position = np.concatenate(
        [target.weights, np.ravel(target.centres) + 0.01, np.log(target.widths)]
    )
    slopes = np.empty_like(position)
    _, seconds = timed(
        lambda: _evaluate(posterior.potential, position, slopes, posterior.beta, cases.GRADIENTS)
    )
    length = float(np.linalg.norm(slopes))
    return Attempt(cases.GRADIENTS / seconds, length, 1e-10 * length)


def adaptive_ess(seed: int) -> Attempt:
    """The spec's seed also picks the set, so rounds differ by a step of warm-up instead."""
    length = {"steps": cases.ADAPTIVE_STEPS, "warmup": cases.ADAPTIVE_WARMUP + seed}
    spec = simulate.load_spec(cases.ADAPTIVE, {"sampler": length})
    trajectory, seconds = timed(lambda: simulate.train(spec, *spec.grid[0]))
    return over_draws(trajectory.posterior["energy"], seconds)


def first_result() -> Attempt:
    """MALA on every set, at its default length. The caller times the whole process."""
    samples, _ = _run(simulate.load_spec(cases.FIXED, {"sweep.methods": "mala"}))
    return over_sets(0, samples["eps_g"])


def sweep(seed: int, workers: int) -> Attempt:
    """The default methods, by the wall clock."""
    spec = simulate.load_spec(cases.FIXED, {"seed": seed, "sweep.training_sets": 4 * cases.SETS})
    start = time.perf_counter()
    samples, _ = _run(spec, workers)
    return over_sets(
        spec.sweep.training_sets / (time.perf_counter() - start),
        samples.query("method == 'exact'")["eps_g"],
    )
