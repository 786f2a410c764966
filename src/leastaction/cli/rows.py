"""What `learn` and `predict` do alike with a batch of rows."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

from leastaction.errors import DivergenceError, InputError
from leastaction.models.answers import Answers
from leastaction.models.handle import Handle
from leastaction.tables.batches import Batch
from leastaction.tables.output import is_stream, output_file, streamed_file
from leastaction.tables.place import Place
from leastaction.tables.predictions import PredictionsWriter


def answered(model: Any, batch: Batch, file: str) -> Answers:
    """The model's answers. A failure names the file's line in place of the model's row."""
    start = 0 if model._inputs is None else model._stream.clock.rows
    Y = batch.Y if batch.Y.size else None
    if batch.Y.shape[1:] == (1,):  # so that in Python the saved model answers with a float
        Y = batch.Y[:, 0]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "a label was not learned")  # the summary counts them
            return Handle(model).answer(batch.t, batch.X, Y, batch.known_at, names=batch.names)
    except InputError as error:
        line = None if error.row is None else batch.lines[error.row]
        raise Place(file, line).error(error.cause) from error
    except DivergenceError as error:
        line = None if error.row is None else batch.lines[error.row - start]
        raise DivergenceError(f"{Place(file, line)}: {error}", error.row) from error


@contextmanager
def predictions_file(
    path: Path, targets: list[str], classes: list[str] | None, live: bool
) -> Iterator[PredictionsWriter]:
    with text_file(path, live) as text:
        yield PredictionsWriter(text, targets, classes)


def text_file(path: Path, live: bool) -> AbstractContextManager[IO[str]]:
    """If `live` the rows will not be answered again, so their answers must outlive a failure."""
    return (streamed_file if live or is_stream(path) else output_file)(path, "--predictions")
