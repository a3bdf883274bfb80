"""The type of every array, and the checks and pieces that arrays of inputs need."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
_ROWS_TOGETHER = 1024
_FEW_COLUMNS = 32  # up to which BLAS is no quicker for a symmetric product
_CACHED_FLOATS = 2**15  # which stay in the processor's cache


def as_finite(name: str, values: ArrayLike, dimensions: int) -> Array:
    """A copy in float64, or a ValueError that calls the argument `name`."""
    array = np.array(values, dtype=float, order="C")
    if array.ndim != dimensions or array.size == 0:
        raise ValueError(f"{name} must be a {dimensions}-d array, not one of shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    return array


def require_same_inputs(first: int, second: int) -> None:
    if first != second:
        raise ValueError(f"the numbers of inputs differ: {first} and {second}")


def in_pieces(*arrays: Array, columns: int = _CACHED_FLOATS) -> Iterator[tuple[Array, ...]]:
    """A few rows of each at a time, so that no array has an entry for every row and unit.

    Args:
        columns: Of the widest array that is made from a piece. Narrow ones come in longer pieces.
    """
    length = max(_CACHED_FLOATS // columns, _ROWS_TOGETHER)
    for first in range(0, len(arrays[0]), length):
        yield tuple(rows[first : first + length] for rows in arrays)


def weighted_gram(features: Array, factors: Array) -> Array:
    """Σ factors z z', over the rows z."""
    if np.iscomplexobj(factors):  # two real products cost half of a complex one
        return weighted_gram(features, factors.real) + 1j * weighted_gram(features, factors.imag)
    size, lowest, highest = features.shape[1], factors.min(), factors.max()
    unit = max(lowest, highest, key=abs) or 1.0  # so that single precision does not overflow
    shares = (factors / unit).astype(features.dtype, copy=False)
    is_symmetric = size > _FEW_COLUMNS and not lowest < 0 < highest  # which costs half
    total = np.zeros((size, size))
    for rows, own in in_pieces(features, np.sqrt(shares) if is_symmetric else shares, columns=size):
        scaled = rows.T * own
        total += scaled @ (scaled.T if is_symmetric else rows)
    return unit * total
