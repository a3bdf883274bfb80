"""The units of a `theory.basis.Basis`, in the form in which compiled code takes them."""

from typing import NamedTuple, Protocol

from simulate.numerics.activations import activate
from simulate.numerics.lanes import LANES, item, load, padded, sqrt, store, zeros
from simulate.numerics.program import STRETCH, Program, program_of, run
from theory.arrays import Array
from theory.basis import Basis
from theory.compiling.jit import compiled_methods, inlined_methods


class CompiledUnits(Protocol):
    """A NamedTuple under `theory.compiling.jit.compiled_methods`."""

    def write(self, unit: int, inputs: Array, count: int, scale: float, out: Array) -> None:
        """out = scale × φ of one unit on `count` examples, and zero up to the next whole lane."""


def compiled_units(basis: Basis) -> CompiledUnits:
    """For one thread, since they may hold room to work in."""
    if basis.plain:
        return GaussianUnits(basis.centres, sharpness=1 / basis.widths**2)
    reciprocals = 1 / (basis.widths[:, None] * basis.scales)
    return KernelUnits(basis.centres, reciprocals, program_of(basis.formula, ["r"]))


@inlined_methods
class GaussianUnits(NamedTuple):
    """Those of eq. 1, which need no square root."""

    centres: Array
    sharpness: Array  # 1/σ²

    def write(self, unit: int, inputs: Array, count: int, scale: float, out: Array) -> None:
        activate(inputs, count, self.centres[unit], self.sharpness[unit], scale=scale, out=out)


@compiled_methods
class KernelUnits(NamedTuple):
    """Any function of r."""

    centres: Array
    reciprocals: Array  # of each unit's width times each input's scale
    kernel: Program

    def write(self, unit: int, inputs: Array, count: int, scale: float, out: Array) -> None:
        kernel = self.kernel
        for first in range(0, count, STRETCH):
            length = min(STRETCH, count - first)
            for n in range(0, length, LANES):
                square = zeros()
                for d in range(len(inputs)):
                    offset = load(inputs, d, first + n) - item(self.centres, unit, d)
                    offset *= item(self.reciprocals, unit, d)
                    square += offset * offset
                store(kernel.rows, kernel.variables[0], n, sqrt(square))
            run(kernel, length)
            for n in range(0, length, LANES):
                store(out[None], 0, first + n, scale * load(kernel.rows, kernel.result, n))
        out[count : padded(count)] = 0.0
