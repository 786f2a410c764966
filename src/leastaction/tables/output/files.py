"""Output files that appear whole or not at all, and never in the place of another of a run's."""

import errno
import io
import os
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from leastaction.atomic import replacing
from leastaction.tables.place import Place

_PATIENCE = 60.0  # seconds in which to close an output that was opened during the run


def check_apart(outputs: Mapping[str, Path | None], inputs: Mapping[str, Path | None]) -> None:
    """Refuse an output that is an input or another output, under whatever name.

    Outputs are given by option, and inputs by what a message calls them.
    """
    taken = {_identity(path, "/dev/stdin"): name for name, path in inputs.items() if path}
    for option, path in outputs.items():
        if path and (identity := _identity(path, "/dev/stdout")):
            if identity in taken:
                cause = f"{option} would overwrite {taken[identity]}; choose another name"
                raise Place(_name(path)).error(cause)
            taken[identity] = f"the file of {option}"


def check_writable(path: Path, option: str) -> None:
    """Refuse now what could not be replaced when the work is done."""
    _check_place(path, option)
    _check_free(path, option)


def _check_free(path: Path, option: str) -> None:
    """Windows lets nobody write or replace a file that Excel has open, or that is read-only."""
    if path.is_file() and (os.name == "nt" or os.access(path, os.W_OK)):
        try:
            path.open("r+b").close()
        except PermissionError as error:
            cause = "it is open in another program, such as Excel, or is protected"
            raise Place(str(path)).error(
                f"{cause}; close it, or give {option} another name"
            ) from error


def _check_place(path: Path, option: str) -> None:
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise Place(str(path)).error(f"{option} needs the name of a regular file")
    with _refusing(path, option):
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


@contextmanager
def output_file(path: Path, option: str) -> Iterator[IO[str]]:
    """Write beside `path`, and take its place only if the block ends without an error."""
    _check_place(path, option)
    with naming(path), replacing(path, "x", _PATIENCE, encoding="utf-8", newline="") as text:
        yield text


@contextmanager
def streamed_file(path: Path, option: str, mode: str = "w") -> Iterator[IO[str]]:
    """Write straight to `path`, or to standard output for `-`, so that it can be followed."""
    with naming(path), ExitStack() as stack:
        if str(path) == "-":
            out = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
            stack.callback(out.detach)
            text: IO[str] = out
        else:
            _check_free(path, option)
            with _refusing(path, option):
                text = stack.enter_context(path.open(mode, encoding="utf-8", newline=""))
        yield text


def predictions_file(path: Path, live: bool) -> AbstractContextManager[IO[str]]:
    """If `live` the rows will not be answered again, so their answers must outlive a failure."""
    if live or is_stream(path):
        return streamed_file(path, "--predictions")
    check_writable(path, "--predictions")
    return output_file(path, "--predictions")


def sync(text: IO[str]) -> None:
    """Put what has been written beyond the reach of a power cut, if it has gone to a disk."""
    text.flush()
    with suppress(io.UnsupportedOperation):
        if stat.S_ISREG(os.fstat(text.fileno()).st_mode):
            os.fsync(text.fileno())


def is_stream(path: Path) -> bool:
    """Whether it is standard output, a named pipe or a device, none of which can be replaced."""
    return str(path) == "-" or path.is_fifo() or path.is_char_device()


@contextmanager
def _refusing(path: Path, option: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise Place(str(path)).error(f"{option} cannot write here: {error.strerror}") from error


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Name the file in the error of a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(f"{_name(path)}: it could not be written ({error.strerror})") from error


def _name(path: Path) -> str:
    return "standard output" if str(path) == "-" else str(path)


def _identity(path: Path, standard: str) -> object:
    """What all the names of a regular file have in common. None for a pipe or a terminal."""
    if (path := Path(standard) if str(path) == "-" else path).is_file():
        return path.stat().st_dev, path.stat().st_ino
    return None if path.exists() else os.path.normcase(os.path.realpath(path))
