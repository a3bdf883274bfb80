"""What a caller may choose about a run of chains."""

from typing import Protocol


class Settings(Protocol):
    """Where a number is None, the driver finds one."""

    @property
    def steps(self) -> int | None:
        """Of each chain, after the warm-up."""

    @property
    def warmup(self) -> int | None:
        """The steps of each chain before those."""

    @property
    def chains(self) -> int:
        """How many sample each system."""

    @property
    def step_size(self) -> float | None:
        """In the sampler's own coordinates."""

    @property
    def precondition(self) -> bool:
        """Whether coordinates are scaled to the density, or are the plain ones."""

    @property
    def tempering(self) -> bool:
        """Whether replicas are exchanged along a ladder of temperatures."""
