"""`leastaction learn`: a file through a model, chunk by chunk."""

from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

import leastaction as la
from leastaction.cli.messages import notices, progress_bar
from leastaction.cli.settings import Settings
from leastaction.cli.summary import Summary
from leastaction.errors import DivergenceError, InputError
from leastaction.stream.answers import Answers
from leastaction.stream.loop import LARGEST
from leastaction.stream.model import answer
from leastaction.tables.batches import Batch, read_batches
from leastaction.tables.output import output_file
from leastaction.tables.place import Place
from leastaction.tables.predictions import PredictionsWriter
from leastaction.tables.roles import Roles, assign_roles, no_labels
from leastaction.tables.source import CsvSource


def learn_file(
    file: Path,
    targets: list[str],
    time: str | None,
    task: str | None,
    settings: Settings,
    predictions: Path | None,
) -> Summary:
    source = CsvSource(file)
    with ExitStack() as stack:
        out = predictions and stack.enter_context(output_file(predictions, "--predictions", [file]))
        show_progress = stack.enter_context(progress_bar())
        stack.enter_context(notices())
        roles = assign_roles(source, targets, time, task)
        model = settings.build(classify=roles.classes is not None)
        writer = PredictionsWriter(out, roles) if out else None
        summary = Summary(source.name, roles, settings.law)
        for batch in stack.enter_context(closing(read_batches(source, roles))):
            _check_sizes(batch, roles, source.name)
            answers = _answer(model, batch, roles.inputs, source.name)
            summary.add(batch.Y, answers)
            if writer:
                writer.write(batch.stamps, answers, getattr(model, "classes", ()))
            show_progress(batch.progress)
        if not any(score.labels for score in summary.scores.values()):
            raise no_labels(source.name, roles.targets[0])
        _check_learned(model, summary)
    return summary


def _check_sizes(batch: Batch, roles: Roles, file: str) -> None:
    """The model refuses these values too, but cannot name the file's column."""
    values = np.hstack([batch.X, batch.Y]) if roles.classes is None else batch.X
    for row, column in np.argwhere(np.abs(values) > LARGEST)[:1]:
        raise Place(file, batch.lines[row], [*roles.inputs, *roles.targets][column]).error(
            f"{values[row, column]:g} is beyond ±{LARGEST:g}; leave a missing value empty"
        )


def _check_learned(model: "la.Regressor | la.Classifier", summary: Summary) -> None:
    """A law whose parameters are in units of time learns nothing until it has a spacing."""
    starved = any(score.labels > 1 and not score.scored for score in summary.scores.values())
    if starved and model.spacing is None:
        raise Place(summary.file, column=summary.roles.time).error(
            "every row has the same time, so the law's parameters have no unit; give --spacing"
        )


def _answer(
    model: "la.Regressor | la.Classifier", batch: Batch, names: list[str], file: str
) -> Answers:
    """The model's answers. A failure names the file's line in place of the model's row."""
    try:
        return answer(model, batch.t, batch.X, batch.Y, names=names)
    except InputError as error:
        if error.row is None:
            raise
        raise Place(file, batch.lines[error.row]).error(error.cause) from error
    except DivergenceError as error:
        line = None if error.row is None else batch.lines[error.row - batch.start]
        raise DivergenceError(f"{Place(file, line)}: {error}", error.row) from error
