"""How near the weights stay to SGD's and to batch descent's, from high dissipation to low."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, product

import numpy as np

from leastaction.native.state import Floats
from leastaction.network.network import Network
from leastaction.papers.dissipation import descent
from leastaction.papers.dissipation.descent import ORDERS, Setting
from leastaction.papers.dissipation.digits import Digits
from leastaction.papers.parallel import Progress, spread
from leastaction.report import figures
from leastaction.report.page import Listing, Section
from leastaction.tables.account import counted

ROWS, _PASSES = 100, 100
DAMPINGS = (40.0, 10.0, 3.0, 1.0, 0.1, 0.01, 1e-3, 3e-4)
_RIVALS = ("SGD", "batch descent", "batch descent behind the filter")
_PASS_STEP = 0.2  # η × rows, small enough for batch descent
_LAG_STEP = 0.1  # η / ϑ, small enough for the fourth-order law


def setting_at(order: int, damping: float) -> Setting:
    return Setting(order, damping, min(_PASS_STEP / ROWS, _LAG_STEP * damping))


def distances(digits: Digits, job: tuple[Setting, int]) -> list[float]:
    """The largest distance to each rival after any pass, over the furthest that the law went."""
    (setting, seed), rows = job, (digits.X[:ROWS], digits.Y[:ROWS])
    network = digits.network(seed)
    own = _path(descent.online(network, setting.law(), *rows))
    rivals = [
        descent.online(network, descent.sgd(setting.step), *rows),
        descent.batch(network, setting.step, *rows),
        descent.filtered_batch(network, setting, *rows),
    ]
    travelled = np.linalg.norm(own - network.weights, axis=1).max()
    return [float(np.linalg.norm(own - _path(r), axis=1).max() / travelled) for r in rivals]


def _path(networks: Iterator[Network]) -> Floats:
    return np.array([network.weights for network in islice(networks, _PASSES)])


def section(digits: Digits, seeds: range, progress: Progress) -> Section:
    settings = [setting_at(*pair) for pair in product(ORDERS, DAMPINGS)]
    results = spread(partial(distances, digits), product(settings, seeds), "tracking", progress)
    means = np.reshape(results, (len(settings), len(seeds), -1)).mean(axis=1)
    figure, panels = figures.canvas(1, 2, height=3.8, sharey=True)
    for axes, name, block in zip(
        panels, ORDERS.values(), np.split(means, len(ORDERS)), strict=True
    ):
        for rival, values, style in zip(_RIVALS, block.T, ("o-", "s--", "^-"), strict=True):
            axes.loglog(DAMPINGS, values, style, markersize=4, label=f"to {rival}")
        axes.set(title=name, xlabel="dissipation ϑ, a row")
    panels[0].set_ylabel("relative distance")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    rows = [[ORDERS[s.order], s.damping, s.step, *m] for s, m in zip(settings, means, strict=True)]
    header = ["law", "ϑ", "η", *(f"to {rival}" for rival in _RIVALS)]
    return Section(
        "From SGD to batch descent",
        [
            (
                f"A {digits.architecture} network sees the same {len(digits.X[:ROWS])} digits "
                f"{_PASSES} times. Each rival starts from the same weights and has the same step "
                "η. A distance is the largest between two sets of weights at the end of any pass, "
                "divided by the furthest that the law moved them. It is the mean over "
                f"{counted(len(seeds), 'seed')}."
            ),
            (
                "At high dissipation a label has done its work before the next comes, which is "
                "SGD. At low dissipation a whole pass acts at once, but late: that is batch "
                "descent behind the law's low-pass filter, a kind of momentum. The lag keeps it "
                "from plain batch descent."
            ),
            (
                f"Below ϑ = {_PASS_STEP / ROWS / _LAG_STEP:g} the step shrinks with ϑ, to keep the "
                "fourth-order law stable. A smaller step also makes the order of the rows matter "
                "less."
            ),
            figures.picture(
                "tracking", "The distance from the law's weights to each rival's.", figure
            ),
            Listing("tracking", "The same distances.", header, rows),
        ],
    )
