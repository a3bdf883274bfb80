"""What the misses of a trained network say of the noise: where it is large, and wild labels."""

import math
from typing import Any, NamedTuple

import numpy as np

from simulate.tuning.choosing import FIRST_ROWS
from simulate.tuning.network import Network
from simulate.tuning.placing import pivots
from simulate.tuning.process import MOST_ROWS, Process, Sample, climb, log_evidence
from theory.arrays import Array
from theory.basis import Basis

_CLEAR_GAIN = 20.0  # in the log evidence. With no such gate, even noise is covered too seldom
_HUGE = 1e6  # a factor on the noise, which leaves the rest of a process no part
_LEAST_ROOT = 0.35  # so that the noise is nowhere taken to be under an eighth of its usual size
_MOST_UNITS = 200
_WILD_FOR_A_MISS, _WILD_FOR_A_LABEL = 6.0, 3.0  # standard deviations of each


class UnevenNoise(NamedTuple):
    """A second network, which predicts the sizes of the first one's standardised misses.

    This is one round of the method of Kersting, Plagemann, Pfaff and Burgard (2007). It learns the
    square roots of the sizes, which are nearly normal.

    Attributes:
        roots: The network. Its output is a root over the mean of all roots, less 1.
    """

    roots: Network
    normaliser: float

    @classmethod
    def of(cls, network: Network, rows: Sample, ties: Array) -> "UnevenNoise | None":
        """None, unless the sizes clearly depend on the inputs."""
        if not np.ptp(network.misses):
            return None
        squares = network.misses**2 / network.variances
        judged = rows.at(network.judged)._replace(labels=squares**0.25 / np.mean(squares**0.25) - 1)
        # Neighbours' misses mirror each other, so a short length would only learn those by heart.
        smooth = Process("matern32", np.full(len(ties), math.sqrt(ties.max() + 1)), ridge=3.0)
        process = climb(judged.at(slice(FIRST_ROWS)), smooth, ties)
        even = process._replace(ridge=_HUGE * process.ridge, shared=_HUGE * process.shared)
        some = judged.at(slice(MOST_ROWS))
        if log_evidence(some, process) < log_evidence(some, even) + _CLEAR_GAIN:
            return None

        like: dict[str, Any] = {"kernel": process.kernel, "scales": process.lengths}
        chosen = pivots(Basis(some.inputs, 1.0, **like), _MOST_UNITS, np.random.default_rng(0))
        basis = Basis(some.inputs[chosen], 1.0, prior_kind="kernel", **like)
        roots = Network(judged, basis, process, [process.ridge])
        unseen = judged.labels[roots.judged] - roots.misses
        return cls(roots, float(np.mean(squares[roots.judged] / _as_square(unseen))))

    def factors(self, inputs: Array) -> Array:
        """What the first network's variance is multiplied by, at each row."""
        return self.normaliser * _as_square(self.roots.mean(inputs))


def _as_square(outputs: Array) -> Array:
    return np.maximum(1 + outputs, _LEAST_ROOT) ** 4


def wild_labels(network: Network, rows: Sample) -> Array:
    """For each row, whether it is missed by far more than others are, and than labels differ."""
    misses = np.empty(len(rows.labels))
    misses[network.judged] = network.misses
    # Any other rows are so many that leaving one out would change little.
    others = np.setdiff1d(np.arange(len(misses)), network.judged)
    misses[others] = rows.labels[others] - network.mean(rows.inputs[others])
    # Where nearly all labels are one value, the others are not wild.
    of_labels = _WILD_FOR_A_LABEL * _spread(rows.labels) or math.inf
    return np.abs(misses - np.median(misses)) > max(_WILD_FOR_A_MISS * _spread(misses), of_labels)


def _spread(values: Array) -> float:
    """The standard deviation of a normal with the same middle 80%."""
    return float(np.ptp(np.quantile(values, [0.1, 0.9]))) / 2.563
