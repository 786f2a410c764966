"""The figures of the task and of what was learned: Figs. 1 to 3, 7 and 8."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Circle

from leastaction.native.state import Floats
from leastaction.network.network import Network
from leastaction.papers.xor.experiment import CORNERS, DISC_RADIUS, TARGETS, rows, score
from leastaction.report.figures import BLUE, FAINT, GREY, INK, RED, canvas, picture
from leastaction.report.page import Picture

_CLASSES = {-1.0: RED, 1.0: BLUE}
_OUTPUTS = LinearSegmentedColormap.from_list("outputs", ["#f0b890", "white", "#94c4e0"])
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_MOST_LABELLED_ARCS = 8


def constraint() -> Picture:
    neuron = Network.layered([1, 1], output="tanh")
    inputs, weights, held = np.linspace(-2, 2, 41), np.linspace(-3, 3, 61), 1.0
    arcs = [neuron.with_weights([weight, 0.0]) for weight in weights]
    surface = np.array([arc(inputs[:, None])[:, 0] for arc in arcs])
    curve = np.array([arc([held])[0] for arc in arcs])
    figure, (unused, flat) = canvas(1, 2, height=4.0)
    unused.remove()
    solid: Any = figure.add_subplot(1, 2, 1, projection="3d", computed_zorder=False)
    solid.plot_surface(*np.meshgrid(inputs, weights), surface, color="#94c4e0", alpha=0.8)
    plane = np.meshgrid([-3.0, 3.0], [-1.0, 1.0])
    solid.plot_surface(np.full((2, 2), held), *plane, color=GREY, alpha=0.25)
    solid.plot(np.full_like(weights, held), weights, curve, color=RED, linewidth=2)
    solid.set(xlabel="x⁰", ylabel="w₁₀", zlabel="x¹", title="(a) G¹ = 0, and the plane x⁰ = 1")
    solid.set(xticks=[-2, 0, 2], yticks=[-3, 0, 3], zticks=[-1, 0, 1])
    solid.set_box_aspect(None, zoom=0.88)
    flat.plot(weights, curve, color=RED, linewidth=2)
    flat.set(xlabel="w₁₀", ylabel="x¹", title="(b) Within that plane")
    caption = "Fig. 1. With one arc, the constraint G¹ = x¹ − tanh(w₁₀ x⁰) = 0 is a surface."
    return picture("figure-1", f"{caption} Holding the input leaves a curve to move on.", figure)


def trajectory() -> Picture:
    t, X, Y = rows(60.0)
    figure, (plane, clock) = canvas(1, 2, height=4.2, width_ratios=[1, 1.4])
    plane.plot(*X.T, color=GREY, linewidth=1.2)
    clock.plot(t, X[:, 0], color=INK, label="e⁰")
    clock.plot(t, X[:, 1], color=INK, linestyle="--", label="e¹")
    for target, colour in _CLASSES.items():
        labelled = np.equal(Y, target)
        plane.plot(*np.where(labelled[:, None], X, np.nan).T, color=colour, linewidth=3)
        shade = f"target {target:+g}".replace("-", "−")
        clock.fill_between(
            t, -0.3, 1.3, labelled.tolist(), color=colour, alpha=0.2, lw=0, label=shade
        )
    _draw_discs(plane)
    clock.set(xlabel="t", xlim=(0, 60), ylim=(-0.3, 1.3))
    figure.legend(loc="outside upper right", ncols=4)
    caption = "Fig. 2. The input leaves the origin and circles through the four corners."
    return picture("figure-2", f"{caption} It has a target only inside a disc.", figure)


def architecture(network: Network) -> Picture:
    arcs = _arcs(network)
    places = _places(network, arcs)
    tallest = min(np.unique(places[:, 0], return_counts=True)[1].max(), 16)
    figure, (axes,) = canvas(width=7, height=max(3.6, 1.2 * tallest))
    for j, k in arcs:
        bend = 0.0 if places[j, 0] - places[k, 0] == 1 else 0.25
        arrow = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 17, "shrinkB": 17}
        axes.annotate(
            "", places[j], places[k], arrowprops=arrow | {"connectionstyle": f"arc3,rad={bend}"}
        )
        if len(arcs) <= _MOST_LABELLED_ARCS and not bend:
            x, y = 0.7 * places[k] + 0.3 * places[j]
            box = {"facecolor": "white", "linewidth": 0, "pad": 1}
            axes.text(x, y, _arc_name(j, k), ha="center", va="center", bbox=box)
    for j, (x, y) in enumerate(places):
        is_input = j < network.inputs
        axes.plot(x, y, "s" if is_input else "o", ms=30, color=FAINT, markeredgecolor=INK)
        axes.text(x, y, str(j), ha="center", va="center")
        if not is_input:
            _draw_bias(axes, j, x, y)
    axes.text(-0.2, places[0, 1], "e⁰(t) →", ha="right", va="center")
    axes.text(-0.2, places[1, 1], "e¹(t) →", ha="right", va="center")
    axes.text(places[-1, 0] + 0.2, places[-1, 1], "← y(t)", va="center")
    axes.set(xlim=(-0.7, places[:, 0].max() + 0.7), ylim=(0, 1))
    axes.set_axis_off()
    caption = "Fig. 3. The network. Each round neuron has a bias, an arc from the constant 1."
    return picture("figure-3", caption, figure)


def regions(number: int, networks: Mapping[str, Network], caption: str) -> Picture:
    """A panel for each title and its network."""
    side = np.linspace(-0.3, 1.3, 161)
    figure, panels = canvas(1, len(networks), height=3.7, sharey=True)
    for axes, (title, network) in zip(panels, networks.items(), strict=True):
        outputs = network(np.stack(np.meshgrid(side, side), axis=-1))[..., 0]
        shades = axes.pcolormesh(side, side, outputs, cmap=_OUTPUTS, vmin=-1, vmax=1)
        if outputs.min() < 0 < outputs.max():
            axes.contour(side, side, outputs, [0.0], colors=INK, linewidths=1.2)
        axes.add_patch(Circle((0.5, 0.5), np.sqrt(0.5), fill=False, color=INK, ls="--", lw=0.6))
        _draw_discs(axes)
        _, loss, on_discs, _ = score(network)
        axes.set_title(f"{title}\nLoss {loss:.2g}, Acc2 {on_discs:.3f}")
        axes.label_outer()
    figure.colorbar(shades, ax=panels, label="output", ticks=[-1, 0, 1], shrink=0.8)
    return picture(f"figure-{number}", f"Fig. {number}. {caption}", figure)


def weight_names(network: Network) -> list[str]:
    """In the order of `network.weights`."""
    arcs, names = _arcs(network), []
    for neuron in range(network.inputs, network.neurons):
        names += [_arc_name(j, k) for j, k in arcs if j == neuron]
        names.append(_bias_name(neuron))
    return names


def _bias_name(j: int) -> str:
    return f"b{j}".translate(_LOWERED)


def _draw_bias(axes: Axes, j: int, x: float, y: float) -> None:
    arrow = {"arrowstyle": "-|>", "color": BLUE, "shrinkB": 16}
    box = {"boxstyle": "square,pad=0.2", "facecolor": "white", "edgecolor": BLUE}
    at: dict[str, Any] = {"textcoords": "offset points", "va": "center", "color": BLUE}
    axes.annotate("1", (x, y), (0, 48), ha="center", arrowprops=arrow, bbox=box, **at)
    axes.annotate(_bias_name(j), (x, y), (6, 30), **at)


def _arc_name(j: int, k: int) -> str:
    return f"w{j}{',' if j > 9 else ''}{k}".translate(_LOWERED)


def _arcs(network: Network) -> list[tuple[int, int]]:
    matrix, _ = network.with_weights(np.ones_like(network.weights)).to_matrix()
    return [(int(j), int(k)) for j, k in np.argwhere(matrix)]


def _places(network: Network, arcs: list[tuple[int, int]]) -> Floats:
    """Each neuron stands one column to the right of its farthest source."""
    depth = (np.arange(network.neurons) >= network.inputs).astype(float)
    for j, k in arcs:
        depth[j] = max(depth[j], depth[k] + 1)
    height = np.empty(network.neurons)
    for column in np.unique(depth):
        count = np.sum(depth == column)
        height[depth == column] = 1 - (np.arange(count) + 0.5) / count
    return np.column_stack([depth, height])


def _draw_discs(axes: Axes) -> None:
    for (x, y), target in zip(CORNERS, TARGETS, strict=True):
        axes.add_patch(Circle((x, y), DISC_RADIUS, fill=False, color=_CLASSES[target]))
        axes.plot(x, y, "D", color=_CLASSES[target], markeredgecolor="white", markersize=8)
    axes.set(xlabel="e⁰", ylabel="e¹", xlim=(-0.3, 1.3), ylim=(-0.3, 1.3), aspect="equal")
    axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
