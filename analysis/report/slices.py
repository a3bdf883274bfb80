"""The figures that compare a study's settings or draws. Each is a slice through the best."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from analysis.estimates.rows import label_columns, on_the_population
from analysis.figures.curves import plot_curves
from analysis.figures.draws import plot_draws
from analysis.figures.maps import plot_map
from analysis.figures.series import (
    held_fixed,
    other_dimensions,
    size_fixed,
    thinned,
    through,
    without_axes,
)
from analysis.figures.singular import plot_coefficients
from analysis.questions.coefficients import coefficients_by_units
from analysis.questions.ranking import best_row, choices, contenders, main_error
from analysis.report.entries import Entry, mean_differs, other_observables
from analysis.report.results import Results

_FEWEST_CELLS = 3  # along each side of a map


def varying_keys(summary: pd.DataFrame) -> list[str]:
    """The labels in which the settings differ."""
    rivals = contenders(summary)
    return [key for key in label_columns(rivals) if rivals[key].nunique() > 1]


def across_settings(results: Results, summary: pd.DataFrame, keys: list[str]) -> Iterator[Entry]:
    """Nothing, unless some `varying_keys` are given."""
    if not keys:
        return
    centre = best_row(summary)
    rivals = contenders(summary)
    against = [entry for key in keys for entry in _against(key, rivals, centre)]
    order = _other_observables(keys, summary, centre)
    if len(table := coefficients_by_units(results.study, results.summary)):
        yield Entry(
            "coefficients",
            "What does a spare unit cost?",
            "The learning coefficient and the singular fluctuation, at the largest P/T. A regular "
            "network has q/2 for both.",
            partial(plot_coefficients, table),
        )
    yield from [*against, *order] if choices(keys) else [*order, *against]
    yield from _ratios(keys, rivals, centre)
    yield from _map(keys, rivals, centre)

    size = size_fixed(summary)
    if summary[size].nunique() > 1:
        rows = thinned(through(rivals, centre, size, keys[0]), keys[0], centre)
        yield Entry(
            "generalisation",
            "How does the generalisation error fall?",
            f"The learning curves for values of {keys[0]}.",
            partial(plot_curves, rows, x=size, colour=keys[0]),
        )


def across_draws(results: Results, summary: pd.DataFrame) -> Iterator[Entry]:
    """Nothing, unless there are several draws of a learning curve."""
    size = size_fixed(summary)
    if results.study.draws > 1 and summary[size].nunique() > 1:
        centre, rivals = best_row(summary), contenders(summary)
        yield Entry(
            "draws",
            "How much do the draws differ?",
            "The mean over draws, whose bars include their scatter, and each draw's own curve.",
            partial(
                plot_draws,
                through(rivals, centre, size),
                through(contenders(without_axes(results.estimates.by_draw)), centre, size, "draw"),
                x=size,
            ),
        )


def _ratios(keys: list[str], summary: pd.DataFrame, centre: pd.Series) -> Iterator[Entry]:
    """For the first key of [inputs] that is varied."""
    size = size_fixed(summary)
    for key in [key for key in keys if key.startswith("inputs.")][:1]:
        rows = thinned(through(summary, centre, size, key), key, centre)
        if rows["ratio"].notna().any():
            yield Entry(
                "ratio",
                "How close is eq. 18?",
                f"The measured excess error over eq. 18's, for values of {key}.",
                partial(plot_curves, rows, x=size, y="ratio", colour=key),
            )


def _against(key: str, rivals: pd.DataFrame, centre: pd.Series) -> Iterator[Entry]:
    def slice_in(colours: list[str]) -> tuple[pd.DataFrame, str | None]:
        colour = next((name for name in colours if rivals[name].nunique() > 1), None)
        if not colour:
            return through(rivals, centre, key), None
        return thinned(through(rivals, centre, key, colour), colour, centre), colour

    name = key.replace(".", "-").replace("_", "-")
    others = other_dimensions(rivals, key)
    rows, colour = slice_in([size_fixed(rivals), *others])
    yield Entry(
        f"generalisation-by-{name}",
        f"How does the error depend on {key}?",
        "Points are measured, with one standard error, and lines are theory.",
        partial(plot_curves, rows, x=key, colour=colour),
    )
    if mean_differs(rows):
        yield Entry(
            f"mean-predictor-by-{name}",
            f"How does the mean predictor depend on {key}?",
            "The error of the thermal mean of the output, which leaves out the thermal noise.",
            partial(plot_curves, rows, x=key, y="eps_bayes", colour=colour),
        )
    rows, colour = slice_in([name for name in others if name in label_columns(rivals)])
    same_labels = rows["P"].nunique() == 1  # or the evidences are of different data
    if choices([key]) and same_labels and rows["log_evidence_se"].count() > 1:
        yield Entry(
            f"evidence-by-{name}",
            f"Which {key} does the evidence pick?",
            "The log probability of the labels, if their noise has variance T. Higher is better.",
            partial(plot_curves, rows, x=key, y="log_evidence", colour=colour),
        )


def _other_observables(keys: list[str], summary: pd.DataFrame, centre: pd.Series) -> list[Entry]:
    """Over the sweep's grid, for values of the first key."""
    whole = on_the_population(summary)
    rows = through(whole, centre, size_fixed(summary), held_fixed(summary), keys[0])
    if rows.empty:
        return []
    return list(other_observables(thinned(rows, keys[0], centre)))


def _map(keys: list[str], summary: pd.DataFrame, centre: pd.Series) -> Iterator[Entry]:
    """Over two keys, or else over the one key and the temperature."""
    sides = [*keys, held_fixed(summary)]
    sides = [name for name in sides if summary[name].nunique() >= _FEWEST_CELLS][:2]
    sides = sides if len(sides) == 2 else keys[:2]
    if len(sides) == 2:
        rows = through(contenders(summary), centre, *sides)
        yield Entry(
            "map",
            f"How do {sides[0]} and {sides[1]} act together?",
            "The error over both, with all else at the best setting.",
            partial(plot_map, rows, x=sides[0], y=sides[1], value=main_error(summary)),
        )
