"""Files that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

_drafts: set[Path] = set()


@contextmanager
def replacing(path: Path, mode: str, **options: Any) -> Iterator[IO[Any]]:
    """Write beside `path`, and take its place only if the block ends without an error."""
    final = path.resolve()
    draft = final.with_name(f".leastaction-{uuid.uuid4().hex}.part")
    _drafts.add(draft)
    try:
        with draft.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)
        _drafts.remove(draft)


def discard_drafts() -> None:
    """Tidy up for a process that is about to end with no unwinding."""
    for draft in list(_drafts):
        with suppress(OSError):
            draft.unlink()
