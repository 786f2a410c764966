"""A strict Open XML workbook in the usual form, which is the only one that openpyxl reads."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import IO
from zipfile import ZipFile

_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_FINE_TIME = re.compile(rb"v>(\d{4}-\d\d-\d\dT)?(\d\d:\d\d:\d\d\.\d{4,})(?=Z?<)")
_BLOCK = 2**20
_LONGEST_MATCH = 200  # bytes


@contextmanager
def transitional(stored: IO[bytes]) -> Iterator[IO[bytes]]:
    """The workbook itself, or a temporary translation if it is strict."""
    with ZipFile(stored) as archive:
        if not _is_strict(archive):
            yield stored
            return
        with tempfile.TemporaryFile() as copy:
            with ZipFile(copy, "w") as translation:
                for name in dict.fromkeys(archive.namelist()):
                    with (
                        archive.open(name) as old,
                        translation.open(name, "w", force_zip64=True) as new,
                    ):
                        _translate(old, new)
            yield copy


def _is_strict(archive: ZipFile) -> bool:
    if "_rels/.rels" not in archive.namelist():
        return False
    with archive.open("_rels/.rels") as relations:
        return bool(_NAMESPACE.search(relations.read(_BLOCK)))


def _translate(old: IO[bytes], new: IO[bytes]) -> None:
    tail = b""
    while block := old.read(_BLOCK):
        text = _NAMESPACE.sub(rb"http://schemas.openxmlformats.org/\1/2006/", tail + block)
        text = _FINE_TIME.sub(_rounded, text)
        new.write(text[:-_LONGEST_MATCH])
        tail = text[-_LONGEST_MATCH:]
    new.write(tail)


def _rounded(found: re.Match[bytes]) -> bytes:
    """Eight o'clock may be stored as 07:59:59.9999998, which openpyxl would cut to 07:59:59.999."""
    day, clock = found.groups()
    moment = datetime.fromisoformat(((day or b"2000-01-01T") + clock).decode())
    moment += timedelta(microseconds=500)
    return b"v>" + (moment if day else moment.time()).isoformat(timespec="milliseconds").encode()
