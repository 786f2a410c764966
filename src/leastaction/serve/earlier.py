"""Earlier checkpoints of a model, in a folder beside it, and the way back to one."""

import shutil
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from leastaction.atomic import replacing
from leastaction.errors import InputError
from leastaction.runs.saving.journal import ALONE, Journal
from leastaction.runs.saving.lock import locked
from leastaction.runs.saving.models import Models
from leastaction.serve.history.history import History
from leastaction.serve.history.receipt import Receipt

DAYS, WEEKS = 7, 5  # of each of which the first checkpoint is kept

_NAME = "%Y-%m-%dT%H%M%SZ.npz"


def folder_of(model: Path) -> Path:
    return Path(f"{model.resolve()}.earlier")


def kept(model: Path) -> dict[datetime, Path]:
    """By when they were saved, from the oldest."""
    found = {}
    for file in folder_of(model).glob("*.npz"):
        with suppress(ValueError):  # it is not ours
            found[datetime.strptime(file.name, _NAME).replace(tzinfo=UTC)] = file
    return dict(sorted(found.items()))


def keep(model: Path) -> None:
    """Keep the model's file if it is the first of its day, and let go of those that are too old."""
    if not model.exists() or _saved(model).date() in {when.date() for when in kept(model)}:
        return
    _copy_aside(model)
    files = kept(model)
    days = sorted({when.date() for when in files})[-DAYS:]
    weeks = {when.isocalendar()[:2]: when for when in reversed(files)}
    firsts = sorted(weeks.values())[-WEEKS:]
    for when, file in files.items():
        if when.date() not in days and when not in firsts:
            Journal(file, ALONE).discard()
            file.unlink()


def roll_back(model: Path, text: str) -> tuple[datetime, Path | None]:
    """Go back to the last checkpoint up to a time. Return its time, and the undone file."""
    try:
        limit = datetime.fromisoformat(text)
    except ValueError:
        example = "a time such as 2025-03-01 or 2025-03-01T18:00"
        raise InputError(f"--roll-back takes {example}, not {text!r}") from None
    limit = limit if limit.tzinfo else limit.replace(tzinfo=UTC)
    history, alone = History(model), Journal(model, ALONE)
    with locked(model), closing(history.journal), closing(alone):
        files = kept(model)
        if not (times := [when for when in files if when <= limit]):
            have = ", ".join(map(spelled, files)) or "none"
            raise InputError(f"{model}: no checkpoint is as old as {text}; it has {have}")
        Models.load(files[times[-1]])  # a damaged one is refused
        # A model that an earlier roll-back undid may have had a part of its rows in its journal.
        with closing(Journal(files[times[-1]], ALONE)) as journal:
            entries = journal.entries()
        unsaved = history.journal.entries() or alone.entries()
        with replacing(model, "xb") as draft, files[times[-1]].open("rb") as source:
            shutil.copyfileobj(source, draft)
            undone = _copy_aside(model) if model.exists() else None
            if undone:
                Journal(undone, ALONE).set_aside(unsaved)
        Receipt(model).discard()
        history.roll_back(times[-1].timestamp())
        alone.discard()
        alone.set_aside(entries)
    return times[-1], undone


def spelled(when: datetime) -> str:
    return when.strftime("%Y-%m-%dT%H:%M:%SZ")


def _saved(model: Path) -> datetime:
    return datetime.fromtimestamp(model.stat().st_mtime, UTC)


def _copy_aside(model: Path) -> Path:
    """A copy and not a link, which whatever wrote into the model's file would change too."""
    folder_of(model).mkdir(exist_ok=True)
    when, taken = _saved(model).replace(microsecond=0), kept(model)
    while when in taken:
        when += timedelta(seconds=1)
    copy = folder_of(model) / when.strftime(_NAME)
    with replacing(copy, "xb") as draft, model.open("rb") as source:
        shutil.copyfileobj(source, draft)
    shutil.copymode(model, copy)
    return copy
