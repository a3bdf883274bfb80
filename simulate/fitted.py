"""A network that has been trained on all of a table's rows, to predict with."""

import logging
import math
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from simulate.common.abridged import abridged
from simulate.common.errors import SpecError
from simulate.common.progress import said_if_slow
from simulate.loading.sources import Source, load_experiment
from simulate.models.fixed.predictor import MeanPredictor
from simulate.models.tuned import raw_data, trained
from simulate.numerics.blas import one_blas_thread
from simulate.spec.experiment import Spec
from simulate.spec.study import as_given
from simulate.store.folder import RunFolder
from simulate.store.migration import stored_factor
from simulate.tables.new_rows import NewRows, new_rows
from simulate.tables.selection import lines_of, select
from theory.arrays import Array

_MOST_NEIGHBOURS = 5000
_FAR = 2.0  # times the distance within which 99% of the table's rows have a neighbour

log = logging.getLogger(__name__)


def fit(spec: Source) -> "FittedNetwork":
    """Train a spec's network on all the rows of its table.

    Args:
        spec: The path of a TOML file or of a run folder, a dict or a `Spec`. It must have [data]
            and a fixed basis. With only [data], the network is an `RBFRegressor`. Of several
            temperatures, that of the least held-out error is taken.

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
    findings: Mapping[str, Any] = {}
    if isinstance(spec, str | os.PathLike) and Path(spec).expanduser().is_dir():
        study = RunFolder(spec).open().study
        spec, findings = as_given(study), study.experiments[0].findings
    experiment = load_experiment(spec)
    if not experiment.data:
        raise SpecError("only a spec with [data] has rows to train a network on")
    if experiment.student.adaptive:
        raise SpecError("student.adapt: a network to predict with needs a fixed basis")
    network = FittedNetwork(experiment, findings=findings)
    for doubt in network.doubts():
        log.warning("%s", doubt)
    return network


class FittedNetwork:
    """What `simulate.fit` makes. It takes a table's raw columns, and answers in its units.

    Attributes:
        spec: The resolved spec.
        data: Its [data].
        regressor: What predicts from the table's examples. If it is tuned, an `RBFRegressor`.
    """

    regressor: Any

    @one_blas_thread()
    def __init__(
        self,
        spec: Spec,
        temperature: float | None = None,
        findings: Mapping[str, Any] | None = None,
    ) -> None:
        assert spec.data
        self.spec, self.data = spec, spec.data
        self._examples = raw_data(spec) if spec.student.tune else spec.data
        self._table = select(self._examples)
        if spec.student.tune:
            with said_if_slow("training the network"):
                self.regressor = trained(spec, findings=findings)
        else:
            of_the_sweep = [
                spec.temperature_on(each, len(self._table.labels)) for each in spec.curves
            ]
            temperatures = of_the_sweep if temperature is None else [temperature]
            self.regressor = MeanPredictor(spec, temperatures, stored_factor(spec))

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
        rows = new_rows(self._examples, frame)
        mean, sd = np.full((2, rows.size), math.nan)
        if len(rows.places):
            self._warn_if_far(rows)
            with one_blas_thread():
                found = self.regressor.predict(rows.inputs, return_std)
            mean[rows.places], sd[rows.places] = found if return_std else (found, math.nan)
        predictions = self._table.in_own_units(mean)
        return (predictions, self._table.label_unit * sd) if return_std else predictions

    @property
    def choices(self) -> pd.DataFrame:
        """If it is tuned: for each input, the `form` in which it is used and its `length`."""
        chosen = self.regressor.choices_
        other = "logarithm" if chosen.label_form == "itself" else chosen.label_form
        forms = np.where(chosen.transformed, other, "itself")
        columns = {"form": forms, "length": chosen.process.lengths}
        return pd.DataFrame(columns, self._table.columns).groupby(level=0, sort=False).first()

    def doubts(self) -> Iterator[str]:
        """A sentence that names any rows whose labels a tuned network finds wild."""
        if self.spec.student.tune and len(wild := self.regressor.wild_rows_):
            lines = sorted(lines_of(self.data)[wild].tolist())
            yield (
                f"The label is far from what the other rows predict on {len(lines):,} of them: "
                f"{self.data.table.row_word} {abridged(lines, 100)}. If those are mistakes, mend "
                "them or list them in data.ignore_rows."
            )

    def held_out_predictions(self) -> pd.DataFrame:
        """If it is not tuned: each `label`, and its `prediction` by a network it had no part in."""
        table, rows = self._table, self.regressor.judged
        labels = table.in_own_units(table.labels[rows])
        predictions = labels - table.label_unit * self.regressor.misses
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
        plain, found = self.regressor.predict(inputs), {}
        for name in dict.fromkeys(self._table.columns):
            own = np.array(self._table.columns) == name
            moved = self.regressor.predict(np.where(own, np.roll(inputs, 1, axis=0), inputs))
            found[name] = self._table.label_unit * np.sqrt(np.mean((moved - plain) ** 2) / 2)
        return pd.Series(found).sort_values(ascending=False)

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

    def __repr__(self) -> str:
        units = self.regressor.n_units_
        return f"<FittedNetwork: {units:,} units, trained on {len(self._table.labels):,} examples>"
