"""The models of a run, and their file. A single model is a fleet of one, with the empty name."""

import copy
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from leastaction.errors import InputError
from leastaction.fleet.fleet import Fleet, enrol, load, newcomer, packed_in_common, template_of
from leastaction.models import packing
from leastaction.models.handle import Handle
from leastaction.models.model import Model
from leastaction.options import flag
from leastaction.runs.options.known import Known
from leastaction.runs.options.settings import ModelOptions
from leastaction.runs.options.told import told_flag
from leastaction.runs.saving.memo import Memo
from leastaction.runs.saving.saved import Saved
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.labels.lab import Extent
from leastaction.tables.place import Place
from leastaction.tables.reading import Reading
from leastaction.tables.values.times import EPOCHS


class Reached(NamedTuple):
    """How far a run has brought one model."""

    model: Handle
    reading: Reading
    bookmark: Bookmark
    health: dict[str, Any] | None  # None leaves what the model has


class Models:
    def __init__(self, held: Model | Fleet[Model], path: Path | None) -> None:
        self.held, self.path = held, path
        self.fleet = held if isinstance(held, Fleet) else None
        # What all devices have in common is noted in the model that they share, or start from.
        self.shared = Saved.of(path, template_of(held) if isinstance(held, Fleet) else held)
        # The devices as a file spells them, since Python may have named them by numbers.
        self.devices: dict[str, Hashable] = {str(name): name for name in self.fleet or ()}
        self.changed = False  # by this run's settings

    @classmethod
    def new(cls, model: Model, reading: Reading, share: bool, path: Path | None) -> Self:
        """The model alone, or a fleet that starts from it if the rows have devices."""
        return cls(Fleet(model, share=share) if reading.by else model, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls(load(path), path)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            raise Place(str(path)).error(f"cannot read the model: {error.strerror}") from error

    @property
    def sharing(self) -> bool:
        """Whether the devices share one model."""
        return self.shared.handle.shares

    @property
    def apart(self) -> bool:
        """Whether there is a model for each device."""
        return self.fleet is not None and not self.sharing

    @property
    def counts(self) -> dict[str, int]:
        """Those of all the models together."""
        if self.fleet is None or self.sharing:
            return self.shared.model.counts
        each = [model.counts for model in self.fleet.values()]
        return {name: sum(own[name] for own in each) for name in self.shared.model.counts}

    @property
    def missed(self) -> dict[str, int]:
        """How many labels they have missed, by cause."""
        each = [model.missed for model in self.each]
        return {cause: sum(own[cause] for own in each) for cause in each[0]}

    @property
    def unplaced(self) -> int:
        """How many of their labels wait for rows near them."""
        return sum(model.unplaced for model in self.each)

    @property
    def each(self) -> list[Handle]:
        """The model in common, and those that devices have of their own."""
        own = self.fleet.values() if self.fleet is not None and self.apart else ()
        return [self.shared.handle, *map(Handle, own)]

    @property
    def typical(self) -> Saved:
        """A model that shows the names of the inputs and targets, if any does."""
        return self.saved(next(iter(self.devices))) if self.devices else self.shared

    def saved(self, device: str) -> Saved:
        """A device's model as the run found it, or else a new one."""
        if self.fleet is None:
            return self.shared
        if device in self.devices:
            return Saved.of(self.path, self.fleet[self.devices[device]])
        model = newcomer(self.fleet)
        Handle(model).source = None
        return Saved(self.path, model, None, Bookmark())

    def check(self, settings: ModelOptions, share: bool) -> None:
        """Refuse settings that the models were not made with. A new buffer they take."""
        if conflict := settings.conflict(self.shared.handle):
            raise self.shared.conflict(*conflict)
        if share and not self.sharing:
            raise self.shared.conflict("share", True, False)
        for model in self.each:
            if settings.buffer not in (None, model.model.buffer):
                model.model.buffer, self.changed = settings.buffer, True

    def tell(self, known: Known, reading: Reading) -> None:
        """Once the reading is settled. What would make a model learn again is left to `edit`."""
        each = [(model, known.changes(model, reading)) for model in self.each]
        for model, changes in each:
            for name, own in ("bounds", "bounds"), ("base", "base"), ("sign", "signs"):
                if own in changes and (model.all_rows or self.devices):
                    given = f" {flag(name)} ".join(getattr(known, name))
                    raise self.shared.conflict(name, given, told_flag(name, model, reading))
        for model, changes in each:
            if changes:
                model.tell(**changes)
                self.changed = True

    def continued(self, given: Reading) -> Reading:
        """The models' reading, with those of the options that a later run may change."""
        kept = self.shared.reading
        if not (given.timezone and kept and kept.timezone is None):
            return self._continued(given)
        # Dates that had no zone take one now. A calendar in UTC would change its meaning.
        own = [self.saved(name) for name in self.devices or [""]]
        zoned = any(x.bookmark.zoned or x.handle.timeline.zoned for x in own)
        zoned = zoned or kept.time_format in EPOCHS
        if zoned and kept.calendar:
            return self._continued(given)
        lasts = [x.bookmark.last for x in own if isinstance(x.bookmark.time, str)]
        after = None if zoned or not lasts else str(max(lasts).astype("datetime64[us]"))
        reading = self._continued(replace(given, timezone=None))
        return replace(reading, timezone=given.timezone, zoned_after=after)

    def _continued(self, given: Reading) -> Reading:
        place = Place(str(self.path))
        if self.fleet is None:
            if given.by:
                raise place.error("it holds one model, not a fleet; leave out --by")
            return self.shared.continued(given)
        # A fleet from Python has no reading of its own, and takes after its first device.
        reading = (self.shared if self.shared.reading else self.typical).continued(given)
        if not reading.by:
            raise place.error("it holds a fleet; give --by, the column of the devices")
        if not all(isinstance(name, str) for name in self.fleet.classes):
            raise place.error("its classes are not text, so they cannot be found in a file")
        return _with_classes(reading, self.fleet.classes)

    def keep(self, device: str, model: Handle) -> None:
        """Take a device's model back from the run, unless it has never had a row."""
        if self.fleet is not None and (model.has_rows or model.source):
            enrol(self.fleet, self.devices.get(device, device), model.model)

    def note(self, moved: Iterable[Reached], lab: Extent | None) -> None:
        """Give these models the memos that a later run needs."""
        for model, reading, bookmark, health in moved:
            _annotate(model, reading, bookmark, lab if self.fleet is None else None)
            if health:
                model.source = (model.source or {}) | {"health": health}

    def note_in_common(self, reading: Reading, lab: Extent | None) -> None:
        """What a fleet notes once for all its devices."""
        if self.fleet is not None:
            _annotate(self.shared.handle, reading, Bookmark(), lab, self.fleet.classes)

    def save(self) -> None:
        _write(self.path, self.held.save)


class Copy:
    """The models as they were at one moment, to be saved while they go on.

    A whole fleet would take too long to copy at once. So each device that is `left` must be taken
    before its model changes, and before the copy is saved.
    """

    def __init__(self, models: Models) -> None:
        held, self._models = models.held, models
        common = packed_in_common(held) if isinstance(held, Fleet) else packing.pack(held)
        self._tree = copy.deepcopy(common)
        names = models.fleet if models.fleet is not None and models.apart else ()
        self.left = {str(name): (place, name) for place, name in enumerate(names)}
        if self.left:
            self._tree["devices"] = [None] * len(self.left)

    def take(self, device: str) -> None:
        assert self._models.fleet is not None
        place, name = self.left.pop(device)
        own = copy.deepcopy(packing.pack(self._models.fleet[name]))
        self._tree["devices"][place] = [name, own]

    def save(self) -> None:
        _write(self._models.path, lambda path: packing.write(path, self._tree))


def _write(path: Path | None, save: Callable[[Path], None]) -> None:
    assert path is not None
    try:
        save(path)
    except OSError as error:
        cause = f"the model was not saved ({error.strerror}), and the file is as it was"
        raise OSError(f"{path}: {cause}") from error


def _annotate(
    model: Handle,
    reading: Reading,
    bookmark: Bookmark,
    lab: Extent | None,
    classes: Sequence[str] = (),
) -> None:
    reading = _with_classes(reading, [*classes, *(model.classes or ())])
    model.source = (model.source or {}) | Memo(model.rows, reading, bookmark, lab).plain()


def check_scheduler(scheduler: str | None, reading: Reading) -> None:
    if scheduler and not reading.by:
        raise InputError("--scheduler spreads the devices of a fleet; give --by too")


def reading_for(
    found: Models | None, reading: Reading, settings: ModelOptions, share: bool
) -> Reading:
    """How `learn` or `serve` is to read rows. Refuse options that do not fit the models found."""
    if found:
        found.check(settings, share)
        reading = found.continued(reading)
    if share and not reading.by:
        raise InputError("--share lets the devices of a fleet learn together; give --by too")
    if not reading.targets:
        raise InputError("give --target, the column to predict, or the --model to go on with")
    return settings.with_bases(reading)


def _with_classes(reading: Reading, classes: list[str]) -> Reading:
    return replace(reading, classes=list(dict.fromkeys([*reading.classes, *classes])))
