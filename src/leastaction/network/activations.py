"""The activation functions σ, with their first and second derivatives."""

import math

import numpy as np

from leastaction.errors import InputError, suggestion
from leastaction.native.compiler import inline, kernel
from leastaction.native.elementary import tanh
from leastaction.native.lanes import WIDTH, load, store
from leastaction.native.state import Floats

NAMES = ("linear", "tanh", "sigmoid", "relu", "softplus")
LINEAR, TANH, SIGMOID, RELU, SOFTPLUS = range(len(NAMES))


def code_of(name: str) -> int:
    """The number by which kernels know an activation."""
    if name not in NAMES:
        raise InputError(f"unknown activation {name!r}; {suggestion(name, NAMES)}")
    return NAMES.index(name)


def evaluate(code: int, a: Floats) -> Floats:
    """σ(a) in NumPy, for use outside the kernels."""
    if code == TANH:
        return np.tanh(a)
    if code == SIGMOID:
        return np.exp(-np.logaddexp(0.0, -a))
    if code == SOFTPLUS:
        return np.logaddexp(0.0, a)
    return np.maximum(a, 0.0) if code == RELU else a


def slope_of(code: int, x: Floats) -> Floats:
    """σ′ from the value σ, in NumPy."""
    if code == TANH:
        return 1.0 - x * x
    if code == SIGMOID:
        return x * (1.0 - x)
    if code == SOFTPLUS:
        return -np.expm1(-x)
    return (x > 0.0).astype(float) if code == RELU else np.ones_like(x)


@inline
def sigmoid(a: float) -> float:
    """1 / (1 + e^-a), without overflow."""
    small = math.exp(-abs(a))
    return (1.0 if a >= 0.0 else small) / (1.0 + small)


@inline
def softplus(a: float) -> float:
    """log(1 + e^a), without overflow."""
    return max(a, 0.0) + math.log1p(math.exp(-abs(a)))


@kernel
def activate(code: int, x: Floats, slope: Floats) -> None:
    """Replace each a in `x` by σ(a), and write σ′(a) to `slope`."""
    if code == TANH:
        for i in range(0, x.size, WIDTH):
            value = tanh(load(x, i, x.size - i))
            store(x, i, x.size - i, value)
            store(slope, i, x.size - i, 1.0 - value * value)
        return
    for i in range(x.size):
        a = x[i]
        if code == LINEAR:
            slope[i] = 1.0
        elif code == RELU:
            x[i], slope[i] = (0.0, 0.0) if a <= 0.0 else (a, 1.0)
        elif code == SIGMOID:
            x[i] = sigmoid(a)
            slope[i] = x[i] * (1.0 - x[i])
        else:
            x[i], slope[i] = softplus(a), sigmoid(a)


@inline
def bend(code: int, x: float, slope: float) -> float:
    """σ″, from σ and σ′."""
    if code == TANH:
        return -2.0 * x * slope
    if code == SIGMOID:
        return slope * (1.0 - 2.0 * x)
    return slope * (1.0 - slope) if code == SOFTPLUS else 0.0
