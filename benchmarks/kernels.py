"""How near `replica` and `cavity` come for endless units: python -m benchmarks.kernels

The truth at each point is the mean of `exact` over many sets, where that has an error bar.
"""

import argparse
import math
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

import analysis
import simulate
from theory.basis import KERNELS

_SIZES = (16, 64, 256)
_SETS = 300
_FAR = 0.15


def random_spec(number: int) -> dict[str, Any]:
    """Any kernel on 1 to 30 Gaussian or uniform inputs, with a network, a formula or a process."""
    generator = np.random.default_rng([number, 1])

    def log_uniform(low: float, high: float) -> float:
        return math.exp(generator.uniform(math.log(low), math.log(high)))

    inputs = round(log_uniform(0.8, 30))
    kernel, other = map(str, generator.choice(list(KERNELS), 2))
    reach = math.sqrt(inputs)
    target: dict[str, Any] = [
        {"units": 10, "kernel": other, "widths": reach},
        {"formula": "tanh(2 * z) + cos(x1)"},
        {"kind": "process", "kernel": other, "widths": reach * log_uniform(0.7, 2)},
    ][number % 3]
    noise = log_uniform(0.02, 0.3) if number % 2 else 0.0
    return {
        "seed": number,
        "inputs": {"low": -1.7, "high": 1.7} if generator.random() < 0.5 else {},
        "student": {
            "inputs": inputs,
            "units": math.inf,
            "kernel": kernel,
            "widths": reach * log_uniform(0.5, 3),
        },
        "target": target | {"noise": noise},
        "prior": {"weights": 1.0},
        "sweep": {
            "examples": _SIZES,
            "temperature": log_uniform(1e-4, 0.3),
            "training_sets": _SETS,
        },
    }


def _summary(number: int) -> pd.DataFrame:
    spec = simulate.load_spec(random_spec(number))
    summary = analysis.summarise(spec, simulate.run(spec, progress=False))
    return summary.assign(inputs=spec.student.inputs)


def _line(points: pd.DataFrame, name: str, theory: str, error: str) -> str:
    column = theory if error == "eps_g" else f"{theory}_{error}"
    multiples = (points[column] / points[error].where(points[f"{error}_se"].notna())).dropna()
    errors = (multiples - 1).abs()
    shares = (f"{share:.1%}" for share in (*errors.quantile([0.5, 0.95]), (errors > _FAR).mean()))
    extremes = f"{multiples.min():.2f} to {multiples.max():.2f}"
    cells = f"`{error}`{name}", f"`{theory}`", str(len(multiples)), *shares, extremes
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=60)
    numbers = range(parser.parse_known_args()[0].networks)
    points = pd.concat(map(_summary, tqdm(numbers, unit="kernel")), ignore_index=True)
    print(f"| Error | Theory | Points | Median | 95% within | Over {_FAR:.0%} | Theory / truth |")
    print("|---" * 7 + "|")
    for error, name, own in (
        ("eps_g", "", points),
        ("eps_bayes", "", points),
        ("eps_bayes", ", p ≥ 5", points.query("inputs >= 5")),
        ("eps_t", "", points),
    ):
        print(*(_line(own, name, theory, error) for theory in ("replica", "cavity")), sep="\n")
    noise = (points["eps_bayes_se"] / points["eps_bayes"]).median()
    print(f"\nOf {len(points)} points, the truth's own median error in eps_bayes is {noise:.1%}.")


if __name__ == "__main__":
    main()
