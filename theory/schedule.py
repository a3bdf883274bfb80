"""How the temperature and the rate change during training."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_ROUNDING = 1e-12  # as a share of a time, so that 0.3 holds three steps of 0.1


class Piece(NamedTuple):
    """A stretch of time, with the factors on the temperature and the rate that hold during it."""

    start: float
    end: float
    temperature: float
    rate: float


class Schedule:
    """Factors on the temperature and on the rate, each holding from its time until the next.

    Args:
        times: In increasing order. Before the first, both factors are 1.
        temperature: A factor for each time, which may be 0. It scales the noise, and with it the
            prior's pull.
        rate: A positive factor for each time, on how long a step lasts.

    Example:
        >>> cooling = Schedule([0, 100, 1000], temperature=[100, 10, 1])
        >>> cooling.at(150).temperature
        10.0
    """

    def __init__(
        self,
        times: ArrayLike = (0.0,),
        temperature: ArrayLike | None = None,
        rate: ArrayLike | None = None,
    ) -> None:
        starts = np.array(times, dtype=float, ndmin=1)
        temperatures, rates = (
            np.ones(len(starts)) if given is None else np.array(given, dtype=float, ndmin=1)
            for given in (temperature, rate)
        )
        if not (
            starts.size and starts.shape == temperatures.shape == rates.shape == (starts.size,)
        ):
            raise ValueError("a schedule needs a list of times, and as many of each factor")
        if not (np.isfinite(starts).all() and starts[0] >= 0 and (np.diff(starts) > 0).all()):
            raise ValueError("a schedule's times must be finite, at least 0, and increasing")
        if not (
            np.isfinite([temperatures, rates]).all() and temperatures.min() >= 0 and rates.min() > 0
        ):
            raise ValueError("a factor must be finite and positive, or 0 for the temperature")
        spans = itertools.pairwise([0.0, *starts.tolist(), math.inf])
        factors = zip([1.0, *temperatures.tolist()], [1.0, *rates.tolist()], strict=True)
        pieces = (Piece(*span, *each) for span, each in zip(spans, factors, strict=True))
        self.pieces = tuple(piece for piece in pieces if piece.start < piece.end)

    def at(self, time: float) -> Piece:
        """The piece that has led up to this time, or the first."""
        return next(piece for piece in self.pieces if time <= piece.end)

    def until(self, time: float) -> Iterator[Piece]:
        """The pieces that have begun before this time. The last is cut short there."""
        for piece in self.pieces:
            if piece.start < time:
                yield piece._replace(end=min(piece.end, time))

    def steps(self, rate: float, time: float) -> list[int]:
        """How many steps of SGD have ended by this time, in each of the `pieces`.

        A step lasts as long as its rate, and is never cut short. It keeps the factors that held
        when it began.
        """
        counts = []
        now = 0.0
        for piece in self.pieces:
            length = rate * piece.rate
            begun = (piece.end * (1 - _ROUNDING) - now) / length
            ended = (time * (1 + _ROUNDING) - now) / length
            begun = max(math.ceil(begun), 0) if begun < math.inf else math.inf
            counts.append(int(min(begun, max(math.floor(ended), 0))))
            now = min(now + begun * length, time + length)
        return counts

    def __repr__(self) -> str:
        starts, _, temperatures, rates = map(list, zip(*self.pieces, strict=True))
        return f"Schedule({starts}, temperature={temperatures}, rate={rates})"


CONSTANT = Schedule()
