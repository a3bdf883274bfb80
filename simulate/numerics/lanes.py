"""Lanes: a short vector that kernels do arithmetic on as if it were one number.

Numba vectorises only innermost loops, and never `exp` or `log`. With lanes a kernel handles
LANES examples at once and still reads like scalar code. LLVM maps them to whatever registers the
CPU has. Lanes of floats take + - * /, and lanes of 64-bit words take + & | ^ << >>.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from theory.jit import cpu_features, inlined
from theory.networks import Array

LANES = 16 if "+avx512f" in cpu_features() else 8  # two registers, to hide the latency of each

Lanes = Any  # such values exist only in compiled code
_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_TO_FLOATS = _FLOATS.as_pointer()
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_FUSE = ("contract",)  # explicit flags also keep out a caller's `reassoc`, which would ruin `decay`


class _LanesType(types.Type):
    pass


_floats, _words = _LanesType("FloatLanes"), _LanesType("WordLanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS if numba_type == _floats else _WORDS)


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
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + rows * columns].reshape(rows, columns)


def stack(*shape: int) -> Array:
    """Zeros of any shape, with the last axis laid out as a `matrix`'s."""
    *outer, columns = shape
    rows = matrix(math.prod(outer), columns)
    return rows.reshape(*outer, rows.shape[1])


def padded_copy(values: Array) -> Array:
    """A `stack` that holds these values."""
    out = stack(*values.shape)
    out[..., : values.shape[-1]] = values
    return out


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


def _broadcast(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    blank = ir.Constant(ir.VectorType(value.type, LANES), None)
    return _shuffle(builder, builder.insert_element(blank, value, ir.IntType(32)(0)), [0] * LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])


def _define(name: str, instruction: str, lanes: Any, scalar: Any) -> None:
    """An operator and its in-place form, between lanes or between lanes and one number."""
    pairs = (lanes, lanes), (lanes, scalar), (scalar, lanes)

    def typer(left: Any, right: Any) -> Any:
        return lanes if (left, right) in pairs else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (_broadcast(builder, value) for value in arguments)
        return getattr(builder, instruction)(*operands, flags=_FUSE if lanes == _floats else ())

    for operation in getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__"):
        type_callable(operation)(lambda context: typer)
        for pair in pairs:
            lower_builtin(operation, *pair)(emit)


for _pair in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define(*_pair, _floats, types.float64)
for _pair in (
    ("add", "add"),
    ("and", "and_"),
    ("or", "or_"),
    ("xor", "xor"),
    ("lshift", "shl"),
    ("rshift", "lshr"),
):
    _define(*_pair, _words, types.int64)


@intrinsic
def zeros(typing: Any) -> Any:
    """Lanes of 0."""
    return _floats(), lambda *_: ir.Constant(_FLOATS, None)


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + LANES] of a `matrix`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_address(context, builder, signature, arguments), _TO_FLOATS)
        return builder.load(pointer, align=8, typ=_FLOATS)

    return _floats(array, types.intp, types.intp), emit


@intrinsic
def item(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column], without Numba's test for an index that counts from the end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments))

    return types.float64(array, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """array[row, column : column + LANES] = value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_address(context, builder, signature, arguments), _TO_FLOATS)
        builder.store(arguments[3], pointer, align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, _floats), emit


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum over the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while (half := vector.type.count // 2) >= 1:
            low, high = (_shuffle(builder, vector, [*range(s, s + half)]) for s in (0, half))
            vector = builder.fadd(low, high, flags=_FUSE)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(_floats), emit


@intrinsic
def at_most(typing: Any, value: Any, limit: Any) -> Any:
    """min(value, limit), where NaN stays NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, limit = arguments[0], _broadcast(builder, arguments[1])
        return builder.select(builder.fcmp_ordered(">", value, limit), limit, value)

    return _floats(_floats, types.float64), emit


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    """The square root of each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64")
        return builder.call(root, arguments)

    return _floats(_floats), emit


@intrinsic
def as_words(typing: Any, value: Any) -> Any:
    """The bits of floats."""
    return _words(_floats), lambda _, builder, __, arguments: builder.bitcast(*arguments, _WORDS)


@intrinsic
def as_floats(typing: Any, value: Any) -> Any:
    """The floats that have these bits."""
    return _floats(_words), lambda _, builder, __, arguments: builder.bitcast(*arguments, _FLOATS)
