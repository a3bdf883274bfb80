"""A network that has been trained on all of a table's rows, to predict with."""

import contextlib
import functools
import logging
import math
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from simulate.common.errors import SpecError
from simulate.loading.sources import Source, load_experiment, load_in_two_steps
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Spec
from simulate.spec.study import as_given
from simulate.store.folder import RunFolder
from simulate.tables.new_rows import NewRows, new_rows
from simulate.tables.selection import lines_of, select
from theory.arrays import Array, in_pieces
from theory.ridge import Ridges

_MOST_LEFT_OUT = 20_000  # rows, on which the size of the error is measured
_MOST_NEIGHBOURS = 5000
_FAR = 2.0  # times the distance within which 99% of the table's rows have a neighbour

log = logging.getLogger(__name__)


def fit(spec: Source) -> "FittedNetwork":
    """Train a spec's network on all the rows of its table.

    Args:
        spec: The path of a TOML file or of a run folder, a dict or a `Spec`. It must have [data]
            and a fixed basis. With only [data], the network is tuned. Of several temperatures,
            that of the least held-out error is taken.

    Raises:
        SpecError: The spec has no data, is a study, or its centres or widths adapt.

    Example:
        >>> from scipy import stats
        >>> from simulate import make_table
        >>> table = make_table(lambda x: np.sin(x[:, 0]), stats.norm(), 200, noise=0.1)
        >>> network = fit({"data": {"table": table, "label": "y"}})
        >>> mean, sd = network.predict(pd.DataFrame({"x1": [0.0, 1.5]}), return_std=True)
        >>> mean.round(1) + 0.0, sd.round(1)
        (array([0., 1.]), array([0.1, 0.1]))
    """
    if isinstance(spec, str | os.PathLike) and Path(spec).expanduser().is_dir():
        spec = as_given(RunFolder(spec).open().study)
    experiment, finish = load_in_two_steps(spec)
    if not experiment.data:
        raise SpecError("only a spec with [data] has rows to train a network on")
    if experiment.student.adaptive:
        raise SpecError("student.adapt: a network to predict with needs a fixed basis")
    return FittedNetwork(experiment, finish=finish)


class FittedNetwork:
    """The mean predictor of a fixed basis, which is ridge regression. `simulate.fit` makes one.

    Attributes:
        data: The spec's [data].
        temperature: That which it was trained at.
    """

    @one_blas_thread()
    def __init__(
        self,
        spec: Spec,
        temperature: float | None = None,
        finish: Callable[[], Spec] | None = None,
    ) -> None:
        assert spec.data
        self.data = spec.data
        self._finish = finish or functools.partial(load_experiment, spec)
        self._table = table = select(spec.data)
        self._basis = spec.scenario.basis

        ridges, left_out = self._ridges(), {}
        of_the_sweep = (spec.temperature_on(each, len(table.labels)) for each in spec.curves)
        for each in of_the_sweep if temperature is None else [temperature]:
            with contextlib.suppress(FloatingPointError):
                left_out[each] = ridges.left_out(each / spec.prior.weights**2)
        if not left_out:
            raise SpecError("sweep.temperature: one row alone fixes some weights; raise it")
        self.temperature = min(left_out, key=lambda each: np.mean(left_out[each].residuals ** 2))
        self._left = left_out[self.temperature]
        self._ridge = ridges.in_effect(self.temperature / spec.prior.weights**2)
        self._root = ridges.root(self._ridge)
        self._weights = ridges.weights(self._ridge)

    @cached_property
    def spec(self) -> Spec:
        """The resolved spec, with every choice."""
        return self._finish()

    @overload
    def predict(self, frame: Any, return_std: Literal[False] = False) -> Array: ...
    @overload
    def predict(self, frame: Any, return_std: Literal[True]) -> tuple[Array, Array]: ...
    def predict(self, frame: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The label of each row, in its own units and in the order of the rows.

        Args:
            frame: A DataFrame, or the path of a table. Its raw columns are matched by name, and
                others are passed over. With lags it needs the label too, as far as that is known.
            return_std: Also give the standard deviation of a new label about each prediction. Its
                size is that of the held-out errors, and it grows where the table has few rows.

        Returns:
            The predictions, or those and their standard deviations. A row that lacks a lag gets
            NaN, as does one with a missing value if `data.missing` is "drop". A warning counts
            those, and the rows that lie far from all that were trained on.

        Raises:
            SpecError: A column or a value is missing, or a level was never seen.
        """
        rows = new_rows(self.data, frame)
        self._warn_if_far(rows)
        mean, variance = np.full((2, rows.size), math.nan)
        for places, inputs in in_pieces(rows.places, rows.inputs):
            features = self._basis.features(inputs)
            mean[places] = features @ self._weights
            if return_std:
                roots = features @ self._root
                variance[places] = self._noise * self._growth(features, np.vecdot(roots, roots))
        unit = self._table.label_unit
        predictions = self._table.in_own_units(mean)
        return (predictions, unit * np.sqrt(variance)) if return_std else predictions

    def held_out_predictions(self) -> pd.DataFrame:
        """Each `label`, and its `prediction` when the row and its group are not trained on."""
        table, rows = self._table, self._judged
        labels = table.in_own_units(table.labels[rows])
        predictions = labels - table.label_unit * self._left.residuals
        return pd.DataFrame({"label": labels, "prediction": predictions}, lines_of(self.data)[rows])

    @cached_property
    @one_blas_thread()
    def importances(self) -> pd.Series:
        """How far predictions move when an input is shuffled: an RMS, in the label's units.

        It is over √2, so that an input whose effect is added to the others' gets that effect's
        standard deviation.
        """
        random = np.random.default_rng(0)
        inputs = self._table.inputs[random.permutation(len(self._table.labels))[:1000]]
        weights = self._basis.unit_weights(self._weights) / math.sqrt(self._basis.units)
        plain, found = self._basis.outputs(inputs) @ weights, {}
        for name in dict.fromkeys(self._table.columns):
            own = np.array(self._table.columns) == name
            moved = self._basis.outputs(np.where(own, np.roll(inputs, 1, axis=0), inputs)) @ weights
            found[name] = self._table.label_unit * np.sqrt(np.mean((moved - plain) ** 2) / 2)
        return pd.Series(found).sort_values(ascending=False)

    @cached_property
    def _judged(self) -> Array:
        """The rows whose held-out errors are found: all, or some whole groups at random."""
        count = len(self._table.labels)
        groups = np.arange(count) if self._table.groups is None else self._table.groups
        turns = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
        return np.flatnonzero(turns <= np.sort(turns)[:_MOST_LEFT_OUT][-1])

    def _ridges(self) -> Ridges:
        """Trained on all the rows, and judged on some."""
        table, rows, units = self._table, self._judged, self._basis.units
        gram, pull = np.zeros((units, units)), np.zeros(units)
        for inputs, labels in in_pieces(table.inputs, table.labels):
            features = self._basis.features(inputs)
            gram += features.T @ features
            pull += labels @ features
        groups = None if table.groups is None else table.groups[rows]
        judged = self._basis.features(table.inputs[rows])
        return Ridges(judged, table.labels[rows], groups, whole=(gram, pull))

    @cached_property
    def _noise(self) -> float:
        """The variance that gives held-out rows, with their `_growth`, the error that they have."""
        features = self._basis.features(self._table.inputs[self._judged])
        error = np.mean(self._left.residuals**2) * (self.spec.student.optimism or 1.0)
        return float(error / self._growth(features, self._left.leverages).mean())

    def _growth(self, features: Array, leverages: Array) -> Array:
        """A label's variance over the noise's. Far from all units, a kernel prior's is left."""
        unexplained = 1 - np.vecdot(features, features) if self._basis.mixes else 0.0
        return 1 + leverages + np.maximum(unexplained, 0.0) / self._ridge

    def _warn_if_far(self, rows: NewRows) -> None:
        known = np.random.default_rng(0).permutation(self._table.distinct_inputs)[:_MOST_NEIGHBOURS]
        sizes = np.where(self._table.is_level, 1.0, self._table.inputs.std(axis=0))
        neighbours = KDTree(known / sizes)
        is_far = np.zeros(len(rows.inputs), bool)
        for norm in 2, math.inf:  # among many inputs, the first hardly sees one that is far out
            usual = np.quantile(neighbours.query(known / sizes, [2], p=norm)[0], 0.99)
            usual = max(usual, 0.25)  # so that a crowded table does not make its own edge far
            is_far |= neighbours.query(rows.inputs / sizes, p=norm)[0] > _FAR * usual
        if is_far.any():
            log.warning(
                "%s of the %s rows lie far from all that were trained on, first %s. "
                "Their predictions are extrapolations",
                f"{is_far.sum():,}",
                f"{rows.size:,}",
                f"{rows.row_word} {rows.lines[is_far.argmax()]}",
            )

    def __getstate__(self) -> dict[str, Any]:
        """The spec is resolved first, since a resolution that is under way cannot be pickled."""
        return {"spec": self.spec} | vars(self) | {"_finish": None}

    def __repr__(self) -> str:
        units = f"{self._basis.units:,} {self._basis.kernel} units"
        return f"<FittedNetwork: {units}, trained on {len(self._table.labels):,} examples>"
