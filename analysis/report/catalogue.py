"""Which figures a run gets, and their captions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from analysis.estimates.summary import leading
from analysis.figures import curves, gaps
from analysis.figures.distribution import distributions, plot_distribution
from analysis.figures.held_out import plot_held_out
from analysis.figures.networks import draw_networks
from simulate.ensembles import ENSEMBLES
from simulate.models.problem import Problem
from simulate.sets.training_sets import TrainingSets
from simulate.store.networks import networks_in

_SHOWN_EXAMPLES = 4096  # at most


class Entry(NamedTuple):
    name: str
    question: str
    caption: str
    draw: Callable[..., Axes]  # takes ax=


def catalogue(
    problem: Problem, summary: pd.DataFrame, networks: pd.DataFrame | None, tolerance: float
) -> Iterator[Entry]:
    """The figures that this summary, and these rows of the table `networks`, can fill."""
    if problem.experiment.data:
        yield from _held_out(problem, summary)
    if len(whole := summary[summary["ensemble"] != "held_out"]):
        yield from _against_the_limit(problem, whole, tolerance)
    if networks is not None:
        yield from _trained_networks(problem, leading(summary).iloc[0], networks)


def _held_out(problem: Problem, summary: pd.DataFrame) -> Iterator[Entry]:
    if problem.model.basis:
        yield Entry(
            "forecast",
            "What would more data buy?",
            "The mean predictor's error on rows that it was not trained on, in the label's own "
            "units. The band is the luck of the table itself, which the points share.",
            partial(plot_held_out, problem, summary),
        )
    if problem.model.basis or (summary["ensemble"] == "held_out").any():
        yield Entry(
            "held-out",
            "How does a network trained at T do on fresh rows?",
            "The held-out ε_g, which includes the thermal noise in the parameters.",
            partial(plot_held_out, problem, summary, column="eps_g"),
        )


def _against_the_limit(
    problem: Problem, summary: pd.DataFrame, tolerance: float
) -> Iterator[Entry]:
    comparable = summary[(summary["T"] > 0) & summary["eps_0"].notna()]
    quenched = leading(comparable, "quenched")
    if len(comparable):
        yield Entry(
            "ratio",
            "How close is eq. 18?",
            "The measured excess error over eq. 18's. Bars in every figure are one standard error.",
            partial(curves.plot_ratio, summary, tolerance=tolerance),
        )
    if (quenched["status"] != "improper").any() and problem.model.basis:
        yield Entry(
            "gap-map",
            "Where does it hold?",
            "The same ratio over α and T: theory in the background, measurements in the circles.",
            partial(gaps.plot_gap_map, problem, summary, tolerance=tolerance),
        )
    if quenched["gap_kappa"].notna().any():
        yield Entry(
            "causes",
            "Why does it fail?",
            "The three parts of the gap, which add up to it, on the curve of the furthest point.",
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
    if distributions(problem, summary):
        yield Entry(
            "distribution",
            "How much do training sets differ?",
            "How often one set's excess error exceeds a value, on the curve with the longest tail. "
            "The further the mean lies down a curve, the rarer are the sets that make it.",
            partial(plot_distribution, problem, summary),
        )
    if comparable["T"].nunique() > 1:
        yield Entry(
            "collapse",
            "Do the curves collapse onto the limit?",
            "In the limit the error depends on αβ alone. At fixed αβ, T grows in step with α.",
            partial(curves.plot_collapse, leading(summary)),
        )
    if problem.experiment.student.adaptive:
        yield Entry(
            "learning-coefficient",
            "How many parameters count?",
            "A regular network tends to q/2, and one with spare units to less.",
            partial(curves.plot_learning_coefficient, summary),
        )


def _trained_networks(problem: Problem, row: pd.Series, networks: pd.DataFrame) -> Iterator[Entry]:
    """Nothing, if the chains of this row of the summary failed on the first set."""
    own = networks[
        (networks["ensemble"] == row["ensemble"]) & (networks["method"] == row["method"])
    ]
    if own.empty:
        return
    experiment, examples = problem.experiment, None
    if ENSEMBLES[row["ensemble"]].draws_sets:
        sets = TrainingSets(
            ENSEMBLES[row["ensemble"]].population(problem.model), experiment.seed, range(1)
        )
        examples = sets.draw(0, min(int(row["P"]), _SHOWN_EXAMPLES))
    place = f"P = {row['P']}, T = {row['T']:.4g}"
    truth = "table" if experiment.data else "target"
    doubt = " Some chains at this point had not mixed." if row["status"] == "unmixed" else ""
    yield Entry(
        "networks",
        "What do the trained networks look like?",
        f"The {truth}, and networks drawn at {place} from the first set's chains.{doubt}",
        partial(draw_networks, experiment, networks_in(own), examples),
    )
