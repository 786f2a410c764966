"""One model's seat in a run, which takes a feed's items. It can travel to a worker and back."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from leastaction.codes import are_codes
from leastaction.errors import DivergenceError, InputError
from leastaction.models.answers import Answers
from leastaction.models.handle import Changes, Handle
from leastaction.native.state import Ints
from leastaction.runs.late import LACKING, Compared, revise_following
from leastaction.runs.merging import merged, parted
from leastaction.tables.batches import Batch, Failed, Item, Results, Revision, Seen, Skipped, taken
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.place import Place
from leastaction.tables.reading import Reading

Errors = tuple[type[Exception], ...]

OF_A_DEVICE: Errors = InputError, DivergenceError  # the other devices go on in spite of these

_UNANSWERED = "the row came too late to be answered, and is kept coarsely"


class Answered(NamedTuple):
    batch: Batch
    answers: Answers
    classes: Sequence[Any]  # of the columns of the probabilities

    @classmethod
    def of(cls, model: Handle, batch: Batch, answers: Answers) -> Self:
        """With the reason why each stopped row is so, which the table knows and the model not."""
        if batch.stops is not None:
            reason = np.where(batch.stops == "", np.asarray(answers.reason), batch.stops)
            answers = answers._replace(reason=reason)
        if model.knowledge.base:
            base = np.full(answers.prediction.shape, np.nan)
            for k, name in enumerate(model.bases(np.size(base, 1))):
                if name in batch.names:
                    base[:, k] = batch.X[:, batch.names.index(name)]
            answers = answers._replace(base=np.where(are_codes(base), np.nan, base))
        return cls(batch._replace(after=None), answers, model.classes or ())


class Unanswered(NamedTuple):
    """Rows that are bad, or that the model had seen, or that came after it had failed."""

    stamps: Sequence[object]


class Late(NamedTuple):
    """Rows from before the model's last that it had not seen as they are now."""

    kind: str  # one of `late.KINDS`
    batch: Batch
    answered: Answered | None  # if the model took them; a coarse row has no prediction


class Unplaced(NamedTuple):
    """The sample times of results that wait for rows near them."""

    t: NDArray[Any]


RowOutcome = Answered | Unanswered | Late | Unplaced
# Makes one batch of several, and says where each of its rows was when they lay end to end.
Merge = Callable[[Sequence[Batch]], tuple[Batch, Ints]]


class Seat:
    """After an error that it `survives`, it keeps that and answers no more. Others are raised."""

    def __init__(self, name: str, model: Handle, file: str, survives: Errors = ()) -> None:
        self.name, self.model, self._file, self._survives = name, model, file, survives
        self.error: Exception | None = None
        self.answered = 0  # rows
        self.changes = Changes()  # counts the edits to labels of rows that the model had seen
        self.changed = False  # whether the model has changed in any way
        self.after: tuple[Reading, Bookmark] | None = None  # what goes with the model as it stands
        self._filled: Any = None  # the time of the last row that was back-filled
        self._kind = "seen"  # of the last row that was compared
        self._misplaced: list[Any] = []  # as in `Compared`; those rows' labels are not for them

    def take(self, items: Sequence[Item]) -> tuple[Self, list[RowOutcome]]:
        """Itself afterwards, and what became of the rows."""
        outcomes: list[RowOutcome] = []
        late: dict[int, list[RowOutcome]] = {}
        with self._surviving():
            late = backfill(self.model, [(self, item) for item in items], self._file)
        for k, item in enumerate(items):
            if k in late:
                outcomes += late[k]
                continue
            answered = None
            if self.error is None:
                with self._surviving():
                    answered = self._take(item)
            if stamps := stamps_of(item):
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
        if not (isinstance(item, Seen) and item.comparable and self.error is None):
            return None
        found = Compared.of(self.model, item, self._filled)
        if item.clock and item.clock.zoneless:
            found.check_hours(self.model, self._kind, self._file)
        self._kind = found.stretches[-1][0]
        self._misplaced += found.misplaced
        return found

    def accept_late(self, compared: Compared, answers: Iterator[Answers]) -> list[RowOutcome]:
        """The model has taken the stretches that it lacked, and their answers come next."""
        outcomes: list[RowOutcome] = []
        for kind, batch in compared.stretches:
            answered = None
            if kind in LACKING:
                self.after, self.changed, self._filled = batch.after, True, batch.t[-1]
                said = next(answers)
                if kind == "coarse":
                    said = said._replace(reason=np.full(len(batch.t), _UNANSWERED, object))
                answered = Answered.of(self.model, batch, said)
            late = Late(kind, batch._replace(after=None), answered)
            outcomes.append(Unanswered(batch.stamps) if kind == "seen" else late)
        return outcomes

    def _take(self, item: Item) -> Answered | None:
        if isinstance(item, Batch):
            model = copy.deepcopy(self.model) if item.unfinished else self.model
            answered = Answered.of(model, item, answer(model, item, self._file))
            self.after, self.changed = item.after, True
            return answered
        if isinstance(item, Revision):
            if (own := ~np.isin(item.t, np.array(self._misplaced, item.t.dtype))).any():
                t, Y, known_at, weight, window = (taken(column, own) for column in item[:-1])
                self._count(self.model.reconcile_rows(t, Y, known_at, weight, window, item.current))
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

    def accept(self, batch: Batch, answers: Answers) -> list[RowOutcome]:
        """Like `take`, for rows that were answered together with other devices' rows."""
        self.after, self.changed = batch.after, True
        self.answered += len(stamps_of(batch))
        return [Answered.of(self.model, batch, answers)] if stamps_of(batch) else []


def backfill(
    model: Handle, turns: Sequence[tuple[Seat, Item]], file: str, merge: Merge = merged
) -> dict[int, list[RowOutcome]]:
    """Give a model the earlier rows that it lacks, in one call, as each call makes it replay.

    The seats are its own, or those of the devices that share it. For each turn whose rows are from
    before its seat's last, the result says what became of them.
    """
    found = {k: own for k, (seat, item) in enumerate(turns) if (own := seat.compared(item))}
    lacking = [(turns[k][0].model.device, x) for k, own in found.items() for x in own.lacking]
    answers: Iterator[Answers] = iter(())
    if lacking:
        revise_following(model, lacking)
        rows, order = merge([batch for _, batch in lacking])
        sizes = [len(batch.t) for _, batch in lacking]
        devices = np.repeat([device for device, _ in lacking], sizes)[order]
        said = answer(model, rows, file, devices if model.shares else None, late=True)
        answers = parted(said, order, sizes)
    return {k: turns[k][0].accept_late(own, answers) for k, own in found.items()}


def answer(
    model: Handle, batch: Batch, file: str, devices: Ints | None = None, late: bool = False
) -> Answers:
    """A model's answers to a batch, which if `late` is from before its last row.

    A failure names the file's line in place of the model's row.
    """
    Y, start = batch.Y if batch.Y.size else None, model.all_rows
    if batch.Y.shape[1:] == (1,):  # so that in Python the saved model answers with a float
        Y = batch.Y[:, 0]
    more = {name: getattr(batch, name) for name in ("sampled", "weight", "window", "valid")}
    call = model.backfill if late else model.answer
    try:
        return call(batch.t, batch.X, Y, batch.known_at, names=batch.names, devices=devices, **more)
    except InputError as error:
        line = None if error.row is None else batch.lines[error.row]
        raise error.at(Place(file, line)) from error
    except DivergenceError as error:
        line = None if error.row is None else batch.lines[error.row - start]
        raise DivergenceError(error.cause, error.row, Place(file, line)) from error


def total(changes: Sequence[Changes]) -> Changes:
    return Changes(*map(sum, zip(*changes, strict=True)))


def stamps_of(item: Item) -> Sequence[object]:
    """The times of an item's rows of this file, as that spells them."""
    if isinstance(item, Batch):
        return () if item.carried else item.stamps
    if isinstance(item, Seen):
        return item.rows.stamps
    if isinstance(item, Skipped):
        return [item.stamp]
    return item.stamps if isinstance(item, Failed) else ()
