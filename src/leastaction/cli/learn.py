"""`leastaction learn`: a file through a model, chunk by chunk."""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from leastaction.cli.checkpoints import Checkpoints, Stopped
from leastaction.cli.messages import notices, progress_bar
from leastaction.cli.rows import answered, predictions_file
from leastaction.cli.saved import Saved, annotate, save
from leastaction.cli.settings import Settings
from leastaction.cli.summary import Summary
from leastaction.errors import InputError
from leastaction.models.answers import Answers
from leastaction.models.handle import Handle
from leastaction.tables.account import notes
from leastaction.tables.batches import Batch, Item, Results, Seen, labelled
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.feed import Feed
from leastaction.tables.output import check_apart, check_writable
from leastaction.tables.place import Place
from leastaction.tables.reading import Reading
from leastaction.tables.roles import no_labels


class Job(NamedTuple):
    file: Path
    reading: Reading
    settings: Settings
    labels: Path | None = None
    predictions: Path | None = None
    model: Path | None = None
    checkpoint: float | None = None  # seconds
    report: Path | None = None


class Sink(Protocol):
    """What is told of every row of the file, in order."""

    def add(self, batch: Batch, answers: Answers, known: Sequence[Any]) -> None:
        """Rows and their answers. `known` names the columns of the probabilities."""

    def skip(self, stamps: Sequence[object]) -> None:
        """Rows that get no answer: bad ones, and those that the model had seen."""


class Run:
    """A model that takes a feed's items one by one, and tells its sinks."""

    def __init__(self, feed: Feed, model: Any, path: Path | None) -> None:
        self.feed, self.model, self._path = feed, model, path
        self.resumed = bool(model.counts["rows"])
        self.summary = Summary(feed, model, path)
        self.sinks: list[Sink] = [self.summary]
        bookmark = feed.resumption.start if feed.resumption else None
        self._after = (feed.rows.reading, bookmark)  # what goes with the model as it stands
        self._changed = False

    @classmethod
    def of(cls, job: Job, found: Any) -> "Run":
        """`found` is the model that the job's file holds, or None."""
        reading = job.reading
        saved = Saved.of(job.model, found) if job.model and found else None
        if saved:
            job.settings.check(saved)
            reading = saved.continued(reading)
            if reading.sample_time and not job.labels and not job.reading.sample_time:
                cause = "the model has learned from a table of labels; give --labels again"
                raise Place(str(job.model)).error(cause)
        if not reading.targets:
            raise InputError("give --target, the column to predict, or the --model to go on with")
        bookmark = saved.bookmark if saved else Bookmark() if job.model else None
        feed = Feed(job.file, reading, job.labels, bookmark)
        model = saved.model if saved else job.settings.build(feed.classes is not None)
        return cls(feed, model, job.model)

    def take(self, item: Item) -> None:
        if isinstance(item, Batch):
            model = copy.deepcopy(self.model) if item.unfinished else self.model
            answers = answered(model, item, self.feed.rows.name)
            self._after, self._changed = item.after, True
            for sink in self.sinks if item.stamps else ():
                sink.add(item, answers, getattr(model, "classes", ()))
        elif isinstance(item, Results):
            assert self.feed.labels is not None
            self.feed.labels.amended(item, self._amend(item, exact=False))
        else:
            if isinstance(item, Seen) and self.feed.rows.reading.time and item.rows.Y.size:
                self.summary.amended += self._amend(item.rows, exact=True)
            for sink in self.sinks:
                sink.skip(item.rows.stamps if isinstance(item, Seen) else [item.stamp])

    def finish(self) -> None:
        """The feed has ended."""
        if self.feed.resumption and self._changed:
            self._after = self._after[0], self.feed.resumption.mark
        self.summary.counts = self.model.counts
        if not (self.resumed or (self._path and self.feed.rows.source.live)):
            _check_learned(self.model, self.summary)

    def save(self) -> None:
        if self._path and self._changed:
            self.annotate()
            save(self.model, self._path)

    def annotate(self) -> None:
        """Note in the model how its rows are read, and where it has stopped."""
        reading, bookmark = self._after
        if bookmark and self._changed:
            reading = self.feed.with_labels(reading)
            classes = dict.fromkeys([*reading.classes, *getattr(self.model, "classes", ())])
            annotate(self.model, replace(reading, classes=list(classes)), bookmark)

    def _amend(self, rows: Batch | Results, exact: bool) -> int:
        """Give the model the labels that rows have gained since it saw them."""
        some = labelled(rows.Y).any(axis=1)
        known_at = rows.t if rows.known_at is None else rows.known_at
        if not some.any():
            return 0
        handle, given = Handle(self.model), (rows.t[some], rows.Y[some], known_at[some])
        changes = handle.reconcile_rows(*given) if exact else handle.reconcile_results(*given, None)
        count = changes.added
        self._changed |= count > 0
        return count


def learn_file(job: Job, found: Any) -> Summary:
    with notices():
        run = Run.of(job, found)
        if job.report:
            from leastaction.cli.report import Report  # Matplotlib is slow to import

            run.sinks.append(report := Report(job.report, run.summary))
        piped = run.feed.rows.source.live
        checkpoints = Checkpoints(run.save if job.model else None, job.checkpoint, piped)
        with checkpoints.running():
            _through(run, job, checkpoints)
        if job.report:
            report.write(run.model)
    return run.summary


def _through(run: Run, job: Job, checkpoints: Checkpoints) -> None:
    """Take the feed to its end, or to a signal. The outputs are whole when this returns."""
    feed, source, live = run.feed, run.feed.rows.source, checkpoints.live
    with ExitStack() as stack:
        stack.callback(checkpoints.close)
        if job.predictions:
            writer = predictions_file(job.predictions, feed.reading.targets, feed.classes, live)
            run.sinks.append(stack.enter_context(writer))
        wanted = not source.live and str(job.predictions) != "-"
        show_progress = stack.enter_context(progress_bar(wanted))
        try:
            for item in feed.batches():
                with checkpoints.step():
                    run.take(item)
                show_progress(source.file.progress)
            checkpoints.close()
        except Stopped as signal:
            if not (job.model or source.live):
                raise
            run.summary.stopped, run.summary.counts = str(signal), run.model.counts
        else:
            run.finish()


def check_outputs(job: Job) -> None:
    inputs = {"the input": job.file, "the input of --labels": job.labels}
    outputs = {"--model": job.model, "--predictions": job.predictions, "--report": job.report}
    check_apart(outputs, inputs)
    if job.model is not None:
        check_writable(job.model, "--model")
    elif job.checkpoint is not None:
        raise InputError("--checkpoint says how often to save the --model; give that too")


def _check_learned(model: Any, summary: Summary) -> None:
    feed, scores = summary.feed, summary.scores.values()
    if not any(score.labels for score in scores):
        if feed.labels:
            raise Place(feed.labelled.name).error(f"no result has a row. {' '.join(notes(feed))}")
        raise no_labels(feed.rows.name, feed.reading.targets[0])
    # A law whose parameters are in units of time learns nothing until it has a spacing.
    late = feed.labels or feed.reading.delay or feed.reading.label_time
    if any(x.labels > 1 and not x.scored for x in scores) and model.spacing is None and not late:
        raise Place(feed.rows.name, column=",".join(feed.reading.time or ())).error(
            "every row has the same time, so the law's parameters have no unit; give --spacing"
        )
