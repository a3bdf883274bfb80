"""How often a run is `ok` and yet misses the truth: python -m benchmarks.calibration

Each run is `exact` on 200 sets with a seed of its own. The truth is a quadrature for one unit,
and otherwise the mean of a far larger run with yet another seed.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import integrate

import simulate
from analysis.estimates.point import measure, with_rough_excess
from simulate.models.problem import problem_of

_REFERENCE = Path(__file__).parents[1] / "tests" / "reference"
_CASES = [
    ("one-unit", "", {"sweep.examples": [3, 5, 8, 16, 64]}),
    ("realizable", "", {}),
    (
        "realizable",
        ", flat prior",
        {"prior.weights": math.inf, "sweep.examples": [16, 32], "sweep.temperature": 1},
    ),
    ("unrealizable", "", {}),
    ("linear", "", {}),
]
_SETS, _TRUTH_SETS = 200, 1_000_000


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


def _samples(spec: simulate.Spec, seed: int, sets: int) -> pd.DataFrame:
    changes = {"seed": seed, "sweep.training_sets": sets, "sweep.methods": "exact"}
    return simulate.run(simulate.load_spec(spec, changes), progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    seeds = parser.parse_args().seeds
    print(
        "| Case | P | T | Flagged | `ok` and missed | Missed, flagged or not |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for case, variant, changes in _CASES:
        spec = simulate.load_spec(_REFERENCE / f"{case}.toml", changes)
        if case == "one-unit":
            truth = {point: one_unit_truth(point.examples) for point in spec.grid}
        else:
            truth = _samples(spec, 0, _TRUTH_SETS).groupby(["P", "T"])["eps_g"].mean().to_dict()
        problem, outcomes = problem_of(spec), []
        for seed in range(1, seeds + 1):
            samples = _samples(spec, seed, _SETS)
            for point, sets in with_rough_excess(problem, samples).groupby(["P", "T"]):
                flagged = measure(problem, sets, None)["status"] != "ok"
                missed = abs(sets["eps_g"].mean() - truth[point]) > 1.96 * sets["eps_g"].sem()
                outcomes.append((*point, flagged, missed and not flagged, missed))
        for (size, heat), shares in pd.DataFrame(outcomes).groupby([0, 1]).mean().iterrows():
            cells = " | ".join(f"{share:.1%}" for share in shares)
            print(f"| `{case}`{variant} | {size} | {heat:g} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
