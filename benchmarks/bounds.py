"""What bounds the fixed-basis rows, by timing their parts alone: python -m benchmarks.bounds"""

import timeit
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

import simulate
from benchmarks import cases
from benchmarks.ours import first_posterior
from simulate.mcmc.chains import Window, blank_info
from simulate.mcmc.diagnostics import blank_sums
from simulate.mcmc.loop import Dynamics, advance
from simulate.mcmc.start import first_chains
from simulate.methods import METHODS
from simulate.models.fixed.statistics import statistics_of_sets
from simulate.models.model import WATCHED
from simulate.models.problem import problem_of
from simulate.numerics.elementary import halved
from simulate.numerics.lanes import LANES, WIDE, load_wide, matrix, store, total, zeros
from simulate.numerics.linalg import UPPER, add_products
from simulate.numerics.streams import fill_normal, streams
from simulate.tasks.task import ErrorWeights
from simulate.tasks.training_sets import TrainingSets
from theory.compiling.jit import OPTIONS

_REPEATS = 1000


@numba.njit(**OPTIONS)
def _normals(stream: Any, out: Any) -> None:
    for _ in range(_REPEATS):
        fill_normal(stream, out)


@numba.njit(**OPTIONS)
def _exponentials(rows: Any, count: int) -> None:
    for _ in range(_REPEATS):
        for n in range(0, count, WIDE):
            store(rows, 1, n, halved(load_wide(rows, 0, n)))


@numba.njit(**OPTIONS)
def _grams(rows: Any, count: int, gram: Any) -> None:
    for _ in range(_REPEATS):
        add_products(rows, rows, count, gram, UPPER)


@numba.njit(**OPTIONS)
def _multiply_adds(factor: float) -> float:
    """Six independent chains of lanes, which is the most that the CPU can do."""
    a, b, c, d, e, f = (
        zeros() + 1.0,
        zeros() + 2.0,
        zeros() + 3.0,
        zeros() + 4.0,
        zeros() + 5.0,
        zeros(),
    )
    for _ in range(100 * _REPEATS):
        a, b, c = a * factor + factor, b * factor + factor, c * factor + factor
        d, e, f = d * factor + factor, e * factor + factor, f * factor + factor
    return total(a + b + c + d + e + f)


def _show(label: str, work: Callable[[], Any], count: float) -> None:
    work()
    print(f"| {label} | {min(timeit.repeat(work, number=1, repeat=40)) / count * 1e9:,.0f} |")


def _steps(spec: simulate.Spec, method: str, *, thin: int) -> Callable[[], None]:
    """Four chains of _REPEATS steps, measured at every `thin`."""
    posterior, sampler = first_posterior(spec), METHODS[method].sampler
    chains = first_chains(posterior, sampler, spec.sampler, [("bounds",)])
    dynamics = Dynamics(sampler.move, posterior.potential, np.zeros(1, dtype=bool))
    window = Window(active=np.ones(1, dtype=bool), steps=_REPEATS, thin=thin)
    info = blank_info(chains, slots=32, columns=WATCHED + posterior.watched)
    counts = {"averaged": posterior.averaged, "watched": posterior.watched}
    sums = blank_sums(systems=1, chains=4, draws=_REPEATS // thin, **counts)
    return lambda: advance(dynamics, chains, window, info, sums)


def main() -> None:
    spec, go_on = simulate.load_spec(cases.FIXED), np.zeros(1, dtype=bool)
    model, point, units = problem_of(spec).model, spec.grid[0], spec.student.units
    size = point.examples
    (stream,), rows = streams([("bounds",)]), matrix(units, size)
    rows[:, :size] = np.random.default_rng(0).random((units, size))
    print("| Part | ns |\n|---|---|")

    _show(f"a step's {units} normals", lambda: _normals(stream, np.empty(units)), _REPEATS)
    fused = 100 * _REPEATS * 6 * LANES
    _show(
        "a k × k product at the CPU's peak: one for ∇U, and two for ε and E",
        lambda: _multiply_adds(0.5),
        fused / units**2,
    )
    for name in "metropolis", "mala", "langevin":
        for thin, label in (_REPEATS, "unmeasured"), (1, "measured"):
            _show(f"a `{name}` step, {label}", _steps(spec, name, thin=thin), 4 * _REPEATS)

    inputs = np.empty(size * spec.student.inputs)
    _show(f"a set's {len(inputs):,} normals", lambda: _normals(stream, inputs), _REPEATS)
    _show(f"its {units * size:,} exponentials", lambda: _exponentials(rows, size), _REPEATS / units)
    _show("its Gram matrix", lambda: _grams(rows, size, matrix(units, units)), _REPEATS)
    sets = TrainingSets(model.population, 0, range(100))
    _show(
        "its sufficient statistic, all of the above included",
        lambda: statistics_of_sets(model.basis.functions, model.expansion, sets, [size], go_on),
        100,
    )
    (statistics,) = statistics_of_sets(model.basis.functions, model.expansion, sets, [size], go_on)
    _show(
        "its averages, from the statistic",
        lambda: model.batch(
            statistics, point, sets.numbers, ranks=np.full(100, units), error_weights=ErrorWeights()
        ),
        100,
    )


if __name__ == "__main__":
    main()
