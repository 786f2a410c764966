"""A folder or a zip of files as one table: daily logs, or a data set of Spark, Dask or Arrow."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote
from zipfile import ZipFile

from leastaction.errors import InputError
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.file import File, Origin, ZipMember
from leastaction.tables.formats.header import MOST_COLUMNS
from leastaction.tables.formats.reader import ChunkOrFault, TableReader
from leastaction.tables.formats.single import ZIP, FileReader
from leastaction.tables.place import LineOf
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import find

_NULL = "__HIVE_DEFAULT_PARTITION__"
_MOST_NOTES = 5


class _Entry(NamedTuple):
    path: PurePath  # within the folder
    file: File

    @property
    def kind(self) -> str:
        """Its suffix, as `.csv` is that of `log.csv.gz` and `log.csv.3`."""
        suffixes = [x for x in self.path.suffixes if x != ".gz" and x[1:2].isalpha()]
        return "".join(suffixes[-1:]).lower()

    @property
    def cells(self) -> dict[str, str]:
        """What its path spells, as `day=3/` does."""
        pairs = (map(unquote, x.split("=", 1)) for x in self.path.parent.parts if "=" in x)
        return {column: "" if cell == _NULL else cell for column, cell in pairs}


def open_reader(
    origin: Origin, reading: Reading, wanted: Sequence[str], growing: bool, named: bool
) -> TableReader:
    """The reader of a file, a pipe, a data frame, a folder or a zip."""
    file = File(origin, reading.encoding)
    if (entries := _entries(file, reading.encoding)) is None:
        return FileReader(file, reading, wanted, growing, named)
    return FolderReader(file, entries, reading, wanted, growing, named)


class FolderReader(TableReader):
    """The files follow each other by name, and each has its own header, format and encoding.

    A file is a part of the table if it shares over half of the columns. Those with the usual
    suffix must all be parts. Any other may be a README, and is passed over with a remark.
    """

    def __init__(
        self,
        file: File,
        entries: list[_Entry],
        reading: Reading,
        wanted: Sequence[str],
        growing: bool,
        named: bool,
    ) -> None:
        super().__init__(file, not reading.skip_bad_rows, growing)
        hidden = [entry for entry in entries if not _is_shown(entry.path)]
        if not (entries := [entry for entry in entries if _is_shown(entry.path)]):
            raise file.error("there are no files in it to read")
        self._reading, self._wanted, self._named = reading, wanted, named
        self._notes: dict[str, str] = {}  # and the first file of which each was said
        sizes = Counter[str]()
        for entry in entries:
            sizes[entry.kind] += entry.file.sizes[1]
        usual = ".parquet" if ".parquet" in sizes else sizes.most_common(1)[0][0]
        for entry in (entry for entry in hidden if entry.kind == usual):
            self._notes[f"{entry.path} was passed over, as its name starts with _."] = self.name
        first = next(entry for entry in entries if entry.kind == usual)
        sample = self._opened(first)
        self.names = list(dict.fromkeys([*sample.names, *first.cells]))
        self._columns = list(self.names)  # as the files spell them
        self._exact = sample.about == "Parquet"  # a data set has one schema
        self._wanted = [*wanted, *sample.names]
        self._entries = [entry for entry in entries if self._belongs(entry, entry.kind == usual)]
        self.about = (
            f"{sample.about}, {len(self._entries):,} files" if entries[1:] else sample.about
        )
        self.usual_decimal = sample.usual_decimal

    @property
    def notes(self) -> list[str]:
        return [f"{name}: {note}" for note, name in self._notes.items()][:_MOST_NOTES]

    def chunks(self) -> Iterator[ChunkOrFault]:
        self.unfinished = None
        for number, entry in enumerate(self._entries):
            own = self._opened(entry, self.growing and entry is self._entries[-1])
            for part in own.chunks():
                self.file.progress = (number + own.file.progress) / len(self._entries)
                yield self._widened(part, entry) if isinstance(part, Chunk) else part
            self._notes = dict.fromkeys(own.notes, own.name) | self._notes
        cells = own.unfinished
        if last := own.unfinished_row():
            cells = {name: column[0] for name, column in self._widened(last, entry).cells.items()}
        self.unfinished, self.file.unended = cells, own.file.unended

    def _opened(self, entry: _Entry, growing: bool = False) -> FileReader:
        return FileReader(entry.file, self._reading, self._wanted, growing, self._named)

    def _belongs(self, entry: _Entry, usual: bool) -> bool:
        """Whether it is a part of the table. If so, its new columns are taken in."""
        try:
            names = list(dict.fromkeys([*self._opened(entry).names, *entry.cells]))
            new = [name for name in names if find(name, self._columns) is None]
            shared, most = len(names) - len(new), max(len(names), len(self.names))
            if 2 * shared <= most or (self._exact and shared < most):
                cause = f"{entry.file.name} does not have the same columns as the first file"
                raise self.file.error(f"{cause}; keep only the parts of one table here")
        except InputError:
            if usual:
                raise
            self._notes[f"{entry.path} is no part of the table, and was passed over."] = self.name
            return False
        self.names += new
        self._columns += new
        if len(self.names) > MOST_COLUMNS:
            raise self.file.error(f"its files have more than the limit of {MOST_COLUMNS:,} columns")
        if shared < most:
            self._notes.setdefault(
                "Columns that only some files have are missing in the rest.", entry.file.name
            )
        return True

    def _widened(self, chunk: Chunk, entry: _Entry) -> Chunk:
        """With the columns of the whole table, in their order."""
        count = len(chunk.lines)
        own = {name: [cell] * count for name, cell in entry.cells.items()} | dict(chunk.cells)
        own = {find(name, self._columns) or name: cells for name, cells in own.items()}
        pairs = zip(self.names, self._columns, strict=True)
        cells = {name: own.get(column) or [""] * count for name, column in pairs}
        return Chunk(self.name, cells, LineOf.each(chunk.file, chunk.lines))


def _entries(file: File, encoding: str | None) -> list[_Entry] | None:
    """The files of a folder or a zip by name, with 2 before 10. None for anything else."""
    origin = file.origin
    if not isinstance(origin, Path) or file.live:
        return None
    if not origin.is_dir():
        return _members(file, origin, encoding)
    paths = (path.relative_to(origin) for path in origin.rglob("*") if path.is_file())
    entries = []
    for path in sorted(filter(_is_listed, paths), key=_natural):
        own = File(origin / path, encoding)
        is_zip = path.suffix.lower() == ".zip" and _is_shown(path)
        members = _members(own, origin / path, encoding) if is_zip else None
        entries += members or [_Entry(path, own)]
    return [entry for entry in entries if entry.file.sizes[1]]


def _members(file: File, path: Path, encoding: str | None) -> list[_Entry] | None:
    if not file.start().startswith(ZIP):
        return None
    with file.library("xlsx or zip"):
        archive = ZipFile(path)
    if "[Content_Types].xml" in archive.namelist():
        archive.close()
        return None
    if "mimetype" in archive.namelist():
        raise file.error("this is an OpenDocument file; save it as xlsx or CSV")
    file.check_unpacked(sum(info.file_size for info in archive.infolist()))
    infos = {PurePosixPath(info.filename): info for info in archive.infolist() if info.file_size}
    shown = sorted(filter(_is_listed, infos), key=_natural)
    return [_Entry(name, File(ZipMember(archive, infos[name]), encoding)) for name in shown]


def _is_listed(path: PurePath) -> bool:
    """Not what a system or a program keeps for itself, such as Spark's `_temporary/`."""
    return _is_shown(path.parent) and not path.name.startswith((".", "~$"))


def _is_shown(path: PurePath) -> bool:
    return not any(part.startswith((".", "_", "~$")) for part in path.parts)


def _natural(path: PurePath) -> list[str | int]:
    return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"(\d+)", path.as_posix()))]
