"""The JSON that gateways send, as the service's own rows, labels and readings.

Numbers are kept as they were written. Whatever is not understood here is left for the service.
"""

import json
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from leastaction.serve import limits
from leastaction.serve.limits import RefusalError
from leastaction.tables.formats.text import flat
from leastaction.tables.place import quoted
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import find
from leastaction.tables.typed import Number
from leastaction.tables.values.forms import epoch_unit
from leastaction.tables.values.times import EPOCHS

Record = dict[str, Any]

# Keys without their case and punctuation, from the most trusted.
_TIMES = (
    *("time", "sourcetimestamp", "sourcetime", "sampletime", "timestamp", "ts", "t", "datetime"),
    *("eventtime", "timestampms", "timems", "tsms", "epoch", "unixtime", "servertimestamp"),
)
_PLAIN_TIMES = "time", "timestamp", "datetime", "t", "epoch", "unixtime"  # as in a file
_VALUES = "value", "v", "val", "payload"
_WRAPPERS = "fields", "values", "payload"  # of an object with a value for each tag
_BATCHES = "metrics", "values", "payload"  # of a list of objects

_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_NUMBER = re.compile(r"\d{1,20}(\.\d+)?([eE]\+?\d\d?)?")
_BAD = re.compile(r"^(status)?(bad|uncertain)|\(0x[4-9a-f][0-9a-f]{7}\)", re.IGNORECASE)
_UNCERTAIN = 2**30  # the least of OPC UA's status codes that is not good
_YEAR = 366 * 86400
_FORM = 'a reading is a value alone, or an object with "value" and "time"'


class TagReading(NamedTuple):
    device: str
    tag: str
    sent: Record


class Dialects:
    """`since_1970` says that a model's counted times are real dates, and not an uptime."""

    def __init__(self, reading: Reading, label_time: str, since_1970: bool) -> None:
        self._reading, self._label_time, self._since_1970 = reading, label_time, since_1970
        self._columns = [*reading.measured, *reading.watched, *reading.of_labels, *reading.by]

    def objects(self, body: bytes, rows: bool) -> bytes:
        """Rows, or else labels or retractions. A body that needs no change is not written anew."""
        try:
            given = _parsed(body)
            found = [self._object(each, rows) for each in self._records(given, rows)]
            return body if found in (given, [given]) else written(found).encode()
        except (ValueError, RecursionError):  # the service says what is wrong with it
            return body

    def readings(self, body: bytes, topic: str) -> list[TagReading]:
        """In the order of time. `topic` is what follows `tags/`."""
        try:
            given = _parsed(body)
        except UnicodeError:
            raise RefusalError("a reading must be text in UTF-8") from None
        except (ValueError, RecursionError):  # it is a value as it stands
            given = body.decode()
        device, _, tag = topic.partition("/") if self._reading.by else ("", "", topic)
        each_one = self._unbatched(given)
        if isinstance(given, list) and not all(isinstance(each, dict) for each in given):
            raise RefusalError(_FORM)
        found = [x for each in each_one for x in self._readings(each, device, tag)]
        if len(found) > limits.ROWS:
            raise limits.too_large("readings", limits.ROWS)
        if len({x.tag for x in found}) == 1 and self._has(tag) and not self._has(found[0].tag):
            found = [x._replace(tag=tag) for x in found]
        found.sort(key=lambda x: time_order(x.sent.get("time")))
        return found

    def _readings(self, given: Any, device: str, tag: str) -> list[TagReading]:
        if not isinstance(given, dict):
            return [TagReading(device.strip(), tag, {"value": given})]
        record = self._unwrapped(given)
        value = _key(record, _VALUES)
        if value and value != "value" and self._has(value) and not tag and "id" not in record:
            value = None  # it is a tag's name, such as V
        if self._reading.by and (by := find(self._reading.by[0], record)):
            device = device or str(record[by])
        names = (self._reading.quality or "", limits.CONFIRMATION)
        sent = {own: record[own] for name in names if name and (own := find(name, record))}
        values = {x: y for x, y in record.items() if self._has(x) and not find(x, self._reading.by)}
        if value and not (values and "fields" in given):
            name = record.get("id", record.get("topic", given.get("name", tag)))
            by_topic = self._has(tag) and not record.keys() >= {"id", "v"}
            values = {tag if by_topic else str(name): record[value]}
        if not values and record is given:
            raise RefusalError(_FORM)
        values = values or {x: y for x, y in record.items() if not _key([x], _TIMES)}
        rest = {x: y for x, y in record.items() if x not in (value, *values)}
        if (own_time := self._time_of(rest)) != "now":
            sent["time"] = own_time
        bad = self._is_bad(record)
        return [
            TagReading(device.strip(), name, sent | {"value": None if bad else _inner(own)})
            for name, own in values.items()
            if name not in self._reading.by
        ]

    def _time_of(self, record: Record) -> Any:
        """A reading's, or "now" if nothing in it may be its time."""
        spellings = [*map(_plain, (self._reading.time or [])[:1]), *_TIMES]
        if own := _key((x for x in record if record[x] is not None), spellings):
            return self._time(record[own])
        if _key(record, spellings):
            return None  # its sender does not know
        for name, cell in flat(record, ""):
            seconds = _seconds(cell)
            if _DATE.match(cell) or (seconds and abs(float(seconds) - time.time()) < _YEAR):
                raise RefusalError(
                    f'{quoted(name)} may be its time; if so call it "time", and if not add '
                    '"time": "now"'
                )
        return "now"

    def _records(self, given: Any, rows: bool) -> list[Any]:
        """Readings that name their tags, as Kepware's do, are gathered by their times."""
        records = self._unbatched(given)
        named = all(isinstance(x, dict) and x.keys() >= {"id", "v", "t"} for x in records)
        if not records or not named or self._has("v") or records in (given, [given]):
            return records
        records.sort(key=lambda x: time_order(x["t"]))
        one_row = rows and len({str(x["id"]) for x in records}) == len(records)
        found: dict[str, Record] = {}
        for each in records:
            row = found.setdefault("" if one_row else str(each["t"]), {})
            row |= {"time": each["t"], str(each["id"]): None if self._is_bad(each) else each["v"]}
        for row in found.values() if rows else ():
            if lacking := [x for x in self._reading.measured if not find(x, row)]:
                raise RefusalError(
                    f"its readings are no whole row, as they lack {quoted(lacking[0])}; "
                    "send them to the topic tags, with --every"
                )
        return list(found.values())

    def _object(self, given: Any, rows: bool) -> Any:
        if not isinstance(given, dict):
            return given
        record, reading = self._unwrapped(given), self._reading
        if record is not given and self._is_bad(record):
            record |= {x: None for x in record if self._has(x) and not find(x, reading.by)}
        times = [reading.time or []] + [reading.sample_time or []] * (not rows)
        if any(len(own) > 1 and all(find(x, record) for x in own) for own in times):
            return record
        wanted = self._label_time if not rows else next(iter(reading.time or ()), None)
        if wanted is None:  # a new model would not see a time in a number under most such keys
            own = _key(record, _TIMES)
            if own is None or own.casefold() in _PLAIN_TIMES or not _seconds(record[own]):
                return record
            wanted = "time"
        names = [wanted, *(own[0] for own in times if len(own) == 1)]
        own = next(filter(None, (find(x, record) for x in names)), None)
        others = {x: y for x, y in record.items() if y is not None and not self._has(x)}
        if own is None and (other := _key(others, _TIMES)):
            record, own = {wanted if x == other else x: y for x, y in record.items()}, wanted
        return record if own is None else record | {own: self._time(record[own])}

    def _unbatched(self, given: Any) -> list[Any]:
        if not isinstance(given, dict):
            return list(given) if isinstance(given, list) else [given]
        name = self._wrapper(given, _BATCHES, list)
        if name is None or not all(isinstance(each, dict) for each in given[name]):
            return [given]
        own = _key(given, _TIMES)  # Kepware's is when it was published
        return [x if not own or _key(x, _TIMES) else {own: given[own]} | x for x in given[name]]

    def _unwrapped(self, given: Record) -> Record:
        """Of what stands around the values, only times, qualities and columns are kept."""
        if (name := self._wrapper(given, _WRAPPERS, dict)) is None:
            return given
        inner: Record = given[name]
        around = given | (given["tags"] if isinstance(given.get("tags"), dict) else {})
        wanted = (
            "statuscode",
            _plain(limits.CONFIRMATION),
            *(() if _key(inner, _TIMES[:6]) else _TIMES),
        )
        return {x: y for x, y in around.items() if self._has(x) or _plain(x) in wanted} | inner

    def _wrapper(self, given: Record, names: Iterable[str], kind: type) -> str | None:
        """A model that learned from such JSON as it stands has columns such as `fields.a`."""
        for name in names:
            taken = any(x.partition(".")[0] == name for x in self._columns)
            if isinstance(given.get(name), kind) and not taken:
                return name
        return None

    def _is_bad(self, record: Record) -> bool:
        """By Kepware's `q`, or by OPC UA's status as Node-RED and Telegraf give it."""
        free = {x: y for x, y in record.items() if not self._has(x)}
        if self._reading.quality and find(self._reading.quality, record):
            return False
        status = str(_inner(free.get(_key(free, ["statuscode"]) or "")))
        quality = str(free.get("Quality"))
        return (
            free.get("q") is False
            or bool(_NUMBER.fullmatch(status) and float(status) >= _UNCERTAIN)
            or bool(_BAD.search(status) or ("(0x" in quality and _BAD.search(quality)))
        )

    def _time(self, cell: Any) -> Any:
        """A time since 1970, in any unit, as the model reads it."""
        form, seconds = self._reading.time_format, _seconds(cell)
        if not seconds or not form or re.fullmatch(r"number|clock|(%\w)+", form):
            return cell
        if form not in EPOCHS:
            since = timedelta(microseconds=round(seconds * 10**6))
            return (datetime(1970, 1, 1, tzinfo=UTC) + since).isoformat().replace("+00:00", "Z")
        if form == epoch_unit(float(cell)) or not self._since_1970:
            return cell
        return Number(f"{(seconds / Decimal(str(EPOCHS[form]))).normalize():f}")

    def _has(self, name: str) -> bool:
        return find(name, self._columns) is not None


def written(value: Any) -> str:
    """As JSON."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(x)}: {written(y)}" for x, y in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(written, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value)


def _parsed(body: bytes) -> Any:
    if len(body) > limits.BODY:
        raise limits.too_large("bytes", limits.BODY)
    text = body.decode("utf-8-sig")
    return json.loads(text, parse_float=Number, parse_int=Number, parse_constant=Number)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _key(keys: Iterable[str], spellings: Iterable[str]) -> str | None:
    plain = {_plain(each): each for each in keys}
    return next((plain[each] for each in spellings if each in plain), None)


def _inner(value: Any) -> Any:
    """OPC UA puts a value in an object, beside its type."""
    own = _key(value, ["value", "body", "code"]) if isinstance(value, dict) else None
    return value if own is None else value[own]


def _seconds(cell: Any) -> Decimal | None:
    """Since 1970, if it is of the size of such a time in some unit."""
    unit = isinstance(cell, str) and _NUMBER.fullmatch(cell) and epoch_unit(float(cell))
    return Decimal(cell) * Decimal(str(EPOCHS[unit])) if unit else None


def time_order(cell: Any) -> float:
    """Times that only the model can read stay as they came."""
    text = str(cell)
    try:
        if _NUMBER.fullmatch(text):
            return float(_seconds(text) or text)
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        return 0.0
