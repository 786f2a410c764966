"""A file or a pipe, gzipped or not, as bytes and as numbered lines of text."""

import codecs
import gzip
import io
import math
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import filterfalse
from pathlib import Path
from typing import IO, Any, NamedTuple

from leastaction import extras
from leastaction.errors import InputError
from leastaction.tables.formats.database import Database
from leastaction.tables.formats.frame import Frame
from leastaction.tables.place import Place

LONGEST_LINE = 4_000_000  # characters
# Packed data may unpack to so many bytes, or else to so many times its own size.
FREELY_UNPACKED, GREATEST_RATIO = 2**28, 200

_BLOCK = 2**16
_GAP = "\0" * 4  # what a run of NULs is cut down to
_NULS = re.compile(f"{_GAP}\0*")

Origin = Path | Frame | Database  # where a table comes from
NumberedLine = tuple[int, str]  # as in a `Row`, line 0 says that a pipe has nothing more for now


class ZipMember(NamedTuple):
    """A file in a zip."""

    archive: zipfile.ZipFile
    info: zipfile.ZipInfo


class File:
    """A file can be read any number of times, and a pipe, which is `live`, once.

    For a data frame, a folder or a database's server it has only a name.
    """

    columns_assumed = False  # whether it has each column that is asked for, as a JSON pipe does

    def __init__(self, origin: Origin | ZipMember, encoding: str | None) -> None:
        self.origin = origin
        self.progress = 0.0  # the share of the file that the latest reading has covered
        self.unended = 0  # the number of the last line, once it is found to have no line end
        self.gaps: dict[int, bool] = {}  # the lines with a run of NULs, and if it cut a row short
        self.live, self._allowance = False, FREELY_UNPACKED
        self._start: bytes | None = None
        if isinstance(origin, ZipMember):
            self.name = f"{origin.archive.filename}/{origin.info.filename}"
            self._allowance //= len(origin.archive.infolist())
        elif isinstance(origin, Frame | Database):
            self.name = origin.name
        elif str(origin) == "-":
            self.name, self.live = "standard input", True
        else:
            self.name, self.live = str(origin), not (origin.is_file() or origin.is_dir())
            if not origin.exists():
                raise self.error("there is no such file")
        self.encoding = encoding or ("utf-8" if self.live else None)
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding takes a name such as cp1252, not {encoding!r}") from None

    @property
    def sizes(self) -> tuple[int, int]:
        """In bytes: as it is stored, and out of its zip if it is in one."""
        if isinstance(self.origin, ZipMember):
            return self.origin.info.compress_size, self.origin.info.file_size
        size = self.origin.stat().st_size if isinstance(self.origin, Path) and not self.live else 0
        return size, size

    def error(self, cause: str) -> InputError:
        return Place(self.name).error(cause)

    def start(self) -> bytes:
        """The first bytes, which tell a file's kind. A pipe holds text."""
        if self.live:
            return b""
        if self._start is None:
            with self._open() as (raw, stream):
                start, size = bytes(stream.read(16)), 0
                while stream is not raw and (block := stream.read(2**20)):  # gzip tells no size
                    self.check_unpacked(size := size + len(block))
            self._start = start
        return self._start

    def check_unpacked(self, size: int) -> None:
        if size > max(self._allowance, GREATEST_RATIO * self.sizes[0]):
            raise self.error(
                f"it unpacks to more than the limit of {GREATEST_RATIO} times its size; "
                "if it is sound, unpack it first, or save a workbook as CSV"
            )

    def binary(self) -> IO[bytes]:
        """For a library that moves about in it."""
        if isinstance(self.origin, Path):
            return self.origin.open("rb")
        with self._open() as (raw, _):
            return io.BytesIO(raw.read())

    @contextmanager
    def library(self, kind: str) -> Iterator[None]:
        """Around the calls of a library that reads this kind of file."""
        try:
            yield
        except ImportError as error:
            raise self.error(extras.advice("tables", f"reading {kind}")) from error
        except InputError:
            raise
        except Exception as error:  # a damaged file raises errors of many kinds
            raise self.error(f"cannot read it as {kind} ({error})") from error

    def lines(self) -> Iterator[NumberedLine]:
        """Lines without their ends. Bytes that are not of the encoding become surrogates."""
        self.encoding = self.encoding or self._find_encoding()
        bytewise = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
        decoder = io.IncrementalNewlineDecoder(bytewise, translate=True)
        size = self.sizes[1]
        number, rest, block = 1, "", b"to come"
        self.unended = 0
        with self._open() as (raw, stream):
            while block:
                block = stream.read1(_BLOCK)
                text = rest + decoder.decode(block, not block)
                if gaps := "\0" in text:
                    text = _NULS.sub(_GAP, text)
                *lines, rest = (text.removeprefix("\ufeff") if number == 1 else text).split("\n")
                if len(lines[0] if lines else rest) > LONGEST_LINE:
                    cause = f"the line is longer than the limit of {LONGEST_LINE:,} characters"
                    raise Place(self.name, number).error(cause)
                if rest and not block:
                    on_disk = stream is raw and isinstance(self.origin, Path)
                    self.unended = number + len(lines) if on_disk else 0
                    lines.append(rest)
                if gaps:
                    lines = [self._mended(i, x, bool(block)) for i, x in enumerate(lines, number)]
                self.progress = raw.tell() / size if size else 0.0
                yield from enumerate(lines, number)
                number += len(lines)
                if self.live:
                    yield 0, ""

    def _mended(self, number: int, line: str, ended: bool) -> str:
        """Without the NULs that a power cut leaves, and the row that they cut short."""
        if "\0" not in line:
            return line
        *torn, whole = (line.rstrip("\0") if ended else line).lstrip("\0").split(_GAP)
        if "\0" in (whole := whole.rstrip("\0")):  # as in UTF-16 that was taken for something else
            return line
        self.gaps[number] = bool(torn)
        return whole

    def _find_encoding(self) -> str:
        """Unicode, if the first line that is not ASCII is valid as that, or else cp1252."""
        with self._open() as (_, stream):
            blocks = iter(lambda: stream.read(2**18) + stream.readline(LONGEST_LINE), b"")
            if (block := next(filterfalse(bytes.isascii, blocks), None)) is None:
                return "utf-8"
            line = next(filterfalse(bytes.isascii, io.BytesIO(block)))

        from charset_normalizer import from_bytes

        line += b"\n" * (len(line) % 2)  # in UTF-16, a line may end half-way through a character
        found = from_bytes(line, cp_isolation=["utf_8", "utf_16"], threshold=math.inf).best()
        return codecs.lookup(found.encoding).name if found else "cp1252"

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        """The bytes as they are stored, and unpacked."""
        with ExitStack() as stack:
            raw = self._stored(stack)
            try:
                zipped = hasattr(raw, "peek") and raw.peek(2).startswith(b"\x1f\x8b")
                yield raw, stack.enter_context(gzip.open(raw)) if zipped else raw
            except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
                kind = "zip" if isinstance(self.origin, ZipMember) else "gzip"
                raise self.error(f"the {kind} data is damaged ({error})") from error
            except UnicodeError as error:
                raise self.error(f"this is not {self.encoding} text; give --encoding") from error

    def _stored(self, stack: ExitStack) -> Any:
        origin = self.origin
        if isinstance(origin, ZipMember):
            with self.library("zip"):
                return stack.enter_context(origin.archive.open(origin.info.filename))
        assert isinstance(origin, Path)
        try:
            return (
                sys.stdin.buffer if str(origin) == "-" else stack.enter_context(origin.open("rb"))
            )
        except OSError as error:
            raise self.error(f"cannot read it: {error.strerror}") from error
