"""A network of endless units under the kernel prior, which theory knows by its kernel on nodes."""

import functools
import math
import threading
from collections.abc import Iterator
from typing import NamedTuple

import cachetools
import numpy as np
from scipy.linalg import lapack

from theory.arrays import Array
from theory.basis import KERNELS, Basis
from theory.no_answer import Diverges
from theory.populations.nodes import NodePopulation
from theory.populations.rule import RulePopulation
from theory.students.regression import Regression

FEWEST_NODES, USUAL_NODES, MOST_NODES = 512, 2048, 8192  # each pass over N of them takes N³ steps
_HEAVIEST_NODE = 2.0  # times the mean. The theories hold nodes out, so none may be in every set


class TargetProcess(NamedTuple):
    """Targets whose covariance is `variance` × the kernel of `unit`, and their labels' noise."""

    unit: Basis
    variance: float
    noise: float


class KernelNodes:
    """Some inputs, with the student's kernel and the target on them.

    Attributes:
        weights: Which add up to 1.
        labels: Y, with a row for each node. YY' is the mean of yy', so one target has one column.
    """

    def __init__(self, kernel: Array, weights: Array, labels: Array) -> None:
        self.kernel, self.weights, self.labels = kernel, weights / weights.sum(), labels
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.weights)

    @functools.cached_property
    def halves(self) -> list["KernelNodes"]:
        """The first half of a Sobol rule is one too, and so is the second."""
        return [self.at(slice(len(self) // 2)), self.at(slice(len(self) // 2, None))]

    def at(self, places: Array | slice) -> "KernelNodes":
        """Some of them."""
        kernel = self.kernel[places][:, places]
        return KernelNodes(kernel, self.weights[places], self.labels[places])

    @property
    def spectrum(self) -> tuple[Array, Array]:
        """The kernel's eigenvalues on them, largest first, and the target's power in each mode."""
        with self._lock:
            return self._spectrum

    @functools.cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        roots = np.sqrt(self.weights)[:, None]
        eigenvalues, modes = np.linalg.eigh(roots * self.kernel * roots.T)
        parts = modes.T @ (roots * self.labels)
        return np.abs(eigenvalues[::-1]), np.vecdot(parts, parts)[::-1]


class EndlessNetwork(Regression):
    """A Gaussian process, whose covariance is prior² × the kernel of `unit`.

    It can come as near as is wanted to any target. So ε₀ is 0, unless a table has different labels
    for the same inputs.

    Args:
        process: What draws the targets, in place of the population's own labels.
    """

    population: NodePopulation

    def __init__(
        self, unit: Basis, population: NodePopulation, prior: float, process: TargetProcess | None
    ) -> None:
        self.unit, self.population, self.prior, self.process = unit, population, prior, process
        self.noise, self.floor = population.noise, 0.0
        self.most_nodes = min(max(population.node_count, USUAL_NODES), MOST_NODES)
        if population.size < math.inf:
            inputs, labels, weights, _ = population.nodes
            _, firsts, kinds = np.unique(inputs, axis=0, return_index=True, return_inverse=True)
            offsets = labels - labels[firsts][kinds]  # which are exactly 0 where labels agree
            means = np.bincount(kinds, offsets) / np.bincount(kinds)
            self.floor = float(weights @ (offsets - means[kinds]) ** 2) / 2

    def require_enough_examples(self, examples: float, temperature: float) -> None:
        """Two examples come within δ of each other with a chance of order δ^p.

        To pass through both, a smooth student needs a slope of δ^(ν - 1), where ν is the labels'
        own smoothness: 0 for noise, and 1/2 for a Laplace process. Its error goes as the square.
        """
        is_smooth = KERNELS[self.unit.kernel].smoothness > 1
        if temperature or examples < 2 or not is_smooth or self.population.size < math.inf:
            return
        assert isinstance(self.population, RulePopulation)
        of_labels = KERNELS[self.process.unit.kernel].smoothness if self.process else math.inf
        if self.population.distribution.dimension <= 2 * (1 - (0 if self.noise else of_labels)):
            raise Diverges("at T = 0 a smooth fit is unbounded as two examples come together")

    def nodes(self) -> Iterator[KernelNodes]:
        """Ever more of a distribution's, or else the rows of a table that is not too long."""
        if self.population.size < math.inf:
            counts = [self.population.node_count] if self.population.size <= USUAL_NODES else []
        else:
            powers = range(FEWEST_NODES.bit_length() - 1, self.most_nodes.bit_length())
            counts = [2**power for power in powers]
        return (_nodes_of(self, count) for count in counts)


# They are too large for every student to keep its own.
@cachetools.cached(cachetools.LRUCache(5), condition=threading.Condition())
def _nodes_of(student: EndlessNetwork, count: int) -> KernelNodes:
    population, process = student.population, student.process
    inputs, labels, weights, _ = population.nodes
    if isinstance(population, RulePopulation):
        inputs, weights = population.distribution.nodes(count, seed=0, heaviest=_HEAVIEST_NODE)
        labels = population.rule(inputs)
    columns = labels[:, None]
    if process:
        # Pivoting stops where what is left of the covariance is rounding.
        lower, order, rank, _ = lapack.dpstrf(process.unit.at(inputs).outputs(inputs), lower=True)
        columns = math.sqrt(process.variance) * np.tril(lower)[np.argsort(order), :rank]
    return KernelNodes(student.unit.at(inputs).outputs(inputs), weights, columns)
