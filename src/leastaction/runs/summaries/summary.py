"""What a run has to say when it ends, as text or as plain values."""

import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from leastaction.monitor.rules import findings, missed_lines, slips_in_words
from leastaction.monitor.scores import Score
from leastaction.monitor.words import metric, titles
from leastaction.runs.options.settings import law_name
from leastaction.runs.options.told import told_facts, told_lines
from leastaction.runs.runner import Runner
from leastaction.runs.saving.memo import plain_reading
from leastaction.runs.saving.models import Models
from leastaction.runs.seats import total
from leastaction.runs.sinks.census import Census
from leastaction.runs.sinks.gaps import LateCounts
from leastaction.runs.sinks.judging import Judging
from leastaction.runs.sinks.scores import Scores
from leastaction.runs.sinks.sifting import Sifting
from leastaction.runs.sources import Devices
from leastaction.tables.account import describe, notes
from leastaction.tables.feed import Feed
from leastaction.tables.formats.reader import RENAMED
from leastaction.tables.long.pivot import Pivot
from leastaction.tables.place import counted, listed, printable

_COUNTS = {
    "waiting": "Labels that are not known yet at the last row, and wait",
    "unplaced": "Labels that were sampled in a gap, and wait for their rows",
    "wild_labels": "Wild labels, which had next to no weight",
    "wild_inputs": "Wild inputs, which were codes or leapt far",
}
_CHANGES = {
    "added": "Took {} added since to rows already seen.",
    "replaced": "Replaced {} that had been edited or retested.",
    "retracted": "Retracted {} that had been removed.",
    "too_old": "Found {} edited or removed too long ago to correct; the model keeps the effect.",
    "no_row": "Left out {} put in between rows already seen; give such results in --labels.",
}


class SummarySinks(NamedTuple):
    """The sinks that a summary draws on."""

    scores: Scores
    census: Census
    judging: Judging
    late: LateCounts
    sifting: Sifting


class Summary:
    """The scores are those of this run, and the counts those of the models' whole lives."""

    def __init__(
        self,
        feed: Feed,
        devices: Devices,
        models: Models,
        runner: Runner,
        found: SummarySinks,
        stopped: str | None,  # the signal that ended the run
    ) -> None:
        self._feed, self._models, self._runner = feed, models, runner
        self._scores, self.census, self._judging, self._late, sifting = found
        self.slips = sifting.slips
        for name, own in self.slips.items():
            for slip in own:
                self._scores.tallies[name].scores[
                    feed.reading.targets[slip.target]
                ].passed_over += 1
        self.stopped, self.path, self.counts = stopped, models.path, models.counts
        self.count_lines = count_lines(models, models.path)
        self._waits = waits(models)
        self.law = law_name(models.shared.handle)
        self.task = "regression" if feed.classes is None else "classification"
        self.seats = {x: seat for x, seat in runner.seats.items() if x in devices.feeds}
        self._pooled = self._scores.pooled()
        self._changes = total([seat.changes for seat in runner.seats.values()])
        self._resumptions = [x.resumption for x in devices.feeds.values() if x.resumption]
        self._seen = sum(resumption.seen for resumption in self._resumptions)
        self._seen -= sum(self._late.counts().values())
        self._added = self._changes.added + self._late.labels  # for rows before the model's last

    def facts(self) -> dict[str, Any]:
        feed, reading = self._feed, self._feed.reading
        lab = feed.lab and {"file": feed.labelled.name, **feed.lab.counts(self._added)}
        return {
            "file": feed.rows.name,
            "rows": self._runner.rows,
            "seen": self._seen,
            "late_rows": self._late.counts(),
            "skipped": feed.rows.skipped,
            "time": ",".join(reading.time or ()) or None,
            "inputs": reading.inputs,
            "task": self.task,
            "classes": None if feed.classes is None else reading.classes,
            "law": self.law,
            **told_facts(self._models.shared.handle, reading),
            "targets": _targets(self._pooled),
            "statuses": self.census.statuses(),
            "reasons": self.census.reasons(),
            "missing": self.census.missing(),
            "counts": self.counts,
            **self._waits,
            "changes": self._changes._asdict(),
            "model_file": self.path and str(self.path),
            "stopped": self.stopped,
            "label_file": lab,
            "reading": plain_reading(reading),
            "notes": self.notes(),
        }

    def as_text(self) -> str:
        rows = counted(self._runner.rows, "row")
        lines = [f"{self._feed.rows.name}: {rows}, {self.task}, law {self.law}"]
        told = told_lines(self._models.shared.handle, self._feed.reading)
        lines += titled([*describe(self._feed), *told.items()])
        lines += ["", *map(_wrapped, self.notes()), *map(_wrapped, self.count_lines)]
        if census := [*map(_wrapped, self.census.missing_lines()), *self.census.status_lines()]:
            lines += ["", *census]
        for k, (name, score) in enumerate(self._pooled.items()):
            slips = [
                slip._replace(stamp=f"{slip.stamp} of {device}") if device else slip
                for device, own in self.slips.items()
                for slip in own
                if slip.target == k
            ]
            lines += ["", *_paragraph(name, score, slips_in_words(slips))]
        return "\n".join(lines)

    def notes(self) -> list[str]:
        feed, timed = self._feed, self._feed.reading.time
        found = notes(feed, self._added)
        if self._seen and feed.resumption:
            last = " or older" if timed else ""
            if timed and feed.resumption.start.stamp:
                last += f", up to {feed.resumption.start.stamp}"
            found.append(f"Skipped {counted(self._seen, 'row')} already seen{last}.")
        elif not timed and any(each.start.time is not None for each in self._resumptions):
            found.append("There is no time column, and all the rows were taken as new.")
        if any(each.carried for each in self._resumptions):
            found.append("The line that the last run left unlearned was learned first.")
        for name, text in _CHANGES.items():
            count = getattr(self._changes, name)
            if count and not (name == "added" and feed.lab):  # those are among its results used
                found.append(text.format(counted(count, "label")))
        if isinstance(reader := feed.rows.reader, Pivot) and reader.quiet:
            found.append(f"No reading came for {listed(reader.quiet)}; {RENAMED}.")
        found += [*self._late.notes(), *self._stop_notes(), *self._judging.notes()]
        if self.stopped:
            found.append(f"Stopped by {self.stopped} after {counted(self._runner.rows, 'row')}.")
        return found

    def _stop_notes(self) -> list[str]:
        statuses, labels = self.census.statuses(), self._judging.stopped
        if not (self._feed.reading.valid_when and any(statuses.values())):
            return []
        if not statuses["stopped"]:
            return ["Every row met --valid-when."]
        rows = counted(statuses["stopped"], "row")
        found = [f"Left out {rows} that failed --valid-when, with {counted(labels, 'label')}."]
        if self.census.unknown:
            found.append(f"For {self.census.unknown:,} of those rows, a value in it was missing.")
        return found


class FleetSummary(Summary):
    """The scores of all devices' labels together, and then what became of each device."""

    def facts(self) -> dict[str, Any]:
        devices = {
            name: {
                "targets": _targets(self._scores.tallies[name].scores),
                "statuses": self.census.statuses(name),
                "missing": self.census.missing(name),
                "counts": seat.model.model.counts,
                "failure": seat.error and str(seat.error),
            }
            for name, seat in self.seats.items()
        }
        return super().facts() | {"share": self._models.sharing, "devices": devices}

    def as_text(self) -> str:
        lines = [super().as_text(), ""]
        for target in self._pooled:
            scores = {name: self._scores.tallies[name].scores[target] for name in self.seats}
            worse = [name for name, score in scores.items() if score.worse_than]
            scored = sum(score.scored > 0 for score in scores.values())
            lines.append(
                f"{target}: {scored:,} of {counted(len(scores), 'device')} scored, and "
                f"{len(worse):,} worse than a baseline{': ' if worse else ''}{listed(worse, 6)}."
            )
        shares = {name: _flagged(self.census.statuses(name)) for name in self.seats}
        if flagged := sorted(filter(shares.get, shares), key=lambda name: -shares[name]):
            worst = [f"{printable(name)} {shares[name]:.1%}" for name in flagged]
            lines.append(_wrapped(f"Rows that were not ok, by device: {listed(worst, 6)}."))
        return "\n".join([*lines, *failure_lines(self._runner.failures)])

    def notes(self) -> list[str]:
        found, saved = super().notes(), self._models.devices
        if saved and (new := [name for name in self.seats if name not in saved]):
            how = "from the shared model" if self._models.sharing else "afresh"
            found.append(f"New devices, which started {how}: {listed(new, 6)}.")
        if self._models.sharing:
            return [*found, "The devices share one model, and each has an offset of its own."]
        counts = {name: seat.model.model.counts for name, seat in self.seats.items()}
        if blank := [name for name, own in counts.items() if own["rows"] and not own["labels"]]:
            text = "Devices that have learned no label, so their predictions say nothing"
            found.append(f"{text}: {listed(blank, 6)}.")
        return found


def _flagged(statuses: Mapping[str, int]) -> float:
    rows = sum(statuses.values())
    return 1 - statuses["ok"] / rows if rows else 0.0


def failure_lines(failures: Mapping[str, Exception]) -> list[str]:
    if not (names := list(failures)):
        return []
    return [f"{counted(len(names), 'device')} FAILED, with rows left empty: {listed(names, 6)}."]


def titled(lines: Iterable[tuple[str, str]]) -> list[str]:
    return [_wrapped(text, f"  {title:<11}") for title, text in lines if text]


def waits(models: Models) -> dict[str, Any]:
    """Of the labels that the `counts` have as waiting or missed, why they are."""
    return {"waiting_for_rows": models.unplaced, "missed": models.missed}


def count_lines(models: Models, path: Path | None = None) -> list[str]:
    """The models' `counts` in words."""
    model, counts = f"The model in {path}" if path else "The model", models.counts
    counts |= {"waiting": counts["waiting"] - models.unplaced, "unplaced": models.unplaced}
    rows, labels = counted(counts["rows"], "row"), counted(counts["labels"], "label")
    rest = [f"{text}: {counts[name]:,}." for name, text in _COUNTS.items() if counts[name]]
    return [f"{model} has seen {rows} and learned {labels}.", *missed_lines(models.missed), *rest]


def _targets(scores: Mapping[str, Score]) -> dict[str, Any]:
    return {
        target: {"labels": score.labels, **score.figures(), "log_loss": score.log_loss}
        for target, score in scores.items()
    }


def _paragraph(target: str, score: Score, slips: str) -> list[str]:
    if not score.labels:
        return [f"{target}: no new labels to score"]
    if not score.scored:
        return [f"{target}: {counted(score.labels, 'label')}, too few to score"]
    kind, labels = score.classifying, counted(score.scored, "label")
    lines = [f"{target}: {metric(kind)} over {labels}, each predicted before it was seen"]
    for name, error in score.errors.items():
        text = format(error, ".2%" if kind else "#.4g").removesuffix(".")
        lines.append(f"  {titles(kind)[name]:<16}{text}")
    if kind:
        lines.append(f"The log loss of the probabilities was {score.log_loss:.4f}.")
    else:
        lines.append(f"The 90% interval held {score.held:.1%} of them.")
    lines += [_wrapped(slips)] if slips else []
    return [*lines, *(finding.text for finding in findings(score))]


def _wrapped(text: str, title: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=title, subsequent_indent=" " * len(title))
