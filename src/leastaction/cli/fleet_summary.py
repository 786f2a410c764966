"""What `learn` and `inspect` print of a fleet."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from leastaction.cli.devices import Devices
from leastaction.cli.saved import Saved
from leastaction.cli.settings import law_name
from leastaction.cli.summary import Summary, count_lines, titled
from leastaction.fleet.fleet import Fleet
from leastaction.tables.account import columns, counted, listed
from leastaction.tables.feed import Feed


class FleetSummary(Summary):
    """The scores of all devices' labels together, and then what became of each device."""

    def __init__(
        self,
        feed: Feed,
        fleet: Fleet,
        path: Path | None,
        devices: Devices,
        stopped: str | None,
        new: list[str],
    ) -> None:
        super().__init__(feed, fleet._template, path)
        self._devices, self._new, self.failed = devices, new, bool(devices.failures)
        self.rows, self.counts, self.stopped = devices.rows, _counts(fleet), stopped
        devices.count_in(feed.rows)
        for device in devices.values():
            self.include(device.run.summary)
            if feed.resumption and device.feed.resumption:
                feed.resumption.seen += device.feed.resumption.seen

    def facts(self) -> dict[str, Any]:
        devices = {
            name: {
                "targets": device.run.summary.targets(),
                "counts": device.run.model.counts,
                "failure": device.error and str(device.error),
            }
            for name, device in self._devices.items()
        }
        return super().facts() | {"devices": devices}

    def as_text(self) -> str:
        lines = [super().as_text(), ""]
        for target in self.scores:
            scores = {name: each.run.summary.scores[target] for name, each in self._devices.items()}
            worse = [name for name, score in scores.items() if score.worse_than]
            scored = sum(score.scored > 0 for score in scores.values())
            lines.append(
                f"{target}: {scored:,} of {counted(len(scores), 'device')} scored, and "
                f"{len(worse):,} worse than a baseline{': ' if worse else ''}{listed(worse, 6)}."
            )
        return "\n".join([*lines, *failure_lines(self._devices)])

    def notes(self) -> list[str]:
        found = super().notes()
        marks = (device.feed.resumption for device in self._devices.values())
        if not self.feed.reading.time and any(x and x.start.time is not None for x in marks):
            found.append("There is no time column, and all the rows were taken as new.")
        counts = {name: device.run.model.counts for name, device in self._devices.items()}
        untaught = [name for name, own in counts.items() if own["rows"] and not own["labels"]]
        for text, names in (
            ("New devices, which started afresh", self._new),
            ("Devices that have learned no label, so their predictions say nothing", untaught),
        ):
            found += [f"{text}: {listed(names, 6)}."] if names else []
        return found


def failure_lines(devices: Devices) -> list[str]:
    if not (names := list(devices.failures)):
        return []
    return [f"{counted(len(names), 'device')} FAILED, with rows left empty: {listed(names, 6)}."]


def inspect_fleet(path: Path, fleet: Fleet, as_json: bool) -> str:
    template, counts = fleet._template, _counts(fleet)
    kind, law, reading = (
        type(template).__name__,
        law_name(template),
        Saved.of(path, template).reading,
    )
    if as_json:
        devices = {
            str(name): {"last_time": Saved.of(path, model).bookmark.time, "counts": model.counts}
            for name, model in fleet.items()
        }
        facts = {"file": str(path), "kind": "Fleet", "law": law, "settings": repr(template)}
        rest = {"counts": counts, "reading": reading and asdict(reading), "devices": devices}
        return json.dumps(facts | rest, indent=2)
    lines = {"settings": repr(template), "devices": listed(list(map(str, fleet)))}
    if reading:
        lines |= {"targets": listed(reading.targets), **columns(reading)}
    first = f"{path}: Fleet of {counted(len(fleet), 'device')}, {kind}, law {law}"
    return "\n".join([first, *titled(lines.items()), "", *count_lines(counts)])


def _counts(fleet: Fleet) -> dict[str, int]:
    total = Counter(dict.fromkeys(fleet._template.counts, 0))
    for model in fleet.values():
        total.update(model.counts)
    return dict(total)
