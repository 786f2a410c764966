"""A sensor from a model's file, or from the options and the first rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leastaction.errors import InputError
from leastaction.options import validated
from leastaction.runs.options.run import RunOptions
from leastaction.runs.options.settings import ModelOptions
from leastaction.runs.saving.models import Models, reading_for
from leastaction.serve import limits
from leastaction.serve.history.history import History
from leastaction.serve.sensor.objects import Objects, keys_of
from leastaction.serve.sensor.sensor import Sensor
from leastaction.tables.formats.frame import Frame
from leastaction.tables.reading import Reading
from leastaction.tables.roles import without_derived
from leastaction.tables.spelling import find
from leastaction.tables.table import Table

_TIMELESS = "a service tells a row that is sent again by its time, so it needs a time column"


class Wanted(NamedTuple):
    """The model that the options ask for."""

    path: Path
    reading: Reading
    settings: ModelOptions
    run: RunOptions

    @classmethod
    def of(cls, path: Path, given: Mapping[str, Any]) -> "Wanted":
        """From the declared options of `serve`, by their names in Python."""
        reading, settings = validated(Reading, given), validated(ModelOptions, given)
        return cls(path, reading, settings, validated(RunOptions, given))

    def continued(self, found: Models | None) -> Reading:
        """How rows are to be read, as far as that is known before the first."""
        reading = self.reading
        if not (found or reading.targets):
            raise InputError(f"{self.path}: there is no such model; to make one, give --target")
        if found and not (found.shared.reading and found.shared.reading.every):
            reading = replace(reading, every=None)  # tags may feed a model whose tables had no grid
        reading = reading_for(found, reading, self.settings, self.run.share)
        if reading.time == []:
            raise InputError(f"{self.path}: the model was made with no time; {_TIMELESS}")
        if found and is_settled(reading):
            found.tell(self.settings, reading)
        return reading

    def new(self, reading: Reading) -> Models:
        model = self.settings.build(reading.task == "classification" or bool(reading.classes))
        return Models.new(model, reading, self.run.share, self.path)


def is_settled(reading: Reading | None) -> bool:
    return bool(reading and reading.settled and reading.time and reading.time_format)


def first_sensor(
    wanted: Wanted, found: Models | None, reading: Reading, objects: Objects, history: History
) -> Sensor:
    """The first rows settle what the options leave open, as those of a file do."""
    keys = keys_of(objects)
    cells = {name: [each.get(name) or "" for each in objects] for name in keys}
    own = without_derived(reading)[0]
    for name in [*own.of_labels, *(own.inputs or ()), *own.categorical, *own.ignore, *own.watched]:
        parts = [name] if reading.settled or find(name, cells) else name.split(",")
        cells |= {part: [""] * len(objects) for part in parts if not find(part, cells)}
    try:
        table = Table(
            Frame(cells, limits.REQUEST),
            replace(reading, decimal=reading.decimal or ".", every=None),
        )
    except InputError as error:  # a frame's rows are numbered as a file's lines, under a header
        refusal = limits.RefusalError.of(error)
        if refusal.row is None:
            raise refusal from None
        raise limits.RefusalError(refusal.cause, max(refusal.row - 2, 0)) from None
    if not table.reading.time:
        raise limits.RefusalError(f"{_TIMELESS}; none is plain, so start it with --time")
    if len(table.reading.by) > 1:
        raise limits.RefusalError("--by takes the one column that names each row's device")
    reading = replace(table.reading, decimal=reading.decimal, every=reading.every)
    if len(objects) == 1 and not found:  # one row is too little to settle them for every device
        reading = replace(reading, categories={})
    models = found or wanted.new(reading)
    models.tell(wanted.settings, reading)
    return Sensor(models, reading, history)


def warm_up(models: Models) -> None:
    """Load or compile the kernels on a copy, so that the first request does not wait for that."""
    twin = (models.shared if models.sharing else models.typical).handle.copy_on_floats()
    names, latest = twin.input_names or ("x",), twin.now
    with suppress(InputError):  # as for inputs with no names, which no request can give either
        twin.answer([np.nan_to_num(latest)], np.zeros((1, len(names))), None, names=names)
        if twin.can_explain:
            twin.effects()
