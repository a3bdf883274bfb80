"""The rule of `student.optimism`, which is measured unless it is given."""

import math
from typing import Any

import numpy as np

from simulate.common.progress import said_if_slow
from simulate.numerics.blas import one_blas_thread
from simulate.spec import layouts
from simulate.spec.data import examples_of
from simulate.spec.resolution import Resolution
from simulate.spec.tuned import (
    FEWEST_ROWS,
    asked,
    choice_of,
    given_temperature,
    is_open,
    rounded,
    sample_of,
    tuned_recipe,
)
from simulate.tuning.choosing import MOST_JUDGED, Choice, Recipe, optimism
from simulate.tuning.placing import placed
from simulate.tuning.process import Process
from theory.arrays import Array
from theory.basis import Basis

_NOTICEABLE = 0.005  # units per row, under which centres alone overfit by about as little


def measured_optimism(keys: Resolution, name: str) -> float | None:
    """Of whatever was chosen from the rows: all that `tune` chose, or else the centres."""
    if keys.written(name) and not keys.has_table("data"):
        keys.refuse(name, "needs [data]")
    if keys.written(name) or not keys.has_table("data") or keys.adaptive:
        return keys.written(name)
    count = len(examples_of(keys).labels)
    layout = layouts.layout_of(keys, "student.centres")
    choices = "student.scales", "prior.weights", "sweep.temperature"
    is_tuned = any(is_open(keys, each) for each in choices) or (
        keys["student.tune"] and layout in layouts.FROM_ROWS
    )
    is_placed = layout in layouts.FROM_ROWS and keys["student.units"] > _NOTICEABLE * count
    if not (is_tuned or is_placed) or not FEWEST_ROWS <= count <= MOST_JUDGED:
        return None

    def measure() -> float | None:
        recipe, choice = (
            (tuned_recipe(keys), choice_of(keys)) if is_tuned else _as_placed(keys, layout)
        )
        try:
            with one_blas_thread(), said_if_slow("choosing again without each fifth of the rows"):
                factor = optimism(recipe, choice, sample_of(examples_of(keys)))
        except (ArithmeticError, ValueError) as error:
            if is_tuned:
                keys.refuse("student.tune", f"no network suits four fifths of the rows, as {error}")
            return None  # and the theory has no leave-one-out error either
        return float(rounded(factor)) if 0 < factor < math.inf else None

    return keys.once((name, *asked(keys)), measure)


def _as_placed(keys: Resolution, layout: str) -> tuple[Recipe, Choice]:
    """A network that the spec gives whole, but for where its centres are."""
    widths, kernel = np.array(keys["student.widths"]), keys["student.kernel"]
    kind: Any = {
        "kernel": kernel,
        "scales": keys["student.scales"],
        "prior_kind": keys["prior.kind"],
    }

    def build(_: Process, inputs: Array) -> Basis:
        like = Basis(inputs[:1], widths[0], kernel=kernel, scales=kind["scales"])
        centres = placed(
            layout, inputs, min(len(widths), len(inputs)), keys.random("student.centres"), like
        )
        return Basis(centres, widths[: len(centres)], **kind)

    ridge = given_temperature(keys) / keys["prior.weights"] ** 2
    process = Process(kernel, np.ones(1))
    whole = Choice(process, Basis(keys["student.centres"], widths, **kind), ridge, math.nan)
    return Recipe(starts=[process], ties=None, build=build, ridge=ridge), whole
