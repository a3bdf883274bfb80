"""What a network that was trained on a whole table predicts, and from which inputs."""

import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.names import short_name
from analysis.figures.style import AS_TEXT, GREY
from simulate.fitted import FittedNetwork

_MOST_POINTS, _MOST_INPUTS = 3000, 12


def plot_predictions(rows: pd.DataFrame, column: str, ax: Axes) -> Axes:
    """Each `label` against its `prediction` when it is held out, for a column of that name."""
    rows = rows.sample(min(len(rows), _MOST_POINTS), random_state=0)
    ax.plot(rows["prediction"], rows["label"], ".", markersize=2.5, alpha=0.5, markeredgewidth=0)
    ax.axline((rows["label"].mean(),) * 2, slope=1, color=GREY, linewidth=0.8)
    label = short_name(column)
    ax.set_xlabel(f"held-out prediction of {label}", **AS_TEXT)
    ax.set_ylabel(label, **AS_TEXT)
    return ax


def plot_importances(network: FittedNetwork, ax: Axes) -> Axes:
    """The inputs that move the predictions most, from the top down."""
    effects = network.importances.head(_MOST_INPUTS)[::-1]
    ax.barh(range(len(effects)), effects, height=0.6)
    ax.set_yticks(range(len(effects)), [*map(short_name, effects.index)], **AS_TEXT)
    ax.tick_params(axis="y", which="both", length=0)
    ax.set_xlabel(f"effect on {short_name(network.data.label)}", **AS_TEXT)
    return ax
