"""Records of numbers and arrays that Python and compiled code share.

A `State` is declared like a dataclass. Its numbers, and the addresses and shapes of its arrays,
lie in one table of machine words, so a kernel receives a whole tree of states as one pointer.
Named tuples of arrays would do the same job, but Numba unpacks them afresh at every call.
"""

import copy
import ctypes
import inspect
import math
from collections.abc import Hashable, Iterator
from typing import Annotated, Any, ClassVar, Self, TypeVar, cast, dataclass_transform, get_args

import numpy as np
from numpy.typing import NDArray

from leastaction.native import binding

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_T = TypeVar("_T")
_S = TypeVar("_S", bound="State")
Kept = Annotated[_T, "kept"]
"""Marks a field that the stream changes. The other fields are settings or scratch space."""

_ALIGNMENT = 64


def _aligned(shape: tuple[int, ...], like: NDArray[Any], make: Any) -> tuple[NDArray[Any], int]:
    """An array from `np.zeros` or `np.empty`, and its address."""
    dtype, size = np.float64 if like.dtype.kind == "f" else np.int64, math.prod(shape)
    room = make(size + _ALIGNMENT // 8, dtype)
    address = _address(room)
    start = -address % _ALIGNMENT // 8
    return room[start : start + size].reshape(shape), address + 8 * start


def _address(array: NDArray[Any]) -> int:
    """The address of an array's data. NumPy's own ways to find it take far longer."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data)) if array.size else 0


class _Number:
    """A field that lives in the table itself, where kernels can assign to it."""

    def __init__(self, kind: type, word: int) -> None:
        self._kind, self._word = kind, word

    def __get__(self, state: "State", owner: type) -> Any:
        if self._kind is float:
            return state._floats[self._word]
        return self._kind(state._words[self._word])

    def __set__(self, state: "State", value: Any) -> None:
        (state._floats if self._kind is float else state._words)[self._word] = self._kind(value)


@dataclass_transform(kw_only_default=True, eq_default=False)
class State:
    """Fields may be numbers, arrays of one or two axes, states, or tuples of states of one type.

    A state copies the arrays that it is given. Kernels check no bounds, so build it with care.
    """

    _fields: ClassVar[dict[str, Any]] = {}
    _defaults: ClassVar[dict[str, Any]] = {}
    _kept: ClassVar[tuple[str, ...]] = ()
    _nested: ClassVar[tuple[str, ...]] = ()  # the fields that hold states
    _offsets: ClassVar[dict[str, int]] = {}

    def __init_subclass__(cls) -> None:
        cls._fields, cls._defaults = dict(cls._fields), dict(cls._defaults)
        for name, annotation in inspect.get_annotations(cls).items():
            kind = annotation
            if hasattr(annotation, "__metadata__"):
                kind = get_args(annotation)[0]
                cls._kept = (*cls._kept, name)
            if name in vars(cls):
                cls._defaults[name] = vars(cls)[name]
            cls._fields[name] = kind
            if kind in (float, int, bool):
                setattr(cls, name, _Number(kind, binding.WORDS * list(cls._fields).index(name)))
        cls._offsets = {name: binding.WORDS * i for i, name in enumerate(cls._fields)}
        plain = (float, int, bool, Floats, Ints)
        cls._nested = tuple(name for name, kind in cls._fields.items() if kind not in plain)

    def __init__(self, **values: Any) -> None:
        self.__setstate__(self._defaults | values)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields}

    def __setstate__(self, values: dict[str, Any]) -> None:
        table = np.zeros(binding.WORDS * len(self._fields), np.int64)
        self._words: Any = table.data
        self._floats: Any = table.view(np.float64).data
        self._address = _address(table)
        self._pointers: dict[str, Ints] = {}
        for name in self._fields:
            setattr(self, name, values[name])

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy only the nested states here, as `__setstate__` copies the arrays anyway."""
        twin = memo[id(self)] = object.__new__(type(self))
        values = self.__getstate__()
        for name in *self._nested, *(values.keys() - self._fields.keys()):
            values[name] = copy.deepcopy(values[name], memo)
        twin.__setstate__(values)
        return twin

    def __setattr__(self, name: str, value: Any) -> None:
        words: tuple[int, ...] = ()
        if name in self._fields and self._fields[name] not in (float, int, bool):
            if isinstance(value, State):
                words = (value._address,)
            elif isinstance(value, tuple):
                self._pointers[name] = np.array([state._address for state in value], np.int64)
                words = (_address(self._pointers[name]), len(value))
            else:
                array, address = _aligned(value.shape, value, np.empty)
                array[...] = value
                value, words = array, (address, *array.shape)
        self._point(name, value, words)

    def saved(self, name: str) -> Any:
        """A field as a file is to hold it: of an array, only the part that is in use."""
        return getattr(self, name)

    def make_room_for(self, record: dict[str, Any]) -> None:
        """Make room for the arrays of a file, whose numbers it has already been given."""

    def is_sound(self) -> bool:
        """Whether what a file has put in its fields is as its kernels take it to be."""
        return True

    def enlarge(self, name: str, shape: tuple[int, ...], corner: Any = None) -> None:
        """Make an array field zeros of this shape, with `corner` at their start.

        The zeros cost neither time nor memory until they are used.
        """
        like = getattr(self, name) if corner is None else corner
        array, address = _aligned(shape, like, np.zeros)
        if corner is not None:
            array[tuple(map(slice, corner.shape))] = corner
        self._point(name, array, (address, *shape))

    def _point(self, name: str, value: Any, words: tuple[int, ...]) -> None:
        for i, word in enumerate(words):
            self._words[self._offsets[name] + i] = word
        object.__setattr__(self, name, value)

    @property
    def _numba_type_(self) -> Any:
        if "_type" not in vars(self):  # a field's type never changes, whatever its size does
            fields = tuple((name, binding.type_of(getattr(self, name))) for name in self._fields)
            self._type = binding.state_type(cast(Hashable, type(self)), fields)
        return self._type


def kept_fields(state: State) -> Iterator[tuple[State, str]]:
    """The owner and name of each field in a tree of states that is marked `Kept`."""
    for name in state._kept:
        yield state, name
    for name in state._nested:
        value = getattr(state, name)
        for member in value if isinstance(value, tuple) else (value,):
            yield from kept_fields(member)


def saved_names(state: State) -> list[str]:
    """The fields that are marked `Kept`, and those that hold a state with any such field."""
    names = list(state._kept)
    for name in state._nested:
        value = getattr(state, name)
        if next(kept_fields(value[0] if isinstance(value, tuple) else value), None):
            names.append(name)
    return names


def inherit(new: _S, old: _S) -> _S:
    """Give a tree of states all that another has kept, whose arrays may be smaller."""
    for own, earlier in zip(kept_fields(new), kept_fields(old), strict=True):
        if np.ndim(value := getattr(*earlier)):
            getattr(*own)[tuple(map(slice, value.shape))] = value
        else:
            setattr(*own, value)
    return new
