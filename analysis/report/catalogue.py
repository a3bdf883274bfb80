"""Which figures a run gets, and their captions."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from analysis.estimates.rows import leading, on_the_population
from analysis.figures import gaps
from analysis.figures import learning_curves as plots
from analysis.figures.distribution import distributions, plot_distribution
from analysis.figures.fitted import plot_predictions
from analysis.figures.held_out import plot_forward, plot_held_out
from analysis.figures.networks import draw_networks
from analysis.figures.series import held_fixed, without_axes
from analysis.figures.spectrum import modes_of, plot_spectrum
from analysis.predictions.forecast import has_forecast, why_no_forecast
from analysis.report import slices
from analysis.report.data import fitted
from analysis.report.entries import (
    Entry,
    inputs_figure,
    learning_curves,
    mean_differs,
    other_observables,
)
from analysis.report.results import Results
from simulate.models.problem import Problem
from simulate.spec.study import in_words
from simulate.store.networks import networks_in
from simulate.tasks.ensembles import ENSEMBLES

_SHOWN_EXAMPLES = 4096  # at most
_WIDE = 0.5  # the standard deviation of the excess over sets, as a share of its mean


def catalogue(results: Results, networks: pd.DataFrame | None, tolerance: float) -> Iterator[Entry]:
    """Every figure that a run can fill: across its settings, and then of the one in focus.

    Args:
        networks: The table of that name, of the experiment in focus.
    """
    problem, rows = results.problem, results.rows
    summary = without_axes(results.summary)
    keys = slices.varying_keys(summary)
    labels = results.focus.labels
    which = "" if results.is_single else f" For {in_words(labels)}."

    def of_the_focus(entries: Iterable[Entry]) -> Iterator[Entry]:
        return (each._replace(caption=each.caption + which) for each in entries)

    yield from slices.across_settings(results, summary, keys)
    if problem.experiment.data and len(rows):
        yield from of_the_focus(_held_out_curves(problem, rows))
    whole = on_the_population(summary)
    if len(whole) and not keys:
        yield from learning_curves(whole, tolerance)
        if results.is_single:
            yield from _explanations(problem, on_the_population(rows), tolerance)
        yield from other_observables(whole)
    yield from slices.across_draws(results, summary)
    yield from of_the_focus(_spectrum(problem))
    if networks is not None and len(rows):
        yield from of_the_focus(_trained_networks(problem, leading(rows).iloc[0], networks))


def _held_out_curves(problem: Problem, summary: pd.DataFrame) -> Iterator[Entry]:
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
    if has_forecast(problem):
        fresh, error = ("groups", "diamond's bar") if data.groups else ("rows", "band")
        yield Entry(
            "forecast",
            f"How does it do on held-out {fresh}?"
            if why_no_forecast(data)
            else "What would more data buy?",
            f"The mean predictor's error on {fresh} that it was not trained on, in the label's own "
            f"units. The {error} is the table's own sampling error, which the points share.",
            partial(plot_held_out, problem, summary),
        )
    if network := fitted(problem):
        yield Entry(
            "predictions",
            "How close are its predictions?",
            "Each label against the prediction of a network that it had no part in.",
            partial(plot_predictions, network.held_out_predictions(), data.label),
            telling=has_forecast(problem),
        )
        yield inputs_figure(network)
    if has_forecast(problem) or (summary["ensemble"] == "held_out").any():
        yield Entry(
            "held-out",
            "How does a network trained at T do on fresh rows?",
            "The held-out ε_g, which includes the thermal noise in the parameters.",
            partial(plot_held_out, problem, summary, column="eps_g"),
            telling=not problem.model.regression or mean_differs(summary),
        )


def _spectrum(problem: Problem) -> Iterator[Entry]:
    """That of a fixed basis, or of a kernel."""
    if problem.model.regression and (count := np.isfinite(modes_of(problem.model)[0]).sum()):
        yield Entry(
            "spectrum",
            "Which parts of the target are learnt first?",
            "The eigenvalues of the features' second moments, and the target's power in each mode. "
            "By the replica theory, a mode is learnt once P times its eigenvalue passes the ridge.",
            partial(plot_spectrum, problem),
            telling=count > 1,
        )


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
    if problem.experiment.student.adaptive and summary["rlct"].notna().any():
        yield Entry(
            "learning-coefficient",
            "How many parameters count?",
            "A regular network's learning coefficient tends to q/2, and a singular one's to less.",
            partial(plots.plot_learning_coefficient, summary),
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
