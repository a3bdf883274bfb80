"""From a table's own units to those that a network works in: logarithms, and standardising."""

import numpy as np
from scipy import stats

from theory.arrays import Array

_SKEWED = 1.0
_KNEE = 0.1  # of the least value that was seen
_HEADROOM = 1.0  # in the logarithm, above the largest


def has_logs(columns: Array) -> Array:
    """For each column, whether it is never negative and is no mere switch between two values."""
    low, high = columns.min(axis=0), columns.max(axis=0)
    return (low >= 0) & ((low < columns) & (columns < high)).any(axis=0)


def may_take_logs(columns: Array) -> Array:
    """For each column, whether it `has_logs` and a long upper tail."""
    if (found := has_logs(columns)).any():
        own = columns[:, found]
        found[found] = stats.skew((own - own.min(axis=0)) / np.ptp(own, axis=0)) > _SKEWED
    return found


class Scaling:
    """Gives some columns a mean of 0 and a variance of 1, after taking the logarithms of some.

    A column with zeros gets its least positive value added before its logarithm. One with just two
    values is scaled to a step of 1, since standardising would set a rare level far from all else.

    Args:
        columns: Of shape (N, p).
        chosen: For each column, whether to take its logarithm.
    """

    def __init__(self, columns: Array, chosen: Array) -> None:
        self.chosen = chosen
        own = columns[:, chosen]
        least = own.min(axis=0, where=own > 0, initial=np.inf)
        self._shifts = np.where((own == 0).any(axis=0), least, 0.0)
        self._knees = _KNEE * least
        values = self._transformed(columns)
        low, high = values.min(axis=0), values.max(axis=0)
        is_switch = ((values == low) | (values == high)).all(axis=0)
        self._ceilings = high + _HEADROOM
        self.origins = values.mean(axis=0)
        self.units = np.where(is_switch, np.where(low < high, high - low, 1.0), values.std(axis=0))

    def __call__(self, columns: Array) -> Array:
        return (self._transformed(columns) - self.origins) / self.units

    @np.errstate(over="ignore")
    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation of a single column, where its image is normal.

        Well above the largest value that was seen, the exponential goes on as a straight line. Or
        else a row only a little outside the table could be predicted at thousands of times that.
        """
        mean, variance = self.origins + self.units * mean, self.units**2 * variance
        if not self.chosen.any():
            return mean, np.sqrt(variance)
        beyond = np.maximum(mean + variance / 2 - self._ceilings, 0.0)
        shifted = np.exp(mean + variance / 2 - beyond) * (1 + beyond)
        return shifted - self._shifts, shifted * np.sqrt(np.expm1(variance))

    def _transformed(self, columns: Array) -> Array:
        """Below its knee the logarithm is mirrored, so that even a negative value has an image."""
        values = columns.copy()
        distances = (columns[:, self.chosen] + self._shifts) / self._knees - 1
        values[:, self.chosen] = np.sign(distances) * np.log1p(np.abs(distances))
        values[:, self.chosen] += np.log(self._knees)
        return values


class RootScaling(Scaling):
    """Likewise with square roots in place of the logarithms, mirrored for negative values."""

    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        root, sd = self.origins + self.units * mean, self.units * np.sqrt(variance)
        root = np.maximum(root, 0.0)  # or a label would rise again past its least
        return root**2 + sd**2, sd * np.sqrt(4 * root**2 + 2 * sd**2)

    def _transformed(self, columns: Array) -> Array:
        return np.where(self.chosen, np.sign(columns) * np.sqrt(np.abs(columns)), columns)
