"""What the row loop asks of whatever predicts and learns."""

from leastaction.native.compiler import kernel
from leastaction.native.lanes import span
from leastaction.native.state import Floats, State


class Agent(State):
    """It works on records: a row's time, then its labels, features and notes.

    Features are what the networks saw, and notes are what they said. A late label is learned with
    both as they were.
    """

    needs_spacing: bool
    needs_every_input: bool = False
    label_count: int
    feature_count: int
    note_count: int

    @property
    def parts(self) -> list[int]:
        """The lengths of a record's parts."""
        return [1, self.label_count, self.feature_count, self.note_count]

    def is_sound(self, waiting: Floats) -> bool:
        """Whether its indices, and any among the labels that wait, are in range."""
        return True

    def counts(self) -> dict[str, int]:
        """The values that it has passed over."""
        return {}

    @kernel
    def is_outgrown(self, x: Floats) -> bool:
        """Whether a row brings an input for which Python must first make room."""
        return False

    def forecast(self, record: Floats, x: Floats, gap: float, spacing: float, fresh: bool) -> float:
        """Fill in a record's features and notes, and keep nothing.

        Return the outputs' size over the size at which they have run away.
        """
        raise NotImplementedError

    def report(self, answer: Floats, record: Floats, level: float) -> None:
        """Write out the last forecast."""
        raise NotImplementedError

    def accept(self, record: Floats) -> None:
        """Keep what the last forecast found out about the inputs."""
        raise NotImplementedError

    def learn(self, record: Floats, spacing: float, fresh: bool, looked: bool) -> bool:
        """Learn from a record, which if `looked` is the one last forecast. False is divergence."""
        raise NotImplementedError

    @kernel
    def read(self, record: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of a record's labels, features and notes."""
        features = 1 + self.label_count
        return (
            span(record, 1, self.label_count),
            span(record, features, self.feature_count),
            span(record, features + self.feature_count, self.note_count),
        )
