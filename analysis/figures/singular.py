"""The coefficients of singular networks, and the errors that one training set estimates."""

import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.marks import OPEN
from analysis.figures.names import axis_label
from analysis.figures.scales import Abscissa, finish
from analysis.figures.series import held_fixed, held_values
from analysis.figures.style import GREY, key, title
from analysis.questions.criteria import CRITERIA

_COEFFICIENTS = [
    ("value", "se", axis_label("rlct"), "o"),
    ("singular_fluctuation", "singular_fluctuation_se", axis_label("singular_fluctuation"), "s"),
]


def plot_coefficients(table: pd.DataFrame, ax: Axes) -> Axes:
    """Both against the count of spare units, in the first ensemble of `coefficients_by_units`."""
    rows = table[table["ensemble"] == table["ensemble"].iloc[0]].sort_values("spare_units")
    spare = rows["spare_units"].astype(int)
    for number, (name, error, label, marker) in enumerate(_COEFFICIENTS):
        trusted = rows[name].where(rows[error].notna()).astype(float)
        look = OPEN | {"color": f"C{number}", "marker": marker}
        ax.errorbar(spare, trusted, rows[error].astype(float), elinewidth=0.8, **look)
        key(ax, label, **look)
    for name, label, style in (
        ("regular", "$q/2$", (0, (3.5, 2))),
        ("known", r"known $\lambda$", "-"),
    ):
        if rows[name].notna().any():
            ax.plot(spare, rows[name].astype(float), color=GREY, linewidth=0.8, linestyle=style)
            key(ax, label, linestyle=style, linewidth=0.8)
    title(ax, {name: rows[name].iloc[0] for name in ("P", "T") if rows[name].nunique() == 1})
    ax.set_xticks(spare.tolist())
    finish(ax, "spare units", "coefficient", log_y=False)
    ax.set_ylim(0, None)
    return ax


def plot_criteria(rows: pd.DataFrame, ax: Axes) -> Axes:
    """Against P on the coldest curve of `misses`, or against T if there is one P."""
    x, held = ("P", held_fixed(rows)) if rows["P"].nunique() > 1 else ("T", "P")
    coldest = rows.sort_values("T")[held].iloc[0]
    rows = rows[rows[held] == coldest].sort_values(x)
    abscissa = Abscissa(x, rows[x])
    places = rows[x].map(abscissa.places)
    is_positive = True
    for number, (name, marker) in enumerate(zip(("eps_g", *CRITERIA), "os^", strict=True)):
        errors = rows.get(f"{name}_miss_se", rows["eps_g_se"])
        values = (rows["eps_g"] + rows.get(f"{name}_miss", 0)).where(errors.notna())
        is_positive &= not (values <= 0).any()
        look = OPEN | {"color": f"C{number}", "marker": marker}
        known = values.notna()
        ax.errorbar(places[known], values[known], errors[known], elinewidth=0.8, **look)
        ax.plot(places, values, color=f"C{number}", linewidth=0.6, alpha=0.5)
        key(ax, axis_label(name), **look)
    title(ax, held_values(rows, [held], shown=[x]))
    abscissa.label(ax)
    return finish(ax, axis_label(x), "error", log_y=is_positive)
