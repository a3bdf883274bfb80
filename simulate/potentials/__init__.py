"""Potentials U = βE - ln p(w), in coordinates of their own choosing, for any sampler to move on."""

from typing import Protocol

from theory.networks import Array

# The first columns that `observe` writes.
EXCESS, ENERGY, VIRIAL, WATCHED = range(4)


class Potential(Protocol):
    """A NamedTuple under `theory.jit.compiled_methods`, so that kernels can call these."""

    def evaluate(self, position: Array, gradient: Array, beta: float) -> float:
        """Return U, up to a constant, and write its gradient."""

    def observe(self, positions: Array, beta: float, values: Array) -> None:
        """Write a row for each position: ε and E, less constants, then what R-hat should watch.

        The column VIRIAL is the caller's.
        """
