"""The steps of a `theory.formula.Formula`, taken in compiled code on many examples at a time.

A formula is data to this code, so a new one needs no compiling.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simulate.numerics.elementary import exp
from simulate.numerics.lanes import WIDE, Lanes, load_wide, matrix, sqrt, store
from theory.arrays import Array
from theory.compiling.jit import inlined, routine
from theory.formula import Formula, Step

STRETCH = 128  # examples, which are few enough for all the rows to stay in the nearest cache
UNUSED = -1

_CODES = (
    "*",
    "+",
    "-",
    "/",
    "exp",
    "sqrt",
    "**",
    "sin",
    "cos",
    "tanh",
    "log",
    "abs",
    "sign",
    "erf",
)
_TIMES, _PLUS, _MINUS, _OVER, _EXP, _SQRT, _POWER, _SIN, _COS, _TANH, _LOG, _ABS, _SIGN = range(13)


class Program(NamedTuple):
    """Write each variable into its row, call `run`, and read the row `result`."""

    rows: Array  # one for each step. Those of numbers are filled already
    variables: Array  # the row of each, or UNUSED
    operations: Array  # each is a code, the row to write, and the two rows to read
    result: int


def program_of(formula: Formula, variables: Sequence[str]) -> Program:
    """With room of its own to work in."""
    rows = matrix(len(formula.steps), STRETCH)
    operations = []
    for row, (what, operands) in enumerate(formula.steps):
        if isinstance(what, float):
            rows[row] = what
        elif operands:
            operations.append((_CODES.index(what), row, operands[0], operands[-1]))
    row_of = {step: row for row, step in enumerate(formula.steps)}
    return Program(
        rows=rows,
        variables=np.array([row_of.get(Step(name), UNUSED) for name in variables]),
        operations=np.array(operations, dtype=int).reshape(-1, 4),
        result=formula.result,
    )


@routine
def run(program: Program, count: int) -> None:
    """On up to STRETCH examples."""
    rows, operations = program.rows, program.operations
    for step in range(len(operations)):
        code, out = operations[step, 0], operations[step, 1]
        left, right = operations[step, 2], operations[step, 3]
        if code < _POWER:
            for n in range(0, count, WIDE):
                x, y = load_wide(rows, left, n), load_wide(rows, right, n)
                store(rows, out, n, _on_lanes(code, x, y))
        else:
            for n in range(count):
                rows[out, n] = _on_numbers(code, rows[left, n], rows[right, n])


@inlined
def _on_lanes(code: int, x: Lanes, y: Lanes) -> Lanes:
    if code == _TIMES:
        return x * y
    if code == _PLUS:
        return x + y
    if code == _MINUS:
        return x - y
    if code == _OVER:
        return x / y
    return exp(x) if code == _EXP else sqrt(x)


@inlined
def _on_numbers(code: int, x: float, y: float) -> float:
    if code == _POWER:
        return math.pow(x, y)
    if code == _SIN:
        return math.sin(x)
    if code == _COS:
        return math.cos(x)
    if code == _TANH:
        return math.tanh(x)
    if code == _LOG:
        return math.log(x)
    if code == _ABS:
        return abs(x)
    return np.sign(x) if code == _SIGN else math.erf(x)
