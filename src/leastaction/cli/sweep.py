"""`leastaction sweep`: one reading of a file through many models, which are then ranked."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, Self

from leastaction.atomic import replacing
from leastaction.cli.devices import spreading
from leastaction.cli.grid import Point
from leastaction.cli.messages import notices, progress_bar
from leastaction.cli.rows import answered
from leastaction.errors import DivergenceError, InputError
from leastaction.models.scores import ClassificationScore, RegressionScore, Score
from leastaction.report.ranking import Entry, Ranking
from leastaction.tables import devices
from leastaction.tables.account import notes
from leastaction.tables.batches import Batch
from leastaction.tables.feed import Feed
from leastaction.tables.output import check_apart, check_writable
from leastaction.tables.place import Place
from leastaction.tables.reading import Reading


@dataclass
class _Trial:
    model: Any
    score: Score
    failure: str | None = None

    def take(self, batches: list[Batch], file: str) -> Self:
        try:
            for batch in () if self.failure else batches:
                self.score.add(batch.Y, answered(self.model, batch, file))
        except DivergenceError as error:
            self.model, self.failure = None, str(error)
        return self


class Sweep(NamedTuple):
    ranking: Ranking
    plot: Path
    notes: list[str]

    def as_json(self) -> str:
        ranking = self.ranking
        facts = {"target": ranking.target, "metric": ranking.metric, "scored": ranking.scored}
        entries = [entry._asdict() for entry in ranking.entries]
        rest = {"ranking": entries, "plot": str(self.plot), "notes": self.notes}
        return json.dumps(facts | ranking.baselines | rest, indent=2, allow_nan=False)

    def as_text(self) -> str:
        return "\n".join([*self.ranking.lines(), "", *self.notes, f"The plot is in {self.plot}."])


def sweep_file(
    file: Path,
    reading: Reading,
    labels: Path | None,
    grid: list[Point],
    plot: Path,
    scheduler: str | None,
) -> Sweep:
    if reading.by:
        raise InputError("sweep takes one device's file, and so no --by")
    if not reading.targets:
        raise InputError("give --target, the column to predict")
    if plot.suffix.lower() != ".png":
        raise Place(str(plot)).error("--plot writes a PNG file, so end its name with .png")
    check_apart({"--plot": plot}, {"the input": file, "the input of --labels": labels})
    check_writable(plot, "--plot")
    with notices():
        feed = Feed(file, reading, labels)
        if len(feed.reading.targets) > 1:
            raise InputError("sweep ranks by one --target")
        classify = feed.classes is not None
        trials = [
            _Trial(each.build(classify), ClassificationScore() if classify else RegressionScore(0))
            for point in grid
            for each in point.seeds
        ]
        with spreading(scheduler) as spread, progress_bar(title="Sweeping") as show:
            for batches in _partitions(feed):
                trials = spread(partial(each.take, batches, feed.rows.name) for each in trials)
                show(feed.rows.source.file.progress)
    ranking = _ranking(feed, grid, trials)
    with replacing(plot, "xb") as out:
        out.write(ranking.png())
    return Sweep(ranking, plot, [*notes(feed), *_losses(trials)])


def _losses(trials: list[_Trial]) -> list[str]:
    most = max(trial.model.counts["missed"] for trial in trials if not trial.failure)
    text = f"Labels not learned, as too many were waiting (see --buffer): up to {most:,} a setting."
    return [text] if most else []


def _partitions(feed: Feed) -> Iterator[list[Batch]]:
    held, cells = [], 0
    for batch in (item for item in feed.batches() if isinstance(item, Batch)):
        held.append(batch._replace(stamps=()))
        cells += batch.X.size + batch.Y.size + batch.t.size
        if cells >= devices.PARTITION_CELLS:
            yield held
            held, cells = [], 0
    yield held


def _ranking(feed: Feed, grid: list[Point], trials: list[_Trial]) -> Ranking:
    target, scores = feed.reading.targets[0], [x.score for x in trials if not x.failure]
    if not scores:
        raise DivergenceError(f"every setting diverged; the first: {trials[0].failure}")
    best = max(scores, key=lambda score: score.scored)
    if not best.scored:
        raise Place(feed.labelled.name, column=target).error("it has too few labels to score")
    entries, each = [], iter(trials)
    for point in grid:
        own = [next(each) for _ in point.seeds]
        failure = next((trial.failure for trial in own if trial.failure), None)
        if not (failure or own[0].score.scored):
            failure = "it learned nothing, as the rows have no spacing; give --spacing"
        errors = [] if failure else [trial.score.errors["model"] for trial in own]
        entries.append(Entry(point.options, fmean(errors) if errors else None, errors, failure))
    entries.sort(key=lambda entry: (entry.error is None, entry.error or 0))
    baselines = {name: error for name, error in best.errors.items() if name != "model"}
    return Ranking(target, best.metric, best.scored, entries, baselines)
