"""One model's seat in a run, which takes a feed's items. It can travel to a worker and back."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from leastaction.errors import DivergenceError, InputError
from leastaction.models.answers import Answers
from leastaction.models.handle import Changes, Handle
from leastaction.runs.late import LACKING, Compared
from leastaction.runs.merging import merged, parted
from leastaction.tables.batches import Batch, Failed, Item, Results, Revision, Seen, Skipped
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.place import Place
from leastaction.tables.reading import Reading

Errors = tuple[type[Exception], ...]

OF_A_DEVICE: Errors = InputError, DivergenceError  # the other devices go on in spite of these


class Answered(NamedTuple):
    batch: Batch
    answers: Answers
    classes: Sequence[Any]  # of the columns of the probabilities


class Unanswered(NamedTuple):
    """Rows that are bad, or that the model had seen, or that came after it had failed."""

    stamps: Sequence[object]


class Late(NamedTuple):
    """Rows from before the model's last that it had not seen as they are now."""

    kind: str  # one of `late.KINDS`
    batch: Batch
    answered: Answered | None


class Unplaced(NamedTuple):
    """The sample times of results that wait for rows near them."""

    t: NDArray[Any]


Outcome = Answered | Unanswered | Late | Unplaced


class Seat:
    """After an error that it `survives`, it keeps that and answers no more. Others are raised."""

    def __init__(self, name: str, model: Handle, file: str, survives: Errors = ()) -> None:
        self.name, self.model, self._file, self._survives = name, model, file, survives
        self.error: Exception | None = None
        self.answered = 0  # rows
        self.changes = Changes()  # to the labels of rows that the model had already seen
        self.changed = False  # the model, in any way
        self.after: tuple[Reading, Bookmark] | None = None  # what goes with the model as it stands
        self._filled: Any = None  # the time of the last row that was back-filled

    def take(self, items: Sequence[Item]) -> tuple[Self, list[Outcome]]:
        """Itself afterwards, and what became of the rows."""
        outcomes: list[Outcome] = []
        late: dict[int, list[Outcome]] = {}
        with self._surviving():
            late = self._backfilled(items)
        for k, item in enumerate(items):
            if k in late:
                outcomes += late[k]
                continue
            answered = None
            if self.error is None:
                with self._surviving():
                    answered = self._take(item)
            if stamps := _stamps(item):
                self.answered += len(stamps) if answered else 0
                outcomes.append(answered or Unanswered(stamps))
            elif isinstance(item, Results) and self.error is None and self.model.unplaced:
                outcomes.append(Unplaced(item.t[self.model.are_unplaced(item.t)]))
        return self, outcomes

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except self._survives as error:
            self.error = copy.copy(error)  # without its traceback, which holds the rows

    def compared(self, item: Item) -> Compared | None:
        """What the model makes of an item's rows, if they are from before its last."""
        if isinstance(item, Seen) and item.comparable and self.error is None:
            return Compared.of(self.model, item, self._filled)
        return None

    def _backfilled(self, items: Sequence[Item]) -> dict[int, list[Outcome]]:
        """What became of such items. Their rows go in together, as each call replays the model."""
        found = {k: own for k, item in enumerate(items) if (own := self.compared(item))}
        answers: Iterator[Answers] = iter(())
        if new := [batch for own in found.values() for batch in own.lacking]:
            rows, order = merged(new)
            said = answer(self.model, rows, self._file, late=True)
            answers = parted(said, order, [len(batch.t) for batch in new])
        return {k: self.accept_late(own, answers) for k, own in found.items()}

    def accept_late(self, compared: Compared, answers: Iterator[Answers]) -> list[Outcome]:
        """The model has taken the stretches that it lacked, and their answers come next."""
        outcomes: list[Outcome] = []
        for kind, batch in compared.stretches:
            answered = None
            if kind in LACKING:
                self.after, self.changed, self._filled = batch.after, True, batch.t[-1]
                answered = _answered(self.model, batch, next(answers))
            late = Late(kind, batch._replace(after=None), answered if kind == "taken" else None)
            outcomes.append(Unanswered(batch.stamps) if kind == "seen" else late)
        return outcomes

    def _take(self, item: Item) -> Answered | None:
        if isinstance(item, Batch):
            answered = self._answer(
                copy.deepcopy(self.model) if item.unfinished else self.model, item
            )
            self.after, self.changed = item.after, True
            return answered
        if isinstance(item, Revision):
            self._count(self.model.reconcile_rows(*item))
        elif isinstance(item, Results):
            changes = self.model.reconcile_results(
                item.t, item.Y, item.known_at, item.since, item.weight, item.window
            )
            self.changed |= any(changes)
            if item.whole:
                self._count(changes)
        elif isinstance(item, Failed):
            raise item.error
        return None

    def _count(self, changes: Changes) -> None:
        self.changes = total([self.changes, changes])
        self.changed |= any(changes)

    def accept(self, batch: Batch, answers: Answers) -> list[Outcome]:
        """Like `take`, for rows that were answered together with other devices' rows."""
        self.after, self.changed = batch.after, True
        self.answered += len(_stamps(batch))
        return [_answered(self.model, batch, answers)] if _stamps(batch) else []

    def _answer(self, model: Handle, batch: Batch) -> Answered:
        return _answered(model, batch, answer(model, batch, self._file))


class Predictor(Seat):
    """It answers rows from before the model's last too, at `now`. The feed gives it no labels.

    Time cannot go back, so such rows are moved to the present of a copy of the model.
    """

    def __init__(self, name: str, model: Handle, file: str, survives: Errors, now: Any) -> None:
        super().__init__(name, model, file, survives)
        self.past = 0  # rows
        self._twin, self._now = copy.deepcopy(model), now
        self._first: Any = None

    def compared(self, item: Item) -> None:
        """It never back-fills."""

    def _take(self, item: Item) -> Answered | None:
        if not isinstance(item, Seen):
            return super()._take(item)
        t = item.rows.t
        self._first = t[0] if self._first is None else self._first
        self.past += len(t)
        return self._answer(self._twin, item.rows._replace(t=self._now + (t - self._first)))


def answer(model: Handle, batch: Batch, file: str, **more: Any) -> Answers:
    """A model's answers to a batch. A failure names the file's line in place of the model's row."""
    Y, start = batch.Y if batch.Y.size else None, model.all_rows
    if batch.Y.shape[1:] == (1,):  # so that in Python the saved model answers with a float
        Y = batch.Y[:, 0]
    more |= {name: getattr(batch, name) for name in ("sampled", "weight", "window", "valid")}
    try:
        return model.answer(batch.t, batch.X, Y, batch.known_at, names=batch.names, **more)
    except InputError as error:
        line = None if error.row is None else batch.lines[error.row]
        raise Place(file, line).error(error.cause) from error
    except DivergenceError as error:
        line = None if error.row is None else batch.lines[error.row - start]
        raise DivergenceError(f"{Place(file, line)}: {error}", error.row) from error


def _answered(model: Handle, batch: Batch, answers: Answers) -> Answered:
    if batch.stops is not None:  # the table knows why, and the model does not
        reason = np.where(batch.stops == "", np.asarray(answers.reason), batch.stops)
        answers = answers._replace(reason=reason)
    return Answered(batch._replace(after=None), answers, model.classes or ())


def total(changes: Sequence[Changes]) -> Changes:
    return Changes(*map(sum, zip(*changes, strict=True)))


def _stamps(item: Item) -> Sequence[object]:
    """The times of an item's rows of this file, as that spells them."""
    if isinstance(item, Batch):
        return () if item.carried else item.stamps
    if isinstance(item, Seen):
        return item.rows.stamps
    if isinstance(item, Skipped):
        return [item.stamp]
    return item.stamps if isinstance(item, Failed) else ()
