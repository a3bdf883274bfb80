"""The type of every array, and the checks and pieces that arrays of inputs need."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
_ROWS_TOGETHER = 1024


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


def in_pieces(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """A few rows of each at a time, so that no array has an entry for every row and unit."""
    for first in range(0, len(arrays[0]), _ROWS_TOGETHER):
        yield tuple(rows[first : first + _ROWS_TOGETHER] for rows in arrays)


def weighted_gram(features: Array, factors: Array) -> Array:
    """Σ factors z z', over the rows z."""
    if np.iscomplexobj(factors):  # two real products cost half of a complex one
        return weighted_gram(features, factors.real) + 1j * weighted_gram(features, factors.imag)
    total = np.zeros((features.shape[1], features.shape[1]))
    unit = np.abs(factors).max() or 1.0  # so that single precision does not overflow
    for rows, own in in_pieces(features, (factors / unit).astype(features.dtype)):
        if own.max() <= 0 or own.min() >= 0:  # a symmetric product costs half
            scaled = rows * np.sqrt(np.abs(own[:, None]))
            total += np.sign(own.sum()) * (scaled.T @ scaled)
        else:
            total += (rows.T * own) @ rows
    return unit * total
