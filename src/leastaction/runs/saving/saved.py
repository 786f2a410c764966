"""A saved model as a run uses it: how its rows are read, and where it stopped."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from leastaction.archive.file import damaged
from leastaction.errors import InputError
from leastaction.models.estimator import Estimator
from leastaction.models.handle import Handle
from leastaction.models.model import Model
from leastaction.options import Declaration, Later, Switch, declared, flag
from leastaction.runs.options.known import Known
from leastaction.runs.options.settings import ModelOptions
from leastaction.runs.saving.memo import Memo
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.labels.lab import Extent
from leastaction.tables.place import Place, listed
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import column_keys, key

# The options that not even `edit` can change.
FIXED = {"target", "time", "by", "task", "classes", "share"}
FIXED |= declared(ModelOptions).keys() - {"buffer", *declared(Known)}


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
        kept, bases = self.reading or self._adopted(given), self.handle.knowledge.base.values()
        if self.reading:  # the first run made an input of each base
            given = given.with_inputs(list(dict.fromkeys(map(str, bases))))
        values = {
            name: self._value(each, getattr(given, name), getattr(kept, name))
            for name, each in declared(Reading).items()
        }
        if set(column_keys(given.ignore)) & set(map(key, kept.inputs or ())):
            raise self.conflict("ignore", given.ignore, kept.inputs, "inputs")
        if given.classes and kept.task == "regression":
            raise self.conflict("classes", given.classes, kept.task, "task")
        if given.table or given.query:  # either takes the place of both
            values |= {"table": given.table, "query": given.query}
        return replace(kept, **values)

    def _value(self, option: Declaration, given: Any, kept: Any) -> Any:
        """The value that an option has in this run."""
        match option.later:
            case Later.FORGETS:
                return given
            case Later.EXTENDS:
                return list(dict.fromkeys([*kept, *given]))
            case Later.REPLACES if _is_given(option, given):
                return given
            case Later.REPEATS if _is_given(option, given):
                if kept is None or option.meaning(given) != option.meaning(kept):
                    raise self.conflict(option.keyword, given, kept)
        return kept

    def conflict(self, name: str, given: Any, kept: Any, kept_name: str = "") -> InputError:
        had = "with " + _option(kept_name or name, kept)
        if kept is None or kept is False or kept == []:
            had = "without " + _option(name, True)
        edit = "" if name in FIXED else ", change it with `leastaction edit`"
        return Place(str(self.path)).error(
            f"the model was made {had}, so it cannot go on with {_option(name, given)}; "
            f"leave that out{edit}, or give --model a new name"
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
        inputs = tuple(name for name in inputs if name not in model.knowledge.dropped)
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


def _is_given(option: Declaration, value: Any) -> bool:
    """A switch that has no --no- flag is off only because it was left out."""
    return bool(value) if option.kind == Switch else value not in (None, [], "")


def _option(name: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        value = listed([str(each) for each in value]).replace(", ", ",")
    if name == "valid_when" and value is not True:
        value = repr(value)
    return flag(name) + ("" if value is True else f" {value}")
