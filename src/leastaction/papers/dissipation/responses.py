"""What one label does to a weight."""

import numpy as np
from numpy.polynomial import Polynomial
from scipy import signal

from leastaction.laws.dissipative import Dissipative
from leastaction.models.learner import Learner
from leastaction.native.state import Floats
from leastaction.network.network import Network
from leastaction.papers.dissipation.descent import ORDERS
from leastaction.papers.parallel import Progress
from leastaction.report import figures
from leastaction.report.page import Listing, Section

_TIMES = np.linspace(0.0, 40.0, 401)
_STAGE = "impulse responses"
# Operators α₀, α₁, …, each with its ϑ
_LAWS: dict[int, list[tuple[list[float], float]]] = {
    2: [([0, 1], 2.0), ([0, 1], 0.5), ([0, 1], 0.25), ([0.05, 1], 0.5), ([0.25, 1], 0.5)],
    4: [([0, 0.5, 1], 1.0), ([0, 0.2, 1], 1.0), ([0.04, 0.5, 1], 1.0), ([0.3, 0.3, 1], 1.0)],
}


def measured(operator: list[float], damping: float) -> Floats:
    """A lone bias, after one label at t = 0 whose gradient is −1."""
    learner = Learner(Network.layered([0, 1]), Dissipative(operator, damping, mass=1.0))
    labels = np.append(1.0, np.full(len(_TIMES) - 1, np.nan))
    return learner.run(_TIMES, np.zeros((len(_TIMES), 0)), labels)[:, 0]


def predicted(operator: list[float], damping: float) -> Floats:
    """SciPy's impulse response of (−1)^ℓ / (p(s) p(−s − ϑ))."""
    p = Polynomial(operator)
    chi = (-1) ** p.degree() * p * p(Polynomial([-damping, -1.0]))
    return np.asarray(signal.impulse(([1.0], np.array(chi.coef[::-1], float)), T=_TIMES)[1])


def section(progress: Progress) -> Section:
    figure, panels = figures.canvas(1, 2)
    rows: list[list[object]] = []
    progress(_STAGE, 0, len(_LAWS))
    for done, (axes, (order, laws)) in enumerate(zip(panels, _LAWS.items(), strict=True), 1):
        for operator, damping in laws:
            path, alpha = measured(operator, damping), ", ".join(f"{a:g}" for a in operator)
            axes.plot(_TIMES, path, label=f"α = ({alpha}), ϑ = {damping:g}")
            error = np.abs(path - predicted(operator, damping)).max()
            rows.append([ORDERS[order], alpha, damping, path.max(), path[-1], error])
        axes.set(title=ORDERS[order], xlabel="time since the label", ylabel="weight")
        axes.set_ylim(top=1.75 * axes.get_ylim()[1])
        axes.legend(loc="upper left")
        progress(_STAGE, done, len(_LAWS))
    header = ["law", "α", "ϑ", "peak", "at t = 40", "largest difference from SciPy"]
    return Section(
        "Impulse responses",
        [
            (
                "The kinetic energy is ½ μ |α₀ w + α₁ ẇ + …|². With α₀ = 0 a label's effect lasts "
                "for ever, and with α₀ > 0 it fades. Less dissipation makes it slower and larger, "
                "and an operator with complex roots makes it ring."
            ),
            figures.picture(
                "responses", "One weight after one label of unit gradient, with μ = 1.", figure
            ),
            Listing(
                "responses", "The learner beside the transfer function's response.", header, rows
            ),
        ],
    )
