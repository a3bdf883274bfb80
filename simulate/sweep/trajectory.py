"""Training on one set, with the draws kept."""

import math
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from simulate.common.errors import SpecError
from simulate.common.limits import MAX_EXAMPLES
from simulate.common.status import STATUSES, Status
from simulate.loading.sources import Source, load_experiment
from simulate.mcmc.run import DRAWS
from simulate.methods import METHODS
from simulate.methods.method import Request, Rows
from simulate.methods.sampling import Sampling
from simulate.models.model import ENERGY, EPS
from simulate.models.problem import Problem, problem_of
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Spec
from simulate.store.tables import SAMPLES, only_for
from simulate.sweep.block import run_block
from simulate.sweep.workers import stoppable_threads
from simulate.tables.new_rows import new_rows
from simulate.tables.selection import select
from simulate.tasks.ensembles import ENSEMBLES
from theory.arrays import Array

_MAX_RETURNED = 10**7  # numbers in a training set


class _Fields(NamedTuple):
    posterior: dict[str, Array]
    step: Array
    averages: dict[str, Any]
    inputs: Array | None
    labels: Array | None


class Trajectory(_Fields):
    """What `train` returns: the draws after warm-up, at the temperature asked for.

    Attributes:
        posterior: Arrays over (chain, draw, ...), as ArviZ reads them: `weights`, `energy` (E),
            `eps` (ε), and `centres` and `widths` if they adapt. Units that adapt to a target
            network also have their `overlap` and `specialisation`.
        step: The step at which each draw was taken, of shape (draws,).
        averages: This set's row of the samples table.
        inputs: The training set's inputs, of shape (P, p). None if the ensemble has no sets, or if
            they are more than 10⁷ numbers.
        labels: Its labels, of shape (P,), or None likewise.
        spec: That of this one point.
    """

    spec: Spec

    def _replace(self, **changes: Any) -> Self:
        """As a named tuple's, which would lose the one attribute that is not a field."""
        changed = super()._replace(**changes)
        changed.spec = self.spec
        return changed

    @property
    def log_likelihood(self) -> dict[str, Array]:
        """Under "y", ln N(label | output, T) over (chain, draw, example), as `arviz.loo` reads it.

        Raises:
            ValueError: The trajectory holds no `inputs`.
        """
        if self.inputs is None or self.labels is None:
            raise ValueError("there are no examples: the ensemble has none, or they are too many")
        temperature = self.spec.grid[0].temperature
        squares = (self._outputs(self.inputs) - self.labels) ** 2
        return {"y": -squares / (2 * temperature) - math.log(2 * math.pi * temperature) / 2}

    def predict(self, inputs: Any) -> Array:
        """Each draw's outputs, over (chain, draw, row).

        Args:
            inputs: Rows like those of `inputs`. With [data], a DataFrame or a path in the table's
                own units instead gives outputs in the label's, and NaN for a row that lacks a lag.
        """
        data = self.spec.data
        if not (data and isinstance(inputs, pd.DataFrame | str | Path)):
            return self._outputs(inputs)
        rows, table = new_rows(data, inputs), select(data)
        outputs = np.full((*self.posterior["eps"].shape, rows.size), math.nan)
        outputs[..., rows.places] = table.in_own_units(self._outputs(rows.inputs))
        return outputs

    def _outputs(self, inputs: ArrayLike) -> Array:
        basis, weights = self.spec.scenario.basis, self.posterior["weights"]
        if not self.spec.student.adaptive:
            return weights @ basis.features(inputs).T
        shape = weights.shape[:2]
        centres = np.broadcast_to(
            self.posterior.get("centres", basis.centres), (*shape, *basis.centres.shape)
        )
        widths = np.broadcast_to(self.posterior.get("widths", basis.widths), weights.shape)
        outputs = [
            basis.moved(centres[draw], widths[draw]).features(inputs) @ weights[draw]
            for draw in np.ndindex(shape)
        ]
        return np.reshape(outputs, (*shape, -1))

    def __repr__(self) -> str:
        chains, draws = self.posterior["eps"].shape
        return (
            f"<Trajectory: {chains} chains × {draws:,} draws of {', '.join(self.posterior)}; "
            f"eps_g = {self.averages['eps_g']:.4g}, {self.averages['status']}>"
        )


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
    """Sample p(w) exp(-E/T) on one of a sweep's sets, as the sweep does, and keep the draws.

    Args:
        spec: A preset's name, the path of a TOML file, a dict, or a `Spec`. Its grid is not used.
        examples: P.
        temperature: T, above 0.
        method: "hmc", "mala", "metropolis" or "langevin".
        training_set: The set's number, from 0.
        ensemble: "quenched", "high_t" to train on P ε(w), or for a table "held_out" or "forward".
        thin: The number of steps between the draws that are kept.

    Raises:
        ArithmeticError: The point has no trajectory, as where it is improper. The message says why.

    Example:
        >>> trajectory = train("realizable", examples=64, temperature=0.1)
        >>> trajectory.posterior["weights"].shape, trajectory.averages["status"]
        ((4, 512, 8), 'ok')
    """
    sweep = {"examples": examples, "temperature": temperature, "methods": method}
    sweep |= {"ensembles": ensemble, "simulate_up_to": MAX_EXAMPLES}
    if ensemble == "high_t":
        sweep["criteria"] = False
    experiment = load_experiment(spec, {"sweep": sweep})
    if not isinstance(sampling := METHODS[experiment.sweep.methods[0]], Sampling):
        raise SpecError(f'method = "{sampling.name}": it has no trajectory; choose a sampler')
    if not temperature:
        raise SpecError("temperature = 0: a sampler needs T > 0; `run_dynamics` has gradient flow")
    if training_set < 0 or training_set % 1:
        raise SpecError(f"training_set = {training_set}: expected a whole number, at least 0")
    if not 1 <= thin <= (experiment.sampler.steps or DRAWS) / 4 or thin % 1:
        raise SpecError(f"thin = {thin}: expected a whole number from 1 to a quarter of the steps")
    with stoppable_threads(1) as (threads, stop):
        sets = range(int(training_set), int(training_set) + 1)
        work = threads.submit(_train, problem_of(experiment), sampling, sets, int(thin), stop)
        return work.result()


def retrain_networks(problem: Problem) -> tuple[range, pa.Table]:
    """The `networks` table of a run that has not stored one, by training on set 0 again."""
    grid = problem.experiment.grid
    first = next((point for point in grid if point.temperature), grid[0])
    changes = {"sweep": {"examples": first.examples, "temperature": first.temperature}}
    at_first_point = problem._replace(
        experiment=only_for(SAMPLES, load_experiment(problem.experiment, changes))
    )
    with stoppable_threads(1) as (threads, stop):
        return threads.submit(run_block, at_first_point, range(1), stop).result()["networks"]


@one_blas_thread()
def _train(problem: Problem, method: Sampling, sets: range, thin: int, stop: Array) -> Trajectory:
    experiment, model = problem
    ensemble = ENSEMBLES[experiment.sweep.ensembles[0]]
    (batch,) = problem.batches(ensemble, sets, stop)
    if batch.status[0] != Status.OK:
        raise ArithmeticError(f"no trajectory: this point is {STATUSES[batch.status[0]]}")
    request = Request(problem, ensemble, batch, stop)
    rows = Rows(request)
    ((places, density),) = batch.posteriors(experiment.sampler)
    draws = method.sample(request, rows, places, density, keep_every=thin).draws
    if draws is None:
        raise ArithmeticError(f"no trajectory: the chains ended as {STATUSES[rows.status[0]]}")

    posterior = (
        density.parameters(draws)
        | density.order_parameters(draws)
        | {
            "energy": draws.values[..., ENERGY] + density.energy_offset[0],
            "eps": draws.values[..., EPS] + density.eps_offset[0] + request.eps_offset,
        }
    )
    if model.basis:
        rows.fill_one_set(places, batch.closed_form())
    averages: dict[str, Any] = {name: float(values[0]) for name, values in rows.columns.items()}
    averages["status"] = STATUSES[rows.status[0]]
    step = np.minimum(thin * np.arange(1, draws.values.shape[1] + 1), int(averages["steps"]))
    inputs = labels = None
    if ensemble.draws_sets and batch.point.examples * experiment.student.inputs <= _MAX_RETURNED:
        inputs, labels = request.task.examples(experiment.seed, sets[0], batch.point.examples)
    trajectory = Trajectory(posterior, step, averages, inputs, labels)
    trajectory.spec = experiment
    return trajectory
