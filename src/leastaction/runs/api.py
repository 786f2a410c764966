"""`leastaction.learn`, `sweep` and `edit`: the command's work, for Python."""

import logging
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leastaction.options import texts
from leastaction.runs.editing import edited
from leastaction.runs.learn import Learning
from leastaction.runs.options.job import RunPlan
from leastaction.runs.sinks.sink import Predictions
from leastaction.runs.summaries.summary import Summary
from leastaction.tables.output.predictions import PredictionsKeeper
from leastaction.tables.place import printable_lines

if TYPE_CHECKING:
    from leastaction.runs.sweep import Ranked


class Result:
    """What `learn` returns. Printed, it is the command's summary.

    Attributes:
        predictions: a row for each row, with the columns of the predictions file. It is a pandas
            data frame, or without pandas a dict of arrays. A row with no answer has NaN, or a
            missing class and status. The times are numbers if the source spells them as numbers,
            and otherwise text. A pandas source gives it its index, unless `sort` has put the rows
            in order.
        summary: the dict that `--json` prints.
        model: the `Regressor` or `Classifier` as it stands at the end, or with `by` the `Fleet`.
            It remembers how the rows were read and where they ended, so a later run can go on
            from a file in which it is saved.
    """

    def __init__(self, run: Learning, summary: Summary, predictions: Any) -> None:
        self.predictions = predictions
        self.summary: dict[str, Any] = summary.facts()
        self.model = run.models.held
        self._run, self._summary, self._text = run, summary, summary.as_text()

    def __repr__(self) -> str:
        return printable_lines(self._text)

    def report(self, path: str | os.PathLike[str], tolerance: Any = None) -> None:
        """Write the page that says whether to trust the predictions.

        Args:
            path: of the HTML file.
            tolerance: the error that is acceptable, as in `0.5` or `"2%"`, or a list with one for
                each target. By default it is the one that `learn` was given. Any other is rounded
                down to two significant digits, and the page says so.
        """
        replace(self._run.job, report=Path(path)).check_outputs()
        given = [] if tolerance is None else texts(tolerance)
        self._run.report.write(Path(path), self._summary, given)


class SweepResult:
    """What `sweep` returns. Printed, it is the command's table.

    Attributes:
        summary: the dict that `--json` prints. Its `ranking` lists the settings, best first.
    """

    def __init__(self, ranked: "Ranked") -> None:
        self.summary: dict[str, Any] = ranked.facts()
        self._ranked = ranked

    def __repr__(self) -> str:
        return printable_lines(self._ranked.as_text())

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw the ranking in a PNG file."""
        self._ranked.draw(Path(path))


def learn(source: Any, **options: Any) -> Result:
    """Predict each row of a table, then learn from its label, as `leastaction learn` does.

    Args:
        source: the path of a file, a database's URL, or a data frame.
        options: the command's flags with underscores, as in `target="purity", skip_bad_rows=True`.

    An option takes the text that its flag would take, and None leaves it out. It may also be:

    - a list, for `target`, `time`, `inputs`, `ignore`, `na`, `classes` and the other lists;
    - a `timedelta` or a number, for `delay`, `ramp`, `ahead`, `sample_window`, `checkpoint` and
      `spacing`;
    - a list of numbers, for `hidden`, `operator` and `roots`, where `hidden=[]` is no layer;
    - a number, or a list with one for each target, for `tolerance`;
    - a pair with None for an open side, or a dict of pairs by target, for `bounds` and `spec`;
    - a dict, as in `base={"purity": "old"}` and `sign={"steam": -1}`;
    - a law, as in `law=Gradient(friction=30)`;
    - a data frame, for `labels`;
    - a `Path`, for `model`, `predictions` and `report`.

    Wrong input raises a `ValueError` with the command's message, which spells an option as its
    flag, and an unknown keyword raises a `TypeError`. Missed labels, and late rows that are left
    out, give a `RuntimeWarning`.

    With `model`, a Ctrl-C, Ctrl-Break, SIGTERM or SIGHUP first saves the model with the rows that
    it has answered. The signal then goes on to the program's own handler.
    """
    with _quietly():
        run = Learning(RunPlan.of(source, options), reporting=True)
        kept = PredictionsKeeper(run.layout)
        run.runner.sinks.append(Predictions(run.layout, kept.add))
        summary = run.run(lambda share: None, signals=run.job.model is not None)
    if summary.stopped:  # the model is saved, so the signal can go on to the caller's handler
        signal.raise_signal(signal.Signals[summary.stopped])
    for text in run.warnings():
        warnings.warn(text, RuntimeWarning, stacklevel=2)
    index = getattr(source, "index", None) if hasattr(source, "iloc") else None
    columns = kept.columns() | (run.hindsight.columns() if run.hindsight else {})
    return Result(run, summary, _framed(columns, None if run.job.reading.sort else index))


def sweep(source: Any, **options: Any) -> SweepResult:
    """Rank laws and parameters by their error on a table, as `leastaction sweep` does.

    Args:
        source: the path of a file, or a data frame.
        options: as for `learn`, but each option of the model takes a list of values to try.

    So `hidden=[8, 16]` is two networks, and `hidden=[[8, 16]]` is one with two layers. `bounds`,
    `base`, `sign` and `ramp` are the same for all the settings. No picture is drawn unless `plot`
    is given a path, here or as the result's method.
    """
    from leastaction.runs import sweep  # it draws, and Matplotlib is slow to import

    with _quietly():
        ranked = sweep.sweep(source, options, lambda share: None)
    for text in ranked.warnings:
        warnings.warn(text, RuntimeWarning, stacklevel=2)
    return SweepResult(ranked)


def edit(model: str | os.PathLike[str], **options: Any) -> list[str]:
    """Change a saved model or fleet, as `leastaction edit` does, and say what was done.

    Args:
        model: the path of its file.
        options: the command's flags, as in `rename={"TI7": "TI107"}, drop="vibration"`.
    """
    return edited(Path(model), options)


@contextmanager
def _quietly() -> Iterator[None]:
    """Python prints a logged warning that finds no handler. The caller's own still get it."""
    logger, handler = logging.getLogger("leastaction"), logging.NullHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _framed(columns: dict[str, Any], index: Any) -> Any:
    """With the index of the frame that they answer, so that the two can be set side by side."""
    try:
        import pandas as pd
    except ImportError:
        return columns
    fits = index is not None and len(index) == len(columns["time"])
    return pd.DataFrame(columns, index=index if fits else None)
