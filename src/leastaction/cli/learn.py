"""`leastaction learn`: a file through a model, chunk by chunk."""

import warnings
from contextlib import ExitStack
from pathlib import Path

import leastaction as la
from leastaction.cli.messages import notices, progress_bar
from leastaction.cli.settings import Settings
from leastaction.cli.summary import Summary
from leastaction.errors import DivergenceError, InputError
from leastaction.stream.answers import Answers
from leastaction.stream.model import answer
from leastaction.tables.account import notes
from leastaction.tables.batches import Batch, Skipped
from leastaction.tables.feed import Feed
from leastaction.tables.output import output_file, streamed_file
from leastaction.tables.place import Place
from leastaction.tables.predictions import PredictionsWriter
from leastaction.tables.reading import Reading
from leastaction.tables.roles import no_labels


def learn_file(
    file: Path, labels: Path | None, reading: Reading, settings: Settings, predictions: Path | None
) -> Summary:
    with ExitStack() as stack:
        stack.enter_context(notices())
        feed = Feed(file, reading, labels)
        source, writer = feed.rows.source, None
        model = settings.build(classify=feed.classes is not None)
        # A pipe's rows cannot be read again, so their answers must outlive a failure.
        live = source.live or str(predictions) == "-"
        if predictions:
            output = streamed_file if live else output_file
            inputs = [file, labels] if labels else [file]
            out = stack.enter_context(output(predictions, "--predictions", inputs))
            writer = PredictionsWriter(out, feed.reading.targets, feed.classes)
        show_progress = stack.enter_context(progress_bar(wanted=not live))
        summary = Summary(feed, settings.law)
        for batch in feed.batches():
            if isinstance(batch, Skipped):
                if writer:
                    writer.skip(batch.stamp)
                continue
            answers = _answer(model, batch, source.name, summary.rows)
            known = getattr(model, "classes", ())
            summary.add(batch.Y, answers, known)
            if writer:
                writer.write(batch.stamps, answers, known)
            show_progress(source.file.progress)
        _check_learned(model, summary)
        summary.counts = getattr(model, "counts", {})
    return summary


def _check_learned(model: "la.Regressor | la.Classifier", summary: Summary) -> None:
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


def _answer(model: "la.Regressor | la.Classifier", batch: Batch, file: str, start: int) -> Answers:
    """The model's answers. A failure names the file's line in place of the model's row."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "a label was not learned")  # the summary counts them
            return answer(model, batch.t, batch.X, batch.Y, batch.known_at, names=batch.names)
    except InputError as error:
        if error.row is None:
            raise
        raise Place(file, batch.lines[error.row]).error(error.cause) from error
    except DivergenceError as error:
        line = None if error.row is None else batch.lines[error.row - start]
        raise DivergenceError(f"{Place(file, line)}: {error}", error.row) from error
