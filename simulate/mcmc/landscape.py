"""A potential, with what the driver must know to sample it."""

from collections.abc import Callable
from dataclasses import dataclass

from simulate.potentials import Potential
from theory.networks import Array


@dataclass(frozen=True)
class Landscape:
    """A quadratic potential gives its `stiffness`; any other gives `scales` and `prior_beta`."""

    potential: Potential
    dimension: int
    watched: int  # how many columns `observe` writes for R-hat
    beta: float
    starts: Callable[[Array, int], Array]  # (stream, count) -> positions
    parameters: Callable[[Array, Array], dict[str, Array]]  # (positions, observed) -> the network
    recorded: int = 0  # how many more columns it writes for `parameters`
    energy_offset: float = 0.0  # the constant left out of the observed E
    stiffness: float = 0.0  # the largest curvature
    whitened: bool = False  # whether U is exactly |x|²/2
    scales: Array | None = None  # the prior's sd in each coordinate
    prior_beta: float = 0.0  # a β below which the data hardly matter
