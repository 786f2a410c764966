"""Simulated streams that are exactly linear, where recursive least squares is all but the best."""

from itertools import product

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import lfilter

from benchmarks import ours
from benchmarks.protocol import REGIMES, Case, Forecast, Stream
from benchmarks.report import Target, print_table
from benchmarks.rivals.least_squares import LeastSquares
from benchmarks.scores import score

INPUTS, NOISES = (3, 10, 30), (1e-2, 1e-3)
SHAPES = {"white": 0.0, "smooth": 0.98}  # the correlation of an input from one row to the next
LABELS = 1000


def simulated(inputs: int, shape: str, noise: float, regime: str, labels: int = LABELS) -> Case:
    """`noise` is over the target's spread."""
    rng, rows, kept = np.random.default_rng(inputs), labels * REGIMES[regime].period, SHAPES[shape]
    X = lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=(rows, inputs)), axis=0)
    exact = 3 + X @ rng.normal(size=inputs)
    targets = exact + rng.normal(0, noise * exact.std(), rows)
    stream = Stream("simulated linear", np.arange(float(rows)), X, targets, False)
    return REGIMES[regime].of(stream)


def least_squares(case: Case) -> Forecast:
    """On the raw inputs, as scaling them by moments that move would spoil the exact fit."""
    X, rows = case.stream.inputs, case.labelled
    peer = LeastSquares(X.shape[1], 0, forgetting=1.0, prior=1e6)
    first, *blocks = np.split(X, case.serves_from)
    answers = [peer.predict(first)]
    for row, block in zip(rows, blocks, strict=True):
        peer.learn(X[row], case.labels[row])
        answers.append(peer.predict(block))
    return Forecast(np.vstack(answers)[:, 0])


def run(jobs: int = 1, labels: int = LABELS) -> list[Target]:
    """Print the default model's error beside that of least squares, and return the target."""
    settings = list(product(INPUTS, SHAPES, NOISES, ("dense", "sparse")))
    errors = Parallel(jobs)(delayed(_errors)(simulated(*each, labels)) for each in settings)
    table = [(*each, a, b, a / b) for each, (a, b) in zip(settings, errors, strict=True)]
    header = ["Inputs", "Shape", "Noise", "Labels", "Default", "Least squares", "Ratio"]
    print_table("Error on exactly linear simulated streams", header, table)
    name = f"default / recursive least squares, {len(table)} linear streams: worst"
    return [Target(name, float(np.max([row[-1] for row in table])), 1.5)]


def _errors(case: Case) -> tuple[float, float]:
    forecasts = ours.forecast(ours.default, case), least_squares(case)
    default, peer = (score(case.stream, forecast).error for forecast in forecasts)
    return default, peer
