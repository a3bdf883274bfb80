"""The interface through which every theory sees the inputs and their labels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from theory.arrays import Array
from theory.basis import Basis
from theory.networks import Network, Rule
from theory.populations.energy import Energy

ROUNDING = float(np.finfo(float).eps)
MOST_ROUNDING = 1e-3  # as a share of a result, beyond which it is withheld
_COUNTS = (2**11, 2**12, 2**13, 2**14, 2**15, 2**17)  # of nodes
_FEWEST_TRUSTED = 2**13
_MAX_ENTRIES = 2**25  # in an array over nodes


class Factorisation(NamedTuple):
    """A basis's second moments, held so that ε(c) = floor + |factor @ c - goal|² / 2.

    Here c are the amplitudes of f = Σ c_i φ_i. This form cannot go negative, and never needs the
    best amplitudes, which are huge when units overlap much.
    """

    factor: Array  # (rank, k), with factor' factor = E[φφ']
    goal: Array  # (rank,), with factor' goal = E[φy]
    floor: float
    pivots: Array  # factor[:, pivots] is upper triangular
    certain: bool  # if not, `floor` is not ε₀ and only the sum holds
    resolution: float  # |factor @ c| is good to resolution * Σ |c_i| E[φ_i²]^(1/2)
    doubt: str = ""  # why it is not certain, and what would help
    repeats: Array | None = None  # of nodes that have an error: each R'R is one E[(φ, y)(φ, y)']


class Quadrature(NamedTuple):
    """A rule E[g(x, y)] ≈ Σ weights_n g(inputs_n, labels_n), for averages with no closed form."""

    inputs: Array  # (nodes, p)
    labels: Array  # (nodes,), without noise
    weights: Array  # (nodes,)
    rough: bool = False  # whether it is so small that only a finer rule can vouch for its answer


class Population(ABC):
    """A distribution of examples (x, y).

    `simulate.tasks.population` adds how to draw a training set from one.

    Attributes:
        inputs: p, the number of inputs.
        power: E[y²], without the noise.
        noise: s, the standard deviation of a noise that training labels have and ε leaves out.
        size: N, if it is a table of so many rows, which are then its only quadrature's nodes.
        node_count: How many nodes each average passes over, or 0 if there are closed forms.
        repeats: How many independent rules those nodes are. One is taken to be exact.
    """

    inputs: int
    power: float
    noise: float
    size: float = math.inf
    node_count = 0
    repeats = 1

    @property
    @abstractmethod
    def deviations(self) -> Array:
        """The standard deviation of each input."""

    @abstractmethod
    def factorise(self, basis: Basis, *, realizable: bool) -> Factorisation:
        """The second moments of distinct units. If `realizable`, ε₀ is known to be zero."""

    @abstractmethod
    def quadratures(self, basis: Basis) -> Iterator[Quadrature]:
        """Rules that suit this basis, each finer than the last."""

    @abstractmethod
    def hit_rates(self, basis: Basis) -> Array:
        """E[φ²]² / E[φ⁴] of each unit: about the share of the inputs that land on it."""

    def mean_energy(self, basis: Basis, examples: float) -> Energy:
        """The mean energy P ε(w) of so many examples, for these units wherever they move."""
        raise ValueError("without a spec, units can move only towards Gaussian ones with no scales")

    @abstractmethod
    def error(self, network: Network) -> float:
        """ε of any network, even one of thousands of units."""

    @abstractmethod
    def cosines(self, centres: Array, widths: Array, like: Basis, others: Basis) -> Array:
        """E[φφ'] / √(E[φ²] E[φ'²]) between units and `others`, over (..., unit, other).

        Args:
            centres: Of shape (..., k, p), for the kernel and scales of `like`.
            widths: Of shape (..., k).
        """

    @abstractmethod
    def likely_centres(self, random: np.random.Generator, count: int) -> Array:
        """At least `count` places, as rows, from which to search for a unit's best centre."""

    def over_nodes(self, basis: Basis) -> "Population | None":
        """The same examples with their averages taken over nodes, if these are closed forms."""
        return None

    def perfect_student(self, basis: Basis, adapt: Collection[str] = ()) -> Network | None:
        """A network with ε = 0 that differs from this basis only in `adapt`, if one is known."""
        return None


def ever_finer(
    sample: Callable[[int], tuple[Array, Array]], rule: Rule, *, columns: int
) -> Iterator[Quadrature]:
    """Rules of growing size, as long as an array over nodes with so many columns fits in memory.

    Args:
        sample: The inputs and weights of a rule of some size.
    """
    for count in _COUNTS:
        if count * columns <= _MAX_ENTRIES:
            inputs, weights = sample(count)
            yield Quadrature(inputs, rule(inputs), weights, rough=count < _FEWEST_TRUSTED)


def checked_noise(noise: float) -> float:
    if not 0 <= noise < math.inf:
        raise ValueError(f"noise must be finite and at least 0, not {noise}")
    return float(noise)
