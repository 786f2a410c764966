"""Files that appear whole or not at all.

Each is written as a draft, whose writer holds a lock beside it. The system drops that lock when
the writer dies, which is how a stray draft is told from one that is being written.
"""

import logging
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from filelock import FileLock

_MOMENT = 2.0  # seconds for which a virus scanner or a reader may hold a file, on Windows
_DRAFTS = f".leastaction-{'[0-9a-f]' * 32}.*"

_drafts: set[Path] = set()
_tidied: set[Path] = set()


@contextmanager
def replacing(path: Path, mode: str, patience: float = 0.0, **options: Any) -> Iterator[IO[Any]]:
    """Write beside `path`, and take its place only if the block ends without an error.

    With `patience`, the user has so many seconds to close `path` in another program. After that
    the work is kept under another name, which the error gives.
    """
    final = path.resolve()
    final.parent.stat()  # filelock would make a folder that is missing
    if final.parent not in _tidied:
        discard_strays(final.parent)
    draft = final.with_name(f".leastaction-{uuid.uuid4().hex}.part")
    with ExitStack() as stack:
        _drafts.add(draft)
        stack.callback(_drafts.remove, draft)
        with suppress(OSError):  # where nothing can be locked, nothing is taken for a stray
            stack.enter_context(_owning(draft))
        stack.callback(draft.unlink, missing_ok=True)
        with draft.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        _put_in_place(draft, final, patience)


def discard_strays(folder: Path) -> None:
    """Remove the drafts of processes that were killed."""
    _tidied.add(folder)
    with suppress(OSError):
        for draft in {each.with_suffix(".part") for each in folder.glob(_DRAFTS)} - _drafts:
            with suppress(OSError), _owning(draft):
                draft.unlink()


def discard_drafts() -> None:
    """Tidy up for a process that is about to end with no unwinding."""
    for draft in list(_drafts):
        for each in draft, draft.with_suffix(".lock"):
            with suppress(OSError):
                each.unlink()


@contextmanager
def _owning(draft: Path) -> Iterator[None]:
    """Raises an `OSError` if the draft has a living owner, or cannot be locked."""
    marker = draft.with_suffix(".lock")
    wait = _MOMENT if draft in _drafts else 0  # a writer outwaits one who is looking for strays
    lock = FileLock(marker, wait, mode=0o666, thread_local=False, fallback_to_soft=False)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock)
            yield
        finally:
            if lock.is_locked or draft in _drafts:
                with suppress(OSError):
                    marker.unlink()


def _put_in_place(draft: Path, final: Path, patience: float) -> None:
    if _replaced(draft, final, _MOMENT):
        return
    cause = f"{final} cannot be replaced, as it is open in another program or is protected"
    if patience:
        logging.getLogger("leastaction").warning("%s; waiting %g seconds for it", cause, patience)
        if _replaced(draft, final, patience):
            return
        spares = (final.with_stem(f"{final.stem}.{number}") for number in count(1))
        spare = draft.rename(next(each for each in spares if not each.exists()))
        cause += f"; what was meant for it is in {spare.name}"
    raise PermissionError(cause)


def _replaced(draft: Path, final: Path, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(PermissionError):
            draft.replace(final)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
