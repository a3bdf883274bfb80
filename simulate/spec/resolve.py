"""From a draft to a spec: the defaults that depend on other keys, and the rules between keys."""

import contextlib
import math
from pathlib import Path
from typing import Any

from simulate.errors import SpecError
from simulate.spec import networks
from simulate.spec.draft import ALTERNATIVES, Draft, Unknown
from simulate.spec.schema import TABLES, Spec
from simulate.spec.values import MAX_EXAMPLES

MAX_POINTS = 10_000
MAX_ADAPTIVE_PARAMETERS = 2_000
_ADAPTIVE_PRIORS = {"centres": ("prior.centres", 2.0), "widths": ("prior.log_widths", 0.5)}


def resolve(draft: Draft, folder: Path) -> Spec:
    """`folder` is where the paths of CSV files start."""
    kind = "linear" if "target.gamma" in draft.written else "rbf"
    defaults = {"student.adapt": "weights", "target.kind": kind}
    for key, value in (defaults | draft.written).items():
        if key not in networks.DEFERRED:
            draft.accept(key, value)
    for rule in (
        networks.resolve_student,
        networks.resolve_target_units,
        networks.resolve_target_coefficients,
        _adaptation,
        _methods,
        _axes,
        _sizes,
    ):
        with contextlib.suppress(Unknown):
            rule(draft, folder)
    if problems := [*draft.problems, *draft.failed.values()]:
        raise SpecError(*problems)
    return Spec(seed=draft["seed"], **{name: _table(draft, name) for name in TABLES})


def _table(draft: Draft, name: str) -> Any:
    """Its values were validated one by one as they were accepted."""
    keys = {key: draft[f"{name}.{key}"] for key in TABLES[name].model_fields}
    return TABLES[name].model_construct(**keys)


def _adaptation(draft: Draft, _: Path) -> None:
    moving = [part for part in _ADAPTIVE_PRIORS if part in draft["student.adapt"]]
    draft.values["student.adapt"] = ("weights", *moving)
    draft.values.setdefault("sampler.tempering", bool(moving))
    for part in moving:
        key, default = _ADAPTIVE_PRIORS[part]
        draft.values.setdefault(key, default)
    for key in "prior.weights", "prior.centres", "prior.log_widths":
        if moving and math.inf in (draft.values.get(key), draft.written.get(key)):
            reason = "units drift off to where there is no data"
            draft.refuse(key, f"a flat prior is improper when the basis adapts, as {reason}")
    if moving and draft["sampler.chains"] == 1 and draft["sampler.start"] != "target":
        draft.refuse("sampler.chains", "one chain cannot tell if it is stuck in a mode; use more")
    if not moving and draft["sampler.tempering"]:
        draft.refuse("sampler.tempering", "a fixed basis has only one mode; remove this key")


def _methods(draft: Draft, _: Path) -> None:
    adaptive = len(draft["student.adapt"]) > 1
    draft.values.setdefault(
        "sweep.methods", ("hmc",) if adaptive else ("exact", "langevin", "metropolis")
    )
    if adaptive and "exact" in draft["sweep.methods"]:
        draft.refuse("sweep.methods", '"exact" needs a fixed basis; use "hmc"')
    if 0 in (draft["sweep.temperature"] or ()) and (
        adaptive or "exact" not in draft["sweep.methods"]
    ):
        draft.refuse("sweep.temperature", 'T = 0 needs a fixed basis and the method "exact"')


def _axes(draft: Draft, _: Path) -> None:
    for first, second in ALTERNATIVES:
        if first in draft.written and second in draft.written:
            draft.refuse(second, f"give this or {first}, not both")
        elif first not in draft.written and second not in draft.written:
            draft.refuse(first, f"needed, or {second} in its place")
    sizes, heats = (len(draft[first] or draft[second]) for first, second in ALTERNATIVES)
    if sizes * heats > MAX_POINTS:
        draft.problems.append(f"sweep: {sizes * heats:,} grid points; the limit is {MAX_POINTS:,}")


def _sizes(draft: Draft, _: Path) -> None:
    student = _table(draft, "student")
    count = student.parameters
    if student.adaptive and count > MAX_ADAPTIVE_PARAMETERS:
        draft.refuse(
            "student.adapt", f"{count:,} parameters; the limit is {MAX_ADAPTIVE_PARAMETERS:,}"
        )
    sizes = [round(alpha * count) for alpha in draft["sweep.alpha"] or ()]
    if len(set(sizes)) < len(sizes) or not all(1 <= size <= MAX_EXAMPLES for size in sizes):
        right = f"different values from 1 to {MAX_EXAMPLES:,}"
        draft.refuse("sweep.alpha", f"with q = {count} this gives P = {sizes}; expected {right}")
