"""A table of any format as columns, a chunk at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from leastaction.errors import suggestion
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.file import File
from leastaction.tables.formats.header import HEAD, LONG_ADVICE, looks_long
from leastaction.tables.place import BadRowError
from leastaction.tables.spelling import find, whole_or_parts
from leastaction.tables.values.cells import is_value

CHUNK_CELLS = 50_000

ChunkOrFault = Chunk | BadRowError
RENAMED = "if it was renamed or removed, see --rename and --drop of `leastaction edit`"


class TableReader(ABC):
    """If the table is `growing`, a last line with no line end is kept apart, in `unfinished`."""

    about: str  # the format, for the summary
    usual_decimal: str | None
    names: list[str]
    noun = "column"  # what has one of the names

    def __init__(self, file: File, strict: bool, growing: bool) -> None:
        self.file, self.name, self.live = file, file.name, file.live
        self.strict, self.growing = strict, growing
        self.unfinished: dict[str, str] | None = None  # empty if it lacks cells
        self._numbers: tuple[list[str], str] = [], "."

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """What there is to say of the rows that have been read."""

    @abstractmethod
    def chunks(self) -> Iterator[ChunkOrFault]:
        """The rows under the header, in order. A pipe gives what it has without waiting."""

    @property
    def is_database(self) -> bool:
        return self.about.startswith("SQL")

    def unfinished_row(self) -> Chunk | None:
        """The line that is kept apart, if it has all its cells."""
        if not self.unfinished:
            return None
        cells = {name: [cell] for name, cell in self.unfinished.items()}
        return Chunk(self.name, cells, [self.file.unended])

    def expect_numbers(self, names: list[str], decimal: str) -> None:
        """Say which columns hold plain numbers, so that `chunks` may have them parsed."""
        self._numbers = names, decimal

    def in_view(self) -> Iterator[ChunkOrFault]:
        """What can be seen before the run: all of a file, and the first row of a pipe."""
        return self.chunks()

    def find(self, name: str) -> str | None:
        return find(name, self.names)

    def column(self, option: str, name: str, hint: str = "") -> str:
        """The one column that an option names. `hint` ends the message if there is none."""
        if (column := self.find(name)) is None:
            advice = suggestion(name, self.names) + (f" ({hint})" if hint else "")
            if len(self.names) == 1:
                advice = f"the header reads as the one column {self.names[0]!r}; see --separator"
            elif self.noun == "column" and 2 * sum(map(is_value, self.names)) > len(self.names):
                advice = "if the file has no header, give its columns' names with --names"
            elif self.noun == "column" and looks_long(self.names) and "long" not in option:
                advice += f" ({LONG_ADVICE})"
            raise self.file.error(f"there is no {self.noun} {name!r} for {option}; {advice}")
        return column

    def columns(self, option: str, given: Iterable[str], respell: bool = False) -> list[str]:
        """The columns that an option names, each value being a name or a list with commas.

        With `respell` they take the names as given.
        """
        found = []
        for name in whole_or_parts(given, self.names):
            column = self.column(option, name, RENAMED if respell else "")
            if respell:
                self.names[self.names.index(column)] = column = name
            found.append(column)
        return found

    def ahead(self) -> Iterator[Chunk]:
        """The good rows in view. Unless bad ones are to be skipped, the first is an error."""
        for chunk in self.in_view():
            if isinstance(chunk, Chunk):
                yield chunk
            elif self.strict:
                raise chunk

    def first(self, may_be_empty: bool = False) -> Chunk:
        """The first rows that can be read, up to `HEAD` of them, as text to judge roles by."""
        chunks, wanted = [], HEAD
        for chunk in self.ahead():
            chunks.append(chunk.take(range(min(wanted, len(chunk.lines)))))
            if not (wanted := wanted - len(chunks[-1].lines)):
                break
        if chunks:
            rows = Chunk.of(self.name, self.names, chunks)
            return rows._replace(cells={name: list(cells) for name, cells in rows.cells.items()})
        if last := self.unfinished_row():
            return last
        if not may_be_empty:
            raise self.file.error("there are no rows under the header that can be read")
        return Chunk(self.name, dict.fromkeys(self.names, ()), ())
