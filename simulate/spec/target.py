"""The rules of [target]. Whatever a network there does not give is the student's."""

import numpy as np

from simulate.spec import inputs
from simulate.spec.layouts import lay_out, layout_of, listed_centres
from simulate.spec.resolution import Resolution, Rule, only_for_its_kind
from simulate.spec.student import unless_plain
from simulate.spec.values import LARGEST
from theory.arrays import Array
from theory.formula import Formula
from theory.networks import FormulaTarget, parsed_formula
from theory.populations.rule import nodes_of, usual_nodes

_MOST_AT_ONE_NODE = 0.1  # of E[y²]
_FEWEST_TRIED = 2**16  # inputs, on which a formula must be finite


def _kind(spec: Resolution, key: str) -> str:
    implied = "linear" if "target.gamma" in spec.typed else "rbf"
    return spec.written(key) or ("formula" if "target.formula" in spec.typed else implied)


def _units(spec: Resolution, _: str) -> int:
    return len(spec["target.centres"])


def _centres(spec: Resolution, key: str) -> Array:
    layout = layout_of(spec, key)
    units = spec.written("target.units")
    if spec.written(key) is None:
        if units in (None, spec["student.units"]):
            return spec["student.centres"]
        if not (layout := layout_of(spec, "student.centres")):
            listed = spec["student.units"]
            spec.refuse(
                "target.units", f"the student lists {listed} centres, so give target.centres"
            )
    elif layout == "pivoted":
        spec.refuse(key, 'only a student\'s centres are pivoted; use "inputs"')
    if not layout:
        return listed_centres(spec, key, units, spec["student.inputs"])
    if units is None:
        weights = spec.written("target.weights")
        units = len(weights) if isinstance(weights, tuple) else spec["student.units"]
    return lay_out(spec, key, "inputs" if layout == "pivoted" else layout, units)


def _widths(spec: Resolution, key: str) -> tuple[float, ...]:
    widths = spec.written(key)
    if widths is None:
        widths = spec["student.widths"]
        if len(set(widths)) == 1:
            widths = widths[:1]
        elif len(widths) != spec["target.units"]:
            spec.refuse(key, "needed, as the student's differ and are not as many")
    return spec.one_for_each("target.units", key, widths)


def _own_or_students(spec: Resolution, key: str) -> str | tuple[float, ...] | None:
    """`kernel`, or `scales`."""
    if spec.written(key) is None:
        return spec[key.replace("target.", "student.")]
    return unless_plain(spec, key)


def _weights(spec: Resolution, key: str) -> tuple[float, ...]:
    return _coefficients(spec, key, "target.units")


def _gamma(spec: Resolution, key: str) -> tuple[float, ...] | None:
    if spec["target.formula"] and not _parsed(spec).uses("z"):
        return None
    return _coefficients(spec, key, "student.inputs")


def _coefficients(spec: Resolution, key: str, size: str) -> tuple[float, ...]:
    if spec.written(key) in (None, "gaussian"):
        return tuple(spec.random(key).normal(size=spec[size]).tolist())
    return spec.of_length(size, key, spec.written(key))


def _formula(spec: Resolution, key: str) -> str:
    if spec.written(key) is None:
        spec.refuse(key, 'needed, as in "tanh(x1 - 2 * x2)"')
    _parsed(spec)
    return spec.written(key)


def _parsed(spec: Resolution) -> Formula:
    try:
        return parsed_formula(spec.written("target.formula"), spec["student.inputs"], has_z=True)
    except ValueError as error:
        spec.refuse("target.formula", str(error))


def check_formula(spec: Resolution) -> None:
    """Try it on the inputs. The nodes reach further into their tails than any training set."""
    if not (text := spec["target.formula"]):
        return
    distribution = inputs.distribution(spec)
    gamma = spec["target.gamma"]
    count = spec["inputs.nodes"] or usual_nodes(
        units=spec["student.units"], inputs=distribution.count, adaptive=spec.adaptive
    )
    count = max(count, min(_FEWEST_TRIED, usual_nodes(units=1, inputs=distribution.count)))
    problem = spec.once(
        (text, gamma, distribution, count),
        lambda: _problem(FormulaTarget(text, gamma), *nodes_of(distribution, count)),
    )
    if problem:
        spec.refuse("target.formula", problem)


def _problem(rule: FormulaTarget, nodes: Array, weights: Array) -> str:
    """What keeps a formula from being a target on these nodes, or nothing."""
    labels = rule(nodes)
    formula = rule.formula(nodes.shape[1])

    def at(node: np.intp) -> str:
        values = rule.variables(nodes[node, None])
        used = [f"{name} = {x[0]:.3g}" for name, x in values.items() if formula.uses(name)]
        return f"at {', '.join(used[:8]) or 'any input'}"

    if not (is_finite := np.isfinite(labels)).all():
        node = np.argmax(np.where(is_finite, 0, weights))  # among the likeliest
        part = formula.part_that_fails(rule.variables(nodes[node, None]))
        return f"{part} is not finite {at(node)}, which the inputs reach"
    if abs(labels[node := np.abs(labels).argmax()]) > LARGEST:
        return f"it is {labels[node]:.3g} {at(node)}; the limit is {LARGEST:g}"
    powers = weights * labels**2
    if powers[node := powers.argmax()] > _MOST_AT_ONE_NODE * powers.sum():
        return (
            f"it is {labels[node]:.3g} {at(node)}, and that one of {len(nodes):,} inputs makes "
            f"{powers[node] / powers.sum():.0%} of its mean square. So that is infinite, as near a "
            "pole, or else it needs more inputs.nodes"
        )
    return ""


RULES: dict[str, Rule] = {
    "target.kind": _kind,
    "target.formula": only_for_its_kind(_formula),
    "target.units": only_for_its_kind(_units),
    "target.weights": only_for_its_kind(_weights),
    "target.centres": only_for_its_kind(_centres),
    "target.widths": only_for_its_kind(_widths),
    "target.kernel": only_for_its_kind(_own_or_students),
    "target.scales": only_for_its_kind(_own_or_students),
    "target.gamma": only_for_its_kind(_gamma),
    "target.noise": Resolution.written,
}
