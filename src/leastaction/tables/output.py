"""Output files that appear whole or not at all, and never in the place of an input."""

import io
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from leastaction.tables.place import Place


@contextmanager
def output_file(path: Path, option: str, inputs: Iterable[Path]) -> Iterator[TextIO]:
    """Write beside `path`, and take its place only if the block ends without an error."""
    _check(path, option, inputs)
    final = path.resolve()
    draft = final.with_name(f".leastaction-{uuid.uuid4().hex}.part")
    try:
        text = draft.open("x", encoding="utf-8", newline="")
    except OSError as error:
        raise Place(str(path)).error(f"{option} cannot write here: {error.strerror}") from error
    try:
        with text:
            yield text
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def streamed_file(path: Path, option: str, inputs: Iterable[Path]) -> Iterator[TextIO]:
    """Write straight to `path`, or to standard output for `-`, so that it can be followed."""
    if str(path) == "-":
        text = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
        try:
            yield text
        finally:
            text.detach()
        return
    if not path.is_fifo():
        _check(path, option, inputs)
    try:
        text = path.open("w", encoding="utf-8", newline="")
    except OSError as error:
        raise Place(str(path)).error(f"{option} cannot write here: {error.strerror}") from error
    with text:
        yield text


def _check(path: Path, option: str, inputs: Iterable[Path]) -> None:
    place = Place(str(path))
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise place.error(f"{option} needs the name of a regular file")
    others = (Path("/dev/stdin") if str(other) == "-" else other for other in inputs)
    if path.exists() and any(other.exists() and path.samefile(other) for other in others):
        raise place.error(f"{option} would overwrite the input; choose another name")
