"""The rules of `student.tune`, which chooses the keys that a spec with [data] does not give."""

import logging
import math
from statistics import geometric_mean
from typing import Any

import numpy as np

from simulate.common.progress import said_if_slow
from simulate.numerics.blas import one_blas_thread
from simulate.spec import data, layouts
from simulate.spec.data import SELECTION
from simulate.spec.keys import ALTERNATIVES
from simulate.spec.resolution import Resolution, Rule
from simulate.tasks.ensembles import later_rows, other_rows
from simulate.tuning.choosing import Choice, Recipe, sample_of
from simulate.tuning.placing import pivots, placed
from simulate.tuning.process import Process
from theory.arrays import Array
from theory.basis import Basis

CHOICE = "choice"  # the key of the `Choice`, which is no key of a spec
_KERNELS = ("matern32", "matern52")  # a rougher one needs a unit at nearly every row
FEWEST_ROWS = 10
_MOST_UNITS, _MOST_OUTPUTS = 1000, 5 * 10**7  # and rows × units
_UNEXPLAINED = 0.01  # of the noise, the prior variance that the units may leave
_OFF_CENTRE = 10  # standard deviations
_SHARES = (1 / 8, 1 / 4, 1 / 2, 4 / 5, 1, 2, 10)  # of the rows, in the sweep
_SETS_EFFORT = 4 * 10**9  # sets × units³
_OF_THE_NETWORK = ("kernel", "scales", "widths", "centres", "units")

log = logging.getLogger(__name__)


def _unless_tuned(rule: Rule, chosen: Rule) -> Rule:
    """A key that `tune` chooses, unless it is given."""
    return lambda spec, key: (chosen if is_open(spec, key) else rule)(spec, key)


def is_open(spec: Resolution, key: str) -> bool:
    """Whether `tune` is to choose this key."""
    other = dict(ALTERNATIVES).get(key)
    return bool(spec["student.tune"]) and key not in spec.typed and other not in spec.typed


def _tune(spec: Resolution, key: str) -> bool | None:
    if spec.written(key) and not spec.has_table("data"):
        spec.refuse(key, "needs [data], whose rows choose the network")
    if spec.written(key) and spec.adaptive:
        spec.refuse(key, "chooses a fixed basis; remove this key or student.adapt")
    is_given = {"student.units", "student.centres"} & spec.typed.keys()
    by_default = spec.has_table("data") and not (is_given or spec.adaptive)
    return (by_default if spec.written(key) is None else spec.written(key)) or None


def _width(spec: Resolution) -> float:
    """With none given, the scales are the lengths themselves."""
    width, *others = set(spec.written("student.widths") or [1.0])
    if others:
        spec.refuse("student.widths", "student.tune needs units of one width")
    return width


def _starts(spec: Resolution) -> tuple[list[Process], Array | None]:
    """Where to search from, and which lengths move together: those of a category, or given ones."""
    selection, scales = spec[SELECTION], spec.written("student.scales")
    columns, ties = np.unique(selection.columns, return_inverse=True)
    spreads = np.where(selection.is_level, 1.0, selection.inputs.std(axis=0))
    lengths = math.sqrt(len(columns)) * spreads
    if scales:
        lengths = _width(spec) * np.array(
            spec.one_for_each("student.inputs", "student.scales", scales)
        )
        ties[:] = 0
    kernels = [spec.written("student.kernel")] if spec.written("student.kernel") else _KERNELS
    are_given = scales and spec.written("student.widths")
    return [Process(kernel, lengths) for kernel in kernels], None if are_given else ties


def tuned_recipe(spec: Resolution) -> Recipe:
    """That which holds the keys that are given."""
    layout = layouts.layout_of(spec, "student.centres")
    kind = spec.written("prior.kind") or "kernel"
    units = spec.written("student.units")
    most = units or min(_MOST_UNITS, _MOST_OUTPUTS // len(spec[SELECTION].labels))
    if layout not in ("", "pivoted") and not units:
        spec.refuse("student.units", f'needed for centres = "{layout}"; only "pivoted" finds it')
    if units:
        layouts.require_enough_rows(spec, units)

    def build(process: Process, inputs: Array) -> Basis:
        scales = rounded(process.lengths)
        random = spec.random("student.centres")
        if layout == "pivoted":
            rows = random.permutation(inputs)[: 3 * most]
            candidates = Basis(rows, 1.0, kernel=process.kernel, scales=scales)
            enough = 0.0 if units else _UNEXPLAINED * process.ridge
            centres = rows[pivots(candidates, min(most, len(rows)), random, enough)]
        elif layout in layouts.FROM_ROWS:
            centres = placed(layout, inputs, min(most, len(inputs)), random, None)
        else:
            centres = spec["student.centres"]
        return Basis(centres, 1.0, kernel=process.kernel, scales=scales, prior_kind=kind)

    starts, ties = _starts(spec)
    is_the_process = ties is not None and (layout, kind, units) == ("pivoted", "kernel", None)
    ridge = None
    if not (is_open(spec, "prior.weights") or is_open(spec, "sweep.temperature")):
        ridge = given_temperature(spec) / spec.written("prior.weights") ** 2
    return Recipe(starts=starts, ties=ties, build=build, ridge=ridge, is_the_process=is_the_process)


def given_temperature(spec: Resolution) -> float:
    """The middle one of those above 0."""
    if spec.written("sweep.alpha_beta"):
        return 1 / geometric_mean(spec.written("sweep.alpha_beta"))
    return geometric_mean(
        [each for each in spec.written("sweep.temperature") or () if each] or [1e-12]
    )


def _choice(spec: Resolution, _: str) -> Choice:
    if (count := len(spec[SELECTION].labels)) < FEWEST_ROWS:
        advice = "give student.units, sweep.examples and sweep.temperature"
        spec.refuse(
            "student.tune", f"{count} examples are too few, and {FEWEST_ROWS} are needed: {advice}"
        )

    def choose() -> Choice:
        labels = spec[SELECTION].labels
        if abs(labels.mean()) > _OFF_CENTRE * labels.std():
            log.warning(
                "the label lies far from 0, which no unit expects: set data.standardise = true"
            )
        try:
            with one_blas_thread(), said_if_slow("tuning the network"):
                return tuned_recipe(spec).choose(sample_of(spec[SELECTION]))
        except (ArithmeticError, ValueError) as error:
            spec.refuse("student.tune", f"no network could be chosen, as {error}")

    return spec.once((CHOICE, *asked(spec)), choose)


def asked(spec: Resolution) -> tuple[Any, ...]:
    """All that a choice depends on."""
    keys = *(f"student.{name}" for name in _OF_THE_NETWORK), "prior.kind", "prior.weights"
    given = [repr(spec.typed.get(key)) for key in (*keys, "sweep.temperature", "sweep.alpha_beta")]
    return spec[SELECTION], spec["seed"], spec.draw, spec["student.tune"], *given


def rounded(values: Any) -> Any:
    """To four digits, so that a resolved spec is easy to read."""
    return np.vectorize(lambda value: float(f"{value:.4g}"))(values)


def _scales(spec: Resolution, _: str) -> tuple[float, ...]:
    return tuple(spec[CHOICE].basis.scales / _width(spec))


def _widths(spec: Resolution, _: str) -> tuple[float, ...]:
    """Where the scales are given, this one number makes them the lengths that were chosen."""
    scales = spec.written("student.scales")
    width = spec[CHOICE].basis.scales[0] / scales[0] if scales else 1.0
    return (float(width),) * spec["student.units"]


def _weights(spec: Resolution, key: str) -> float:
    """With the temperature, it makes the ridge that was chosen."""
    if spec.written("sweep.temperature") == (0,):
        spec.refuse(key, "needed, since at T = 0 no ridge can choose it")
    choice = spec[CHOICE]
    temperature = choice.noise if is_open(spec, "sweep.temperature") else given_temperature(spec)
    return float(rounded(math.sqrt(temperature / choice.ridge)))


def _temperature(spec: Resolution, key: str) -> tuple[float]:
    if spec["prior.weights"] == math.inf:
        spec.refuse(key, "needed, since under a flat prior no ridge can choose it")
    return (float(rounded(spec[CHOICE].ridge * spec["prior.weights"] ** 2)),)


def _examples(spec: Resolution, _: str) -> tuple[int, ...]:
    """No forecast goes beyond groups or a series, and a share of their rows may leave no test."""
    table, count = data.resolved(spec), len(spec[SELECTION].labels)
    sizes = [max(int(share * count), 1) for share in _SHARES]
    if table.groups or table.time:
        most = (later_rows if table.time else other_rows)(spec[SELECTION]).most_examples
        sizes = [int(min(size, most)) for size in sizes if size < count] + [count]
    return tuple(dict.fromkeys(sizes))


def _training_sets(spec: Resolution, key: str) -> int:
    return int(np.clip(_SETS_EFFORT // spec["student.units"] ** 3, 12, spec.written(key)))


def _centres(plain: Rule) -> Rule:
    """Those that are placed by the rows depend on the scales, so they are part of the choice."""

    def resolve(spec: Resolution, key: str) -> Array:
        is_chosen = spec["student.tune"] and layouts.layout_of(spec, key) in layouts.FROM_ROWS
        return spec[CHOICE].basis.centres if is_chosen else plain(spec, key)

    return resolve


def with_tuning(rules: dict[str, Rule]) -> dict[str, Rule]:
    """The rules of a spec, once `tune` stands in for the keys that are not given."""
    chosen = {
        key: _unless_tuned(rules.get(key, Resolution.written), _CHOSEN[key]) for key in _CHOSEN
    }
    own = {"student.tune": _tune, CHOICE: _choice}
    return rules | chosen | own | {"student.centres": _centres(rules["student.centres"])}


_CHOSEN: dict[str, Rule] = {
    "student.kernel": lambda spec, _: spec[CHOICE].basis.kernel,
    "student.scales": _scales,
    "student.widths": _widths,
    "prior.kind": lambda spec, _: "kernel",
    "prior.weights": _weights,
    "sweep.temperature": _temperature,
    "sweep.examples": _examples,
    "sweep.training_sets": _training_sets,
    "sweep.methods": lambda spec, _: ("exact",),
}
