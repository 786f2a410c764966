"""The figures of weights against time: Figs. 4, 5, 6 and 9. All start from seed 0."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastaction.laws.gradient import Gradient
from leastaction.laws.law import Law
from leastaction.native.state import Floats
from leastaction.papers.xor.diagrams import weight_names
from leastaction.papers.xor.euler import euler_path
from leastaction.papers.xor.experiment import SPACING, Experiment, baseline
from leastaction.papers.xor.published import TABLE_2, Masses
from leastaction.report.figures import INK, canvas, picture
from leastaction.report.page import Picture

SEED = 0
LIGHT = Masses(1e-5, 1e-3, 333.3)
CONFIGURATIONS = {
    "a": Masses(1.0, 1.0, 1.0),
    "b": Masses(1e-3, 0.1, 5.0),
    "c": Masses(1e-4, 1e-3, 33.0),
    "d": TABLE_2[0].masses,
}
_RATE = 0.3  # of Fig. 4, and to three digits of Fig. 5
_TURN = 8 * math.pi  # of the input
_EARLY, _EIGHT_TURNS = 2 * _TURN, 200.0
_STILL = 0.05
_STRIDE = 5  # rows between two points of a curve
_MOST_NAMED_WEIGHTS = 9  # as many as there are colours


def first_order_and_baseline(experiment: Experiment) -> Picture:
    law, span = baseline(_RATE), _span(experiment)
    t, sampled = experiment._sampled_path(law, SEED, span, stride=_STRIDE)
    rows = np.rint(t / SPACING).astype(int)
    models = {
        "(a) By Euler's method, as in the paper": euler_path(experiment, law, SEED, span)[rows],
        "(b) By LSODA": _weights(experiment, law, t),
    }
    settling = _settling(settled(t, sampled))
    stepped, solved = (np.abs(weights - sampled).max(axis=1) for weights in models.values())
    caption = (
        f"Fig. 4. The first-order model (lines) and the baseline at η = {_RATE} (dots). {settling} "
        f"The two differ by at most {stepped.max():.2g} in (a), where the multipliers do the work "
        f"of backpropagation. In (b) they differ by up to {solved.max():.2g}, and by "
        f"{solved[-1]:.2g} at the end, which shows how coarse the step Δt is."
    )
    return picture("figure-4", caption, _comparison(experiment, t, models, sampled))


def second_and_first_order(experiment: Experiment) -> Picture:
    span = _span(experiment)
    t = np.linspace(0, span, round(span / SPACING / _STRIDE) + 2)
    lighter = LIGHT._replace(neuron_mass=LIGHT.neuron_mass / 100)
    printed, nearer = (_weights(experiment, experiment.law(*m), t) for m in (LIGHT, lighter))
    models = {
        f"(a) As in the paper: {LIGHT}": printed,
        f"(b) With lighter neurons: m_x = {lighter.neuron_mass:g}": nearer,
    }
    first = _weights(experiment, Gradient(LIGHT.friction), t)
    a, b = (np.abs(weights - first).max(axis=1) for weights in models.values())
    caption = (
        "Fig. 5. The second-order model (lines) and its first-order limit (dots), both by LSODA. "
        f"In (a) they differ by at most {a[t <= _EARLY].max():.2g} in the first two turns, and by "
        f"{a[-1]:.2g} at the end. {_settling(settled(t, printed))} The limit also needs m_x/m_W to "
        f"vanish, so we add (b), where they differ by {b[-1]:.2g} at the end. "
        f"{_settling(settled(t, nearer))}"
    )
    return picture("figure-5", caption, _comparison(experiment, t, models, first))


def ramp(experiment: Experiment) -> Picture:
    t = np.arange(101) / 20 / LIGHT.damping
    figure, (*panels, apart) = canvas(1, 3, width=11.0)
    panels[1].sharey(panels[0])
    titles, gaps = ["(a) The potential V", "(b) The potential (1 − exp(−ϑt)) V"], []
    for axes, title, rate in zip(panels, titles, [False, LIGHT.damping], strict=True):
        second = _weights(experiment, experiment.law(*LIGHT), t, ramp=rate)
        first = _weights(experiment, Gradient(LIGHT.friction), t, ramp=rate)
        _overlay(axes, t, second - second[0], first - first[0], dots=20)
        axes.set_title(title)
        gaps.append(np.abs(second - first).max(axis=1))
    panels[0].set_ylabel("change of weight")
    apart.plot(t, gaps[0], "--", color=INK, label="(a), no ramp")
    apart.plot(t, gaps[1], color=INK, label="(b), the ramp")
    apart.set(title="The largest gap between the models", xlabel="t")
    apart.legend(loc="lower right")
    for axes in figure.axes:
        axes.locator_params("x", nbins=4)
    _legend(experiment, figure)
    caption = (
        "Fig. 6. The first instants of Fig. 5. With the ramp both models start at rest, so at "
        f"t = 1/ϑ they differ by {gaps[1][20]:.2g}, and without it by {gaps[0][20]:.2g}. The ramp "
        f"does not remove the lag of inertia: at t = 5/ϑ the differences are {gaps[1][-1]:.2g} "
        f"and {gaps[0][-1]:.2g}."
    )
    return picture("figure-6", caption, figure)


def configurations(experiment: Experiment) -> Picture:
    count, span = len(CONFIGURATIONS), min(experiment.until, _EIGHT_TURNS)
    figure, panels = canvas(2, count, width=12.5, height=6.2, sharex=True)
    for (name, masses), top, bottom in zip(
        CONFIGURATIONS.items(), panels, panels[count:], strict=False
    ):
        rate = SPACING / masses.friction
        t, sampled = experiment._sampled_path(baseline(rate), SEED, span, stride=_STRIDE)
        solved = _weights(experiment, experiment.law(*masses), t)
        alike = np.ptp(sampled) < 1.5 * np.ptp(solved)
        if alike:
            bottom.sharey(top)
        top.plot(t, solved, linewidth=1.1)
        top.set_title(
            f"({name}) Second order, ϑ = {masses.damping:g}\n{str(masses).rpartition(',')[0]}"
        )
        bottom.plot(t, sampled, linewidth=1.1)
        scale = "" if alike else ", own scale"
        bottom.set(title=f"Baseline, η = {rate:.3g}{scale}", xlabel="t")
    for axes in panels[::count]:
        axes.set_ylabel("weight")
    _legend(experiment, figure)
    caption = (
        "Fig. 9. The weights by LSODA, above the baseline with the matching η = Δt/(m_W ϑ). "
        "Heavy weights swing smoothly, and light ones jump at each disc as the baseline's do. "
        "Setting (c) is as printed in the paper, and its η is one at which the baseline collapses "
        "in Table I. We add (d), the first row of Table II, which the text seems to mean. A column "
        "has one scale, unless the baseline's range would flatten the panel above it."
    )
    return picture("figure-9", caption, figure)


def settled(t: Floats, weights: Floats) -> float | None:
    """The start of the first whole turn from which no weight moves by `_STILL` within a turn."""
    turns = (t // _TURN).astype(int)
    swings = [np.ptp(weights[turns == turn], axis=0).max() for turn in range(turns[-1])]
    first = int(np.max(np.flatnonzero(np.array(swings) >= _STILL), initial=-1)) + 1
    return first * _TURN if first < len(swings) else None


def _span(experiment: Experiment) -> float:
    """Half as long again as the baseline takes to settle, in whole hundreds."""
    time = settled(*experiment._sampled_path(baseline(_RATE), SEED, experiment.until, stride=40))
    wanted = math.inf if time is None else max(100.0 * math.ceil(1.5 * time / 100), _EIGHT_TURNS)
    return min(experiment.until, wanted)


def _settling(time: float | None) -> str:
    if time is None:
        return "The weights have not settled by the end."
    return f"The weights settle by t = {time:.0f}: no later turn moves one by {_STILL}."


def _weights(experiment: Experiment, law: Law, t: Floats, **options: Any) -> Floats:
    return experiment._solved(law, SEED, t, **options).weights


def _comparison(
    experiment: Experiment, t: Floats, lined: dict[str, Floats], dotted: Floats
) -> Figure:
    """For each title in `lined`, the first turns and the whole run, all against the same dots."""
    figure, panels = canvas(
        len(lined), 2, width=11.0, height=3.5 * len(lined), sharey=True, width_ratios=[1, 2.4]
    )
    early = t <= _EARLY
    for start, whole, (title, weights) in zip(
        panels[::2], panels[1::2], lined.items(), strict=True
    ):
        _overlay(start, t[early], weights[early], dotted[early], dots=25)
        _overlay(whole, t, weights, dotted, dots=50)
        start.set(title="The first two turns", ylabel="weight")
        whole.set_title(title)
    _legend(experiment, figure)
    return figure


def _overlay(axes: Axes, t: Floats, lined: Floats, dotted: Floats, dots: int) -> None:
    every = max(len(t) // dots, 1)
    for line, other in zip(axes.plot(t, lined, linewidth=1.2), dotted.T, strict=True):
        axes.plot(t, other, ":o", color=line.get_color(), lw=0.8, markersize=3, markevery=every)
    axes.set_xlabel("t")


def _legend(experiment: Experiment, figure: Figure) -> None:
    names = weight_names(experiment.network)
    if len(names) <= _MOST_NAMED_WEIGHTS:
        figure.legend(figure.axes[0].get_lines()[: len(names)], names, loc="outside right center")
