"""A Gaussian unit's outputs on many examples, which lie along the rows of a `lanes.matrix`."""

from simulate.numerics.elementary import decay
from simulate.numerics.lanes import LANES, load, store, zeros
from theory.jit import routine
from theory.networks import Array

FAR = 1e100  # the input that pads a row, at which every unit's output is exactly zero


@routine
def activate(
    inputs: Array, count: int, centre: Array, sharpness: float, scale: float, out: Array
) -> None:
    """out = scale × exp(-sharpness |x - centre|²), which is eq. 1, for `count` examples.

    Two short loops keep the CPU busier than one long one.
    """
    for n in range(0, count, LANES):
        distance = zeros()
        for d in range(len(centre)):
            offset = load(inputs, d, n) - centre[d]
            distance += offset * offset
        store(out[None], 0, n, distance)
    for n in range(0, count, LANES):
        store(out[None], 0, n, scale * decay(sharpness * load(out[None], 0, n)))
