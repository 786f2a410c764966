"""How near the weights stay to SGD's and to batch descent's, from high dissipation to low."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from leastaction.native.state import Floats
from leastaction.network.network import Network
from leastaction.papers.dissipation import descent
from leastaction.papers.dissipation.descent import ORDERS, Setting
from leastaction.papers.dissipation.digits import Digits, loss
from leastaction.papers.parallel import Progress, spread
from leastaction.report import figures
from leastaction.report.page import Listing, Picture, Section
from leastaction.tables.place import counted

ROWS, _PASSES = 100, 100
DAMPINGS = (40.0, 10.0, 3.0, 1.0, 0.1, 0.01, 1e-3, 3e-4)
_RIVALS: dict[str, dict[str, Any]] = {
    "SGD": {"color": figures.BLUE, "linewidth": 2.6},
    "batch descent": {"color": figures.RED, "linestyle": "--"},
    "batch descent behind the filter": {"color": figures.GREEN},
}
_CONTROL = "from SGD to batch descent"
_PASS_STEP = 0.2  # η × rows, small enough for batch descent
_LAG_STEP = 0.1  # η / ϑ, small enough for the fourth-order law
_FLOOR = 1e-4  # of the picture, which rounding errors would stretch over 15 decades


class Run(NamedTuple):
    distances: Floats  # from the law to each rival, and then from SGD to batch descent
    losses: Floats  # the law's and then each rival's, at the start and after each pass


def setting_at(order: int, damping: float) -> Setting:
    """The second-order law keeps one step, so that only ϑ changes."""
    step = _PASS_STEP / ROWS
    return Setting(order, damping, step if order == 2 else min(step, _LAG_STEP * damping))


def run(digits: Digits, job: tuple[Setting, int]) -> Run:
    """The law and its rivals, from the same weights and with the same step."""
    (setting, seed), rows = job, (digits.X[:ROWS], digits.Y[:ROWS])
    network = digits.network(seed)
    methods = [
        descent.online(network, setting.law(), *rows),
        descent.online(network, descent.sgd(setting.step), *rows),
        descent.batch(network, setting.step, *rows),
        descent.filtered_batch(network, setting, *rows),
    ]
    paths = [_path(network, method) for method in methods]
    own, sgd, batch, filtered = (np.array([net.weights for net in path]) for path in paths)
    pairs = (own, sgd), (own, batch), (own, filtered), (sgd, batch)
    losses = [[loss(net, *rows) for net in path] for path in paths]
    return Run(np.array([_distance(*pair) for pair in pairs]), np.array(losses))


def _path(start: Network, later: Iterator[Network]) -> list[Network]:
    return [start, *islice(later, _PASSES)]


def _distance(path: Floats, other: Floats) -> float:
    """The largest after any pass, over the furthest that the first path went."""
    travelled = np.linalg.norm(path - path[0], axis=1).max()
    return float(np.linalg.norm(path - other, axis=1).max() / travelled)


def section(digits: Digits, seeds: range, progress: Progress) -> Section:
    settings = [setting_at(*pair) for pair in product(ORDERS, DAMPINGS)]
    runs = spread(partial(run, digits), product(settings, seeds), "tracking", progress)
    distances, losses = (
        np.reshape(part, (len(ORDERS), len(DAMPINGS), len(seeds), *part[0].shape)).mean(axis=2)
        for part in zip(*runs, strict=True)
    )
    lines = zip(settings, np.concatenate(distances), strict=True)
    rows = [[ORDERS[s.order], s.damping, s.step, *found] for s, found in lines]
    header = ["law", "ϑ", "η", *(f"to {rival}" for rival in _RIVALS), _CONTROL]
    return Section(
        "From SGD to batch descent with momentum",
        [
            (
                "The paper holds that the level of dissipation selects stochastic or batch "
                f"gradient descent. To test that, a {digits.architecture} network sees the same "
                f"{len(digits.X[:ROWS])} digits {_PASSES} times. Each rival starts from the same "
                "weights and has the same step η. A distance is the largest between two sets of "
                "weights at the end of any pass, divided by the furthest that the first moved. "
                f"All are means over {counted(len(seeds), 'seed')}."
            ),
            (
                "At high dissipation a label has done its work before the next comes, which is "
                "SGD. At low dissipation the labels of a whole pass act together, but late and "
                "over many passes. That is not plain batch descent. It is batch descent behind the "
                "law's low-pass filter, which at second order is momentum."
            ),
            _verdict(distances[0]),
            _losses(losses[:, -1]),
            (
                f"The second-order law has η = {_PASS_STEP / ROWS:g} throughout. To stay stable "
                "the fourth-order law needs a step that shrinks with ϑ below "
                f"{_PASS_STEP / ROWS / _LAG_STEP:g}. A small step brings SGD itself near batch "
                "descent, as the dotted line shows, so there the test cannot tell the law's "
                "averaging from that of the step."
            ),
            _distances(distances),
            Listing("tracking", "The same distances.", header, rows),
        ],
    )


def _verdict(distances: Floats) -> str:
    (to_sgd, *_), (_, to_batch, to_filtered, control) = distances[0], distances[-1]
    return (
        f"At ϑ = {DAMPINGS[0]:g} the second-order law is {to_sgd:.1g} from SGD. At "
        f"ϑ = {DAMPINGS[-1]:g} it is {to_filtered:.2g} from batch descent behind the filter, and "
        f"{to_batch:.2g} from plain batch descent. SGD itself is {control:.2g} from plain batch "
        "descent."
    )


def _losses(losses: Floats) -> Picture:
    figure, panels = figures.canvas(1, len(ORDERS), height=3.8, sharey=True)
    for axes, name, (own, *rivals) in zip(panels, ORDERS.values(), losses, strict=True):
        axes.plot(own, color=figures.GREY, alpha=0.45, linewidth=8, label="the law")
        for (rival, style), curve in zip(_RIVALS.items(), rivals, strict=True):
            axes.plot(curve, label=rival, **style)
        axes.set(title=f"{name}, ϑ = {DAMPINGS[-1]:g}", xlabel="passes")
    panels[0].set(ylabel="training loss", ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    caption = (
        "At the lowest dissipation the law lags behind both SGD and plain batch descent, and only "
        "batch descent behind the filter stays with it."
    )
    return figures.picture("tracking-losses", caption, figure)


def _distances(distances: Floats) -> Picture:
    figure, panels = figures.canvas(1, len(ORDERS), height=4.2, sharey=True)
    for axes, name, block in zip(panels, ORDERS.values(), distances, strict=True):
        for (rival, style), values in zip(_RIVALS.items(), block.T, strict=False):
            _above_floor(axes, values, label=f"to {rival}", **style)
        axes.loglog(DAMPINGS, block[:, -1], ":", color=figures.INK, label=_CONTROL)
        _shade_nearest(axes, block[:, 0] < block[:, 2])
        axes.set(title=name, xlabel="dissipation ϑ, a row")
    panels[0].set(ylabel="relative distance", ylim=(_FLOOR / 1.5, 8 * distances.max()))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    caption = (
        "The distance from the law's weights to each rival's. The shading tells whether SGD or "
        "filtered batch descent is the nearer. Lowering the dissipation takes the law away from "
        f"plain batch descent. A triangle is a distance below {_FLOOR:g}, which the table gives."
    )
    return figures.picture("tracking", caption, figure)


def _above_floor(axes: Axes, values: Floats, **style: Any) -> None:
    dampings, shown, low = np.array(DAMPINGS), np.maximum(values, _FLOOR), values < _FLOOR
    axes.loglog(dampings, shown, marker="o", markersize=4, **style)
    axes.plot(dampings[low], shown[low], "v", markersize=10, color=style["color"])


def _shade_nearest(axes: Axes, is_sgd: NDArray[np.bool_]) -> None:
    """Each ϑ is shaded as far as halfway to its neighbours."""
    logs = np.log(DAMPINGS)
    edges = np.exp([logs[0] + 0.5, *(logs[1:] + logs[:-1]) / 2, logs[-1] - 0.5])
    for high, low, sgd in zip(edges, edges[1:], is_sgd, strict=False):
        axes.axvspan(low, high, color=figures.BLUE if sgd else figures.GREEN, alpha=0.1, lw=0)
    for x, side, sgd in (0.98, "right", is_sgd[0]), (0.02, "left", is_sgd[-1]):
        text = "nearer SGD" if sgd else "nearer filtered batch"
        axes.text(x, 0.97, text, ha=side, va="top", transform=axes.transAxes)
    axes.set_xlim(edges[-1], edges[0])
