"""Drawing training sets. Set i of size P is the first P examples of stream i.

Examples lie along the rows of a `lanes.matrix`: one row per input, and one of labels.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from simulate.numerics.lanes import LANES, decay, load, matrix, padded, store, zeros
from simulate.numerics.streams import fill_normal, streams
from theory.jit import inlined, kernel
from theory.networks import Array, Terms

_FAR = 1e100  # the padding's input, at which every basis function is exactly zero


def set_streams(seed: int, sets: Iterable[int]) -> Array:
    """Two streams for each set, so that its inputs are the same with and without label noise."""
    keys = ((seed, purpose, number) for number in sets for purpose in ("inputs", "noise"))
    return streams(keys).reshape(-1, 2, 4)


def draw_set(seed: int, number: int, count: int, rule: Terms, noise: float) -> tuple[Array, Array]:
    """The inputs and labels of a whole set."""
    inputs, labels = matrix(len(rule.slope), count), matrix(1, count)
    scratch = np.empty(count * len(inputs))
    draw(set_streams(seed, [number])[0], rule, noise, count, inputs, labels, scratch)
    return inputs, labels


@kernel
def draw(
    pair: Array, rule: Terms, noise: float, count: int, inputs: Array, labels: Array, scratch: Array
) -> None:
    """Draw the next `count` examples of a set: inputs from eq. 2, labelled by `rule`."""
    dimensions = len(inputs)
    fill_normal(pair[0], scratch[: count * dimensions])
    for d in range(dimensions):
        for n in range(count):
            inputs[d, n] = scratch[np.uintp(n * dimensions + d)]
        for n in range(count, padded(count)):
            inputs[d, n] = _FAR

    for n in range(0, count, LANES):
        label = zeros()
        for d in range(dimensions):
            label += rule.slope[d] * load(inputs, d, n)
        for j in range(len(rule.amplitudes)):
            sharpness = 1 / (rule.widths[j] * rule.widths[j])
            label += rule.amplitudes[j] * bump(inputs, n, rule.centres, j, sharpness)
        store(labels, 0, n, label)
    for n in range(count, padded(count)):
        labels[0, n] = 0.0

    if noise > 0:
        fill_normal(pair[1], scratch[:count])
        for n in range(count):
            labels[0, n] += noise * scratch[n]


@inlined
def bump(inputs: Array, first: int, centres: Array, unit: int, sharpness: float) -> Any:
    """Eq. 1 for one unit, on the lanes of examples from `first` on."""
    distance = zeros()
    for d in range(len(inputs)):
        offset = load(inputs, d, first) - centres[unit, d]
        distance += offset * offset
    return decay(sharpness * distance)
