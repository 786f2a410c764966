"""In words, how a feed was read and what in it was not used."""

from collections import Counter
from collections.abc import Iterator

from leastaction.tables.feed import Feed
from leastaction.tables.formats.header import ROW_NAMES
from leastaction.tables.place import counted, listed, printable, quoted
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import key
from leastaction.tables.table import Table
from leastaction.tables.values.doubts import (
    code_text,
    falling,
    lookalikes,
    measured,
    spreadsheet_days,
)
from leastaction.tables.values.measures import ColumnNotes
from leastaction.tables.values.times import FORMATS

_UNUSED = {
    "before_first_row": "before the first row",
    "after_last_row": "after the last row",
    "same_row": "on a row that had a nearer one",
    "in_gap": "sampled in a gap of the rows",
    "stopped": "on a stopped row",
    "retested": "replaced by a retest",
    "unknown_device": "of a device that has no row",
    "earlier_run": "that an earlier run learned, or that are too old",
}


def describe(feed: Feed) -> list[tuple[str, str]]:
    """Titles and their texts, which between them name every column."""
    table, reading = feed.rows, feed.reading
    own = table.reading
    taken = {*(own.inputs or ()), *(own.time or ()), *own.of_labels, *own.by}
    lines = {
        "format": table.reader.about + (", decimal commas" if reading.decimal == "," else ""),
        **columns(reading),
        "ignored": listed([x for x in (*table.reader.names, *own.derived) if x not in taken]),
        "labels": f"{feed.labelled.name}, by {_time(feed.labelled.reading)}" if feed.lab else "",
    }
    return [(title, text) for title, text in lines.items() if text]


def columns(reading: Reading) -> dict[str, str]:
    """By title, what a reading says of the columns. A text may be empty."""
    inputs, valued = reading.inputs or [], {*reading.numeric, *reading.categories}
    kinds = [f"{name} ({listed(names, 6)})" for name, names in reading.categories.items()]
    return {
        "time": _time(reading) if reading.time else "none: rows are one unit apart",
        "by": listed(reading.by),
        "long": listed(reading.long),
        "lab long": listed(reading.labels_long),
        "good": f"{listed([reading.quality])} is {listed(reading.good)}" if reading.quality else "",
        "every": printable(reading.every or ""),
        "inputs": listed(reading.numeric) if inputs else "none",
        "derived": printable("; ".join(reading.derive)),
        "categories": listed(kinds),
        "calendar": "time of day, week and year" if reading.calendar else "",
        "empty": listed([x for x in inputs if x not in valued]),
        "units": listed([f"{name} ({unit})" for name, unit in reading.units.items()]),
        "missing": listed(reading.na),
        "classes": listed(reading.classes),
        "known": f"{reading.delay} later" if reading.delay else listed(reading.label_time),
        "valid when": printable(reading.valid_when or ""),
        "weight": printable(reading.weight or ""),
        "window": printable(reading.sample_window or ""),
        "status": "in the predictions" if reading.status else "",
    }


def notes(feed: Feed, added: int = 0) -> list[str]:
    """`added` is how many of the lab's results for rows already seen were new to the model."""
    table, found = feed.rows, list(feed.rows.reader.notes)
    reading = table.reading
    if ROW_NAMES in set(table.reader.names).difference(reading.time or (), reading.inputs or ()):
        found.append("The first column has no name, and was taken for the rows' names.")
    found += [f"{name!r} looks like a row counter; see --ignore." for name in table.counters]
    cells, untimed = table.first.cells, () if reading.time else reading.inputs or ()
    for name in falling({name: cells[name] for name in untimed if name in cells})[:1]:
        found.append(f"{name!r} counts down; if the file is newest first, give --time and --sort.")
    if feed.lab:
        found += [f"{feed.labelled.name}: {note}" for note in feed.labelled.reader.notes]
    for each in dict.fromkeys([table, feed.labelled]):
        found += [*each.doubts, *_column_notes(each.converter.column_notes), *_doubts(each)]
        if held := listed(each.reading.repeated):
            found.append(
                f"Results of {held} are repeated until the next, so each was learned once, on its "
                "first row. If every row is a measurement, give --repeats labels."
            )
        if each.skipped:
            found.append(f"Skipped {counted(each.skipped, 'bad row')} of {each.name}.")
        if each.reader.unfinished is not None:
            found.append(
                f"The last line of {each.name} has no line end and may be half written, so it "
                "was left for the next run to learn."
            )
    if undated := feed.labelled.converter.undated:
        found.append(f"Labels with no --label-time, taken as known at once: {undated:,}.")
    if feed.lab:
        counts = feed.lab.counts(added)
        unused = [f"{counts[name]:,} {text}" for name, text in _UNUSED.items() if counts.get(name)]
        rest = f"; not used: {', '.join(unused)}" if unused else ""
        found.append(f"Used {counted(counts['used'], 'result')} of {feed.labelled.name}{rest}.")
        if feed.lab.overruled:
            found.append(
                "Results that took the weight or window of another target's result on the same "
                f"row: {feed.lab.overruled:,}. To keep them apart, learn each target by itself."
            )
        if feed.lab.rolled:
            found.append(
                f"The start of {feed.labelled.name} has moved, as a rolling export's does, so the "
                "results before it were kept. To withdraw one, put its line back with no value."
            )
        found += [f"The column {name!r} of {table.name} was not read." for name in table.unread]
    return found


def _column_notes(column_notes: ColumnNotes) -> Iterator[str]:
    words = Counter[str]()
    for (_, word), count in sorted(column_notes.words.items()):
        words[word] += count
    if words:
        names = listed(sorted({name for name, _ in column_notes.words}), 6)
        counts = listed([f"{quoted(word)} {count:,}" for word, count in words.most_common()], 10)
        yield f"Words among the numbers of {names}, taken as missing: {counts}."
    bounded = {
        "Values below a limit, read as half of it": column_notes.limits,
        "Values above a limit, read as the limit": column_notes.ceilings,
    }
    for text, columns in bounded.items():
        if counts := listed([f"{name} {count:,}" for name, count in sorted(columns.items())], 10):
            yield f"{text}: {counts}."


def _doubts(table: Table) -> Iterator[str]:
    for code, name in table.codes.items():
        text = code_text(code)
        yield f"{name!r} holds {text}, far from the rest; if that is missing, give --na {text}."
    reading = table.reading
    time = reading.time or []
    if reading.time_format == "number":
        for name in time:
            if spreadsheet_days(table.first.cells[name]):
                yield f"{name!r} may count a spreadsheet's days; if so, give --time-format excel."
    days = table.first.joined(time).cells if time and table.first.lines else []
    if days and table.converter.times.dated and 2 * len(set(days)) <= len(days):
        for name in reading.inputs or ():
            if key(name) in ("time", "hour"):
                option = ",".join([*time, name])
                yield f"{name!r} may be the time of day; if so, give --time {option}."
    for name, kinds in (*reading.categories.items(), (listed(reading.targets), reading.classes)):
        if measured(kinds):
            yield f"{name!r} was read as text; for numbers, take the unit off {kinds[0]!r}."
        if pair := next(lookalikes(kinds), None):
            yield f"{name!r} holds both {pair[0]!r} and {pair[1]!r}, which were kept apart."


def _time(reading: Reading) -> str:
    form = reading.time_format or "number"
    zone = f", in {reading.timezone}" if reading.timezone else ""
    return f"{listed(reading.time or ())} ({FORMATS.get(form, form)}{zone})"
