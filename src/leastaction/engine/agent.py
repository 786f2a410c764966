"""What the row loop asks of whatever makes features, and of whatever predicts and learns."""

import numpy as np

from leastaction.engine.records import NOTES
from leastaction.native.algebra import assign
from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, State

WeighedLabels = tuple[Floats, float]  # a value or NaN for each target, and their weight


class Features(State):
    """Turns a row's inputs into features. These are the inputs as they come.

    Features never depend on labels, so a corrected label leaves them as they were.
    """

    needs_every_input: bool = True

    @property
    def inputs(self) -> int:
        """How many columns it has taken for inputs as they appeared. These take none that way."""
        return 0

    def blank(self, inputs: int, devices: int) -> "Features":
        """Features like these that have seen nothing, for the first so many of their inputs."""
        return Features()

    def inputs_for(self, x: Floats) -> int:
        """How many of its inputs, from the first, take in all of a row's values."""
        return 0

    def measured(self, inputs: Floats) -> Floats:
        """Some rows' inputs, with NaN for what can be no measurement."""
        return inputs

    def of_past(self, values: Floats, ages: Floats) -> Floats:
        """The features of a row, from the inputs at some ages before it, in rows from 0 up."""
        now: Floats = values[0]
        return now

    def mean(self, features: Floats, shares: Floats) -> Floats:
        """A composite's features, from those of its rows, which count by these shares."""
        mean: Floats = np.average(features, axis=0, weights=shares)
        return mean

    @kernel
    def has_newcomer(self, x: Floats) -> bool:
        """Whether a row brings an input for which Python must first make room."""
        return False

    @kernel
    def make(self, features: Floats, x: Floats, rows: float, device: int) -> None:
        """Write the features of a row that comes this many spacings after its device's last.

        Keep nothing.
        """
        assign(features, x)

    @kernel
    def hold(self, features: Floats, changes: Floats, rows: float, device: int) -> None:
        """Write the features so many spacings after a device's last row, and keep nothing.

        Each input is held at its last value, or at the one in `changes`, which may be empty.
        """

    @kernel
    def adopt(self, record: Floats, x: Floats) -> None:
        """Keep what the last `make` found out about the inputs."""


class Agent(State):
    """It predicts and learns from records, each of which holds a row's features and notes.

    Features are what the networks saw, and notes are what they predicted. A late label is learned
    with both as they were.
    """

    needs_spacing: bool
    rests: bool  # a row with no label teaches it nothing
    label_count: int
    feature_count: int
    note_count: int

    def takes(self, labels: Floats) -> bool:
        """Whether these labels, and its own indices, are in the range that its kernels assume."""
        return True

    def make_room(self, labels: int) -> None:
        """Have room to learn so many more labels."""

    def let_go(self, start: float, end: float) -> None:
        """Forget what it can of the labels between two times, with no replay."""

    @kernel
    def finish(self) -> None:
        """The loop is about to return, so do any work that was put off."""

    @kernel
    def is_cramped(self, labels: int) -> bool:
        """Whether it lacks the room to learn so many more labels."""
        return False

    def predict(self, record: Floats, spacing: float, fresh: bool) -> float:
        """Fill in a record's notes, and keep nothing. A `fresh` row takes time of its own.

        Return the outputs' size over the size at which they have run away.
        """
        raise NotImplementedError

    def report(self, answer: Floats, record: Floats, level: float, limits: Floats) -> None:
        """Write out the last prediction. The limits are those of each target's specification."""
        raise NotImplementedError

    @kernel
    def estimate(self, out: Floats, record: Floats) -> None:
        """Write each target's last prediction, or NaN, as if its row had not followed a label."""

    @kernel
    def replace(self, answer: Floats, record: Floats, k: int, prediction: float) -> None:
        """Answer with another prediction of a target, and stretch its interval by as much."""

    def adopt(self, record: Floats) -> None:
        """Count the row last predicted as seen."""
        raise NotImplementedError

    def learn(
        self, record: Floats, labels: WeighedLabels, spacing: float, fresh: bool, predicted: bool
    ) -> bool:
        """Learn a record's labels. If `predicted`, it is the last one predicted.

        False is divergence.
        """
        raise NotImplementedError

    @kernel
    def parts(self, record: Floats) -> tuple[Floats, Floats]:
        """Views of a record's features and notes."""
        features = span(record, NOTES + self.note_count, self.feature_count)
        return features, span(record, NOTES, self.note_count)
