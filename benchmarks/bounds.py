"""What bounds the fixed-basis rows, by timing their parts alone: python -m benchmarks.bounds"""

import timeit
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

import simulate
from benchmarks import cases
from simulate.fixed.exact import gibbs_averages
from simulate.fixed.triangles import quenched_triangles
from simulate.mcmc.chains import Leg, advance
from simulate.mcmc.diagnostics import new_tally
from simulate.mcmc.samplers import METHODS
from simulate.mcmc.start import first_chains
from simulate.numerics.elementary import decay
from simulate.numerics.lanes import LANES, load, matrix, store, total, zeros
from simulate.numerics.linalg import add_products
from simulate.numerics.streams import fill_normal, streams
from simulate.potentials import WATCHED
from simulate.problem import problem_of
from simulate.training_sets import set_streams
from simulate.trials import trials
from theory.jit import OPTIONS

_REPEATS = 1000


@numba.njit(**OPTIONS)
def _normals(stream: Any, out: Any) -> None:
    for _ in range(_REPEATS):
        fill_normal(stream, out)


@numba.njit(**OPTIONS)
def _exponentials(rows: Any, count: int) -> None:
    for _ in range(_REPEATS):
        for n in range(0, count, LANES):
            store(rows, 1, n, decay(load(rows, 0, n)))


@numba.njit(**OPTIONS)
def _grams(rows: Any, count: int, gram: Any) -> None:
    for _ in range(_REPEATS):
        add_products(rows, rows, count, gram, True)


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
    print(f"| {label} | {min(timeit.repeat(work, number=1, repeat=15)) / count * 1e9:,.0f} |")


def main() -> None:
    spec, go_on = simulate.load_spec(cases.FIXED), np.zeros(1, dtype=bool)
    problem, (size, heat), units = problem_of(spec), spec.grid[0], spec.student.units
    (stream,), rows = streams([("bounds",)]), matrix(units, size)
    rows[:, :size] = np.random.default_rng(0).random((units, size))
    print("| Part | ns |\n|---|---|")

    _show(f"a step's {units} normals", lambda: _normals(stream, np.empty(units)), _REPEATS)
    fused = 100 * _REPEATS * 6 * LANES
    _show(
        "the 2k² multiply-adds that give ε and E, at the CPU's peak",
        lambda: _multiply_adds(0.5),
        fused / (2 * units**2),
    )
    (batch,) = trials(spec, problem, "quenched", spec.grid, range(1), go_on)
    potential, columns = (landscape := batch.landscape(0)).potential, WATCHED + units
    for name in "metropolis", "mala", "langevin":
        chains, code = first_chains(landscape, name, spec.sampler, ()), METHODS[name].code
        for thin, label in (_REPEATS, "unmeasured"), (1, "measured"):
            given = (
                potential,
                chains,
                Leg(code, _REPEATS, thin, 1.0),
                new_tally(4, _REPEATS // thin, columns),
            )
            _show(
                f"a `{name}` step, {label}",
                lambda given=given: advance(*given, go_on, 32, columns),
                4 * _REPEATS,
            )

    inputs = np.empty(size * spec.student.inputs)
    _show(f"a set's {len(inputs):,} normals", lambda: _normals(stream, inputs), _REPEATS)
    _show(f"its {units * size:,} exponentials", lambda: _exponentials(rows, size), _REPEATS / units)
    _show("its Gram matrix", lambda: _grams(rows, size, matrix(units, units)), _REPEATS)
    pairs, sizes = set_streams(0, range(100), 0), np.array([size])
    _show(
        "its triangle, all of the above included",
        lambda: quenched_triangles(problem.frame, pairs, sizes, go_on),
        100,
    )
    triangles = quenched_triangles(problem.frame, pairs, sizes, go_on)[:, 0]
    _show(
        "its averages, from the triangle",
        lambda: gibbs_averages(problem.basis, problem.frame, triangles, units, heat),
        100,
    )


if __name__ == "__main__":
    main()
