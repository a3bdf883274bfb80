"""A tuned table's errors at one P, from the rows that its folds were tested on."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from simulate.tasks.ensembles import FORWARD
from theory.mean_square import TOO_FEW, mean_square

# By the name of each RMSE, the column of the samples that holds its predictions.
BASELINES = {"mean_rmse": "mean", "linear_rmse": "line", "last_value_rmse": "last_value"}
_ADVICE = {
    "ok": "",
    "few_blocks": TOO_FEW,
    "heavy_tail": "a few rows or groups make most of the error, and fresh ones may do far worse",
    "rising": "the error seems to rise with time",
    "falling": "the error seems to fall with time",
}
_LARGEST_SHARE = 1 / 2  # of the squared error, from any one block
_HEAVY = 0.85  # the tail index of squares. Those of normal errors show about 0.45
_FEWEST_IN_A_TAIL, _MOST_IN_A_TAIL = 5, 30
_OF_TRAINING = 2.5  # chosen on the tables of `make forecast` that have no star
_BY_CHANCE = 0.1  # how often a steady series is taken to drift


def errors_on(rows: pd.DataFrame) -> dict[str, Any]:
    """The RMSE of the network and of each baseline, with a standard error if it has a true one.

    The folds' networks share most of their rows, so their errors are correlated, and none of them
    is the network of the whole table (Bates, Hastie and Tibshirani, 2024). Both add to the doubt
    as far as the error is not noise, and so by a term that grows with the share `unlearnt`.
    """
    found: dict[str, Any] = {
        "trained_on": rows["trained_on"].mean(),
        "training_sets": rows["set"].nunique(),
    }
    for name, column in ({"rmse": "prediction"} | BASELINES).items():
        own = rows.dropna(subset=column)  # the first row of a group has no last value
        if own.empty:
            continue
        squares = (own[column] - own["label"]) ** 2
        mean, error = mean_square(squares.to_numpy(), own["block"].to_numpy())
        status = "few_blocks" if math.isnan(error) else _status(own, column)
        found[name] = math.sqrt(mean)
        found[f"{name}_se"] = error / (2 * found[name] or 1.0) if status == "ok" else math.nan
        if name == "rmse":
            found |= {"status": status, "advice": _ADVICE[status]}
            of_training = (
                rows["unlearnt"].mean() * found[name] / math.sqrt(2 * rows["row"].nunique())
            )
            found["rmse_se"] = math.hypot(found["rmse_se"], _OF_TRAINING * of_training)
    return found


def rise_of(rows: pd.DataFrame) -> float:
    """The RMSE on the next fifth of a series over that on these rows, if its trend goes on.

    These rows are its last two fifths. The slope is shrunk in the manner of James and Stein, since
    one that has only just stood out is likely to be too steep.
    """
    trend, count = _trend(rows), rows["block"].max() + 1
    slope = trend.slope - 2 * trend.stderr**2 / trend.slope
    later = count + np.arange(count // 2)
    return math.sqrt(np.exp(slope * later).mean() / np.exp(slope * rows["block"]).mean())


def _trend(rows: pd.DataFrame, column: str = "prediction") -> Any:
    """That of the logarithm of the squared error, from one stretch of time to the next."""
    squares = ((rows[column] - rows["label"]) ** 2).groupby(rows["block"]).mean()
    return stats.linregress(squares.index, np.log(squares))


def _status(rows: pd.DataFrame, column: str) -> str:
    squares = (rows[column] - rows["label"]) ** 2
    by_block = squares.groupby(rows["block"])
    if by_block.sum().max() > _LARGEST_SHARE * squares.sum():
        return "heavy_tail"
    if rows["ensemble"].iloc[0] == FORWARD.name and by_block.mean().all():
        trend = _trend(rows, column)
        if trend.pvalue < _BY_CHANCE:
            return "rising" if trend.slope > 0 else "falling"
    # Uneven errors alone are bounded where the labels are, and the table then shows their range.
    spreads = ((rows["label"] - rows["mean"]) ** 2).groupby(rows["block"])
    return "heavy_tail" if min(map(_tail_index, (by_block.sum(), spreads.sum()))) > _HEAVY else "ok"


def _tail_index(values: pd.Series) -> float:
    """Hill's (1975), from the largest eighth. From 1 on, such a tail would have no mean."""
    count = min(len(values) // 8, _MOST_IN_A_TAIL)
    *largest, threshold = values.nlargest(count + 1)
    if count < _FEWEST_IN_A_TAIL or not threshold:
        return 0.0
    return float(np.mean(np.log(largest)) - np.log(threshold))
