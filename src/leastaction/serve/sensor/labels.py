"""Labels that come by themselves: their keys, their checks, and their way into a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leastaction.errors import suggestion
from leastaction.models.handle import Handle, HeldLabel, labelled
from leastaction.monitor.checkup import Monitored
from leastaction.monitor.trace import moments
from leastaction.runs.sinks.health import Healths
from leastaction.serve import limits
from leastaction.serve.limits import RefusalError
from leastaction.serve.sensor.intake import refusal_of
from leastaction.serve.sensor.objects import ObjectColumns, Objects, keys_of
from leastaction.serve.sensor.recording import Recorder
from leastaction.tables.batches import Batch
from leastaction.tables.chunk import Chunk
from leastaction.tables.place import quoted
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import find


class LabelKeys:
    """A label may use the plain names, or those that the model's tables had."""

    def __init__(self, reading: Reading) -> None:
        taken, self._by = [*reading.targets, *reading.by], reading.by
        # A target may be called `weight`.
        time, self.weight, self.window, self.user, self.target = (
            f"sample {name}" if find(name, taken) else name
            for name in ("time", "weight", "window", "user", "target")
        )
        self._targets = reading.targets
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
            (
                names,
                ObjectColumns([*names, *taken, *terms, self.user, self.target], terms, spellings),
            )
            for names in [*(own for own in times if len(own) > 1), [time]]
        ]

    def chunk(self, objects: Objects) -> tuple[Chunk, list[str]]:
        """With the columns that hold the time."""
        time, columns = self._form(objects)
        return columns.chunk(objects), time

    def users(self, objects: Objects) -> list[str | None]:
        """Who sent each, if it says."""
        users = self._said(objects, self.user)
        for row, user in enumerate(users):
            if len(user or "") > limits.NAME:
                raise RefusalError(f"a user's name has at most {limits.NAME} characters", row)
        return users

    def withdrawn(self, objects: Objects) -> list[int | None]:
        """The place of the target that each retraction names, or None for all of them."""
        time, columns = self._form(objects)
        found: list[int | None] = []
        for row, name in enumerate(self._said(objects, self.target)):
            strays = columns.strays(objects[row], [*time, *self._by, self.user, self.target])
            if strays and len(self._targets) > 1:  # it may have been meant to spare the others
                cause = f"a retraction has no {quoted(strays[0])}; to take back one target's label"
                raise RefusalError(f"{cause}, name it as {self.target!r}", row)
            if (target := name and find(name, self._targets)) is None and name:
                cause = f"there is no target {quoted(name)}; {suggestion(name, self._targets)}"
                raise RefusalError(cause, row)
            found.append(self._targets.index(target) if target else None)
        return found

    def _said(self, objects: Objects, name: str) -> list[str | None]:
        """As plain text, since a name such as NA is no missing value here."""
        keys = [key for key in keys_of(objects) if find(key, [name])]
        return [next((str(each[x]) for x in keys if each.get(x)), None) for each in objects]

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
    weights, windows = batch.weights, batch.windows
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
    """Gives one device's model its labels, and tells its health and its history."""

    def __init__(self, name: str, model: Handle, healths: Healths, recorder: Recorder) -> None:
        self.name, self.model, self._healths, self._recorder = name, model, healths, recorder
        self._waiting = _waiting(model)

    def follow(self, rows: Batch) -> None:
        """The model has had these rows, and so their own labels and those that waited for them."""
        if (present := labelled(rows.Y)).any():
            one = Monitored(self.model, self._healths[self.name])
            for target, own in enumerate(present.T):
                slips = one.log.passed_over(target, one.wild).tolist()
                for time in sorted(set(slips).intersection(moments(rows.t[own]).tolist())):
                    self._recorder.became(self.name, time, target, "doubted")
        if self._waiting:
            self._score_placed()

    def _score_placed(self) -> None:
        before, self._waiting = self._waiting, _waiting(self.model)
        count = self._healths[self.name].trace.targets
        for time in sorted(before.keys() - self._waiting.keys()):
            labels = self.model.labels_at(before[time])
            for target, held in labels.items():
                Y = np.array([held.value], object)
                if self.model.classes is None:
                    Y = np.where(np.arange(count) == target, [[held.value]], np.nan)
                self._score(time, Y, held.window)
                outcome = "doubted" if self._is_doubted(time, target) else "learned"
                self._recorder.became(self.name, time, target, outcome)
            for target in set(range(count)) - labels.keys():
                self._recorder.became(self.name, time, target, "missed")

    def label(self, item: Batch, user: str | None) -> str:
        """Take one sample's labels. Return the outcome."""
        targets = np.flatnonzero(labelled(item.Y)[0]).tolist()
        one = Monitored(self.model, self._healths[self.name])
        wild, time = one.wild, moments(item.t)[0]
        outcome, doubted = self._label(item, targets), []
        if outcome in ("learned", "replaced"):
            # Of a label that health does not look at, only the model's own count can tell.
            unjudged = [x for x in targets if one.wild > wild and not one.log.judges(x, time)]
            doubted = [x for x in targets if x in unjudged or self._is_doubted(time, x)]
        for x in targets:
            self._recorder.edited(self.name, item, x, "doubted" if x in doubted else outcome, user)
        return "doubted" if doubted else outcome

    def retract(self, item: Batch, target: int | None, user: str | None) -> str:
        """Take back one sample's label for a target, or for all of them."""
        held, log = self.model.labels_at(item.t[0]), self._healths[self.name]
        targets = [x for x in held if target in (None, x)]
        if targets == list(held):
            self.model.model.retract(item.t[0])
        elif targets:
            y = np.where(np.arange(log.trace.targets) == target, held[targets[0]].value, np.nan)
            self.model.label(item.t[0], y, 0.0, np.nan)
        log.remove_labels(moments(item.t)[0], targets)
        for each in targets:
            self._recorder.edited(self.name, item, each, "retracted", user)
        return "retracted"

    def _label(self, item: Batch, targets: list[int]) -> str:
        assert item.weight is not None
        assert item.window is not None
        log, time = self._healths[self.name], moments(item.t)[0]
        y, weight, window = item.Y[0], item.weight[0], item.window[0]
        before, had, missed = self.model.sample(item.t[0]), self._labels, self.model.missed
        changes = self.model.label(item.t[0], y[0] if np.shape(y) == (1,) else y, weight, window)
        if before.stopped:
            return "stopped"
        if self.model.missed != missed:
            return "missed"
        log.remove_labels(time, targets)
        if weight != 0:
            log.label_came = self._healths.now
            if changes.unplaced or self._waiting:
                self._waiting |= (waiting := _waiting(self.model))
                if time in waiting:
                    return "waiting"
            self._score(time, item.Y, window)
        if changes.too_old:
            return "too_old"
        # The sample's earlier label may be another target's.
        replaced = before.has_label and (changes.replaced or self._labels == had)
        return "retracted" if weight == 0 else "replaced" if replaced else "learned"

    def _score(self, time: float, Y: Any, window: float) -> None:
        near = self.model.nearness
        self._healths.labelled(self.name, np.array([time]), Y, np.array([window]), near)

    def _is_doubted(self, time: float, target: int) -> bool:
        one = Monitored(self.model, self._healths[self.name])
        return time in one.log.passed_over(target, one.wild)

    @property
    def _labels(self) -> int:
        counts = self.model.model.counts
        return counts["labels"] + counts["waiting"]


def _waiting(model: Handle) -> dict[float, Any]:
    """The sample times of the labels that wait for rows, by what `moments` makes of them."""
    times = model.unplaced_times
    return dict(zip(moments(np.array(times)).tolist(), times, strict=True))
