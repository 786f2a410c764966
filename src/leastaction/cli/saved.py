"""A model file as the command uses it: a model, how its rows are read, and where it stopped."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import leastaction as la
from leastaction.archive.file import damaged
from leastaction.cli.settings import flag
from leastaction.errors import InputError
from leastaction.tables.account import listed
from leastaction.tables.bookmark import Bookmark, Stretch
from leastaction.tables.header import key
from leastaction.tables.place import Place
from leastaction.tables.reading import Reading, duration

# These say what the rows mean, and so are fixed by the first run. The others say how one file is
# written, and a later file may differ.
_FIXED = ("targets", "time", "inputs", "categorical", "label_time", "by")
_FIXED_VALUES = ("task", "calendar", "delay", "timezone")
_FREE = ("time_format", "decimal", "separator", "encoding", "sheet", "sample_time")


def load(path: Path) -> Any:
    try:
        return la.load(path)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise Place(str(path)).error(f"cannot read the model: {error.strerror}") from error


def annotate(model: Any, reading: Reading, bookmark: Bookmark) -> None:
    model._source = {
        "rows": model.counts["rows"],
        "reading": asdict(replace(reading, sort=False, skip_bad_rows=False)),
        "bookmark": bookmark._asdict(),
    }


def save(model: Any, path: Path) -> None:
    try:
        model.save(path)
    except OSError as error:
        cause = f"the model was not saved ({error.strerror}), and the file is as it was"
        raise OSError(f"{path}: {cause}") from error


class Saved(NamedTuple):
    path: Path
    model: Any
    reading: Reading | None  # None if the model has only been used from Python
    bookmark: Bookmark

    @classmethod
    def of(cls, path: Path, model: Any) -> "Saved":
        if not (notes := model._source):
            return cls(path, model, None, _last_row(model))
        try:
            reading, mark = Reading(**notes["reading"]), Bookmark(**notes["bookmark"])
            mark = mark._replace(files=tuple(Stretch(*file) for file in mark.files))
            current = notes["rows"] == model.counts["rows"]
        except (LookupError, TypeError) as error:
            raise damaged(path, error) from error
        return cls(path, model, reading, mark if current else _last_row(model))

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
            alike = name == "delay" and ours and theirs and duration(ours) == duration(theirs)
            if ours and ours != theirs and not alike:
                raise self.conflict(name, ours, theirs)
        if set(_keys(given.ignore)) & set(map(key, kept.inputs or ())):
            raise self.conflict("ignore", given.ignore, kept.inputs, "inputs")
        if given.classes and kept.task == "regression":
            raise self.conflict("classes", given.classes, kept.task, "task")
        return replace(
            kept,
            **{name: getattr(given, name) or getattr(kept, name) for name in _FREE},
            classes=list(dict.fromkeys([*kept.classes, *given.classes])),
            na=list(dict.fromkeys([*kept.na, *given.na])),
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
        model, place = self.model, Place(str(self.path))
        if isinstance(model, la.Learner):
            raise place.error("this is a Learner; the command takes a Regressor or a Classifier")
        classes = getattr(model, "classes", None)
        task = "regression" if classes is None else "classification"
        if not model.counts["rows"]:
            return replace(given, task=task)
        if not all(isinstance(name, str) for name in [*(model._names or [None]), *(classes or ())]):
            raise place.error(
                "the model's inputs have no names, or its classes are not text, so they cannot be "
                "found in a file; teach it from a data frame or from dictionaries"
            )
        names = getattr(model, "_target_names", None)
        return replace(
            given,
            targets=list(map(str, names)) if names else given.targets,
            inputs=list(model._names),
            numeric=list(model._names),
            categorical=[],
            calendar=False,
            task=task,
            classes=classes or [],
            settled=True,
        )


def _last_row(model: Any) -> Bookmark:
    """For a model that was last taught in Python: all up to its time counts as seen."""
    if not model.counts["rows"]:
        return Bookmark()
    shown = model._timeline.shown(model._stream.clock.now)
    if model._timeline.dated:
        return Bookmark(shown, shown, sys.maxsize)
    time = int(shown) if shown.isdigit() else float(shown)
    return Bookmark(time, shown, sys.maxsize, position=int(time) + 1)


def _keys(names: Sequence[str], option: str = "") -> list[str]:
    keys = [key(part) for name in names for part in name.split(",")]
    return sorted(keys) if option in ("inputs", "categorical") else keys


def _option(name: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        value = listed([str(each) for each in value]).replace(", ", ",")
    return flag(name) + ("" if value is True else f" {value}")
