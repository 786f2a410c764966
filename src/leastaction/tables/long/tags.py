"""The columns of a long table that say what each line is a reading of, and whether it is good."""

from collections import Counter
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from leastaction.errors import InputError
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.header import MOST_COLUMNS, key
from leastaction.tables.formats.reader import Reader
from leastaction.tables.place import Place, printable
from leastaction.tables.reading import Reading
from leastaction.tables.values.cells import is_blank
from leastaction.tables.values.classes import identity

_UNIT_NAMES = "unit", "units", "uom", "eng units", "engunits", "unit of measurement"
_MOST_QUALITIES = 100  # that are counted apart


def parts(names: Iterable[str]) -> list[str]:
    """An option's values, each of which may be a list with commas."""
    return [part.strip() for name in names for part in name.split(",")]


def is_good(quality: str, good: Sequence[str]) -> bool:
    """Whether --good names this quality, in any case, or as an equal number."""
    own, *named = (identity(text.strip().casefold()) for text in (quality, *good, *parts(good)))
    return own in named


class Tags:
    """Several columns of tags are joined by points. The quality may be another table's column."""

    def __init__(self, base: Reader, reading: Reading, option: str, shared_quality: bool) -> None:
        self._file = base.name
        self.columns = base.columns(option, reading.long)
        if len(set(self.columns)) < max(2, len(self.columns)):
            raise InputError(f"{option} takes two columns, the tags' and the values': TAG,VALUE")
        self.quality = None
        if reading.quality is not None and (base.find(reading.quality) or not shared_quality):
            self.quality = base.column("--quality", reading.quality)
        self._good = reading.good
        self._unit = next((name for name in base.names if key(name) in _UNIT_NAMES), None)
        self._units: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        self.begin()

    @property
    def taken(self) -> list[str]:
        return [*self.columns, *filter(None, [self.quality])]

    @property
    def notes(self) -> list[str]:
        counts = [f"{printable(x) or 'empty'} {n:,}" for x, n in self._poor.most_common(5)]
        note = f"Readings taken as missing for their {self.quality!r}: {', '.join(counts)}."
        return [note] if counts else []

    def begin(self) -> None:
        """Count from the table's start."""
        self._poor, self._any_good = Counter[str](), False

    def names(self, chunk: Chunk) -> list[str]:
        columns = (map(str.strip, chunk.cells[name]) for name in self.columns[:-1])
        names = list(map(".".join, zip(*columns, strict=True)))
        if len(self._spellings) > MOST_COLUMNS:
            return names
        first = self._spellings.setdefault  # of the ways in which Unicode can write one name
        spelled = {name: first(normalize("NFKC", name), name) for name in dict.fromkeys(names)}
        return list(map(spelled.__getitem__, names))

    def values(self, chunk: Chunk, tags: Sequence[str]) -> Sequence[str]:
        """With a blank for each reading that is not good."""
        values = chunk.cells[self.columns[-1]]
        if self.quality is not None:
            qualities = chunk.cells[self.quality]
            poor = {x: n for x, n in Counter(qualities).items() if not is_good(x, self._good)}
            self._any_good |= sum(poor.values()) < len(qualities)
            for text, count in poor.items():
                apart = text.strip() in self._poor or len(self._poor) < _MOST_QUALITIES
                self._poor[text.strip() if apart else "others"] += count
            values = [
                "" if x in poor else value for x, value in zip(qualities, values, strict=True)
            ]
        if self._unit is not None:
            self._check_units(chunk, tags, values, chunk.cells[self._unit])
        return values

    def check_some_good(self) -> None:
        if self._poor and not self._any_good:
            seen = ", ".join(repr(text) for text, _ in self._poor.most_common(5))
            cause = f"no reading has a quality that --good names; it holds {seen}"
            raise Place(self._file, column=self.quality).error(cause)

    def _check_units(
        self, chunk: Chunk, tags: Sequence[str], values: Sequence[str], units: Sequence[str]
    ) -> None:
        for line, tag, value, unit in zip(chunk.lines, tags, values, units, strict=True):
            if self._units.get(tag) == unit or is_blank(unit) or is_blank(value):
                continue
            if key(had := self._units.setdefault(tag, unit)) != key(unit):
                raise Place(self._file, line, self._unit).error(
                    f"{tag!r} is in {unit.strip()!r} here, and in {had.strip()!r} above; "
                    "units are not converted, so write it in one unit"
                )
