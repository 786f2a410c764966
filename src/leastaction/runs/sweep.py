"""A sweep: one reading of a table through many models, which are then ranked."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from leastaction.atomic import replacing
from leastaction.errors import DivergenceError, InputError
from leastaction.models.handle import Handle, missed_in_words
from leastaction.options import declared
from leastaction.report.ranking import Ranking, Standing
from leastaction.runs.options.grid import Point, grid_of
from leastaction.runs.options.job import RunPlan
from leastaction.runs.options.settings import ModelOptions
from leastaction.runs.runner import Runner, spreading
from leastaction.runs.seats import Seat
from leastaction.runs.sinks.gaps import Gaps
from leastaction.runs.sinks.judging import Judging
from leastaction.runs.sinks.scores import Holdback, Scores
from leastaction.runs.sources import to_each
from leastaction.tables import partitions
from leastaction.tables.account import notes
from leastaction.tables.feed import Feed
from leastaction.tables.output.files import check_apart, check_writable
from leastaction.tables.place import Place

_log = logging.getLogger("leastaction")


class Ranked(NamedTuple):
    """The outcome of a sweep. `inputs` are its files, which no plot may replace."""

    ranking: Ranking
    notes: list[str]
    inputs: dict[str, Path | None]
    plot: Path | None
    warnings: list[str]  # those of the notes that tell of missed labels

    def facts(self) -> dict[str, Any]:
        ranking = self.ranking
        facts = {"target": ranking.target, "metric": ranking.metric, "scored": ranking.scored}
        entries = [entry._asdict() for entry in ranking.entries]
        rest = {"ranking": entries, "plot": self.plot and str(self.plot), "notes": self.notes}
        return facts | ranking.baselines | rest

    def as_text(self) -> str:
        plot = [f"The plot is in {self.plot}."] if self.plot else []
        return "\n".join([*self.ranking.lines(), "", *self.notes, *plot]).rstrip()

    def draw(self, plot: Path) -> None:
        _check_plot(plot, self.inputs)
        with replacing(plot, "xb") as out:
            out.write(self.ranking.png())


def sweep(table: Any, options: Mapping[str, Any], show: Callable[[float], None]) -> Ranked:
    """`options` are the flags of the command, by their names in Python."""
    tried = {
        name: options[name] for name in declared(ModelOptions) if options.get(name) is not None
    }
    job = RunPlan.of(table, {name: options[name] for name in options if name not in tried}, "sweep")
    grid, plot, inputs = grid_of(tried), job.plot, job.input_paths
    if job.reading.by:
        raise InputError("sweep takes one device's file, and so no --by")
    if not job.reading.targets:
        raise InputError("give --target, the column to predict")
    if plot:
        _check_plot(plot, inputs)
    feed = Feed(job.rows, grid[0].seeds[0].with_bases(job.reading), job.labels)
    if len(feed.reading.targets) > 1:
        raise InputError("sweep ranks by one --target")
    scores = Scores(feed)
    judging = Judging([scores], lambda name: None)
    runner = _tried(feed, grid, judging, job.scheduler, show)
    if not any(score.labels for score in scores.pooled().values()):
        judging.check_running(feed)
    ranking = _ranking(feed, grid, runner, scores)
    seats = [seat for seat in runner.seats.values() if not seat.error]
    found, missed = notes(feed, max(seat.changes.added for seat in seats)), _missed(seats)
    for text in missed:
        _log.warning("%s", text)
    ranked = Ranked(ranking, [*found, *missed, *judging.notes()], inputs, plot, missed)
    if plot:
        ranked.draw(plot)
    return ranked


def _check_plot(plot: Path, inputs: Mapping[str, Path | None]) -> None:
    if plot.suffix.lower() != ".png":
        raise Place(str(plot)).error("--plot writes a PNG file, so end its name with .png")
    check_apart({"--plot": plot}, inputs)
    check_writable(plot, "--plot")


def _tried(
    feed: Feed,
    grid: list[Point],
    judging: Judging,
    scheduler: str | None,
    show: Callable[[float], None],
) -> Runner:
    """The runner has a seat for each point and seed, in their order."""
    models = {}
    for i, each in enumerate(each for point in grid for each in point.seeds):
        models[str(i)] = model = Handle(each.build(feed.classes is not None))
        model.tell(**each.changes(model, feed.reading))

    def start(name: str) -> Seat:
        return Seat(name, models.pop(name), feed.rows.name, (DivergenceError,))

    labels = feed.labels
    holdback = labels and Holdback(lambda name: labels, False, [judging])
    runner, file = Runner(start, [Gaps(feed), holdback or judging]), feed.rows.reader.file
    with spreading(True, scheduler) as spread:
        parts = to_each(feed, list(models), partitions.PARTITION_CELLS)
        runner.run(parts, spread, lambda: show(file.progress))
    if holdback:
        holdback.empty()
    return runner


def _missed(seats: list[Seat]) -> list[str]:
    each = [seat.model.missed for seat in seats]
    most = {cause: max(own[cause] for own in each) for cause in each[0]}
    return [f"In the setting that lost most, {x}." for x in missed_in_words(most, "--buffer")]


def _ranking(feed: Feed, grid: list[Point], runner: Runner, scores: Scores) -> Ranking:
    target, failures = feed.reading.targets[0], runner.failures
    score = {name: scores.tallies[name].scores[target] for name in runner.seats}
    if len(failures) == len(score):
        raise DivergenceError(f"every setting diverged; the first: {failures['0']}")
    best = max((score[name] for name in score if name not in failures), key=lambda x: x.scored)
    if not best.scored:
        raise Place(feed.labelled.name, column=target).error("it has too few labels to score")
    entries, names = [], iter(score)
    for point in grid:
        own = [next(names) for _ in point.seeds]
        failure = next((str(failures[name]) for name in own if name in failures), None)
        if not (failure or score[own[0]].scored):
            failure = "it learned nothing, as the rows have no spacing; give --spacing"
        errors = [] if failure else [score[name].errors["model"] for name in own]
        entries.append(Standing(point.options, fmean(errors) if errors else None, errors, failure))
    entries.sort(key=lambda entry: (entry.error is None, entry.error or 0))
    baselines = {name: error for name, error in best.errors.items() if name != "model"}
    return Ranking(target, best.metric, best.scored, entries, baselines)
