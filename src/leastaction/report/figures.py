"""The house style, set on each figure's own objects so that a user's Matplotlib is left alone.

Draw on the axes that `canvas` gives, then pass the figure to `picture`. Text is never read as
mathtext, since a column may well be named `$x_$`: write Greek letters and signs in Unicode.
"""

import io
import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogFormatter, NullFormatter

from leastaction.report.page import Picture

# Okabe and Ito's palette, which colour-blind readers can tell apart, and two darker colours.
COLOURS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#22272e", "#882255",
    "#999933",
)  # fmt: skip
BLUE, RED, GREEN = COLOURS[:3]
INK, GREY, FAINT = "#22272e", "#8c959f", "#e6e9ed"

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def canvas(
    rows: int = 1, columns: int = 1, *, width: float = 10.0, height: float = 3.4, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of this size in inches, and its axes row by row. Takes `sharex` and `sharey`."""
    figure = Figure(figsize=(width, height), layout="constrained", facecolor="white")
    panels: list[Axes] = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.set_axisbelow(True)
        axes.grid(color=FAINT, linewidth=0.7)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=9)
    return figure, panels


def picture(name: str, caption: str, figure: Figure) -> Picture:
    """Finish the titles, legends and ticks, and render the figure."""
    for axes in figure.axes:
        axes.title.set_fontsize(10.5)
        _finish_ticks(axes.xaxis)
        _finish_ticks(axes.yaxis)
    for legend in filter(None, [*figure.legends, *(axes.get_legend() for axes in figure.axes)]):
        legend.get_frame().set_linewidth(0)
        for text in legend.get_texts():
            text.set_fontsize(9)
    for text in figure.findobj(Text):
        text.set_parse_math(False)
        text.set_usetex(False)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=150)
    return Picture(name, caption, png.getvalue())


def _finish_ticks(axis: Axis) -> None:
    """Matplotlib writes logarithmic ticks in mathtext, so they need a plain form."""
    if isinstance(axis.get_major_formatter(), LogFormatter):
        axis.set_major_formatter(FuncFormatter(_power_of_ten))
        low, high = sorted(axis.get_view_interval())
        narrow = 0 < high < 10 * low
        axis.set_minor_formatter(FuncFormatter(_power_of_ten) if narrow else NullFormatter())
    axis.get_ticklabels()  # the labels are made only when asked for


def _power_of_ten(value: float, _position: int | None) -> str:
    exponent = math.log10(abs(value)) if value else 0.0
    if abs(exponent) < 2.5 or not math.isclose(exponent, round(exponent)):
        return f"{value:g}"
    return ("−10" if value < 0 else "10") + str(round(exponent)).translate(_RAISED)
