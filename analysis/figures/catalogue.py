"""Which figures a run gets, and their captions."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from analysis.figures import curves, gaps
from analysis.figures.networks import plot_networks
from analysis.summary import leading
from simulate.experiment import Spec
from simulate.spec.loading import load_spec
from simulate.trajectory import train

_PICTURE_EXAMPLES, _PICTURE_STEPS = 4096, 512  # at most, so that a report stays quick


class Entry(NamedTuple):
    name: str
    question: str
    caption: str
    draw: Callable[..., Axes]  # takes ax=


def catalogue(spec: Spec, summary: pd.DataFrame, tolerance: float) -> Iterator[Entry]:
    comparable = summary[(summary["T"] > 0) & summary["eps_0"].notna()]
    quenched = leading(comparable, "quenched")
    if len(comparable):
        yield Entry(
            "ratio",
            "How close is eq. 18?",
            "The measured excess error over eq. 18's. Bars in every figure are one standard error.",
            partial(curves.plot_ratio, summary, tolerance=tolerance),
        )
    if (quenched["status"] != "improper").any() and not spec.student.adaptive:
        yield Entry(
            "gap-map",
            "Where does it hold?",
            "The same ratio over α and T: theory in the background, measurements in the circles.",
            partial(gaps.plot_gap_map, spec, summary, tolerance=tolerance),
        )
    if quenched["gap_kappa"].notna().any():
        yield Entry(
            "causes",
            "Why does it fail?",
            "The three parts of the gap, which add up to it, on the curve where it is largest.",
            partial(gaps.plot_causes, summary),
        )
    yield Entry(
        "generalisation",
        "How does the generalisation error fall?",
        "Points are measured, and lines are theory.",
        partial(curves.plot_generalisation, summary),
    )
    yield Entry(
        "training",
        "What is the training error?",
        "In the high-temperature limit it equals the generalisation error.",
        partial(curves.plot_training, summary),
    )
    if summary["eps_0"].notna().all():
        yield Entry(
            "excess",
            "How fast is the best network approached?",
            "Eq. 18 is a power law in P at fixed T, and a constant at fixed αβ.",
            partial(curves.plot_excess, summary),
        )
    if comparable["T"].nunique() > 1:
        yield Entry(
            "collapse",
            "Do the curves collapse onto the limit?",
            "In the limit the error depends on αβ alone. At fixed αβ, T grows in step with α.",
            partial(curves.plot_collapse, leading(summary)),
        )
    if spec.student.adaptive:
        yield Entry(
            "learning-coefficient",
            "How many parameters count?",
            "A regular network tends to q/2, and one with spare units to less.",
            partial(curves.plot_learning_coefficient, summary),
        )
        if spec.student.inputs <= 2:
            with contextlib.suppress(ArithmeticError):  # the table flags that point, and says why
                yield _picture(spec, leading(summary))


def _picture(spec: Spec, rows: pd.DataFrame) -> Entry:
    """Networks are not stored, so train again on the first set, at the first point of the grid."""
    row = rows.iloc[0]
    size, heat = min(int(row["P"]), _PICTURE_EXAMPLES), row["T"]
    capped = {
        f"sampler.{key}": _PICTURE_STEPS
        for key in ("steps", "warmup")
        if getattr(spec.sampler, key)
    }
    trajectory = train(load_spec(spec, capped), size, heat, row["method"], ensemble=row["ensemble"])
    caption = (
        f"The target, and networks drawn at P = {size}, T = {heat:.4g} from the first set's chains"
    )
    caption += "." if trajectory.averages["status"] == "ok" else ", which had not mixed."
    return Entry(
        "networks",
        "What do the trained networks look like?",
        caption,
        partial(plot_networks, spec, trajectory),
    )
