"""Finds the row on which a plant *starts*, in a stream that began while the plant was idle.

Such a beginning is no halt, since the model has no earlier state to go back to. If it were kept,
its readings and labels would set the scales of all that follows.
"""

import math

from leastaction.mixture.inputs.halt import LONG
from leastaction.mixture.scaling import COUNT, DEVIATION, MEAN, PEAK, is_code
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, State

_OFF = 0.05  # of a value, below which another is about 0


class Start(State):
    """It is told of each input of a row, and keeps nothing from one row to the next."""

    inputs: int = 0
    varied: int = 0  # the inputs that had moved before this row
    moved: int = 0  # those that first move on it
    risen: int = 0  # those beside whose value all their earlier ones were about 0
    past: float = 0.0  # rows

    @kernel
    def begin_row(self) -> None:
        """Forget the last row."""
        self.inputs, self.varied, self.moved, self.risen, self.past = 0, 0, 0, 0, 0.0

    @kernel
    def add(self, value: float, usual: Floats) -> None:
        """Count an input, given its usual statistics. A value that is wild is NaN."""
        self.inputs, self.past = self.inputs + 1, max(self.past, usual[COUNT])
        self.varied += usual[DEVIATION] > 0.0
        moves = not (usual[DEVIATION] or math.isnan(value)) and value != usual[MEAN]
        rises = abs(usual[MEAN]) + usual[PEAK] < _OFF * abs(value)
        if (moves or rises) and not is_code(value):  # that test is slow, so it comes last
            self.moved, self.risen = self.moved + moves, self.risen + rises

    @kernel
    def is_first_move(self) -> bool:
        """Whether an input moves on this row, after many on which none ever has."""
        return self.past >= LONG and self.moved > 0 and not self.varied

    @kernel
    def is_rise(self) -> bool:
        """Whether most inputs rise on this row, after many on which they were about 0."""
        return self.past >= LONG and self.risen > max(self.inputs / 2, 1.0)
