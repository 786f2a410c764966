"""The report of a run: a sink that gathers its evidence, and the writing of its page."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.gathering.tolerance import tolerances
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.sink import Sink
from leastaction.runs.sources import Devices
from leastaction.runs.summaries.summary import Summary
from leastaction.tables.account import describe
from leastaction.tables.feed import Feed
from leastaction.tables.output.files import output_file
from leastaction.tables.place import counted

_CALENDAR = {
    f"{wave}({period})": f"(time of {period})"
    for period in ("day", "week", "year")
    for wave in ("sin", "cos")
}


class Report(Sink):
    def __init__(self, feed: Feed, devices: Devices, tolerance: Sequence[str] = ()) -> None:
        self._feed, self._devices, reading = feed, devices, feed.reading
        calendar = _CALENDAR if reading.calendar else {}
        inputs = [*(reading.inputs or ()), *calendar.values()]
        self._columns = {name: name for name in inputs} | calendar  # the input behind each feature
        self._tolerances = tolerances(tolerance, len(reading.targets), feed.classes is not None)
        self._evidence: defaultdict[str, RunEvidence] = defaultdict(
            lambda: RunEvidence(reading.targets, inputs, feed.classes is not None, self._tolerances)
        )

    def answered(self, name: str, rows: Answered) -> None:
        batch = rows.batch
        if not self._columns.keys() >= set(batch.names):
            reading = self._devices.feeds[name].rows.reading
            self._columns |= {tag: tag for tag in reading.inputs or ()}  # a pipe may bring more
            for column, names in reading.categories.items():
                self._columns |= {f"{column}={category}": column for category in names}
        self._evidence[name].add(batch, rows.answers, self._columns, rows.classes)

    def write(self, path: Path, summary: Summary, tolerance: Sequence[str] = ()) -> None:
        """A `tolerance` takes the place of the run's, for this page only."""
        # Matplotlib and Jinja are slow to import, and a run may never be asked for its report.
        from leastaction.report.fleet import Device, fleet_page
        from leastaction.report.page import Listing, PagePart
        from leastaction.report.trust import trust_page

        feed, seats = self._feed, summary.seats
        asked = tolerances(tolerance, len(feed.reading.targets), feed.classes is not None)
        for name in seats:
            evidence = self._evidence[name]
            evidence.slips = summary.slips.get(name, [])
            evidence.settle()
            evidence.tolerances = list(asked if tolerance else self._tolerances)
        rows = counted(sum(evidence.rows for evidence in self._evidence.values()), "row")
        about = f"{summary.task.title()} (law {summary.law}) on {rows}"
        remarks = [*summary.notes(), " ".join(summary.count_lines)]
        if any(each.rows.converter.times.zoned for each in self._devices.feeds.values()):
            remarks.append("Times on this page are in UTC.")
        reading: list[PagePart] = [
            Listing("reading", "", ["Part", "Read as"], describe(feed)),
            *remarks,
        ]
        file = Path(feed.rows.name).name
        if feed.reading.by:
            devices = [Device(x, self._evidence[x], m.model, m.error) for x, m in seats.items()]
            page = fleet_page(devices, feed.reading.targets, file, about, reading)
        else:
            page = trust_page(self._evidence[""], seats[""].model, file, about, reading)
        with output_file(path, "--report") as text:
            text.write(page.html())
