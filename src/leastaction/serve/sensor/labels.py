"""Labels that come by themselves: their keys, their checks, and their way into a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leastaction.models.handle import Handle, HeldLabel, labelled
from leastaction.monitor.trace import moments
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.health import Healths
from leastaction.serve.limits import RefusalError
from leastaction.serve.sensor.intake import refusal_of
from leastaction.serve.sensor.objects import ObjectColumns, Objects, keys_of
from leastaction.tables.batches import Batch
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.header import find
from leastaction.tables.place import quoted
from leastaction.tables.reading import Reading


class LabelKeys:
    """A label may use the plain names, or those that the model's tables had."""

    def __init__(self, reading: Reading) -> None:
        taken, self._by = [*reading.targets, *reading.by], reading.by
        # A target may be called `weight`.
        time, self.weight, self.window = (
            f"sample {name}" if find(name, taken) else name for name in ("time", "weight", "window")
        )
        self.time, times = time, [own for own in (reading.time, reading.sample_time) if own]
        spellings = {
            time: [own[0] for own in times if len(own) == 1],
            self.weight: [reading.weight] if reading.weight else [],
            self.window: [reading.window_column] if reading.window_column else [],
        }
        if reading.by and not find("device", taken):
            spellings[reading.by[0]] = ["device"]
        terms = [self.weight, self.window]
        self._forms = [
            (names, ObjectColumns([*names, *taken, *terms], terms, spellings))
            for names in [*(own for own in times if len(own) > 1), [time]]
        ]

    def chunk(self, objects: Objects) -> tuple[Chunk, list[str]]:
        """With the columns that hold the time."""
        time, columns = self._form(objects)
        return columns.chunk(objects), time

    def check_bare(self, objects: Objects) -> None:
        """Refuse retractions that say more than their sample, as if to spare the other targets."""
        time, columns = self._form(objects)
        for row, each in enumerate(objects):
            if strays := columns.strays(each, [*time, *self._by]):
                cause = f"a retraction is of all the targets, so it has no {quoted(strays[0])}"
                raise RefusalError(f"{cause}; to take back one, send it with a weight of 0", row)

    def _form(self, objects: Objects) -> tuple[list[str], ObjectColumns]:
        keys = keys_of(objects)
        fitting = (form for form in self._forms if all(find(name, keys) for name in form[0]))
        return next(fitting, self._forms[-1])


def check_labels(batch: Batch, model: Handle, targets: Sequence[str]) -> None:
    """Refuse the first that the model could never learn."""
    for row, given in enumerate(labelled(batch.Y)):
        if not given.any():
            cause = f"it has no value for {' or '.join(map(repr, targets))}"
            raise RefusalError(
                f"{cause}; check the key's spelling, or to take a label back, retract it",
                batch.lines[row],
            )
        sample = model.sample(batch.t[row])
        if sample.beyond and not sample.has_row and (sample.settled or not sample.has_label):
            raise refusal_of(batch, row, model.beyond_in_words(batch.t[row], "--buffer"))


def corrections(batch: Batch, model: Handle) -> int:
    """How many of these labels would change one that came before. A mere repeat does not."""
    assert batch.weight is not None
    assert batch.window is not None
    weights, windows = np.nan_to_num(batch.weight, nan=1.0), np.nan_to_num(batch.window)
    values, given, count = batch.Y.reshape(len(batch.t), -1), labelled(batch.Y), 0
    samples: dict[float, dict[int, HeldLabel]] = {}
    for row, time in enumerate(moments(batch.t).tolist()):
        if time not in samples:
            samples[time] = model.labels_at(batch.t[row])
        held, targets = samples[time], np.flatnonzero(given[row]).tolist()
        new = {x: HeldLabel(values[row, x], weights[row], windows[row]) for x in targets}
        count += any(held.get(x, label) != label for x, label in new.items())
        held.update(new)
    return count


class Labeller:
    """Gives one device's model its labels, and keeps the scores of those that are out of turn."""

    def __init__(self, name: str, model: Handle, healths: Healths) -> None:
        self.name, self.model, self._healths = name, model, healths
        self._waiting = _waiting(model)

    def score_late(self, answered: Answered) -> None:
        """Keep the answers to rows that were back-filled, and score their labels."""
        batch = answered.batch
        self._healths.answered(self.name, answered)
        health, times, Y = self._healths[self.name], moments(batch.t), batch.valid_labels
        for row in np.flatnonzero(labelled(Y).any(axis=1)).tolist():
            window = 0.0 if batch.window is None else batch.window[row]
            health.add_sample(times[row], Y[row : row + 1], window, 0.0)
            health.label_came = self._healths.now

    def score_placed(self) -> None:
        """Score the labels that waited, and whose rows have now been answered."""
        if not self._waiting:
            return
        before, self._waiting = self._waiting, _waiting(self.model)
        health = self._healths[self.name]
        for time in sorted(before.keys() - self._waiting.keys()):
            for target, held in self.model.labels_at(before[time]).items():
                Y = np.array([held.value], object)
                if self.model.classes is None:
                    Y = np.where(np.arange(health.trace.targets) == target, [[held.value]], np.nan)
                health.remove_labels(time, [target])
                health.add_sample(time, Y, held.window, self.model.nearness)

    def take(self, item: Batch) -> str:
        """Take one sample's labels, or retract them if it has none. Return the outcome."""
        given = np.flatnonzero(labelled(item.Y)[0])
        return self._label(item, given) if given.size else self._retract(item)

    def _retract(self, item: Batch) -> str:
        health = self._healths[self.name]
        self.model.model.retract(item.t[0])
        health.remove_labels(moments(item.t)[0], range(health.trace.targets))
        return "retracted"

    def _label(self, item: Batch, targets: Any) -> str:
        assert item.weight is not None
        assert item.window is not None
        health, times = self._healths[self.name], moments(item.t)
        y, weight, window = item.Y[0], item.weight[0], item.window[0]
        before, had, missed = self.model.sample(item.t[0]), self._labels, self.model.missed
        changes = self.model.label(item.t[0], y[0] if np.shape(y) == (1,) else y, weight, window)
        if before.stopped:
            return "stopped"
        if self.model.missed != missed:
            return "missed"
        health.remove_labels(times[0], targets)
        if weight != 0:
            health.label_came = self._healths.now
            if changes.unplaced or self._waiting:
                self._waiting |= (waiting := _waiting(self.model))
                if times[0] in waiting:
                    return "waiting"
            health.add_sample(times[0], item.Y, window, self.model.nearness)
        if changes.too_old:
            return "too_old"
        # The sample's earlier label may be another target's.
        replaced = before.has_label and (changes.replaced or self._labels == had)
        return "retracted" if weight == 0 else "replaced" if replaced else "learned"

    @property
    def _labels(self) -> int:
        counts = self.model.model.counts
        return counts["labels"] + counts["waiting"]


def _waiting(model: Handle) -> dict[float, Any]:
    """The sample times of the labels that wait for rows, by what `moments` makes of them."""
    times = model.unplaced_times
    return dict(zip(moments(np.array(times)).tolist(), times, strict=True))
