"""What a run on a table found: its error on new rows, groups or times, and what more would buy."""

import contextlib
import functools
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.estimates.rows import leading
from analysis.predictions.forecast import (
    as_rmse,
    forecast_curves,
    forecast_sizes,
    forward_tasks,
    holds_out_any_rows,
    label_unit,
    straight_line,
    why_no_forecast,
)
from analysis.report.examples import in_quotes
from analysis.report.wording import place, with_error
from simulate.common.errors import SpecError
from simulate.fitted import FittedNetwork
from simulate.models.problem import Problem
from simulate.spec.data import Data
from simulate.tables.selection import select
from simulate.tasks.ensembles import FORWARD, later_rows

_LITTLE = 0.05  # as a share of the RMSE


def in_the_future(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    """The error on later rows, at the largest P that leaves a whole fifth of the series ahead."""
    data = problem.experiment.data
    assert data
    rows = leading(summary, FORWARD.name).query("status in ('ok', 'heavy_tail')")
    if rows.empty:
        if (summary["ensemble"] == FORWARD.name).any():
            yield "No point of the ensemble forward has a number."
        return
    table = later_rows(select(data))
    roomy = rows[rows["P"] <= max(table.rows_listed - table.ahead, rows["P"].min())]
    name = "eps_bayes" if rows["eps_bayes_median"].notna().all() else "eps_g"
    best = roomy[roomy["P"] == roomy["P"].max()].sort_values(name).iloc[0]
    unit, tasks = label_unit(problem.experiment), forward_tasks(problem.experiment, best["P"])
    moments = np.concatenate([task.moments(best["P"]) for task in tasks])
    rmse, error = as_rmse(unit, best[name], best[f"{name}_se"])
    low, high = unit * np.sqrt(2 * best[[f"{name}_q05", f"{name}_q95"]].to_numpy(float))

    tested = min(table.ahead, table.rows_listed - moments[0])
    network = "the mean predictor" if name == "eps_bayes" else "a trained network"
    found = with_error(rmse, error) if len(moments) > 1 and error > 0 else f"{rmse:.4g}"
    yield (
        f"Trained on {best['P']:,} consecutive examples at T = {best['T']:.4g}, {network} has an "
        f"RMSE of {found} on the next {tested:,}, in the units "
        f"of {_label(data)}."
    )
    if math.isfinite(last := best["last_value_rmse"]):
        better = ", which is better" if last < rmse else ""
        yield f"Repeating the last value gives {last:.4g} on the same stretches{better}."
    if len(moments) == 1:
        yield "That is one split of this series, so it has no error bar."
        return
    covers = (
        "The error bar covers only"
        if error > 0
        else "It has no error bar, for it depends so much on"
    )
    yield (
        f"{covers} the choice of the moment of splitting this series, and its future may be unlike "
        "its past."
    )
    if math.isfinite(low):
        yield f"Nine in ten of those moments give from {low:.3g} to {high:.3g}."
    if data.groups:
        yield "These later rows are of the same groups."


def opening(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    """The error on fresh data now, beside that of simpler rules, and what more rows would buy."""
    data = problem.experiment.data
    assert data
    if not holds_out_any_rows(problem):
        return
    if (best := best_now(problem)) is None:
        yield _measured_alone(problem, summary, _label(data))
        return
    choice = ""
    if len(problem.experiment.curves) > 1:
        choice = f" at T = {best['T']:.4g}, the best of the sweep"
    fresh = "new groups" if data.groups else "rows among them" if data.is_a_series else "fresh data"
    counting = ", and the error bar counts groups" if data.groups else ""
    yield (
        f"Trained on all {best['P']:,} examples{choice}, the network predicts "
        f"{in_quotes(data, data.label)} with an RMSE of {_rmse(best)} on {fresh} "
        f"(by {_leaving_out(data)}{counting})."
    )
    if note := best["held_out_note"]:
        yield f"Note that {note}."
    line = straight_line(data)
    rival = f", and linear regression {line:.4g}" if math.isfinite(line) else ""
    better = ", which is better" if line < best["held_out_rmse"] else ""
    yield f"Always giving the mean has an RMSE of {_spread(data):.4g}{rival}{better}."
    if why_no_forecast(data):
        yield "There is no forecast for more rows, which would assume that they are independent."
        return
    curve = forecast_curves(problem).query("curve == @best.curve").set_index("P", drop=False)
    twice, most = curve.loc[2 * best["P"]], curve.loc[forecast_sizes(data)[-1]]
    yield from _for_this_network(best, twice, most)


def best_now(problem: Problem) -> pd.Series | None:
    """The row of `forecast_curves` with the least error at the table's own size, if any has one."""
    curves = forecast_curves(problem)
    is_now = (curves["P"] == problem.model.population.size) & np.isfinite(curves["held_out_rmse"])
    return curves.loc[curves["held_out_rmse"][is_now].idxmin()] if is_now.any() else None


def _for_this_network(now: pd.Series, twice: pd.Series, most: pd.Series) -> Iterator[str]:
    if not math.isfinite(most["held_out_rmse"]):
        yield f"There is no forecast for {most['P']:,} examples: {most['held_out_note']}."
        return
    gain = 1 - most["held_out_rmse"] / now["held_out_rmse"] if now["held_out_rmse"] else 0.0
    change = f"{abs(gain):.1%} {'less' if gain >= 0 else 'more'}"
    yield (
        f"The forecast for this network on {most['P']:,} examples is {_rmse(most)}, or {change}, "
        f"and on {twice['P']:,} it is {_rmse(twice)}."
    )
    if most["held_out_note"] not in ("", now["held_out_note"]):
        yield f"That forecast is doubtful: {most['held_out_note']}."
    elif 0 <= gain < _LITTLE:
        yield "So more rows would buy these units little, though they might help a tuned network."


def _measured_alone(problem: Problem, summary: pd.DataFrame, label: str) -> str:
    why = (
        "the theory has no number here" if problem.model.regression else "that needs a fixed basis"
    )
    rows = leading(summary, "held_out").query("status == 'ok'")
    if rows.empty:
        return f"No held-out point is ok, and there is no forecast: {why}."
    last = rows[rows["P"] == rows["P"].max()]
    best = last.loc[last["eps_g"].idxmin()]
    rmse = with_error(*as_rmse(label_unit(problem.experiment), best["eps_g"], best["eps_g_se"]))
    return (
        f"At {place(best)}, a trained network has an RMSE of {rmse} on what this table holds out, "
        f"in the units of {label}. There is no forecast for more rows: {why}."
    )


@functools.lru_cache(maxsize=1)
def fitted(problem: Problem) -> FittedNetwork | None:
    """The network that the report opens with, if there is one."""
    best = best_now(problem)
    if best is not None or (problem.model.regression and not holds_out_any_rows(problem)):
        with contextlib.suppress(SpecError):  # one row alone fixes some weights
            return FittedNetwork(problem.experiment, None if best is None else best["T"])
    return None


def _label(data: Data) -> str:
    return f"{in_quotes(data, data.label)}, whose standard deviation is {_spread(data):.4g}"


def _spread(data: Data) -> float:
    return select(data).label_unit * float(select(data).labels.std())


def _leaving_out(data: Data) -> str:
    return "leave-one-group-out" if data.groups else "leave-one-out"


def _rmse(row: pd.Series) -> str:
    value = row["held_out_rmse"]
    return "none" if math.isnan(value) else with_error(value, row["held_out_rmse_se"])
