"""What a run is asked to do: its table, and all its options once they are checked."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from leastaction.errors import InputError
from leastaction.options import validated
from leastaction.runs.options.run import RunOptions, check_keywords
from leastaction.runs.options.settings import ModelOptions
from leastaction.tables.formats.database import Database, is_url, located
from leastaction.tables.formats.file import Origin
from leastaction.tables.formats.frame import Frame
from leastaction.tables.output.files import check_apart, check_writable
from leastaction.tables.reading import Reading


@dataclass(frozen=True, kw_only=True)
class RunPlan(RunOptions):
    rows: Origin
    reading: Reading
    settings: ModelOptions

    @classmethod
    def of(cls, rows: Any, given: Mapping[str, Any], command: str = "learn") -> Self:
        """From a path or a data frame, and the flags of the command by their names in Python."""
        check_keywords(command, given)
        reading, settings = validated(Reading, given), validated(ModelOptions, given)
        own = vars(validated(RunOptions, given))
        rows = origin_of(rows, own["password_file"])
        if own["labels"] is not None:
            labels = origin_of(own["labels"], own["labels_password_file"], "the lab's data frame")
            own["labels"] = _with_password(labels, rows, own["password_file"])
        return cls(rows=rows, reading=reading, settings=settings, **own)

    @property
    def input_paths(self) -> dict[str, Path | None]:
        """The files that no output may replace, by what a message calls them."""
        named = {"the input": self.rows, "the input of --labels": self.labels}
        named |= {
            "the password": self.password_file,
            "the lab's password": self.labels_password_file,
        }
        return {name: each if isinstance(each, Path) else None for name, each in named.items()}

    def check_outputs(self) -> None:
        outputs = {
            "--model": self.model,
            "--predictions": self.predictions,
            "--report": self.report,
        }
        check_apart(outputs, self.input_paths)
        if self.model is None and self.checkpoint is not None:
            raise InputError("--checkpoint says how often to save the --model; give that too")
        for name in "--model", "--report":
            if path := outputs[name]:
                check_writable(path, name)


def origin_of(table: Any, password_file: Path | None, name: str = "the data frame") -> Origin:
    """From a path, a database's URL, or a data frame, which messages call by this name."""
    if is_url(table):
        return located(table, password_file)
    return Path(table) if isinstance(table, str | os.PathLike) else Frame(table, name)


def _with_password(labels: Origin, rows: Origin, password_file: Path | None) -> Origin:
    """--password-file is the lab's too, unless it is for another server or user."""
    if not isinstance(labels, Database) or labels.password_file:
        return labels
    if isinstance(rows, Database) and rows.account != labels.account:
        return labels
    return replace(labels, password_file=password_file)
