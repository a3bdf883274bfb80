"""What a run on a table found, what was read, and why its held-out errors may be optimistic."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.estimates.closeness import series_column
from analysis.estimates.rows import leading
from analysis.forecast import MULTIPLES, as_rmse, forecast_curves, label_unit
from analysis.report.wording import counted, estimate, place, with_error
from simulate.experiment import Data
from simulate.models.problem import Problem
from simulate.sets.selection import select
from simulate.study import Study

_LITTLE = 0.05  # as a share of the RMSE
_NOTICEABLE = 0.03  # units per row
_NAMED = 12  # of a longer list, the rest are only counted


def opening(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    """The error on fresh data now, and with ten times the rows."""
    data = problem.experiment.data
    assert data
    selection = select(data)
    curves = forecast_curves(problem)
    size = len(selection.labels)
    spread = selection.label_unit * selection.labels.std()
    label = f"{_column(data, data.label)}, whose standard deviation is {spread:.4g}"
    now = curves[(curves["P"] == size) & np.isfinite(curves["held_out_rmse"])]
    if now.empty:
        yield _measured_alone(problem, summary, label)
        return
    best = now.loc[now["held_out_rmse"].idxmin()]
    choice = ", the best of the sweep" if len(now) > 1 else ""
    yield (
        f"Trained on all {size:,} examples at T = {best['T']:.4g}{choice}, the mean predictor has "
        f"an RMSE of {_rmse(best)} on fresh data (by leave-one-out), in the units of {label}."
    )
    last = curves.set_index(["curve", "P"], drop=False).loc[best["curve"], MULTIPLES[-1] * size]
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
    size = problem.model.population.size
    sizes = {point.examples for point in problem.experiment.grid} | {size * n for n in MULTIPLES}
    if curves["held_out_rmse"].isna().all():
        return None
    measured = leading(summary, "held_out").set_index([held, "P"])
    lines = []
    for _, row in curves[curves["P"].isin(sizes)].iterrows():
        simulated = ""
        if (row["curve"], row["P"]) in measured.index:
            simulated = estimate(measured.loc[row["curve"], row["P"]], "rmse")
        kind = "forecast" if row["P"] > size else "leave-one-out" if row["P"] == size else ""
        theory = _rmse(row) + ("*" if row["held_out_note"] else "")
        lines.append((f"{row['T']:.4g}", f"{row['P']:,}", simulated, theory, kind))
    text = (
        "The mean predictor's held-out RMSE. A simulated error bar is for this table alone. The "
        "theory's is the luck of having these rows to test on, which is much the same at every P."
    )
    for note in dict.fromkeys(curves["held_out_note"][curves["P"].isin(sizes)]):
        text += f" A star marks a doubt of the theory: {note}." if note else ""
    return text, pd.DataFrame(lines, columns=["T", "P", "simulated", "theory", ""])


def notes(study: Study) -> list[str]:
    """The sentences of `what_was_read` and `optimistic`, each once, for any data in a study."""
    most_units: dict[Data, int] = {}
    for member in study.experiments:
        if data := member.spec.data:
            most_units[data] = max(most_units.get(data, 0), member.spec.student.units)
    said = [(*what_was_read(data), *optimistic(data, units)) for data, units in most_units.items()]
    return list(dict.fromkeys(itertools.chain(*said)))


def what_was_read(data: Data) -> Iterator[str]:
    """The rows, the inputs and the label, and all that was left out."""
    table = data.table
    selection = select(data)
    header = "" if table.named else ", with no header"
    shape = f"{counted(len(table.frame), 'row')} of {counted(len(table.names), 'column')}"
    yield f"Read from {table.source}: {shape}{header}."
    inputs = [_column(data, name) for name in selection.input_names]
    subject = "input is" if len(inputs) == 1 else f"{len(inputs):,} inputs are"
    yield f"The label is {_column(data, data.label)}, and the {subject} {_some(inputs)}."
    if data.standardise:
        yield "Each is standardised, and T, the widths, the prior and every ε are in those units."
    if unused := [name for name in table.names if name not in (*data.inputs, data.label)]:
        yield f"Not used: {_some([_column(data, name) for name in unused])}."
    if table.passed_over:
        yield f"Passed over as titles, units or comments: {_some(table.passed_over)}."
    lost = [f"the first {max(data.lags):,} for want of a lag"] if data.lags else []
    if selection.incomplete:
        lost.append(f"{selection.incomplete:,} with a missing value")
    if lost:
        examples = counted(len(selection.labels), "example")
        yield f"That gives {examples}, having dropped {' and '.join(lost)}."


def optimistic(data: Data, units: int) -> Iterator[str]:
    """Why held-out rows may be more like the training rows than fresh data would be."""
    selection = select(data)
    if len(selection.distinct_inputs) < len(selection.labels):
        rows = pd.DataFrame(selection.inputs).assign(label=selection.labels)
        if repeated := int(rows.duplicated().sum()):
            yield (
                f"Exact repeats of an earlier example make up {repeated:,} of the {len(rows):,}. "
                "If those are copies and not fresh measurements, held-out errors are optimistic, "
                "since a row's twin may have been trained on."
            )
    if (share := units / len(selection.labels)) > _NOTICEABLE:
        yield (
            "If the centres were placed by these rows, as they are by default, then they suit the "
            "held-out rows better than fresh ones. That can lower the RMSE by up to about "
            f"{min(share, 1) / 2:.0%}, half the units per row, which no error bar includes."
        )
    if data.lags:
        yield (
            "The examples of a time series overlap, and held-out rows lie among the training rows "
            "in time. So their errors, and the error bars, are optimistic for the series' future."
        )


def _measured_alone(problem: Problem, summary: pd.DataFrame, label: str) -> str:
    why = "the theory has no number here" if problem.model.basis else "that needs a fixed basis"
    rows = leading(summary, "held_out").query("status == 'ok'")
    if rows.empty:
        return f"No held-out point is ok, and there is no forecast: {why}."
    last = rows[rows["P"] == rows["P"].max()]
    best = last.loc[last["eps_g"].idxmin()]
    rmse = with_error(*as_rmse(label_unit(problem.experiment), best["eps_g"], best["eps_g_se"]))
    return (
        f"At {place(best)}, a trained network has an RMSE of {rmse} on held-out rows, in the "
        f"units of {label}. There is no forecast for more rows: {why}."
    )


def _rmse(row: pd.Series) -> str:
    value = row["held_out_rmse"]
    return "none" if math.isnan(value) else with_error(value, row["held_out_rmse_se"])


def _column(data: Data, name: str) -> str:
    return f'"{name}"' if data.table.named else f"column {name}"


def _some(items: list[str]) -> str:
    more = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return ", ".join(items[:_NAMED]) + more
