"""One model that devices share, and each device's *view* of it."""

import copy
from typing import Any, NoReturn

import numpy as np

from leastaction.engine import clock
from leastaction.errors import InputError
from leastaction.models.classifier import Classifier
from leastaction.models.estimator import Estimator
from leastaction.models.model import COUNTS, Model
from leastaction.models.regressor import Regressor


class _View(Estimator):
    """It has the very attributes of the whole model, but for the three that are its own."""

    _whole: Estimator

    @property
    def counts(self) -> dict[str, int]:
        """The device's own `rows`, and the `labels` and `waiting` ones that the model still holds.

        The other counts are kept only for the whole fleet, and are 0 here.
        """
        counts = dict.fromkeys(COUNTS, 0)
        if self._inputs is None:
            return counts
        return counts | {"rows": self._progress()[0]} | self._stream.ledger.counts(self._device)

    def save(self, path: Any) -> NoReturn:
        raise InputError("a device that shares has no model of its own; save the whole fleet")

    def __repr__(self) -> str:
        return f"<a device's view of the shared {self._whole!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return view_of, (self._whole, self._device, self._source)

    def _progress(self) -> tuple[int, float]:
        if self._inputs is None:
            return 0, np.nan
        own = self._stream.clock.devices[self._device]
        return int(own[clock.ROWS]), float(own[clock.LAST_TIME])


class _RegressorView(_View, Regressor):
    __slots__ = "_device", "_source", "_whole"


class _ClassifierView(_View, Classifier):
    __slots__ = "_device", "_source", "_whole"


def shared_copy(model: Model) -> Estimator:
    """A copy of a new model that takes the rows of many devices."""
    if not isinstance(model, Estimator):
        raise InputError(f"devices can share a Regressor or a Classifier, but not {model!r}")
    if model._recipe.shared:
        return model
    if model._inputs is not None:
        raise InputError("devices can share only a model that has seen no row")
    whole = copy.deepcopy(model)
    whole._recipe = whole._recipe._replace(shared=True)
    whole._have_devices(1)
    return whole


def view_of(whole: Estimator, number: int, source: Any = None) -> Estimator:
    """The view of the device with this number, for which the model then has room."""
    if number >= whole._room:
        whole._have_devices(max(number + 1, whole._room + whole._room // 2))
    view: Any = object.__new__(_RegressorView if isinstance(whole, Regressor) else _ClassifierView)
    view.__dict__ = vars(whole)
    view._whole, view._device, view._source = whole, number, source
    return view  # type: ignore[no-any-return]


def is_view(model: Model) -> bool:
    """Whether a model is one device's view of a shared one."""
    return isinstance(model, _View)
