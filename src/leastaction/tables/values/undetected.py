"""Results that are blank because another cell of their line says that nothing was detected."""

import re
from collections.abc import Sequence

from leastaction.tables.chunk import Chunk
from leastaction.tables.spelling import key
from leastaction.tables.values.cells import is_blank, is_unit, rough_number

NOT_DETECTED = "Not Detected"

_SAYS_SO = re.compile(
    r"no[nt][ -]?detect(ed|able|s)?|undetected|n\.?d\.?|bdl|<|(< ?|below )(lo[dqr]|m?dl|rl)"
    r"|.*below .*(detection|quanti\w+|reporting).*|nicht nachweisbar|n\.n\."
)
_LIMIT_NAME = re.compile(r".*(detect|quanti|report).*li?mi?t.*|limit of .*|lo[dqr]|m?dl|m?rl|pql")


def undetected(chunk: Chunk, name: str, others: Sequence[str]) -> tuple[Sequence[str], list[int]]:
    """A column's cells, with `<limit` for such a blank, and the rows whose limit is not plain."""
    if not others:
        return chunk.cells[name], []
    cells, unknown = list(chunk.cells[name]), []
    blanks = set(filter(is_blank, set(cells)))
    for row in (row for row, cell in enumerate(cells) if cell in blanks):
        line = {other: chunk.cells[other][row].strip() for other in others}
        if any(_SAYS_SO.fullmatch(key(cell)) for cell in line.values()):
            limits = {x for other, x in line.items() if _LIMIT_NAME.fullmatch(key(other))}
            limits = {cell for cell in limits if rough_number(cell) > 0}
            if len(limits) == 1 and len(set(map(key, filter(is_unit, line.values())))) < 2:
                cells[row] = f"<{limits.pop()}"
            else:
                unknown.append(row)
    return cells, unknown
