"""Teaches Numba to read and write the table of a `State`, and to call its methods."""

import inspect
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, overload_method, register_model, unbox

from leastaction.native.compiler import OPTIONS

WORDS = 3  # a field is a number, or an address and up to two lengths
_WORD = ir.IntType(64)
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
        return types.Array(types.float64 if value.dtype == float else types.int64, value.ndim, "C")
    return _NUMBERS.get(type(value)) or value._numba_type_


def bind_method(method: Any) -> None:
    """Let kernels call a state's method. Numba knows it by its qualified name."""

    def choose(*arguments: Any) -> Any:
        return method

    choose.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    overload_method(StateType, method.__qualname__, jit_options=OPTIONS, strict=False)(choose)


def make_array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A contiguous array over memory that something else keeps alive."""
    array = context.make_array(kind)(context, builder)
    strides = [builder.mul(length, _WORD(8)) for length in shape[1:]] + [_WORD(8)]
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=_WORD(8), meminfo=None
    )
    return array._getvalue()


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = StateType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        if name in kind.fields:
            return kind.fields[name]
        method = getattr(kind.owner, name, None)
        return method and self.context.resolve_getattr(kind, method.__qualname__)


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
