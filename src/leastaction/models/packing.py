"""Whole models as plain records, and back."""

from collections.abc import Callable
from typing import TypeVar

from leastaction.archive import file
from leastaction.archive.file import write
from leastaction.archive.schema import Record
from leastaction.models.classifier import Classifier
from leastaction.models.learner import Learner
from leastaction.models.model import Model
from leastaction.models.regressor import Regressor

__all__ = ["Record", "pack", "read", "unpack", "write"]

_T = TypeVar("_T")
_KINDS: dict[str, type[Learner | Regressor | Classifier]] = {
    "Learner": Learner,
    "Regressor": Regressor,
    "Classifier": Classifier,
}


def read(path: file.PathLike, unpacked: Callable[[Record], _T]) -> _T:
    """What a file holds, once unpacked by this function."""
    record = file.read(path)
    try:
        return unpacked(record)
    except Exception as error:  # a record with the right types may still hold any nonsense
        raise file.damaged(path, error) from error


def pack(model: Model) -> Record:
    """All that a model is. Some of the arrays are its own, and not copies."""
    return model._record()


def unpack(record: Record) -> Model:
    """The model that `pack` described."""
    return _KINDS[record["kind"]]._from_record(record)
