"""Numbers that a seed must give in every release.

`python -m tests.released.rows` prints them as CSV, from which a release's file here is made.
"""

import numpy as np
import pandas as pd

from simulate import load_spec
from tests.support import SMALL_STUDY, case, follow, run

SWEEP = {"methods": "exact", "training_sets": 2, "examples": [20, 300], "temperature": [0, 0.1]}
IN_TIME = {"times": [3, 3000], "methods": "exact", "start": "prior"}
POINT = ["student.widths", "draw", "ensemble", "P", "T", "time"]


def table_spec(centres):
    data = {"file": "mackey-glass", "label": "x", "lags": [6, 12]}
    return {"seed": 5, "data": data, "student": {"units": 4, "centres": centres}, "sweep": SWEEP}


def exact_rows():
    """Of set 1, for a table, a time series, a study's draws, and paths."""
    study = load_spec(SMALL_STUDY, {"sweep": SWEEP | {"draws": 2}})
    series = table_spec("kmeans")
    listed = {"student.centres": load_spec(series).student.centres}
    series = load_spec(series, listed | {"sweep.ensembles": ["quenched", "held_out"]})
    tables = {
        "table": run(case("table", sweep=SWEEP)),
        "series": run(series),
        "study": run(study),
        "paths": follow(case("noisy", sweep=SWEEP, dynamics=IN_TIME)),
        "paths on a table": follow(case("table", sweep=SWEEP, dynamics=IN_TIME)),
    }
    for name, table in tables.items():
        columns = table.columns.intersection(["eps_g", "eps_t", "excess", "eps_bayes", "log_z"])
        for row in table.query("set == 1").to_dict("records"):
            point = " ".join(str(row[key]) for key in POINT if key in row)
            yield from ((f"{name} {point} {column}", row[column]) for column in columns)


def drawn_values():
    """NumPy promises no stable stream for the `Generator` that draws these."""
    linear = {"student": {"inputs": 3, "units": 2}, "target": {"kind": "linear"}, "sweep": SWEEP}
    members = load_spec(SMALL_STUDY, {"sweep.draws": 2}).experiments[:2]
    drawn = {
        "gamma": load_spec(linear).target.gamma,
        "kmeans": load_spec(table_spec("kmeans")).student.centres,
        "rows": load_spec(table_spec("rows")).student.centres,
        "student centres": [member.spec.student.centres for member in members],
        "target centres": [member.spec.target.centres for member in members],
        "target weights": [member.spec.target.weights for member in members],
    }
    for name, values in drawn.items():
        yield from ((f"{name} {place}", value) for place, value in enumerate(np.ravel(values)))


def numbers():
    return pd.Series(dict([*drawn_values(), *exact_rows()]), name="value").rename_axis("name")


if __name__ == "__main__":
    print(numbers().to_csv(), end="")
