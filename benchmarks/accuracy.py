"""How near the cavity theory comes on random networks: python -m benchmarks.accuracy

The truth at each point is `splitting`. The table splits the points by whether `cavity` has a
`theory_note` there, and by the number of examples per unit.
"""

import argparse
import math
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

import analysis
import simulate

_EXAMPLES_PER_UNIT = (0.5, 1, 2, 4, 8, 32)
_TEMPERATURES = (0.001, 0.03, 1.0)
_REPEATS = 100
_FAR = 0.15


def random_spec(number: int) -> dict[str, Any]:
    """One of a family with 1 to 5 inputs, 2 to 30 units, three kinds of target and some noise."""
    generator = np.random.default_rng(number)

    def log_uniform(low: float, high: float) -> float:
        return math.exp(generator.uniform(math.log(low), math.log(high)))

    inputs, units = int(generator.integers(1, 6)), round(log_uniform(2, 30))
    other_network = {"units": 5, "centres": "gaussian", "widths": math.sqrt(inputs)}
    target = [{}, other_network, {"kind": "linear"}][number % 3]
    return {
        "seed": number,
        "student": {
            "inputs": inputs,
            "units": units,
            "widths": math.sqrt(inputs) * log_uniform(0.5, 2),
        },
        "target": target | {"noise": log_uniform(0.02, 0.3) if number % 2 else 0.0},
        "prior": {"weights": log_uniform(1, 30)},
        "sweep": {
            "examples": [math.ceil(load * units) for load in _EXAMPLES_PER_UNIT],
            "temperature": _TEMPERATURES,
            "training_sets": _REPEATS,
            "methods": "splitting",
        },
    }


def compare(number: int) -> pd.DataFrame:
    """A network's summary, with the cavity theory's excess error as a `multiple` of the truth."""
    spec = simulate.load_spec(random_spec(number))
    summary = analysis.summarise(spec, simulate.run(spec, progress=False))
    return summary.assign(
        multiple=(summary["cavity"] - summary["eps_0"]) / summary["excess"],
        noted=summary["theory_note"].str.contains("cavity"),
    )


def _line(name: str, points: pd.DataFrame) -> str:
    multiples = points["multiple"]
    errors = (multiples - 1).abs()
    shares = (f"{share:.1%}" for share in (*errors.quantile([0.5, 0.95]), (errors > _FAR).mean()))
    extremes = f"{multiples.min():.2f} to {multiples.max():.2f}"
    return f"| {name} | {len(points)} | {' | '.join(shares)} | {extremes} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=60)
    every = pd.concat(map(compare, tqdm(range(parser.parse_args().networks), unit="network")))
    points = every.query("status == 'ok' and abs(multiple) < inf")
    print(f"| Points | Count | Median error | 95% within | Over {_FAR:.0%} off | Cavity / truth |")
    print("|---" * 6 + "|")
    for name, condition in (
        ("all", "alpha > 0"),
        ("with a note", "noted"),
        ("without a note", "not noted"),
        ("without a note, P ≥ 8k", "not noted and alpha >= 8"),
    ):
        print(_line(name, points.query(condition)))
    noise = (points["eps_g_se"] / points["excess"]).median()
    print(f"\nThe truth's own median error is {noise:.1%}.")
    print(f"{len(every) - len(points)} more points had no mean, or no number from the theory.")


if __name__ == "__main__":
    main()
