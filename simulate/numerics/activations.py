"""A Gaussian unit's outputs on many examples, which lie along the rows of a `lanes.matrix`."""

from simulate.numerics.elementary import decay
from simulate.numerics.lanes import LANES, Lanes, item, load, store, zeros
from theory.jit import inlined, routine
from theory.networks import Array

FAR = 1e100  # the input that pads a row, at which every unit's output is exactly zero


@routine
def activate(
    inputs: Array, count: int, centre: Array, sharpness: float, scale: float, out: Array
) -> None:
    """out = scale × exp(-sharpness |x - centre|²), which is eq. 1, for `count` examples.

    Two short loops keep the CPU busier than one long one.
    """
    wide = count - count % (4 * LANES)
    for n in range(0, wide, 4 * LANES):
        a = b = c = d = zeros()
        for i in range(len(centre)):
            a += _squared_offset(inputs, i, n, centre)
            b += _squared_offset(inputs, i, n + LANES, centre)
            c += _squared_offset(inputs, i, n + 2 * LANES, centre)
            d += _squared_offset(inputs, i, n + 3 * LANES, centre)
        store(out[None], 0, n, a)
        store(out[None], 0, n + LANES, b)
        store(out[None], 0, n + 2 * LANES, c)
        store(out[None], 0, n + 3 * LANES, d)
    for n in range(wide, count, LANES):
        a = zeros()
        for i in range(len(centre)):
            a += _squared_offset(inputs, i, n, centre)
        store(out[None], 0, n, a)
    for n in range(0, count, LANES):
        store(out[None], 0, n, scale * decay(sharpness * load(out[None], 0, n)))


@inlined
def _squared_offset(inputs: Array, i: int, first: int, centre: Array) -> Lanes:
    offset = load(inputs, i, first) - item(centre[None], 0, i)
    return offset * offset
