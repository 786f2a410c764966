"""A saved model as a run uses it: how its rows are read, and where it stopped."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from leastaction.archive.file import damaged
from leastaction.errors import InputError
from leastaction.models.estimator import Estimator
from leastaction.models.handle import Handle
from leastaction.models.model import Model
from leastaction.runs.options.names import flag
from leastaction.runs.saving.memo import Memo
from leastaction.tables.account import listed
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.condition import parse, respelled
from leastaction.tables.formats.header import key
from leastaction.tables.labels.lab import Extent
from leastaction.tables.place import Place
from leastaction.tables.reading import Reading, duration

# These say what the rows mean, and so are fixed by the first run. The others say how one file is
# written, and a later file may differ.
_FIXED = ("targets", "time", "inputs", "categorical", "label_time", "by")
_FIXED_VALUES = (
    *("task", "calendar", "delay", "timezone", "valid_when", "weight", "sample_window"),
    "every",
)
_FREE = (
    *("time_format", "decimal", "separator", "encoding", "sheet", "sample_time", "long"),
    *("labels_long", "quality", "good", "names"),
)


class Saved(NamedTuple):
    path: Path | None
    model: Model
    reading: Reading | None  # None if no run has saved the model
    bookmark: Bookmark
    lab: Extent | None = None

    @classmethod
    def of(cls, path: Path | None, model: Model) -> "Saved":
        handle = Handle(model)
        if not handle.source:
            return cls(path, model, None, last_row(handle))
        try:
            rows, reading, bookmark, lab = Memo.read(handle.source)
        except (LookupError, TypeError) as error:
            raise damaged(str(path), error) from error
        return cls(path, model, reading, bookmark if rows == handle.rows else last_row(handle), lab)

    @property
    def handle(self) -> Handle:
        return Handle(self.model)

    def continued(self, given: Reading) -> Reading:
        """The model's reading, with those of the options that a later run may change."""
        kept = self.reading or self._adopted(given)
        for name in _FIXED:
            ours, theirs = getattr(given, name), getattr(kept, name) or []
            if ours and _keys(ours, name) != _keys(theirs, name):
                raise self.conflict(
                    name.removesuffix("s") if name == "targets" else name, ours, theirs
                )
        for name in _FIXED_VALUES:
            ours, theirs = getattr(given, name), getattr(kept, name)
            if ours and _meaning(given, name) != _meaning(kept, name):
                raise self.conflict(name, ours, theirs)
        if set(_keys(given.ignore)) & set(map(key, kept.inputs or ())):
            raise self.conflict("ignore", given.ignore, kept.inputs, "inputs")
        if given.classes and kept.task == "regression":
            raise self.conflict("classes", given.classes, kept.task, "task")
        rows = given if given.table or given.query else kept
        return replace(
            kept,
            table=rows.table,
            query=rows.query,
            **{name: getattr(given, name) or getattr(kept, name) for name in _FREE},
            classes=list(dict.fromkeys([*kept.classes, *given.classes])),
            na=list(dict.fromkeys([*kept.na, *given.na])),
            status=kept.status if given.status is None else given.status,
            sort=given.sort,
            skip_bad_rows=given.skip_bad_rows,
        )

    def conflict(self, name: str, given: Any, kept: Any, kept_name: str = "") -> InputError:
        had = "with " + _option(kept_name or name, kept)
        if kept is None or kept is False or kept == []:
            had = "without " + _option(name, True)
        return Place(str(self.path)).error(
            f"the model was made {had}, so it cannot go on with {_option(name, given)}; "
            "leave that out, or give --model a new name"
        )

    def _adopted(self, given: Reading) -> Reading:
        """A model from Python finds its columns by the names that it was given."""
        model, place = self.handle, Place(str(self.path))
        if not isinstance(self.model, Estimator):
            raise place.error("this is a Learner; the command takes a Regressor or a Classifier")
        classes = model.classes
        task = "regression" if classes is None else "classification"
        if not model.rows:
            return replace(given, task=task)
        inputs = model.input_names or ()
        if not (inputs and all(isinstance(name, str) for name in [*inputs, *(classes or ())])):
            raise place.error(
                "the model's inputs have no names, or its classes are not text, so they cannot be "
                "found in a file; let it learn from a data frame or from dictionaries"
            )
        names = model.target_names
        return replace(
            given,
            targets=list(map(str, names)) if names else given.targets,
            inputs=list(map(str, inputs)),
            numeric=list(map(str, inputs)),
            categorical=[],
            calendar=False,
            task=task,
            classes=classes or [],
            settled=True,
        )


def last_row(model: Handle) -> Bookmark:
    """For a model that kept no bookmark as it learned: all up to its time counts as seen."""
    if not model.rows:
        return Bookmark()
    shown = model.timeline.shown(model.now)
    if model.timeline.dated:
        return Bookmark(shown, shown, sys.maxsize)
    time = int(shown) if shown.isdigit() else float(shown)
    return Bookmark(time, shown, sys.maxsize, position=int(time) + 1)


def _meaning(reading: Reading, name: str) -> Any:
    """What is left of an option's value without its spelling."""
    value = getattr(reading, name)
    if value is None:
        return None
    if name == "valid_when":
        return respelled(parse(value), key)
    if name == "weight" or (name == "sample_window" and reading.window_column):
        return key(value)
    return duration(value) if name in ("delay", "sample_window", "every") else value


def _keys(names: Sequence[str], option: str = "") -> list[str]:
    keys = [key(part) for name in names for part in name.split(",")]
    return sorted(keys) if option in ("inputs", "categorical") else keys


def _option(name: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        value = listed([str(each) for each in value]).replace(", ", ",")
    if name == "valid_when" and value is not True:
        value = repr(value)
    return flag(name) + ("" if value is True else f" {value}")
