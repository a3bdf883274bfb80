"""Lanes: a short vector that kernels do arithmetic on as if it were one number.

Numba vectorises only innermost loops, and never `exp` or `log`. With lanes a kernel handles
LANES examples at once and still reads like scalar code. LLVM maps them to whatever registers the
CPU has. Lanes of floats take + - * /, and lanes of 64-bit words take + & | ^ << >>.

Other widths have their uses: one REGISTER where many sums must be held at once, WIDE where each
operation of a long chain would otherwise wait for the last, and PORTABLE for random numbers.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from theory.arrays import Array
from theory.compiling.jit import cpu_features, inlined

REGISTER = 8 if "+avx512f" in cpu_features() else 4  # the floats in one
LANES = 2 * REGISTER  # to hide the latency of each
WIDE = 2 * LANES
PORTABLE = 16  # on every CPU, for results that must not depend on it

Lanes = Any  # such values exist only in compiled code

_FLOAT, _WORD = ir.DoubleType(), ir.IntType(64)
# Explicit flags also keep out a caller's `reassoc`, which would ruin an exponential.
_FUSE = ("contract",)


class _LanesType(types.Type):
    def __init__(self, count: int) -> None:
        super().__init__(f"{type(self).__name__}({count})")
        self.count = count


class _Floats(_LanesType):
    element = _FLOAT


class _Words(_LanesType):
    element = _WORD


def _in_llvm(kind: Any) -> Any:
    return ir.VectorType(kind.element, kind.count)


@register_model(_Floats)
@register_model(_Words)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _in_llvm(kind))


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


def _broadcast(builder: Any, value: Any, count: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    blank = ir.Constant(ir.VectorType(value.type, count), None)
    return _shuffle(builder, builder.insert_element(blank, value, ir.IntType(32)(0)), [0] * count)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])


def _define(name: str, instruction: str, lanes: Any, scalar: Any) -> None:
    """An operator and its in-place form, between lanes or between lanes and one number."""

    def typer(left: Any, right: Any) -> Any:
        for one, other in (left, right), (right, left):
            if isinstance(one, lanes) and other in (one, scalar):
                return one
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (_broadcast(builder, value, signature.return_type.count) for value in arguments)
        return getattr(builder, instruction)(*operands, flags=_FUSE if lanes is _Floats else ())

    for operation in getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__"):
        type_callable(operation)(lambda context: typer)
        for pair in (lanes, lanes), (lanes, scalar), (scalar, lanes):
            lower_builtin(operation, *pair)(emit)


for _pair in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define(*_pair, _Floats, types.float64)
for _pair in (
    ("add", "add"),
    ("and", "and_"),
    ("or", "or_"),
    ("xor", "xor"),
    ("lshift", "shl"),
    ("rshift", "lshr"),
):
    _define(*_pair, _Words, types.int64)


def _of_width(count: int) -> tuple[Any, Any]:
    """`zeros` and `load`, for lanes of this many floats."""
    kind = _Floats(count)

    @intrinsic
    def zeros(typing: Any) -> Any:
        """Lanes of 0."""
        return kind(), lambda *_: ir.Constant(_in_llvm(kind), None)

    @intrinsic
    def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
        """array[row, column : column + count] of a `matrix`."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, signature, arguments)
            pointer = builder.bitcast(address, _in_llvm(kind).as_pointer())
            return builder.load(pointer, align=8, typ=_in_llvm(kind))

        return kind(array, types.intp, types.intp), emit

    return zeros, load


zeros, load = _of_width(LANES)
register_of_zeros, load_register = _of_width(REGISTER)
wide_zeros, load_wide = _of_width(WIDE)
_, load_portable = _of_width(PORTABLE)


@intrinsic
def item(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column], without Numba's test for an index that counts from the end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments))

    return types.float64(array, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """Write lanes into array[row], from `column` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[3], builder.bitcast(address, _in_llvm(value).as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, value), emit


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum over the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while (half := vector.type.count // 2) >= 1:
            low, high = (_shuffle(builder, vector, [*range(s, s + half)]) for s in (0, half))
            vector = builder.fadd(low, high, flags=_FUSE)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(value), emit


@intrinsic
def polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    """Σ coefficients[n] xⁿ for a tuple of them, by Horner's rule with no loop."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = cgutils.unpack_tuple(builder, arguments[1])
        *lower, result = (_broadcast(builder, term, x.count) for term in terms)
        for term in reversed(lower):
            result = builder.fadd(
                builder.fmul(result, arguments[0], flags=_FUSE), term, flags=_FUSE
            )
        return result

    return x(x, coefficients), emit


@intrinsic
def at_most(typing: Any, value: Any, limit: Any) -> Any:
    """min(value, limit), where NaN stays NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, limits = arguments[0], _broadcast(builder, arguments[1], value.count)
        return builder.select(builder.fcmp_ordered(">", values, limits), limits, values)

    return value(value, types.float64), emit


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    """The square root of each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_in_llvm(value), [_in_llvm(value)])
        root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{value.count}f64")
        return builder.call(root, arguments)

    return value(value), emit


@intrinsic
def as_words(typing: Any, value: Any) -> Any:
    """The bits of floats."""
    return _reinterpreted(value, _Words(value.count))


@intrinsic
def as_floats(typing: Any, value: Any) -> Any:
    """The floats that have these bits."""
    return _reinterpreted(value, _Floats(value.count))


def _reinterpreted(value: Any, kind: Any) -> Any:
    return kind(value), lambda _, builder, __, arguments: builder.bitcast(
        *arguments, _in_llvm(kind)
    )
