"""Random streams, each named by what it is for, so that none depends on when or where it runs.

A stream is sixteen SFC64 generators side by side, whatever the CPU's lanes, and normals come from
them by the Box-Muller transform. It is held in one array, with its unused draws.
"""

import hashlib
import math
from collections.abc import Iterable

import numpy as np

from simulate.numerics.elementary import ONE_BITS, log, sine_and_cosine
from simulate.numerics.lanes import (
    PORTABLE,
    REGISTER,
    Lanes,
    as_floats,
    as_words,
    load_portable,
    load_register,
    sqrt,
    stack,
    store,
)
from theory.arrays import Array
from theory.compiling.jit import inlined, kernel, routine

Key = tuple[int | float | str, ...]

# A stream's rows: four of state, how many normals and uniforms are left, and those draws.
_LEFT, _UNIFORMS, _NORMALS, _ROWS = 4, 5, 6, 14
_BUFFER = (_ROWS - _NORMALS) * PORTABLE


def streams(keys: Iterable[Key]) -> Array:
    """A stream for each key, along the first axis. NumPy's numbers name the same as Python's."""
    seeds = b"".join(hashlib.shake_128(_spell(key)).digest(8 * _LEFT * PORTABLE) for key in keys)
    states = np.frombuffer(seeds, "<u8").reshape(-1, _LEFT, PORTABLE)
    made = stack(len(states), _ROWS, PORTABLE)
    made.view(np.uint64)[:, :_LEFT] = states
    return made


def _spell(key: Key) -> bytes:
    plain = [part.item() if isinstance(part, np.generic) else part for part in key]
    return repr(tuple(plain)).encode()


def normals(sources: Array, *shape: int) -> Array:
    """Draws from N(0, 1), over (stream, *shape), from each of several streams."""
    out = np.empty((len(sources), *shape))
    _fill_rows(sources, out.reshape(len(sources), -1))
    return out


@kernel
def _fill_rows(sources: Array, out: Array) -> None:
    for row in range(len(out)):
        fill_normal(sources[row], out[row])


@inlined
def fill_normal(stream: Array, out: Array) -> None:
    """Fill a vector with draws from N(0, 1).

    It is written by whole registers, since loading one from smaller stores makes the CPU wait.
    """
    done, left = 0, int(stream[_LEFT, 0])
    while done < len(out):
        if left == 0:
            _refill_normals(stream)
            left = _BUFFER
        count, first = min(left, len(out) - done), _ROWS * PORTABLE - left
        whole = count - count % REGISTER
        for n in range(0, whole, REGISTER):  # the rows of draws are one run of memory
            store(out[None], 0, done + n, load_register(stream, 0, first + n))
        for n in range(whole, count):
            out[done + n] = stream.flat[first + n]
        done, left = done + count, left - count
    stream[_LEFT, 0] = left


@inlined
def uniform(stream: Array) -> float:
    """A draw from [0, 1)."""
    if stream[_LEFT, 1] == 0:
        store(stream, _UNIFORMS, 0, _from_one_to_two(_next_words(stream)) - 1.0)
        stream[_LEFT, 1] = PORTABLE
    stream[_LEFT, 1] -= 1
    return stream[_UNIFORMS, int(stream[_LEFT, 1])]


@inlined
def fill_uniform(stream: Array, out: Array, end: float) -> None:
    """Fill a vector, whose length is a multiple of PORTABLE, with draws from [0, end)."""
    for n in range(0, len(out), PORTABLE):
        store(out[None], 0, n, (_from_one_to_two(_next_words(stream)) - 1.0) * float(end))


@routine
def _refill_normals(stream: Array) -> None:
    """In short passes, since one long chain of operations would leave the CPU waiting."""
    for row in range(_NORMALS, _ROWS, 2):
        share = 2.0 - _from_one_to_two(_next_words(stream))
        store(stream, row, 0, -2.0 * log(share))
    for row in range(_NORMALS, _ROWS, 2):
        words, radius = _next_words(stream), sqrt(load_portable(stream, row, 0))
        sine, cosine = sine_and_cosine((_from_one_to_two(words) - 1.5) * math.pi)
        store(stream, row, 0, radius * sine)
        # That is half of the circle. The words' lowest bit chooses the half.
        store(stream, row + 1, 0, as_floats(as_words(radius * cosine) ^ (words << 63)))


@inlined
def _next_words(stream: Array) -> Lanes:
    a, b = as_words(load_portable(stream, 0, 0)), as_words(load_portable(stream, 1, 0))
    c, count = as_words(load_portable(stream, 2, 0)), as_words(load_portable(stream, 3, 0))
    words = a + b + count
    store(stream, 0, 0, as_floats(b ^ (b >> 11)))
    store(stream, 1, 0, as_floats(c + (c << 3)))
    store(stream, 2, 0, as_floats(((c << 24) | (c >> 40)) + words))
    store(stream, 3, 0, as_floats(count + 1))
    return words


@inlined
def _from_one_to_two(words: Lanes) -> Lanes:
    return as_floats((words >> 12) | ONE_BITS)
