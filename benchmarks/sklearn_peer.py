"""By scikit-learn: a held-out curve on features that it gets ready-made, and a tuned process."""

from typing import Any

import sklearn
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit, learning_curve
from sklearn.preprocessing import StandardScaler

from benchmarks import cases
from benchmarks.cases import Attempt, over_sets, timed
from benchmarks.tuned import gaussian_process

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


def tuning(seed: int) -> Attempt:
    """Its inputs come standardised."""
    trained, tested = cases.tuning_tables(seed)
    inputs = trained.drop(columns="y")
    scaler = StandardScaler().fit(inputs)
    process, seconds = timed(lambda: gaussian_process(scaler.transform(inputs), trained["y"]))
    misses = process.predict(scaler.transform(tested.drop(columns="y"))) - tested["y"]
    return over_sets(1 / seconds, misses**2 / 2)
