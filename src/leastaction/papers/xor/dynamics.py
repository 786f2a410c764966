"""The figures of weights against time: Figs. 4, 5, 6 and 9. All start from seed 0."""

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
from leastaction.papers.xor.published import Masses
from leastaction.report.figures import canvas, picture
from leastaction.report.page import Picture

SEED = 0
LIGHT = Masses(1e-5, 1e-3, 333.3)
CONFIGURATIONS = (Masses(1.0, 1.0, 1.0), Masses(1e-3, 0.1, 5.0), Masses(1e-4, 1e-3, 33.0))
_SHOWN = 200.0  # eight turns of the input
_MOST_NAMED_WEIGHTS = 9  # as many as there are colours


def first_order_and_baseline(experiment: Experiment) -> Picture:
    law = baseline(0.3)
    t, sampled = experiment._sampled_path(law, SEED, _span(experiment), stride=1)
    models = {
        "(a) By Euler's method with the step Δt, as in the paper": euler_path(
            experiment, law, SEED, _span(experiment)
        ),
        "(b) By LSODA": _weights(experiment, law, t),
    }
    stepped, solved = (np.abs(weights - sampled).max() for weights in models.values())
    caption = (
        "Fig. 4. The first-order model (lines) and the baseline at η = 0.3 (dots). They differ by "
        f"at most {stepped:.2g} in (a), where the multipliers do the work of backpropagation. In "
        f"(b) they differ by up to {solved:.2g}, which shows how coarse the step Δt is."
    )
    return picture("figure-4", caption, _comparison(experiment, t, models, sampled))


def second_and_first_order(experiment: Experiment) -> Picture:
    t = np.linspace(0, _span(experiment), 801)
    second = _weights(experiment, experiment.law(*LIGHT), t)
    first = _weights(experiment, Gradient(LIGHT.friction), t)
    caption = (
        f"Fig. 5. The second-order model at {LIGHT} (lines) and its first-order limit (dots), "
        f"both by LSODA. They differ by at most {np.abs(second - first).max():.2g}."
    )
    return picture("figure-5", caption, _comparison(experiment, t, {"": second}, first))


def ramp(experiment: Experiment) -> Picture:
    t = np.arange(101) / 20 / LIGHT.damping
    figure, panels = canvas(1, 2, sharey=True)
    titles, gaps = ["(a) The potential V", "(b) The potential (1 − exp(−ϑt)) V"], []
    for axes, title, rate in zip(panels, titles, [False, LIGHT.damping], strict=True):
        second = _weights(experiment, experiment.law(*LIGHT), t, ramp=rate)
        first = _weights(experiment, Gradient(LIGHT.friction), t, ramp=rate)
        _overlay(axes, t, second - second[0], first - first[0], dots=20)
        axes.set_title(title)
        gaps.append(np.abs(second - first).max(axis=1))
    panels[0].set_ylabel("change of weight")
    _legend(experiment, figure)
    caption = (
        "Fig. 6. The first instants of Fig. 5. With the ramp both models start at rest, so at "
        f"t = 1/ϑ they differ by {gaps[1][20]:.2g}, and without it by {gaps[0][20]:.2g}. The ramp "
        f"does not remove the lag of inertia: at t = 5/ϑ the differences are {gaps[1][-1]:.2g} "
        f"and {gaps[0][-1]:.2g}."
    )
    return picture("figure-6", caption, figure)


def configurations(experiment: Experiment) -> Picture:
    figure, panels = canvas(2, 3, height=6.0, sharex=True, sharey="col")
    for letter, masses, top, bottom in zip("abc", CONFIGURATIONS, panels, panels[3:], strict=False):
        rate = SPACING / masses.friction
        t, sampled = experiment._sampled_path(baseline(rate), SEED, _span(experiment), stride=2)
        top.plot(t, _weights(experiment, experiment.law(*masses), t), linewidth=1.1)
        top.set_title(f"({letter}) Second order\n{masses}")
        bottom.plot(t, sampled, linewidth=1.1)
        bottom.set(title=f"Baseline, η = {rate:.3g}", xlabel="t")
    for axes in panels[::3]:
        axes.set_ylabel("weight")
    _legend(experiment, figure)
    caption = (
        "Fig. 9. The weights under three settings, by LSODA, above the baseline with the matching "
        "η = Δt/(m_W ϑ). Setting (c) is as printed in the paper; its η is one at which the "
        "baseline collapses in Table I."
    )
    return picture("figure-9", caption, figure)


def _span(experiment: Experiment) -> float:
    return min(experiment.until, _SHOWN)


def _weights(experiment: Experiment, law: Law, t: Floats, **options: Any) -> Floats:
    return experiment._solved(law, SEED, t, **options).weights


def _comparison(
    experiment: Experiment, t: Floats, lined: dict[str, Floats], dotted: Floats
) -> Figure:
    """A panel for each title in `lined`, all against the same dots."""
    figure, panels = canvas(len(lined), height=3.6 * len(lined), sharex=True)
    for axes, (title, weights) in zip(panels, lined.items(), strict=True):
        _overlay(axes, t, weights, dotted, dots=80)
        axes.set(title=title, ylabel="weight")
        axes.label_outer()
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
