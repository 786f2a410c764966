"""Vowpal Wabbit."""

import numpy as np

from benchmarks.protocol import Floats
from benchmarks.rivals.replay import Peer


class VowpalWabbit(Peer):
    """`vw OPTIONS`, and one against all with the logistic loss for classes."""

    package = "vowpalwabbit"

    def __init__(self, inputs: int, classes: int, options: str = "") -> None:
        from vowpalwabbit import Workspace

        super().__init__(inputs, classes)
        task = f"--oaa {classes} --loss_function logistic" if classes else ""
        self.model = Workspace(f"--quiet {options} {task}")
        self.features = "| " + " ".join(f"x{i}:%.7g" for i in range(inputs))

    def predict(self, X: Floats) -> Floats:
        outputs = np.array([[self.model.predict(self.features % tuple(x))] for x in X.tolist()])
        return outputs - 1 if self.classes else outputs

    def learn(self, x: Floats, y: float) -> None:
        self.model.learn(f"{int(y) + 1 if self.classes else y} {self.features % tuple(x.tolist())}")
