"""What a run prints when it ends, as text or as JSON."""

import json
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from leastaction.cli.settings import law_name
from leastaction.models.answers import Answers
from leastaction.models.scores import BASELINES, ClassificationScore, RegressionScore, Score
from leastaction.tables.account import counted, describe, notes
from leastaction.tables.batches import Batch, labelled
from leastaction.tables.feed import Feed

_COUNTS = {
    "waiting": "Labels that are not known yet at the last row, and wait",
    "missed": "Labels not learned, as too many were waiting (see --buffer)",
    "wild_labels": "Wild labels, which the model played down",
    "wild_inputs": "Wild inputs, which the model played down",
}


class Summary:
    """The scores are those of this run, and the counts those of the model's whole life."""

    failed = False  # a device of a fleet

    def __init__(self, feed: Feed, model: Any, path: Path | None = None) -> None:
        self.feed, self.law, self.path = feed, law_name(model), path
        self.rows = 0  # of the file, answered or not
        self.amended = 0  # labels that rows had gained since the model saw them
        self.stopped: str | None = None  # the signal that ended the run
        self.counts: dict[str, int] = model.counts
        self.task = "regression" if feed.classes is None else "classification"
        self.scores: dict[str, Score] = {
            name: RegressionScore(position) if feed.classes is None else ClassificationScore()
            for position, name in enumerate(feed.reading.targets)
        }
        self._surprise = 0.0

    def skip(self, stamps: Sequence[object]) -> None:
        self.rows += len(stamps)

    def add(self, batch: Batch, answers: Answers, known: Sequence[Any]) -> None:
        """`known` names the columns of the probabilities."""
        Y = batch.Y
        self.rows += len(Y)
        for score in self.scores.values():
            score.add(Y, answers)
        if answers.probabilities is not None:
            rows = np.flatnonzero(labelled(Y)[:, 0] & labelled(answers.last_label)[:, 0])
            places = {name: place for place, name in enumerate(known)}
            given = answers.probabilities[rows, [places[name] for name in Y[rows]]]
            self._surprise -= float(np.log(np.maximum(given, 1e-15)).sum())

    def include(self, other: "Summary") -> None:
        """Add another model's scores to these."""
        self.amended += other.amended
        self._surprise += other._surprise
        for name, score in self.scores.items():
            score.include(other.scores[name])

    def as_json(self) -> str:
        return json.dumps(self.facts(), indent=2, allow_nan=False)

    def targets(self) -> dict[str, Any]:
        return {
            name: _facts(score) | {"log_loss": self._log_loss(score)}
            for name, score in self.scores.items()
        }

    def facts(self) -> dict[str, Any]:
        reading, labels = self.feed.reading, self.feed.labels
        return {
            "file": self.feed.rows.name,
            "rows": self.rows,
            "seen": self.feed.resumption.seen if self.feed.resumption else 0,
            "skipped": self.feed.rows.skipped,
            "time": ",".join(reading.time or ()) or None,
            "inputs": reading.inputs,
            "task": self.task,
            "classes": None if self.feed.classes is None else reading.classes,
            "law": self.law,
            "targets": self.targets(),
            "counts": self.counts,
            "model_file": self.path and str(self.path),
            "stopped": self.stopped,
            "label_file": labels and {"file": labels.table.name, **labels.counts},
            "reading": asdict(reading),
            "notes": self.notes(),
        }

    def as_text(self) -> str:
        rows = counted(self.rows, "row")
        lines = [f"{self.feed.rows.name}: {rows}, {self.task}, law {self.law}"]
        lines += titled(describe(self.feed))
        lines += ["", *map(_wrapped, self.notes()), *count_lines(self.counts, self.path)]
        for name, score in self.scores.items():
            lines += ["", *_paragraph(name, score, self._log_loss(score))]
        return "\n".join(lines)

    def _log_loss(self, score: Score) -> float | None:
        scored = isinstance(score, ClassificationScore) and score.scored
        return self._surprise / score.scored if scored else None

    def notes(self) -> list[str]:
        found, resumption = notes(self.feed), self.feed.resumption
        if resumption and resumption.seen:
            last = " or older" if self.feed.reading.time else ""
            last += f", up to {resumption.start.stamp}" if last and resumption.start.stamp else ""
            found.append(f"Skipped {counted(resumption.seen, 'row')} already seen{last}.")
        elif resumption and resumption.start.time is not None and not self.feed.reading.time:
            found.append("There is no time column, and all the rows were taken as new.")
        if resumption and resumption.carried:
            found.append("The line that the last run left unlearned was learned first.")
        if self.amended:
            found.append(f"Took {counted(self.amended, 'label')} added since to rows already seen.")
        if self.stopped:
            found.append(f"Stopped by {self.stopped} after {counted(self.rows, 'row')}.")
        return found


def titled(lines: Iterable[tuple[str, str]]) -> list[str]:
    return [_wrapped(text, f"  {title:<11}") for title, text in lines if text]


def count_lines(counts: Mapping[str, int], path: Path | None = None) -> list[str]:
    """A model's `counts` in words."""
    model = f"The model in {path}" if path else "The model"
    rows, labels = counted(counts["rows"], "row"), counted(counts["labels"], "label")
    rest = [f"{text}: {counts[name]:,}." for name, text in _COUNTS.items() if counts[name]]
    return [f"{model} has seen {rows} and learned {labels}.", *rest]


def _facts(score: Score) -> dict[str, object]:
    return {
        "labels": score.labels,
        "scored": score.scored,
        "metric": score.metric,
        **{name: score.errors.get(name) for name in ("model", *BASELINES)},
        "worse_than": score.worse_than,
        "coverage": score.coverage if isinstance(score, RegressionScore) else None,
    }


def _paragraph(target: str, score: Score, log_loss: float | None) -> list[str]:
    if not score.labels:
        return [f"{target}: no new labels to score"]
    if not score.scored:
        return [f"{target}: {counted(score.labels, 'label')}, too few to score"]
    numeric = isinstance(score, RegressionScore)
    metric, form = ("RMSE", "#.4g") if numeric else ("error rate", ".2%")
    titles = {
        "model": "model",
        "last_label": "last label",
        "running_mean": "running mean" if numeric else "majority class",
    }
    labels = counted(score.scored, "label")
    lines = [f"{target}: {metric} over {labels}, each predicted before it was seen"]
    for name, error in score.errors.items():
        lines.append(f"  {titles[name]:<16}{format(error, form).removesuffix('.')}")
    if isinstance(score, RegressionScore):
        lines.append(f"The 90% interval held {score.coverage:.1%} of them.")
    else:
        lines.append(f"The log loss of the probabilities was {log_loss:.4f}.")
    return [*lines, _verdict(score, titles)]


def _verdict(score: Score, titles: dict[str, str]) -> str:
    errors = score.errors
    level = [name for name in BASELINES if errors[name] == errors["model"]]
    for relation, names in (("WORSE than", score.worse_than), ("no better than", level)):
        if names:
            return f"The model is {relation} the {' and the '.join(titles[n] for n in names)}."
    return "The model beats both baselines."


def _wrapped(text: str, title: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=title, subsequent_indent=" " * len(title))
