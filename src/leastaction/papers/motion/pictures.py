"""The video, the errors and the features, as figures."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from leastaction.native.state import Floats
from leastaction.papers.motion.methods import TERMS, MotionMethod
from leastaction.papers.motion.network import STRIDE
from leastaction.papers.motion.trial import SHOWN, TESTS, Outcome, shown
from leastaction.papers.motion.video import CLIP, DIGITS, SIDE, Video
from leastaction.report.figures import BLUE, GREEN, GREY, INK, RED, canvas, picture
from leastaction.report.page import Picture

MotionResults = Mapping[MotionMethod, Sequence[Outcome]]  # one outcome a seed

_COLOURS = dict(zip(TERMS, (RED, BLUE, GREEN, INK), strict=True))


def video(film: Video) -> Picture:
    """Frames on both sides of the first cut at which the class changes."""
    cut = max(int(np.argmax(film.classes != film.classes[0])), CLIP)
    figure, panels = canvas(1, 8, height=1.6)
    rows, columns = np.indices((SIDE, SIDE))[:, 1::3, 1::3]
    for t, axes in enumerate(panels, cut - 4):
        _image(axes, film.frames[t, 0], cmap="gray_r", vmin=0, vmax=1)
        axes.set_title("after a cut" if t == cut else f"frame {t}")
        if (flow := film.flow(t)) is not None:
            down, across = flow[:, rows, columns]
            exact: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
            axes.quiver(columns, rows, across, down, pivot="tip", color=RED, width=0.014, **exact)
    caption = "Simulated frames. Each arrow ends at a pixel, and starts where that was a frame ago."
    return picture("video", caption, figure)


def errors(results: MotionResults, frames: int) -> Picture:
    names = list(dict.fromkeys(method.name for method in results))
    figure, panels = canvas(1, len(names), height=3.6, sharey=True)
    seen = np.arange(1, TESTS + 1) * frames / TESTS / 1000
    for name, axes in zip(names, panels, strict=True):
        for method in (method for method in results if method.name == name):
            curves = 100 * np.array([outcome.curve for outcome in results[method]])
            colour, (low, high) = _COLOURS[method.terms], np.sort(curves, axis=0)[[0, -1]]
            axes.plot(seen, curves.mean(axis=0), color=colour, label=method.terms)
            axes.fill_between(seen, low, high, color=colour, alpha=0.1, linewidth=0)
        axes.axhline(100 * (1 - 1 / len(DIGITS)), color=GREY, linestyle=":", label="chance")
        axes.set(title=name, xlim=(0, None))
    panels[0].set(ylabel="held-out frames wrong (%)", ylim=(0, None))
    panels[len(names) // 2].set_xlabel("thousands of frames watched")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    caption = "Errors on the held-out video. Lines are means over the seeds, and bands span them."
    return picture("errors", caption, figure)


def features(outcomes: Mapping[MotionMethod, Outcome], film: Video) -> Picture:
    """Each class's own map, less the mean of the maps, along a clip of that class."""
    figure, panels = canvas(len(DIGITS), 1, width=7.0, height=2.0 + 1.9 * len(outcomes))
    for k, (axes, clip) in enumerate(zip(panels, shown(film), strict=True)):
        strips = [_strip(1 - clip[:, 0], "gray")]
        for outcome in outcomes.values():
            own = outcome.maps[k, :, k] - outcome.maps[k].mean(axis=1)
            own = own.repeat(STRIDE, axis=1).repeat(STRIDE, axis=2)
            strips.append(_strip(0.5 + 0.5 * own / (np.abs(own).max() or 1), "RdBu_r"))
        _image(axes, np.concatenate(strips))
        labels = [f"a held-out {DIGITS[k]}", *(fill(method.terms, 16) for method in outcomes)]
        axes.set_yticks((SIDE + 1) * np.arange(len(labels)) + SIDE / 2, labels)
    caption = (
        f"The map of the true class along {SHOWN} frames, under {next(iter(outcomes)).name} on the "
        "first seed. Red speaks for the class and blue against it, and each row has its own scale. "
        "The answer is the mean of the map."
    )
    return picture("features", caption, figure)


def _strip(images: Floats, colours: str) -> Floats:
    """Images with values from 0 to 1, side by side in colour, and with white between them."""
    coloured = colormaps[colours](images)
    return np.hstack(list(np.pad(coloured, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=1)))


def _image(axes: Axes, values: Floats, **style: Any) -> None:
    axes.imshow(values, interpolation="nearest", **style)
    axes.set(xticks=[], yticks=[])
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
