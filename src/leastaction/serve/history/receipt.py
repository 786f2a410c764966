"""What a running service has acknowledged last, noted outside its history.

SQLite takes a damaged write-ahead log for a shorter one, and a missing one for none. Only a note
that lies elsewhere can show that. It is written after the commit, so it is never ahead.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Acknowledged(NamedTuple):
    entry: int
    rows: int  # that the model had then had
    came: float


class Receipt:
    def __init__(self, model: Path) -> None:
        self.path = Path(f"{model.resolve()}.receipt")
        self._file: int | None = None

    def read(self) -> Acknowledged | None:
        with suppress(OSError, ValueError):
            entry, rows, came = self.path.read_bytes().split()
            return Acknowledged(int(entry), int(rows), float(came))
        return None

    def write(self, last: Acknowledged) -> None:
        """In place, and with no wait for the disk. One that is behind only notices less."""
        with suppress(OSError):
            if self._file is None:
                self._file = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o666)
            os.lseek(self._file, 0, os.SEEK_SET)
            os.write(self._file, b"%20d %20d %20.3f\n" % last)

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def discard(self) -> None:
        self.close()
        self.path.unlink(missing_ok=True)
