"""The learning curve of a tuned table, beside its baselines and its forecast."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.marks import OPEN
from analysis.figures.names import short_name
from analysis.figures.scales import finish, log_scale
from analysis.figures.style import AS_TEXT, GREY, key
from analysis.predictions.tuned import RETUNED, as_measured
from simulate.models.tuned import measured_sizes
from simulate.spec.experiment import Spec

_TESTS = {"held_out": ("C0", "held out"), "forward": ("C1", "on later rows")}
_BASELINES = {
    "linear_rmse": (":", "linear regression"),
    "last_value_rmse": ("-.", "the last value"),
}


def plot_tuned_curve(spec: Spec, summary: pd.DataFrame, ax: Axes) -> Axes:
    """From the rows of one experiment's summary."""
    assert spec.data
    for ensemble, rows in summary.groupby("ensemble"):
        colour, label = _TESTS[str(ensemble)]
        measured = rows.dropna(subset="held_out_rmse")
        look: Any = OPEN | {"color": colour, "marker": "o", "elinewidth": 0.8, "zorder": 3}
        ax.errorbar(measured["P"], as_measured(measured), measured["held_out_rmse_se"], **look)
        key(ax, f"the network, {label}", marker="o", color=colour, **OPEN)
        for name, (style, words) in _BASELINES.items():
            if name in measured and measured[name].notna().any():
                ax.plot(measured["P"], measured[name], style, marker="_", color=colour, lw=0.8)
                key(ax, words, linestyle=style, linewidth=0.8)
        if RETUNED[0] in rows and len(later := rows.dropna(subset=RETUNED[0])) > 1:
            likely, low, high = (later[name] for name in RETUNED)
            ax.plot(later["P"], likely, "--", color=colour, linewidth=0.8)
            ax.fill_between(later["P"], low, high, color=colour, alpha=0.15, linewidth=0)
            key(ax, "forecast, and its 90% range", linestyle="--", linewidth=0.8)
    size = measured_sizes(spec)[-1]
    ax.axvline(size, color=GREY, linewidth=0.4, label=f"all {size:,} rows")
    log_scale(ax, "x")
    finish(ax, "training examples $P$", "RMSE")
    ax.set_ylabel(f"RMSE of {short_name(spec.data.label)}", **AS_TEXT)
    return ax
