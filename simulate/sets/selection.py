"""From a table's columns to its examples, as the keys of [data] say."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from simulate.experiment import Data
from theory.arrays import Array


@dataclass(frozen=True, eq=False)
class Selection:
    """The examples of a table, standardised if that was asked.

    Attributes:
        inputs: Of shape (N, p): the lags, and then the other inputs.
        labels: Of shape (N,).
        input_names: As a reader would know them.
        label_unit: What 1 in `labels` is in the label's own units.
        incomplete: How many examples were dropped for a missing value.
    """

    inputs: Array
    labels: Array
    input_names: list[str]
    label_unit: float
    incomplete: int

    @functools.cached_property
    def distinct_inputs(self) -> Array:
        """The different rows of `inputs`."""
        return np.unique(self.inputs, axis=0)


def unscaled(data: Data) -> pd.DataFrame:
    """The inputs and then the label, from the first row that has all its lags, with any NaN."""
    frame, lags = data.table.frame, data.lags or ()
    earlier = [frame[data.label].shift(lag).rename(f"{data.label}[t-{lag}]") for lag in lags]
    columns = pd.concat([*earlier, frame[[*data.inputs, data.label]]], axis=1)
    return columns.iloc[max(lags, default=0) :]


@functools.lru_cache(maxsize=2)
def select(data: Data) -> Selection:
    """Stored runs depend on this, so it must give the same examples in every release."""
    every = unscaled(data)
    values = np.array(every.dropna(), dtype=float, order="F")
    units = np.ones(values.shape[1])
    if data.standardise:
        units = values.std(axis=0)
        values = (values - values.mean(axis=0)) / units
    return Selection(
        inputs=np.array(values[:, :-1], order="C"),
        labels=values[:, -1].copy(),
        input_names=list(every.columns[:-1]),
        label_unit=float(units[-1]),
        incomplete=len(every) - len(values),
    )
