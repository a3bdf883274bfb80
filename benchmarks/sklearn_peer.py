"""By scikit-learn: a held-out curve on ready-made features, and a process, tuned or not."""

from typing import Any

import numpy as np
import sklearn
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit, learning_curve
from sklearn.preprocessing import StandardScaler

from benchmarks import cases
from benchmarks.cases import Attempt, over_sets, timed
from benchmarks.tuned import gaussian_process
from theory.networks import FormulaTarget

_SCORE = "neg_mean_squared_error"


def held_out(seed: int, checks: bool, features: Any, labels: Any) -> Attempt:
    """It tests only on the rows that every size leaves. By default it `checks` its input."""
    written = cases.table_case(len(labels))
    sweep, sizes = written["sweep"], written["sweep"]["examples"].astype(int)
    ridge = sweep["temperature"] / written["prior"]["weights"] ** 2
    model = Ridge(ridge, fit_intercept=False)
    splits = ShuffleSplit(
        sweep["training_sets"], test_size=len(labels) - sizes.max(), random_state=seed
    )
    with sklearn.config_context(assume_finite=not checks, skip_parameter_validation=not checks):
        (_, _, scores), seconds = timed(
            lambda: learning_curve(
                model, features, labels, train_sizes=sizes, cv=splits, scoring=_SCORE
            )
        )
    return over_sets(scores.size / seconds, -scores.mean(axis=0) / 2)


def kernel(seed: int) -> Attempt:
    """It gives ε_g and the evidence at each size, but neither ε_t nor the criteria."""
    written, random = cases.KERNEL, np.random.default_rng(seed)
    student, sweep = written["student"], written["sweep"]
    sizes, target = sweep["examples"].astype(int), FormulaTarget(written["target"]["formula"])
    shape = RBF(student["widths"] / 2**0.5, "fixed")
    process = GaussianProcessRegressor(shape, alpha=sweep["temperature"], optimizer=None)

    def curve() -> float:
        counts = sizes[-1], cases.KERNEL_TESTS
        inputs, tests = (random.normal(size=(count, student["inputs"])) for count in counts)
        labels = target(inputs) + written["target"]["noise"] * random.normal(size=len(inputs))
        errors = []
        for size in sizes:
            mean, sd = process.fit(inputs[:size], labels[:size]).predict(tests, return_std=True)
            errors.append(np.mean((mean - target(tests)) ** 2 + sd**2) / 2)
        return float(np.mean(errors))

    by_set, seconds = timed(lambda: [curve() for _ in range(sweep["training_sets"])])
    return over_sets(len(by_set) / seconds, by_set)


def tuning(seed: int) -> Attempt:
    """Its inputs come standardised."""
    trained, tested = cases.tuning_tables(seed)
    inputs = trained.drop(columns="y")
    scaler = StandardScaler().fit(inputs)
    process, seconds = timed(lambda: gaussian_process(scaler.transform(inputs), trained["y"]))
    misses = process.predict(scaler.transform(tested.drop(columns="y"))) - tested["y"]
    return over_sets(1 / seconds, misses**2 / 2)
