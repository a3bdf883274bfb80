"""How the error of a tuned network falls with more rows, by its own Gaussian process.

The process's variance for a label, given the others, needs no labels and is smooth in the number of
rows. Its part above the noise is taken to fall as a power of that number.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.tuning.process import (
    MOST_ROWS,
    Process,
    Sample,
    descend,
    left_out_error,
    left_out_variance,
)
from theory.basis import Basis

_MOST_ROWS = 2000
_LEAST_RIDGE = 1e-9  # which keeps the covariance of close rows positive definite
_DETUNED = 1.25  # times the squared error with the best ridge and the best common length
_FEW_UNITS = 1 / 4  # for each row
# These are measured on the populations of `make forecast`.
_NEVER_FITTED = 0.9  # over 1 + exponent: of what units cannot interpolate, what they cannot fit
_HIDDEN_DETAIL = 0.5  # the power by which the noise may fall, where little is learnt yet
_DOUBT, _DOUBT_OF_THE_GAIN = 0.04, 0.35  # in ln RMSE: a constant, and a share of its fall


class Growth(NamedTuple):
    """Variances are in units of the prior's, for a table of `rows` rows.

    Attributes:
        noise: What no network removes.
        unlearnt: What more rows would remove, if the network grew with them.
        exponent: Of the power law by which that falls.
        unfitted: What these very units leave with any number of rows.
        scatter: The share of today's error that few units owe to the sampling of their rows, and
            that falls as 1/P whatever the process says. It is 0 if there are many.
    """

    rows: int
    noise: float
    unlearnt: float
    exponent: float
    unfitted: float
    scatter: float

    def retuned(self, examples: float) -> float:
        """The squared error of a network that grows and is tuned again, as a share of today's."""
        return (self.noise + self.unlearnt * self._fall(examples)) / self._now

    def fixed(self, examples: float) -> float:
        """Likewise for these units."""
        rest = max(self.unlearnt - self.unfitted, 0.0)
        by_process = (self.noise + self.unfitted + rest * self._fall(examples)) / self._now
        return min(by_process, 1 - self.scatter * (1 - self.rows / examples))

    def hopeful(self, examples: float) -> float:
        """`retuned`, if some of the noise is detail too fine for these rows to show.

        That is likelier the more there is still to learn.
        """
        hidden = (examples / self.rows) ** (-_HIDDEN_DETAIL * self.unlearnt / self._now)
        return self.retuned(examples) - (1 - hidden) * self.noise / self._now

    @property
    def _now(self) -> float:
        return self.noise + max(self.unlearnt, self.unfitted)

    def _fall(self, examples: float) -> float:
        return (examples / self.rows) ** -self.exponent


def doubt_of(share: float) -> float:
    """The standard deviation in ln RMSE, of a forecast of this share of the squared error."""
    return math.hypot(_DOUBT, _DOUBT_OF_THE_GAIN * math.log(share) / 2) if share < 1 else 0.0


def growth_of(basis: Basis, ridge: float, rows: Sample) -> Growth | None:
    """For units under the kernel prior, unless their process clearly does not suit the rows."""
    ridge = max(ridge, _LEAST_RIDGE)
    process = Process(basis.kernel, basis.scales * basis.widths[0], ridge)
    few = rows.without_copies().at(slice(MOST_ROWS))
    better = descend(few, process._replace(ridge=max(ridge, 1e-6)), np.zeros(basis.inputs, int))
    if left_out_error(few, process) > _DETUNED * left_out_error(few, better):
        return None

    inputs, some = rows.inputs, rows.inputs[:_MOST_ROWS]
    whole = left_out_variance(some, process) - ridge
    half = np.mean([left_out_variance(some[first::2], process) for first in (0, 1)]) - ridge
    exponent = max(math.log2(half / whole), 0.0)
    unlearnt = whole * (len(inputs) / len(some)) ** -exponent

    # A row that is a centre is what a new row would be to the other units.
    features = basis.features(some)
    of_others = np.maximum(1 - np.vecdot(features, features), 0.0).mean()
    mixing = basis.mixed(np.eye(basis.units))
    of_centres = np.sum(basis.units / np.vecdot(mixing, mixing)) / len(inputs)
    unfitted = _NEVER_FITTED / (1 + exponent) * (of_others + of_centres)
    scatter = 0.0
    if basis.units < _FEW_UNITS * len(inputs):
        learnt = len(inputs) / len(some) * np.linalg.eigvalsh(features.T @ features).clip(min=0)
        scatter = float(np.sum((learnt / (learnt + ridge)) ** 2)) / len(inputs)
    return Growth(len(inputs), ridge, unlearnt, exponent, float(unfitted), scatter)
