"""How a table is read: the user's choices, and then what the file settled."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from leastaction.errors import InputError
from leastaction.options import (
    CommaList,
    Concerns,
    Group,
    Later,
    OneText,
    Period,
    ReadBy,
    Repeatable,
    Switch,
    choice,
    declared,
    option,
    period,
    single,
    split,
)
from leastaction.tables import formula
from leastaction.tables.spelling import column_keys, key, without

_SECONDS = {"ms": 1e-3, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
_SECONDS |= {"w": 604800, "week": 604800}
_PART = r"(\d+(?:\.\d+)?|\.\d+) *([a-z]+) *"

_TASKS = "regression", "classification"
_REPEATS = "held", "labels"

# The subcommands that take an option. By default they are those that learn: all but `predict`.
_ALL = "learn", "sweep", "predict", "serve"
_OF_FILES = "learn", "sweep", "predict"
_OF_LABEL_FILES = "learn", "sweep"
_OF_LABS = *_OF_LABEL_FILES, "serve"


def _keys_in_any_order(names: list[str]) -> list[str]:
    return sorted(column_keys(names))


def _formulas_in_any_order(texts: list[str]) -> dict[str, str]:
    return {key(name): formula.spelled(tree) for name, tree in map(formula.formula, texts)}


def duration(text: str, option: str = "this option") -> tuple[float, bool]:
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


def _length_or_column(text: str) -> tuple[float, bool] | str:
    try:
        return duration(text)
    except InputError:
        return key(text)


_ClassNames = Annotated[list[str], ReadBy(lambda value: list(filter(None, split(value))))]
_TaskName = Annotated[str, ReadBy(lambda value: choice(value, _TASKS))]
_RepeatsName = Annotated[str, ReadBy(lambda value: choice(value, _REPEATS))]
# A model's `run` takes arrays for these three, which is easily mistaken.
_WeightColumn = Annotated[str, single("the name of a column")]
_SampleWindow = Annotated[str, single("a length of time or the name of a column", period)]
_ConditionText = Annotated[
    str, single("a condition as text, such as 'feed > 10'", lambda value: str(value).strip())
]


@dataclass(frozen=True)
class Reading:
    """The options that say how a table is read, which a model's file keeps by these names.

    None leaves a choice to the file. `Table.reading` has them filled in, and a table that is
    opened with it gives the same inputs under the same names. The values are plain JSON data.
    """

    targets: Repeatable = option(
        "COL,...",
        "The column to predict, or several numeric ones, each with its own missing labels. A "
        "saved model knows them.",
        default=[],
        later=Later.REPEATS,
        meaning=column_keys,
        keyword="target",
        concerns=Concerns.LABELS,
    )
    # The list is empty if rows are one unit apart.
    time: Repeatable | None = option(
        "COL,...",
        "The time, in one column or several. Found if only one choice fits.",
        _ALL,
        later=Later.REPEATS,
        meaning=column_keys,
    )
    inputs: Repeatable | None = option(
        "COL,...",
        "The inputs; by default every column that has no other role.",
        later=Later.REPEATS,
        meaning=_keys_in_any_order,
    )
    ignore: Repeatable = option(
        "COL,...", "Columns that are not inputs.", default=[], later=Later.KEEPS
    )
    by: Repeatable = option(
        "COL",
        "The devices' names: one model for each.",
        _ALL,
        default=[],
        later=Later.REPEATS,
        meaning=column_keys,
        group=Group.FLEETS,
    )
    task: _TaskName | None = option(
        "|".join(_TASKS),
        "By default regression, if any label is a number.",
        later=Later.REPEATS,
        group=Group.LABELS,
        concerns=Concerns.LABELS,
    )
    classes: _ClassNames = option(
        "A,B,...",
        "The classes whose probabilities a pipe gets. Others are still learned, but a number "
        "among words is a bad row.",
        default=[],
        later=Later.EXTENDS,
        group=Group.LABELS,
        concerns=Concerns.LABELS,
    )
    categorical: Repeatable = option(
        "COL,...",
        "Inputs that are categories even where they hold numbers.",
        default=[],
        later=Later.REPEATS,
        meaning=_keys_in_any_order,
        group=Group.PLANT,
    )
    calendar: Switch = option(
        "",
        "Add the sine and cosine of the local time of day, week and year as inputs.",
        default=False,
        later=Later.REPEATS,
        group=Group.PLANT,
    )
    label_time: Repeatable = option(
        "COL,...",
        "When each label became known, in any order. An empty cell means at once.",
        default=[],
        later=Later.REPEATS,
        meaning=column_keys,
        group=Group.LABELS,
        concerns=Concerns.LABELS,
    )
    sample_time: Repeatable | None = option(
        "COL,...",
        "When each sample of --labels was taken. Found if only one choice fits.",
        _OF_LABS,
        group=Group.LABELS,
    )
    delay: Period | None = option(
        "2h",
        "How long every label takes to become known: 90s, 1h30m, 3d, or a number in the time's "
        "unit, which is seconds for dates.",
        later=Later.REPEATS,
        meaning=duration,
        group=Group.LABELS,
        concerns=Concerns.LABELS,
    )
    time_format: OneText | None = option(
        "FORM",
        "dmy, mdy, ymd or yymd; hhmm or hhmmss, alone or after one of those; s, ms, us or ns "
        "since 1970; excel, clock or number; or a % pattern.",
        _ALL,
        group=Group.READING,
    )
    timezone: OneText | None = option(
        "ZONE",
        "The zone of times with no offset: Europe/Rome.",
        _ALL,
        later=Later.REPEATS,
        group=Group.READING,
        concerns=Concerns.BOTH,
    )
    na: Repeatable = option(
        "TEXT",
        "A spelling of missing, or a list such as -200,Bad. A number matches however it is "
        "written. Repeat it for more.",
        _ALL,
        default=[],
        later=Later.EXTENDS,
        group=Group.READING,
        concerns=Concerns.BOTH,
    )
    decimal: OneText | None = option(
        ".|,",
        "The decimal mark of numbers that are stored as text. Found if a number settles it.",
        _ALL,
        group=Group.READING,
    )
    # A table leaves the next three as they were given, since each file shows its own.
    separator: OneText | None = option(
        "CHAR", "A character, tab or space. Found if left out.", _OF_FILES, group=Group.READING
    )
    encoding: OneText | None = option(
        "NAME",
        "A file's is found, and a pipe's is UTF-8.",
        _OF_FILES,
        group=Group.READING,
        concerns=Concerns.BOTH,
    )
    sheet: OneText | None = option(
        "NAME", "xlsx: the sheet, if several have the columns.", _OF_FILES, group=Group.READING
    )
    sort: Switch = option(
        "",
        "Sort the rows by time, holding the file in memory.",
        _OF_FILES,
        default=False,
        later=Later.FORGETS,
        group=Group.READING,
    )
    skip_bad_rows: Switch = option(
        "",
        "Skip and count the rows that cannot be read, and name the first ten and every thousandth.",
        _OF_FILES,
        default=False,
        later=Later.FORGETS,
        group=Group.READING,
        concerns=Concerns.BOTH,
    )
    valid_when: _ConditionText | None = option(
        "'feed > 10'",
        "Rows that fail this are a stop, and are neither predicted nor learned.",
        later=Later.REPEATS,
        meaning=lambda text: formula.spelled(formula.condition(text)),
        group=Group.PLANT,
    )
    derive: Repeatable = option(
        "'NAME = FORMULA'",
        "A further input, such as 'ratio = steam / feed' or 'rain = increase(total)'. Repeat it "
        "for more.",
        _ALL,
        default=[],
        later=Later.REPEATS,
        meaning=_formulas_in_any_order,
        group=Group.PLANT,
    )
    weight: _WeightColumn | None = option(
        "COL",
        "How far to trust each label, as a number of 0 or more. An empty cell is 1, and 0 is no "
        "label.",
        later=Later.REPEATS,
        meaning=key,
        group=Group.LABELS,
        concerns=Concerns.LABELS,
    )
    sample_window: _SampleWindow | None = option(
        "8h|COL",
        "A label is the mean over this long before its time, written as for --delay. A column's "
        "cell may also hold 8:00 or a duration, and is empty or 0 for a spot sample.",
        later=Later.REPEATS,
        meaning=_length_or_column,
        group=Group.LABELS,
        concerns=Concerns.LABELS,
    )
    status: Switch | None = option(
        "",
        "Add each row's status, and the reason for it, to the predictions.",
        ("learn", "predict"),
    )
    hindsight: Switch | None = option(
        "", "Also estimate each row from all the labels, later ones too.", ("learn",)
    )
    long: Repeatable = option(
        "TAG,VALUE",
        "FILE has a line for each tag and time, in these columns. Several columns may name the "
        "tag, and their cells are joined by dots.",
        _OF_FILES,
        default=[],
        group=Group.LONG,
    )
    labels_long: Repeatable = option(
        "TEST,RESULT",
        "The --labels table has a line for each test. Tests that are not targets are passed over.",
        _OF_LABS,
        default=[],
        group=Group.LONG,
    )
    quality: OneText | None = option(
        "COL",
        "The column of quality flags, in whichever long table has it.",
        _OF_FILES,
        group=Group.LONG,
        concerns=Concerns.BOTH,
    )
    good: Repeatable = option(
        "VALUE,...",
        "The good qualities, in any letter case. Other readings are missing. Repeat it for more.",
        _OF_FILES,
        default=[],
        group=Group.LONG,
        concerns=Concerns.BOTH,
    )
    every: Period | None = option(
        "1min",
        "A row at each such step, with the last values. Steps count from 1970 in UTC, or from 0 "
        "if the times are numbers.",
        _ALL,
        later=Later.REPEATS,
        meaning=duration,
        group=Group.LONG,
    )
    names: CommaList = option(
        "A,B,...",
        "The names of all the columns, in place of any header.",
        _OF_FILES,
        default=[],
        group=Group.READING,
    )
    table: OneText | None = option(
        "NAME",
        "The table. In SQLite it is found, unless several have the columns.",
        _OF_FILES,
        group=Group.DATABASES,
    )
    query: OneText | None = option(
        "SQL",
        "A SELECT statement that gives the rows. Like --table, it is for --labels if only that is "
        "a database.",
        _OF_FILES,
        group=Group.DATABASES,
    )
    labels_query: OneText | None = option(
        "SQL",
        "A SELECT statement that gives the results of --labels.",
        _OF_LABS,
        group=Group.DATABASES,
    )
    repeats: _RepeatsName | None = option(
        "|".join(_REPEATS),
        "Whether a target's repeated value is one held result, or a label on each row. Found from "
        "the rows if left out.",
        _OF_LABEL_FILES,
        group=Group.LABELS,
        concerns=Concerns.LABELS,
    )
    disregard: Repeatable = option(
        "COL,...",
        "Further columns of a long or a lab table that make no difference.",
        _ALL,
        default=[],
        later=Later.EXTENDS,
        group=Group.LONG,
        concerns=Concerns.BOTH,
    )
    # Only a table fills these in.
    settled: bool = False  # names are kept as they stand here, however a file spells them
    numeric: list[str] = field(default_factory=list)  # the inputs that have shown a number
    categories: dict[str, list[str]] = field(default_factory=dict)  # in order of appearance
    zoned_after: str | None = None  # the local time of the last row before --timezone was given
    units: dict[str, str] = field(default_factory=dict)  # that a column's cells have had
    held: dict[str, Any] = field(default_factory=dict)  # by device, where a long table's tags stood
    repeated: list[str] = field(default_factory=list)  # the targets whose results are held
    results: dict[str, Any] = field(default_factory=dict)  # their latest, as times and values
    added: list[str] = field(default_factory=list)  # inputs that `edit` added; early rows lack them
    totals: dict[str, Any] = field(default_factory=dict)  # the latest readings of its counters

    def __post_init__(self) -> None:
        if self.delay is not None and self.label_time:
            raise InputError("--delay and --label-time both say when a label is known; give one")
        if self.classes and self.task == "regression":
            raise InputError("--classes does not go with --task regression")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes . or , and not {self.decimal!r}")
        if self.delay is not None:
            duration(self.delay, "--delay")
        if self.valid_when is not None:
            formula.condition(self.valid_when)
        formula.check_formulas(tuple(self.derive))
        if self.every is not None and not duration(self.every, "--every")[0]:
            raise InputError("--every takes a time of more than 0, such as 1min")
        if not all(self.names):
            raise InputError("--names needs a name for every column; leave one out with --ignore")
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

    @property
    def derived(self) -> list[str]:
        """The columns that --derive makes."""
        return [formula.formula(text).name for text in self.derive]

    @property
    def operands(self) -> list[str]:
        """The table's columns that --derive needs, as it spells them."""
        each = (formula.names(formula.formula(text).tree) for text in self.derive)
        return self.underived(name for names in each for name in names)

    @property
    def sources(self) -> dict[str, tuple[str, ...]]:
        """For each input that is derived from others, those others."""
        inputs, used = {key(name): name for name in self.inputs or ()}, dict[str, list[str]]()
        for name, tree in map(formula.formula, self.derive):
            direct = list(map(key, formula.names(tree)))
            indirect = [x for each in direct for x in used.get(each, ())]
            used[key(name)] = list(dict.fromkeys([*direct, *indirect]))
        found = {x: tuple(inputs[y] for y in used[x] if y in inputs) for x in used if x in inputs}
        return {inputs[x]: own for x, own in found.items() if own}

    @property
    def watched(self) -> list[str]:
        """The same with those of --valid-when."""
        tested = formula.names(formula.condition(self.valid_when)) if self.valid_when else []
        return self.underived([*self.operands, *tested])

    @property
    def measured(self) -> list[str]:
        """The table's columns that are inputs, or that inputs are derived from."""
        own = self.underived(self.inputs or ())
        return own + [x for x in self.operands if key(x) not in map(key, own)]

    def underived(self, names: Iterable[str]) -> list[str]:
        """Those of these names that no formula makes, each once."""
        derived = set(map(key, self.derived))
        return [name for name in dict.fromkeys(names) if not derived or key(name) not in derived]

    def options_for(self, *tables: Concerns) -> dict[str, Any]:
        """The values of the options that concern these."""
        return {
            x: getattr(self, x) for x, own in declared(Reading).items() if own.concerns in tables
        }

    def with_inputs(self, names: list[str]) -> "Reading":
        """In which these columns are inputs, whatever --inputs and --ignore say."""
        inputs = self.inputs and [*without(self.inputs, names), *names]
        return replace(self, inputs=inputs, ignore=without(self.ignore, names))

    def without_labels(self) -> "Reading":
        return replace(self, **Reading().options_for(Concerns.LABELS))

    def of_times_alone(self) -> "Reading":
        return replace(
            self.without_labels(), inputs=[], calendar=False, valid_when=None, derive=[], totals={}
        )
