"""A request's JSON objects as columns, which are then read as a file's are."""

import difflib
import json
import logging
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from leastaction.serve import limits
from leastaction.serve.limits import RefusalError
from leastaction.tables.chunk import Chunk
from leastaction.tables.formats.header import MOST_COLUMNS
from leastaction.tables.formats.text import flat
from leastaction.tables.partitions import device_in, parted
from leastaction.tables.place import quoted
from leastaction.tables.spelling import find, key
from leastaction.tables.typed import Number
from leastaction.tables.values.cells import is_missing

Objects = list[dict[str, Any]]

_log = logging.getLogger("leastaction")

_SUSPECT = re.compile(r"\\u(0000|[dD][89a-fA-F])")
_UNFIT = re.compile("[\0\ud800-\udfff]")
_PLAIN = {str, Number, type(None)}
_LIKENESS = 0.8  # of a key to a name, from which it is taken for a misspelling


def parsed(body: bytes, most: int, noun: str) -> Objects:
    """A list of flat objects, or one alone. Numbers are left for the converter to parse."""
    if len(body) > limits.BODY:
        raise limits.too_large("bytes", limits.BODY)
    try:
        text = body.decode("utf-8-sig")
        given = json.loads(text, parse_float=Number, parse_int=str, parse_constant=str)
        objects = [given] if isinstance(given, dict) else given
        if not isinstance(objects, list):
            raise RefusalError(f"send a list of objects, one for each of the {noun}")
        if len(objects) > most:
            raise limits.too_large(noun, most)
        objects = [_flat(each, row) for row, each in enumerate(objects)]
    except (ValueError, RecursionError) as error:
        raise RefusalError(f"this is not JSON in UTF-8 ({error})") from None
    if _SUSPECT.search(text):
        for row, each in enumerate(objects):
            if _UNFIT.search("".join([*each, *filter(None, each.values())])):
                raise RefusalError("it holds a NUL or half of a surrogate pair", row)
    return objects


def keys_of(objects: Objects) -> tuple[str, ...]:
    """All of them, in the order in which they first appear."""
    keys = dict.fromkeys(objects[0])
    for each in objects[1:]:
        if not each.keys() <= keys.keys():
            keys.update(dict.fromkeys(each))
    if len(keys) > MOST_COLUMNS:
        raise limits.too_large("keys", MOST_COLUMNS)
    if len(keys) * len(objects) > limits.BODY:
        raise limits.too_large("cells", limits.BODY)
    return tuple(keys)


class ObjectColumns:
    """Finds these columns among objects' keys. One that an object lacks is missing there.

    `spellings` has the other keys that a column may go by. Keys that are none of these are passed
    over, unless an object has one in place of a `guarded` column that it resembles.
    """

    def __init__(
        self,
        names: Sequence[str],
        guarded: Sequence[str],
        spellings: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self._names = {name: [*(spellings or {}).get(name, ()), name] for name in names}
        self.names, self._guarded = names, guarded
        self._matched = lru_cache(16)(self._match)

    def chunk(self, objects: Objects) -> Chunk:
        found, doubted = self._matched(keys_of(objects))
        for stray, name in doubted:
            for row, each in enumerate(objects):
                if stray in each and not any(own in each for own in found[name]):
                    raise RefusalError(_in_place_of(stray, name), row)
        cells = {name: _cells(objects, own) for name, own in found.items()}
        return Chunk(limits.REQUEST, cells, range(len(objects)))

    def check_some(self, objects: Objects, names: Sequence[str], noun: str) -> None:
        """Refuse an object that has none of these columns, not even as null."""
        found = self._matched(keys_of(objects))[0]
        wanted = [own for name in names for own in found[name]]
        for row, each in enumerate(objects):
            if each.keys().isdisjoint(wanted):
                raise RefusalError(f"it has none of the {noun}, such as {names[0]!r}", row)

    def strays(self, given: dict[str, Any], names: Sequence[str]) -> list[str]:
        """An object's keys that are none of these columns."""
        found = self._matched(tuple(given))[0]
        return [each for each in given if not any(each in found[name] for name in names)]

    def _match(self, keys: tuple[str, ...]) -> tuple[dict[str, list[str]], list[tuple[str, str]]]:
        """Each column's keys, and the strays with the columns that they resemble."""
        owners = {x: name for name, spellings in self._names.items() for x in spellings}
        owners |= {name: name for name in self._names}
        found: dict[str, list[str]] = {name: [] for name in self._names}
        guarded, doubted = {key(name): name for name in self._guarded}, []
        for each in keys:
            if (spelling := find(each, owners)) is not None:
                found[owners[spelling]].append(each)
                continue
            if whole := next((name for name in self._names if each.startswith(f"{name}.")), None):
                doubted.append((each, whole))
                continue
            pass_over(each)
            near = difflib.get_close_matches(key(each[: limits.NAME]), guarded, 1, _LIKENESS)
            doubted += [(each, guarded[name]) for name in near]
        return found, doubted


def by_device(chunk: Chunk, by: Sequence[str]) -> dict[str, Chunk]:
    """Each device's rows. With no column of devices, all are those of the empty name."""
    if not by:
        return {"": chunk}
    devices = list(map(device_in, chunk.cells[by[0]]))
    for row, name in enumerate(devices):
        check_device(name, by[0], row)
    return parted(chunk, devices)


def check_device(name: str | None, column: str, row: int | None = None) -> None:
    if name is None or is_missing(name):
        raise RefusalError(f"the device's name, {column!r}, is missing", row)
    if len(name) > limits.NAME:
        raise RefusalError(f"a device's name has at most {limits.NAME} characters", row)


def _in_place_of(stray: str, name: str) -> str:
    if stray.startswith(f"{name}."):
        return f"{name!r} holds a list or an object, and not one value"
    return (
        f"there is no column {quoted(stray)}; did you mean {name!r}? If not, send {name!r} too, "
        "as null if it has no value; for a tag with a new name, see `leastaction edit --rename`"
    )


def _flat(given: Any, row: int) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise RefusalError("it is not an object with the columns' names", row)
    return given if set(map(type, given.values())) <= _PLAIN else dict(flat(given, ""))


def _cells(objects: Objects, keys: Sequence[str]) -> list[str]:
    if len(keys) == 1:
        return [each.get(keys[0]) or "NA" for each in objects]
    cells = []
    for row, each in enumerate(objects):
        values = {each[own] for own in keys if each.get(own)}
        if len(values) > 1:
            raise RefusalError(f"{' and '.join(map(quoted, keys))} are one column", row)
        cells.append(values.pop() if values else "NA")
    return cells


_told: set[str] = set()


def pass_over(name: str) -> None:
    """Say, once, that a key or a tag is not read."""
    if (name := name[: limits.NAME]) not in _told and len(_told) < 100:
        _told.add(name)
        _log.warning("%s is none of the model's columns, and is ignored", quoted(name))
