"""scikit-learn's multilayer perceptron."""

import numpy as np

from benchmarks.protocol import Floats
from benchmarks.rivals.replay import Peer


class Perceptron(Peer):
    """One call of `partial_fit` a label."""

    package = "scikit-learn"

    def __init__(self, inputs: int, classes: int) -> None:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        super().__init__(inputs, classes)
        self.model = (MLPClassifier if classes else MLPRegressor)(random_state=0)

    def predict(self, X: Floats) -> Floats:
        if not hasattr(self.model, "coefs_"):
            return np.zeros((len(X), 1))
        return np.asarray(self.model.predict(X))[:, None]

    def learn(self, x: Floats, y: float) -> None:
        if self.classes:
            self.model.partial_fit(x[None], np.array([int(y)]), classes=np.arange(self.classes))
        else:
            self.model.partial_fit(x[None], np.array([y]))
