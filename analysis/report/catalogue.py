"""Which figures a run gets, and their captions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from analysis.estimates.rows import is_of_a_table, leading, on_the_population, with_questions
from analysis.figures import gaps
from analysis.figures import learning_curves as plots
from analysis.figures.curves import plot_curves
from analysis.figures.distribution import distributions, plot_distribution
from analysis.figures.fitted import plot_importances, plot_predictions
from analysis.figures.held_out import plot_forward, plot_held_out
from analysis.figures.networks import draw_networks
from analysis.figures.series import held_fixed
from analysis.figures.spectrum import plot_spectrum
from analysis.predictions.forecast import why_no_forecast
from analysis.report.data import fitted
from simulate.models.problem import Problem
from simulate.store.networks import networks_in
from simulate.tasks.ensembles import ENSEMBLES
from theory.students.whitening import resolved_modes

_SHOWN_EXAMPLES = 4096  # at most
_ALIKE = 0.05  # two errors that differ by under this share would give the same figure
_WHOLE_TABLE = " The whole table includes the rows trained on, so fresh rows do worse."
_WIDE = 0.5  # the standard deviation of the excess over sets, as a share of its mean


class Entry(NamedTuple):
    """A figure. One that is not `telling` can be drawn, but says nothing that the others do not."""

    name: str
    question: str
    caption: str
    draw: Callable[..., Axes]  # takes ax=
    telling: bool = True


def catalogue(
    problem: Problem, summary: pd.DataFrame, networks: pd.DataFrame | None, tolerance: float
) -> Iterator[Entry]:
    """The figures that this summary, and these rows of the table `networks`, can fill."""
    if problem.experiment.data:
        yield from held_out_curves(problem, summary)
    if len(whole := on_the_population(summary)):
        yield from learning_curves(whole, tolerance)
        yield from _explanations(problem, whole, tolerance)
        yield from other_observables(whole)
    yield from spectrum(problem)
    if networks is not None:
        yield from _trained_networks(problem, leading(summary).iloc[0], networks)


def mean_differs(rows: pd.DataFrame) -> bool:
    """Whether the mean predictor's error is known, and anywhere unlike ε_g."""
    return bool((rows["eps_bayes"] < (1 - _ALIKE) * rows["eps_g"]).any())


def held_out_curves(problem: Problem, summary: pd.DataFrame) -> Iterator[Entry]:
    """The figures of a table's errors on fresh rows."""
    data = problem.experiment.data
    assert data
    if summary.query("ensemble == 'forward'")["rmse"].notna().any():
        yield Entry(
            "forward",
            "How well is the future predicted?",
            "The mean predictor's error on the fifth of the series that follows its training rows, "
            "in the label's own units. The bars cover only the choice of moment in this series.",
            partial(plot_forward, problem, summary),
        )
    if problem.model.basis:
        fresh, luck = ("groups", "diamond's bar") if data.groups else ("rows", "band")
        yield Entry(
            "forecast",
            f"How does it do on held-out {fresh}?"
            if why_no_forecast(data)
            else "What would more data buy?",
            f"The mean predictor's error on {fresh} that it was not trained on, in the label's own "
            f"units. The {luck} is the luck of the table itself, which the points share.",
            partial(plot_held_out, problem, summary),
        )
    if network := fitted(problem):
        yield Entry(
            "predictions",
            "How close are its predictions?",
            "Each label against the prediction of a network that was not trained on it, nor on its "
            "group. The network's units and scales were chosen with it.",
            partial(plot_predictions, network),
        )
        yield Entry(
            "inputs",
            "Which inputs matter?",
            "How far predictions move when one input is shuffled, in the label's own units. Inputs "
            "that go together can stand in for each other.",
            partial(plot_importances, network),
            telling=len(network.importances) > 1,
        )
    if problem.model.basis or (summary["ensemble"] == "held_out").any():
        yield Entry(
            "held-out",
            "How does a network trained at T do on fresh rows?",
            "The held-out ε_g, which includes the thermal noise in the parameters.",
            partial(plot_held_out, problem, summary, column="eps_g"),
            telling=not problem.model.basis or mean_differs(summary),
        )


def spectrum(problem: Problem) -> Iterator[Entry]:
    """That of a fixed basis."""
    if (basis := problem.model.basis) and resolved_modes(basis.spectrum, basis.norms).any():
        yield Entry(
            "spectrum",
            "Which parts of the target are learnt first?",
            "The eigenvalues of the features' second moments, and the target's power in each mode. "
            "By the replica theory, a mode is learnt once P times its eigenvalue passes the ridge.",
            partial(plot_spectrum, problem),
            telling=basis.rank > 1,
        )


def learning_curves(summary: pd.DataFrame, tolerance: float) -> Iterator[Entry]:
    """The figures that need nothing but a summary."""
    comparable = summary[(summary["T"] > 0) & summary["eps_0"].notna()]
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


def _explanations(problem: Problem, summary: pd.DataFrame, tolerance: float) -> Iterator[Entry]:
    quenched = leading(summary[(summary["T"] > 0) & summary["eps_0"].notna()], "quenched")
    miss = (quenched["ratio"] - 1).abs()
    if (quenched["status"] != "improper").any() and problem.model.linear:
        is_plane = min(quenched["P"].nunique(), quenched[held_fixed(quenched)].nunique()) > 1
        yield Entry(
            "gap-map",
            "Where does eq. 18 hold?",
            "The ratio over α and T: theory in the background, measurements in the circles.",
            partial(gaps.plot_gap_map, problem, summary, tolerance=tolerance),
            telling=is_plane and miss.min() <= tolerance < miss.max(),
        )
    if len(quenched.dropna(subset=["ratio", "gap_kappa"])):
        yield Entry(
            "causes",
            "Why does eq. 18 fail?",
            "The three parts of the gap, which add up to it, on the curve of the furthest point.",
            partial(gaps.plot_causes, summary),
            telling=quenched["P"].nunique() > 1 and miss.max() > tolerance,
        )
    if found := distributions(problem, summary):
        yield Entry(
            "distribution",
            "How much do training sets differ?",
            "How often one set's excess error exceeds a value, on the curve with the longest tail. "
            "The further the mean lies down a curve, the rarer are the sets that make it.",
            partial(plot_distribution, problem, summary),
            telling=max(each.spread for each in found.values()) > _WIDE,
        )
    if problem.experiment.student.adaptive:
        yield Entry(
            "learning-coefficient",
            "How many parameters count?",
            "A regular network's learning coefficient tends to q/2, and a singular one's to less.",
            partial(plots.plot_learning_coefficient, summary),
            telling=summary["rlct"].notna().any(),
        )


def _trained_networks(problem: Problem, row: pd.Series, networks: pd.DataFrame) -> Iterator[Entry]:
    """Nothing, if the chains of this row of the summary failed on the first set."""
    own = networks[
        (networks["ensemble"] == row["ensemble"]) & (networks["method"] == row["method"])
    ]
    if own.empty:
        return
    experiment = problem.experiment
    examples = None
    if (ensemble := ENSEMBLES[row["ensemble"]]).draws_sets:
        examples = problem.task(ensemble).examples(
            experiment.seed, 0, min(int(row["P"]), _SHOWN_EXAMPLES)
        )
    place = f"P = {row['P']}, T = {row['T']:.4g}"
    truth = "table" if experiment.data else "target"
    doubt = " Some chains at this point had not mixed." if row["status"] == "unmixed" else ""
    yield Entry(
        "networks",
        "What do the trained networks look like?",
        f"The {truth}, and networks drawn at {place} from the first set's chains.{doubt}",
        partial(draw_networks, experiment, networks_in(own, experiment.student), examples),
    )
