"""Where the laws are stable: moving freely, and with a label on every row."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes

from leastaction.errors import DivergenceError
from leastaction.models.learner import Learner
from leastaction.native.state import Floats
from leastaction.network.network import Network
from leastaction.papers.dissipation.descent import ORDERS, Setting
from leastaction.papers.parallel import Progress
from leastaction.report import figures
from leastaction.report.page import Listing, Picture, Section

_STAGE = "stability"
_SHADE = "#cfe5f3"
_ROWS = 20_000
_DAMPINGS, _STEPS = np.geomspace(0.02, 50, 9), np.geomspace(0.003, 8, 9)


def growth(order: int, damping: float, steps: Floats) -> Floats:
    """The spectral radius of one row's map for V = ½ w², at each step. Below 1 is stable."""
    unit = Setting(order, damping, 1.0)
    kicks = np.tile(np.eye(order), (len(steps), 1, 1))
    kicks[:, -1, 0] = -unit.gain * steps
    return np.asarray(np.abs(np.linalg.eigvals(unit.free_motion(1.0) @ kicks)).max(axis=1))


def settles(setting: Setting) -> bool:
    """Whether a lone bias, started at 0 and labelled 1 on every row, ends nearer than it began."""
    learner = Learner(Network.layered([0, 1]), setting.law(), spacing=1.0)
    try:
        outputs = learner.run(np.arange(float(_ROWS)), np.zeros((_ROWS, 0)), np.ones(_ROWS))
    except DivergenceError:
        return False
    return bool(np.abs(outputs[-_ROWS // 10 :] - 1).max() < 1)


def section(progress: Progress) -> Section:
    figure, panels = figures.canvas(1, 2, sharey=True)
    rows = []
    progress(_STAGE, 0, len(ORDERS))
    for axes, order in zip(panels, ORDERS, strict=True):
        rows.append(_closed_loop(axes, order))
        progress(_STAGE, len(rows), len(ORDERS))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    panels[0].set_ylabel("step η")
    header = ["law", "runs", "settled", "predicted to settle", "as predicted"]
    caption = (
        f"One weight under V = ½ (w − 1)². Shading is predicted; marks are {_ROWS:,}-row runs."
    )
    return Section(
        "Stability regions",
        [
            (
                "Between labels a weight stays bounded when every root of p(s) = α₀ + α₁ s + … "
                "has a real part between −ϑ and 0. The library refuses any other operator."
            ),
            _free_motion(),
            (
                "Labels close a loop, which too large a step breaks. At high dissipation both "
                "laws have the limit of SGD, η < 2. At low dissipation the second-order law only "
                "rings, while the fourth-order law needs a step that shrinks with ϑ."
            ),
            figures.picture("stability-labelled", caption, figure),
            Listing("stability", "The runs beside the prediction from eigenvalues.", header, rows),
        ],
    )


def _closed_loop(axes: Axes, order: int) -> list[object]:
    dampings, steps = np.geomspace(0.012, 80, 160), np.geomspace(0.002, 13, 160)
    radii = np.column_stack([growth(order, damping, steps) for damping in dampings])
    axes.contourf(dampings, steps, radii, levels=[0, 1], colors=[_SHADE])
    points = np.array(list(product(_DAMPINGS, _STEPS)))
    settled = np.array([settles(Setting(order, *point)) for point in points])
    expected = np.concatenate([growth(order, damping, _STEPS) < 1 for damping in _DAMPINGS])
    axes.plot(*points[settled].T, "o", color=figures.BLUE, markersize=4, label="settled")
    axes.plot(*points[~settled].T, "x", color=figures.RED, markersize=5, label="diverged")
    axes.set(title=ORDERS[order], xscale="log", yscale="log", xlabel="dissipation ϑ, a row")
    counts = (int(marks.sum()) for marks in (settled, expected, settled == expected))
    return [ORDERS[order], len(points), *counts]


def _free_motion() -> Picture:
    figure, (second, fourth) = figures.canvas(1, 2, height=3.0)
    first, damping = np.meshgrid(np.linspace(-0.5, 2, 300), np.linspace(0, 2, 300))
    _shade(second, first, damping, np.maximum(-first, first - damping))
    second.set(title=ORDERS[2], xlabel="α₀ / α₁", ylabel="ϑ")
    first, middle = np.meshgrid(np.linspace(-0.5, 2, 300), np.linspace(-0.5, 2.5, 300))
    spread = np.sqrt(middle**2 - 4 * first + 0j).real
    _shade(fourth, first, middle, np.maximum(spread - middle, spread + middle - 2) / 2)
    fourth.set(title=ORDERS[4], xlabel="α₀ / (α₂ ϑ²)", ylabel="α₁ / (α₂ ϑ)")
    return figures.picture("stability-free", "The free motion is stable in the shading.", figure)


def _shade(axes: Axes, x: Floats, y: Floats, largest_real_part: Floats) -> None:
    axes.contourf(x, y, largest_real_part, levels=[-np.inf, 0], colors=[_SHADE])
    axes.contour(x, y, largest_real_part, levels=[0], colors=[figures.BLUE], linewidths=1)
