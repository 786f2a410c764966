"""What a run is asked to do: its table, and all its options once they are checked."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from leastaction.errors import InputError
from leastaction.options import validated
from leastaction.runs.options.run import RunOptions, check_keywords
from leastaction.runs.options.settings import ModelOptions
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
        if own["labels"] is not None:
            own["labels"] = _origin(own["labels"], "the lab's data frame")
        return cls(rows=_origin(rows, "the data frame"), reading=reading, settings=settings, **own)

    @property
    def input_paths(self) -> dict[str, Path | None]:
        """The files that no output may replace, by what a message calls them."""
        named = {"the input": self.rows, "the input of --labels": self.labels}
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


def _origin(table: Any, name: str) -> Origin:
    return Path(table) if isinstance(table, str | os.PathLike) else Frame(table, name)
