"""A signal as the compiled equations see it."""

import math

import numpy as np
from scipy.interpolate import PPoly

from leastaction.native.algebra import scale
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, State

WRITTEN, ORBIT, SAMPLES = range(3)


class Cubics(State):
    """A piecewise cubic with several columns."""

    knots: Floats
    coefficients: Floats  # a row for each piece, four for each column, the highest power first
    piece: int = 0  # the last one used, since a solver asks for nearby times

    @classmethod
    def of(cls, curve: PPoly | None) -> "Cubics":
        """Lay out SciPy's form. None has no pieces."""
        if curve is None:
            return cls(knots=np.zeros(0), coefficients=np.zeros((0, 0)))
        by_piece = np.moveaxis(curve.c, 0, -1)
        return cls(knots=curve.x, coefficients=by_piece.reshape(len(by_piece), -1))

    @kernel
    def seek(self, t: float) -> float:
        """Find the piece that holds t, and return the time since its start."""
        while self.piece > 0 and t < self.knots[self.piece]:
            self.piece -= 1
        while self.piece < self.knots.size - 2 and t >= self.knots[self.piece + 1]:
            self.piece += 1
        since: float = t - self.knots[self.piece]
        return since

    @kernel
    def read(self, column: int, s: float) -> tuple[float, float, float]:
        """A column's value and two derivatives, a time s into the present piece."""
        row, i = self.coefficients[self.piece], 4 * column
        a, b, c, d = row[i], row[i + 1], row[i + 2], row[i + 3]
        return ((a * s + b) * s + c) * s + d, (3.0 * a * s + 2.0 * b) * s + c, 6.0 * a * s + 2.0 * b


class Source(State):
    """The signal at one time. Python writes the values that `read` cannot compute."""

    kind: int
    jet: Floats  # the rows e, ė and ë
    label: Floats  # NaN is missing
    orbit: Floats  # a circle's centre, radius and angular speed; its ramp's middle and width
    inputs: Cubics
    targets: Cubics
    shares: bool  # a label sums to 1, which curves through such labels need not

    @kernel
    def read(self, t: float) -> None:
        """Move to time t."""
        if self.kind == ORBIT:
            self.follow_orbit(t)
        elif self.kind == SAMPLES:
            s = self.inputs.seek(t)
            for i in range(self.jet.shape[1]):
                self.jet[0, i], self.jet[1, i], self.jet[2, i] = self.inputs.read(i, s)
            if self.targets.knots.size:
                s, total = self.targets.seek(t), 0.0
                for i in range(self.label.size):
                    self.label[i] = self.targets.read(i, s)[0]
                    total += self.label[i]
                if self.shares:
                    scale(self.label, 1.0 / total, self.label)

    @kernel
    def follow_orbit(self, t: float) -> None:
        """e = φ(t) (centre + radius (cos Ωt, sin Ωt)), where φ rises from 0 to 1 as a tanh."""
        centre, radius, speed, width = self.orbit[0], self.orbit[1], self.orbit[2], self.orbit[4]
        rise = math.tanh((t - self.orbit[3]) / width)
        ramp, ramp_rate = 0.5 * (1.0 + rise), 0.5 * (1.0 - rise * rise) / width
        ramp_bend = -2.0 * rise * ramp_rate / width
        along, across = radius * math.cos(speed * t), radius * math.sin(speed * t)
        for i in range(2):
            place, rate, bend = centre + along, -speed * across, -speed * speed * along
            self.jet[0, i] = ramp * place
            self.jet[1, i] = ramp_rate * place + ramp * rate
            self.jet[2, i] = ramp_bend * place + 2.0 * ramp_rate * rate + ramp * bend
            along, across = across, -along
