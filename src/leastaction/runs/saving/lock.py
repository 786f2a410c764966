"""One writer at a time for a model file, by a lock that the system drops when its holder dies."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from leastaction.tables.place import Place

_LONGEST_NAME = 240  # bytes


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of `path`, which need not exist, or raise an `InputError` at once.

    Take it before reading the file. The lock is on an empty file beside it, since each save
    replaces the model's own. One that a killed process has left behind holds nothing.
    """
    final = path.resolve()
    marker = final.with_name(f".{os.fsdecode(os.fsencode(final.name)[:_LONGEST_NAME])}.lock")
    try:
        descriptor = _held(marker)
    except BlockingIOError:
        cause = "another run is writing this model; wait for it, or give --model another name"
        raise Place(str(path)).error(cause) from None
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise Place(str(path)).error(f"--model cannot write here: {error.strerror}") from error
    try:
        yield
    finally:
        with suppress(OSError):
            marker.unlink()
        os.close(descriptor)


def _held(marker: Path) -> int:
    """The descriptor of the marker, locked."""
    while True:
        descriptor = _opened(marker)
        try:
            _lock(descriptor, marker)
            # The last holder may have removed this file since it was opened.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), marker.stat()):
                    return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)


if sys.platform == "win32":
    import msvcrt

    def _opened(marker: Path) -> int:
        return os.open(marker, os.O_RDWR | os.O_CREAT | os.O_TEMPORARY)

    def _lock(descriptor: int, marker: Path) -> None:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError as error:
            raise BlockingIOError from error

else:
    import fcntl

    def _opened(marker: Path) -> int:
        """For writing, as NFS needs, unless it is another user's."""
        try:
            return os.open(marker, os.O_RDWR | os.O_CREAT, 0o666)
        except PermissionError:
            return os.open(marker, os.O_RDONLY | os.O_CREAT, 0o666)

    def _lock(descriptor: int, marker: Path) -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError as error:
            logging.getLogger("leastaction").warning(
                "%s cannot be locked (%s), so a second run would go unnoticed",
                marker,
                error.strerror,
            )
