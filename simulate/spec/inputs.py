"""[inputs]: the distribution that the inputs are drawn from."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulate.common.limits import SMALLEST
from simulate.spec.data import replaced_by_data
from simulate.spec.resolution import Resolution
from simulate.spec.table import Table, key
from simulate.spec.values import (
    FOR_EACH_INPUT,
    Accepts,
    FlatOrRows,
    List,
    Numbers,
    Positive,
    is_rows,
    one_of,
    whole,
)
from theory.inputs import GaussianInputs, Inputs, UniformInputs, root_of
from theory.populations.rule import MAX_NODE_FLOATS, REPEATS

_FOR_EACH_INPUT = ("inputs.covariance", "inputs.low", "inputs.high", "student.scales")
_OF_A_GAUSSIAN: Any = {"kinds": ("gaussian",), "implies_kind": True}
_OF_A_BOX: Any = {"kinds": ("uniform",), "implies_kind": True, "one_for_all": True}


def _kind(keys: Resolution, name: str) -> str:
    has_sides = "inputs.low" in keys.given or "inputs.high" in keys.given
    return "uniform" if has_sides and name not in keys.given else keys.written(name)


def _covariance(keys: Resolution, name: str) -> tuple[Any, ...]:
    written = keys.written(name)
    if not is_rows(written):
        if min(written) < SMALLEST:
            keys.refuse(name, "variances must be positive. For a matrix, write rows")
        return keys.one_for_each("student.inputs", name, written)
    if np.shape(written) != (keys["student.inputs"],) * 2:
        keys.refuse(name, f"a matrix needs {keys['student.inputs']} rows and columns, as inputs")
    try:
        root_of(np.array(written))
    except ValueError as error:
        keys.refuse(name, str(error))
    is_identity = np.array_equal(written, np.eye(len(written)))
    return (1.0,) * len(written) if is_identity else written


def _means(keys: Resolution, name: str) -> tuple[Numbers, ...]:
    """A flat list is one mean, unless there is one input. It then has a number for each part."""
    written, count = keys.written(name), keys["student.inputs"]
    if is_rows(written):
        if len(written[0]) != count:
            keys.refuse(name, f"has {len(written[0])} columns, but student.inputs is {count}")
        return written
    if count == 1:
        return tuple((mean,) for mean in written)
    return (keys.one_for_each("student.inputs", name, written),)


def _shares(keys: Resolution, name: str) -> Numbers:
    parts = len(keys["inputs.means"])
    shares = keys.written(name) or (1 / parts,) * parts
    if len(shares) != parts:
        needs = f"{parts}: one for each of inputs.means"
        keys.refuse(name, f"has {len(shares)} values, and needs {needs}")
    return shares if parts > 1 else (1.0,)


def one_for_each_input(keys: Resolution, name: str) -> Numbers:
    """The rule of a key that has a number for each input, or one for all."""
    return keys.one_for_each("student.inputs", name, keys.written(name))


def _high(keys: Resolution, name: str) -> Numbers:
    highs = one_for_each_input(keys, name)
    for number, (low, high) in enumerate(zip(keys["inputs.low"], highs, strict=True), 1):
        if not low < high:
            keys.refuse(name, f"x{number} would run from {low:g} to {high:g}; low must be lower")
    return highs


def _nodes(keys: Resolution, name: str) -> int | None:
    count = keys.written(name)
    if count is None:
        return None
    if count.bit_count() != 1:
        keys.refuse(name, f"expected a power of two, such as {2 ** count.bit_length()}")
    if count * keys["student.inputs"] > MAX_NODE_FLOATS:
        keys.refuse(name, f"nodes × inputs may be at most {MAX_NODE_FLOATS:,}")
    return count


@dataclass(frozen=True, kw_only=True, repr=False)
class InputSettings(Table):
    """The distribution of the inputs. The keys of the other `kind` are None."""

    kind: str = key(one_of(["gaussian", "uniform"]), "gaussian", rule=_kind)
    covariance: Numbers | tuple[Numbers, ...] | None = key(
        Accepts(FlatOrRows, "a variance, one for each input, or a matrix's rows"),
        (1.0,),
        rule=_covariance,
        one_for_all=True,
        **_OF_A_GAUSSIAN,
    )
    means: tuple[Numbers, ...] | None = key(
        Accepts(FlatOrRows, "a number for each input, or rows of them for a mixture"),
        (0.0,),
        rule=_means,
        **_OF_A_GAUSSIAN,
    )
    shares: Numbers | None = key(
        Accepts(List[Positive], "a positive number for each row of inputs.means"),
        rule=_shares,
        **_OF_A_GAUSSIAN,
    )
    low: Numbers | None = key(FOR_EACH_INPUT, (0.0,), rule=one_for_each_input, **_OF_A_BOX)
    high: Numbers | None = key(FOR_EACH_INPUT, (1.0,), rule=_high, **_OF_A_BOX)
    nodes: int | None = key(whole(2**10, 2**24), rule=_nodes)

    @staticmethod
    def why_absent(keys: Resolution) -> str:
        return replaced_by_data(keys, "inputs")

    @property
    def distribution(self) -> Inputs:
        """What it describes, as an object of `theory`."""
        return _distribution(self)


@functools.lru_cache(maxsize=8)  # so that experiments share it, and with it their nodes
def _distribution(inputs: InputSettings) -> Inputs:
    if inputs.low and inputs.high:
        return UniformInputs(low=inputs.low, high=inputs.high)
    assert inputs.means and inputs.shares and inputs.covariance
    count = len(inputs.means[0])
    return GaussianInputs(
        count, means=inputs.means, shares=inputs.shares, covariance=inputs.covariance
    )


def distribution_of(keys: Resolution) -> Inputs:
    """That of [inputs]. A table's standardised inputs are taken to be N(0, I)."""
    if keys.has_table("data"):
        return GaussianInputs(keys["student.inputs"])
    return keys.table("inputs", InputSettings).distribution


def stated_count(keys: Resolution) -> int | None:
    """p, if `student.inputs` gives it, or else if a list with an entry for each input does."""
    lists = [keys.written(name) for name in _FOR_EACH_INPUT]
    counts = [len(values) for values in lists if len(values) > 1]
    means = keys.written("inputs.means")
    if is_rows(means):
        counts.append(len(means[0]))
    return keys.written("student.inputs") or next(iter(counts), None)


def check_nodes(keys: Resolution) -> None:
    """Refuse too few nodes: each of their repeats must have more than the student has units."""
    fewest = REPEATS * (keys["student.units"] or 0)
    if (keys["inputs.nodes"] or math.inf) < fewest < math.inf:
        keys.refuse("inputs.nodes", f"{keys['student.units']:,} units need at least {fewest:,}")
