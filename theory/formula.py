"""Formulas that users write, such as "tanh(x1 - 2 * x2)". They are parsed, and never run as code.

A formula becomes a list of steps, each of which is one operation on the results of earlier ones.
NumPy takes those steps here, and `simulate.numerics.program` takes them in compiled code.
"""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from theory.arrays import Array
from theory.compiling.sources import syntax_tree

_TOGETHER = 2**15  # values, whose every step then stays in the processor's cache
MAX_CHARACTERS = 2_000
FUNCTIONS: dict[str, Callable[..., Array]] = {
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
    "erf": erf,
}
OPERATIONS: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    **FUNCTIONS,
}
_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_TOKEN = re.compile(r"(?P<number>[0-9.]+(e[-+]?[0-9]+)?)|(?P<word>[a-z_][a-z_0-9]*)|(?P<sign>\S)")
_MULTIPLIED_POWERS = range(1, 9)  # these are far quicker as products


class Step(NamedTuple):
    """A variable, a number, or one of the OPERATIONS on the results of the steps `operands`."""

    what: str | float
    operands: tuple[int, ...] = ()


class Formula:
    """An expression in numbers, pi, some variables, + - * / ** and the FUNCTIONS.

    Args:
        text: The expression, in either case.
        variables: The names that it may use.

    Attributes:
        steps: What computes it. A part that stands twice, or is constant, is worked out once.
        result: The step that gives its value.

    Raises:
        ValueError: It is no such expression. The message gives the place.

    Example:
        >>> Formula("2 * sin(pi * r)**2", ["r"])({"r": np.array([0.25, 0.5])})
        array([1., 2.])
    """

    def __init__(self, text: str, variables: Sequence[str]) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"it has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
        self._text = re.sub(r"\s", " ", text.strip()).lower()
        _check_words(self._text, variables)
        self.steps: list[Step] = []
        self._sources: list[ast.expr] = []  # of each step

        step_of: dict[ast.AST, int] = {}
        for node in reversed(_parts(self._text)):
            step_of[node] = self._translate(node, step_of)
        self.result = step_of[node]

    def __call__(self, values: Mapping[str, Array]) -> Array:
        """Its value, given an array for each variable."""
        shape = next(iter(values.values())).shape
        flat = {name: values[name].ravel() for name in values}
        result = np.empty(math.prod(shape))
        for first in range(0, len(result), _TOGETHER):
            piece = slice(first, first + _TOGETHER)
            result[piece] = self._results({name: flat[name][piece] for name in flat})[self.result]
        return result.reshape(shape)

    def uses(self, variable: str) -> bool:
        return Step(variable) in self.steps

    def part_that_fails(self, values: Mapping[str, Array]) -> str:
        """The first part that is not finite at these values, with its place, or else the whole."""
        for source, result in zip(self._sources, self._results(values), strict=True):
            if not np.isfinite(result).all():
                return self._quoted(source)
        return "it"

    @np.errstate(all="ignore")
    def _results(self, values: Mapping[str, Array]) -> list[Array]:
        shape = next(iter(values.values())).shape
        results: list[Array] = []
        for what, operands in self.steps:
            if isinstance(what, float):
                results.append(np.broadcast_to(what, shape))
            elif operands:
                results.append(OPERATIONS[what](*(results[operand] for operand in operands)))
            else:
                results.append(values[what])
        return results

    def _translate(self, node: ast.expr, step_of: Mapping[ast.AST, int]) -> int:
        """The step that gives a node of the syntax tree, whose own parts have theirs already."""
        match node:
            case ast.Constant() if re.fullmatch(r"\.?[0-9][-+0-9.e]*", self._spelling(node)):
                return self._add(node, float(self._spelling(node)))
            case ast.Name("pi"):
                return self._add(node, math.pi)
            case ast.Name(name) if name not in FUNCTIONS:
                return self._add(node, name)
            case ast.UnaryOp(ast.UAdd(), operand):
                return step_of[operand]
            case ast.UnaryOp(ast.USub(), operand):
                return self._add(node, "*", self._add(node, -1.0), step_of[operand])
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))) if (
                power in _MULTIPLIED_POWERS
            ):
                product = step_of[base]
                for _ in range(power - 1):
                    product = self._add(node, "*", product, step_of[base])
                return product
            case ast.BinOp(left, operator, right) if type(operator) in _SYMBOLS:
                return self._add(node, _SYMBOLS[type(operator)], step_of[left], step_of[right])
            case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
                return self._add(node, name, step_of[argument])
        raise ValueError(
            f"cannot read {self._quoted(node)}: write a product with *, and a function as in sin(2)"
        )

    def _add(self, source: ast.expr, what: str | float, *operands: int) -> int:
        """The number of this step, which is added unless it is there."""
        step = Step(what, operands)
        numbers = [self.steps[operand].what for operand in operands]
        if numbers and all(isinstance(number, float) for number in numbers):
            with np.errstate(all="ignore"):
                step = Step(float(OPERATIONS[str(what)](*numbers)))
        if isinstance(step.what, float) and not math.isfinite(step.what):
            raise ValueError(f"{self._quoted(source)} is not finite")
        if step not in self.steps:
            self.steps.append(step)
            self._sources.append(source)
        return self.steps.index(step)

    def _spelling(self, node: ast.expr) -> str:
        return self._text[node.col_offset : node.end_col_offset]

    def _quoted(self, node: ast.expr) -> str:
        return _quoted(self._spelling(node), node.col_offset)


def _check_words(text: str, variables: Sequence[str]) -> None:
    known = {"pi", *FUNCTIONS, *variables}
    for token in _TOKEN.finditer(text):
        if token["word"] and token["word"] not in known:
            shown = variables if len(variables) < 5 else [variables[0], "...", *variables[-2:]]
            raise ValueError(
                f"{_quoted(token[0], token.start())} is unknown; the words are "
                f"{', '.join([*shown, 'pi', *FUNCTIONS])}"
            )
        if token["sign"] and token["sign"] not in "+-*/()":
            advice = "write a power with **" if token[0] == "^" else "the signs are + - * / ** ( )"
            raise ValueError(f"{_quoted(token[0], token.start())} has no meaning; {advice}")


def _parts(text: str) -> list[ast.expr]:
    """The expression and all within it, each before its own parts. A function's name is none."""
    try:
        nodes = list(ast.walk(syntax_tree(text, mode="eval")))
    except SyntaxError as error:
        place = f"at character {error.offset}" if error.offset else "at its end"
        advice = "is a bracket, a sign such as * or a term missing?"
        if "nested" in error.msg:
            advice = "it has too many brackets within brackets"
        raise ValueError(f"cannot read it {place}: {advice}") from None
    except (MemoryError, RecursionError):
        raise ValueError("it has too many parts within parts") from None
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    return [node for node in nodes if isinstance(node, ast.expr) and node not in called]


def _quoted(part: str, offset: int) -> str:
    return f'"{part if len(part) < 40 else part[:36] + " ..."}" at character {offset + 1}'
