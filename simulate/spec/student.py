"""The rules of [student], and of the kind of prior that goes with its units."""

from typing import Any

from simulate.experiment import PLAIN_UNITS
from simulate.spec.data import SELECTION
from simulate.spec.inputs import stated_count
from simulate.spec.layouts import lay_out, layout_of, listed_centres, usual_width
from simulate.spec.resolution import Resolution, Rule
from theory.arrays import Array
from theory.basis import Basis

_NEEDED = "needed, unless the centres are listed"


def _inputs(spec: Resolution, key: str) -> int:
    if spec.has_table("data"):
        inputs = len(spec[SELECTION].input_names)
        if spec.written(key) not in (None, inputs):
            spec.refuse(key, f"the data have {inputs} inputs; remove this key")
        return inputs
    if layout_of(spec, "student.centres"):
        return stated_count(spec) or spec.refuse(key, _NEEDED)
    return spec["student.centres"].shape[1]


def _units(spec: Resolution, key: str) -> int:
    """As written if the centres are made, unless pivoting stops short of that."""
    if layout_of(spec, "student.centres") not in ("", "pivoted"):
        return spec.written(key) or spec.refuse(key, _NEEDED)
    return len(spec["student.centres"])


def _centres(spec: Resolution, key: str) -> Array:
    units = spec.written("student.units")
    if layout := layout_of(spec, key):
        return lay_out(spec, key, layout, units or spec.refuse("student.units", _NEEDED))
    inputs = spec["student.inputs"] if spec.has_table("data") else stated_count(spec)
    return listed_centres(spec, key, units, inputs)


def _widths(spec: Resolution, key: str) -> tuple[float, ...]:
    return spec.one_for_each("student.units", key, spec.written(key) or (usual_width(spec),))


def _adapt(spec: Resolution, key: str) -> tuple[str, ...]:
    return ("weights", *(part for part in ("centres", "widths") if part in spec.written(key)))


def _kernel(spec: Resolution, key: str) -> str | None:
    if (kernel := unless_plain(spec, key)) and spec.adaptive:
        spec.refuse(key, "units whose centres or widths adapt are Gaussian; remove this key")
    return kernel


def unless_plain(spec: Resolution, key: str) -> Any:
    """A network's `kernel` or `scales`, or None for the paper's, however those were asked for."""
    written = spec.written(key)
    if not isinstance(written, tuple):
        return None if written == PLAIN_UNITS["kernel"] else written
    scales = spec.one_for_each("student.inputs", key, written)
    return None if set(scales) == {1.0} else scales


def _prior_kind(spec: Resolution, key: str) -> str | None:
    if spec.written(key) != "kernel":
        return None
    if spec.adaptive:
        spec.refuse(key, "needs a fixed basis, which adapts only its weights")
    units = spec["student.centres"], spec["student.widths"]
    kernel = spec["student.kernel"] or "gaussian"
    try:
        Basis(*units, kernel=kernel, scales=spec["student.scales"], prior_kind="kernel")
    except ValueError as error:
        spec.refuse(key, str(error))
    return "kernel"


RULES: dict[str, Rule] = {
    "student.inputs": _inputs,
    "student.units": _units,
    "student.centres": _centres,
    "student.widths": _widths,
    "student.adapt": _adapt,
    "student.kernel": _kernel,
    "student.scales": unless_plain,
    "prior.kind": _prior_kind,
}
