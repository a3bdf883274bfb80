"""The rule of `student.optimism`, which is measured unless it is given."""

import math
from typing import Any

import numpy as np

from simulate.common.progress import said_if_slow
from simulate.numerics.blas import one_blas_thread
from simulate.spec import layouts
from simulate.spec.data import SELECTION
from simulate.spec.resolution import Resolution
from simulate.spec.tuned import (
    CHOICE,
    FEWEST_ROWS,
    asked,
    given_temperature,
    is_open,
    rounded,
    tuned_recipe,
)
from simulate.tuning.choosing import MOST_JUDGED, Choice, Recipe, optimism, sample_of
from simulate.tuning.placing import placed
from simulate.tuning.process import Process
from theory.arrays import Array
from theory.basis import Basis

_NOTICEABLE = 0.005  # units per row, under which centres alone flatter by about as little


def measured_optimism(spec: Resolution, key: str) -> float | None:
    """Of whatever was chosen from the rows: all that `tune` chose, or else the centres."""
    if spec.written(key) and not spec.has_table("data"):
        spec.refuse(key, "needs [data]")
    if spec.written(key) or not spec.has_table("data") or spec.adaptive:
        return spec.written(key)
    count = len(spec[SELECTION].labels)
    layout = layouts.layout_of(spec, "student.centres")
    choices = "student.scales", "prior.weights", "sweep.temperature"
    is_tuned = any(is_open(spec, each) for each in choices) or (
        spec["student.tune"] and layout in layouts.FROM_ROWS
    )
    is_placed = layout in layouts.FROM_ROWS and spec["student.units"] > _NOTICEABLE * count
    if not (is_tuned or is_placed) or not FEWEST_ROWS <= count <= MOST_JUDGED:
        return None

    def measure() -> float | None:
        recipe, choice = (
            (tuned_recipe(spec), spec[CHOICE]) if is_tuned else _as_placed(spec, layout)
        )
        try:
            with one_blas_thread(), said_if_slow("choosing again without each fifth of the rows"):
                factor = optimism(recipe, choice, sample_of(spec[SELECTION]))
        except (ArithmeticError, ValueError) as error:
            if is_tuned:
                spec.refuse("student.tune", f"no network suits four fifths of the rows, as {error}")
            return None  # and the theory has no leave-one-out error either
        return float(rounded(factor)) if 0 < factor < math.inf else None

    return spec.once((key, *asked(spec)), measure)


def _as_placed(spec: Resolution, layout: str) -> tuple[Recipe, Choice]:
    """A network that the spec gives whole, but for where its centres are."""
    widths, kernel = np.array(spec["student.widths"]), spec["student.kernel"] or "gaussian"
    kind: Any = {
        "kernel": kernel,
        "scales": spec["student.scales"],
        "prior_kind": spec["prior.kind"] or "independent",
    }

    def build(_: Process, inputs: Array) -> Basis:
        like = Basis(inputs[:1], widths[0], kernel=kernel, scales=kind["scales"])
        centres = placed(
            layout, inputs, min(len(widths), len(inputs)), spec.random("student.centres"), like
        )
        return Basis(centres, widths[: len(centres)], **kind)

    ridge = given_temperature(spec) / spec["prior.weights"] ** 2
    process = Process(kernel, np.ones(1))
    whole = Choice(process, Basis(spec["student.centres"], widths, **kind), ridge, math.nan)
    return Recipe(starts=[process], ties=None, build=build, ridge=ridge), whole
