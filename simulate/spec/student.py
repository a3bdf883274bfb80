"""[student]: the network that is trained."""

import math
from dataclasses import dataclass

from simulate.common.limits import MAX_ADAPTIVE_PARAMETERS, MAX_INPUTS, MAX_UNITS
from simulate.spec import tuned
from simulate.spec.data import examples_of
from simulate.spec.inputs import one_for_each_input, stated_count
from simulate.spec.layouts import lay_out, layout_of, listed_centres, usual_width
from simulate.spec.resolution import Resolution
from simulate.spec.table import Table, key
from simulate.spec.tuned import if_left_open, unless_tuned
from simulate.spec.values import (
    CENTRES,
    SCALES,
    SWITCH,
    WIDTHS,
    Numbers,
    one_of,
    some_of,
    whole,
    whole_or_inf,
)
from simulate.tuning.placing import FROM_ROWS
from theory.arrays import Array
from theory.basis import KERNELS, Basis

_PARTS = ("weights", "centres", "widths")
_NEEDED = "needed, unless the centres are listed"


def _inputs(keys: Resolution, name: str) -> int:
    if keys.has_table("data"):
        inputs = len(examples_of(keys).input_names)
        if keys.written(name) not in (None, inputs):
            keys.refuse(name, f"the data have {inputs} inputs; remove this key")
        return inputs
    if layout_of(keys, "student.centres"):
        return stated_count(keys) or keys.refuse(name, _NEEDED)
    return len(keys["student.centres"][0])


def _units(keys: Resolution, name: str) -> int:
    """As written if the centres are made, unless pivoting stops short of that."""
    if keys.endless or layout_of(keys, "student.centres") not in ("", "pivoted"):
        return keys.written(name) or keys.refuse(name, _NEEDED)
    return len(keys["student.centres"])


def _centres(keys: Resolution, name: str) -> Array | None:
    layout, units = layout_of(keys, name), keys.written("student.units")
    if keys.endless and not layout:
        keys.refuse(name, "endless units lie everywhere; remove this key")
    if keys.endless or (keys["student.tune"] and layout in FROM_ROWS):
        return None
    if layout:
        return lay_out(keys, name, layout, units or keys.refuse("student.units", _NEEDED))
    inputs = keys["student.inputs"] if keys.has_table("data") else stated_count(keys)
    return listed_centres(keys, name, units, inputs)


def _layout(keys: Resolution, name: str) -> str | None:
    """Centres that adapt only start from the rows, so they are never placed again."""
    if keys.endless:
        return None
    applies = keys.has_table("data") and "centres" not in keys["student.adapt"]
    if name in keys.given and not applies:
        keys.refuse(name, "needs [data], and centres that do not adapt")
    layout = layout_of(keys, "student.centres")
    if layout and keys.written(name) not in (None, layout):
        keys.refuse(name, f'the centres are placed as "{layout}"; remove this key')
    return layout if applies and layout in FROM_ROWS else keys.written(name)


def _widths(keys: Resolution, name: str) -> Numbers:
    widths = keys.written(name) or (usual_width(keys),)
    return (
        one_width(keys, name, widths)
        if keys.endless
        else keys.one_for_each("student.units", name, widths)
    )


def one_width(keys: Resolution, name: str, widths: Numbers) -> Numbers:
    """The value of a key that is the width of a process's kernel."""
    if len(set(widths)) > 1:
        keys.refuse(name, "a process has one width; for one on each input, give scales")
    return widths[:1]


def _adapt(keys: Resolution, name: str) -> tuple[str, ...]:
    parts = tuple(part for part in _PARTS if part == "weights" or part in keys.written(name))
    if keys.endless and len(parts) > 1:
        keys.refuse(name, "endless units lie everywhere already, so only their weights adapt")
    return parts


def _kernel(keys: Resolution, name: str) -> str:
    if keys.written(name) != "gaussian" and keys.adaptive:
        keys.refuse(name, "units whose centres or widths adapt are Gaussian; remove this key")
    return keys.written(name)


@dataclass(frozen=True, kw_only=True, repr=False)
class Student(Table):
    """The network that is trained. Centres and widths that adapt only start out from these.

    If it is tuned, the keys that were not given are None. If its `units` are inf, it has one width
    and no centres.
    """

    inputs: int = key(whole(1, MAX_INPUTS), rule=_inputs)
    units: int = key(whole_or_inf(1, MAX_UNITS), rule=unless_tuned(_units))
    centres: tuple[Numbers, ...] = key(CENTRES, rule=_centres)
    widths: Numbers = key(WIDTHS, rule=unless_tuned(_widths), one_for_all=True)
    adapt: tuple[str, ...] = key(some_of(_PARTS), ("weights",), rule=_adapt)
    kernel: str = key(one_of(KERNELS), "gaussian", rule=unless_tuned(_kernel))
    scales: Numbers = key(
        SCALES, (1.0,), rule=if_left_open(lambda _: None, one_for_each_input), one_for_all=True
    )
    tune: bool = key(SWITCH, False, rule=tuned.whether_to_tune)
    layout: str | None = key(one_of(FROM_ROWS), rule=_layout)

    @property
    def basis(self) -> Basis:
        """Its units, as an object of `theory`. If they are endless, one stands for all."""
        centres = self.centres or [[0.0] * self.inputs]
        return Basis(centres, self.widths, kernel=self.kernel, scales=self.scales)

    @property
    def endless(self) -> bool:
        """Whether it has infinitely many units, and so is a Gaussian process."""
        return self.units == math.inf

    @property
    def adaptive(self) -> bool:
        """Whether more than the weights adapt."""
        return len(self.adapt) > 1

    @property
    def parameters(self) -> int:
        """q, the number of adapted parameters."""
        return _count_parameters(self.units, self.inputs, self.adapt)


def parameters_of(keys: Resolution) -> int:
    """q, before the rest of the student is resolved."""
    return _count_parameters(keys["student.units"], keys["student.inputs"], keys["student.adapt"])


def check_parameters(keys: Resolution) -> None:
    """Refuse an adaptive network that is too large to sample."""
    if keys.adaptive and parameters_of(keys) > MAX_ADAPTIVE_PARAMETERS:
        limit = f"the limit is {MAX_ADAPTIVE_PARAMETERS:,}"
        keys.refuse("student.adapt", f"{parameters_of(keys):,} parameters; {limit}")


def _count_parameters(units: int, inputs: int, adapt: tuple[str, ...]) -> int:
    """A weight for each unit, and its centre and width where those adapt."""
    return units * (1 + inputs * ("centres" in adapt) + ("widths" in adapt))
