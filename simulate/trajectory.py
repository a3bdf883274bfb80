"""Training on one set, with the draws kept."""

from typing import Any, NamedTuple

import numpy as np

from simulate.block import sample
from simulate.errors import SpecError
from simulate.experiment import Spec
from simulate.potentials import ENERGY, EXCESS
from simulate.problem import problem_of
from simulate.samples import Cell
from simulate.spec.loading import Source, load_spec
from simulate.status import STATUSES, Status
from simulate.sweep import stoppable_threads
from simulate.training_sets import draw_set
from simulate.trials import trials
from theory.networks import Array

_MAX_RETURNED = 10**7  # numbers in a training set


class Trajectory(NamedTuple):
    """The draws after warm-up, at the temperature asked for."""

    posterior: dict[str, Array]  # over (chain, draw, ...), as ArviZ reads them
    step: Array  # at which each draw was taken
    averages: dict[str, Any]  # the set's row of the samples table
    inputs: Array | None  # the training set, a row per example, unless there is none or it is huge
    labels: Array | None


def train(
    spec: Source,
    examples: int,
    temperature: float,
    method: str = "hmc",
    *,
    training_set: int = 0,
    ensemble: str = "quenched",
    thin: int = 1,
) -> Trajectory:
    """Train on the sweep's set number `training_set`, keeping a draw every `thin` steps.

    `posterior` has `weights`, `energy` (E) and `eps` (ε), and `centres` and `widths` if they
    adapt. A point with no trajectory, such as an improper one, raises ArithmeticError.
    """
    chosen = {
        "examples": examples,
        "temperature": temperature,
        "methods": method,
        "ensembles": ensemble,
    }
    spec = load_spec(spec, {"sweep": chosen})
    if spec.sweep.methods == ("exact",):
        raise SpecError('method = "exact": it has no trajectory; choose a sampler')
    if training_set < 0 or thin < 1 or (spec.sampler.steps or 512) < 4 * thin:
        raise SpecError(
            "training_set must be at least 0, and thin from 1 to a quarter of the steps"
        )
    with stoppable_threads(1) as (threads, stop):
        return threads.submit(_train, spec, int(training_set), int(thin), stop).result()


def _train(spec: Spec, number: int, thin: int, stop: Array) -> Trajectory:
    problem = problem_of(spec)
    cell = Cell(spec.sweep.ensembles[0], spec.sweep.methods[0], spec.grid[0])
    (batch,) = trials(spec, problem, cell.ensemble, spec.grid, range(number, number + 1), stop)
    if batch.status[0] != Status.OK:
        raise ArithmeticError(f"no trajectory: this point is {STATUSES[batch.status[0]]}")
    landscape = batch.landscape(0)
    row, outcome = sample(spec, problem, batch, landscape, cell, number, stop, trace=thin)
    if outcome.log is None:
        raise ArithmeticError(f"no trajectory: the chains ended as {STATUSES[outcome.status]}")

    values = outcome.log.values
    posterior = landscape.parameters(outcome.log.positions[:, 0, :, : landscape.dimension], values)
    posterior["energy"] = values[..., ENERGY] + landscape.energy_offset + batch.energy_offset
    posterior["eps"] = values[..., EXCESS] + problem.floor
    step = np.minimum(thin * np.arange(1, values.shape[1] + 1), row["steps"])
    averages: dict[str, Any] = {name: float(value) for name, value in row.items()}
    averages["status"], size = STATUSES[row["status"]], cell.point.examples
    if cell.ensemble != "quenched" or size * spec.student.inputs > _MAX_RETURNED:
        return Trajectory(posterior, step, averages, None, None)
    inputs, labels = draw_set(spec.seed, number, size, spec.target.rule.terms, spec.target.noise)
    return Trajectory(posterior, step, averages, inputs[:, :size].T, labels[0, :size])
