"""How true a table's error and its forecast are: python -m benchmarks.forecast

A tuned network is tried on the tables of `troubles` and `populations`, against fresh rows. The
forecast for one network goes from 300 rows of a population to 3,000, with centres from other inputs
and with k-means on the table's own.
"""

import argparse
import logging
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize
from tqdm import tqdm

import analysis
import simulate
from benchmarks import claims
from benchmarks.populations import POPULATIONS

_ROWS, _TIMES = 300, 10
_FITTED_SHARES = np.array([1 / 4, 1 / 3, 0.43, 0.57, 0.73, 0.9])
_UNITS = {"Friedman 1": 50, "Mackey-Glass": 40, "Long tails": 30}
_TEMPERATURE = 0.1
_WAYS = {"other inputs": "Centres from other inputs", "k-means": "k-means"}


def power_law(spec: simulate.Spec, rows: int) -> float:
    """a + b P^-c at ten times the rows, fitted to the logarithms of simulated held-out errors."""
    sweep = {
        "examples": (rows * _FITTED_SHARES).round(),
        "ensembles": "held_out",
        "methods": "exact",
    }
    samples = simulate.run(
        simulate.load_spec(spec, {"sweep": sweep | {"training_sets": 50}}), progress=False
    )
    errors = samples.groupby("P")["eps_bayes"].mean().to_numpy()

    def curve(share: Any, floor: float, rest: float, exponent: float) -> Any:
        return np.log(floor + rest * share**-exponent)

    start = [errors[-1] / 2, errors[-1] / 2, 1]
    found = optimize.curve_fit(curve, _FITTED_SHARES, np.log(errors), start, bounds=(0, np.inf))[0]
    return float(np.exp(curve(_TIMES, *found)))


def _drawn(population: pd.DataFrame, rows: int, number: int) -> pd.DataFrame:
    """Shuffled, and in the units in which its first rows are standardised."""
    shuffled = population.sample(frac=1, random_state=number)
    return (shuffled - shuffled[:rows].mean()) / shuffled[:rows].std(ddof=0)


def _data(table: pd.DataFrame) -> dict[str, Any]:
    return {"table": table, "label": "y", "standardise": False}


def _true_error(spec: simulate.Spec, fresh: pd.DataFrame, size: int) -> float:
    """That of this very network, by ridge regression on five sets of fresh rows."""
    features = spec.scenario.basis.features(fresh.drop(columns="y")[: 8 * size].to_numpy())
    labels = fresh["y"][: 8 * size].to_numpy()
    ridge = spec.curves[0] / spec.prior.weights**2 * np.eye(spec.student.units)
    errors = []
    for rows in np.arange(5 * size).reshape(5, size):
        weights = np.linalg.solve(
            features[rows].T @ features[rows] + ridge, labels[rows] @ features[rows]
        )
        errors.append(np.mean((features @ weights - labels)[5 * size :] ** 2) / 2)
    return float(np.mean(errors))


def one_network(population: pd.DataFrame, units: int, way: str, number: int) -> dict[str, Any]:
    """Each forecast's miss as a share of the truth, and whether ours is within two errors."""
    table = _drawn(population, _ROWS, number)
    rows, others, fresh = table[:_ROWS], table[_ROWS : 2 * _ROWS], table[2 * _ROWS :]
    written: dict[str, Any] = {"data": _data(rows), "sweep": {"examples": _TIMES * _ROWS}}
    written |= {"seed": number, "student.units": units, "sweep.temperature": _TEMPERATURE}
    if way == "other inputs":
        written["student.centres"] = simulate.load_spec(
            written, {"data.table": others}
        ).student.centres
    spec = simulate.load_spec(written)
    found = analysis.theory_table(spec).iloc[0]
    truth = _true_error(spec, fresh, _TIMES * _ROWS)
    return {
        "ours": found["held_out_eps_bayes"] / truth - 1,
        "power law": power_law(spec, _ROWS) / truth - 1,
        "covered": abs(found["held_out_eps_bayes"] - truth) <= 2 * found["held_out_eps_bayes_se"],
    }


def _print(heading: str, found: dict[str, list[dict[str, Any]]], form: str) -> None:
    """Each way's bias and RMS miss, by population and on average."""
    tables = {name: pd.DataFrame(rows).astype(float) for name, rows in found.items()}
    biases = pd.DataFrame({name: each.mean(skipna=False) for name, each in tables.items()})
    spreads = pd.DataFrame({name: np.sqrt((each**2).mean()) for name, each in tables.items()})
    for each in biases, spreads:
        each["Mean"] = each.mean(axis=1, skipna=False)
    print(f"\n| {heading} |", *(f"{way} |" for way in biases.index))
    print("|---" * (1 + len(biases)) + "|")
    for name, bias in biases.items():
        cells = (f"{bias[way]:+{form}}, {spreads[name][way]:{form}} |" for way in bias.index[:-1])
        print(f"| {name} |", *cells, f"{bias['covered']:.0%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", "--pilots", type=int, default=40, help="of each population")
    parser.add_argument("--only", choices=[*_WAYS, "tuned"], nargs="*")
    asked = parser.parse_args()
    logging.disable(logging.WARNING)  # of the far rows that long tails have
    numbers, wanted = range(asked.tables), asked.only or [*_WAYS, "tuned"]
    for way in (each for each in _WAYS if each in wanted):
        found = {}
        for name, units in _UNITS.items():
            population = POPULATIONS[name]()
            found[name] = [one_network(population, units, way, n) for n in tqdm(numbers, name)]
        _print(_WAYS[way], found, ".1%")
    if "tuned" in wanted:
        claims.print_table(asked.tables)


if __name__ == "__main__":
    main()
