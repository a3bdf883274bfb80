"""The kernel between two sets of inputs, in compiled code."""

from simulate.numerics.lanes import matrix, padded_copy
from simulate.numerics.units import CompiledUnits, compiled_units
from theory.arrays import Array
from theory.basis import Basis
from theory.compiling.jit import kernel


def between(units: Basis, inputs: Array, scale: float = 1.0) -> Array:
    """scale × φ, with a row for each unit and a column for each row of inputs."""
    out = matrix(units.units, len(inputs))
    _write(compiled_units(units), padded_copy(inputs.T), len(inputs), False, scale, out)
    return out[:, : len(inputs)]


def among(units: Basis, scale: float = 1.0, *, diagonal: float) -> Array:
    """The lower triangle of the same on the units' own centres, with this added to its diagonal."""
    size = units.units
    out = matrix(size, size)
    _write(compiled_units(units), padded_copy(units.centres.T), size, True, scale, out)
    out[range(size), range(size)] = scale + diagonal
    return out[:, :size]


@kernel
def _write(
    units: CompiledUnits, inputs: Array, count: int, lower: bool, scale: float, out: Array
) -> None:
    for unit in range(len(out)):
        units.write(unit, inputs, unit + 1 if lower else count, scale, out[unit])
