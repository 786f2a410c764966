"""Changing a saved model or fleet. It is saved once, at the end, so a refusal changes nothing."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from leastaction.errors import InputError, suggestion
from leastaction.models.handle import Handle
from leastaction.monitor.log import TIME, Log
from leastaction.monitor.trace import moments
from leastaction.options import Later, declared, flag, texts, validated
from leastaction.runs.options.edits import Edits
from leastaction.runs.options.run import check_keywords
from leastaction.runs.options.settings import ModelOptions
from leastaction.runs.options.told import told_lines
from leastaction.runs.saving.journal import check_empty
from leastaction.runs.saving.lock import locked
from leastaction.runs.saving.memo import Memo
from leastaction.runs.saving.models import Models
from leastaction.runs.saving.renaming import columns_of, in_grids, renamed
from leastaction.runs.saving.saved import FIXED, Saved
from leastaction.tables import formula
from leastaction.tables.batches import Converter
from leastaction.tables.chunk import Column
from leastaction.tables.place import Place, counted, listed
from leastaction.tables.reading import Reading
from leastaction.tables.spelling import are_categories, find, whole_or_parts
from leastaction.tables.values.inputs import CALENDAR
from leastaction.tables.values.times import Times

_OF_INPUTS = "inputs", "ignore", "categorical", "derive"  # these are changed as inputs come and go
_RIVALS = {"delay": "label_time", "label_time": "delay", "table": "query", "query": "table"}
_UNTIMED = (
    "With no time column, rows are known by their values, so the model will not know those that "
    "it has seen. Give it only new rows from now on."
)


def edited(path: Path, given: Mapping[str, Any]) -> list[str]:
    """`given` has the flags by their names in Python. The result says what was done."""
    check_keywords("edit", given)
    given = {name: value for name, value in given.items() if value is not None}
    if not given:
        raise InputError("say what to change, such as --rename OLD=NEW; see --help")
    with locked(path):
        models = Models.load(path)
        check_empty(path)
        done = _Editor(models).apply(given)
        if not done:
            return [f"{path} has all that already, and is as it was."]
        models.save()
    return [*done, f"Saved {path}."]


class _Editor:
    def __init__(self, models: Models) -> None:
        self._models, self._done = models, list[str]()
        devices = map(models.saved, models.devices)
        self._saved = [models.shared, *devices]  # each has its own memo, if a run has saved it
        self._old = models.shared.reading or _of_python(models.typical)
        self._names: dict[str, str] = {}  # by the old name
        self._reading = self._old

    def apply(self, given: Mapping[str, Any]) -> list[str]:
        blank = {x for x, value in given.items() if texts(value) in ([], [""])} - {"base"}
        filled = {name: value for name, value in given.items() if name not in blank}
        edits, options = validated(Edits, filled), validated(Reading, filled)
        empty = {"bounds": ",", "spec": ",", "ramp": "0", "ahead": "0"}
        settings = validated(ModelOptions, filled | {x: empty[x] for x in blank & empty.keys()})
        if odd := blank & {"sign", "inputs", "derive", *FIXED, *declared(Edits), "buffer"}:
            hint = "; a sign is taken away as in steam=0" * ("sign" in odd)
            raise InputError(f"{flag(min(odd))} needs a value{hint}")
        own = [x for x, each in declared(Reading).items() if each.keyword in given]
        if own and self._models.shared.reading is None:
            cause = f"no run has saved this model, so it remembers no {flag(own[0])}"
            raise Place(str(self._models.path)).error(f"{cause}; give that to `learn`")
        self._models.check(settings, False)
        if self._models.changed:
            self._done.append(f"--buffer is now {settings.buffer}.")
        self._rename(edits.rename)
        before = self._reading
        self._change(options, own)
        self._add_and_drop(edits, options, settings)
        Converter(self._reading, None, ordered=True)  # it refuses lengths that do not fit the times
        self._tell(settings, before)
        self._note()
        if edits.device and not edits.exclude:
            raise InputError("--device says whose rows --exclude leaves out; give that too")
        for text in edits.exclude:
            self._exclude(text, edits.device)
        return self._done

    def _rename(self, pairs: list[str]) -> None:
        columns = columns_of(self._old)
        for text in pairs:
            cuts = [(text[:k], text[k + 1 :].strip()) for k, x in enumerate(text) if x == "="]
            if not (cuts and cuts[-1][1]):
                raise InputError(f"--rename takes OLD=NEW, not {text!r}")
            old, new = next((cut for cut in cuts if find(cut[0], columns)), cuts[0])
            if (old := _named("--rename", old, columns, "column")) in self._names:
                raise InputError(f"--rename names {old!r} twice")
            self._names[old] = new
            self._done.append(f"Renamed {old!r} to {new!r}.")
        after = [self._names.get(name, name) for name in columns]
        for old, new in self._names.items():
            if find(new, [x for x, y in zip(after, columns, strict=True) if y != old]):
                raise InputError(f"the model would have two columns named {new!r}")
        self._reading = renamed(self._old, self._names)
        for model in self._models.each:
            pairs_of = (
                (x, new + x[len(old) :])
                for old, new in self._names.items()
                for x in _features(model, old, self._old)
            )
            model.rename(dict(pairs_of) if model.all_rows else self._names)

    def _change(self, options: Reading, names: list[str]) -> None:
        """Options that concern only how later rows are read."""
        values, old = dict[str, Any](), self._reading
        for name in [name for name in names if name not in _OF_INPUTS]:
            each, value = declared(Reading)[name], getattr(options, name)
            if each.keyword in FIXED or (name == "timezone" and value and not old.timezone):
                whole = self._models.continued(replace(Reading(), **{name: value}))
                if name == "timezone":  # the others can only be repeated
                    values |= {"timezone": value, "zoned_after": whole.zoned_after}
            elif name == "timezone" and not value and old.timezone:
                raise InputError("the model's clock is in UTC, so it cannot do without --timezone")
            elif each.later is Later.EXTENDS and value:
                values[name] = list(dict.fromkeys([*getattr(old, name), *value]))
            else:
                values[name] = value
            if value and name in _RIVALS and _RIVALS[name] not in names:
                values[_RIVALS[name]] = getattr(Reading(), _RIVALS[name])
        self._reading = replace(old, **values)
        for name, value in values.items():
            if name in declared(Reading) and value != getattr(old, name):
                shown = "on" if value is True else listed(texts(value))
                now = f"now {shown}" if value else "taken away"
                self._done.append(f"{flag(name)} is {now}, for the rows and labels to come.")

    def _add_and_drop(self, edits: Edits, options: Reading, settings: ModelOptions) -> None:
        old = self._reading
        had = old.inputs or []
        formulas = dict(zip(old.derived, old.derive, strict=True))
        for name, text in zip(options.derived, options.derive, strict=True):
            if not find(name, formulas) and find(name, columns_of(old)):
                raise InputError(f"the model has a column {name!r}, so --derive needs another name")
            if formulas.get(name := find(name, formulas) or name) != text:
                self._done.append(f"--derive now has {text!r}, for the rows to come.")
            formulas[name] = text
        made = [name for name in formulas if name not in old.derived]
        drop = [_named("--drop", x, had) for x in _parts([*edits.drop, *options.ignore], had)]
        wanted = _parts(options.inputs or [], had)
        drop += [name for name in had if wanted and not find(name, [*wanted, *options.derived])]
        add = _parts(edits.add, had)
        if twice := [name for name in add if find(name, had)]:
            raise InputError(f"--add names {twice[0]!r}, which is an input already")
        bases = settings.bases(old)
        add = [x for x in dict.fromkeys([*add, *wanted, *made, *bases]) if not find(x, had)]
        taken = [*old.of_labels, *old.by]
        if late := [name for name in add if find(name, taken)]:
            raise InputError(
                f"{late[0]!r} is a device's name or comes with the label, so it is no input"
            )
        inputs = [name for name in had if name not in drop] + add
        kinds = [_named("--categorical", x, inputs) for x in _parts(options.categorical, inputs)]
        if late := [x for x in kinds if x not in (*add, *old.categorical, *old.categories)]:
            raise InputError(f"{late[0]!r} was learned as a number; --drop it, and then --add it")
        for name in reversed(list(formulas)):  # a formula that nothing needs goes with its input
            others = [formula.formula(text).tree for text in formulas.values()]
            others += [formula.condition(old.valid_when)] if old.valid_when else []
            if name in drop and not find(name, [x for tree in others for x in formula.names(tree)]):
                del formulas[name]
        self._reading = replace(
            old,
            inputs=inputs,
            derive=list(formulas.values()),
            categorical=list(dict.fromkeys([*old.categorical, *kinds])),
            numeric=[*old.numeric, *(x for x in add if x in (*formulas, *bases))],
            added=list(dict.fromkeys([*old.added, *add])),
        )
        self._reading = _within_inputs(self._reading)
        self._done += [f"Added the input {x!r}, which counts from the next row on." for x in add]
        self._done += [f"Dropped the input {name!r}." for name in dict.fromkeys(drop)]

    def _tell(self, settings: ModelOptions, before: Reading) -> None:
        new, shown = self._reading, self._models.shared.handle
        lines, inputs = told_lines(shown, new), [*(new.inputs or ()), *CALENDAR * new.calendar]
        gone = [x for x in (*(before.inputs or ()), *CALENDAR * before.calendar) if x not in inputs]
        for model in self._models.each:
            back = {x for name in inputs for x in _features(model, name, new)}
            dropped = [
                *model.knowledge.dropped,
                *(x for y in gone for x in _features(model, y, before)),
            ]
            kept = tuple(x for x in dict.fromkeys(dropped) if x not in back)
            changes = settings.changes(model, new)
            needed = model.knowledge.changed(dropped=(), **changes).inputs
            model.add_inputs([name for name in needed if name in inputs])
            if used := [name for name in needed if name in gone]:
                raise InputError(
                    f"{used[0]!r} is the base or has a sign; to drop it, take that away too, with "
                    f"--base '' or --sign {used[0]}=0"
                )
            if changes or kept != model.knowledge.dropped:
                model.tell(dropped=kept, **changes)
        for name, text in told_lines(shown, new).items():
            if text != lines[name]:
                self._done.append(f"{flag(name)} is {f'now {text}' if text else 'taken away'}.")

    def _note(self) -> None:
        """The hashes by which rows are known again depend on the columns and on their names."""
        old, new = self._old, self._reading
        before = renamed(old, self._names)
        names = [x for x in declared(Reading) if getattr(new, x) != getattr(before, x)]
        fields = "inputs", "derive", "calendar", "categorical"
        rehashed = any(getattr(old, name) != getattr(new, name) for name in fields)
        for saved in self._saved:
            if saved.reading is None:
                continue
            own = renamed(saved.reading, self._names)
            numeric = list(
                dict.fromkeys([*own.numeric, *(x for x in new.numeric if x in new.added)])
            )
            changed = {x: getattr(new, x) for x in (*names, "added", "zoned_after")}
            own, mark = _within_inputs(replace(own, numeric=numeric, **changed)), saved.bookmark
            if rehashed and own.time:
                mark = mark._replace(keys=(), files=())
            source = (saved.handle.source or {}) | Memo(
                saved.handle.rows, own, mark, saved.lab
            ).plain()
            if "tags" in (served := source.get("served", {})):
                source["served"] = served | {"tags": in_grids(served["tags"], self._names)}
            saved.handle.source = source
        if rehashed and old.time == []:
            self._done.append(_UNTIMED)

    def _exclude(self, text: str, devices: list[str]) -> None:
        models, (start, end) = self._models, self._stretch(text)
        if devices and models.fleet is None:
            raise InputError("--device is for a fleet, and this is one model")
        names = [_named("--device", name, list(models.devices), "device") for name in devices]
        had, remarks = models.counts["labels"], dict[str, None]()
        each = [
            models.saved(x) for x in names or ([""] if models.fleet is None else models.devices)
        ]
        each = [saved for saved in each if saved.handle.has_rows]
        if not any(_overlaps(saved.handle, start, end) for saved in each):
            raise InputError(f"--exclude {text} is outside the times of the model's rows")
        for saved in each:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                saved.model.exclude(start, end)
            remarks |= {f"{one.message}.": None for one in caught}
            if "health" in (source := saved.handle.source or {}):
                log = Log.of(saved.handle, len(self._reading.targets), models.path)
                first, last = moments(np.array([start, end]))
                for target, times in enumerate(own[:, TIME] for own in log.labels):
                    for time in times[(first <= times) & (times <= last)]:
                        log.remove_labels(time, [target])
                saved.handle.source = source | {"health": log.plain(max(len(log.trace), 1))}
        if any(x.handle.timeline.floats("--exclude", [end])[0] > x.handle.now for x in each):
            remark = "The stretch ends after the last row, and rows to come are not excluded."
            remarks[remark] = None
        labels = counted(had - models.counts["labels"], "label")
        self._done += [f"Excluded {text}, with {labels} that had been learned.", *remarks]

    def _stretch(self, text: str) -> tuple[Any, Any]:
        """Its ends are in ISO 8601 or as the rows spell them, so they may have slashes too."""
        reading, cuts = self._reading, [k for k, x in enumerate(text) if x == "/"]
        forms = [reading.time_format or "number"]
        forms = ["ymd", *forms] if Times(forms[0], None).dated else forms
        for form in forms if len(cuts) % 2 else ():
            cut, times = (
                cuts[len(cuts) // 2],
                Times(form, reading.timezone, False, reading.zoned_after),
            )
            if form != forms[-1] and not text[:4].isdigit():
                continue
            with suppress(InputError):
                cells = [text[:cut].strip(), text[cut + 1 :].strip()]
                start, end = times.read(Column("--exclude", "time", cells, range(2)), None)
                return start, end
        raise InputError(
            "--exclude takes two times with a slash between them, in the form of the rows' times "
            f"or as in 2025-03-01T06:00/2025-03-08T06:00, not {text!r}"
        )


def _of_python(saved: Saved) -> Reading:
    """What stands for the reading of a model that no run has saved."""
    form = "ymd" if saved.handle.timeline.dated else "number"
    reading = saved.continued(Reading(time_format=form))
    count = saved.handle.target_count or 1
    return replace(reading, targets=reading.targets or list(map(str, range(count))))


def _features(model: Handle, column: str, reading: Reading) -> list[str]:
    """The model's inputs that a column gives."""
    names = list(map(str, model.input_names or ()))
    categories = are_categories(names, column, reading.inputs or ())
    return [x for x, own in zip(names, categories, strict=True) if own or x == column]


def _within_inputs(reading: Reading) -> Reading:
    """Without what it has noted of columns that are no longer inputs."""
    inputs = reading.inputs or []
    lists: dict[str, Any] = {
        name: [x for x in getattr(reading, name) if x in inputs]
        for name in ("numeric", "categorical", "added")
    }
    categories = {name: own for name, own in reading.categories.items() if name in inputs}
    return replace(reading, categories=categories, **lists)


def _parts(given: list[str], known: list[str]) -> list[str]:
    """Each value is a name, or a list with commas."""
    return [name.strip() for name in whole_or_parts(given, known) if name.strip()]


def _named(option: str, name: str, known: list[str], noun: str = "input") -> str:
    if (found := find(name.strip(), known)) is None:
        raise InputError(
            f"the model has no {noun} {name!r} for {option}; {suggestion(name, known)}"
        )
    return found


def _overlaps(model: Handle, start: Any, end: Any) -> bool:
    first, last = model.timeline.floats("--exclude", np.array([start, end]))
    return bool(first > last or (first <= model.now and last >= model.began))
