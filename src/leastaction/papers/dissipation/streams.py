"""What the two streams with rare labels share: their methods, their picture and its reading."""

from collections.abc import Sequence

import numpy as np

from leastaction.laws.law import Law
from leastaction.native.state import Floats
from leastaction.papers.dissipation.classification import LINES, RIVAL_LINE, SGD_STEP
from leastaction.papers.dissipation.descent import ORDERS, Setting, sgd
from leastaction.report import figures
from leastaction.report.page import Picture
from leastaction.tables.place import counted


def laws(dampings: Sequence[float]) -> dict[str, Law]:
    """Both orders at each dissipation, and last SGD, all with one step."""
    return {
        f"{name}, ϑ = {damping:g}": Setting(order, damping, SGD_STEP).law()
        for damping in dampings
        for order, name in ORDERS.items()
    } | {"SGD": sgd(SGD_STEP)}


def picture(
    dampings: Sequence[float], times: Floats, accuracy: Floats, *, xlabel: str, ylabel: str
) -> Picture:
    """`accuracy` is (method, seed, time), in the order of `laws`, and NaN after a divergence."""
    means = accuracy.mean(axis=1)
    curves, rival = means[:-1].reshape(len(dampings), len(ORDERS), -1), means[-1]
    figure, panels = figures.canvas(
        2, len(dampings), height=5.4, sharex=True, sharey="row", height_ratios=[2, 1]
    )
    readings = []
    for damping, pair, top, bottom in zip(
        dampings, curves, panels, panels[len(dampings) :], strict=False
    ):
        gaps = 100 * (pair - rival)
        for (order, name), curve, gap in zip(ORDERS.items(), pair, gaps, strict=True):
            top.plot(times, curve, label=name, **LINES[order])
            bottom.plot(times, gap, **LINES[order])
        top.plot(times, rival, label="SGD", **RIVAL_LINE)
        bottom.axhline(0, **RIVAL_LINE)
        top.set(title=f"ϑ = {damping:g}\n{_delay(damping)}", ylim=(0, 1))
        bottom.set_xlabel(xlabel)
        readings.append(f"At ϑ = {damping:g} {_reading(gaps)}.")
    panels[0].set_ylabel(ylabel)
    panels[len(dampings)].set_ylabel("gap to SGD, points")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    seeds = counted(accuracy.shape[1], "seed")
    caption = f"Accuracy, and below it the gap to SGD, as the mean of {seeds}."
    return figures.picture("stream", " ".join([caption, *readings]), figure)


def _delay(damping: float) -> str:
    return (
        "a label acts at once" if damping > 1 else f"a label acts over about {1 / damping:.0f} rows"
    )


def _reading(gaps: Floats) -> str:
    if np.isnan(gaps).any():
        return "a run diverges, and its curve ends there"
    if not gaps.any():
        return "both laws score exactly as SGD does"
    widest, last = np.abs(gaps).max(), np.abs(gaps[:, -1]).max()
    return f"the laws' widest gap is {widest:.1f} points, and at the end it is {last:.2f}"
