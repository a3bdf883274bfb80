"""What a caller may choose about a run of chains."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, repr=False)
class Settings:
    """Where a number is None, the driver finds one."""

    steps: int | None  # per chain, after the warm-up
    warmup: int | None
    chains: int
    step_size: float | None
    precondition: bool  # whether coordinates are scaled to the density, or are the plain ones
    tempering: bool
