"""The short way for one row: a job that is used again and again, and checked by the loop."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from leastaction.engine import loop
from leastaction.engine.engine import Engine
from leastaction.engine.loop import Job, Stream
from leastaction.models.arguments.columns import Names
from leastaction.models.arguments.timeline import Timeline
from leastaction.native.state import Floats


def blank_row(stream: Stream, inputs: int, answer_size: int) -> Job:
    """A job that predicts one row of zeros at the last row's time."""
    return Job(
        task=loop.PRESENT,
        times=np.array([stream.clock.now]),
        inputs=np.zeros((1, inputs)),
        labels=stream.no_labels[None],
        known_at=np.full(1, math.nan),
        sampled=np.full(1, math.nan),
        weights=np.ones(1),
        stopped=np.zeros(1, int),
        devices=np.zeros(1, int),
        answers=np.zeros((1, answer_size)),
    )


class QuickRow:
    """Sends rows of the usual types straight to the loop, which gives the bits of the long way.

    It fits one shape of model, so a model drops it on gaining an input, a target or a class.
    """

    def __init__(self, stream: Stream, timeline: Timeline, inputs: int, answer_size: int) -> None:
        self._job = job = blank_row(stream, inputs, answer_size)
        self._times, self._inputs, self._labels = job.times, job.inputs[0], job.labels[0]
        self.answer: Floats = job.answers[0]  # to the last row sent
        self._timeline = timeline
        compiled = loop.compiled_for(stream)
        # A function hides the compiler's objects from tools that measure a model's memory.
        self._run: Callable[[Stream], int] = lambda stream: compiled(stream, job)

    def send(
        self, engine: Engine, names: Names | None, task: int, t: Any, x: Any, y: Any, level: float
    ) -> int:
        """Take a row through the loop, and return the loop's status.

        `y` is a label as the loop takes it, or None if it needs converting. With any status but
        DONE and DIVERGED, the row has not been taken and needs the long way.
        """
        job, inputs, stream = self._job, self._inputs, engine.stream
        if type(x) is dict and tuple(x) == names:
            x = list(x.values())
        plain = type(x) is list or (type(x) is np.ndarray and x.ndim == 1 and x.dtype.kind == "f")
        t = stream.clock.now if task == loop.PRESENT else self._timeline.plain(t)
        if not plain or len(x) != len(inputs) or y is None or t is None:
            return loop.REFUSED
        try:
            self._times[0], inputs[:], self._labels[:] = t, x, y
        except (TypeError, ValueError, OverflowError):
            return loop.REFUSED
        if job.task != task or job.level != level:
            job.task, job.level = task, level
        status = self._run(stream)
        if status == loop.OVERDUE:
            job.task = loop.PREDICT  # as in the step that would learn them, a row takes time
            return loop.DONE if engine.look_ahead(job) else status
        return status
