"""The unit of work: the rows of a block of sets, as a pure function of the spec."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from simulate.experiment import Spec
from simulate.mcmc.driver import Outcome, thermalise
from simulate.mcmc.landscape import Landscape
from simulate.potentials import ENERGY, EXCESS
from simulate.problem import Problem
from simulate.samples import Cell, Sheet
from simulate.status import Status
from simulate.trials import Trials, trials
from theory.networks import Array


def run_block(spec: Spec, problem: Problem, sets: range, stop: Array) -> pa.Table:
    """Raises InterruptedError soon after `stop[0]` is set."""
    sheet = Sheet(spec, sets)
    samplers = [method for method in spec.sweep.methods if method != "exact"]
    for ensemble in spec.sweep.ensembles:
        for batch in trials(spec, problem, ensemble, spec.grid, sets, stop):
            if "exact" in spec.sweep.methods:
                sheet.write(
                    Cell(ensemble, "exact", batch.point), batch.sets, _exact_rows(problem, batch)
                )
            if not samplers or batch.point.temperature == 0:
                continue
            for index, (number, status) in enumerate(
                zip(batch.sets, batch.status.tolist(), strict=True)
            ):
                landscape = batch.landscape(index) if status == Status.OK else None
                for method in samplers:
                    cell = Cell(ensemble, method, batch.point)
                    if landscape:
                        row, _ = sample(spec, problem, batch, landscape, cell, number, stop)
                    else:
                        row = _unsampled(batch, status)
                    sheet.write(cell, range(number, number + 1), row)
    return sheet.table()


def sample(
    spec: Spec,
    problem: Problem,
    batch: Trials,
    landscape: Landscape,
    cell: Cell,
    number: int,
    stop: Array,
    trace: int | None = None,
) -> tuple[dict[str, Any], Outcome]:
    """Train on set `number` with a sampler: its row, and the outcome behind it."""
    key = (spec.seed, "chain", cell.ensemble, cell.method, *cell.point, number)
    outcome = thermalise(landscape, cell.method, spec.sampler, key, stop, trace)
    if outcome.estimates is None:
        return {"status": outcome.status}, outcome
    mean, error = outcome.estimates.mean, outcome.estimates.error
    row = _errors(problem, batch, mean[EXCESS], mean[ENERGY] + landscape.energy_offset)
    row |= {"eps_g_se": error[EXCESS], "eps_t_se": error[ENERGY] / cell.point.examples}
    row |= {"status": int(outcome.status), **outcome.diagnostics}
    if cell.method == "langevin" and not landscape.stiffness:
        # Off a Gaussian its step leaves a bias, which an unbiased sampler on the same set shows.
        settings = spec.sampler.model_copy(update={"step_size": None})
        check = thermalise(landscape, "hmc", settings, (*key, "check"), stop)
        row["status"] = max(outcome.status, check.status)
        row["step_bias"] = (
            mean[EXCESS] - check.estimates.mean[EXCESS] if check.estimates else math.nan
        )
    return row, outcome


def _exact_rows(problem: Problem, batch: Trials) -> dict[str, Any]:
    assert batch.exact is not None
    found = dict(batch.exact)
    rows = _errors(problem, batch, found.pop("error"), found.pop("energy"))
    rows |= found | {"eps_g_se": 0.0, "eps_t_se": 0.0}
    flagged = _unsampled(batch, int(batch.status.max()))
    ok = batch.status == Status.OK
    kept = {name: np.where(ok, rows[name], flagged.get(name, math.nan)) for name in rows}
    return kept | {"status": batch.status}


def _unsampled(batch: Trials, status: int) -> dict[str, Any]:
    """Under a flat prior, a direction that the data miss but the inputs do not makes ε_g inf."""
    if status == Status.IMPROPER and batch.unbounded:
        return {"status": status, "eps_g": math.inf, "excess": math.inf}
    return {"status": status}


def _errors(problem: Problem, batch: Trials, error: Any, energy: Any) -> dict[str, Any]:
    return {
        "eps_g": problem.floor + error,
        "excess": error + (problem.floor - problem.eps_0),
        "eps_t": (energy + batch.energy_offset) / batch.point.examples,
    }
