"""The report's pictures. Users' names go in the captions, where a browser has every script."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from leastaction.models.answers import STATUSES
from leastaction.models.handle import Effect
from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.keeping import Arrays, Bins
from leastaction.monitor.statuses import OK
from leastaction.monitor.words import fitting_unit, titles
from leastaction.native.state import Floats
from leastaction.report.figures import BLUE, COLOURS, GREEN, GREY, INK, RED, canvas

GAP = 5.0  # usual steps
_DELAYS, _FEWEST_TIMES = 4, 6  # how far a response is drawn
_PINK, _ORANGE, _PURPLE, _OLIVE = (COLOURS[k] for k in (3, 4, 7, 8))
# Each predictor's colour and width.
_LINES = (BLUE, 1.8), (RED, 1.1), (GREY, 1.1), (_PINK, 1.1), (GREEN, 1.1)
_TONES = dict(zip(STATUSES, (BLUE, _OLIVE, GREY, _ORANGE, _PINK, _PURPLE, RED, GREEN), strict=True))
_ON_TOP: Any = {"clip_on": False, "zorder": 3}  # of the frame too
_LEGEND_COLUMNS = 8  # more do not fit in one line
_LEAST_SHADE = 0.06  # of a panel's height, so that one flagged row among thousands shows


def course(evidence: RunEvidence, column: int, close_up: bool) -> Figure:
    """A target's, or a class's, predictions and labels: all of them, and the latest close up."""
    views: list[tuple[str, Arrays | Bins]] = [("Every row", evidence.course)]
    if (size := evidence.course.size) > 1:
        views = [(f"The whole run, in means of {size:,} rows", evidence.course)]
        if close_up:
            views.append((f"The latest {len(evidence.latest['t'])} rows", evidence.latest))
    figure, panels = canvas(len(views), height=0.3 + 2.1 * len(views))
    for axes, (title, rows) in zip(panels, views, strict=True):
        _draw_course(axes, evidence, rows, column)
        _shade(axes, evidence, rows)
        axes.set_title(title)
    _legend(figure, panels[0])
    return figure


def _shade(axes: Axes, evidence: RunEvidence, rows: Arrays | Bins) -> None:
    """Behind each point, the shares of its rows that are not ok, one on top of another."""
    t, limits = rows["t"], axes.get_ylim()
    steps = np.diff(t, append=t[-1])
    steps[_breaks(t) - 1] = np.median(steps)
    ends = np.minimum(t + np.maximum(steps, np.ptp(t) / 400), t[-1])
    x, base = _times(axes, evidence, np.column_stack([t, t, ends, ends]).ravel()), np.zeros(len(t))
    style: Any = {"transform": axes.get_xaxis_transform(), "alpha": 0.3, "lw": 0, "zorder": 0.9}
    for number, (name, shares) in enumerate(zip(STATUSES, rows["status"].T, strict=True)):
        if number != OK and shares.any():
            top = base + np.where(shares, np.maximum(shares, _LEAST_SHADE), 0)
            outline = np.column_stack([base, top, top, base]).ravel()
            axes.fill_between(x, base.repeat(4), outline, color=_TONES[name], label=name, **style)
            base = top
    axes.set_ylim(limits)


def _draw_course(axes: Axes, evidence: RunEvidence, rows: Arrays | Bins, column: int) -> None:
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
            if off.any():  # an empty line that is not clipped would spoil the layout
                axes.plot(x[off], edge, "x", color=RED, clip_on=False, label="off the scale")


def window(evidence: RunEvidence, target: int) -> int:
    """The bins that a rolling figure spans: a twentieth of the labels, and 20 or more."""
    bins = len(evidence.scored[target].sizes)
    return max(min(max(bins // 20, 20 // evidence.scored[target].size), bins // 2), 1)


def agreement(evidence: RunEvidence, target: int) -> Figure:
    """Predicted against measured, and how many errors are within each size."""
    figure, (left, right) = canvas(1, 2, height=4.0)
    _draw_pairs(left, evidence, target)
    tolerance, misses = evidence.tolerances[target], evidence.misses[target]
    sizes = misses.sizes(tolerance)
    edges, shares = np.append(0, sizes.edges), np.pad(sizes.shares, [(1, 0), (0, 0)])
    usual = edges[: np.searchsorted(shares[:, 0], 0.95) + 1]
    end = 2 * max(usual[usual < 1e300][-1], tolerance.size if tolerance else 0)
    end = end if 1e-280 < end < 1e300 else 1.0
    names = [titles(evidence.classifying)[name] for name in evidence.score(target).errors]
    for values, name, (colour, width) in zip(shares.T, names, _LINES, strict=False):
        x, y = np.append(np.minimum(edges, 2 * end), 2 * end), np.append(values, 1.0)
        right.step(x, y, where="post", color=colour, lw=width, label=name, zorder=1 + width)
    if tolerance:
        right.axvline(misses.counted(tolerance).size, color=INK, linewidth=0.8, linestyle="--")
    unit = ", in % of the label" if tolerance and tolerance.relative else ""
    right.set(xlim=(0, end), ylim=(0, 1.01), xlabel=f"Size of the error{unit}")
    right.set_title("Errors within each size")
    right.yaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    _legend(figure, right)
    return figure


def _draw_pairs(axes: Axes, evidence: RunEvidence, target: int) -> None:
    """A few wild values must not flatten the rest, so they are drawn at the edge."""
    pairs, tolerance = evidence.pairs[target].kept, evidence.tolerances[target]
    worst = evidence.worst[target]
    pairs = {x: np.append(pairs[x], worst[x]) for x in ("label", "prediction", "status")}
    both = np.array([pairs["label"], pairs["prediction"]])
    low, high = np.quantile(both, [0.1, 0.9], method="nearest")
    reach = 10 * (high - low) or np.inf
    seen = both[(low - reach <= both) & (both <= high + reach)]
    margin = max(np.ptp(seen) / 20, np.abs(seen).max() / 1e9) if np.ptp(seen) else abs(low) or 1.0
    low, high = seen.min() - margin, seen.max() + margin
    off = ((both < low) | (both > high)).any(axis=0)
    for number, name in enumerate(STATUSES):
        if (some := (pairs["status"] == number) & ~off).any():
            axes.plot(*both[:, some], "o", color=_TONES[name], ms=3, mew=0, alpha=0.7, label=name)
    if off.any():
        edge = both[:, off].clip(low, high)
        axes.plot(*edge, "x", color=RED, clip_on=False, label="off the scale")
    line = np.array([low, np.clip(0, low, high), high])
    axes.plot(line, line, color=INK, linewidth=0.8)
    if tolerance:
        room = tolerance.around(line)
        band = line - room, line + room
        axes.fill_between(line, *band, color=GREY, alpha=0.2, linewidth=0, label=str(tolerance))
    axes.set(xlim=(low, high), ylim=(low, high), xlabel="Measured", ylabel="Predicted")
    axes.set_title("Predicted against measured")
    axes.legend(loc="upper left")


def rolling(evidence: RunEvidence, target: int) -> Figure:
    """The predictors' errors over time, and for numbers the model's bias and coverage."""
    scored, width = evidence.scored[target], window(evidence, target)
    ends = range(width, len(scored.sizes) + 1)
    scores = [evidence.score(target, slice(end - width, end)) for end in ends]
    count = 1 if evidence.classifying else 3
    figure, panels = canvas(count, height=1.9 + 1.0 * count, sharex=True)
    t = scored["t"][width - 1 :]
    gaps = _breaks(t)
    x = _times(panels[-1], evidence, np.insert(t, gaps, t[gaps]))
    errors = np.array([list(score.errors.values()) for score in scores])
    names = [titles(evidence.classifying)[name] for name in scores[0].errors]
    for values, name, (colour, weight) in zip(errors.T, names, _LINES, strict=False):
        line = np.insert(values, gaps, np.nan)
        panels[0].plot(x, line, color=colour, linewidth=weight, label=name, zorder=1 + weight)
    if 0 < 30 * (usual := np.median(errors[:, 0]) or errors[:, 0].mean()) < errors.max():
        panels[0].set_yscale("symlog", linthresh=10 ** np.floor(np.log10(usual)))
        panels[0].set_ylabel("logarithmic", fontsize=9)
    panels[0].set_ylim(bottom=0)
    if evidence.classifying:
        panels[0].set_title("Error rate")
        panels[0].yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    else:
        panels[0].set_title("RMSE")
        bias = np.array([score.biases["model"] for score in scores])
        chance = 2 * errors[:, 0] / np.sqrt([score.scored for score in scores])
        _draw_bias(panels[1], x, np.insert(bias, gaps, np.nan), np.insert(chance, gaps, np.nan))
        held = [score.held for score in scores]
        panels[2].plot(x, np.insert(held, gaps, np.nan), color=BLUE)
        panels[2].axhline(0.9, color=INK, linewidth=0.8, linestyle="--")
        panels[2].set_title("Labels inside the 90% interval")
        panels[2].set_ylim(min(panels[2].get_ylim()[0], 0.7), 1.01)
        panels[2].yaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    _legend(figure, panels[0])
    return figure


def _draw_bias(axes: Axes, x: NDArray[Any], bias: Floats, chance: Floats) -> None:
    axes.plot(x, bias, color=BLUE)
    axes.fill_between(x, -chance, chance, color=GREY, alpha=0.2, linewidth=0)
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set_title("Bias: prediction − label")
    if 0 < 30 * (usual := np.nanmedian(chance)) < np.nanmax(np.abs(bias)):
        axes.set_ylim(-10 * usual, 10 * usual)
        axes.set_ylabel("cut off", fontsize=9)


def calibration(evidence: RunEvidence) -> Figure:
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
    axes.axvline(effect.delay / size, color=RED, lw=1.4, linestyle=":", label="delay", **_ON_TOP)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xlim(0, end / size)
    axes.set_xlabel("time since the rise" + (f" ({unit})" if unit else ""), fontsize=9)


def _breaks(t: Floats) -> NDArray[np.intp]:
    """The points that follow a gap which is wide enough to see."""
    steps = np.diff(t, append=t[-1])
    usual = np.median(steps[steps > 0]) if steps.any() else 0.0
    return np.flatnonzero(steps > max(GAP * usual, np.ptp(t) / 100)) + 1


def _times(axes: Axes, evidence: RunEvidence, t: Floats) -> NDArray[Any]:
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
    handles, names = axes.get_legend_handles_labels()
    columns = len(names) if len(names) <= _LEGEND_COLUMNS else (len(names) + 1) // 2
    figure.legend(handles, names, loc="outside upper right", ncols=columns, columnspacing=1.2)
