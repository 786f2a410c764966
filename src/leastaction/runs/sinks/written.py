"""The predictions file of a run that learns. It is never behind the saved model."""

import csv
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from leastaction.runs.seats import Answered, Late
from leastaction.runs.sinks.sink import Predictions
from leastaction.tables.output.earlier import Earlier, EarlierLine, ends_whole
from leastaction.tables.output.files import (
    check_writable,
    is_stream,
    naming,
    output_file,
    predictions_file,
    streamed_file,
    sync,
)
from leastaction.tables.output.predictions import Cells, Layout, PredictionsWriter

_OPTION = "--predictions"


class PredictionsSink(Predictions):
    """A file that starts afresh."""

    def __init__(self, path: Path, layout: Layout) -> None:
        super().__init__(layout, self._add)
        self._path, self._stack = path, ExitStack()
        self._failure: OSError | None = None
        self._text: IO[str]
        self._writer: PredictionsWriter
        self._open = False

    @contextmanager
    def writing(self, live: bool) -> Iterator[None]:
        """If `live`, the answers outlive a failure of the run."""
        with naming(self._path), self._stack:
            self._begin(live)
            self._open = True
            try:
                yield
            except Exception:
                if live and not self._failure:
                    self.secure()
                raise
            else:
                self.secure()
            finally:
                self._open = False

    def complete(self) -> None:
        """All the rows of the input have been told."""

    def secure(self) -> None:
        """See that all answers so far are on the disk, or raise. Call it before each save."""
        with self._noting():
            if self._open:
                self._secure()

    def _begin(self, live: bool) -> None:
        self._write_to(self._stack.enter_context(predictions_file(self._path, live)))

    def _secure(self) -> None:
        sync(self._text)

    def _write_to(self, text: IO[str], headed: bool = False) -> None:
        self._text, self._writer = text, PredictionsWriter(text, self._layout, headed)

    def _add(self, cells: Cells) -> None:
        with self._noting():
            self._writer.add(cells)

    @contextmanager
    def _noting(self) -> Iterator[None]:
        """After one failure it is not known what the file holds, so all else fails too."""
        if self._failure:
            raise self._failure
        try:
            with naming(self._path):
                yield
        except OSError as error:
            self._failure = error
            raise


class _Resumed(PredictionsSink):
    """A file that has an earlier run's answers."""

    def __init__(self, path: Path, layout: Layout) -> None:
        super().__init__(path, layout)
        self._fresh: set[str] = set()  # devices with a new answer, whose seen rows have all passed

    def answered(self, name: str, rows: Answered) -> None:
        self._fresh.add(name)
        super().answered(name, rows)

    def _append(self) -> None:
        text = self._stack.enter_context(streamed_file(self._path, _OPTION, "a"))
        self._write_to(text, headed=True)


class _Continued(_Resumed):
    """A pipe may never give its earlier rows again, so its new answers go at the file's end."""

    def unanswered(self, name: str, stamps: Sequence[object]) -> None:
        super().unanswered(name, stamps if name in self._fresh else [None] * len(stamps))

    def _begin(self, live: bool) -> None:
        with _read(self._path) as text:
            is_sound = Earlier(text, self._layout).has_same_columns and ends_whole(self._path)
        if not is_sound:
            with output_file(self._path, _OPTION) as out, _read(self._path) as text:
                PredictionsWriter(out, self._layout)
                _put(out, Earlier(text, self._layout).lines)
        self._append()

    def _add(self, cells: Cells) -> None:
        if None in cells[0]:
            rows = [row for row in zip(*cells, strict=True) if row[0] is not None]
            cells = list(zip(*rows, strict=True))
        super()._add(cells)


class _Refilled(_Resumed):
    """The earlier rows that the input lacks, and then a row for each of the input's rows.

    Those that the model skips keep their answers. The two parts go to drafts. Until the input has
    ended, a copy of them with the earlier answers that may yet be wanted takes the file's place.
    Once there are none, rows go straight to the file.
    """

    _drafting, _complete, _backfilled = True, False, False

    def answered(self, name: str, rows: Answered) -> None:
        is_first = name not in self._fresh
        super().answered(name, rows)
        if is_first:
            times, answers, *_ = self._held[name][-1]
            self._earlier.note_first_new(name, times[0], answers[0])

    def unanswered(self, name: str, stamps: Sequence[object]) -> None:
        if name in self._fresh:
            super().unanswered(name, stamps)
        else:
            self._held[name].append(self._earlier.answers(name, stamps))

    def late(self, name: str, rows: Late) -> None:
        if rows.kind == "taken":  # they take the place of any lines that they had, as bad rows
            self._earlier.answers(name, rows.batch.stamps)
            self._backfilled = True
        super().late(name, rows)

    def complete(self) -> None:
        self._complete = True

    def _begin(self, live: bool) -> None:
        self._old = self._stack.enter_context(_read(self._path))
        self._earlier = Earlier(self._old, self._layout)
        check_writable(self._path, _OPTION)
        self._absent = self._draft()
        PredictionsWriter(self._absent, self._layout)
        self._write_to(self._draft(), headed=True)

    def _draft(self) -> IO[str]:
        folder = self._path.resolve().parent
        draft = tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=folder)  # noqa: SIM115
        return self._stack.enter_context(draft)

    def _secure(self) -> None:
        if not self._drafting:
            super()._secure()
        elif self._fresh or self._backfilled or (self._complete and self._layout.hindsight):
            _put(self._absent, self._earlier.absent(self._complete))
            left = self._earlier.left()
            self._old.close()
            with output_file(self._path, _OPTION) as out:
                for draft in self._absent, self._text:
                    draft.seek(0)
                    shutil.copyfileobj(draft, out)
                _put(out, left)
            if not left:
                self._drafting = False
                self._absent.close()
                self._text.close()
                self._append()


def written(
    path: Path, layout: Layout, resumed: bool, piped: bool, check: Callable[[Earlier], None]
) -> PredictionsSink:
    """The sink for `--predictions`. A `resumed` model keeps the answers there that pass `check`."""
    if resumed and not is_stream(path) and path.is_file():
        with _read(path) as text:
            if (earlier := Earlier(text, layout)).fits:
                check(earlier)
                return (_Continued if piped else _Refilled)(path, layout)
    return PredictionsSink(path, layout)


def _read(path: Path) -> IO[str]:
    return path.open(encoding="utf-8-sig", errors="replace", newline="")


def _put(text: IO[str], lines: Iterable[EarlierLine]) -> None:
    csv.writer(text, lineterminator="\n").writerows(lines)
