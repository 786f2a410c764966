"""Short LLVM code for what kernels do most: indexing, counting, arithmetic, `min` and `max`.

Numba's own code for these allows for any layout, and is five times as long. Every later step of a
compilation takes time in proportion. The meaning is the same, and all else is left to Numba.
"""

import operator
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils, ir, lowering, typed_passes
from numba.core.compiler_machinery import register_pass

from leastaction.native.binding import data_of, make_array, shape_of

_WORD = llvm.IntType(64)
_EXTREMES: dict[Any, str] = {min: "<", max: ">"}


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.SetItem | ir.StaticSetItem):
            index = inst.index if isinstance(inst, ir.SetItem) else inst.index_var
            kind = self.typeof(inst.target.name)
            if index is not None and self._axes(kind, index) == getattr(kind, "ndim", None):
                self.builder.store(self._as(inst.value, kind.dtype), self._at(inst.target, index))
                return
        super().lower_inst(inst)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        builder = self.builder
        value = expr._kws.get("value")
        kind: Any = self.typeof(value.name) if isinstance(value, ir.Var) else None
        if expr.op in ("getitem", "static_getitem"):
            index = expr.index if expr.op == "getitem" else expr.index_var
            if index is not None and (axes := self._axes(kind, index)):
                place, shape = self._at(expr.value, index), self._shape(expr.value)[axes:]
                if shape:
                    return make_array(self.context, builder, resty, place, shape)
                return self.context.cast(builder, builder.load(place), kind.dtype, resty)
        if expr.op == "getiter" and kind == types.range_state64_type:
            return self._begin_count(resty, self.loadvar(expr.value.name))
        if expr.op == "iternext" and kind == types.range_iter64_type:
            return self._count(resty, self.loadvar(expr.value.name))
        if expr.op == "pair_first" and resty == kind.first_type == types.int64:
            return builder.extract_value(self.loadvar(expr.value.name), 0)
        if expr.op == "pair_second":
            return builder.extract_value(self.loadvar(expr.value.name), 1)
        return super().lower_expr(resty, expr)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        """Only a power gains by the search for a version with constant operands."""
        signature = self.fndesc.calltypes[expr]
        if op in (operator.pow, operator.ipow) or not all(map(_is_number, signature.args)):
            return super().lower_binop(resty, expr, op)
        function = self.context.typing_context.resolve_value_type(op)
        values = [
            self._as(*each) for each in zip((expr.lhs, expr.rhs), signature.args, strict=True)
        ]
        own = self.context.typing_context.resolve_function_type(function, signature.args, {})
        result = self.context.get_function(function, own)(self.builder, values)
        return self.context.cast(self.builder, result, signature.return_type, resty)

    def lower_call(self, resty: Any, expr: Any) -> Any:
        """As in Python, `min` and `max` keep their first value unless the second is beyond it."""
        sign = _EXTREMES.get(getattr(self.typeof(expr.func.name), "typing_key", None))
        kind, builder = self.fndesc.calltypes[expr].return_type, self.builder
        if not (sign and len(expr.args) == 2 and kind in (types.float64, types.int64)):
            return super().lower_call(resty, expr)
        first, second = (self._as(each, kind) for each in expr.args)
        compare = builder.fcmp_ordered if kind == types.float64 else builder.icmp_signed
        result = builder.select(compare(sign, second, first), second, first)
        return self.context.cast(builder, result, kind, resty)

    def _as(self, variable: Any, kind: Any) -> Any:
        name = variable.name
        return self.context.cast(self.builder, self.loadvar(name), self.typeof(name), kind)

    def _shape(self, array: Any) -> list[Any]:
        return shape_of(self.builder, self.loadvar(array.name))

    def _indices(self, index: Any) -> list[Any]:
        kind = self.typeof(index.name)
        return list(kind) if isinstance(kind, types.BaseTuple) else [kind]

    def _axes(self, kind: Any, index: Any) -> int:
        """How many axes of a state's array an index takes, or 0 if it is no plain one."""
        plain = isinstance(kind, types.Array) and kind.layout == "C" and kind.dtype != types.boolean
        indices = self._indices(index)
        return len(indices) if plain and all(isinstance(x, types.Integer) for x in indices) else 0

    def _at(self, array: Any, index: Any) -> Any:
        """The address of an element or a row. A negative index counts from the end."""
        builder, kinds, given = self.builder, self._indices(index), self.loadvar(index.name)
        several = isinstance(self.typeof(index.name), types.BaseTuple)
        values, offset = cgutils.unpack_tuple(builder, given) if several else [given], None
        for axis, length in enumerate(self._shape(array)):
            offset = offset and builder.mul(offset, length)
            if axis < len(kinds):
                at = self.context.cast(builder, values[axis], kinds[axis], types.int64)
                if kinds[axis].signed and getattr(kinds[axis], "literal_value", -1) < 0:
                    negative = builder.icmp_signed("<", at, _WORD(0))
                    at = builder.select(negative, builder.add(at, length), at)
                offset = builder.add(offset, at) if offset else at
        return builder.gep(data_of(builder, self.loadvar(array.name)), [offset])

    def _begin_count(self, kind: Any, given: Any) -> Any:
        """A range's iterator: its next value, its end, its step, and how many values are left."""
        builder = self.builder
        start, stop, step = (builder.extract_value(given, k) for k in range(3))
        way = builder.select(builder.icmp_signed("<", step, _WORD(0)), _WORD(-1), _WORD(1))
        count = builder.sdiv(builder.add(builder.sub(stop, start), builder.sub(step, way)), step)
        value, left = (cgutils.alloca_once_value(builder, each) for each in (start, count))
        return self._packed(kind, value, stop, step, left)

    def _count(self, kind: Any, iterator: Any) -> Any:
        builder = self.builder
        at, step, left = (builder.extract_value(iterator, k) for k in (0, 2, 3))
        value, count = builder.load(at), builder.load(left)
        builder.store(builder.add(value, step, flags=["nsw"]), at)
        builder.store(builder.sub(count, _WORD(1), flags=["nsw"]), left)
        return self._packed(kind, value, builder.icmp_signed(">", count, _WORD(0)))

    def _packed(self, kind: Any, *parts: Any) -> Any:
        whole = self.context.get_value_type(kind)(llvm.Undefined)
        for k, part in enumerate(parts):
            whole = self.builder.insert_value(whole, part, k)
        return whole


def _is_number(kind: Any) -> bool:
    return isinstance(kind, types.Number | types.Boolean)


@register_pass(mutates_CFG=True, analysis_only=False)
class ShortLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    """Numba's pass, with that code."""

    _name = "leastaction_lowering"
    lowering_class = _Lower
