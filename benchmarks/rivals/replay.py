"""What a peer is, and how it is taken through a stream."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.protocol import Floats, Forecast


class Peer(ABC):
    """A learner of standardised inputs. `classes` is 0 for a regression."""

    package = "numpy"
    """The distribution whose version its results depend on."""
    standardised = True
    """Whether a regression's labels are standardised for it, and its answers scaled back."""

    def __init__(self, inputs: int, classes: int) -> None:
        self.inputs, self.classes = inputs, classes

    @abstractmethod
    def predict(self, X: Floats) -> Floats:
        """A row for each row of X: the prediction, then any probabilities or interval's ends."""

    @abstractmethod
    def learn(self, x: Floats, y: float) -> None: ...


def moments(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation up to each row. They are 0 and 1 until they exist."""
    past = pd.DataFrame(values).expanding()
    mean, deviation = past.mean().to_numpy(), past.std(ddof=0).to_numpy()
    return np.nan_to_num(mean), np.where(deviation > 0, deviation, 1.0)


def with_memory(inputs: Floats, memory: Sequence[float]) -> Floats:
    """The inputs, then their leaky integrals for each time constant, in rows."""
    frame = pd.DataFrame(inputs)
    integrals = (frame.ewm(alpha=-np.expm1(-1 / rows)).mean() for rows in memory)
    return np.hstack([inputs, *integrals])


def replay(peer: Peer, inputs: Floats, labels: Floats, delay: int) -> Forecast:
    """Predict each row, and hand over each label when it is due, with its own row's inputs.

    Inputs are standardised by all the rows so far, and missing ones become 0.
    """
    mean, deviation = moments(inputs)
    labelled = np.flatnonzero(~np.isnan(labels))
    due = labelled + delay
    asked = np.nan_to_num((inputs - mean) / deviation)
    taught = np.nan_to_num((inputs[labelled] - mean[due]) / deviation[due])
    centres, scales = np.zeros(len(due)), np.ones(len(due))
    if peer.standardised and not peer.classes:
        centres, scales = (moment[:, 0] for moment in moments(labels[labelled]))

    first, *blocks = np.split(asked, due + 1)  # the rows from one label to the next
    answers = [peer.predict(first)]
    lessons = zip(taught, labels[labelled], centres, scales, blocks, strict=True)
    for x, y, centre, scale, block in lessons:
        peer.learn(x, float((y - centre) / scale))
        if len(block):
            answers.append(centre + scale * peer.predict(block))

    table = np.vstack(answers)
    rest = table[:, 1:] if table.shape[1] > 1 else None
    if peer.classes:
        return Forecast(table[:, 0], probabilities=rest)
    return Forecast(table[:, 0], intervals=rest)
