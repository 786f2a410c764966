"""Teaches Numba to read and write the table of a `State`, and to call its methods."""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import (
    AttributeTemplate,
    infer_getattr,
    make_overload_method_template,
)
from numba.extending import NativeValue, models, register_model, unbox

WORDS = 3  # a field is a number, or an address and up to two lengths
_WORD = ir.IntType(64)
_SIZE, _ITEM, _DATA, _SHAPE, _STRIDES = range(2, 7)  # the parts of an array, as Numba has one
_NUMBERS = {float: types.float64, int: types.int64, bool: types.boolean}


class StateType(types.Type):  # type: ignore[misc]
    """The address of a state's table. Its class picks the methods at compile time."""

    def __init__(self, owner: type, fields: tuple[tuple[str, Any], ...]) -> None:
        self.owner, self.fields = owner, dict(fields)
        nested = (getattr(kind, "dtype", kind) for kind in self.fields.values())
        names = ",".join(kind.name for kind in nested if isinstance(kind, StateType))
        super().__init__(f"{owner.__name__}[{names}]")

    @property
    def key(self) -> Any:
        return self.owner, tuple(self.fields.items())

    def __hash__(self) -> int:
        return hash(self.name)  # hashing the key would walk the whole tree at every call


def type_of(value: Any) -> Any:
    """The Numba type of a field's value."""
    if isinstance(value, tuple):
        return types.Array(value[0]._numba_type_, 1, "C")
    if isinstance(value, np.ndarray):
        return _array_type(value.dtype.kind, value.ndim)
    return _NUMBERS.get(type(value)) or value._numba_type_


@cache
def _array_type(kind: str, axes: int) -> Any:
    return types.Array(types.float64 if kind == "f" else types.int64, axes, "C")


@cache
def state_type(owner: type, fields: tuple[tuple[str, Any], ...]) -> Any:
    """Making a type is slow, and every model of a fleet needs the same ones."""
    return StateType(owner, fields)


@cache
def _bound(method: Any, kind: Any, context: Any) -> Any:
    """The type of a state's method, for kernels that call it."""
    name, template = _template(method, context)
    return template.resolve(kind, name)


@cache
def _template(method: Any, context: Any) -> tuple[str, Any]:
    """A method's name for Numba, and the template that types calls of it.

    If templates were registered, Numba would search them all for every attribute of a state.
    """
    name = f"{method.__module__}.{method.__qualname__}"
    return name, make_overload_method_template(StateType, name, method, inline="never")(context)


def make_array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A contiguous array over memory that something else keeps alive."""
    strides = [builder.mul(length, _WORD(8)) for length in shape[1:]] + [_WORD(8)]
    size = builder.mul(*shape) if shape[1:] else shape[0]
    array = context.get_value_type(kind)(None)
    for place, part in (_SIZE, size), (_ITEM, _WORD(8)), (_DATA, data):
        array = builder.insert_value(array, part, place)
    for axis, (length, stride) in enumerate(zip(shape, strides, strict=True)):
        array = builder.insert_value(array, length, [_SHAPE, axis])
        array = builder.insert_value(array, stride, [_STRIDES, axis])
    return array


def data_of(builder: Any, array: Any) -> Any:
    """The address of an array's first element."""
    return builder.extract_value(array, _DATA)


def shape_of(builder: Any, array: Any) -> list[Any]:
    """The length of each of its axes."""
    return [
        builder.extract_value(array, [_SHAPE, k]) for k in range(len(array.type.elements[_SHAPE]))
    ]


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = StateType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        if name in kind.fields:
            return kind.fields[name]
        method = getattr(kind.owner, name, None)
        return _bound(method, kind, self.context) if hasattr(method, "is_kernel") else None


def _unbox(kind: Any, state: Any, boxing: Any) -> Any:
    address = boxing.pyapi.object_getattr_string(state, "_address")
    pointer = boxing.builder.bitcast(boxing.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    boxing.pyapi.decref(address)
    return NativeValue(pointer)


def _slot(builder: Any, kind: Any, table: Any, name: str, word: int = 0) -> Any:
    return builder.gep(table, [_WORD(WORDS * list(kind.fields).index(name) + word)])


def _get(context: Any, builder: Any, kind: Any, table: Any, name: str) -> Any:
    field = kind.fields[name]
    if field in _NUMBERS.values():
        word = builder.load(_slot(builder, kind, table, name))
        if field == types.boolean:
            return builder.icmp_signed("!=", word, _WORD(0))
        return builder.bitcast(word, context.get_value_type(field))
    words = [
        builder.load(_slot(builder, kind, table, name, i))
        for i in range(1 + getattr(field, "ndim", 0))
    ]
    for word in words:  # only Python moves or resizes an array, so loops may hoist these loads
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    if isinstance(field, StateType):
        return builder.inttoptr(words[0], _WORD.as_pointer())
    data = builder.inttoptr(words[0], context.get_data_type(field.dtype).as_pointer())
    return make_array(context, builder, field, data, words[1:])


def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, given = signature.args
    field = kind.fields[name]
    if field not in _NUMBERS.values():
        raise TypeError(f"a kernel can assign only to numbers, and {name} is not one")
    value = context.cast(builder, arguments[1], given, field)
    word = builder.zext(value, _WORD) if field == types.boolean else builder.bitcast(value, _WORD)
    builder.store(word, _slot(builder, kind, arguments[0], name))


register_model(StateType)(_Model)
infer_getattr(_Attributes)
unbox(StateType)(_unbox)
lower_getattr_generic(StateType)(_get)
lower_setattr_generic(StateType)(_set)
