"""Time one call of `step` from Python, beside River's lightest learner."""

from functools import partial
from typing import Any

from river.linear_model import LinearRegression

import leastaction as la
from benchmarks.report import Target, print_table
from benchmarks.speed.constrained import LAWS, Case, simulated_rows
from benchmarks.timing import best_seconds

CASE = Case((10, 32, 1), 20_000)
OURS, PEER = "Learner.step, Constrained, 10-32-1", "River LinearRegression, predict and learn"


def stepped(new: Any, rows: Any, labels: list[float]) -> Any:
    model = new()
    for t, (x, y) in enumerate(zip(rows, labels, strict=True)):
        prediction = model.step(t, x, y)
    return prediction


def river(rows: list[dict[str, float]], labels: list[float]) -> float:
    model = LinearRegression()
    for x, y in zip(rows, labels, strict=True):
        prediction = model.predict_one(x)
        model.learn_one(x, y)
    return prediction


def run(repeats: int) -> list[Target]:
    """Each gets its rows ready made: arrays for `Learner`, and dictionaries for the others."""
    X, Y = simulated_rows(CASE)
    named, labels = [{f"x{i}": v for i, v in enumerate(x)} for x in X.tolist()], Y[:, 0].tolist()
    learner = partial(la.Learner, la.Network.layered(CASE.sizes), LAWS["Constrained"], spacing=1.0)
    calls = {
        OURS: partial(stepped, learner, list(X), labels),
        "Regressor.step": partial(stepped, la.Regressor, named, labels),
        PEER: partial(river, named, labels),
    }
    times = {name: 1e6 * s / CASE.rows for name, s in best_seconds(calls, repeats).items()}
    print_table("Microseconds a call from Python", ["Call", "Time"], times.items())
    return [Target("Learner.step / River LinearRegression", times[OURS] / times[PEER], 2.0)]
