"""The columns of summary.csv and dynamics.csv: their order, and which of them apply to a run.

Users get only those that can apply. Inside the package a summary has every column, so that code
which reads one need not ask what kind of run it is of. `completed` leads from the one to the other.
"""

import math
from collections.abc import Iterator

import pandas as pd

from analysis.predictions.equilibrium import THEORIES
from analysis.predictions.in_time import THEORIES_IN_TIME
from analysis.predictions.theory import Theory
from simulate.models.problem import Problem
from simulate.observables import Observable, observables_of
from simulate.spec.tuned import NO_GIBBS
from simulate.store.tables import SAMPLES, ResultTable, layout_of

QUANTILES = {"median": 0.5, "q05": 0.05, "q25": 0.25, "q75": 0.75, "q95": 0.95}
EQUILIBRIUM = ["equilibrium", "equilibrium_se", "equilibrium_eps_t"]
_ERRORS = ("eps_g", "excess", "eps_t", "eps_bayes")
_ON_THE_GRID = ["alpha", "alpha_beta", "q"]
_TO_THE_LIMIT = ["ratio", "ratio_se", "gap", "gap_prior"]
_COUNTS = ["training_sets", "flagged_sets", "draws"]
_UPPER_TAIL = ["tail_index", "largest_share"]
_OF_STEPS = ["step_bias", "step_bias_se"]
_VERDICT = ["heavy_tails", "theory_note", "advice"]


def theories_of(layout: ResultTable) -> tuple[Theory, ...]:
    """Those that may stand beside a summary of the samples, or of the paths."""
    return THEORIES_IN_TIME if layout.in_time else THEORIES


def every_column(layout: ResultTable) -> list[str]:
    """In order: the point, its status, the errors, their theories, the rest, and diagnostics."""
    observables = observables_of(in_time=layout.in_time)
    errors = [each for each in observables if each.name in _ERRORS]
    others = [each for each in observables if each.name not in _ERRORS]
    columns = [
        *layout.keys,
        "status",
        *(name for each in errors for name in _mean_and_error(each)),
        *(EQUILIBRIUM if layout.in_time else ["rmse", "rmse_se"]),
        *(name for each in theories_of(layout) for name in each.columns),
        *_ON_THE_GRID,
        *([] if layout.in_time else _TO_THE_LIMIT),
        *(name for each in others for name in _mean_and_error(each)),
        *(name for each in observables for name in _quantiles(each)),
        *_COUNTS,
        "draw_share",
        *([] if layout.in_time else _UPPER_TAIL),
        "node_error",
        "z_exact",
        *_OF_STEPS,
        *diagnostics(layout).values(),
        *(each.note for each in observables if each.note),
        *_VERDICT,
    ]
    return list(dict.fromkeys(columns))


def applicable_columns(problem: Problem, layout: ResultTable, of_theories: pd.Index) -> set[str]:
    """Those that can have a value for one experiment, whatever its training sets.

    Args:
        of_theories: The columns that its theories gave.
    """
    experiment, model = problem
    methods = layout.methods_of(experiment)
    measured = layout.schema([experiment]).names
    columns = {*layout.keys, "status", *of_theories, *_COUNTS, *_VERDICT}
    columns |= {summed for name, summed in diagnostics(layout).items() if name in measured}
    for each in observables_of(in_time=layout.in_time):
        if each.applies(experiment, measured):
            columns |= {*_mean_and_error(each), *_quantiles(each)}
        if each.can_object(experiment):
            columns.add(each.note)

    has_exact = any(method.name == "exact" for method in methods)
    is_checked = has_exact and any(method.matches_exact for method in methods)
    groups = [
        (["rmse", "rmse_se"], "eps_bayes" in columns),
        (_TO_THE_LIMIT, "high_t" in columns and experiment.is_warm),
        (_UPPER_TAIL, experiment.draws_sets),
        (["node_error"], model.population.repeats > 1 and not experiment.student.endless),
        (["z_exact"], is_checked or "on_line" in columns),
        (_OF_STEPS, "step_bias" in measured),
        (EQUILIBRIUM, bool(SAMPLES.row_keys(experiment))),
    ]
    columns.update(*(names for names, applies in groups if applies))
    return columns if "high_t_prior" in columns else columns - {"gap_prior"}


def completed(table: pd.DataFrame) -> pd.DataFrame:
    """A summary, or a table of theory, with an empty column for each that it lacks."""
    require_temperatures(table)
    layout = layout_of(table)
    names = every_column(layout)
    if "status" not in table:
        names = [*(name for each in theories_of(layout) for name in each.columns), *_ON_THE_GRID]
    missing = {name: "" if _is_text(name) else math.nan for name in names if name not in table}
    return pd.concat([table, pd.DataFrame(missing, table.index)], axis=1) if missing else table


def require_temperatures(table: pd.DataFrame) -> None:
    """Raise ValueError for the summary or the samples of a tuned table."""
    if "trained_on" in table:
        raise ValueError(
            f"{NO_GIBBS}. `analysis.plot_held_out` draws its summary, and sorting that by "
            "held_out_rmse ranks its settings"
        )


def diagnostics(layout: ResultTable) -> dict[str, str]:
    """The columns of a summary that sum up the methods' own, by the names of those."""
    return {
        name: f"{name}_{statistic}" if statistic in ("min", "max") else name
        for name, statistic in layout.columns.items()
        if statistic
    }


def _mean_and_error(observable: Observable) -> tuple[str, str]:
    return observable.name, f"{observable.name}_se"


def _quantiles(observable: Observable) -> Iterator[str]:
    return (f"{observable.name}_{level}" for level in QUANTILES if observable.quantiles)


def _is_text(column: str) -> bool:
    return column in _VERDICT or column.endswith("_note")
