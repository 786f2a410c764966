"""Learning from a table: its rows through a model or a fleet, with all that is written of them."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

from leastaction.atomic import discard_drafts
from leastaction.errors import DivergenceError, InputError
from leastaction.models.handle import Handle
from leastaction.monitor.log import Log, wild_labels
from leastaction.monitor.rules import missed_lines
from leastaction.runs.hindsight import Hindsight, is_due
from leastaction.runs.options.job import RunPlan
from leastaction.runs.pace import Pace
from leastaction.runs.runner import Runner, spreading
from leastaction.runs.saving.checkpoints import Checkpoints, Stopped
from leastaction.runs.saving.journal import check_empty
from leastaction.runs.saving.lock import locked
from leastaction.runs.saving.models import Models, Reached, check_scheduler, reading_for
from leastaction.runs.saving.saved import last_row
from leastaction.runs.seats import OF_A_DEVICE, Seat
from leastaction.runs.sinks.census import Census
from leastaction.runs.sinks.foreign import check_own
from leastaction.runs.sinks.gaps import Gaps, LateCounts
from leastaction.runs.sinks.health import Healths
from leastaction.runs.sinks.judging import Judging
from leastaction.runs.sinks.scores import Holdback, Scores
from leastaction.runs.sinks.sifting import Sifting
from leastaction.runs.sinks.sink import FailureLog, Sink
from leastaction.runs.sinks.written import PredictionsSink, written
from leastaction.runs.sources import Devices, Part
from leastaction.runs.summaries.report import Report
from leastaction.runs.summaries.summary import FleetSummary, Summary, SummarySinks
from leastaction.runs.together import Together
from leastaction.tables.account import notes
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.feed import Feed
from leastaction.tables.labels.joining import Labels
from leastaction.tables.output.predictions import Layout
from leastaction.tables.place import Place
from leastaction.tables.roles import no_labels

_log = logging.getLogger("leastaction")

_LOOK = 60.0  # seconds between two looks at the labels that a pipe's model has missed


class Learning:
    """Opening it reads the model's file and the start of the table. `run` does the rest.

    If `reporting`, it gathers what a report needs even though the job asks for none. The model's
    file is locked from the opening to the end of `run`.
    """

    def __init__(self, job: RunPlan, reporting: bool = False) -> None:
        job.check_outputs()
        if job.tolerance and not (reporting or job.report):
            raise InputError("--tolerance is shown in the --report; give that too")
        self.job = job
        self._written: PredictionsSink | None = None
        with ExitStack() as stack:
            if job.model:
                stack.enter_context(locked(job.model))
            self._prepare(job, reporting)
            self._lock = stack.pop_all()

    def _prepare(self, job: RunPlan, reporting: bool) -> None:
        self.feed, self.models = _open(job)
        self._missed_before = self._missed_told = Counter(self.models.missed)
        self._next_look = 0.0
        self.live = self.feed.rows.reader.live
        reading = self.feed.reading
        columns = reading.targets, self.feed.classes, reading.by, bool(reading.status)
        told = self.models.shared.handle.knowledge
        self.layout = Layout(*columns, hindsight=bool(reading.hindsight), told=told)
        estimating = is_due(job, self.feed, reporting)
        self.hindsight = Hindsight(job, self.feed, self.layout) if estimating else None
        self._resumed = bool(self.models.devices or self.models.counts["rows"])
        self._devices = Devices(self.feed, self.models, resumes=job.model is not None)
        self._scores = Scores(self.feed)
        self.report = Report(self.feed, self._devices, job.tolerance)
        self._healths = Healths(self._health)
        judges: list[Sink] = (
            [self._scores, self.report] if reporting or job.report else [self._scores]
        )
        self._sifting = Sifting(judges, lambda name: wild_labels(self.runner.seats[name].model))
        followed = bool(self.feed.lab and self.feed.lab.followed)
        judges = [self._sifting, self._healths.judge]
        self._judging = Judging(judges, self._earlier, self._healths.bias)
        self._census = Census(reading.inputs or ())
        self._holdback = Holdback(self._labels, followed, [self._judging])
        judging = self._holdback if self.feed.lab else self._judging
        together = None
        if self.models.sharing:
            whole, inputs = self.models.shared.handle, reading.inputs or ()
            together = Together(whole, self.feed.rows.name, inputs, backfills=True)
        self._late = LateCounts(self.feed.rows.name)
        sinks = [self._healths, Gaps(self.feed), judging, self._census, self._late]
        self.runner = Runner(self._start, sinks, together)
        if self.models.fleet is None:
            self.runner.seat("")
        else:
            self.runner.sinks.append(FailureLog())

    def run(
        self,
        show: Callable[[float], None],
        signals: bool = True,
        leave: Callable[[str], None] | None = None,
    ) -> Summary:
        """Take the table to its end, or if `signals`, to one that says to stop.

        `leave` ends the process with a message, from any thread, if stopping takes too long.
        """
        job = self.job
        save = self._save if job.model else None
        abandon = partial(self._abandon, leave) if leave else None
        checkpoints = Checkpoints(save, job.checkpoint, self.live, signals, abandon)
        with self._lock:
            with checkpoints.running():
                stopped = self._through(checkpoints, show)
                self._empty()
            if self.hindsight and not stopped:
                seats = self.runner.seats.values()
                self.hindsight.finish(seats, self._devices.feeds, self.models.sharing)
        self._gather()
        self._warn_of_missed()
        kind = Summary if self.models.fleet is None else FleetSummary
        found = SummarySinks(self._scores, self._census, self._judging, self._late, self._sifting)
        summary = kind(self.feed, self._devices, self.models, self.runner, found, stopped)
        if job.report:
            self.report.write(job.report, summary)
        return summary

    def warnings(self) -> list[str]:
        """What this run has lost, once it has ended."""
        return [*missed_lines(self._missed() - self._missed_before), *self._late.warnings()]

    def _missed(self) -> Counter[str]:
        if (fleet := self.models.fleet) is None or self.models.sharing:
            return Counter(self.models.missed)
        saved = {str(name): Handle(model) for name, model in fleet.items()}
        each = saved | {name: seat.model for name, seat in self.runner.seats.items()}
        return sum((Counter(model.missed) for model in each.values()), Counter[str]())

    def _warn_of_missed(self) -> None:
        missed = self._missed()
        for line in missed_lines(missed - self._missed_told):
            _log.warning("%s", line)
        self._missed_told = missed

    def _progress(self, show: Callable[[float], None]) -> None:
        show(self.feed.rows.reader.file.progress)
        if self.live and time.monotonic() > self._next_look:  # its summary may be a year away
            self._warn_of_missed()
            self._next_look = time.monotonic() + _LOOK

    def _through(self, checkpoints: Checkpoints, show: Callable[[float], None]) -> str | None:
        """The signal that ended the run, if one did. The outputs are whole when this returns."""
        job = self.job
        with ExitStack() as stack:
            stack.callback(checkpoints.close)
            spread = stack.enter_context(spreading(self.models.apart, job.scheduler))
            if path := self.hindsight.path if self.hindsight else job.predictions:
                own = partial(check_own, path, self.models, self.feed)
                self._written = written(path, self.layout, self._resumed, self.live, own)
                stack.enter_context(self._written.writing(checkpoints.live))
                stack.callback(checkpoints.close)
                self.runner.sinks.append(self._written)
            source: Iterable[Part] = self._devices
            if (job.model or self.live) and not self._needs_long_steps:
                source = Pace(source, self.feed.rows, checkpoints.is_stopping)
            if self.hindsight:
                source = self.hindsight.follow(source, self._written, self.runner.sinks)
            try:
                self.runner.run(source, spread, partial(self._progress, show), checkpoints.step)
                checkpoints.close()
            except Stopped as signal:
                if not (job.model or self.live):
                    raise
                return str(signal)
            self._finish()
            if self._written:
                self._written.complete()
        return None

    def _start(self, name: str) -> Seat:
        saved, alone = self.models.saved(name), self.models.fleet is None
        seat = Seat(name, saved.handle, self.feed.rows.name, () if alone else OF_A_DEVICE)
        if alone:
            seat.after, seat.changed = (self.feed.rows.reading, saved.bookmark), self.models.changed
        return seat

    def _health(self, name: str) -> Log:
        model = self.runner.seats[name].model
        return Log.of(model, len(self.feed.reading.targets), self.job.model)

    def _labels(self, name: str) -> Labels:
        labels = self._devices.feeds[name].labels
        assert labels is not None
        return labels

    def _earlier(self, name: str) -> Any:
        resumption = self._devices.feeds[name].resumption
        return resumption.start.last if resumption else None

    def _finish(self) -> None:
        """The table has ended."""
        for name, feed in self._devices.feeds.items():
            seat = self.runner.seats[name]
            if not feed.resumption:  # the caller may yet save the model
                seat.after = feed.rows.reading, last_row(seat.model)
            elif seat.after and not seat.error:
                seat.after = seat.after[0], feed.resumption.mark
        if not (self._resumed or (self.job.model and self.live)):
            self._empty()
            self._check_learned()

    def _empty(self) -> None:
        self._holdback.empty()
        self._sifting.empty()

    def _check_learned(self) -> None:
        feed, scores = self.feed, self._scores.pooled().values()
        if not any(score.labels for score in scores):
            if self.runner.failures:
                raise next(iter(self.runner.failures.values()))
            self._judging.check_running(feed)
            if feed.lab:
                cause = f"no result has a row. {' '.join(notes(feed))}"
                raise Place(feed.labelled.name).error(cause)
            raise no_labels(feed.rows.name, feed.reading.targets[0])
        # A law whose parameters are in units of time learns nothing until it has a spacing.
        late = feed.lab or feed.reading.delay or feed.reading.label_time
        timeless = self.models.fleet is None and self.models.shared.model.spacing is None
        if timeless and not late and any(x.labels > 1 and not x.scored for x in scores):
            raise Place(feed.rows.name, column=",".join(feed.reading.time or ())).error(
                "every row has the same time, so the law's parameters have no unit; give --spacing"
            )

    def _gather(self) -> None:
        """Put the seats' models in their places, each with the memo that a later run needs."""
        feed, seats = self.feed, self.runner.seats
        moved = [
            Reached(x.model, feed.with_labels(x.after[0]), x.after[1], self._healths.plain(name))
            for name, x in seats.items()
            # A divergence stops in the middle of a batch, where no bookmark is.
            if x.after and x.changed and not isinstance(x.error, DivergenceError)
        ]
        for name, seat in seats.items():
            self.models.keep(name, seat.model)
        lab = feed.lab.extent if feed.lab else None
        self.models.note(moved, lab)
        self.models.note_in_common(feed.reading, lab)

    def _save(self) -> None:
        if self.models.fleet is not None or self.runner.seats[""].changed:
            if self._written:
                self._written.secure()
            self._gather()
            self.models.save()

    @property
    def _needs_long_steps(self) -> bool:
        """A cluster is quick only on large tasks, and devices that share are put in one order."""
        return bool(self.job.scheduler) or self.models.sharing

    def _abandon(self, leave: Callable[[str], None], signal: str) -> None:
        if self._needs_long_steps and self.job.model and self.runner.rows:
            return  # the earlier steps are worth the wait
        discard_drafts()
        self._lock.close()
        kept = f"; {self.job.model} is as it was last saved" if self.job.model else ""
        leave(f"stopped by {signal} in the midst of a long step{kept}")


def _open(job: RunPlan) -> tuple[Feed, Models]:
    found = None
    if job.model and job.model.exists():
        found = Models.load(job.model)
        check_empty(job.model)
    reading = reading_for(found, job.reading, job.settings, job.share)
    if reading.sample_time and not job.labels and not job.reading.sample_time:
        cause = "the model has learned from a table of labels; give --labels again"
        raise Place(str(job.model)).error(cause)
    check_scheduler(job.scheduler, reading)
    bookmark = Bookmark() if job.model else None
    if found and found.fleet is None:
        bookmark = found.shared.bookmark
    feed = Feed(job.rows, reading, job.labels, bookmark, found.shared.lab if found else None)
    if (found.sharing if found else job.share) and not feed.reading.time:
        raise InputError("devices that share need --time, to put their rows in one order")
    if not found:
        model = job.settings.build(feed.classes is not None)
        found = Models.new(model, reading, job.share, job.model)
    elif had := found.shared.reading:  # these are remembered even if there is no new row
        found.changed |= (had.status, had.hindsight) != (reading.status, reading.hindsight)
    found.tell(job.settings, feed.reading)
    return feed, found
