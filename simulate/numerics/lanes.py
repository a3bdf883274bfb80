"""`Lanes`: a short vector of floats that kernels add and multiply as if it were one number.

Numba vectorises only innermost loops, and never `exp`. With lanes a kernel handles LANES examples
at once and still reads like scalar code. LLVM maps them to whatever registers the CPU has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.polynomial import Chebyshev, Polynomial

from theory.jit import inlined
from theory.networks import Array

_FEATURES = numba.config.CPU_FEATURES
_WIDE = "+avx512f" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES)
LANES = 16 if _WIDE else 8  # two registers, to hide the latency of each

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_FUSE = ("contract",)  # explicit flags also keep a caller's `reassoc` away from `decay`


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


@inlined
def padded(length: int) -> int:
    """The least whole number of lanes that holds `length`."""
    return (length + LANES - 1) // LANES * LANES


def matrix(rows: int, columns: int) -> Array:
    """Zeros with rows padded to whole lanes and aligned to cache lines."""
    columns = padded(columns)
    if columns % 128 == 0:
        columns += LANES  # such rows would all compete for the same few cache sets
    memory = np.zeros(rows * columns + 8)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + rows * columns].reshape(rows, columns)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


def _broadcast(builder: Any, value: Any) -> Any:
    if value.type == _FLOATS:
        return value
    first = builder.insert_element(ir.Constant(_FLOATS, None), value, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])
    return builder.bitcast(pointer, _FLOATS.as_pointer())


def _define(operations: list[Callable[..., Any]], instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        kinds = {left, right}
        return _lanes if _lanes in kinds and kinds <= {_lanes, types.float64} else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (_broadcast(builder, value) for value in arguments)
        return getattr(builder, instruction)(*operands, flags=_FUSE)

    for operation in operations:
        type_callable(operation)(lambda context: typer)
        for kinds in (_lanes, _lanes), (_lanes, types.float64), (types.float64, _lanes):
            lower_builtin(operation, *kinds)(emit)


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub, operator.isub], "fsub")
_define([operator.mul, operator.imul], "fmul")


@intrinsic
def zeros(typing: Any) -> Any:
    """Lanes of 0."""
    return _lanes(), lambda *_: ir.Constant(_FLOATS, None)


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + LANES] of a `matrix`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_FLOATS)

    return _lanes(array, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """array[row, column : column + LANES] = value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, _lanes), emit


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum over the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while (half := vector.type.count // 2) >= 1:
            low, high = (_shuffle(builder, vector, [*range(s, s + half)]) for s in (0, half))
            vector = builder.fadd(low, high, flags=_FUSE)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(_lanes), emit


_HEADROOM = 60  # powers of two are built this much too large, so that subnormal results come out
_VANISHES = (1023 + _HEADROOM) * math.log(2)  # where that power's exponent field is zero
_ROUNDER = 1.5 * 2**52 + 1023 + _HEADROOM  # adding it leaves the biased exponent in the low bits
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10


def _decay_series() -> list[float]:
    """exp(-r) on |r| ≤ ln 2 / 2: Taylor's series, economised to degree 11 beyond its 1 - r."""
    tail = Polynomial([(-1) ** n / math.factorial(n) for n in range(2, 18)])
    short = tail.convert(domain=[-0.35, 0.35], kind=Chebyshev).cutdeg(9).convert(kind=Polynomial)
    return [1.0, -1.0, *short.coef.tolist()]


@intrinsic
def decay(typing: Any, value: Any) -> Any:
    """exp(-value) for value ≥ 0, inf and NaN included, to two units in the last place."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def constant(number: float) -> Any:
            return ir.Constant(_FLOATS, [number] * LANES)

        def fused(left: Any, right: Any, addend: Any) -> Any:
            return builder.fadd(builder.fmul(left, right, flags=_FUSE), addend, flags=_FUSE)

        limit = constant(_VANISHES)
        t = builder.select(builder.fcmp_ordered(">", arguments[0], limit), limit, arguments[0])
        # exp(-t) = 2^n exp(-r), with n the integer nearest to -t / ln 2 and r = t + n ln 2.
        biased = fused(t, constant(-1 / math.log(2)), constant(_ROUNDER))
        n = builder.fsub(biased, constant(_ROUNDER), flags=_FUSE)
        r = fused(n, constant(_LN2_LOW), fused(n, constant(_LN2_HIGH), t))
        *lower, series = (constant(c * 2.0**-_HEADROOM) for c in _decay_series())
        for coefficient in reversed(lower):
            series = fused(series, r, coefficient)
        power = builder.shl(builder.bitcast(biased, _INTEGERS), _INTEGERS([52] * LANES))
        return builder.fmul(series, builder.bitcast(power, _FLOATS), flags=_FUSE)

    return _lanes(_lanes), emit
