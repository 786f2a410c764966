"""The columns of a long table that say what each line is a reading of, and whether it is good."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

from leastaction.errors import InputError
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.header import MOST_COLUMNS
from leastaction.tables.formats.reader import TableReader
from leastaction.tables.long.splits import Splits
from leastaction.tables.place import Place, printable
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import key, parts
from leastaction.tables.values.cells import is_blank
from leastaction.tables.values.classes import identity
from leastaction.tables.values.undetected import NOT_DETECTED, undetected

_UNIT_NAME = re.compile(
    r"(eng(ineering)?|reported|result|display|value)? ?units?( of measure(ment)?)?"
    "|uom|eu|einheit|unité|unidad"
)
_DEVICE_NAME = re.compile(
    "(device|host|site|station|machine|asset|equipment|location|plant|serial"
    "|(sampl(e|ing) ?)?point) ?(name|id|no|number)?"
)
_QUALITY_NAME = re.compile(r"(\w+ ?)?quality( ?\w+)?|(status|flag)s?( ?code)?|qc( flag)?")
_PREFIXED = re.compile("([mM])([WVAJNΩ]|Pa|Hz)")
_MOST_QUALITIES = 100  # that are counted apart


def is_good(quality: str, good: Sequence[str]) -> bool:
    """Whether --good names this quality, in any case, or as an equal number."""
    own, *named = (identity(text.strip().casefold()) for text in (quality, *good, *parts(good)))
    return own in named


class Tags:
    """Several columns of tags are joined by points. The quality may be another table's column."""

    def __init__(
        self, base: TableReader, reading: Reading, option: str, shared_quality: bool
    ) -> None:
        self._file = base.name
        self.columns = base.columns(option, reading.long)
        if len(set(self.columns)) < max(2, len(self.columns)):
            raise InputError(f"{option} takes two columns, the tags' and the values': TAG,VALUE")
        self.quality = None
        if reading.quality is not None and (base.find(reading.quality) or not shared_quality):
            self.quality = base.column("--quality", reading.quality)
        self._good = reading.good
        taken = {*self.taken, *map(base.find, [*reading.by, *parts(reading.disregard)])}
        unread = [name for name in base.names if name not in taken]
        units = (name for name in unread if _UNIT_NAME.fullmatch(key(name)))
        # Beside another such column, one named "unit" is rather a part of the plant.
        self._unit = min(units, key=lambda name: key(name) == "unit", default=None)
        self._units: dict[str, str] = {}
        # Columns that no option names, and that matter if they change within one tag.
        self._advice = {x: y for x in unread if (y := _advice(x, reading, option, self.quality))}
        self._firsts = {name: dict[str, str]() for name in self._advice}
        self._changing: dict[str, str] = {}  # for each of those that does, such a tag
        self._spellings: dict[str, str] = {}
        self._option, self._live = option, base.live
        self._time = list(filter(None, map(base.find, parts(reading.time or ()))))
        self._device = base.find(reading.by[0]) if reading.by else None
        named = {*self._time, *map(base.find, parts([*reading.of_labels, *reading.ignore]))}
        self._further = [name for name in unread if name not in named]
        self.begin()

    @property
    def taken(self) -> list[str]:
        return [*self.columns, *filter(None, [self.quality])]

    @property
    def notes(self) -> list[str]:
        counts = [f"{printable(x) or 'empty'} {n:,}" for x, n in self._poor.most_common(5)]
        note = f"Readings taken as missing for their {self.quality!r}: {', '.join(counts)}."
        changing = [
            f"{name!r} was not read, but it changes within {tag!r}; {self._advice[name]}."
            for name, tag in self._changing.items()
        ]
        blanks = ", ".join(f"{printable(x)} {n:,}" for x, n in self._undetected.most_common(10))
        blank = f"Blank beside {NOT_DETECTED!r} with no plain limit, so taken as missing: {blanks}."
        return [*[note] * bool(counts), *[blank] * bool(blanks), *changing]

    def begin(self) -> None:
        """Count from the table's start."""
        self._poor, self._any_good = Counter[str](), False
        self._undetected = Counter[str]()
        self._splits = Splits(self._further, self._time, self._device)
        self._lines = self._checked = 0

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
        further = [name for name in self._further if name in chunk.cells]
        values, unknown = undetected(chunk, self.columns[-1], further)
        self._undetected.update(tags[row] for row in unknown)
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
        for name in [name for name in self._firsts if name not in self._changing]:
            firsts = self._firsts[name]
            for tag, cell in dict.fromkeys(zip(tags, chunk.cells[name], strict=True)):
                if (had := firsts.setdefault(tag, cell)) != cell and key(had) != key(cell):
                    self._changing.setdefault(name, tag)
        self._splits.add(chunk, tags, values)
        self._lines += len(tags)
        if self._live and self._lines > 1.1 * self._checked + 50:  # a pipe may never end
            self.check_splits()
        return values

    def check_splits(self) -> None:
        """Refuse a further column by which one tag's values plainly differ."""
        self._checked = self._lines
        for name, difference in self._splits.found():
            columns = ",".join([name, *self.columns])
            raise Place(self._file, column=name).error(
                f"{difference}; to keep only some lines, give --quality {name!r} with --good; to "
                f"make a tag of each kind, give {self._option} {shlex.quote(columns)}; "
                f"if it makes no difference, give --disregard {name!r}"
            )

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
            if not _same_unit(had := self._units.setdefault(tag, unit), unit):
                raise Place(self._file, line, self._unit).error(
                    f"{tag!r} is in {unit.strip()!r} here, and in {had.strip()!r} above; "
                    "units are not converted, so write it in one unit, or keep one with "
                    f"--quality {self._unit!r} and --good"
                )


def _same_unit(one: str, other: str) -> bool:
    """Letter case matters only where it tells milli from mega, as in mW and MW."""
    prefixes = {match[1] for unit in (one, other) if (match := _PREFIXED.match(unit.strip()))}
    return key(one) == key(other) and len(prefixes) < 2


def _advice(name: str, reading: Reading, option: str, quality: str | None) -> str:
    """What to do about a column of this name, if it may be needed."""
    if _DEVICE_NAME.fullmatch(key(name)) and not reading.by:
        return f"if it tells series apart, put it first in {option}, or give --by {name}"
    if _QUALITY_NAME.fullmatch(key(name)) and quality is None:
        return f"if it marks bad readings, give --quality {name} with --good"
    return ""
