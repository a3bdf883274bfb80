"""What a run on a table found: its error on new rows, groups or times, and what more would buy."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.estimates.closeness import series_column
from analysis.estimates.rows import leading
from analysis.forecast import as_rmse, forecast_curves, forecast_sizes, label_unit, why_no_forecast
from analysis.report.examples import in_quotes
from analysis.report.wording import estimate, place, with_error
from simulate.ensembles import FORWARD
from simulate.experiment import Data
from simulate.models.problem import Problem
from simulate.sets.selection import select

_LITTLE = 0.05  # as a share of the RMSE


def in_the_future(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    """The error on later rows, at the largest P that leaves a whole fifth of the series ahead."""
    data = problem.experiment.data
    assert data
    rows = leading(summary, FORWARD.name).query("status in ('ok', 'heavy_tail')")
    if rows.empty:
        yield from ["No point of the ensemble forward has a number."] * (
            FORWARD.name in {*summary["ensemble"]}
        )
        return
    table = FORWARD.table(data)
    roomy = rows[rows["P"] <= max(table.size - table.ahead, rows["P"].min())]
    name = "eps_bayes" if rows["eps_bayes_median"].notna().all() else "eps_g"
    best = roomy[roomy["P"] == roomy["P"].max()].sort_values(name).iloc[0]
    unit, moments = label_unit(problem.experiment), table.moments(best["P"])
    rmse, error = as_rmse(unit, best[name], best[f"{name}_se"])
    low, high = unit * np.sqrt(2 * best[[f"{name}_q05", f"{name}_q95"]].to_numpy(float))

    network = "the mean predictor" if name == "eps_bayes" else "a trained network"
    found = with_error(rmse, error) if len(moments) > 1 and error > 0 else f"{rmse:.4g}"
    yield (
        f"Trained on {best['P']:,} consecutive examples at T = {best['T']:.4g}, {network} has an "
        f"RMSE of {found} on the next {min(table.ahead, table.size - moments[0]):,}, in the units "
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
        f"its past. Nine in ten of those moments give from {low:.3g} to {high:.3g}."
    )
    if data.groups:
        yield "These later rows are of the same groups."


def opening(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    """The error on fresh data now, and with ten times the rows."""
    data = problem.experiment.data
    assert data
    curves = forecast_curves(problem)
    size, most = len(select(data).labels), forecast_sizes(data)[-1]
    label = _label(data)
    now = curves[(curves["P"] == size) & np.isfinite(curves["held_out_rmse"])]
    if now.empty:
        yield _measured_alone(problem, summary, label)
        return
    best = now.loc[now["held_out_rmse"].idxmin()]
    choice = ", the best of the sweep" if len(now) > 1 else ""
    fresh = "new groups" if data.groups else "rows among them" if data.time else "fresh data"
    yield (
        f"Trained on all {size:,} examples at T = {best['T']:.4g}{choice}, the mean predictor has "
        f"an RMSE of {_rmse(best)} on {fresh} (by {_leaving_out(data)}), in the units of {label}."
    )
    if data.groups:
        yield "The error bar counts groups, and not rows."
    if why_no_forecast(data):
        yield "There is no forecast for more rows, which would assume that they are independent."
        return
    last = curves.set_index(["curve", "P"], drop=False).loc[best["curve"], most]
    if not math.isfinite(last["held_out_rmse"]):
        yield f"There is no forecast for {last['P']:,} examples: {last['held_out_note']}."
        return
    gain = 1 - last["held_out_rmse"] / best["held_out_rmse"] if best["held_out_rmse"] else 0.0
    change = f"{abs(gain):.1%} {'less' if gain >= 0 else 'more'}"
    yield f"The forecast for this network on {last['P']:,} examples is {_rmse(last)}, or {change}."
    if last["held_out_note"]:
        yield f"That forecast is doubtful: {last['held_out_note']}."
    elif 0 <= gain < _LITTLE:
        yield "So more rows would buy it little, though more units or other widths might."


def curve_table(problem: Problem, summary: pd.DataFrame) -> tuple[str, pd.DataFrame] | None:
    """The RMSE at each size, measured and by theory, with a sentence that introduces it."""
    curves = forecast_curves(problem)
    held = series_column(problem.experiment)
    size, data = problem.model.population.size, problem.experiment.data
    assert data
    sizes = {*(point.examples for point in problem.experiment.grid), *forecast_sizes(data)}
    if curves["held_out_rmse"].isna().all():
        return None
    measured = leading(summary, "held_out").set_index([held, "P"])
    lines = []
    for _, row in curves[curves["P"].isin(sizes)].iterrows():
        simulated = ""
        if (row["curve"], row["P"]) in measured.index:
            simulated = estimate(measured.loc[row["curve"], row["P"]], "rmse")
        kind = "forecast" if row["P"] > size else _leaving_out(data) if row["P"] == size else ""
        theory = _rmse(row) + ("*" if row["held_out_note"] else "")
        if row["held_out_note"] and row["held_out_note"] == why_no_forecast(data):
            theory = ""
        if simulated or theory:
            lines.append((f"{row['T']:.4g}", f"{row['P']:,}", simulated, theory, kind))
    text = (
        "The mean predictor's held-out RMSE. A simulated error bar is for this table alone. The "
        "theory's is the luck of having these rows to test on, which is much the same at every P."
    )
    for note in dict.fromkeys(curves["held_out_note"][curves["P"].isin(sizes)]):
        text += (
            f" A star marks a doubt of the theory: {note}."
            if note not in ("", why_no_forecast(data))
            else ""
        )
    return text, pd.DataFrame(lines, columns=["T", "P", "simulated", "theory", ""])


def _measured_alone(problem: Problem, summary: pd.DataFrame, label: str) -> str:
    why = "the theory has no number here" if problem.model.basis else "that needs a fixed basis"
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


def _label(data: Data) -> str:
    selection = select(data)
    spread = selection.label_unit * selection.labels.std()
    return f"{in_quotes(data, data.label)}, whose standard deviation is {spread:.4g}"


def _leaving_out(data: Data) -> str:
    return "leave-one-group-out" if data.groups else "leave-one-out"


def _rmse(row: pd.Series) -> str:
    value = row["held_out_rmse"]
    return "none" if math.isnan(value) else with_error(value, row["held_out_rmse_se"])
