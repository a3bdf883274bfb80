"""What a tuned table claims, beside the errors of its networks on fresh rows."""

import contextlib
import io
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import analysis
import simulate
from benchmarks.populations import POPULATIONS, UNSEEN
from benchmarks.troubles import OTHER_TROUBLES, TROUBLES, Kind

_ROWS, _TIMES, _LARGE_TABLES = 150, 10, 3
_AS_IT_IS = {"groups": [], "missing_values": [], "ignore_rows": []}


def _of_a_population(make: Callable[[], pd.DataFrame]) -> Kind:
    """A table and its fresh rows come from different halves."""
    population = make().sample(frac=1, random_state=0)
    halves = population[::2], population[1::2]

    def draw(random: np.random.Generator, rows: int) -> pd.DataFrame:
        return halves[rows > _TIMES * _ROWS].sample(rows, random_state=random)

    return Kind(_ROWS, draw)


def one_table(kind: Kind, number: int, times: int) -> dict[str, Any]:
    """The true RMSE of its network, and at the kind's own size what is claimed for that."""
    table, fresh = kind.table(np.random.default_rng([2027, number, times]), times)
    data = {"table": table.reset_index(drop=True), "label": "y"} | _AS_IT_IS | kind.data
    spec = simulate.load_spec({"data": data, "sweep.examples": _TIMES * len(table)})
    with contextlib.redirect_stderr(io.StringIO()):  # which tells of far rows and slow fits
        network = simulate.fit(spec)
        mean, sd = np.hstack([network.predict(rows, return_std=True) for rows in fresh])
    misses = (pd.concat(fresh)["y"].reset_index(drop=True) - mean).dropna().abs()
    found = {
        "true": np.sqrt(np.mean(misses**2)),
        "within": np.mean(misses < 1.96 * sd[misses.index]),
    }
    if times > 1:
        return found
    summary = analysis.summarise(spec, simulate.run(spec, workers=1, progress=False))
    now, later = summary.to_dict("records")
    return found | later | {name: now[name] for name in ("held_out_rmse", "held_out_rmse_se")}


def _cells(kind: Kind, tables: int) -> list[str]:
    work = [(number, 1) for number in range(tables)]
    work += [(number, _TIMES) for number in range(0 if kind.data else _LARGE_TABLES)]
    found = pd.DataFrame(Parallel(-1)(delayed(one_table)(kind, *each) for each in work))
    small, large = found[:tables], found[tables:]
    claim, error = small["held_out_rmse"], small["held_out_rmse_se"]
    cells = [
        f"{claim.mean() / small['true'].mean():.2f}",
        f"{((claim - small['true']).abs() > 1.96 * error).mean():.0%}",
        f"{error.isna().mean():.0%}",
        f"{small['within'].mean():.0%}",
    ]
    if large.empty:
        return [*cells, "", ""]
    truth, ranged = np.sqrt(np.mean(large["true"] ** 2)), small.dropna(subset="retuned_rmse_low")
    holds = (ranged["retuned_rmse_low"] <= truth) & (truth <= ranged["retuned_rmse_high"])
    if ranged.empty:
        return [*cells, "", ""]
    return [
        *cells,
        f"{ranged['retuned_rmse'].mean() / truth:.2f}",
        f"{holds.sum()} of {len(holds)}",
    ]


def print_table(tables: int) -> None:
    """A line for each kind of table. A star marks those that played no part in the method."""
    headings = "Claimed over true", "Interval misses", "Withheld", "Labels within 1.96 sd"
    print("\n| Tuned |", " | ".join([*headings, "Forecast over true", "Range holds"]), "|")
    print("|---" * 7 + "|")
    populations = {name: _of_a_population(make) for name, make in (POPULATIONS | UNSEEN).items()}
    for name, kind in (TROUBLES | OTHER_TROUBLES | populations).items():
        star = "*" * (name in OTHER_TROUBLES | UNSEEN)
        print(f"| {name}{star} |", " | ".join(_cells(kind, tables)), "|", flush=True)
