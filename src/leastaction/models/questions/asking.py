"""Putting imagined rows to a model, which changes nothing."""

import math
from typing import cast

import numpy as np

from leastaction.engine import loop, records
from leastaction.engine.loop import Job, Stream
from leastaction.mixture.agents import Headed
from leastaction.mixture.notes import ADDED, PREDICTION
from leastaction.native.state import Floats

_NO_NEWS = 10.0  # rows after the last, so that the last label has no special say


def spacing_of(stream: Stream) -> float:
    """τ, or 1 while that is not known."""
    return 1.0 if math.isnan(stream.clock.spacing) else stream.clock.spacing


def ask(stream: Stream, features: Floats, device: int) -> Floats:
    """Each head's prediction for rows with these features, at the present time."""
    asked, spacing = np.zeros((len(features), stream.record.size)), spacing_of(stream)
    asked[:, records.NUMBER], asked[:, records.DEVICE] = records.IMAGINED, device
    asked[:, records.TIME] = stream.clock.now
    asked[:, records.GAP], asked[:, records.SPACING] = _NO_NEWS * spacing, spacing
    asked[:, stream.ledger.records.head :] = features
    answers = np.zeros((len(asked), cast(Headed, stream.agent).answer_size))
    job = Job(task=loop.ASK, inputs=asked, answers=answers)
    loop.run(stream, job)
    return estimates(stream, job.inputs)


def estimates(stream: Stream, rows: Floats) -> Floats:
    """Each head's prediction, as records or raw rows have noted it."""
    agent, notes = cast(Headed, stream.agent), rows[:, records.NOTES : stream.ledger.records.head]
    notes = notes.reshape(len(rows), len(agent.heads), -1)[:, : len(agent.answering)]
    found: Floats = notes[..., PREDICTION] + notes[..., ADDED]
    return found
