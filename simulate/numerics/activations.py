"""A Gaussian unit's outputs on many examples, which lie along the rows of a `lanes.matrix`."""

import math

from simulate.numerics.elementary import halved
from simulate.numerics.lanes import WIDE, item, load, load_wide, padded, store, wide_zeros, zeros
from theory.arrays import Array
from theory.compiling.jit import routine

FAR = 1e100  # the input that pads a row, at which every unit's output is exactly zero


@routine
def activate(
    inputs: Array, count: int, centre: Array, sharpness: float, scale: float, out: Array
) -> None:
    """out = scale × exp(-sharpness |x - centre|²), which is eq. 1, for `count` examples.

    Two short loops keep the CPU busier than one long one.
    """
    row, end = out[None], padded(count)
    wide = end - end % WIDE
    halvings = sharpness * (1 / math.log(2))  # in a unit of squared distance
    for n in range(0, wide, WIDE):
        distance = wide_zeros()
        for i in range(len(centre)):
            offset = load_wide(inputs, i, n) - item(centre[None], 0, i)
            distance += offset * offset
        store(row, 0, n, halvings * distance)
    for n in range(0, wide, WIDE):
        store(row, 0, n, scale * halved(load_wide(row, 0, n)))
    if wide < end:
        last = zeros()
        for i in range(len(centre)):
            miss = load(inputs, i, wide) - item(centre[None], 0, i)
            last += miss * miss
        store(row, 0, wide, scale * halved(halvings * last))
