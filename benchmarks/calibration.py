"""How often a run that is `ok` misses the truth: python -m benchmarks.calibration

A row of samples is independent of the others, so a run of n sets is n rows taken at random from a
large pool. It misses if Student's 95% interval excludes the truth, which is a quadrature for one
unit, and otherwise a pool of `splitting` with another seed.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import integrate
from scipy.special import stdtrit

import simulate
from analysis.estimates.point import measure, with_derived_columns
from simulate.models.problem import Problem, problem_of

_REFERENCE = Path(__file__).parents[1] / "tests" / "reference"
_FLAT = {"prior.weights": math.inf, "sweep.examples": [16, 32], "sweep.temperature": 1}
_CASES = [
    ("one-unit", "", {"sweep.examples": [3, 5, 8, 16, 64]}),
    ("few-sets", "", {}),
    ("realizable", "", {}),
    ("realizable", ", flat prior", _FLAT),
    ("unrealizable", "", {}),
    ("linear", "", {}),
]
_POOLS = {"exact": 100_000, "splitting": 10_000}
_SETS = (10, 20, 50, 200)
_OFTEN = 0.1  # the share of runs that must be `ok` for their misses to count in the last line


class Outcome(NamedTuple):
    """Over many runs: the share that are `ok`, and the share of those that miss."""

    ok: float
    missed: float

    def __str__(self) -> str:
        if not self.ok:
            return "flagged"
        return f"{self.missed:.1%}" + ("" if self.ok == 1 else f" of {self.ok:.1%}")


def one_unit_truth(examples: int) -> float:
    """ε_g = (T/2) E[φ²] E[1/S] at T = 1, with S = Σ φ² and E[1/S] = ∫ E[exp(-t φ²)]^P dt."""
    if examples <= 4:
        return math.inf
    inputs = np.linspace(0, 40, 40_001)
    density = 2 * np.exp(-(inputs**2) / 2) / math.sqrt(2 * math.pi)

    def integrand(log_t: float) -> float:
        mean = integrate.trapezoid(density * np.exp(-np.exp(log_t - 2 * inputs**2)), inputs)
        return math.exp(log_t + examples * math.log(mean))

    return integrate.quad(integrand, -40, 200, points=[-5, 0, 10], limit=500)[0] / (
        2 * math.sqrt(5)
    )


def outcome(problem: Problem, pool: pd.DataFrame, truth: float, *, sets: int, runs: int) -> Outcome:
    """Judge random runs from the pool of one point, as `summarise` would."""
    generator, missed = np.random.default_rng(sets), []
    for _ in range(runs):
        row = measure(problem, pool.iloc[generator.choice(len(pool), sets, replace=False)], None)
        if row["status"] == "ok":
            missed.append(abs(row["eps_g"] - truth) > stdtrit(sets - 1, 0.975) * row["eps_g_se"])
    return Outcome(len(missed) / runs, float(np.mean(missed)) if missed else math.nan)


def _pool(spec: simulate.Spec, method: str, *, seed: int) -> tuple[Problem, pd.DataFrame]:
    changes = {"seed": seed, "sweep.training_sets": _POOLS[method], "sweep.methods": method}
    problem = problem_of(simulate.load_spec(spec, changes))
    return problem, with_derived_columns(problem, simulate.run(problem.experiment, progress=False))


def _lines(runs: int) -> Iterator[tuple[str, list[Outcome]]]:
    for case, variant, changes in _CASES:
        spec = simulate.load_spec(_REFERENCE / f"{case}.toml", changes)
        if case == "one-unit":
            truth = {point: one_unit_truth(point.examples) for point in spec.grid}
        else:
            points = _pool(spec, "splitting", seed=0)[1].groupby(["P", "T"])
            truth = points["eps_g"].mean(skipna=False).to_dict()
        for method in _POOLS:
            problem, samples = _pool(spec, method, seed=1)
            for point, pool in samples.groupby(["P", "T"]):
                label = f"`{case}`{variant} | {point[0]} | {point[1]:g} | `{method}`"
                yield (
                    label,
                    [outcome(problem, pool, truth[point], sets=n, runs=runs) for n in _SETS],
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", "--seeds", type=int, default=1000, help="for each cell")
    runs, worst = parser.parse_args().runs, 0.0
    print("| Case | P | T | Method |", *(f"{sets} sets |" for sets in _SETS))
    print("|---" * (4 + len(_SETS)) + "|")
    for label, outcomes in _lines(runs):
        print(f"| {label} |", *(f"{each} |" for each in outcomes), flush=True)
        worst = max([worst, *(each.missed for each in outcomes if each.ok >= _OFTEN)])
    print(f"\nWhere at least {_OFTEN:.0%} of the runs are ok, at most {worst:.1%} of those miss.")


if __name__ == "__main__":
    main()
