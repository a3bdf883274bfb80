"""[target]: the rule that labels the examples. What a network there lacks is the student's."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from simulate.common.limits import LARGEST, MAX_UNITS
from simulate.spec.data import replaced_by_data
from simulate.spec.inputs import distribution_of, one_for_each_input
from simulate.spec.layouts import lay_out, layout_of, listed_centres
from simulate.spec.resolution import Resolution
from simulate.spec.student import one_width
from simulate.spec.table import Key, Table, key
from simulate.spec.values import (
    CENTRES,
    POSITIVE,
    SCALES,
    SWITCH,
    WIDTHS,
    Accepts,
    Coefficients,
    NonNegative,
    Numbers,
    one_of,
    whole,
)
from theory.arrays import Array
from theory.basis import KERNELS, Basis
from theory.formula import Formula
from theory.networks import FormulaTarget, LinearTarget, Network, Rule, parsed_formula
from theory.populations.rule import nodes_of, usual_nodes

_COEFFICIENTS = Accepts(Coefficients, '"gaussian" or a list of finite numbers')
_TEXT = Annotated[str, Field(coerce_numbers_to_str=True)]
_RBF, _WITH_A_KERNEL = ("rbf",), ("rbf", "process")
_IMPLIED_KINDS = {
    "target.formula": "formula",
    "target.gamma": "linear",
    "target.amplitude": "process",
}
_MOST_AT_ONE_NODE = 0.1  # of E[y²]
_FEWEST_TRIED = 2**16  # inputs, on which a formula must be finite


def _kind(keys: Resolution, name: str) -> str:
    implied = (kind for key, kind in _IMPLIED_KINDS.items() if key in keys.given)
    kind = keys.written(name) if name in keys.given else next(implied, keys.written(name))
    if kind == "process" and not keys.endless:
        keys.refuse(name, "a process is learnt only by endless units; set student.units = inf")
    return kind


def _units(keys: Resolution, _: str) -> int:
    return len(keys["target.centres"])


def _centres(keys: Resolution, name: str) -> Any:
    layout = layout_of(keys, name)
    units = keys.written("target.units")
    if name not in keys.given:
        if units in (None, keys["student.units"]) and not keys.endless:
            return keys["student.centres"]
        layout = layout_of(keys, "student.centres")
        if not layout:
            listed = f"the student lists {keys['student.units']} centres"
            keys.refuse("target.units", f"{listed}, so give target.centres")
    elif layout == "pivoted":
        keys.refuse(name, 'only a student\'s centres are pivoted; use "inputs"')
    if not layout:
        return listed_centres(keys, name, units, keys["student.inputs"])
    if units is None:
        weights = keys.written("target.weights")
        units = len(weights) if isinstance(weights, tuple) else keys["student.units"]
    if units == math.inf:
        keys.refuse(
            "target.units", 'needed, as the student\'s are endless; or set kind = "process"'
        )
    return lay_out(keys, name, "inputs" if layout == "pivoted" else layout, units)


def _widths(keys: Resolution, name: str) -> Numbers:
    widths = keys.written(name)
    if keys["target.kind"] == "process":
        return one_width(keys, name, widths or keys["student.widths"])
    if widths is None:
        widths = keys["student.widths"]
        if len(set(widths)) == 1:
            widths = widths[:1]
        elif len(widths) != keys["target.units"]:
            keys.refuse(name, "needed, as the student's differ and are not as many")
    return keys.one_for_each("target.units", name, widths)


def _kernel(keys: Resolution, name: str) -> str:
    return keys.written(name) or keys["student.kernel"]


def _scales(keys: Resolution, name: str) -> Numbers:
    return one_for_each_input(keys, name) if name in keys.given else keys["student.scales"]


def _amplitude(keys: Resolution, name: str) -> float:
    return keys.written(name) or keys["prior.weights"]


def _weights(keys: Resolution, name: str) -> Numbers | Array:
    return _coefficients(keys, name, "target.units")


def _gamma(keys: Resolution, name: str) -> Numbers | Array | None:
    if keys["target.formula"] and not _parsed(keys).uses("z"):
        if name in keys.given:
            keys.refuse(name, "the formula has no z = γ·x/√p; use z in it, or remove this key")
        return None
    return _coefficients(keys, name, "student.inputs")


def _coefficients(keys: Resolution, name: str, size: str) -> Numbers | Array:
    if keys.written(name) in (None, "gaussian"):
        return keys.random(name).normal(size=keys[size])
    return keys.of_length(size, name, keys.written(name))


def _formula(keys: Resolution, name: str) -> str:
    if name not in keys.given:
        keys.refuse(name, 'needed, as in "tanh(x1 - 2 * x2)"')
    _parsed(keys)
    return keys.written(name)


def _parsed(keys: Resolution) -> Formula:
    try:
        return parsed_formula(keys.written("target.formula"), keys["student.inputs"], has_z=True)
    except ValueError as error:
        keys.refuse("target.formula", str(error))


@dataclass(frozen=True, kw_only=True, repr=False)
class Target(Table):
    """The rule that labels the examples. The keys of another `kind` are None."""

    kind: str = key(one_of(["rbf", "linear", "formula", "process"]), "rbf", rule=_kind)
    formula: str | None = key(
        Accepts(_TEXT, 'text such as "tanh(x1 - 2 * x2)"'),
        rule=_formula,
        kinds=("formula",),
        implies_kind=True,
    )
    units: int | None = key(whole(1, MAX_UNITS), rule=_units, kinds=_RBF)
    weights: Numbers | None = key(_COEFFICIENTS, rule=_weights, kinds=_RBF)
    centres: tuple[Numbers, ...] | None = key(CENTRES, rule=_centres, kinds=_RBF)
    widths: Numbers | None = key(WIDTHS, rule=_widths, kinds=_WITH_A_KERNEL, one_for_all=True)
    kernel: str | None = key(one_of(KERNELS), rule=_kernel, kinds=_WITH_A_KERNEL)
    scales: Numbers | None = key(SCALES, rule=_scales, kinds=_WITH_A_KERNEL, one_for_all=True)
    gamma: Numbers | None = key(_COEFFICIENTS, rule=_gamma, kinds=("linear", "formula"))
    amplitude: float | None = key(POSITIVE, rule=_amplitude, kinds=("process",), implies_kind=True)
    noise: float = key(Accepts(NonNegative, f"0 or {POSITIVE.description}"), 0.0)

    follow = Key(SWITCH)

    @staticmethod
    def why_absent(keys: Resolution) -> str:
        return replaced_by_data(keys, "target")

    @property
    def rule(self) -> Rule:
        """The target as an object of `theory`, which can be called on rows of inputs.

        That of a process is its mean, which is zero.
        """
        if self.amplitude:
            return LinearTarget(np.zeros(self.unit.inputs))
        if self.formula:
            return FormulaTarget(self.formula, self.gamma)
        if self.gamma:
            return LinearTarget(self.gamma)
        assert self.weights and self.centres and self.widths and self.kernel
        return Network(
            self.weights, self.centres, self.widths, kernel=self.kernel, scales=self.scales
        )

    @property
    def unit(self) -> Basis:
        """One unit of a process's kernel."""
        assert self.widths and self.kernel and self.scales
        return Basis(
            [[0.0] * len(self.scales)], self.widths, kernel=self.kernel, scales=self.scales
        )


def check_formula(keys: Resolution) -> None:
    """Refuse a formula that fails on the nodes, which reach further out than any training set."""
    text = keys["target.formula"]
    if not text or keys.kept:
        return
    distribution = distribution_of(keys)
    gamma = keys["target.gamma"]
    count = keys["inputs.nodes"] or usual_nodes(
        units=keys["student.units"], inputs=distribution.count, adaptive=keys.adaptive
    )
    count = max(count, min(_FEWEST_TRIED, usual_nodes(units=1, inputs=distribution.count)))
    problem = keys.once(
        (text, gamma, distribution, count),
        lambda: _problem(FormulaTarget(text, gamma), *nodes_of(distribution, count)),
    )
    if problem:
        keys.refuse("target.formula", problem)


def _problem(rule: FormulaTarget, nodes: Array, weights: Array) -> str:
    """What keeps a formula from being a target on these nodes, or nothing."""
    labels = rule(nodes)
    formula = rule.formula(nodes.shape[1])

    def at(node: np.intp) -> str:
        values = rule.variables(nodes[node, None])
        used = [f"{name} = {x[0]:.3g}" for name, x in values.items() if formula.uses(name)]
        return f"at {', '.join(used[:8]) or 'any input'}"

    is_finite = np.isfinite(labels)
    if not is_finite.all():
        node = np.argmax(np.where(is_finite, 0, weights))  # among the likeliest
        part = formula.part_that_fails(rule.variables(nodes[node, None]))
        return f"{part} is not finite {at(node)}, which the inputs reach"
    node = np.abs(labels).argmax()
    if abs(labels[node]) > LARGEST:
        return f"it is {labels[node]:.3g} {at(node)}; the limit is {LARGEST:g}"
    powers = weights * labels**2
    node = powers.argmax()
    if powers[node] > _MOST_AT_ONE_NODE * powers.sum():
        return (
            f"it is {labels[node]:.3g} {at(node)}, and that one of {len(nodes):,} inputs makes "
            f"{powers[node] / powers.sum():.0%} of its mean square. So that is infinite, as near a "
            "pole, or else it needs more inputs.nodes"
        )
    return ""
