"""An answer ends with its *flags*: its status, how many inputs are to blame, and the first few."""

from leastaction.mixture.inputs import signs
from leastaction.mixture.inputs.signs import FAULT, FROZEN, MISSING
from leastaction.mixture.reader import RowReader
from leastaction.mixture.trials import SHIFT
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats

OK, STALE, UNTRAINED, NOVEL, SUSPECT, IS_FROZEN, IS_MISSING = range(7)  # in order of gravity
STATUS, BLAMED, FIRST_BLAMED, FLAGS = 0, 1, 2, 8

# An input is blamed as CAUSES times its number plus a cause, which is a fault or one of these.
PINNED, UNTESTED, CAUSES = range(MISSING + 1, MISSING + 4)  # the first is frozen far away


@kernel
def raise_flags(flags: Floats, reader: RowReader, error: float) -> None:
    """Raise them for the row last read. The usual error is in the target's deviations."""
    inputs, odd = reader.odds.size, 0
    for i in range(inputs):
        odd += _cause(reader, i) > 0
    if not odd:
        return
    least, most = reader.watch.least_influence(error), odd >= max(0.5 * inputs, 2.0)
    for i in range(inputs):
        said, cause = reader.signs[i], _cause(reader, i)
        matters = most or reader.watch.stake(i, reader.deviations[i]) > least
        if cause == UNTESTED:  # the labels may not have had the chance to show that it matters
            matters |= reader.watch.is_unknown(i) or (said[FAULT] > 0.0 and reader.is_cleared(i))
        elif cause:
            matters |= reader.trials.table[reader.trials.find(i, said), SHIFT] != 0.0
        if cause and matters:
            _blame(flags, i, cause)


@kernel
def _cause(reader: RowReader, i: int) -> int:
    """An input's fault, unless it is cleared or is a believed leap; or else that it is new."""
    said = reader.signs[i]
    if not said[FAULT] > 0.0 or reader.is_cleared(i):
        return UNTESTED if reader.is_new(i) else 0
    if said[FAULT] == signs.LEAPT and reader.odds[i] > 0.0 and reader.is_new(i):
        return UNTESTED
    return PINNED if said[FAULT] == FROZEN and said[signs.WAY] > signs.WITHIN else int(said[FAULT])


@kernel
def _blame(flags: Floats, i: int, cause: int) -> None:
    status = IS_MISSING if cause == MISSING else IS_FROZEN if cause == FROZEN else SUSPECT
    flags[STATUS] = max(flags[STATUS], NOVEL if cause == UNTESTED else status)
    count = int(flags[BLAMED])
    for k in range(FIRST_BLAMED, min(FIRST_BLAMED + count, FLAGS)):
        if flags[k] == CAUSES * i + cause:  # another head has blamed it
            return
    if FIRST_BLAMED + count < FLAGS:
        flags[FIRST_BLAMED + count] = CAUSES * i + cause
    flags[BLAMED] = count + 1
