"""Eight floats at a time, for kernels.

A layer's loops are often shorter than the stride at which the compiler's own vectoriser starts,
so they are written on explicit lanes. LLVM lowers them to whatever registers the machine has.
The usual operators work on lanes, with a float standing for eight of itself.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from leastaction.native.binding import data_of, make_array
from leastaction.native.compiler import OPTIONS

WIDTH = 8
Lanes = Any

_INT32, _INT64, _DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_VECTOR, _INTEGERS = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(_INT64, WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


register_model(_LanesType)(_Model)
_LANES = _LanesType("Lanes")


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, **flags)


def _lanewise(arity: int, emit: Callable[..., Any], result: Any = _LANES) -> Callable[..., Any]:
    """An operation on lanes or floats, from a function that emits its instructions."""

    def typed(*kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *(_spread(builder, value) for value in values))

        return result(*(k if k == _LANES else types.float64 for k in kinds)), generate

    by_arity: list[Callable[..., Any]] = [
        lambda typing, a: typed(a),
        lambda typing, a, b: typed(a, b),
        lambda typing, a, b, c: typed(a, b, c),
        lambda typing, a, b, c, d: typed(a, b, c, d),
    ]
    operation: Callable[..., Any] = intrinsic(by_arity[arity - 1])
    return operation


def _builtin(arity: int, name: str) -> Callable[..., Any]:
    return _lanewise(arity, lambda b, *values: _call(b, f"{name}.v8f64", _VECTOR, *values))


def _emit_total(builder: Any, value: Any) -> Any:
    for shift in (4, 2, 1):  # one fixed tree, so that the rounding is the same everywhere
        order = ir.VectorType(_INT32, WIDTH)([(i + shift) % WIDTH for i in range(WIDTH)])
        value = builder.fadd(value, builder.shuffle_vector(value, value, order))
    return builder.extract_element(value, _INT32(0))


def _emit_totals(builder: Any, *values: Any) -> Any:
    """The totals of four values at once, each with the same rounding as `total` gives it."""

    def added(a: Any, b: Any, first: list[int], apart: int) -> Any:
        orders = ([at + shift for at in first] for shift in (0, apart))
        constants = (ir.VectorType(_INT32, len(first))(order) for order in orders)
        return builder.fadd(*(builder.shuffle_vector(a, b, order) for order in constants))

    a, b, c, d = (added(value, value, [0, 1, 2, 3], 4) for value in values)
    ac, bd = added(a, c, [0, 1, 4, 5], 2), added(b, d, [0, 1, 4, 5], 2)
    return added(ac, bd, [0, 4, 2, 6] * 2, 1)


def _emit_power_of_two(builder: Any, whole: Any) -> Any:
    biased = builder.fadd(whole, _spread(builder, _DOUBLE(2.0**52 + 1023)))
    shifted = builder.shl(builder.bitcast(biased, _INTEGERS), _spread(builder, _INT64(52)))
    return builder.bitcast(shifted, _VECTOR)


splat = _lanewise(1, lambda builder, value: value)
total = _lanewise(1, _emit_total, types.float64)
totals = _lanewise(4, _emit_totals)  # in the first four lanes
power_of_two = _lanewise(1, _emit_power_of_two)  # of whole numbers from -1022 to 1023
at_most = _lanewise(2, lambda b, x, top: b.select(b.fcmp_ordered(">", x, top), top, x))  # keeps NaN
at_least = _lanewise(2, lambda b, x, low: b.select(b.fcmp_ordered("<", x, low), low, x))
or_else = _lanewise(2, lambda b, x, other: b.select(b.fcmp_ordered("==", x, x), x, other))  # if NaN
fma = _builtin(3, "fmuladd")
absolute = _builtin(1, "fabs")
nearest = _builtin(1, "rint")
root = _builtin(1, "sqrt")
with_sign = _builtin(2, "copysign")


def _bind_operator(symbol: Any, instruction: str) -> None:
    operation = _lanewise(2, lambda builder, a, b: getattr(builder, instruction)(a, b))

    def choose(a: Any, b: Any) -> Any:
        return (lambda a, b: operation(a, b)) if _LANES in (a, b) else None  # noqa: PLW0108

    overload(symbol, jit_options=OPTIONS | {"forceinline": True}, strict=False)(choose)


_bind_operator(operator.add, "fadd")
_bind_operator(operator.sub, "fsub")
_bind_operator(operator.mul, "fmul")
_bind_operator(operator.truediv, "fdiv")


def _element(builder: Any, values: Any) -> Any:
    return builder.gep(data_of(builder, values[0]), [values[1]])


def _is_wide(context: Any) -> bool:
    """Whether the processor that is compiled for holds all the lanes in one register."""
    return "+avx512f" in context.codegen().magic_tuple()[2]


def _store_in_pieces(builder: Any, pointer: Any, count: Any, lanes: Any) -> None:
    """Store four lanes, two and one, as needed. A masked store is slow on narrow registers."""
    count = builder.select(builder.icmp_signed("<", count, _INT64(0)), _INT64(0), count)
    pointer = builder.bitcast(pointer, _DOUBLE.as_pointer())
    for size in 4, 2, 1:
        orders = (ir.VectorType(_INT32, size)(list(range(at, at + size))) for at in (0, size))
        low, high = (builder.shuffle_vector(lanes, lanes, order) for order in orders)
        step = builder.and_(count, _INT64(size))
        wanted = builder.icmp_signed("!=", step, _INT64(0))
        with builder.if_then(wanted):
            builder.store(low, builder.bitcast(pointer, low.type.as_pointer()), align=8)
        lanes, pointer = builder.select(wanted, high, low), builder.gep(pointer, [step])


def _access(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Load or store all the lanes, or under a mask where fewer remain."""
    pointer = builder.bitcast(_element(builder, values), _VECTOR.as_pointer())
    count, stored = values[2], values[3] if len(values) > 3 else None
    loaded = cgutils.alloca_once(builder, _VECTOR)
    with builder.if_else(builder.icmp_signed(">=", count, _INT64(WIDTH))) as (whole, part):
        with whole:
            if stored is None:
                builder.store(builder.load(pointer, align=8), loaded)
            else:
                builder.store(stored, pointer, align=8)
        with part:
            mask = builder.icmp_signed("<", _INTEGERS(list(range(WIDTH))), _spread(builder, count))
            if stored is None:
                arguments = pointer, _INT32(8), mask, _VECTOR(None)
                builder.store(_call(builder, "masked.load.v8f64.p0", _VECTOR, *arguments), loaded)
            elif _is_wide(context):
                arguments = stored, pointer, _INT32(8), mask
                _call(builder, "masked.store.v8f64.p0", ir.VoidType(), *arguments)
            else:
                _store_in_pieces(builder, pointer, count, stored)
    return builder.load(loaded) if stored is None else context.get_dummy_value()


def _load(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """`load(array, start, count)`: the next `count` floats, at most eight, and then zeros."""
    return _LANES(array, types.int64, types.int64), _access


def _store(typing: Any, array: Any, start: Any, count: Any, lanes: Any) -> Any:
    """`store(array, start, count, lanes)`: write the first `count` lanes, at most eight."""
    return types.none(array, types.int64, types.int64, _LANES), _access


def _span(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """`span(array, start, count)`: a flat view, without the checks that a slice makes."""
    flat = array.copy(ndim=1)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = _element(builder, values)
        return make_array(context, builder, flat, data, [values[2]])

    return flat(array, types.int64, types.int64), generate


def _wide(typing: Any) -> Any:
    """`wide()`: whether the processor holds all eight lanes in one register, as with AVX-512."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.boolean, _is_wide(context))

    return types.boolean(), generate


wide: Callable[[], bool] = intrinsic(_wide)
load: Callable[[Any, int, int], Lanes] = intrinsic(_load)
store: Callable[[Any, int, int, Lanes], None] = intrinsic(_store)
span: Callable[[Any, int, int], Any] = intrinsic(_span)
