"""A network of units beside a linear part, trained by ridge regression on standardised rows."""

import math
from collections.abc import Sequence

import numpy as np

from simulate.tuning.process import Process, Sample, linear_features
from theory.arrays import Array, in_pieces
from theory.basis import Basis
from theory.ridge import Ridges


class Network:
    """With a unit at every row and the process's own ridge, it is that process.

    Args:
        process: What gives the linear part its prior. Without one there are only the units.
        judged: The places of the rows that are left out in turn, to choose the ridge and to
            measure the size of the error. They are whole groups, by default of about 5,000 rows.
        ridges: Of several, that with the least error on rows or groups left out is taken.
        margin: The share of the first ridge's squared error that another's must be under.

    Attributes:
        misses: The judged labels less their predictions, when they and their groups are left out.
        variances: What the squares of those misses are expected to be.
        noise: The part of each of those that no number of rows would remove.

    Raises:
        FloatingPointError: At every ridge, one row or group alone fixes some weights.
    """

    def __init__(
        self,
        rows: Sample,
        basis: Basis,
        process: Process | None,
        ridges: Sequence[float],
        *,
        judged: Array | None = None,
        margin: float = 1.0,
    ) -> None:
        self.basis, self._process = basis, process
        self.judged = some_whole_groups(rows, 5000) if judged is None else judged
        inputs, labels, groups = rows.at(self.judged)
        features = self._features(inputs)
        gram, pull = features.T @ features, labels @ features
        others = np.setdiff1d(np.arange(len(rows.labels)), self.judged)
        for (places,) in in_pieces(others):
            more = self._features(rows.inputs[places])
            gram += more.T @ more
            pull += rows.labels[places] @ more
        fits = Ridges(features, labels, groups, whole=(gram, pull))

        self.ridge, (self.misses, leverages) = fits.best_of(ridges, margin)
        self._least_curvature = fits.in_effect(self.ridge)
        self._weights, self._root = fits.weights(self.ridge), fits.root(self.ridge)
        self.variances = self._over_the_noise(features, leverages)
        self.noise = np.mean(self.misses**2) / self.variances.mean()
        self.variances *= self.noise

    def mean(self, inputs: Array) -> Array:
        """The prediction for each row."""
        count = self.basis.units
        of_units = self.basis.unit_weights(self._weights[:count]) / math.sqrt(count)
        mean = np.empty(len(inputs))
        for own, rows in in_pieces(mean, inputs):
            own[:] = self.basis.outputs(rows) @ of_units + self._line(rows) @ self._weights[count:]
        return mean

    def variance(self, inputs: Array) -> Array:
        """That of a new label about its prediction. It grows where there were few rows."""
        variance = np.empty(len(inputs))
        for own, rows in in_pieces(variance, inputs):
            features = self._features(rows)
            roots = features @ self._root
            own[:] = self.noise * self._over_the_noise(features, np.vecdot(roots, roots))
        return variance

    def _features(self, inputs: Array) -> Array:
        return np.column_stack([self.basis.features(inputs), self._line(inputs)])

    def _line(self, inputs: Array) -> Array:
        return linear_features(inputs, self._process) if self._process else inputs[:, :0]

    def _over_the_noise(self, features: Array, leverages: Array) -> Array:
        """A label's variance over the noise's. Far from all units, a kernel prior's is left."""
        of_units = features[:, : self.basis.units]
        unexplained = 1 - np.vecdot(of_units, of_units) if self.basis.mixes else 0.0
        return 1 + leverages + np.maximum(unexplained, 0.0) / self._least_curvature


def some_whole_groups(rows: Sample, count: int) -> Array:
    """The places of about so many rows, or of all if there are fewer."""
    groups = np.arange(len(rows.labels)) if rows.groups is None else rows.groups
    turns = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    return np.flatnonzero(turns <= np.sort(turns)[:count][-1])
