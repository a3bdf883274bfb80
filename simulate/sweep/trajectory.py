"""Training on one set, with the draws kept."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
from simulate.methods.exact import Exact
from simulate.methods.method import Request, Rows
from simulate.methods.sampling import Sampling
from simulate.models.model import ENERGY, EPS, Offers
from simulate.models.problem import Problem, problem_of
from simulate.numerics.blas import one_blas_thread
from simulate.numerics.streams import streams
from simulate.spec.experiment import Spec
from simulate.sweep.block import run_block
from simulate.sweep.workers import stoppable_threads
from simulate.tables.new_rows import new_rows
from simulate.tables.selection import select
from simulate.tasks.ensembles import ENSEMBLES
from theory.arrays import Array

_MAX_RETURNED = 10**7  # numbers in a training set


@dataclass(frozen=True, repr=False)
class Trajectory:
    """What `train` returns: the draws after any warm-up, at the temperature asked for.

    Attributes:
        posterior: Arrays over (chain, draw, ...), as ArviZ reads them: `weights`, `energy` (E),
            `eps` (ε), and `centres` and `widths` if they adapt. Units that adapt to a target
            network also have their `overlap` and `specialisation`.
        step: The step at which each draw was taken, of shape (draws,).
        averages: This set's row of the samples table.
        inputs: The training set's inputs, of shape (P, p). None if the ensemble has no sets, or if
            they are more than 10⁷ numbers.
        labels: Its labels, of shape (P,), or None likewise.
        spec: That of this one point. If rows are held out, its centres are placed by the others.
        label_origin: What was then taken from every label, in the units of the table's examples.
    """

    posterior: dict[str, Array]
    step: Array
    averages: dict[str, Any]
    inputs: Array | None
    labels: Array | None
    spec: Spec
    label_origin: float = 0.0

    @property
    def log_likelihood(self) -> dict[str, Array]:
        """Under "y", ln N(label | output, T) over (chain, draw, example), as `arviz.loo` reads it.

        Raises:
            ValueError: The trajectory holds no `inputs`, or T = 0.
        """
        if self.inputs is None or self.labels is None:
            raise ValueError("there are no examples: the ensemble has none, or they are too many")
        temperature = self.spec.grid[0].temperature
        if not temperature:
            raise ValueError("there is no likelihood at T = 0")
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
        outputs[..., rows.places] = table.in_own_units(
            self._outputs(rows.inputs) + self.label_origin
        )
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
        temperature: T. Only "exact" takes 0.
        method: "hmc", "mala", "metropolis" or "langevin"; or for a fixed basis "exact", whose
            draws are independent.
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
    if experiment.student.endless:
        raise SpecError("student.units = inf: endless units have no weights to draw")
    trainer = METHODS[experiment.sweep.methods[0]]
    if not isinstance(trainer, Sampling | Exact):
        raise SpecError(f'method = "{trainer.name}": it has no draws; choose a sampler or "exact"')
    if not (temperature or trainer.reaches_zero_temperature):
        raise SpecError("temperature = 0: a sampler needs T > 0; `run_dynamics` has gradient flow")
    if training_set < 0 or training_set % 1:
        raise SpecError(f"training_set = {training_set}: expected a whole number, at least 0")
    if not 1 <= thin <= (experiment.sampler.steps or DRAWS) / 4 or thin % 1:
        raise SpecError(f"thin = {thin}: expected a whole number from 1 to a quarter of the steps")
    with stoppable_threads(1) as (threads, stop):
        sets = range(int(training_set), int(training_set) + 1)
        work = threads.submit(_train, problem_of(experiment), trainer, sets, int(thin), stop)
        return work.result()


def retrain_networks(problem: Problem) -> tuple[range, pa.Table]:
    """The `networks` table of a run that lacks it, by training on set 0 again."""
    grid = problem.experiment.grid
    first = next((point for point in grid if point.temperature), grid[0])
    sweep = dataclasses.replace(
        problem.experiment.sweep,
        examples=(first.examples,),
        temperature=(first.temperature,),
        alpha_beta=None,
    )
    at_first_point = problem._replace(
        experiment=dataclasses.replace(problem.experiment, sweep=sweep, dynamics=None)
    )
    with stoppable_threads(1) as (threads, stop):
        return threads.submit(run_block, at_first_point, range(1), stop).result()["networks"]


@one_blas_thread()
def _train(
    problem: Problem, method: Sampling | Exact, sets: range, thin: int, stop: Array
) -> Trajectory:
    experiment = problem.experiment
    ensemble = ENSEMBLES[experiment.sweep.ensembles[0]]
    ((problem, batch),) = problem.batches(ensemble, sets, stop)
    if batch.status[0] != Status.OK:
        raise ArithmeticError(f"no trajectory: this point is {STATUSES[batch.status[0]]}")

    request = Request(problem, ensemble, batch, stop)
    if isinstance(method, Exact):
        rows, posterior, step = _independent_draws(request, method, thin)
    else:
        rows, posterior, step = _draws_of_chains(request, method, thin)
    own = method.columns_for(experiment)
    averages: dict[str, Any] = {"status": STATUSES[rows.status[0]]}
    averages |= {name: float(values[0]) for name, values in rows.columns.items() if name in own}

    inputs = labels = None
    if ensemble.draws_sets and batch.point.examples * experiment.student.inputs <= _MAX_RETURNED:
        inputs, labels = request.task.examples(experiment.seed, sets[0], batch.point.examples)
    spec = dataclasses.replace(experiment, student=problem.model.scenario.student)
    return Trajectory(posterior, step, averages, inputs, labels, spec, problem.model.label_origin)


def _independent_draws(
    request: Request, method: Exact, thin: int
) -> tuple[Rows, dict[str, Array], Array]:
    """As many as a sampler would keep, laid out as chains."""
    experiment, batch = request.problem.experiment, request.batch
    chains, count = experiment.sampler.chains, (experiment.sampler.steps or DRAWS) // thin
    key = experiment.seed, method.name, request.ensemble.name, *batch.point, batch.sets[0]
    weights, eps, energy = batch.independent_draws(streams([key]), chains * count)
    posterior = {
        "weights": weights.reshape(chains, count, -1),
        "energy": energy.reshape(chains, count),
        "eps": eps.reshape(chains, count) + request.eps_offset,
    }
    return method.measure(request), posterior, thin * np.arange(1, count + 1)


def _draws_of_chains(
    request: Request, method: Sampling, thin: int
) -> tuple[Rows, dict[str, Array], Array]:
    experiment, model = request.problem
    rows = Rows(request)
    ((places, density),) = request.batch.posteriors(experiment.sampler)
    draws = method.sample(request, rows, places, density, keep_every=thin).draws
    if draws is None:
        raise ArithmeticError(f"no trajectory: the chains ended as {STATUSES[rows.status[0]]}")
    if Offers.CLOSED_FORM in model.offers:
        rows.fill_one_set(places, request.batch.closed_form())
    posterior = density.parameters(draws) | density.order_parameters(draws)
    posterior["energy"] = draws.values[..., ENERGY] + density.energy_offset[0]
    posterior["eps"] = draws.values[..., EPS] + density.eps_offset[0] + request.eps_offset
    steps = thin * np.arange(1, draws.values.shape[1] + 1)
    return rows, posterior, np.minimum(steps, int(rows.columns["steps"][0]))
