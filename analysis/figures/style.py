"""The look that the figures share, and how measured points are drawn."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from simulate.methods import METHODS

GREY = "0.3"
SYMBOLS = {"T": "$T$", "P": "$P$", "alpha": r"$\alpha$", "alpha_beta": r"$\alpha\beta$"}
_LARGEST_SHOWN = 1e100  # the ticks of a longer log axis can overflow
_STYLE: Any = {
    "figure.figsize": (6.4, 3.9),
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # TrueType, which journals ask for
}


def styled() -> AbstractContextManager[None]:
    return mpl.rc_context(_STYLE)


def new_axes(**options: Any) -> Any:
    """Axes that pyplot does not hold, for files. Call it inside `styled`."""
    return Figure().add_subplot(**options)


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    with styled():
        return plt.figure().add_subplot()


def render(name: str, figure: Any) -> dict[str, bytes]:
    """The figure as name.png and name.pdf."""
    files = {}
    figure.get_layout_engine().execute(figure)
    with mpl.rc_context({"figure.constrained_layout.use": False}):  # or each format would redo it
        figure.set_layout_engine(None)
        for kind, metadata in ("png", {"Software": None}), ("pdf", {"CreationDate": None}):
            figure.savefig(buffer := io.BytesIO(), format=kind, dpi=170, metadata=metadata)
            files[f"{name}.{kind}"] = buffer.getvalue()
    return files


def held_fixed(rows: pd.DataFrame) -> str:
    """What is fixed along each curve: whichever of T and αβ takes fewer values."""
    fewer = rows["alpha_beta"].nunique() < rows["T"].nunique()
    return "alpha_beta" if fewer and rows["T"].all() else "T"


def series(ax: Axes, rows: pd.DataFrame, column: str) -> list[tuple[Any, pd.DataFrame]]:
    """A colour and the rows for each value of `column`, with entries in the legend."""
    groups = dict(iter(rows.groupby(column)))
    frozen = int(0 in groups)  # T = 0 is not in every figure, so it must not shift the colours
    colours = ["black"] * frozen + [
        *mpl.colormaps["viridis"](np.linspace(0, 0.85, len(groups) - frozen))
    ]
    every = 1 + len(groups) // 11  # a long legend names only some of the colours
    for colour, value in zip(colours[::every], [*groups][::every], strict=True):
        key(ax, f"{SYMBOLS[column]} = {value:.4g}", color=colour, linewidth=5, linestyle="-")
    return list(zip(colours, groups.values(), strict=True))


def key(ax: Axes, label: str, **look: Any) -> None:
    """Add an entry to the legend, once."""
    if label not in ax.get_legend_handles_labels()[1]:
        ax.plot([], [], label=label, **{"color": GREY, "linestyle": "", **look})


def line(ax: Axes, x: pd.Series, y: pd.Series, colour: Any, label: str, linestyle: str) -> None:
    """A theory's curve, broken where it has no value. A single point is drawn as a dash."""
    y = y.where(np.isfinite(y))
    if y.notna().any():
        marker = "_" if y.count() == 1 else ""
        ax.plot(
            x, y, color=colour, linestyle=linestyle, linewidth=1.1, marker=marker, markersize=22
        )
        key(ax, label, linestyle=linestyle, linewidth=1.1)


def points(ax: Axes, rows: pd.DataFrame, x: str, y: str, colour: Any) -> None:
    """Measured values with one standard error, each method a little to the side of the last.

    A heavy-tailed point is drawn hollow at its median, in the column y + "_median", unless another
    method has its mean. Any other flagged point is a cross on the bottom edge, so that it cannot be
    read as a value.
    """
    has_mean = rows["status"].eq("ok").groupby([rows["ensemble"], rows[x]]).transform("any")
    no_bar = rows[f"{y}_se"].isna()
    rows = rows[~(has_mean & no_bar & (rows["status"] == "heavy_tail"))]
    groups = rows.groupby(["ensemble", "method"], sort=False)
    for index, ((ensemble, method), group) in enumerate(groups):
        place = group[x] * 1.045 ** (index - (len(groups) - 1) / 2)
        look: dict[str, Any] = {"marker": METHODS[method].marker, "markersize": 4, "linestyle": ""}
        if ensemble == "high_t":
            look |= {"marker": "*", "markersize": 7, "linestyle": ":", "linewidth": 0.8}
        elif ensemble == "held_out" and rows["ensemble"].nunique() > 1:
            look |= {"markeredgecolor": "#D55E00", "markeredgewidth": 0.7}
        labels = {"high_t": "high-$T$ ensemble", "held_out": f"{method}, held out"}
        key(ax, labels.get(ensemble, method), **look)
        good = (group["status"] == "ok") | group[f"{y}_se"].notna()
        heavy = ~good & (group["status"] == "heavy_tail") & (f"{y}_median" in group)
        lost = ~(good | heavy)
        ax.errorbar(
            place[good],
            group[y][good],
            group[f"{y}_se"][good],
            color=colour,
            elinewidth=0.9,
            **look,
        )
        if heavy.any():
            ax.plot(
                place[heavy], group[f"{y}_median"][heavy], color=colour, fillstyle="none", **look
            )
            key(ax, "heavy_tail: median", marker="o", fillstyle="none")
        if lost.any():
            edge = ax.get_xaxis_transform()
            ax.plot(place[lost], np.full(lost.sum(), 0.02), "x", color=colour, transform=edge)
            key(ax, "no value:\n" + "\n".join(sorted(set(group["status"][lost]))), marker="x")


def finish(ax: Axes, x_label: str, y_label: str, log_y: bool = True) -> Axes:
    """Log axes unless they would hide a zero, labels, and a legend that covers nothing."""
    drawn = np.concatenate([[], *(bars.lines[0].get_ydata() for bars in ax.containers)])  # type: ignore[attr-defined]
    data = ax.dataLim
    _log_scale(ax, "x", data.minposx, data.x1)
    if log_y and np.isfinite(data.y1) and data.y1 > 0 and not (drawn <= 0).any():
        _log_scale(ax, "y", data.minposy, data.y1)
    ax.set(xlabel=x_label, ylabel=y_label)
    readable_ticks(ax)
    ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
    return ax


def _log_scale(ax: Axes, axis: str, least: float, greatest: float) -> None:
    if greatest > _LARGEST_SHOWN:
        low = np.clip(least / 2, 1 / _LARGEST_SHOWN, _LARGEST_SHOWN / 10)
        ax.set(**{f"{axis}lim": (low, _LARGEST_SHOWN)})
        key(ax, "values over $10^{100}$\nare off the scale")
    ax.set(**{f"{axis}scale": "log"})


def readable_ticks(ax: Axes) -> None:
    """Plain numbers on a log axis that has too few powers of ten to read by."""
    for axis, (low, high) in (ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim()):
        if axis.get_scale() == "log" and high < 200 * low:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 5 * low else MaxNLocator(6))
            axis.set_major_formatter("{x:.10g}")
            axis.set_minor_formatter(NullFormatter())
