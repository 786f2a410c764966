"""Each law at its defaults beside the peers, on real streams."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import gmean

import leastaction as la
from benchmarks.peers import PEERS, replay
from benchmarks.protocol import REGIMES, Floats, Regime, Stream
from benchmarks.report import Target, print_table

LAWS = {"constrained": la.Constrained, "dissipative": la.Dissipative, "gradient": la.Gradient}

Scores = dict[str, Floats]
"""For each learner, its score on each stream."""


def predictions(learner: str, stream: Stream, regime: Regime) -> Floats:
    if learner in PEERS:
        return replay(PEERS[learner](stream), stream, regime)
    model = (la.Classifier if stream.categorical else la.Regressor)(LAWS[learner]())
    delays = {"known_at": regime.known_at(stream)} if regime.delay else {}
    issued = model.run(stream.times, stream.inputs, regime.labels(stream), **delays)
    return np.asarray(issued, dtype=np.float64)


def measure(streams: Sequence[Stream], regime: Regime) -> Scores:
    return {
        learner: np.array([s.score(predictions(learner, s, regime)) for s in streams])
        for learner in [*LAWS, *PEERS]
    }


def dense_targets(scores: Scores) -> list[Target]:
    against_vw = float(gmean(scores["constrained"] / scores["vw_nn16"]))
    worst = {law: float(np.max(scores[law] / scores["mean_majority"])) for law in LAWS}
    return [
        Target("dense: constrained / vw_nn16, geometric mean", against_vw, 0.9),
        *(
            Target(f"dense: {law} / mean_majority, worst stream", ratio, 1.0, strict=True)
            for law, ratio in worst.items()
        ),
    ]


def run(folder: Path, names: Sequence[str], regimes: Sequence[str]) -> list[Target]:
    """Print one table a regime, and return the targets of those regimes."""
    streams = [Stream.read(folder, name) for name in names]
    targets = []
    for regime in regimes:
        scores = measure(streams, REGIMES[regime])
        rows = [
            *zip(names, *scores.values(), strict=True),
            ("geometric mean", *map(gmean, scores.values())),
        ]
        print_table(f"Error with {regime} labels", ["Stream", *scores], rows)
        if regime == "dense":
            targets += dense_targets(scores)
    return targets
