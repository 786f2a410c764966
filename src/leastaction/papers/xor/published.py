"""Tables I and II of Betti, Gori, Marullo and Melacci (2020).

Each cell is a mean and a standard deviation over `RUNS` runs, in the order of `MEASURES`.
"""

from typing import NamedTuple

RUNS = 10
MEASURES = ("Acc", "Loss", "Acc2", "Loss2")

Cell = tuple[float, float]


class Masses(NamedTuple):
    """m_x, m_W and ϑ."""

    neuron_mass: float
    weight_mass: float
    damping: float

    @property
    def friction(self) -> float:
        """γ, which the first-order limit keeps."""
        return self.weight_mass * self.damping

    def __str__(self) -> str:
        return f"m_x = {self.neuron_mass:g}, m_W = {self.weight_mass:g}, ϑ = {self.damping:g}"


class SecondOrder(NamedTuple):
    rate: float  # the η of the row of Table I that it is compared with
    masses: Masses
    violation: Cell
    cells: tuple[Cell, ...]


TABLE_1: dict[float, tuple[Cell, ...]] = {
    0.001: ((0.650, 0.122), (0.906, 0.133), (0.651, 0.117), (0.911, 0.132)),
    0.0025: ((0.700, 0.150), (0.759, 0.209), (0.697, 0.147), (0.767, 0.205)),
    0.01: ((0.825, 0.115), (0.475, 0.283), (0.823, 0.116), (0.491, 0.278)),
    0.03: ((0.875, 0.125), (0.398, 0.388), (0.873, 0.128), (0.410, 0.392)),
    0.1: ((0.900, 0.166), (0.305, 0.472), (0.902, 0.161), (0.313, 0.476)),
    0.125: ((0.900, 0.166), (0.315, 0.492), (0.901, 0.163), (0.321, 0.496)),
    0.3: ((0.900, 0.166), (0.349, 0.560), (0.900, 0.166), (0.353, 0.562)),
    0.5: ((0.900, 0.166), (0.369, 0.601), (0.900, 0.166), (0.371, 0.602)),
    0.8: ((0.950, 0.100), (0.197, 0.393), (0.950, 0.101), (0.199, 0.397)),
    1.0: ((0.975, 0.075), (0.096, 0.288), (0.974, 0.076), (0.102, 0.293)),
    2.0: ((0.550, 0.100), (1.800, 0.400), (0.550, 0.099), (1.802, 0.395)),
    3.0: ((0.525, 0.075), (1.900, 0.300), (0.524, 0.071), (1.904, 0.287)),
}

TABLE_2 = (
    SecondOrder(
        0.3,
        Masses(1e-4, 1e-2, 33.3),
        (0.030, 0.007),
        ((0.900, 0.166), (0.348, 0.557), (0.899, 0.167), (0.354, 0.557)),
    ),
    SecondOrder(
        0.03,
        Masses(1e-4, 1e-2, 333.0),
        (0.034, 0.003),
        ((0.850, 0.166), (0.436, 0.436), (0.848, 0.167), (0.450, 0.436)),
    ),
    SecondOrder(
        0.3,
        Masses(1e-4, 5e-1, 0.667),
        (0.030, 0.007),
        ((0.625, 0.125), (1.499, 0.499), (0.624, 0.124), (1.504, 0.494)),
    ),
    SecondOrder(
        0.125,
        Masses(1e-4, 1e-2, 80.0),
        (0.031, 0.002),
        ((0.850, 0.200), (0.466, 0.591), (0.851, 0.199), (0.475, 0.590)),
    ),
    SecondOrder(
        0.8,
        Masses(1e-4, 1e-2, 12.5),
        (0.031, 0.004),
        ((0.950, 0.100), (0.197, 0.393), (0.950, 0.100), (0.200, 0.394)),
    ),
    SecondOrder(
        0.0025,
        Masses(1.0, 5.0, 8.0),
        (0.030, 0.001),
        ((0.450, 0.187), (1.156, 0.231), (0.467, 0.179), (1.150, 0.227)),
    ),
)
