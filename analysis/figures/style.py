"""The look that the figures share: one column of a journal wide, with the legend underneath."""

import contextlib
import io
import logging
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import ScaledTranslation

from analysis.figures.names import setting_label
from simulate.common.abridged import abridged

GREY = "0.3"
AS_TEXT: Any = {"parse_math": False, "usetex": False}  # for what users have named
_SIZE = (3.4, 2.45)  # inches, without the legend
_FONT, _SMALLER = 8.0, 0.88  # points, and the legend's share of that
_TRUE_TYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}  # which journals ask for
_PRINT_DPI, _SCREEN_DPI = 300, 160
_TITLE_LETTERS = 44  # on a line
_VERBATIM = "verbatim"
# The legend's measures, in units of its font size.
_HANDLE, _PAD, _GUTTER, _ROW, _LETTER = 1.7, 0.45, 1.0, 1.42, 0.56
log = logging.getLogger(__name__)


class PaperFigure(Figure):
    """A figure that is saved fit for print, whatever the user's settings."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        warn_of_missing(missing_letters(self))
        self.save_quietly(*arguments, **options)

    def save_quietly(self, *arguments: Any, **options: Any) -> None:
        """`savefig`, with no word of any `missing_letters`."""
        options.setdefault("dpi", _PRINT_DPI)
        with mpl.rc_context(_TRUE_TYPE), _without_glyph_warnings():
            super().savefig(*arguments, **options)


def default_settings() -> AbstractContextManager[None]:
    """Matplotlib's own, for files that must not depend on the user's."""
    return matplotlib.style.context("default")


def new_axes(**options: Any) -> Any:
    """Axes that pyplot does not hold, for files."""
    return _dressed(PaperFigure(_SIZE, _PRINT_DPI, layout="constrained").add_subplot(**options))


def axes_or_new(ax: Axes | None) -> Axes:
    """No settings are changed, since restoring them would end a notebook's interactive mode."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    figure = plt.figure(
        figsize=_SIZE, dpi=_SCREEN_DPI, layout="constrained", FigureClass=PaperFigure
    )
    return _dressed(figure.add_subplot())


def render(name: str, figure: Any) -> dict[str, bytes]:
    """The figure as name.png and name.pdf."""
    files = {}
    with default_settings(), _without_glyph_warnings():
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)  # or each format would redo it
        for kind, metadata in ("png", {"Software": None}), ("pdf", {"CreationDate": None}):
            buffer = io.BytesIO()
            figure.save_quietly(buffer, format=kind, metadata=metadata)
            files[f"{name}.{kind}"] = buffer.getvalue()
    return files


def missing_letters(figure: Any) -> set[str]:
    """Those of its texts that the font has no glyph for."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    letters = {letter for ax in figure.axes for text in _texts(ax) for letter in text}
    return {each for each in letters if each.isprintable() and not font.get_char_index(ord(each))}


def warn_of_missing(letters: set[str]) -> None:
    """One warning for all of some `missing_letters`, if there are any."""
    if letters:
        shown = abridged(sorted(letters), 8)
        log.warning("the figures' font has no %s, so boxes stand in their place", shown)


@contextlib.contextmanager
def _without_glyph_warnings() -> Iterator[None]:
    """Matplotlib gives one for each missing letter, whenever text is measured or drawn."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _texts(ax: Axes) -> Iterator[str]:
    """All that may hold a user's words. A search of the figure would first make every tick."""
    yield ax.get_title("left")
    legend = ax.get_legend()
    yield from (text.get_text() for text in (legend.get_texts() if legend else ()))
    for axis in ax.xaxis, ax.yaxis:
        yield axis.get_label_text()
        yield from (tick.label1.get_text() for tick in axis.majorTicks)


def key(ax: Axes, label: str, *, verbatim: bool = False, **look: Any) -> None:
    """Add an entry to the legend, once. A `verbatim` label holds a user's text."""
    if label not in ax.get_legend_handles_labels()[1]:
        look = {"color": GREY, "linestyle": "", **look}
        ax.plot([], [], label=label, gid=_VERBATIM if verbatim else None, **look)


def title(ax: Axes, held: dict[str, Any]) -> None:
    """Say what is held fixed."""
    text, verbatim = setting_label(held)
    if verbatim:
        text = textwrap.fill(text, _TITLE_LETTERS)
    ax.set_title(text, loc="left", fontsize=_font_size(ax), **(AS_TEXT if verbatim else {}))


def colour_bar(ax: Axes, coloured: Any, label: str, **options: Any) -> Colorbar:
    """A slim one, lettered as the Axes are."""
    bar = ax.figure.colorbar(coloured, ax=ax, pad=0.03, aspect=25, **options)
    bar.set_label(label, fontsize=_font_size(ax))
    bar.ax.tick_params(labelsize=_SMALLER * _font_size(ax), which="both")
    bar.ax.yaxis.get_offset_text().set_fontsize(_SMALLER * _font_size(ax))
    return bar


def twin_axes(ax: Axes, label: str) -> Axes:
    """With a y axis on the right, lettered as the Axes are. They lie behind the first."""
    twin: Any = ax.twinx()
    twin.set_ylabel(label, fontsize=_font_size(ax))
    twin.tick_params(labelsize=_SMALLER * _font_size(ax), pad=2)
    twin.spines["top"].set_visible(ax.spines["top"].get_visible())
    ax.set(zorder=twin.get_zorder() + 1, facecolor="none")
    return twin


def legend_below(ax: Axes) -> None:
    """Draw the legend under the x label, in as many columns as fit, and make room for it."""
    handles, labels = ax.get_legend_handles_labels()
    if not labels:
        return
    figure: Any = ax.figure
    size = _SMALLER * _font_size(ax)
    is_first = ax.get_legend() is None
    inches = ax.bbox.size / figure.dpi
    own = isinstance(figure, PaperFigure)
    width = figure.get_figwidth() - 0.4 if own else inches[0]
    columns = _columns(labels, 72 * width / size)
    of_names = _depth_of_names(ax)
    drop = 3.5 * _font_size(ax) / 72 + of_names
    legend = ax.legend(
        loc="upper right",
        bbox_to_anchor=(1, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -drop, figure.dpi_scale_trans),
        ncols=columns,
        fontsize=size,
        frameon=False,
        handlelength=_HANDLE,
        handletextpad=_PAD,
        columnspacing=_GUTTER,
        labelspacing=0.35,
        borderpad=0,
        borderaxespad=0,
    )
    for handle, text in zip(handles, legend.get_texts(), strict=True):
        if handle.get_gid() == _VERBATIM:
            text.set(**AS_TEXT)

    height = -(-len(labels) // columns) * _ROW * size / 72
    if own and is_first:
        figure.set_figheight(figure.get_figheight() + height + of_names)
    elif is_first and figure.get_layout_engine() is None:  # take the room, as a colour bar does
        left, bottom, wide, high = ax.get_position().bounds
        taken = high * min((height + drop / 2) / inches[1], 0.5)
        ax.set_position((left, bottom + taken, wide, high - taken))
        ax.set_in_layout(True)


def _depth_of_names(ax: Axes) -> float:
    """The inches that wrapped or slanted names along the x axis take, beyond those of one line."""
    if not isinstance(ax.xaxis.get_major_locator(), FixedLocator):
        return 0.0
    with _without_glyph_warnings():
        tallest = max((name.get_window_extent().height for name in ax.get_xticklabels()), default=0)
    return max(tallest / ax.figure.dpi - _font_size(ax) / 72, 0.0)


def _columns(labels: list[str], width: float) -> int:
    """The fewest columns that give the fewest rows, within this many letter heights."""
    letters = np.array([len(re.sub(r"\\[a-z]+|[${}_^]", _one_letter, text)) for text in labels])
    widths = _HANDLE + _PAD + _GUTTER + _LETTER * letters
    fitting = [
        count
        for count in range(1, len(labels) + 1)
        if sum(part.max() for part in np.array_split(widths, count)) - _GUTTER <= width
    ]
    return min(fitting, key=lambda count: -(-len(labels) // count), default=1)


def _one_letter(markup: re.Match[str]) -> str:
    """A command such as \\alpha is drawn as one letter, and a brace or a dollar as none."""
    return "x" if len(markup[0]) > 1 else ""


def _font_size(ax: Axes) -> float:
    return float(ax.xaxis.label.get_fontsize())


def _dressed(ax: Axes) -> Axes:
    ax.tick_params(which="both", labelsize=_SMALLER * _FONT, pad=2)
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (getattr(ax, f"{name}axis", None) for name in "xyz"):
        if axis:
            axis.label.set_fontsize(_FONT)
            axis.get_offset_text().set_fontsize(_SMALLER * _FONT)
    return ax
