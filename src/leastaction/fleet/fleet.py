"""One learner for each device of an interleaved stream."""

import copy
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from operator import methodcaller
from typing import Any, Self, TypeVar, cast

import numpy as np

from leastaction.archive import file as archive
from leastaction.errors import DivergenceError, InputError, suggestion
from leastaction.fleet.rows import aligned, by_device, merged, taken
from leastaction.fleet.shared import Shared
from leastaction.fleet.workers import workers
from leastaction.models import packing, sizes
from leastaction.models.arguments import arrow
from leastaction.models.arguments.columns import Columns, is_missing
from leastaction.models.classifier import Classifier
from leastaction.models.handle import Handle, missed_in_words
from leastaction.models.model import Model
from leastaction.models.regressor import Regressor
from leastaction.models.sharing import is_view
from leastaction.native.state import Ints

M = TypeVar("M", bound=Model)


class Fleet(Mapping[Hashable, M]):
    """Maps each device to its own model, which predicts exactly as it would alone.

    `del fleet[name]` forgets a device, and `fleet[new] = fleet[old]` starts one from a copy of
    another. A device's name is never used as a path.

    Args:
        model: a `Regressor`, `Classifier` or `Learner`. Each device starts as a copy of it.
        share: whether the devices learn one relation together, each with an offset of its own.
            A device's model is then its view of the shared one. A view has the usual methods
            except `save`, and its `explain` describes the common relation.

    Attributes:
        failures: the error of each device that failed in the latest `run`.
    """

    def __init__(self, model: M, *, share: bool = False) -> None:
        if not isinstance(model, Model) or is_view(model):
            raise InputError(f"Fleet takes a model such as leastaction.Regressor(), not {model!r}")
        if share not in (True, False):
            raise InputError(f"share takes True or False, not {share!r}")
        self._shared = Shared(model) if share else None
        self._template: M = cast(M, self._shared.model) if self._shared else copy.deepcopy(model)
        self._models: dict[Hashable, M] = {}
        self._classes: dict[Hashable, None] = {}
        self.failures: dict[Hashable, Exception] = {}

    def __getitem__(self, device: Hashable) -> M:
        if device not in self._models:
            raise KeyError(f"there is no device {device!r}; {suggestion(device, self._models)}")
        return self._models[device]

    def __contains__(self, device: object) -> bool:
        return device in self._models

    def __setitem__(self, device: Hashable, model: M) -> None:
        """Start a device from a copy of a model, such as another device's."""
        if self._shared:
            raise InputError("devices that share have one model, from which a new one starts")
        if type(model) is not type(self._template):
            kind = type(self._template).__name__
            raise InputError(f"a device of this fleet takes a {kind}, not {model!r}")
        sizes.check_fleet(len(self) + (device not in self), 0)
        own = self._models[_name(device, None)] = copy.deepcopy(model)
        Handle(own).source = None  # the other's place in its files

    def __delitem__(self, device: Hashable) -> None:
        """Forget a device. Its next row starts it afresh."""
        del self._models[device]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return f"<Fleet of {len(self):,} {'sharing' if self._shared else '×'} {self._template!r}>"

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    @property
    def classes(self) -> list[Any]:
        """Every device's classes, in the order of `run`'s probabilities. New ones come last."""
        for model in [self._template] if self._shared else self._models.values():
            self._classes |= dict.fromkeys(Handle(model).classes or ())
        return list(self._classes)

    def step(self, device: Hashable, t: Any, x: Any, y: Any = None) -> Any:
        """One row through its device's `step`. An error is raised, as that would raise it."""
        device = _name(device, None)
        if device not in self:
            check_room(self, len(self) + 1, _width(x, one=True), _width(y, one=True))
        model = self._models.get(device) or newcomer(self)
        prediction = model.step(t, x, y)
        self._models[device] = model
        return prediction

    def run(
        self,
        devices: Any,
        t: Any,
        X: Any,
        Y: Any = None,
        known_at: Any = None,
        weight: Any = None,
        window: Any = None,
        valid: Any = None,
        *,
        scheduler: str | None = None,
        **options: Any,
    ) -> Any:
        """Each device's rows through its `run`, with these options. The result is in row order.

        The options are `return_interval`, `level`, `return_proba` and `return_status`. Only each
        device's own rows need be in time order. Named targets have a column each, starting with
        the first device's, and a device has NaN for one that it lacks.

        A device fails if its rows are refused or its weights diverge. It gets NaN or None for all
        its rows, and an entry in `failures`, with one warning for the call. It keeps its last good
        state, and the next call tries it again.

        The work goes to the local cores, or to the Dask scheduler at the address `scheduler`.
        Models travel there by cloudpickle, so a potential may hold a function of your own.

        Devices that share have one model, which takes the call's rows in the order of time and
        ignores `scheduler`. An error is then raised, and a call cannot go back before the last.
        """
        tables = {"t": t, "X": X, "Y": Y, "known_at": known_at}
        terms = {"weight": weight, "window": window, "valid": valid}
        tables |= {name: each for name, each in terms.items() if np.ndim(each)}
        groups, count = _groups(devices, tables), len(devices)
        if new := sum(device not in self for device in groups):
            first = next(iter(groups.values()))[:1]
            check_room(self, len(self) + new, _width(taken(X, first)), _width(taken(Y, first)))
        for name, each in terms.items():
            if each is not None and name not in tables:
                tables[name] = [each] * count
        if self._shared:
            views: Any = {device: self._models.get(device) or newcomer(self) for device in groups}
            result = self._shared.run([(views[x], groups[x]) for x in groups], tables, options)
            self._models |= views
            return result
        blank = methodcaller("run", [], np.zeros((0, 0)), **options)(copy.deepcopy(self._template))
        calls = (
            partial(
                _run,
                self._models.get(device) or newcomer(self),
                methodcaller("run", **{x: taken(tables[x], rows) for x in tables}, **options),
            )
            for device, rows in groups.items()
        )
        missed = self._missed(groups) if scheduler else Counter()
        with workers(scheduler) as spread:
            outcomes = list(spread(calls))

        self.failures = {}
        results: dict[Hashable, Any] = {}
        for (device, rows), (model, result) in zip(groups.items(), outcomes, strict=True):
            if Handle(model).has_rows:
                self._models[device] = model
            if isinstance(result, InputError) and result.row is not None:
                self.failures[device] = InputError(result.cause, int(rows[result.row]))
            else:
                (self.failures if isinstance(result, Exception) else results)[device] = result
        if self.failures:
            device, error = next(iter(self.failures.items()))
            message = f"{len(self.failures):,} of {len(groups):,} devices failed; see `failures`"
            warnings.warn(f"{message}. {device!r}: {error}", RuntimeWarning, stacklevel=2)
        # A worker's warnings stay there.
        if scheduler and (missed := self._missed(groups) - missed):
            message = "; ".join(missed_in_words(missed, "`buffer`"))
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return self._merged(count, groups, results, blank)

    def save(self, path: archive.PathLike) -> None:
        """Write every device to one `.npz` file, atomically. `leastaction.load` reads it."""
        packing.write(path, self._packed())

    def _packed(self, devices: bool = True) -> packing.Record:
        tree: packing.Record = {
            "kind": "Fleet",
            "template": packing.pack(self._template),
            "classes": self.classes,
        }
        if self._shared:
            tree |= self._shared.packed(self._models)
        else:
            own = self._models if devices else {}
            tree["devices"] = [[name, packing.pack(each)] for name, each in own.items()]
        return tree

    def _missed(self, devices: Iterable[Hashable]) -> Counter[str]:
        each = (Handle(self._models.get(name, self._template)).missed for name in devices)
        return sum(map(Counter, each), Counter())

    def _by_target(self, results: dict[Hashable, Any]) -> dict[Hashable, Any]:
        """Regressors' results in common columns, though each met the targets in its own order."""
        handles = {device: Handle(model) for device, model in self._models.items()}
        names = tuple(dict.fromkeys(x for own in handles.values() for x in own.target_names or ()))
        widest = max((own.target_count or 0 for own in handles.values()), default=0)
        names += tuple(object() for _ in range(widest - len(names)))
        results = dict(results)
        for device, result in results.items():
            count = handles[device].target_count
            if count and (own := handles[device].target_names or names[:count]) != names:
                results[device] = Columns(result.reshape(len(result), -1), own).arranged(names)
        return results

    def _merged(
        self, count: int, groups: dict[Hashable, Ints], results: dict[Hashable, Any], blank: Any
    ) -> Any:
        rows = [groups[device] for device in results]
        if not isinstance(blank, tuple):
            if isinstance(self._template, Regressor) and blank.dtype != object:
                results = self._by_target(results)
            return merged(count, list(zip(rows, results.values(), strict=True)), blank)
        if isinstance(self._template, Classifier) and blank[1].dtype != object:
            classes = self.classes
            blank = blank[0], np.zeros((0, len(classes))), *blank[2:]
            for device, (likeliest, probabilities, *words) in results.items():
                own = Handle(self[device]).classes or []
                results[device] = likeliest, aligned(probabilities, own, classes), *words
        return tuple(
            self._merged(count, groups, {name: each[i] for name, each in results.items()}, empty)
            for i, empty in enumerate(blank)
        )


def packed_in_common(fleet: Fleet[Any]) -> packing.Record:
    """All of a fleet but the `devices` that have models of their own. Its arrays are no copies."""
    return fleet._packed(devices=False)


def template_of(fleet: Fleet[M]) -> M:
    """The model that devices share, or start as copies of. This is for runs, and not public."""
    return fleet._template


def newcomer(fleet: Fleet[M]) -> M:
    """The model of a device that the fleet has not met. This is for runs, and not public."""
    return cast(M, fleet._shared.newcomer()) if fleet._shared else copy.deepcopy(fleet._template)


def check_room(fleet: Fleet[M], devices: int, inputs: int, targets: int) -> None:
    """Refuse to have so many devices, before any is made. This is for runs, and not public."""
    each = 0 if fleet._shared else Handle(fleet._template).size_with(inputs, max(targets, 1))
    sizes.check_fleet(devices, each)


def enrol(fleet: Fleet[M], device: Hashable, model: M) -> None:
    """Make this the device's model. This is for runs, and not public."""
    fleet._models[device] = model


def load(path: archive.PathLike) -> Any:
    """The model or fleet that was saved in a file, ready to go on as if it had never stopped.

    A damaged or foreign file, or one from a later release, raises a `ValueError`.
    """
    return packing.read(path, _unpack)


def _unpack(tree: packing.Record) -> Any:
    if tree["kind"] != "Fleet":
        return packing.unpack(tree)
    template = packing.unpack(tree["template"])
    if Handle(template).shares != ("numbered" in tree):
        raise ValueError("its devices do not fit the model")
    fleet = Fleet(template, share=Handle(template).shares)
    fleet._classes = dict.fromkeys(tree["classes"])
    if fleet._shared:
        fleet._models = fleet._shared.unpacked(tree)
    else:
        fleet._models = {device: packing.unpack(model) for device, model in tree["devices"]}
    return fleet


def _width(rows: Any, one: bool = False) -> int:
    """How many numbers a row has. A row that cannot be read is left for its model to refuse."""
    try:
        columns = Columns.of_row("x", rows) if one else Columns.of_rows("X", rows)
    except InputError:
        return 0
    return int(columns.values.shape[1])


def _run(model: M, call: Callable[[M], Any]) -> tuple[M, Any]:
    try:
        return model, call(model)
    except (InputError, DivergenceError) as error:
        return model, error.with_traceback(None)


def _groups(devices: Any, tables: dict[str, Any]) -> dict[Hashable, Ints]:
    if (
        isinstance(devices, str)
        or not hasattr(devices, "__len__")
        or getattr(devices, "ndim", 1) != 1
        or arrow.is_table(devices)
    ):
        raise InputError("devices must hold one device's name a row")
    for what, table in tables.items():
        for column in table.values() if isinstance(table, Mapping) else [table]:
            found = len(column) if hasattr(column, "__len__") else 0
            if column is not None and found != len(devices):
                raise InputError(f"{what} has {found} rows, but devices has {len(devices)}")
    try:
        groups = by_device(arrow.listed(devices))
    except TypeError as error:
        raise InputError(f"a device's name must be text, a number or a tuple ({error})") from None
    return {_name(device, int(rows[0])): rows for device, rows in groups.items()}


def _name(device: Hashable, row: int | None) -> Hashable:
    device = arrow.plain(device)
    if not isinstance(device, Hashable):
        raise InputError(f"a device's name must be text, a number or a tuple, not {device!r}")
    if is_missing(device):
        raise InputError("the device's name is missing", row)
    return device.item() if isinstance(device, np.generic) else device
