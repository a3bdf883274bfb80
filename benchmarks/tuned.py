"""A tuned network beside scikit-learn's Gaussian process: python -m benchmarks.tuned TABLE LABEL

Both are measured on the same ten folds, which keep copies of a row together. The process starts
each from its best on the first.
Above 5,000 rows there is one split, and the process is tuned on 2,000 of its training rows.
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import scale

import simulate
from simulate.numerics.copies import originals
from simulate.tables.selection import select

_MOST_FOR_TEN_FOLDS, _MOST_TUNED = 5000, 2000


def gaussian_process(inputs: Any, labels: Any, start: Any = None) -> GaussianProcessRegressor:
    """With a Matérn kernel and a scale for each input, which should be standardised."""
    shape = kernels.Matern(np.ones(inputs.shape[1]), nu=1.5)
    kernel = start or kernels.ConstantKernel() * shape + kernels.WhiteKernel(0.1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        process = GaussianProcessRegressor(kernel, normalize_y=True)
        process.fit(inputs[:_MOST_TUNED], labels[:_MOST_TUNED])
    if len(labels) <= _MOST_TUNED:
        return process
    whole = GaussianProcessRegressor(process.kernel_, optimizer=None, normalize_y=True)
    return whole.fit(inputs, labels)


def compare(inputs: Any, labels: Any) -> dict[str, float]:
    """Each way's RMSE, the share of labels in our 95% intervals, and the seconds of one fit."""
    scaled = scale(inputs)
    folds = [
        *GroupKFold(10, shuffle=True, random_state=0).split(
            inputs, groups=originals(inputs, labels)
        )
    ]
    rows = []
    first = None
    for trained, tested in folds if len(labels) <= _MOST_FOR_TEN_FOLDS else folds[:1]:
        start = time.perf_counter()
        network = simulate.RBFRegressor().fit(inputs[trained], labels[trained])
        seconds = time.perf_counter() - start
        mean, sd = network.predict(inputs[tested], return_std=True)
        found = {"ours": mean}
        found["line"] = (
            LinearRegression().fit(inputs[trained], labels[trained]).predict(inputs[tested])
        )
        process = gaussian_process(scaled[trained], labels[trained], first)
        found["process"] = process.predict(scaled[tested])
        first = first or process.kernel_
        misses = pd.DataFrame(found).sub(labels[tested], axis=0)
        rows.append((misses**2).assign(covered=misses["ours"].abs() < 1.96 * sd, seconds=seconds))
    means = pd.concat(rows).mean()
    return {**np.sqrt(means.drop(["covered", "seconds"])), **means[["covered", "seconds"]]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("label")
    parser.add_argument("--ignore", nargs="*", default=[])
    asked = parser.parse_args()
    data = {"file": asked.table, "label": asked.label, "ignore": asked.ignore, "missing": "drop"}
    table = select(simulate.load_spec({"data": data | {"standardise": False}}).data)
    print(pd.Series(compare(table.inputs, table.labels)).to_string())


if __name__ == "__main__":
    main()
