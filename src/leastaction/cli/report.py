"""`--report`: what the report is told of a run, and writing it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from leastaction.cli.summary import Summary, count_lines
from leastaction.models.answers import Answers
from leastaction.report.evidence import Evidence
from leastaction.report.page import Block, Table
from leastaction.report.trust import trust_page
from leastaction.tables.account import counted, describe
from leastaction.tables.batches import Batch
from leastaction.tables.output import check_writable, output_file

_CALENDAR = {
    f"{wave}({period})": f"(time of {period})"
    for period in ("day", "week", "year")
    for wave in ("sin", "cos")
}


class Report:
    """A sink for a run's rows."""

    def __init__(self, path: Path, summary: Summary) -> None:
        check_writable(path, "--report")
        self._path = path
        self._summary, reading = summary, summary.feed.reading
        self._calendar = _CALENDAR if reading.calendar else {}
        inputs = [*(reading.inputs or ()), *self._calendar.values()]
        self._evidence = Evidence(reading.targets, inputs, summary.feed.classes is not None)
        self._sources = {name: name for name in inputs} | self._calendar

    def skip(self, stamps: Sequence[object]) -> None:
        """The summary counts these."""

    def add(self, batch: Batch, answers: Answers, known: Sequence[Any]) -> None:
        if not self._sources.keys() >= set(batch.names):
            for column, names in self._summary.feed.rows.reading.categories.items():
                self._sources |= {f"{column}={name}": column for name in names}
        sources = {name: self._sources[name] for name in batch.names}
        rows = batch.t, batch.X, batch.Y, batch.known_at
        self._evidence.add(rows, answers, batch.lines, sources, known)

    def write(self, model: Any) -> None:
        summary, feed = self._summary, self._summary.feed
        self._evidence.settle()
        rows = counted(self._evidence.rows, "row")
        about = f"{summary.task.title()} (law {summary.law}) on {rows}"
        remarks = [*summary.notes(), " ".join(count_lines(model.counts, summary.path))]
        if feed.rows.converter.times.zoned:
            remarks.append("Times on this page are in UTC.")
        reading: list[Block] = [Table("reading", "", ["Part", "Read as"], describe(feed)), *remarks]
        page = trust_page(self._evidence, model, Path(feed.rows.name).name, about, reading)
        with output_file(self._path, "--report") as text:
            text.write(page.html())
