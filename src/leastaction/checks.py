"""Turns the numbers that users pass as settings into floats, or says what is wrong."""

from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.errors import InputError


def array(name: str, value: Any) -> NDArray[Any]:
    """A value as an array of whatever type, refusing lists that are ragged."""
    try:
        return np.asarray(value)
    except ValueError:
        raise InputError(f"the parts of {name} differ in length") from None


def floats(name: str, value: Any) -> NDArray[np.float64]:
    """A new array of floats, in which None and masked values have become NaN."""
    try:
        given = np.asarray(value)
        if given.dtype.kind in "cmM":
            raise TypeError(f"its type is {given.dtype}")
        if isinstance(value, np.ma.MaskedArray):
            return np.where(value.mask, np.nan, given).astype(np.float64)
        return given.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold real numbers only: {error}") from None


def finite(name: str, value: Any) -> NDArray[np.float64]:
    """A new array of finite floats."""
    values = floats(name, value)
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite, not {values[~np.isfinite(values)].flat[0]}")
    return values


def positives(name: str, value: Any, *, or_zero: bool = False) -> Any:
    """A positive float, or a flat array of them. None stays None."""
    if value is None:
        return None
    array = finite(name, value)
    if array.ndim > 1 or array.size == 0:
        raise InputError(f"{name} must be a number or a flat list, not of shape {array.shape}")
    if array.min() < 0 or (array.min() == 0 and not or_zero):
        wanted = "zero or positive" if or_zero else "positive"
        raise InputError(f"{name} must be {wanted}, not {array.min():g}")
    return array if array.ndim else float(array)


def positive(name: str, value: Any, *, or_zero: bool = False) -> Any:
    """One positive float, in seconds if it is a duration. None stays None."""
    if isinstance(value, timedelta | np.timedelta64):
        value = np.asarray(value, "timedelta64[ns]") / np.timedelta64(1, "s")
    checked = positives(name, value, or_zero=or_zero)
    if isinstance(checked, np.ndarray):
        raise InputError(f"{name} must be one number, not {checked.size} of them")
    return checked


def whole(name: str, value: Any, least: int) -> int:
    """A whole number that is at least `least`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)
