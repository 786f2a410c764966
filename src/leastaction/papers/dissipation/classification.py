"""Digit classification at both extremes of dissipation."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from leastaction.native.state import Floats
from leastaction.network.network import Network
from leastaction.papers.dissipation import descent
from leastaction.papers.dissipation.descent import ORDERS, Setting
from leastaction.papers.dissipation.digits import Digits, hits, loss
from leastaction.papers.parallel import Progress, spread
from leastaction.report import figures
from leastaction.report.page import Listing, Section
from leastaction.tables.place import counted

HIGH_DAMPING, SGD_STEP = 40.0, 0.02  # a row
_LOW_DAMPING, _BATCH_STEPS = 0.1, {2: 2.0, 4: 0.02}  # a pass
_PASSES = {"high": 10, "low": 200}
_POINTS = 40  # on a learning curve, at most
LINES: dict[int, dict[str, Any]] = {
    2: {"color": figures.BLUE, "linewidth": 6, "alpha": 0.6},
    4: {"color": figures.RED, "linewidth": 3},
}
RIVAL_LINE: dict[str, Any] = {"color": figures.INK, "linewidth": 1.1, "linestyle": "--"}


class Method(NamedTuple):
    extreme: str
    name: str
    setting: Setting
    passes: Callable[..., Iterator[Network]]  # takes network, X and Y
    is_rival: bool


def methods(rows: int) -> list[Method]:
    """Each law, followed by the descent that it should match."""
    listed = []
    for order, name in ORDERS.items():
        high = Setting(order, HIGH_DAMPING, SGD_STEP)
        listed.append(Method("high", name, high, partial(descent.online, law=high.law()), False))
    listed.append(
        Method("high", "SGD", high, partial(descent.online, law=descent.sgd(SGD_STEP)), True)
    )
    for order, name in ORDERS.items():
        low = Setting(order, _LOW_DAMPING / rows, _BATCH_STEPS[order] / rows)
        rival = partial(descent.filtered_batch, setting=low)
        listed.append(Method("low", name, low, partial(descent.online, law=low.law()), False))
        listed.append(Method("low", f"batch descent, {name} filter", low, rival, True))
    return listed


def curve(digits: Digits, job: tuple[Method, int]) -> Floats:
    """The pass, the training loss and the test accuracy, at even intervals from the start."""
    method, seed = job
    start, passes = digits.network(seed), _PASSES[method.extreme]
    stride = max(passes // _POINTS, 1)
    later = islice(method.passes(start, X=digits.X, Y=digits.Y), stride - 1, passes, stride)
    return np.array(
        [
            [
                i * stride,
                loss(net, digits.X, digits.Y),
                hits(net(digits.test_X), digits.test_Y).mean(),
            ]
            for i, net in enumerate([start, *later])
        ]
    )


def section(digits: Digits, seeds: range, progress: Progress) -> Section:
    compared = methods(len(digits.X))
    curves = iter(spread(partial(curve, digits), product(compared, seeds), "digits", progress))
    figure, panels = figures.canvas(1, 2, height=3.8, sharey=True)
    rows = []
    for method in compared:
        runs = np.array(list(islice(curves, len(seeds))))
        passes, losses, accuracy = runs.mean(axis=0).T
        axes = panels[list(_PASSES).index(method.extreme)]
        line = RIVAL_LINE if method.is_rival else LINES[method.setting.order]
        axes.plot(passes, accuracy, label=method.name, **line)
        axes.set(title=f"{method.extreme} dissipation", xlabel="passes", ylim=(0, 1))
        damping = None if method.name == "SGD" else method.setting.damping
        settings = [method.extreme, method.name, damping, method.setting.step, int(passes[-1])]
        rows.append([*settings, losses[-1], accuracy[-1], runs[:, -1, 2].std()])
    panels[0].set_ylabel("test accuracy")
    names = [*ORDERS.values(), "SGD (left), and batch descent behind each law's filter (right)"]
    figure.legend(panels[0].get_lines(), names, loc="outside lower center", ncols=3)
    header = ["dissipation", "method", "ϑ", "η", "passes", "training loss", "test accuracy"]
    return Section(
        "Digits at both extremes",
        [
            (
                f"The data are {digits.credit}. The first {len(digits.X):,} train a "
                f"{digits.architecture} network of ReLU units and linear outputs under the squared "
                f"loss, and {len(digits.test_X):,} others test it. The authors had 10,000 MNIST "
                "digits and 300 hidden units."
            ),
            (
                f"High dissipation is ϑ = {HIGH_DAMPING:g} a row, and low is {_LOW_DAMPING:g} a "
                "pass. There the fourth-order law is stable only with a far smaller step, so it "
                "learns slowly, just as batch descent does behind the same filter."
            ),
            figures.picture(
                "digits",
                f"The mean of {counted(len(seeds), 'seed')}. "
                "At high dissipation both laws lie on SGD. At low dissipation each lies on batch "
                "descent behind its own filter.",
                figure,
            ),
            Listing("digits", "After the last pass.", [*header, "its deviation over seeds"], rows),
        ],
    )
