"""Cells to numbers, a whole column at a time."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from leastaction.codes import may_be_code
from leastaction.engine.loop import LARGEST
from leastaction.errors import InputError
from leastaction.tables.chunk import Column
from leastaction.tables.place import quoted
from leastaction.tables.typed import Number, typed_values
from leastaction.tables.values.dates import is_date

_MISSING = {"", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "\\n", "#n/a", "#nv"}
_MISSING |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
# These could be classes or categories, so they are missing only among numbers.
_BLANK = _MISSING | {"none", "nil", "missing", "-", "--", "---", "–", "—", "?", "."}
_STATUSES = {"unavailable", "i/o timeout", "bad input", "no data", "no sample", "pt created"}
_STATUSES |= {"comm fail", "scan off", "calc failed", "intf shut", "not connect", "configure"}
_AS_NAN = {spelling: "nan" for word in _BLANK for spelling in (word, word.upper(), word.title())}
PLAINLY_MISSING = list(_AS_NAN)
_TRUTH = {"true": 1.0, "false": 0.0}

_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{other}'’ \xa0\u202f]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_PLAIN = re.compile(r"-?\d{1,99}(\.\d*)?")
_SHORT = re.compile(r"\s*(-?[1-9]\d{0,2})(\s?[^\d\s.,]\D*)?\s*")
_NUMERIC = re.compile(
    r"[\W]{0,3}\d[\d\W]*([eE][-+]?\d+)?|\W{0,3}\d+([.,]\d+ ?| |°)[^\d\s]\S{0,5}"
    r"|\W{0,3}\d[\d,.]*[.,]\d+\s?[^\d\s.,]\S{0,11}( [%‰]|(?<=°) [CFK])?"
)
_AMOUNT = re.compile(
    r"""'?(?:(?P<below><=?|[≤≦＜])|(?P<above>>=?|[≥≧＞]))?\s*(?P<sign>[-+−]?)(?P<currency>[$€£¥]\s?)?
    (?P<digits>[.,]?\d(?:[\d.,'’]|[\ \xa0\u202f](?=\d{3}))*(?:[eE][-+]?\d+)?)
    \s*(?P<unit>(?:[^\W\d_]|[%‰°℃℉$€£¥]|[/(\[](?=\D)|(?<=\s)1/(?=[^\W\d_]))
    [^\s<>=]{0,15}(?:\ (?:/\ |per\ )?(?:[^\W\d]|[%‰])\S{0,5})?)?""",
    re.VERBOSE,
)
# A status has no digits, unless they are plainly its code. A row of totals is no status.
_WORD = re.compile(
    r"(\[-?\d+\] ?)?(?!\W*(total|sum|mean|average|inf|infinity)\W*$)[^\d]*[^\W\d_][^\d]*"
    r"|(err(or)?|fault|alarm)\W{0,2}\d+[)\]]?|[*#?/_-]{2,}|-?1[.,]#(ind|qnan|snan)0*",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[%‰]|pp[mbt]|(°|deg) ?[cfk]|[mk]?(pa|barg?)|psi[ag]?"
    r"|([mμunk]?(g|l|mol|s|eq)|m3|t|cfu|mpn) ?/ ?(\d* ?[mdk]?[lg]|c?m3?|h|s|min|d)( .*)?"
)


class Amount(NamedTuple):
    number: str
    unit: str
    below: bool  # it is a limit, as in <50
    above: bool  # as in >2419.6


def amount(cell: str) -> Amount | None:
    """A number apart from what is written around it, such as a spreadsheet's apostrophe."""
    if (match := _AMOUNT.fullmatch(cell.strip())) is None:
        return None
    unit = normalize("NFKC", (match["currency"] or "") + (match["unit"] or "")).replace(" ", "")
    digits = match["sign"].replace("−", "-") + match["digits"]
    return Amount(digits, unit, bool(match["below"]), bool(match["above"]))


def is_garbled(cell: str) -> bool:
    """Whether it has a digit, and yet is neither a number nor a status."""
    try:
        float(cell)
    except ValueError:
        found = amount(cell)
        unread = found is None or not is_finite_number(found.number)
        return unread and any(map(str.isdigit, cell)) and not is_word(cell)
    return False


def is_status(cell: str) -> bool:
    """Whether it is a historian's word for no reading, which says nothing of its column's kind."""
    return cell.strip().casefold() in _STATUSES


def is_unit(cell: str) -> bool:
    """Whether it is plainly a unit of measure, such as `mg/l`."""
    return _UNIT.fullmatch(normalize("NFKC", cell).strip().casefold()) is not None


def is_word(cell: str) -> bool:
    """Whether it is a status such as `I/O Timeout`, and no number, not even a garbled one."""
    return _WORD.fullmatch(cell.strip()) is not None and not is_truth(cell)


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in _BLANK


def looks_numeric(cell: str) -> bool:
    """Whether it is meant as a number, even one that cannot be read, such as `12 kW` or `(3)`."""
    return _NUMERIC.fullmatch(cell.strip()) is not None


def is_value(cell: str) -> bool:
    return looks_numeric(cell) or is_date(cell)


def is_truth(cell: str) -> bool:
    return cell.strip().casefold() in _TRUTH


def number(cell: str, decimal: str = ".") -> float | None:
    """The cell's value: NaN if it is missing, None if it is no number."""
    if is_blank(cell):
        return math.nan
    if isinstance(cell, Number):
        return float(cell)
    text = cell.strip().replace("−", "-")
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    if "_" in text or (decimal == "," and "." in text):  # Python would read 2024_01 as 202401
        return None
    try:
        return float(text.replace(decimal, "."))
    except ValueError:
        return None


def rough_number(cell: str) -> float:
    """Its value by either decimal mark, or 0, for a guess that comes before the mark is known."""
    return number(cell) or number(cell, ",") or 0


def is_finite_number(cell: str) -> bool:
    if _PLAIN.fullmatch(cell):
        return True
    return any(math.isfinite(x) for x in (number(cell), number(cell, ",")) if x is not None)


def find_decimal(columns: Iterable[Column], usual: str | None) -> str | None:
    """The mark of the first number that can be read in only one way. None if there is no mark.

    If there are only numbers such as 1.057 it is the point, unless whole ones stand beside them.
    """
    doubt, pointed, whole = None, dict[str, InputError](), set[str]()
    for column in columns:
        if (values := typed_values(column.cells, "iuf")) is not None:
            if (np.floor(values) < values).any():
                return "."
            continue
        if usual != "." and column.name not in whole and any(map(_is_short, set(column.cells))):
            whole.add(column.name)
        for row, bare, by_point, by_comma in _marked(column.cells):
            if by_point is None or by_comma is None:
                return "," if by_point is None else "."
            if "," in bare:
                doubt = doubt or _either_mark(column, row, "comma")
            elif usual == ".":
                return "."
            elif column.name not in pointed:
                pointed[column.name] = _either_mark(column, row, "point")
    if doubt := doubt or next((pointed[name] for name in pointed if name in whole), None):
        raise doubt
    return "." if pointed else None


def _marked(cells: Sequence[str]) -> Iterator[tuple[int, str, float | None, float | None]]:
    """The numbers that the decimal mark matters to: each one's row, digits and two values."""
    text = "".join(cells)
    for row, cell in enumerate(cells if "." in text or "," in text else ()):
        bare = found.number if (found := amount(cell)) else cell
        by_point, by_comma = number(bare), number(bare, ",")
        if by_point != by_comma and not is_blank(cell) and looks_numeric(cell):
            yield row, bare, by_point, by_comma


def _is_short(cell: str) -> bool:
    """Whether it is a whole measurement below 1,000, and so would have no mark of thousands."""
    found = _SHORT.fullmatch(cell)
    return found is not None and not may_be_code(float(found[1]))


def _either_mark(column: Column, row: int, mark: str) -> InputError:
    return column.place(row).error(
        f"the {mark} in {quoted(column.cells[row])} could mark decimals or thousands; "
        "give --decimal , or --decimal ."
    )


class Numbers:
    """Reads numbers with one decimal mark, and the user's own spellings of missing."""

    def __init__(self, decimal: str | None, na: Sequence[str]) -> None:
        self._decimal = decimal or "."
        lists = (word for word in na if not is_finite_number(word))  # such as -200,-999
        na = [*na, *(part for word in lists for part in word.split(","))]
        self._words = {word.strip().casefold() for word in na}
        values = (number(word, self._decimal) or number(word) for word in na)
        self._values = [value for value in values if value is not None]
        with np.errstate(over="ignore"):  # as a column of single precision holds them
            single = np.array(self._values, np.float32).tolist()
        self._values += [x for x in single if x and math.isfinite(x)]

    def is_na(self, cell: str) -> bool:
        """Whether --na names it. A number matches however it is written."""
        named = cell.strip().casefold() in self._words
        return named or (bool(self._values) and number(cell, self._decimal) in self._values)

    def read(self, column: Column, advice: str = "") -> NDArray[np.float64]:
        """The column's values, NaN where missing. `advice` ends the message about a text cell."""
        try:
            values = self._plain(column)
        except ValueError:
            values = self._cell_by_cell(column, advice)
        if (huge := np.abs(values) > LARGEST).any():
            row = int(huge.argmax())
            cell = column.cells[row].strip()
            fault = "infinite" if np.isinf(values[row]) else f"beyond ±{LARGEST:g}"
            raise column.error(row, f"{quoted(cell)} is {fault}; {if_missing(cell)}")
        return values

    def _plain(self, column: Column) -> NDArray[np.float64]:
        """The quick way. Raises ValueError unless each cell is a bare number or plainly missing."""
        typed = typed_values(column.cells, "iuf")
        values = self._parsed(column.cells) if typed is None else typed.astype(float)
        for value in self._values:
            values[values == value] = np.nan
        return values

    def _parsed(self, cells: Sequence[str]) -> NDArray[np.float64]:
        text = "\0".join(cells)
        if "_" in text or (self._decimal == "," and "." in text):
            raise ValueError
        if self._decimal == ",":
            cells = text.replace(",", ".").split("\0")
        return np.fromiter(map(float, map(_AS_NAN.get, cells, cells)), float, len(cells))

    def _cell_by_cell(self, column: Column, advice: str) -> NDArray[np.float64]:
        values = {
            cell: math.nan if self.is_na(cell) else self._value(column, cell, cell, advice)
            for cell in dict.fromkeys(column.cells)
        }
        return np.fromiter(map(values.get, column.cells), float, len(column.cells))

    def _value(self, column: Column, cell: str, text: str, advice: str) -> float:
        """That of the `text` within a cell."""
        value = number(cell if isinstance(cell, Number) else text, self._decimal)
        if value is None and (value := _TRUTH.get(text.strip().casefold())) is None:
            cause = f"is not a number; {if_missing(cell)}{advice}"
            if is_finite_number(text):
                cause = f"lacks the file's decimal mark {self._decimal!r}; see --decimal"
            raise column.error(column.cells.index(cell), f"{quoted(cell)} {cause}")
        return value


def if_missing(cell: str) -> str:
    return f"if it means missing, give --na {quoted(cell.strip())}"
