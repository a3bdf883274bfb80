"""A list of numbers that is written as { from = 16, to = 2048, points = 8 }."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from simulate.common.limits import MAX_INPUTS
from simulate.spec.values import AsWord, Finite, Whole, word

_EXPECTED = (
    f"expected a range with `from`, `to` and 2 to {MAX_INPUTS:,} `points`, "
    'and perhaps spacing = "log" or "linear"'
)
_DIGITS = 12  # so that 0.01 is not 0.010000000000000002, and a finer range repeats its values


class _Range(BaseModel, extra="forbid", defer_build=True):
    start: Finite = Field(alias="from")
    to: Finite
    points: Whole = Field(ge=2, le=MAX_INPUTS)
    spacing: Annotated[Literal["log", "linear"], AsWord] = "log"


def expand_range(written: Mapping[str, Any], *, counts: bool) -> list[float]:
    """Its values, both ends included. ValueError says what is wrong with it.

    Args:
        counts: Round to whole numbers, of which those that coincide are given once.
    """
    try:
        span = _Range.model_validate({word(name): value for name, value in written.items()})
    except ValidationError as invalid:
        raise ValueError(f"{_EXPECTED} (see `{invalid.errors()[0]['loc'][0]}`)") from None
    if span.spacing == "log" and min(span.start, span.to) <= 0:
        raise ValueError('a log-spaced range needs positive ends; set spacing = "linear"')
    space = np.geomspace if span.spacing == "log" else np.linspace
    values = [float(f"{value:.{_DIGITS}g}") for value in space(span.start, span.to, span.points)]
    return list(dict.fromkeys(map(round, values))) if counts else values
