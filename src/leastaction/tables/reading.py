"""How a table is read: the user's choices, and then what the file settled."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from leastaction.errors import InputError
from leastaction.tables.condition import parse

_SECONDS = {"ms": 1e-3, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
_SECONDS |= {"w": 604800, "week": 604800}
_PART = r"(\d+(?:\.\d+)?|\.\d+) *([a-z]+) *"


@dataclass(frozen=True)
class Reading:
    """Plain data: `Reading(**json.loads(json.dumps(asdict(reading))))` is equal to it.

    None leaves a choice to the file. `Table.reading` has them filled in, and a table that is
    opened with it gives the same inputs under the same names.
    """

    targets: list[str]
    time: list[str] | None = None  # empty if rows are one unit apart
    inputs: list[str] | None = None
    ignore: list[str] = field(default_factory=list)
    by: list[str] = field(default_factory=list)  # the column that names each row's device
    task: str | None = None
    classes: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)  # categories even where they are numbers
    calendar: bool = False
    label_time: list[str] = field(default_factory=list)
    sample_time: list[str] | None = None  # the time in a separate table of labels
    delay: str | None = None
    time_format: str | None = None
    timezone: str | None = None
    na: list[str] = field(default_factory=list)
    decimal: str | None = None
    separator: str | None = None  # these three stay as given, as each file shows its own
    encoding: str | None = None
    sheet: str | None = None
    sort: bool = False
    skip_bad_rows: bool = False
    valid_when: str | None = None  # the condition that a row of a running plant meets
    weight: str | None = None  # the column of the labels' weights
    sample_window: str | None = None  # the length of every composite, or the column of the lengths
    status: bool | None = None  # whether the predictions show each row's status
    long: list[str] = field(default_factory=list)  # a long table's columns of tags and of values
    labels_long: list[str] = field(default_factory=list)  # the same in a separate table of labels
    quality: str | None = None  # the column that says whether a long table's reading is good
    good: list[str] = field(default_factory=list)
    every: str | None = None  # the step of the grid on which tags hold their values
    names: list[str] = field(default_factory=list)  # in place of a header
    table: str | None = None  # these two choose the rows of a database
    query: str | None = None
    # Only a table fills these in.
    settled: bool = False  # names are kept as they stand here, however a file spells them
    numeric: list[str] = field(default_factory=list)  # the inputs that have shown a number
    categories: dict[str, list[str]] = field(default_factory=dict)  # in order of appearance
    units: dict[str, str] = field(default_factory=dict)  # that a column's cells have had
    held: dict[str, Any] = field(default_factory=dict)  # by device, where a long table's tags stood

    def __post_init__(self) -> None:
        if self.delay is not None and self.label_time:
            raise InputError("--delay and --label-time both say when a label is known; give one")
        if self.classes and self.task == "regression":
            raise InputError("--classes does not go with --task regression")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes . or , and not {self.decimal!r}")
        if self.delay is not None:
            duration(self.delay)
        if self.valid_when is not None:
            parse(self.valid_when)
        if self.every is not None and not duration(self.every, "--every")[0]:
            raise InputError("--every takes a time of more than 0, such as 1min")
        if self.table is not None and self.query is not None:
            raise InputError("--table and --query both choose the rows of a database; give one")

    @property
    def window_column(self) -> str | None:
        """What --sample-window names, unless it is a length."""
        try:
            duration(self.sample_window or "")
        except InputError:
            return self.sample_window
        return None

    @property
    def of_labels(self) -> list[str]:
        """The columns that hold the labels, or say something of them."""
        more = [name for name in (self.weight, self.window_column) if name is not None]
        return [*self.targets, *self.label_time, *more]

    def without_labels(self) -> "Reading":
        return replace(self, targets=[], label_time=[], delay=None, weight=None, sample_window=None)

    def of_times_alone(self) -> "Reading":
        return replace(self.without_labels(), inputs=[], calendar=False, valid_when=None)


def duration(text: str, option: str = "--delay") -> tuple[float, bool]:
    """A time in seconds and True if it has units, as `1h30m` has; else its number and False."""
    text = text.strip().lower()
    if re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?", text):
        return float(text), False
    parts = [
        (float(count), _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s"), 0))
        for count, unit in re.findall(_PART, text)
    ]
    if not re.fullmatch(f"({_PART})+", text) or not all(unit for _, unit in parts):
        raise InputError(f"{option} takes a time such as 90s, 2h, 1h30m or 3d, not {text!r}")
    return sum(count * unit for count, unit in parts), True
