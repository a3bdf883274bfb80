"""Any measured column against any axis of a sweep or a study, with the theories beside it."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.estimates.rows import is_of_a_table
from analysis.figures.marks import OPEN, draw_points, explain_points
from analysis.figures.names import axis_label, setting_label
from analysis.figures.scales import Abscissa, finish
from analysis.figures.series import colours, held_values, other_dimensions
from analysis.figures.style import GREY, axes_or_new, key, title
from analysis.figures.table import Methods, checked, points_of
from analysis.figures.theory_lines import Theories, chosen, draw_lines, mark_doubts, predicted
from analysis.predictions.notes import naming
from simulate.observables import OBSERVABLES
from simulate.store.tables import layout_of

_ERRORS = ("eps_", "excess", "ratio", "rmse", "held_out")  # how the columns on a log axis start
_MARKERS = "os^Dv<>ph"
_ENSEMBLES = {
    "high_t": ("high-$T$ ensemble", "D"),
    "held_out": ("held-out rows", "s"),
    "forward": ("later rows", ">"),
}
_OF_SGD = {"high_t": "fresh examples", "quenched": "a training set"}
_VISIBLE = 0.003  # as a share of a height
_FLOOR_SHOWN = 30  # ε₀ is drawn if the least error is under this many times it


class _Curve(NamedTuple):
    """Rows that differ only along x, in the order of their places."""

    rows: pd.DataFrame
    colour: Any
    marker: str

    def along(self, values: pd.Series) -> pd.Series:
        """Its own share of a column, by place, with a break before and after any place apart."""
        line = pd.Series(values[self.rows.index].to_numpy(), self.rows["place"].to_numpy())
        apart = self.rows["apart"].to_numpy()
        breaks = line.rolling(2).mean()[1:][apart[1:] | apart[:-1]] * np.nan
        return pd.concat([breaks, line]).sort_index(kind="stable")


def plot_curves(
    summary: pd.DataFrame,
    ax: Axes | None = None,
    *,
    x: str = "P",
    y: str = "eps_g",
    colour: str | None = None,
    theories: Theories = None,
    methods: Methods = None,
) -> Axes:
    """Plot a measured column against P, α, T or a varied key, with theories as lines.

    Bars are one standard error. A point with no mean is a dash at its median, on bands that hold
    50% and 90% of the sets. Any other flagged point is a cross on the bottom edge. A star on a
    theory says that it has a warning there.

    Args:
        summary: From `summarise`, `load_runs` or `theory_table`, or some of those rows.
        ax: The Axes to draw on, which are also returned. By default a new figure is made, 3.4
            inches wide.
        x: "P", "alpha", "T", "alpha_beta", or a key such as "student.widths".
        y: Any column of numbers, such as "eps_bayes" or "log_evidence".
        colour: The column that colours tell apart, by default the one with the most values.
            Whatever else differs between the curves is told apart by markers.
        theories: Names such as "cavity" and "high_t", or "all", or [] for none. The default is the
            theory nearest to the points, and eq. 18, each if it explains a third of them. A
            learning curve of ε_g always has eq. 18, or for endless units the limit with its prior.
        methods: Names, or "all". The default is the best method that has a mean at each point.

    Example:
        >>> import analysis
        >>> table = analysis.theory_table("realizable")
        >>> plot_curves(table, x="T", y="eps_bayes", theories="replica").get_xlabel()
        'temperature $T$'
    """
    summary = checked(summary, x, y, *filter(None, [colour]))
    rows = points_of(summary, y, methods).dropna(subset=x)
    names = chosen(rows, y, theories)
    if theories is None and y == "eps_g" and x in ("P", "alpha", "T"):
        limit = "high_t" if rows["high_t"].notna().any() else "high_t_prior"
        names = list(dict.fromkeys([*names, limit]))  # the paper's curve, however far off
    ax = axes_or_new(ax)
    abscissa = Abscissa(x, rows[x])
    if rows.empty:
        return finish(ax, axis_label(x), axis_label(y))
    # An interpolating fit has ε_t = 0 but for rounding, which would stretch a log axis absurdly.
    is_error = y.startswith(_ERRORS) or (y in OBSERVABLES and OBSERVABLES[y].is_error)
    log_y = is_error and not (y == "eps_t" and (rows["T"] == 0).any())
    log_y = log_y and not (rows[rows["kind"] == "median"].get("median", pd.Series()) <= 0).any()
    apart = rows[x].isin(abscissa.apart) | (not abscissa.is_numeric)
    rows = rows.copy().assign(place=rows[x].map(abscissa.places), apart=apart)
    rows = rows.sort_values("place", kind="stable")
    curves = _split(ax, rows, x, colour, by_method=methods is not None)

    for curve in curves:
        draw_points(ax, curve.rows, curve.colour, curve.marker)
    if "status" in rows:
        explain_points(ax, rows)
    _draw_theories(ax, rows, curves, y, names, log_y=log_y)
    if x in ("P", "alpha", "student.units"):
        _mark_interpolation(ax, curves, x)
    abscissa.label(ax)
    return finish(ax, axis_label(x), axis_label(y), log_y=log_y)


def _split(
    ax: Axes, rows: pd.DataFrame, x: str, colour: str | None, *, by_method: bool
) -> list[_Curve]:
    """The curves, with entries in the legend that tell them apart, and a title for the rest."""
    fixed = other_dimensions(rows, x)
    varying = [name for name in fixed if rows[name].nunique() > 1]
    colour = colour or max(varying, key=lambda name: rows[name].nunique(), default=None)
    by_value = colours(ax, colour, rows) if colour else {}
    title(ax, held_values(rows, [name for name in fixed if name != colour], shown=[x, colour]))
    # Markers tell apart whatever the colour does not.
    marked = [name for name in varying if rows.groupby(colour)[name].nunique().max() > 1]
    told_apart = ["ensemble", "method"] if by_method else ["ensemble"]
    kinds = [name for name in told_apart if name in rows]

    curves: list[_Curve] = []
    shapes = itertools.cycle(_MARKERS)
    for _, alike in rows.groupby([*marked, *kinds] or np.zeros(len(rows))):
        first = alike.iloc[0]
        words, marker = _kind_of_point(first, rows, by_method=by_method) if kinds else ("", "")
        setting, verbatim = setting_label({name: first[name] for name in marked})
        marker = next(shapes) if marked else marker
        if (alike["kind"] == "mean").any() and len(curves) < len(_MARKERS) * max(len(by_value), 1):
            words = "" if setting and words == "simulation" else words
            label = ", ".join(
                filter(None, [setting, words.replace("$", "") if verbatim else words])
            )
            key(ax, label, verbatim=verbatim, marker=marker, **OPEN)
        for _, own in alike.groupby(colour or np.zeros(len(alike))):
            curves.append(_Curve(own, by_value[own[colour].iloc[0]] if colour else "C0", marker))
    return curves


def _kind_of_point(row: pd.Series, rows: pd.DataFrame, *, by_method: bool) -> tuple[str, str]:
    """The words and the marker for a row's ensemble, and perhaps its method."""
    quenched = "whole table" if is_of_a_table(rows) else "simulation"
    words, marker = _ENSEMBLES.get(row["ensemble"], (quenched, "o"))
    if row.get("method") == "sgd":
        words = _OF_SGD.get(row["ensemble"], words)
    if not by_method:
        return words, marker
    method = row["method"].replace("_", " ")
    if rows["ensemble"].nunique() == 1:
        return method, layout_of(rows).methods[row["method"]].marker
    kinds = rows[["ensemble", "method"]].drop_duplicates().to_numpy().tolist()
    place = kinds.index([row["ensemble"], row["method"]])
    return f"{words}, {method}", _MARKERS[place % len(_MARKERS)]


def _draw_theories(
    ax: Axes, rows: pd.DataFrame, curves: list[_Curve], y: str, names: list[str], *, log_y: bool
) -> None:
    lines = {name: predicted(rows, y, name) for name in names}
    explained = pd.DataFrame(lines, index=rows.index).notna().any(axis=1)
    is_theory = "status" not in rows and y in rows
    for curve in curves:
        if "time" in rows or not explained[curve.rows.index].any():  # a faint line guides the eye
            values = curve.along(rows["value"].where((rows["kind"] == "mean") | is_theory))
            ax.plot(values.index, values, color=curve.colour, linewidth=0.6, alpha=0.5)
    shared = rows.groupby("place")["eps_0"].nunique().max() == 1
    if y in ("eps_g", "eps_bayes") and shared:  # a floor for each curve would crowd the figure
        least = pd.DataFrame(lines | {"measured": rows["value"]}).min().min()
        lines["eps_0"] = rows["eps_0"].where(_FLOOR_SHOWN * rows["eps_0"] > max(least, 0))
        _draw_floors_error(ax, rows[lines["eps_0"].notna()].drop_duplicates("place"))
    lines = {name: each.where(each > 0) if log_y else each for name, each in lines.items()}
    for name, values in lines.items():
        draw_lines(ax, name, [(curve.colour, curve.along(values)) for curve in curves])
    for name in names:
        is_noted = rows["theory_note"].astype("str").str.contains(naming(name), na=False)
        if name != "high_t" and is_noted.any():  # eq. 18 is there to be compared with
            for curve in curves:
                mark_doubts(ax, curve.along(lines[name].where(is_noted)), curve.colour)


def _draw_floors_error(ax: Axes, rows: pd.DataFrame) -> None:
    """A mean of ε₀ over draws has one. That of nodes is seldom large enough to see."""
    if (rows["eps_0_se"] > _VISIBLE * rows["eps_0"]).any():
        ends = rows["eps_0"] - rows["eps_0_se"], rows["eps_0"] + rows["eps_0_se"]
        ax.fill_between(rows["place"], *ends, color=GREY, alpha=0.12, linewidth=0)
        key(ax, r"$\epsilon_0$ ± 1 s.e.", linestyle="-", linewidth=5, alpha=0.15)


def _mark_interpolation(ax: Axes, curves: list[_Curve], x: str) -> None:
    """A vertical line wherever a curve passes as many examples as parameters."""
    found: dict[float, list[Any]] = {}
    for rows, colour, _ in curves:
        if rows["alpha"].min() <= 1 <= rows["alpha"].max() and len(rows) > 1:
            first = rows.dropna(subset="alpha").iloc[0]
            place = first[x] * first["alpha"] ** (1 if x == "student.units" else -1)
            found.setdefault(round(place, 6), []).append(colour)
    adaptive = any(_seems_adaptive(curve.rows) for curve in curves)
    for place, shared in found.items():
        look: Any = {"linewidth": 2.5, "alpha": 0.18, "zorder": 0}
        ax.axvline(place, color=GREY if len(found) == 1 else shared[0], **look)
        key(
            ax,
            f"$P = {'q' if adaptive else 'k'}$",
            marker="|",
            markersize=7,
            markeredgewidth=2.5,
            alpha=0.25,
        )


def _seems_adaptive(rows: pd.DataFrame) -> bool:
    """Whether the rows have what only an adaptive network has, or lack what a fixed basis has."""
    moves = rows.filter(["rungs", "overlap"]).notna().any(axis=None)
    return bool(moves or (rows["high_t_prior"].isna().all() and rows["high_t"].notna().any()))
