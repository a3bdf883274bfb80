"""Random streams, each named by what it is for, so that none depends on when or where it runs.

A stream is the four words of an SFC64 generator, and its normals come from the 256-layer
ziggurat: the numbers of NumPy's `Generator(SFC64)`, without a call through a pointer for each.
"""

import hashlib
import math
from collections.abc import Iterable

import numpy as np

from theory.jit import inlined, kernel, routine
from theory.networks import Array

_EDGE = 3.6541528853610088  # where the tail begins
_U = np.uint64


def streams(keys: Iterable[tuple[int | float | str, ...]]) -> Array:
    """A row of state for each key."""
    digests = (hashlib.blake2b(repr(key).encode(), digest_size=32).digest() for key in keys)
    return np.frombuffer(b"".join(digests), dtype="<u8").astype(_U).reshape(-1, 4)


def _ziggurat() -> tuple[Array, Array, Array]:
    """For each layer of equal area: its signed width per count, its safe counts, its height."""
    top = math.exp(-(_EDGE**2) / 2)
    area = _EDGE * top + math.sqrt(math.pi / 2) * math.erfc(_EDGE / math.sqrt(2))
    edges = [_EDGE]
    while len(edges) < 255:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    inner = np.array([0.0, *edges[::-1]])
    widths = np.array([area / top, *inner[1:]]) / 2**52
    safe = (np.roll(inner, 1) / widths).astype(np.int64)
    return np.concatenate([widths, -widths]), safe, np.exp(-(inner**2) / 2)


_WIDTHS, _SAFE, _HEIGHTS = _ziggurat()


@inlined
def _advance(a: _U, b: _U, c: _U, count: _U) -> tuple[_U, _U, _U, _U, _U]:
    word = a + b + count
    rotated = (c << _U(24)) | (c >> _U(40))
    return word, b ^ (b >> _U(11)), c + (c << _U(3)), rotated + word, count + _U(1)


@inlined
def uniform(stream: Array) -> float:
    """A draw from [0, 1)."""
    word, stream[0], stream[1], stream[2], stream[3] = _advance(
        stream[0], stream[1], stream[2], stream[3]
    )
    return np.int64(word >> _U(11)) * 2.0**-53


@kernel
def fill_normal(stream: Array, out: Array) -> None:
    """Fill a vector with draws from N(0, 1)."""
    a, b, c, count = stream[0], stream[1], stream[2], stream[3]
    for i in range(len(out)):
        while True:
            word, a, b, c, count = _advance(a, b, c, count)
            size = np.int64((word >> _U(9)) & _U(2**52 - 1))
            draw = size * _WIDTHS[word & _U(511)]
            if size < _SAFE[word & _U(255)]:
                break
            stream[0], stream[1], stream[2], stream[3] = a, b, c, count
            draw = _at_the_rim(stream, np.int64(word & _U(255)), size, draw)
            a, b, c, count = stream[0], stream[1], stream[2], stream[3]
            if not math.isnan(draw):
                break
        out[i] = draw
    stream[0], stream[1], stream[2], stream[3] = a, b, c, count


@routine
def _at_the_rim(stream: Array, layer: np.int64, size: np.int64, draw: float) -> float:
    """Settle the rare draw outside its layer's safe part. NaN rejects it."""
    if layer > 0:
        height = _HEIGHTS[layer] + uniform(stream) * (_HEIGHTS[layer - 1] - _HEIGHTS[layer])
        return draw if height < math.exp(-draw * draw / 2) else math.nan
    while True:
        beyond = -math.log1p(-uniform(stream)) / _EDGE
        if -2 * math.log1p(-uniform(stream)) > beyond * beyond:
            return -(_EDGE + beyond) if size & 256 else _EDGE + beyond


def normals(stream: Array, *shape: int) -> Array:
    """A new array of draws from N(0, 1)."""
    out = np.empty(shape)
    fill_normal(stream, out.reshape(-1))
    return out
