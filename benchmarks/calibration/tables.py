"""The theory's held-out error bars, which cover the sampling error of the table itself.

Each run is a fresh table of a Gaussian population. The truth is that population's own quenched
error, from `exact`, with the noise that a held-out label also has.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import analysis
import simulate
from benchmarks.calibration.pools import outcome

_ROWS = (100, 400)
_TRUTH_SETS = 20_000


def held_out_outcomes(runs: int) -> Iterator[dict[str, Any]]:
    """For half of a table's rows, all of them, and ten times as many."""
    for rows in _ROWS:
        sweep = {"examples": [rows // 2, rows, 10 * rows], "temperature": 0.04, "methods": "exact"}
        changes = {"target.noise": 0.2, "sweep": sweep | {"training_sets": _TRUTH_SETS}}
        spec = simulate.load_spec("unrealizable", changes)
        assert isinstance(spec, simulate.Spec)
        samples = simulate.run(spec, progress=False)
        errors = samples.groupby("P")[["eps_g", "eps_bayes"]].mean() + 0.2**2 / 2
        truths = {"held_out": errors["eps_g"], "held_out_eps_bayes": errors["eps_bayes"]}
        truths["held_out_rmse"] = np.sqrt(2 * errors["eps_bayes"])

        generator = np.random.default_rng(rows)
        tables = [_theory_of_a_table(spec, rows, generator) for _ in range(runs)]
        for size, found in pd.concat(tables).groupby("P"):
            place = {"source": f"{rows} rows", "P": size, "T": 0.04}
            for column, truth in truths.items():
                error = found[f"{column}_se"].where(~found["theory_note"].str.contains("held_out"))
                misses = found[column] - truth[size]
                yield from (place | each for each in outcome(column, misses, error, None, math.inf))


def _theory_of_a_table(
    spec: simulate.Spec, rows: int, generator: np.random.Generator
) -> pd.DataFrame:
    assert spec.target
    inputs = generator.normal(size=(rows, spec.student.inputs))
    labels = spec.target.rule(inputs) + spec.target.noise * generator.normal(size=rows)
    table = pd.DataFrame(inputs).rename(columns=str).assign(y=labels)
    on_the_table = {
        "data": {"table": table, "label": "y", "standardise": False},
        "student": {"centres": spec.student.centres, "widths": spec.student.widths},
        "prior": {"weights": spec.prior.weights},
        "sweep": {"examples": spec.sweep.examples, "temperature": spec.sweep.temperature},
    }
    return analysis.theory_table(on_the_table)
