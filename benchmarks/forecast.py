"""How well 300 rows forecast the error at 3,000: python -m benchmarks.forecast

A table is 300 rows of a large population, from which three ways forecast a network's ε_g. The truth
is that network's held-out ensemble on the other rows. Its centres come by k-means from 300 other
inputs, or from the table's own, which flatter it.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats
from tqdm import tqdm

import analysis
import simulate
from benchmarks.cases import friedman
from simulate.spec.tables.generated import mackey_glass

_ROWS, _WANTED, _POPULATION = 300, 3000, 40_000
_FITTED_SIZES = [75, 100, 130, 170, 220, 270]
_TEMPERATURES = [0.01, 0.1]
_WAYS = ["held_out", "replica", "power_law"]


def _series() -> pd.DataFrame:
    """As in the preset mackey-glass."""
    series = mackey_glass(_POPULATION + 103)["x"]
    lagged = {f"x{lag}": series.shift(lag) for lag in (85, 91, 97, 103)}
    return pd.DataFrame(lagged).assign(y=series).dropna()


def _skewed() -> pd.DataFrame:
    """Inputs and noise with long tails, as in tables of prices or counts."""
    inputs = [stats.lognorm(0.6), stats.expon(), stats.t(5), stats.bernoulli(0.3), stats.norm()]

    def rule(x: Any) -> Any:
        return np.log(x[:, 0]) + np.sqrt(x[:, 1]) * np.tanh(x[:, 2]) + x[:, 3] * x[:, 4]

    return simulate.make_table(rule, inputs, _POPULATION, noise=stats.t(6, scale=0.3))


_POPULATIONS: dict[str, tuple[Callable[[], pd.DataFrame], int]] = {  # and the number of units
    "Friedman 1": (lambda: friedman(_POPULATION, seed=0), 50),
    "Mackey-Glass": (_series, 40),
    "Long tails": (_skewed, 30),
}


def power_law(sizes: Any, errors: Any) -> float:
    """a + b P^-c at the wanted P, fitted to the errors' logarithms, with a, b and c positive."""

    def curve(size: Any, floor: float, rest: float, exponent: float) -> Any:
        return np.log(floor + rest * (size / _ROWS) ** -exponent)

    start = [errors[-1] / 2, errors[-1] / 2, 1]
    found = optimize.curve_fit(curve, sizes, np.log(errors), start, bounds=(0, np.inf))[0]
    return float(np.exp(curve(_WANTED, *found)))


def one_table(
    population: pd.DataFrame, units: int, number: int, *, own_centres: bool
) -> pd.DataFrame:
    """At each T, the three forecasts, `held_out_se` and the truth, in the table's own units."""
    shuffled = population.sample(frac=1, random_state=number)
    scaled = (shuffled - shuffled[:_ROWS].mean()) / shuffled[:_ROWS].std(ddof=0)
    rows, others, rest = scaled[:_ROWS], scaled[_ROWS : 2 * _ROWS], scaled[2 * _ROWS :]
    sweep = {"temperature": _TEMPERATURES, "methods": "exact", "ensembles": "held_out"}
    placed = simulate.load_spec(
        {
            "seed": number,
            "data": {"table": rows if own_centres else others, "label": "y", "standardise": False},
            "student": {"units": units},
            "sweep": sweep | {"examples": _FITTED_SIZES},
        }
    )
    small = simulate.load_spec(placed, {"data.table": rows})
    beyond = {"examples": _WANTED, "ensembles": "quenched"}
    found = analysis.theory_table(simulate.load_spec(small, {"sweep": beyond}))
    measured = simulate.run(small, progress=False).groupby(["T", "P"])["eps_g"].mean()
    fresh = simulate.load_spec(small, {"data.table": rest, "sweep.examples": _WANTED})
    return found.set_index("T").assign(
        power_law=[power_law(_FITTED_SIZES, measured[each].to_numpy()) for each in _TEMPERATURES],
        truth=simulate.run(fresh, progress=False).groupby("T")["eps_g"].mean(),
    )


def scores(tables: pd.DataFrame) -> dict[str, float]:
    """Each way's bias and RMS error, as shares of the truth, and the coverage of ours."""
    misses = tables[_WAYS].div(tables["truth"], axis=0) - 1
    covered = (tables["held_out"] - tables["truth"]).abs() <= 2 * tables["held_out_se"]
    found = {}
    for way, miss in misses.items():
        found |= {
            f"{way} bias": miss.mean(skipna=False),
            f"{way} RMS": np.sqrt(miss @ miss / len(miss)),
        }
    return found | {"covered": covered.mean()}


def _print_scores(tables: range, *, own_centres: bool) -> None:
    table = {}
    for name, (make, units) in _POPULATIONS.items():
        population = make()
        found = (
            one_table(population, units, n, own_centres=own_centres) for n in tqdm(tables, name)
        )
        for temperature, own in pd.concat(found).groupby("T"):
            table[f"{name}, k = {units}, T = {temperature:g}"] = scores(own)
    frame = pd.DataFrame(table).T
    frame.loc["Mean"] = frame.mean(skipna=False)
    heading = "Centres from the table" if own_centres else "Centres from other inputs"
    print(f"\n| {heading} |", *(f"{column} |" for column in frame.columns))
    print("|---" * (1 + frame.shape[1]) + "|")
    for label, row in frame.iterrows():
        print(f"| {label} |", *(f"{share:.1%} |" for share in row))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", "--pilots", type=int, default=200, help="of each population")
    for own_centres in False, True:
        _print_scores(range(parser.parse_args().tables), own_centres=own_centres)


if __name__ == "__main__":
    main()
