"""How near the cavity theory comes on random networks: python -m benchmarks.accuracy

The truth at each point is `splitting`. The table splits the points by whether `cavity` has a
`theory_note` there, and by the number of examples per unit. In time the truth is `exact` paths
on many sets, and the error is judged where their mean has an error bar.
"""

import argparse
import math
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

import analysis
import simulate
import theory
from benchmarks.cases import timed
from simulate.numerics.blas import one_blas_thread
from theory.curves.cavity import FLUCTUATES

_EXAMPLES_PER_UNIT = (0.5, 1, 2, 4, 8, 32)
_TEMPERATURES = (0.001, 0.03, 1.0)
_REPEATS = 100
_SETS_IN_TIME = 4000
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
        noted=summary["theory_note"].str.contains(FLUCTUATES),  # not one from the measurement
    )


def compare_in_time(number: int) -> pd.DataFrame:
    """Likewise for its paths: from zero weights, or for every third network from the prior."""
    spec = random_spec(number)
    sweep = {"examples": spec["sweep"]["examples"][1::2], "temperature": _TEMPERATURES[number % 2]}
    sweep |= {"methods": "exact", "training_sets": _SETS_IN_TIME}
    start = "prior" if number // 3 % 3 == 0 else "zero"
    dynamics = {"times": np.logspace(0, 6, 7), "methods": "exact", "start": start}
    resolved = simulate.load_spec(spec, {"sweep": sweep, "dynamics": dynamics})
    rows = analysis.summarise_dynamics(resolved, simulate.run_dynamics(resolved, progress=False))
    return rows.assign(
        multiple=(rows["cavity"] - rows["eps_0"]) / rows["excess"],
        multiple_eps_t=rows["cavity_eps_t"] / rows["eps_t"],
        noted=rows["theory_note"].str.contains(FLUCTUATES),
    )


def seconds_in_time() -> float:
    """What the cavity theory takes on one core, for 30 units and 20 times over six decades."""
    student = {"inputs": 2, "units": 30, "widths": 0.7}
    sweep = {"examples": 100, "temperature": 0.01}
    basis = simulate.fixed_basis({"student": student, "target": {"noise": 0.1}, "sweep": sweep})
    with one_blas_thread():
        return timed(lambda: theory.cavity_in_time(basis, 100, 0.01, np.logspace(0, 6, 20)))[1]


def _line(name: str, points: pd.DataFrame) -> str:
    multiples = points["multiple"]
    errors = (multiples - 1).abs()
    shares = (f"{share:.1%}" for share in (*errors.quantile([0.5, 0.95]), (errors > _FAR).mean()))
    extremes = f"{multiples.min():.2f} to {multiples.max():.2f}"
    return f"| {name} | {len(points)} | {' | '.join(shares)} | {extremes} |"


def _print_table(every: pd.DataFrame) -> pd.DataFrame:
    points = every.query("status == 'ok' and abs(multiple) < inf")
    print(f"| Points | Count | Median error | 95% within | Over {_FAR:.0%} off | Cavity / truth |")
    print("|---" * 6 + "|")
    for name, condition in (
        ("all", "alpha > 0"),
        ("with a warning", "noted"),
        ("without a warning", "not noted"),
        ("without a warning, P ≥ 8k", "not noted and alpha >= 8"),
    ):
        print(_line(name, points.query(condition)))
    noise = (points["eps_g_se"] / points["excess"]).median()
    print(f"\nThe truth's own median error is {noise:.1%}.")
    print(f"{len(every) - len(points)} more points had no mean, or no number from the theory.\n")
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=60)
    parser.add_argument("--only", choices=["equilibrium", "time"])
    options = parser.parse_args()
    networks = range(options.networks)
    if options.only != "time":
        _print_table(pd.concat(map(compare, tqdm(networks, unit="network"))))
    if options.only != "equilibrium":
        print("In time:\n")
        points = _print_table(pd.concat(map(compare_in_time, tqdm(networks, unit="network"))))
        errors = (points.query("not noted")["multiple_eps_t"] - 1).abs().quantile([0.5, 0.95])
        print(
            "Without a warning, ε_t has a median error of {:.1%}, and 95% within {:.1%}.".format(
                *errors
            )
        )
        print(f"For 30 units and 20 times it takes {seconds_in_time():.1f} s.")


if __name__ == "__main__":
    main()
