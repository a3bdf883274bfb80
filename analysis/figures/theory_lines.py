"""Which theories a figure shows, and how."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.path import Path

from analysis.estimates.rows import error_of_the_sets
from analysis.figures.style import GREY, key
from theory.curves import CURVES

Theories = str | Sequence[str] | None

OF_THE_EXCESS = ("excess", "ratio")
# By name: its words in the legend, and its line.
_LOOKS: dict[str, tuple[str, Any]] = {
    "high_t": ("high-$T$ limit (eq. 18)", (0, (3.5, 2))),
    "high_t_prior": ("high $T$, with the prior", (0, (1, 1))),
    "asymptotic": ("large-$P$ theory", (0, (4, 1, 1, 1, 1, 1))),
    "annealed": ("annealed theory", (0, (2, 3))),
    "replica": ("replica theory", "-."),
    "cavity": ("cavity theory", "-"),
    "held_out": ("held-out theory", (0, (7, 1))),
    "on_line": ("on-line theory", "-."),
    "gradient_flow": ("gradient flow", (0, (3.5, 2))),
    "equilibrium": ("in equilibrium", (0, (7, 2))),
    "eps_0": (r"least error $\epsilon_0$", (0, (1, 2.5))),
}
COEFFICIENTS = ("rlct", "singular_fluctuation")
_FIT_NO_SET = ("high_t", "high_t_prior", "on_line", "gradient_flow")  # so ε_t is ε_g and the noise
_WIDTH = 0.8
_IN_DOUBT: Any = {"marker": (6, 2, 0), "markersize": 5, "linestyle": "", "markeredgewidth": 0.5}
_EXPLAINS, _ENOUGH = 0.15, 1 / 3  # within this share of the value, at this share of the points
_NO_BETTER = 0.01  # in the mean miss, so that the fuller theory is kept


def predicted(rows: pd.DataFrame, y: str, name: str) -> pd.Series:
    """A theory's value for the column `y` on each row, or NaN where it has none."""
    column = {"eps_t": f"{name}_eps_t", "eps_bayes": f"{name}_eps_bayes", "rmse": f"{name}_rmse"}
    column |= dict.fromkeys(["eps_g", *OF_THE_EXCESS], name)
    if y in COEFFICIENTS:  # which only eq. 18 has: q/2
        load = rows["P"] / rows["T"].where(rows["T"] > 0)
        return predicted(rows, "excess", name) * (load if name == "high_t" else np.nan)
    if y == "eps_t" and name in _FIT_NO_SET:
        return predicted(rows, "eps_g", name) + rows["eps_noise"].fillna(0)
    values = rows.get(column.get(y, ""), pd.Series(np.nan, rows.index)).astype(float)
    if y in OF_THE_EXCESS:
        values = (values - rows["eps_0"]) * excess_unit(rows, y)
    if name == "held_out" and "ensemble" in rows:
        values = values.where(rows["ensemble"] == "held_out")
    return values.where(np.isfinite(values))


def excess_unit(rows: pd.DataFrame, y: str) -> pd.Series | float:
    """What the excess error is multiplied by to give the column `y`."""
    if y == "ratio":
        return 1 / (rows["high_t"] - rows["eps_0"]).where(rows["T"] > 0)
    return 1.0


def chosen(rows: pd.DataFrame, y: str, theories: Theories) -> list[str]:
    """The caller's theories, checked, or else those that explain these rows of `measurements`."""
    known = [*CURVES, "held_out"]
    if "time" in rows:
        known += ["on_line", "gradient_flow", "equilibrium"]
    if theories is not None:
        names = (
            known if theories == "all" else [theories] if isinstance(theories, str) else theories
        )
        for name in names:
            if name not in known:
                raise ValueError(f"there is no theory {name!r}; they are {', '.join(known)}")
        return list(names)
    available = [name for name in reversed(CURVES) if predicted(rows, y, name).notna().any()]
    means = rows[(rows["kind"] == "mean") & (rows["value"] != 0)]
    if means.empty:
        return [*available[:1], "high_t", "held_out"]
    names = []
    for _, group in means.groupby("ensemble", sort=False):
        misses = pd.DataFrame({name: _misses(group, y, name) for name in ["held_out", *available]})
        explaining = misses.loc[:, (misses <= _EXPLAINS).mean() >= _ENOUGH].clip(upper=1).mean()
        names += explaining.index[explaining <= explaining.min() + _NO_BETTER][:1].tolist()
        if "high_t" in explaining and y != "eps_bayes":  # where it is just ε₀
            names.append("high_t")
    return list(dict.fromkeys(names))


def draw_lines(ax: Axes, name: str, curves: list[tuple[Any, pd.Series]]) -> None:
    """A theory along each curve, given its colour and its values by place.

    A line that several colours share is drawn once, in grey. A lone value is a dash.
    """
    label, style = _LOOKS.get(name, (f"{name.replace('_', ' ')} theory", (0, (5, 3))))
    lines: dict[tuple[str, ...], tuple[Any, pd.Series]] = {}
    for colour, values in curves:
        if values.notna().any():
            shape = tuple(f"{place:.6g} {value:.6g}" for place, value in values.items())
            shared = shape in lines and not np.array_equal(lines[shape][0], colour)
            lines[shape] = GREY if shared else colour, values
    for colour, values in lines.values():
        look: Any = {"color": colour, "linewidth": _WIDTH, "markeredgewidth": _WIDTH}
        ax.plot(values.index, values, linestyle=style, **look)
        lone = values[values.notna() & values.shift(1).isna() & values.shift(-1).isna()]
        if len(lone):
            ax.plot(lone.index, lone, linestyle="", marker=_dash(style), markersize=16, **look)
        key(ax, label, linestyle=style, linewidth=_WIDTH)


def mark_doubts(ax: Axes, values: pd.Series, colour: Any) -> None:
    """A star, as in the tables, on each of a theory's values by place that has a warning."""
    if values.notna().any():
        ax.plot(values.index, values, color=colour, **_IN_DOUBT)
        key(ax, "theory in doubt", **_IN_DOUBT)


def _dash(style: Any) -> Path:
    """A marker that is a short line, broken about as often as a line of this style."""
    pieces = 1 if isinstance(style, str) else round(20 / sum(style[1][:2]))
    ends = np.column_stack([np.linspace(-1, 1, 2 * pieces), np.zeros(2 * pieces)])
    return Path(ends, [Path.MOVETO, Path.LINETO] * pieces)


def _misses(means: pd.DataFrame, y: str, name: str) -> pd.Series:
    """How far a theory lies outside two standard errors, as a share of the value."""
    error = error_of_the_sets(means["error"].fillna(0), means)
    outside = (predicted(means, y, name) - means["value"]).abs() - 2 * error
    return (outside.clip(lower=0) / means["value"].abs()).fillna(np.inf)
