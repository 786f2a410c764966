"""The speed peer: plain momentum SGD, one row at a time, as a jitted JAX scan in float64."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.protocol import Floats

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")

RATE, MOMENTUM = 1e-3, 0.9


def _loss(layers: Any, x: Any, y: Any) -> tuple[Any, Any]:
    for weights, bias in layers[:-1]:
        x = jnp.tanh(weights @ x + bias)
    weights, bias = layers[-1]
    output = weights @ x + bias
    return 0.5 * jnp.sum((output - y) ** 2), output


def _step(state: Any, row: Any) -> tuple[Any, Any]:
    layers, velocity = state
    gradient, output = jax.grad(_loss, has_aux=True)(layers, *row)
    velocity = jax.tree.map(lambda v, g: MOMENTUM * v - RATE * g, velocity, gradient)
    return (jax.tree.map(jnp.add, layers, velocity), velocity), output


def momentum_sgd(sizes: Sequence[int], inputs: Floats, labels: Floats) -> Callable[[], Any]:
    """A call that predicts and learns every row. The rows are already on JAX's side."""
    rng = np.random.default_rng(0)
    layers = [
        (jnp.asarray(rng.normal(0, fan_in**-0.5, (width, fan_in))), jnp.zeros(width))
        for fan_in, width in pairwise(sizes)
    ]
    state = layers, jax.tree.map(jnp.zeros_like, layers)
    rows = jnp.asarray(inputs), jnp.asarray(labels)
    scan = jax.jit(lambda state, rows: jax.lax.scan(_step, state, rows))
    return lambda: jax.block_until_ready(scan(state, rows))[1]
