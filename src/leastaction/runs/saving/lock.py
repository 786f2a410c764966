"""One writer at a time for a model file, by a lock that the system drops when its holder dies."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from leastaction.atomic import discard_strays
from leastaction.tables.place import Place

_LONGEST_NAME = 240  # bytes
_WAIT = 0.2  # seconds, which allow another try if the last holder has just removed the marker


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of `path`, which need not exist, or raise an `InputError` at once.

    Take it before reading the file. The lock is on an empty file beside it, since each save
    replaces the model's own. One that a killed process has left behind holds nothing.
    """
    final = path.resolve()
    marker = final.with_name(f".{os.fsdecode(os.fsencode(final.name)[:_LONGEST_NAME])}.lock")
    # Any user may take over a marker that was left behind, and any thread may end the run. A soft
    # lock would outlive a kill.
    lock = FileLock(marker, _WAIT, mode=0o666, thread_local=False, fallback_to_soft=False)
    try:
        final.parent.stat()  # filelock would make a folder that is missing
        lock.acquire()
    except Timeout:
        cause = "another run is writing this model; wait for it, or give --model another name"
        raise Place(str(path)).error(cause) from None
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise Place(str(path)).error(f"--model cannot write here: {error.strerror}") from error
    except OSError as error:
        if not marker.exists():
            raise
        logging.getLogger("leastaction").warning(
            "%s cannot be locked (%s), so a second run would go unnoticed", marker, error.strerror
        )
    try:
        discard_strays(final.parent)
        yield
    finally:
        with suppress(OSError):
            marker.unlink()
        lock.release()
