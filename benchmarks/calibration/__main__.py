"""The command. It prints a line for each kind of case, and fails if any is beyond a limit."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from analysis.estimates.columns import every_column
from analysis.estimates.points import Points
from benchmarks.calibration.cases import CASES, Case
from benchmarks.calibration.pools import Truths, outcomes, pools_of, truths_at
from benchmarks.calibration.tables import held_out_outcomes
from simulate.common.cores import cores, using_cores
from simulate.store.tables import PATHS, SAMPLES

MOST_MISSED = 0.12  # of the runs with an error bar
MOST_FLAGGED, HOLDS = 0.2, 0.07  # of a kind's runs, where a plain interval misses less often
_OFTEN = 0.1  # the share of runs that must have an error bar for their misses to be measured
_AGAIN = 5  # times the runs, for a cell that is too near a limit to tell
_CELLS = Path("build", "calibration.csv")
_THEORY = "the theory of a table"
# Error bars that are another's: scaled by a constant, or copied from the summary.
_SAME_AS = {"ratio": "excess", "equilibrium": "eps_g"}


def cells_of(case: Case, runs: int) -> pd.DataFrame:
    """A row for each point, size of run and column."""
    cells = []
    deeper: Truths = {}
    with using_cores(1):
        for pool, eps_0 in pools_of(case):
            for place, keys in enumerate(pool.keys.to_dict("records")):
                truths = truths_at(pool, place, deeper)
                for size in case.runs:
                    found = [*outcomes(pool, place, truths, _choices(pool, size, runs), eps_0)]
                    if any(map(_is_near_a_limit, found)):
                        choices = _choices(pool, size, _AGAIN * runs)
                        found = [*outcomes(pool, place, truths, choices, eps_0)]
                    where = keys | {"draws": size[0], "sets": size[1]}
                    cells += [where | each for each in found]
    return pd.DataFrame(cells).assign(kind=case.kind, source=case.source)


def _choices(pool: Points, size: tuple[int, int], runs: int) -> tuple[Any, Any]:
    generator = np.random.default_rng([*size, runs])
    _, draws, sets = pool.status.shape
    return (
        generator.integers(draws, size=(runs, size[0])),
        generator.integers(sets, size=(runs, size[1])),
    )


def _is_near_a_limit(cell: dict[str, Any]) -> bool:
    may_miss = cell["ok"] >= _OFTEN and cell["missed"] > 0.8 * MOST_MISSED
    may_alarm = cell["plain_missed"] < HOLDS and 1 - cell["ok"] > 0.8 * MOST_FLAGGED
    return bool(may_miss or may_alarm)


def _lines(cells: pd.DataFrame) -> Iterator[str]:
    yield "| Cases | Cells | Missed: median | Most | Cells that hold | Flagged | Over a fifth |"
    yield "|---" * 7 + "|"
    for kind, own in cells.groupby("kind", sort=False):
        missed = own["missed"][own["ok"] >= _OFTEN]
        flagged = 1 - own["ok"][own["plain_missed"] < HOLDS]
        alarms = f"{flagged.mean():.1%} | {(flagged > MOST_FLAGGED).sum()}" if len(flagged) else "|"
        yield (
            f"| {kind} | {len(missed)} | {missed.median():.1%} | {missed.max():.1%} "
            f"| {len(flagged)} | {alarms} |"
        )


def _uncovered(cells: pd.DataFrame) -> set[str]:
    columns = {*every_column(SAMPLES), *every_column(PATHS)}
    with_errors = {name.removesuffix("_se") for name in columns if name.endswith("_se")}
    return {_SAME_AS.get(name, name) for name in with_errors} - {*cells["column"]}


def _theory_cells(runs: int) -> pd.DataFrame:
    with using_cores(1):
        return pd.DataFrame(held_out_outcomes(runs)).assign(kind=_THEORY)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", "--seeds", type=int, default=500, help="for each cell")
    parser.add_argument("--only", default="", help="the kinds of case with this in their name")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only in case.kind]
    jobs = [joblib.delayed(cells_of)(case, options.runs) for case in cases]
    if options.only in _THEORY:
        jobs.append(joblib.delayed(_theory_cells)(options.runs))
    cells = pd.concat(joblib.Parallel(cores(), batch_size=1, verbose=10)(jobs), ignore_index=True)
    _CELLS.parent.mkdir(exist_ok=True)
    cells.to_csv(_CELLS, index=False)
    print(*_lines(cells), f"\nEvery cell is in {_CELLS}.", sep="\n")

    misses = (cells["ok"] >= _OFTEN) & (cells["missed"] > MOST_MISSED)
    holding = cells[cells["plain_missed"] < HOLDS]
    flagged = 1 - holding["ok"]
    for heading, own in (
        ("miss too often", cells[misses]),
        ("hold, with over a fifth flagged", holding[flagged > MOST_FLAGGED]),
    ):
        if len(own):
            print(f"\nThe cells that {heading}:", own.round(3).to_string(index=False), sep="\n")
    if uncovered := not options.only and _uncovered(cells):
        print(f"\nNo case has an error bar for {', '.join(sorted(uncovered))}.")
    false_alarms = flagged.groupby(holding["kind"]).mean() > MOST_FLAGGED
    return int(bool(uncovered) or misses.any() or false_alarms.any())


if __name__ == "__main__":
    sys.exit(main())
