"""The member for a target that is all but exactly linear in the inputs."""

import math

import numpy as np

from leastaction.native.algebra import add_outer, dot, scale, solve
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

MOST_INPUTS = 128  # it sees only the first so many

_MEMORY = 0.999  # the share of the sums that outlasts a label
_UNEXPLAINED, _LEAST_UNEXPLAINED = 0.1, 1e-13  # shares of the target's variance
_FURTHEST = 1e100  # sizes
_EXACT = 0.01  # the most that it may leave unexplained, and still have a say
_RECENT, _CLEAR_LEAD, _MOST_LEAD = 20, 0.7, 6.0  # the first in labels
_EAGER, _PERIOD = 12, 32  # it solves at each label up to so many an input, and then once a period


class Line(State):
    """Ridge regression on the inputs as they come, with a ridge that follows the residuals.

    The networks cannot do this, as the scales that they see move a little with every row. A
    blend would go on weighing it by its first errors long after it had become exact, so it
    overrules the blend while it leaves next to nothing unexplained and leads. It is blended only in
    a model that devices share.
    """

    count: Kept[int] = 0
    mass: Kept[float] = 0.0  # the labels, each by how much of it has lasted
    means: Kept[Floats]  # of the target and then of each input; NaN before its first value
    sizes: Kept[Floats]  # each one's first change, in units of which no product underflows
    products: Kept[Floats]  # of their distances from those means
    slopes: Kept[Floats]
    unexplained: Kept[float] = _UNEXPLAINED
    lead: Kept[float] = 0.0  # the recent mean of log(the blend's squared error over its own)
    change: Floats
    units: Floats
    system: Floats

    @classmethod
    def of(cls, inputs: int) -> "Line":
        """A line that has seen no label."""
        size = min(inputs, MOST_INPUTS)
        return cls(
            means=np.full(size + 1, math.nan),
            sizes=np.zeros(size + 1),
            products=np.zeros((size + 1, size + 1)),
            slopes=np.zeros(size),
            change=np.zeros(size + 1),
            units=np.zeros(size),
            system=np.zeros((size, size)),
        )

    def inherit(self, old: "Line") -> None:
        """Take over what is known of the first inputs."""
        size, self.lead = old.means.size, old.lead
        self.count, self.mass, self.unexplained = old.count, old.mass, old.unexplained
        self.means[:size], self.products[:size, :size] = old.means, old.products
        self.sizes[:size], self.slopes[: size - 1] = old.sizes, old.slopes

    @kernel
    def predict(self, values: Floats, step: int) -> float:
        """The inputs are `step` apart in `values`. It must have had a label."""
        y = 0.0
        for i in range(self.slopes.size):
            y += self.slopes[i] * self.distance(i + 1, values[i * step])
        return float(self.means[0] + self.sizes[0] * y)

    @kernel
    def distance(self, i: int, value: float) -> float:
        """That of a value from the i-th mean, in its size. It is 0 if either is not known."""
        distance = (value - self.means[i]) / self.sizes[i] if self.sizes[i] else 0.0
        return 0.0 if math.isnan(distance) else float(min(max(distance, -_FURTHEST), _FURTHEST))

    @kernel
    def share(self) -> float:
        """Its part in the prediction, from 0 to 1."""
        return min(max(self.lead / _CLEAR_LEAD, 0.0), 1.0) if self.unexplained < _EXACT else 0.0

    @kernel
    def compare(self, own: float, blended: float) -> None:
        """Count its own error on a label, and the blend's."""
        ratio = math.log((blended * blended + 1e-300) / (own * own + 1e-300))
        self.lead += (min(max(ratio, -_MOST_LEAD), _MOST_LEAD) - self.lead) / _RECENT

    @kernel
    def learn(self, values: Floats, step: int, y: float) -> None:
        """Take in a label, by Welford's update."""
        means, change, seen = self.means, self.change, 0
        for i in range(means.size):
            value = values[(i - 1) * step] if i else y
            means[i] = value if math.isnan(means[i]) else means[i]
            if not (self.sizes[i] or math.isnan(value)):
                self.sizes[i] = abs(value - means[i])
            change[i] = self.distance(i, value)
            seen += not math.isnan(means[i])
        self.count, self.mass = self.count + 1, _MEMORY * self.mass + 1.0
        products = span(self.products, 0, self.products.size)
        scale(products, _MEMORY, products)
        add_outer(products, 1.0 - 1.0 / self.mass, change, change, span(change, 0, 0))
        for i in range(means.size):
            means[i] += change[i] * self.sizes[i] / self.mass
        if self.count <= _EAGER * seen or self.count % _PERIOD == 0:
            self.fit()

    @kernel
    def fit(self) -> None:
        """Solve for the slopes, in units in which each input and the target have the spread 1."""
        products, slopes, units, live = self.products, self.slopes, self.units, 0
        for i in range(units.size):
            units[i] = 1.0 / math.sqrt(products[i + 1, i + 1]) if products[i + 1, i + 1] else 0.0
            live += units[i] > 0.0
        spread, pull = math.sqrt(products[0, 0]), span(self.change, 0, units.size)
        ridge = max(self.unexplained * live / self.mass, _LEAST_UNEXPLAINED)
        for i in range(units.size):
            for j in range(units.size):
                self.system[i, j] = products[i + 1, j + 1] * units[i] * units[j]
            self.system[i, i] += ridge
            slopes[i] = pull[i] = products[0, i + 1] * units[i] / spread if spread else 0.0
        solve(slopes, self.system)
        if self.mass > live + 2.0:
            left = 1.0 - dot(slopes, pull) - ridge * dot(slopes, slopes)
            self.unexplained = min(max(left * self.mass / (self.mass - live - 1.0), 0.0), 1.0)
        for i in range(units.size):
            slopes[i] *= units[i] * spread
