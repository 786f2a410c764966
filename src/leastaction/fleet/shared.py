"""The devices of a fleet that shares, whose rows go through one model in the order of time.

That model learns each label less its device's own terms, which `mixture/offsets.py` estimates, and
gives it less weight while those are uncertain. The check of the inputs follows each device apart,
and learns what is usual from them all.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from leastaction.errors import BackwardsError, InputError
from leastaction.fleet.rows import taken
from leastaction.models.arguments.timeline import as_times
from leastaction.models.estimator import Estimator
from leastaction.models.handle import Handle
from leastaction.models.packing import Record
from leastaction.models.sharing import shared_copy, view_of
from leastaction.native.state import Ints


class Shared:
    """Each device has a number in the model. That of a device which is forgotten is not reused."""

    def __init__(self, model: Any) -> None:
        self.model: Estimator = shared_copy(model)
        self.numbered = 0

    def newcomer(self) -> Estimator:
        """The view of a device that the model has not met."""
        self.numbered += 1
        return view_of(self.model, self.numbered - 1)

    def run(
        self, views: Sequence[tuple[Estimator, Ints]], tables: Mapping[str, Any], options: Any
    ) -> Any:
        """Like `run`, for the rows of some devices. Those of one time keep their order."""
        devices = np.zeros(sum(rows.size for _, rows in views), int)
        for view, rows in views:
            devices[rows] = Handle(view).device
        if tables["t"] is None:
            raise InputError("devices that share need t, to put their rows in one order")
        order = np.argsort(as_times("t", tables["t"]), kind="stable")
        ordered = {name: taken(table, order) for name, table in tables.items()}
        try:
            result = Handle(self.model).run_devices(devices[order], **ordered, **options)
        except InputError as error:
            row = None if error.row is None else int(order[error.row])
            raise InputError(with_advice(error), row) from None
        back = np.argsort(order)
        return tuple(part[back] for part in result) if isinstance(result, tuple) else result[back]

    def packed(self, views: Mapping[Hashable, Any]) -> Record:
        """What a model file holds of the devices."""
        handles = {name: Handle(view) for name, view in views.items()}
        devices = [[name, each.device, each.source] for name, each in handles.items()]
        return {"numbered": self.numbered, "devices": devices}

    def unpacked(self, tree: Record) -> dict[Hashable, Any]:
        """The views of the devices that `packed` described."""
        self.numbered = tree["numbered"]
        numbers = [number for _, number, _ in tree["devices"]]
        if not all(0 <= n < self.numbered <= Handle(self.model).room for n in numbers):
            raise ValueError("its devices do not fit the model")
        return {name: view_of(self.model, *rest) for name, *rest in tree["devices"]}


def with_advice(error: InputError, advice: str = "so a call cannot go back before the last") -> str:
    """An error's cause, with what it means for a fleet that shares if time went backwards."""
    if isinstance(error, BackwardsError):
        return f"{error.cause}; devices that share have one clock, {advice}"
    return error.cause
