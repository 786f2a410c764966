"""What the other inputs say that each input should be, by linear regression."""

import numpy as np

from leastaction.native.algebra import add_outer, assign, combine, dot, scale
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, Kept, State

MOST_INPUTS = 256  # only the first so many have partners

_MEMORY, _RIDGE = 4000, 0.2  # rows that are counted; and such rows' worth of each input alone


class Partners(State):
    """Values are in standard deviations. The regressions are the rows of the precision matrix."""

    rows: Kept[int] = 0
    products: Kept[Floats]  # their means
    misses: Kept[Floats]  # times the values, it gives each one's distance from its estimate

    @classmethod
    def of(cls, inputs: int) -> "Partners":
        """Inputs that have no partners yet."""
        size = min(inputs, MOST_INPUTS)
        return cls(products=np.zeros((size, size)), misses=np.eye(size))

    @kernel
    def miss(self, i: int, values: Floats) -> float:
        """How far an input is from what the others say."""
        return dot(self.misses[i], values) if i < len(self.misses) else float(values[i])

    @kernel
    def are_known(self) -> bool:
        """Whether it has solved for enough rows."""
        return self.rows > 160 * (1 + len(self.misses) // 16)

    @kernel
    def learn(self, values: Floats) -> None:
        """Take in a row. The more inputs there are, the fewer rows it counts and solves for."""
        size = len(self.misses)
        self.rows, period = self.rows + 1, 1 + size // 16
        if self.rows % period:
            return
        count, products = self.rows // period, span(self.products, 0, self.products.size)
        share, own = 1.0 / min(count, _MEMORY), span(values, 0, size)
        scale(products, 1.0 - share, products)
        add_outer(products, share, own, own, span(own, 0, 0))
        if count % (32 if count < 512 else 128) == 0:
            self.solve(_RIDGE * size * share)

    @kernel
    def solve(self, ridge: float) -> None:
        """Invert the products in place, by Gauss and Jordan."""
        matrix = self.misses
        assign(matrix, self.products)
        for i in range(len(matrix)):
            matrix[i, i] += ridge
        for i in range(len(matrix)):
            pivot, matrix[i, i] = matrix[i, i], 1.0
            scale(matrix[i], 1.0 / pivot, matrix[i])
            for j in range(len(matrix)):
                if j != i:
                    factor, matrix[j, i] = matrix[j, i], 0.0
                    combine(matrix[j], matrix[j], -factor, matrix[i])
        for i in range(len(matrix)):
            scale(matrix[i], 1.0 / matrix[i, i], matrix[i])
