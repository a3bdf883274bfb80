"""A figure of the report, and the entries that need nothing but a summary."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from analysis.estimates.rows import is_of_a_table, leading, with_questions
from analysis.figures import learning_curves as plots
from analysis.figures.curves import plot_curves
from analysis.figures.fitted import plot_importances
from analysis.figures.series import held_fixed
from simulate.fitted import FittedNetwork

_ALIKE = 0.05  # two errors that differ by under this share would give the same figure
_WHOLE_TABLE = " The whole table includes the rows trained on, so fresh rows do worse."


class Entry(NamedTuple):
    """A figure. One that is not `telling` can be drawn, but says nothing that the others do not."""

    name: str
    question: str
    caption: str
    draw: Callable[..., Axes]  # takes ax=
    telling: bool = True


def inputs_figure(network: FittedNetwork, which: str = "") -> Entry:
    """That of a table's network, with a sentence on `which` experiment it is of."""
    return Entry(
        "inputs",
        "Which inputs matter?",
        "How far predictions move when one input is shuffled, in the label's own units. Inputs "
        f"that go together can stand in for each other.{which}",
        partial(plot_importances, network),
        telling=len(network.importances) > 1,
    )


def mean_differs(rows: pd.DataFrame) -> bool:
    """Whether the mean predictor's error is known, and anywhere unlike ε_g."""
    return bool((rows["eps_bayes"] < (1 - _ALIKE) * rows["eps_g"]).any())


def learning_curves(summary: pd.DataFrame, tolerance: float) -> Iterator[Entry]:
    """The figures that need nothing but a summary."""
    comparable = summary[(summary["T"] > 0) & summary["eps_0"].notna() & summary["q"].notna()]
    x = "P" if summary["P"].nunique() > 1 or summary["T"].nunique() == 1 else "T"
    against = partial(plot_curves, summary, x=x)
    is_curve = summary[x].nunique() > 1
    caveat = _WHOLE_TABLE if is_of_a_table(summary) else ""
    if len(comparable):
        yield Entry(
            "ratio",
            "How close is eq. 18?",
            "The measured excess error over eq. 18's. Bars in every figure are one standard error.",
            partial(plots.plot_ratio, summary, tolerance=tolerance),
            telling=summary["ratio"].notna().any(),
        )
    yield Entry(
        "generalisation",
        "How does the generalisation error fall?",
        "Points are measured, and lines are the theories that explain them." + caveat,
        against,
    )
    if summary["eps_0"].notna().all():
        yield Entry(
            "excess",
            "How fast is the best network approached?",
            "Lines are the theories that explain the points. Eq. 18 falls as T/P.",
            partial(against, y="excess"),
            telling=is_curve and (summary["eps_0"] > _ALIKE * summary["eps_g"]).any(),
        )
    if mean_differs(summary):
        yield Entry(
            "mean-predictor",
            "How good is the mean predictor?",
            "The error of the thermal mean of the output: for a fixed basis, ridge regression."
            + caveat,
            partial(against, y="eps_bayes"),
            telling=is_curve,
        )
    yield Entry(
        "training",
        "What is the training error?",
        "In the high-temperature limit it is the generalisation error, plus any noise's s²/2.",
        partial(against, y="eps_t"),
        telling=is_curve and ((summary["eps_t"] / summary["eps_g"] - 1).abs() > _ALIKE).any(),
    )
    if comparable["T"].nunique() > 1:
        yield Entry(
            "collapse",
            "Do the curves collapse onto the limit?",
            "In the limit the error depends on αβ alone. At fixed αβ, T grows in step with α.",
            partial(plots.plot_collapse, leading(summary)),
            telling=held_fixed(comparable) == "alpha_beta" and summary["P"].nunique() > 1,
        )


def other_observables(rows: pd.DataFrame) -> Iterator[Entry]:
    """Those that have a question, against P or, if that varies less, against αβ."""
    x = "P" if rows["P"].nunique() >= rows["alpha_beta"].nunique() else "alpha_beta"
    for each in with_questions(rows):
        values = rows[each.name]
        varies = values.max() - values.min() > _ALIKE * values.abs().max()
        draw = partial(plot_curves, rows, x=x, y=each.name)
        yield Entry(each.name, each.question, each.caption, draw, telling=varies)
