"""The report's pictures. Users' names go in the captions, where a browser has every script."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from leastaction.models.handle import Effect
from leastaction.native.state import Floats
from leastaction.report.explanation import fitting_unit
from leastaction.report.figures import BLUE, GREEN, GREY, INK, RED, canvas
from leastaction.report.gathering.evidence import Evidence
from leastaction.report.gathering.keeping import Arrays, Bins
from leastaction.report.verdict import predictors

GAP = 5.0  # usual steps
_DELAYS, _FEWEST_TIMES = 4, 6  # how far a response is drawn


def course(evidence: Evidence, column: int, close_up: bool) -> Figure:
    """A target's, or a class's, predictions and labels: all of them, and the latest close up."""
    views: list[tuple[str, Arrays | Bins]] = [("Every row", evidence.course)]
    if (size := evidence.course.size) > 1:
        views = [(f"The whole run, in means of {size:,} rows", evidence.course)]
        if close_up:
            views.append((f"The latest {len(evidence.latest['t'])} rows", evidence.latest))
    figure, panels = canvas(len(views), height=0.3 + 2.1 * len(views))
    for axes, (title, rows) in zip(panels, views, strict=True):
        _draw_course(axes, evidence, rows, column)
        axes.set_title(title)
    _legend(figure, panels[0])
    return figure


def _draw_course(axes: Axes, evidence: Evidence, rows: Arrays | Bins, column: int) -> None:
    t = rows["t"]
    gaps = _breaks(t)
    x = _times(axes, evidence, np.insert(t, gaps, t[gaps]))

    def broken(name: str) -> Floats:
        values = np.insert(rows[name][:, column], gaps, np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    def said(name: str) -> Floats:
        """A mean of labels can be compared only with a mean over the same rows."""
        return np.where(np.isnan(labels), broken(name), broken(f"labelled {name}"))

    labels = broken("label")
    predicted = said("predicted")
    name = "probability" if evidence.classifying else "prediction"
    axes.plot(
        x, predicted, color=BLUE, linewidth=1.1, label=name, marker="." if len(t) < 40 else ""
    )
    axes.plot(x, labels, "o", color=INK, markersize=2.2, label="label", zorder=3)
    if evidence.classifying:
        axes.set_ylim(-0.05, 1.05)
        axes.yaxis.set_major_formatter(PercentFormatter(1.0))
        return
    band = said("lower"), said("upper")
    axes.fill_between(x, *band, color=BLUE, alpha=0.2, linewidth=0, label="90% interval")
    if (spread := evidence.spreads[evidence.targets[column]]).count:
        (low, high), (bottom, top) = spread.fences(), axes.get_ylim()
        seen = np.concatenate([predicted, labels, *band])
        seen = seen[(low <= seen) & (seen <= high)]
        # A few wild values must not flatten the rest.
        if seen.size and 0 < 4 * np.ptp(seen) < top - bottom:
            bottom, top = seen.min() - np.ptp(seen) / 10, seen.max() + np.ptp(seen) / 10
            axes.set_ylim(bottom, top)
            off = (labels < bottom) | (labels > top)
            edge = np.clip(labels[off], bottom, top)
            axes.plot(x[off], edge, "x", color=RED, clip_on=False, label="off the scale")


def window(evidence: Evidence, target: int) -> int:
    """The bins that a rolling figure spans: a twentieth of the labels, and 20 or more."""
    bins = len(evidence.scored[target].sizes)
    return max(min(max(bins // 20, 20 // evidence.scored[target].size), bins // 2), 1)


def rolling(evidence: Evidence, target: int) -> Figure:
    """The three errors over time, and for numbers the interval's coverage."""
    scored, width = evidence.scored[target], window(evidence, target)
    spans = [slice(end - width, end) for end in range(width, len(scored.sizes) + 1)]
    count = 1 if evidence.classifying else 2
    figure, panels = canvas(count, height=1.6 + 1.3 * count, sharex=True)
    t = scored["t"][width - 1 :]
    gaps = _breaks(t)
    x = _times(panels[-1], evidence, np.insert(t, gaps, t[gaps]))
    errors = np.array([evidence.errors(target, span) for span in spans])
    styles = zip(predictors(evidence), (BLUE, RED, GREY), (1.8, 1.1, 1.1), strict=True)
    for values, (name, colour, weight) in zip(errors.T, styles, strict=True):
        line = np.insert(values, gaps, np.nan)
        panels[0].plot(x, line, color=colour, linewidth=weight, label=name, zorder=4 - weight)
    if 0 < 30 * (usual := np.median(errors[:, 0]) or errors[:, 0].mean()) < errors.max():
        panels[0].set_yscale("symlog", linthresh=10 ** np.floor(np.log10(usual)))
        panels[0].set_ylabel("logarithmic", fontsize=9)
    panels[0].set_ylim(bottom=0)
    if evidence.classifying:
        panels[0].set_title("Error rate")
        panels[0].yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    else:
        panels[0].set_title("RMSE")
        held = [evidence.coverage(target, span) for span in spans]
        panels[1].plot(x, np.insert(held, gaps, np.nan), color=GREEN)
        panels[1].axhline(0.9, color=INK, linewidth=0.8, linestyle="--")
        panels[1].set_title("Labels inside the 90% interval")
        panels[1].set_ylim(min(panels[1].get_ylim()[0], 0.7), 1.01)
        panels[1].yaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    _legend(figure, panels[0])
    return figure


def calibration(evidence: Evidence) -> Figure:
    rows, said, hits = evidence.calibration[:, evidence.calibration[0] > 0]
    figure, (axes,) = canvas(width=5.5, height=3.6)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
    axes.plot(said / rows, hits / rows, "o-", color=BLUE, clip_on=False)
    for count, x, y in zip(rows, said / rows, hits / rows, strict=True):
        place: Any = {"xytext": (-5, 6), "textcoords": "offset points", "ha": "right"}
        axes.annotate(f"{count:,.0f}", (x, y), fontsize=8, color=INK, **place)
    low = max(min((said / rows).min(), (hits / rows).min()) - 0.1, 0.0)
    axes.set(xlim=(low, 1), ylim=(low, 1))
    axes.set(xlabel="Probability of the predicted class", ylabel="How often it was right")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    return figure


def responses(effects: Mapping[str, Effect], dated: bool) -> Figure:
    """A numbered panel for each input, with its name too if any font can show that."""
    columns = 2 if len(effects) == 4 else min(len(effects), 3)
    rows = -(-len(effects) // columns)
    figure, panels = canvas(rows, columns, width=1 + 3 * max(columns, 2), height=0.4 + 2.2 * rows)
    for number, (axes, (name, effect)) in enumerate(zip(panels, effects.items(), strict=False), 1):
        _draw_response(axes, effect, dated)
        plain = name.isascii() and name.isprintable() and len(name) <= 30
        axes.set_title(f"{number}. {name}" if plain else f"{number}.")
    for axes in panels[len(effects) :]:
        axes.remove()
    _legend(figure, panels[0])
    return figure


def _draw_response(axes: Axes, effect: Effect, dated: bool) -> None:
    end = max(_DELAYS * effect.delay, effect.times[:_FEWEST_TIMES][-1])
    unit, size = fitting_unit(end) if dated else ("", 1.0)
    shown = slice(np.searchsorted(effect.times, end) + 1)
    axes.plot(effect.times[shown] / size, effect.response[shown], color=BLUE, label="response")
    axes.axhline(effect.gain, color=INK, linewidth=0.8, linestyle="--", label="gain")
    axes.axhspan(effect.low, effect.high, color=BLUE, alpha=0.12, lw=0, label="its 90% interval")
    axes.axvline(effect.delay / size, color=RED, linewidth=1.0, linestyle=":", label="delay")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xlim(0, end / size)
    axes.set_xlabel("time since the rise" + (f" ({unit})" if unit else ""), fontsize=9)


def _breaks(t: Floats) -> NDArray[np.intp]:
    """The points that follow a gap which is wide enough to see."""
    steps = np.diff(t, append=t[-1])
    usual = np.median(steps[steps > 0]) if steps.any() else 0.0
    return np.flatnonzero(steps > max(GAP * usual, np.ptp(t) / 100)) + 1


def _times(axes: Axes, evidence: Evidence, t: Floats) -> NDArray[Any]:
    """Times as the axes take them."""
    axes.margins(x=0)  # a margin could leave the years that Matplotlib knows
    if not evidence.dated:
        axes.xaxis.set_major_formatter("{x:,.12g}")
        return t
    locator = AutoDateLocator(minticks=3, maxticks=12)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return np.round(t * 1e6).astype("datetime64[us]")


def _legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=4)
