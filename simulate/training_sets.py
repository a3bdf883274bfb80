"""Drawing training sets. Set i of size P is the first P examples of stream i.

Examples lie along the rows of a `lanes.matrix`: one row per input, and one of labels.
"""

from collections.abc import Iterable

import numpy as np

from simulate.numerics.elementary import decay
from simulate.numerics.lanes import LANES, load, matrix, padded, store, zeros
from simulate.numerics.streams import fill_normal, streams
from theory.jit import kernel, routine
from theory.networks import Array, Terms

_FAR = 1e100  # the padding's input, at which every basis function is exactly zero


def set_streams(seed: int, sets: Iterable[int], noise: float) -> Array:
    """For each set a stream of inputs and, apart so as to leave those the same, one of noise."""
    purposes = ("inputs", "noise") if noise else ("inputs",)
    made = streams((seed, purpose, number) for number in sets for purpose in purposes)
    return made.reshape(-1, len(purposes), *made.shape[1:])


def draw_set(seed: int, number: int, count: int, rule: Terms, noise: float) -> tuple[Array, Array]:
    """The inputs of a whole set, and a row of its labels."""
    inputs, labels = matrix(len(rule.slope), count), matrix(2, count)
    scratch = np.empty(count * len(inputs))
    draw(set_streams(seed, [number], noise)[0], rule, noise, count, inputs, labels, scratch)
    return inputs, labels[:1]


@kernel
def draw(
    sources: Array,
    rule: Terms,
    noise: float,
    count: int,
    inputs: Array,
    labels: Array,
    scratch: Array,
) -> None:
    """Draw a set's next `count` examples: inputs from eq. 2, labelled by `rule`.

    `labels` has a second row to work in.
    """
    dimensions = len(inputs)
    fill_normal(sources[0], scratch[: count * dimensions])
    for d in range(dimensions):
        for n in range(count):
            inputs[d, n] = scratch[np.uintp(n * dimensions + d)]
        inputs[d, count : padded(count)] = _FAR

    for n in range(0, count, LANES):
        label = zeros()
        for d in range(dimensions):
            label += rule.slope[d] * load(inputs, d, n)
        store(labels, 0, n, label)
    for j in range(len(rule.amplitudes)):
        activate(
            inputs, count, rule.centres[j], 1 / rule.widths[j] ** 2, rule.amplitudes[j], labels, 1
        )
        for n in range(0, count, LANES):
            store(labels, 0, n, load(labels, 0, n) + load(labels, 1, n))
    labels[0, count : padded(count)] = 0.0

    if noise > 0:
        fill_normal(sources[1], scratch[:count])
        for n in range(count):
            labels[0, n] += noise * scratch[n]


@routine
def activate(
    inputs: Array, count: int, centre: Array, sharpness: float, scale: float, out: Array, row: int
) -> None:
    """out[row] = scale × eq. 1, for one unit. Two short loops keep the CPU busier than one long."""
    for n in range(0, count, LANES):
        distance = zeros()
        for d in range(len(centre)):
            offset = load(inputs, d, n) - centre[d]
            distance += offset * offset
        store(out, row, n, distance)
    for n in range(0, count, LANES):
        store(out, row, n, scale * decay(sharpness * load(out, row, n)))
