"""A file or a pipe, gzipped or not, as bytes and as numbered lines of text."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from leastaction.errors import InputError
from leastaction.tables.formats.folder import parts
from leastaction.tables.formats.frame import Frame
from leastaction.tables.place import Place

LONGEST_LINE = 4_000_000  # characters

_BLOCK = 2**16

Origin = Path | Frame  # where a table comes from
Line = tuple[int, str]  # as in a `Row`, line 0 says that a pipe has nothing more for now


class File:
    """A file can be read any number of times, and a pipe, which is `live`, once.

    For a data frame it has only a name.
    """

    def __init__(self, origin: Origin, encoding: str | None) -> None:
        self.progress = 0.0  # the share of the file that the latest reading has covered
        self.unended = 0  # the number of the last line, once it is found to have no line end
        if isinstance(origin, Frame):
            self.name, self.live = origin.name, False
            return
        self.path = path = origin
        self._standard = str(path) == "-"
        self.name = "standard input" if self._standard else str(path)
        self.parts = parts(path) if not self._standard and path.is_dir() else {}
        if not (self._standard or self.parts) and (path.is_dir() or not path.exists()):
            folder = "this is a folder, and has no .parquet files"
            raise self.error(folder if path.is_dir() else "there is no such file")
        self.live = self._standard or not (self.parts or path.is_file())
        self.encoding = encoding or ("utf-8" if self.live else None)
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding takes a name such as cp1252, not {encoding!r}") from None

    def error(self, cause: str) -> InputError:
        return Place(self.name).error(cause)

    def start(self) -> bytes:
        """The first bytes, which tell a file's kind. A pipe holds text."""
        if self.live or self.parts:
            return b"PAR1" if self.parts else b""
        with self._open() as (_, stream):
            return bytes(stream.read(4))

    def lines(self) -> Iterator[Line]:
        """Lines without their ends. Bytes that are not of the encoding become surrogates."""
        self.encoding = self.encoding or self._find_encoding()
        bytewise = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
        decoder = io.IncrementalNewlineDecoder(bytewise, translate=True)
        size = 0 if self.live else self.path.stat().st_size
        number, rest, block = 1, "", b"to come"
        self.unended = 0
        with self._open() as (raw, stream):
            while block:
                block = stream.read1(_BLOCK)
                text = rest + decoder.decode(block, not block)
                *lines, rest = (text.removeprefix("\ufeff") if number == 1 else text).split("\n")
                if len(lines[0] if lines else rest) > LONGEST_LINE:
                    cause = f"the line is longer than the limit of {LONGEST_LINE:,} characters"
                    raise Place(self.name, number).error(cause)
                if rest and not block:
                    self.unended = number + len(lines) if stream is raw else 0
                    lines.append(rest)
                self.progress = raw.tell() / size if size else 0.0
                yield from enumerate(lines, number)
                number += len(lines)
                if self.live:
                    yield 0, ""

    def _find_encoding(self) -> str:
        """Judged on the first whole lines that are not all ASCII, however late they come."""
        with self._open() as (_, stream):
            blocks = iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), b"")
            sample = next((block for block in blocks if not block.isascii()), None)
        if sample is None:
            return "utf-8"

        from charset_normalizer import from_bytes

        if b"\0" in sample:  # a line of UTF-16 ends half-way through a character
            sample = sample[: len(sample) // 2 * 2]
        elif not (whole := sample[: sample.rfind(b"\n") + 1]).isascii():
            sample = whole  # and so may a line that is still being written
        found = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
        if found is None:
            raise self.error("this is not UTF-8, UTF-16 or cp1252 text; give --encoding")
        return codecs.lookup(found.encoding).name

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        """The bytes as they are stored, and unpacked."""
        with ExitStack() as stack:
            try:
                raw: Any = (
                    sys.stdin.buffer
                    if self._standard
                    else stack.enter_context(self.path.open("rb"))
                )
            except OSError as error:
                raise self.error(f"cannot read it: {error.strerror}") from error
            zipped = hasattr(raw, "peek") and raw.peek(2).startswith(b"\x1f\x8b")
            try:
                yield raw, stack.enter_context(gzip.open(raw)) if zipped else raw
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise self.error(f"the gzip data is damaged ({error})") from error
            except UnicodeError as error:
                raise self.error(f"this is not {self.encoding} text; give --encoding") from error
