"""The interface through which every theory sees the inputs and their labels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from theory.networks import Array, Network
from theory.populations.energy import Energy

ROUNDING = float(np.finfo(float).eps)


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


class Quadrature(NamedTuple):
    """A rule E[g(x, y)] ≈ Σ weights_n g(inputs_n, labels_n), for averages with no closed form."""

    inputs: Array  # (nodes, p)
    labels: Array  # (nodes,), without noise
    weights: Array  # (nodes,)
    rough: bool = False  # whether it is so small that only a finer rule can vouch for its answer


class Population(ABC):
    """A distribution of examples (x, y).

    Its methods describe a basis by `centres`, of shape (k, p), and `widths`, of shape (k,).
    `simulate.sets.population` adds how to draw a training set from one.

    Attributes:
        inputs: p, the number of inputs.
        power: E[y²], without the noise.
        noise: s, the standard deviation of a noise that training labels have and ε leaves out.
        size: N, if it is a table of so many rows, which are then its only quadrature's nodes.
    """

    inputs: int
    power: float
    noise: float
    size: float = math.inf

    @abstractmethod
    def factorise(self, centres: Array, widths: Array, *, realizable: bool) -> Factorisation:
        """The second moments of distinct units. If `realizable`, ε₀ is known to be zero."""

    @abstractmethod
    def quadratures(self, centres: Array, widths: Array) -> Iterator[Quadrature]:
        """Rules that suit this basis, each finer than the last."""

    @abstractmethod
    def hit_rates(self, centres: Array, widths: Array) -> Array:
        """E[φ²]² / E[φ⁴] of each unit: about the share of the inputs that land on it."""

    @abstractmethod
    def mean_energy(self, units: int, examples: float) -> Energy:
        """The mean energy of `examples` examples, P ε(w), for networks of this many units."""

    @abstractmethod
    def error(self, network: Network) -> float:
        """ε of any network, even one of thousands of units."""

    @abstractmethod
    def likely_centres(self, random: np.random.Generator, count: int) -> Array:
        """At least `count` places, as rows, from which to search for a unit's best centre."""

    def perfect_student(
        self, centres: Array, widths: Array, adapt: Collection[str] = ()
    ) -> Network | None:
        """A network with ε = 0 that differs from this basis only in `adapt`, if one is known."""
        return None
