"""The rules of `student.tune`, which chooses the keys that a spec with [data] does not give."""

import logging
import math
from statistics import geometric_mean
from typing import Any

import numpy as np

from simulate.common.progress import said_if_slow
from simulate.numerics.blas import one_blas_thread
from simulate.spec import layouts
from simulate.spec.data import Data, examples_of
from simulate.spec.resolution import Resolution, Unresolved
from simulate.spec.table import Rule
from simulate.tables.selection import Selection
from simulate.tasks.ensembles import later_rows, other_rows
from simulate.tuning.choosing import Choice, Recipe
from simulate.tuning.placing import pivots, placed
from simulate.tuning.process import Process, Sample
from theory.arrays import Array
from theory.basis import Basis

_KERNELS = ("matern32", "matern52")  # a rougher one needs a unit at nearly every row
FEWEST_ROWS = 10
_MOST_UNITS, _MOST_OUTPUTS = 1000, 5 * 10**7  # and rows × units
_UNEXPLAINED = 0.01  # of the noise, the prior variance that the units may leave
_STRETCHES = 20  # into which a series is cut, to be left out whole
_OFF_CENTRE = 10  # standard deviations
_SHARES = (1 / 8, 1 / 4, 1 / 2, 4 / 5, 1, 2, 10)  # of the rows, in the sweep
_SETS_EFFORT = 4 * 10**9  # sets × units³

log = logging.getLogger(__name__)


def unless_tuned(rule: Rule) -> Rule:
    """The rule of a key that `tune` chooses where it is not given. A choice is made only once."""

    def resolve(keys: Resolution, name: str) -> Any:
        if not is_open(keys, name):
            return rule(keys, name)
        return keys.kept[name] if name in keys.kept else CHOSEN[name](keys, name)

    return resolve


def is_open(keys: Resolution, name: str) -> bool:
    """Whether `tune` is to choose this key."""
    return keys["student.tune"] and not {name, keys.alternative(name)} & keys.given.keys()


def asked(keys: Resolution) -> tuple[Any, ...]:
    """All that a choice may depend on, under which the experiments of a study share it."""
    deciding = "student.", "prior.", "sweep.temperature", "sweep.alpha_beta"
    names = sorted(keys.given.keys() - {"student.optimism"})
    given = [(name, keys.given[name]) for name in names if name.startswith(deciding)]
    return examples_of(keys), keys.draw, repr(given)


def sample_of(selection: Selection) -> Sample:
    """In an order that no seed changes. Its blocks are groups, or else stretches of time."""
    count = len(selection.labels)
    blocks = selection.groups
    if blocks is None and selection.times is not None:
        blocks = np.arange(count) * _STRETCHES // count
    order = np.random.default_rng(0).permutation(count)
    return Sample(selection.inputs, selection.labels, blocks).at(order)


def whether_to_tune(keys: Resolution, name: str) -> bool:
    """The rule of `student.tune`."""
    if keys.written(name) and not keys.has_table("data"):
        keys.refuse(name, "needs [data], whose rows choose the network")
    if keys.written(name) and keys.adaptive:
        keys.refuse(name, "chooses a fixed basis; remove this key or student.adapt")
    is_given = {"student.units", "student.centres"} & keys.given.keys()
    by_default = keys.has_table("data") and not (is_given or keys.adaptive)
    return keys.written(name) if name in keys.given else by_default


def _if_given(keys: Resolution, name: str) -> Any:
    """A key as written, or None in place of its default, which the choice replaces."""
    return keys.written(name) if name in keys.given else None


def _width(keys: Resolution) -> float:
    """With none given, the scales are the lengths themselves."""
    width, *others = set(keys.written("student.widths") or [1.0])
    if others:
        keys.refuse("student.widths", "student.tune needs units of one width")
    return width


def _starts(keys: Resolution) -> tuple[list[Process], Array | None]:
    """Where to search from, and which lengths move together: those of a category, or given ones."""
    selection, scales = examples_of(keys), _if_given(keys, "student.scales")
    columns, ties = np.unique(selection.columns, return_inverse=True)
    spreads = np.where(selection.is_level, 1.0, selection.inputs.std(axis=0))
    lengths = math.sqrt(len(columns)) * spreads
    if scales:
        lengths = _width(keys) * np.array(
            keys.one_for_each("student.inputs", "student.scales", scales)
        )
        ties[:] = 0
    kernels = [keys.written("student.kernel")] if "student.kernel" in keys.given else _KERNELS
    are_given = scales and keys.written("student.widths")
    return [Process(kernel, lengths) for kernel in kernels], None if are_given else ties


def tuned_recipe(keys: Resolution) -> Recipe:
    """That which holds the keys that are given."""
    layout = layouts.layout_of(keys, "student.centres")
    kind = _if_given(keys, "prior.kind") or "kernel"
    units = keys.written("student.units")
    most = units or min(_MOST_UNITS, _MOST_OUTPUTS // len(examples_of(keys).labels))
    if layout not in ("", "pivoted") and not units:
        keys.refuse("student.units", f'needed for centres = "{layout}"; only "pivoted" finds it')
    if units:
        layouts.require_enough_rows(keys, units)

    def build(process: Process, inputs: Array) -> Basis:
        scales = rounded(process.lengths)
        random = keys.random("student.centres")
        if layout == "pivoted":
            rows = random.permutation(inputs)[: 3 * most]
            candidates = Basis(rows, 1.0, kernel=process.kernel, scales=scales)
            enough = 0.0 if units else _UNEXPLAINED * process.ridge
            centres = rows[pivots(candidates, min(most, len(rows)), random, enough)]
        elif layout in layouts.FROM_ROWS:
            centres = placed(layout, inputs, min(most, len(inputs)), random, None)
        else:
            centres = keys["student.centres"]
        return Basis(centres, 1.0, kernel=process.kernel, scales=scales, prior_kind=kind)

    starts, ties = _starts(keys)
    is_the_process = ties is not None and (layout, kind, units) == ("pivoted", "kernel", None)
    ridge = None
    if not (is_open(keys, "prior.weights") or is_open(keys, "sweep.temperature")):
        ridge = given_temperature(keys) / keys.written("prior.weights") ** 2
    return Recipe(starts=starts, ties=ties, build=build, ridge=ridge, is_the_process=is_the_process)


def given_temperature(keys: Resolution) -> float:
    """The middle one of those above 0."""
    if keys.written("sweep.alpha_beta"):
        return 1 / geometric_mean(keys.written("sweep.alpha_beta"))
    return geometric_mean(
        [each for each in keys.written("sweep.temperature") or () if each] or [1e-12]
    )


def choice_of(keys: Resolution) -> Choice:
    """The tuned network. That is slow, so it is not begun once any key has been refused."""
    if (count := len(examples_of(keys).labels)) < FEWEST_ROWS:
        advice = "give student.units, sweep.examples and sweep.temperature"
        keys.refuse(
            "student.tune", f"{count} examples are too few, and {FEWEST_ROWS} are needed: {advice}"
        )

    def choose() -> Choice:
        if keys.problems:
            raise Unresolved
        labels = examples_of(keys).labels
        if abs(labels.mean()) > _OFF_CENTRE * labels.std():
            log.warning(
                "the label lies far from 0, which no unit expects: set data.standardise = true"
            )
        try:
            with one_blas_thread(), said_if_slow("tuning the network"):
                return tuned_recipe(keys).choose(sample_of(examples_of(keys)))
        except (ArithmeticError, ValueError) as error:
            keys.refuse("student.tune", f"no network could be chosen, as {error}")

    return keys.once(("choice", *asked(keys)), choose)


def rounded(values: Any) -> Any:
    """To four digits, so that a resolved spec is easy to read."""
    return np.vectorize(lambda value: float(f"{value:.4g}"))(values)


def _scales(keys: Resolution, _: str) -> tuple[float, ...]:
    return tuple(choice_of(keys).basis.scales / _width(keys))


def _widths(keys: Resolution, _: str) -> tuple[float, ...]:
    """Where the scales are given, this one number makes them the lengths that were chosen."""
    scales = _if_given(keys, "student.scales")
    width = choice_of(keys).basis.scales[0] / scales[0] if scales else 1.0
    return (float(width),) * keys["student.units"]


def _weights(keys: Resolution, name: str) -> float:
    """With the temperature, it makes the ridge that was chosen."""
    if keys.written("sweep.temperature") == (0,):
        keys.refuse(name, "needed, since at T = 0 no ridge can choose it")
    choice = choice_of(keys)
    temperature = choice.noise if is_open(keys, "sweep.temperature") else given_temperature(keys)
    return float(rounded(math.sqrt(temperature / choice.ridge)))


def _temperature(keys: Resolution, name: str) -> tuple[float]:
    if keys["prior.weights"] == math.inf:
        keys.refuse(name, "needed, since under a flat prior no ridge can choose it")
    return (float(rounded(choice_of(keys).ridge * keys["prior.weights"] ** 2)),)


def _examples(keys: Resolution, _: str) -> tuple[int, ...]:
    """No forecast goes beyond groups or a series, and a share of their rows may leave no test."""
    table, count = keys.table("data", Data), len(examples_of(keys).labels)
    sizes = [max(int(share * count), 1) for share in _SHARES]
    if table.groups or table.time:
        most = (later_rows if table.time else other_rows)(examples_of(keys)).most_examples
        sizes = [int(min(size, most)) for size in sizes if size < count] + [count]
    return tuple(dict.fromkeys(sizes))


def _training_sets(keys: Resolution, name: str) -> int:
    return int(np.clip(_SETS_EFFORT // keys["student.units"] ** 3, 12, keys.written(name)))


CHOSEN: dict[str, Rule] = {
    "student.kernel": lambda keys, _: choice_of(keys).basis.kernel,
    "student.scales": _scales,
    "student.widths": _widths,
    "prior.kind": lambda keys, _: "kernel",
    "prior.weights": _weights,
    "sweep.temperature": _temperature,
    "sweep.examples": _examples,
    "sweep.training_sets": _training_sets,
}
