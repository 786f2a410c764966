"""The conditions of format 2, which had no arithmetic, so that a name could hold any sign."""

import re

from leastaction.archive.schema import Record

_WORD = r"(?!(?:and|or|not)(?![^\s()<>=!≤≥≠`'\"]))[^\s()<>=!≤≥≠`'\"]+"
_PARTS = re.compile(
    rf"`[^`]*`|'[^']*'|\"[^\"]*\"|(?P<bare>{_WORD}(?:\s+{_WORD})*)|and|or|not", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+−]? ?(\d+\.?\d*|\.\d+)([eE][-+−]?\d+)?")
_LEADING_SIGN = re.compile(r"(^|\s)[-+−*/^]")


def migrated(source: Record | None) -> Record | None:
    """A run's notes, with backticks round each name that would now be read as arithmetic."""
    if not (source and (source.get("reading") or {}).get("valid_when")):
        return source
    condition = _PARTS.sub(_quoted, source["reading"]["valid_when"])
    return source | {"reading": source["reading"] | {"valid_when": condition}}


def _quoted(part: re.Match[str]) -> str:
    name = part["bare"] and not _NUMBER.fullmatch(part[0])
    return f"`{part[0]}`" if name and _LEADING_SIGN.search(part[0]) else part[0]
