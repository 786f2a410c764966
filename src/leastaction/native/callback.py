"""Lets a kernel call a Python function, without being compiled anew for each one."""

import ctypes
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from leastaction.native.compiler import kernel
from leastaction.native.state import State


def _jump(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = ir.FunctionType(ir.VoidType(), []).as_pointer()
        builder.call(builder.inttoptr(values[0], pointer), [])
        return context.get_dummy_value()

    return types.none(types.int64), generate


_call_address = intrinsic(_jump)


class Callback(State):
    """A subclass holds the arguments and results as fields, and defines `apply_to_fields`.

    It is built with `function=` beside its fields. An exception cannot cross a kernel, so one
    that `apply_to_fields` raises sets `failed`, and waits for `raise_failure`.
    """

    address: int = 0
    failed: bool = False

    def __setstate__(self, values: dict[str, Any]) -> None:
        super().__setstate__(values)
        self.function: Callable[..., Any] | None = values["function"]
        self._failure: BaseException | None = None
        self._thunk = ctypes.CFUNCTYPE(None)(self._apply_safely)
        self.address = ctypes.cast(self._thunk, ctypes.c_void_p).value or 0

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"function": self.function}

    def apply_to_fields(self, function: Callable[..., Any]) -> None:
        """Call the function on the argument fields, and fill in the result fields."""
        raise NotImplementedError

    def _apply_safely(self) -> None:
        try:
            if self.function is not None:
                self.apply_to_fields(self.function)
        except BaseException as error:  # noqa: BLE001
            self._failure, self.failed = error, True

    def raise_failure(self) -> None:
        """Raise what the function raised, if it did."""
        failure, self._failure, self.failed = self._failure, None, False
        if failure is not None:
            raise failure

    @kernel
    def call(self) -> None:
        """Run `apply_to_fields`."""
        _call_address(self.address)
