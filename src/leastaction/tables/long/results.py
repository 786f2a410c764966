"""A laboratory's long table: the lines of the targets' tests, each under its target's name."""

from collections.abc import Iterator

from leastaction.errors import suggestion
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.reader import ChunkOrFault, TableReader
from leastaction.tables.long.tags import Tags
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import find, whole_or_parts
from leastaction.tables.values.doubts import lookalikes


class LongResults(TableReader):
    """Each result keeps its own line, with its own times and weight, so a retest stays one.

    If `resumed`, the table need have no result for a target.
    """

    def __init__(self, base: TableReader, reading: Reading, resumed: bool) -> None:
        super().__init__(base.file, base.strict, base.growing)
        self._base, self.tags = base, Tags(base, reading, "--labels-long", shared_quality=True)
        self.about, self.usual_decimal = base.about, base.usual_decimal
        tests = dict.fromkeys(test for chunk in base.ahead() for test in self.tags.names(chunk))
        targets = whole_or_parts(reading.targets, tests)
        for target in targets:
            if tests and not (resumed or base.live or find(target, tests)):
                cause = f"there is no test {target!r} for --target; {suggestion(target, tests)}"
                raise base.file.error(cause)
        self._tests = tests
        self._targets = targets if resumed else [find(x, tests) or x for x in targets]
        self._others = [x for x in base.names if x not in (*self.tags.taken, *self._targets)]
        self.names = [*self._others, *self._targets]

    @property
    def notes(self) -> list[str]:
        unread = (test for test in self._tests if not self._target_of(test))
        pairs = (pair for test in unread for pair in lookalikes([*self._targets, test]))
        own = [
            f"The test {b!r} was not taken for {a!r}." for a, b in pairs if b not in self._targets
        ]
        return [*self._base.notes, *self.tags.notes, *own[:3]]

    def chunks(self) -> Iterator[ChunkOrFault]:
        yield from self._results(self._base.chunks())
        self.tags.check_some_good()
        self.tags.check_splits()
        self.unfinished = None if self._base.unfinished is None else {}

    def in_view(self) -> Iterator[ChunkOrFault]:
        return self._results(self._base.in_view())

    def _target_of(self, test: str) -> str | None:
        """A test may be typed in several ways, but in a short name, Co is not CO."""
        target = find(test, self._targets)
        apart = target != test and len(test) <= 3 and target in self._tests
        return None if apart else target

    def _results(self, lines: Iterator[ChunkOrFault]) -> Iterator[ChunkOrFault]:
        self.tags.begin()
        for part in lines:
            if not isinstance(part, Chunk):
                yield part
                continue
            tests = self.tags.names(part)
            targets = {test: self._target_of(test) for test in set(tests)}
            if rows := [row for row, test in enumerate(tests) if targets[test]]:
                yield self._widened(part.take(rows), [targets[tests[row]] or "" for row in rows])

    def _widened(self, chunk: Chunk, tests: list[str]) -> Chunk:
        pairs = list(zip(tests, self.tags.values(chunk, tests), strict=True))
        labels = ([x if test == target else "" for test, x in pairs] for target in self._targets)
        columns = [*(chunk.cells[name] for name in self._others), *labels]
        return chunk._replace(cells=dict(zip(self.names, columns, strict=True)))
