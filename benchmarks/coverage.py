"""How often the interval of a mean over 20 draws holds the truth: python -m benchmarks.coverage

The truth is the mean over a pool of 1,000 draws, which all train on the same 1,000 sets. A run is
20 of those draws and 50 of those sets, taken at random.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

import simulate
from analysis.estimates.statistics import crossed_error

_POOL, _DRAWS, _SETS, _RUNS = 1000, 20, 50, 4000
_CASES = {
    "width": {"student.widths": 1.26, "sweep.examples": 64},
    "model-size": {"student.units": 16, "sweep.temperature": 0.09},
    "unrealizable": {"sweep.examples": 256, "sweep.temperature": 0.01},
    "linear": {"sweep.examples": 256, "sweep.temperature": 0.1},
    "realizable": {"sweep.examples": 64, "sweep.temperature": 0.1},
}


def coverage(pool: np.ndarray, random: np.random.Generator) -> float:
    """The share of runs whose 95% interval, by Student's t, holds the pool's mean."""
    covered, truth = 0, pool.mean()
    for _ in range(_RUNS):
        values = pool[np.ix_(random.choice(_POOL, _DRAWS), random.choice(_POOL, _SETS))]
        error = crossed_error(pd.DataFrame(values), drawn=True).total
        covered += abs(values.mean() - truth) < stdtrit(_DRAWS - 1, 0.975) * error
    return covered / _RUNS


def main() -> None:
    print("| Preset | At | Covered |\n|---|---|---|")
    sweep = {"sweep.draws": _POOL, "sweep.training_sets": _POOL, "sweep.methods": "exact"}
    for preset, point in _CASES.items():
        samples = simulate.run(simulate.load_spec(preset, sweep | point), progress=False)
        pool = samples.pivot(index="draw", columns="set", values="eps_g").to_numpy()
        place = f"P = {samples['P'][0]}, T = {samples['T'][0]:g}"
        print(f"| `{preset}` | {place} | {coverage(pool, np.random.default_rng(0)):.1%} |")


if __name__ == "__main__":
    main()
