"""The numbers that instruments and loggers write for "no reading"."""

import re

import numpy as np
from numpy.typing import NDArray

from leastaction.native.compiler import kernel
from leastaction.native.state import Floats

# No measurement is one of these: nines, the ends of the ranges of whole numbers, and numbers about
# as large as the largest of single precision, which is 3.4e38.
_NEVER = (-9999.0, -99999.0, -999999.0, -32768.0, -(2.0**31), 2.0**31 - 1, 2.0**32 - 1)
_HUGE = 1e30, 1e39

# A measurement may well be one of the others: these, such ends in tenths or hundredths, nines such
# as -7999, a repeated digit, or 1e20.
_ENDS = -(2**15), 1 - 2**15, 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1
_OFTEN = {-99, -200, -127, -1000, -9998, -10000, -1e5, -1e6, -32760, *_NEVER}
_OFTEN |= {end / parts for end in _ENDS for parts in (1, 10, 100)}
_PATTERN = re.compile(r"-?(\d?9{3,}(\.9+)?|99\.9+|(\d)\3{2,}(\.\3+)?|[\d.]+e\+[2-9]\d)")


@kernel
def is_code(value: float) -> bool:
    """Whether a value can never be a measurement, so that a model takes it for missing."""
    if not abs(value) >= 9999.0:
        return False
    return value in _NEVER or _HUGE[0] <= abs(value) <= _HUGE[1]


def are_codes(values: Floats) -> NDArray[np.bool_]:
    """The same for each of an array's values."""
    sizes = np.abs(values)
    found: NDArray[np.bool_] = np.isin(values, _NEVER) | ((sizes >= _HUGE[0]) & (sizes <= _HUGE[1]))
    return found


def may_be_code(value: float) -> bool:
    """Whether a value looks like a code, so that one far from the others is worth a remark."""
    return value in _OFTEN or _PATTERN.fullmatch(f"{value:.7g}") is not None
