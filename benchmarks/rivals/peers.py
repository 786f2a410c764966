"""The peers and their settings. A new one is a subclass of `Peer` and an entry in PEERS."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from benchmarks.protocol import Case, Forecast
from benchmarks.rivals.baselines import MeanOrMajority, Persistence
from benchmarks.rivals.least_squares import LeastSquares
from benchmarks.rivals.perceptron import Perceptron
from benchmarks.rivals.replay import Peer, replay, with_memory
from benchmarks.rivals.rivers import Bayesian, Corrected, Jackknife, River
from benchmarks.rivals.vowpal import VowpalWabbit

MEMORY = (2, 8, 32)  # time constants, in rows


@dataclass(frozen=True)
class Recipe:
    kind: type[Peer]
    settings: Mapping[str, object] = field(default_factory=dict)
    memory: tuple[int, ...] = ()
    classifies: bool = True

    def suits(self, case: Case) -> bool:
        return self.classifies or not case.stream.categorical

    def forecast(self, case: Case) -> Forecast:
        inputs = with_memory(case.stream.inputs, self.memory)
        peer = self.kind(inputs.shape[1], case.stream.classes, **self.settings)
        return replay(peer, inputs, case.labels, case.delay)


PEERS = {
    "river_linear": Recipe(River, {"family": "linear"}),
    "river_bayes": Recipe(Bayesian, classifies=False),
    "river_bayes_bias_update": Recipe(Corrected, classifies=False),
    "river_knn": Recipe(River, {"family": "knn"}),
    "river_hat": Recipe(River, {"family": "hat"}),
    "river_arf": Recipe(River, {"family": "arf"}),
    "vw": Recipe(VowpalWabbit),
    "vw_nn16": Recipe(VowpalWabbit, {"options": "--nn 16"}),
    "rls_0.99": Recipe(LeastSquares, {"forgetting": 0.99, "prior": 100.0}),
    "sklearn_mlp": Recipe(Perceptron),
    "persistence": Recipe(Persistence),
    "mean_majority": Recipe(MeanOrMajority),
}

INTERVALS = {
    "river_bayes": PEERS["river_bayes"],
    "river_jackknife": Recipe(Jackknife, classifies=False),
}

GRIDS = {
    "vw_nn16": {
        f"-l {rate}{direct}, memory": Recipe(
            VowpalWabbit, {"options": f"--nn 16 -l {rate}{direct}"}, MEMORY
        )
        for rate in (0.15, 0.5, 1.5)
        for direct in ("", " --inpass")
    },
    "rls_0.99": {
        f"forgetting {forgetting}, prior {prior}{', memory' if memory else ''}": Recipe(
            LeastSquares, {"forgetting": forgetting, "prior": prior}, memory
        )
        for forgetting in (0.97, 0.99, 0.997, 0.9995)
        for prior in (0.03, 1.0)
        for memory in ((), MEMORY)
    },
}
"""Other settings for the two peers that are best most often, of those that use the inputs."""
